import numpy as np
import pytest

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend

pytestmark = pytest.mark.one_release

NO_NUMBERS = [b"-", b".", b"-.", b"1:", b"/1", b"1-", b"--1", b"1.2.3", b"1\xff", b"1234567x", b"12345678x"]
NO_NUMBERS += [b"1.3456789.123456", b"1234.6.8", b"1.3.567890123456", b"x234567890123456", b"1234567-9012345"]


def counts():
    random = np.random.default_rng(0)
    return [b"%d" % n for n in random.integers(0, 10**8, 600) // 10 ** random.integers(0, 8, 600)]


def parsed(texts, dtype):
    return CompiledBackend().parse(Text.of(texts), dtype, 0)


@pytest.mark.parametrize("place", [0, 255, 256, 599, 600])
@pytest.mark.parametrize(
    "other", [b"0", b"00000007", b"-1", b"-9999999", b"123456789", b"1" * 17, b" 5", b"+5"]
)
def test_one_other_integer_among_counts_is_read(other, place):
    texts = counts()
    texts.insert(place, other)
    found = parsed(texts, "int64")
    assert found.values.tolist() == list(map(int, texts))
    assert not (found.bad | found.missing).any()


@pytest.mark.parametrize("dtype", ["int64", "float64"])
@pytest.mark.parametrize("other", NO_NUMBERS)
def test_only_the_cells_without_a_number_are_marked(other, dtype):
    texts = counts()
    texts[7] = b""
    texts[300] = other
    found = parsed(texts, dtype)
    assert (np.flatnonzero(found.missing).tolist(), np.flatnonzero(found.bad).tolist()) == ([7], [300])


def digits_of_each_length():
    random = np.random.default_rng(0)
    return [
        bytes(random.choice(list(b"00123456789999"), size).tolist()) for size in random.integers(1, 19, 600)
    ]


def test_integers_of_each_length_are_exact():
    texts = [sign + digits for digits in digits_of_each_length() for sign in (b"", b"-")]
    found = parsed(texts, "int64")
    assert found.values.tolist() == list(map(int, texts))
    assert not found.bad.any()


def test_an_integer_that_its_type_cannot_hold_is_bad():
    texts = [b"%d" % number for number in (2**31 - 1, 2**31, -(2**31), -(2**31) - 1)] * 9
    assert parsed(texts, "int32").bad.tolist() == [False, True] * 18


def test_a_dot_in_any_place_or_none_gives_the_nearest_float():
    numbers = digits_of_each_length()
    numbers += [text[:at] + b"." + text[at:] for text in numbers for at in range(len(text) + 1)]
    texts = [sign + number for number in numbers for sign in (b"", b"-")]
    found = parsed(texts, "float64")
    assert found.values.tobytes() == np.array(list(map(float, texts))).tobytes()
    assert not found.bad.any()


def test_a_float_that_its_type_cannot_hold_is_bad():
    assert (
        parsed([b"65504", b"65520", b"-65504.0", b"-70000.5"] * 9, "float16").bad.tolist()
        == [False, True] * 18
    )

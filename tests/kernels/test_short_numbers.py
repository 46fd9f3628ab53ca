import numpy as np
import pytest

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend

pytestmark = pytest.mark.one_release

NO_NUMBERS = [b"-", b".", b"-.", b"1:", b"/1", b"1-", b"--1", b"1.2.3", b"1\xff", b"1234567x", b"12345678x"]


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


def test_a_dot_in_any_place_gives_the_nearest_float():
    numbers = [text[:6] for text in counts()]
    texts = [
        sign + text[:at] + b"." + text[at:] for text in numbers for at in range(7) for sign in (b"", b"-")
    ]
    found = parsed(texts, "float64")
    assert found.values.tobytes() == np.array(list(map(float, texts))).tobytes()
    assert not found.bad.any()

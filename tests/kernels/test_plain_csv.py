import numpy as np
import pytest

from easyinput.columns import byte_array
from easyinput.formats.csv.dialect import Dialect

pytestmark = pytest.mark.one_release

WIDTH = 7
PLAIN_LINES = [b"1,,,,,,", b" a ,b,!,\t,e,f,g", "é,b,c,d,e,f,g".encode(), b"x" * 9000 + b",,,,,,"]
OTHER_LINES = [b"", b",,,,,,", b"a,b", b"a,b,c\nd,e,f,g", b'"a,b",,,,,,', b"a,,,\r,,,", b"a,,,,,\nb,,,,,,,"]


def described(table):
    survey = table.survey
    facts = survey.quotes, survey.has_spaces, survey.has_high_bytes
    return table.records.tolist(), table.widths.tolist(), table.cells.tolist(), facts


@pytest.mark.parametrize(
    ("line_end", "ending"), [(b"\n", b""), (b"\n", b"\n"), (b"\r\n", b"\r\n"), (b"\r\n", b"\r")]
)
@pytest.mark.parametrize("place", [0, 1500, 3000])
@pytest.mark.parametrize("line", PLAIN_LINES + OTHER_LINES, ids=range(11))
def test_the_one_pass_cuts_as_the_general_tokenizer_does_or_leaves_the_text_to_it(
    line, place, ending, line_end
):
    random = np.random.default_rng(place)
    lines = [b",".join(b"7" * size for size in [1, *random.integers(0, 9, WIDTH - 1)]) for _ in range(3000)]
    lines.insert(place, line)
    data = byte_array(line_end.join(lines) + ending)
    dialect = Dialect(",")
    general = dialect.tokenize(data, WIDTH, most_records=len(data))
    assert described(dialect.tokenize(data, WIDTH)) == described(general)
    if line in PLAIN_LINES:
        assert dialect._tokenize_plain(data, WIDTH)


@pytest.mark.parametrize("keeps_empty_rows", [False, True])
@pytest.mark.parametrize("breaks", [b"\n", b"\r", b"\r\n", b"\n\r\n\n"])
def test_line_ends_around_the_rows_are_passed_over(breaks, keeps_empty_rows):
    data = byte_array(breaks + b"a,b\r\n" * 9000 + b"c," + breaks)
    dialect = Dialect(",", keeps_empty_rows=keeps_empty_rows)
    plain = dialect.tokenize(data, 2)
    assert plain.is_plain
    assert described(plain) == described(dialect.tokenize(data, 2, most_records=len(data)))


def test_short_rows_after_long_ones_lose_nothing():
    data = byte_array((b"x" * 1000 + b",y\n") * 50 + b"a,b\n" * 50_000)
    assert Dialect(",").tokenize(data, 2).cells.shape == (50_050, 2)


def test_all_records_are_found_where_the_first_lines_are_far_longer_than_the_others():
    lines = [b"a" * 40_000 + b",1\n", *[b"b,2\n"] * 500]
    boundaries = Dialect(",").boundaries(byte_array(b"".join(lines)))
    assert np.diff(boundaries).tolist() == list(map(len, lines))


@pytest.mark.parametrize("place", [62, 63, 64, 4095, 4096])
@pytest.mark.parametrize("following", [b"\n", b"", b"\r\n"])
def test_a_cr_is_judged_by_the_next_byte_wherever_it_lies(place, following):
    data = byte_array(b"a," + b"x" * (place - 2) + b"\r" + following + b"b,c\r\n" * 8000)
    table = Dialect(",").tokenize(data, 2)
    assert table.cells.tolist() == [b"a", b"x" * (place - 2), *[b"b", b"c"] * 8000]

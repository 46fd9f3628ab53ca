"""CSV files in the odd forms that exporters and people leave them in."""

import pytest

from easyinput import DataError
from tests.inputs.test_csv import ROWS, table
from tests.support import DECODERS


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("data", ["1,Évora,1.5,\n0,Oslo,2,\n", "1|Évora|1.5|\r\n0|Oslo|2|"])
def test_a_separator_after_every_cell_is_passed_over_with_a_warning(tmp_path, caplog, data, decoder):
    assert table(tmp_path, data, f"decoder: {decoder}") == ROWS
    assert "the rows end in a separator" in caplog.text


def test_a_value_after_the_closing_separator_is_a_bad_row(tmp_path):
    data = "1,a,1,\n" * 100 + "0,b,2,3\n0,c\n0,d,4,\n"
    with pytest.raises(DataError, match="data:101: the row has 4 columns, not 3"):
        table(tmp_path, data)
    assert table(tmp_path, data, "ignore_error: true")["city"] == ["a"] * 100 + ["d"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("y,price\n1,2\n", "with_header: true", 'no column "city". Add it to the file'),
        ("# Exported in March\n1,a,1\n0,b,2\n", "", "data:1: .*If a title, delete it"),
    ],
)
def test_a_refusal_names_a_fix_that_applies(tmp_path, data, options, message):
    with pytest.raises(DataError, match=message):
        table(tmp_path, data, options)

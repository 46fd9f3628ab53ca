import pytest

from easyinput import ConfigError, DataError
from tests.support import pipeline, read


def rows(folder, text, options='selected_cols: "0,2"'):
    features = ["PassThrough(a)", "PassThrough(b)"]
    return read(
        pipeline(folder, "a:STRING y:INT64 b:STRING", features, text, f"input_type: RTPInput {options}")
    )


@pytest.mark.parametrize(
    ("text", "options", "second"),
    [
        ('1;id;p,q\r\n\r\n0;id;"r,s\r\n', 'selected_cols: "0,2"', "s"),
        ('1;id;p,q\n0;id;"r,s;t\n', 'selected_cols: "0,2"', "s;t"),
        ('1;id;p,q;day\n0;id;"r,s;day\n', 'selected_cols: "0,2"', "s"),
        ('p,q;1\n"r,s;0\n', 'selected_cols: "1,0"', "s"),
        ('1;id;id;p,q\n0;id;id;"r,s\n', "", "s"),
    ],
)
def test_the_selected_columns_give_the_labels_and_the_joined_fields(tmp_path, text, options, second):
    assert rows(tmp_path, text, options) == {"labels/y": [1, 0], "a": ["p", '"r'], "b": ["q", second]}


@pytest.mark.parametrize(
    ("line", "message"),
    [("0;id", "2 columns, not 3"), ("0;id;r", "1 joined fields, not 2"), ("x;id;r,s", '"y"')],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    with pytest.raises(DataError, match=f"data:2: .*{message}"):
        rows(tmp_path, f"1;id;p,q\n{line}\n1;id;p,q\n")


def test_selected_cols_must_have_a_column_for_each_label_and_one_more(tmp_path):
    with pytest.raises(ConfigError, match=r"pipeline.config:\d+: selected_cols"):
        rows(tmp_path, "1;id;p,q\n", 'selected_cols: "2"')

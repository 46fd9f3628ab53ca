"""Lists as Python, JSON and NumPy print them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import easyinput
from easyinput import ConfigError, DataError
from easyinput.cli import main
from tests.decode.both import run
from tests.support import DECODERS, pipeline, read, serve, write_config

HASHED = "hash_bucket_size: 9"
BAD = "bad"


def _unbracket(ops, text):
    return ops.unbracket(text)


def _is_plainly_a_list(ops, text):
    return ops.is_plainly_a_list(text)


def unbracketed(decoder, cells):
    rows, bad = run(decoder, _unbracket, [[cell.encode("utf-8", "surrogateescape") for cell in cells]])
    return [BAD if is_bad else row for row, is_bad in zip(rows, bad, strict=True)]


def bracketed(name="c", more=""):
    return f'separator: "\\t" input_fields {{ input_name: "{name}" bracketed: true {more} }}'


@pytest.mark.parametrize("decoder", DECODERS)
def test_each_way_of_printing_gives_the_items(decoder):
    cells = {
        "": [],
        " [ ] ": [],
        "[7,8 , -9]": [b"7", b"8", b"-9"],
        "[ 7 18\n 19]": [b"7", b"18", b"19"],
        "[1.e+03 .5 nan -inf]": [b"1.e+03", b".5", b"", b"-inf"],
        """['a, b', "it's", '', 'None', None, null]""": [b"a, b", b"it's", b"", b"None", b"", b""],
        "['a' 'b]'\n 'c']": [b"a", b"b]", b"c"],
        "[np.int64(7), np.str_('a)'), np.float64(nan)]": [b"7", b"a)", b""],
        r"""['\'\"\\\n\/\xe9', b'\xe9', u'\u00e9\ud83d\ude00\U0001F600']""": [
            "'\"\\\n/é".encode(),
            b"\xe9",
            "é😀😀".encode(),
        ],
        "[war, b, Évora, \udcff]": [b"war", b"b", "Évora".encode(), b"\xff"],
    }
    assert unbracketed(decoder, cells) == list(cells.values())


@pytest.mark.parametrize("decoder", DECODERS)
def test_anything_but_a_whole_flat_list_is_bad(decoder):
    cells = ["7", "7|8", "[7", "[7,]", "[,]", "[7, 8 9]", "[New York]", "['a''b']", "['a]", "[[1], [2]]"]
    cells += ["[1 2 ... 9]", "[1, ..., 9]", "[(1, 2)]", '[{"a": 1}]', r"['\q']", r'["\ud83d"]', "[1][2]"]
    assert unbracketed(decoder, cells) == [BAD] * len(cells)


@pytest.mark.parametrize("decoder", DECODERS)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=8), max_size=30))
def test_what_python_json_and_numpy_print_reads_back(decoder, words):
    items = [word.encode() for word in words]
    cells = [str(words), json.dumps(words), str(np.array(words)), str(list(np.array(words))), str(items)]
    assert unbracketed(decoder, cells) == [items] * len(cells)


SCRAPS = [
    *"[]'\"\\,, .(b7a\n\udcff",
    "np.a(",
    "np.",
    ")",
    "None",
    "inf",
    "\\u00e9",
    "\\x",
    "\\ud83d",
    "\\ude00",
    "'a'",
]


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from(SCRAPS), max_size=6).map(lambda parts: f"[{''.join(parts)}]"), min_size=30
    )
)
def test_both_backends_agree_on_any_text(cells):
    assert unbracketed("COMPILED", cells) == unbracketed("GRAPH", cells)
    texts = [[cell.encode("utf-8", "surrogateescape") for cell in cells]]
    assert run("COMPILED", _is_plainly_a_list, texts) == run("GRAPH", _is_plainly_a_list, texts)


@pytest.mark.one_release
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    ("field", "feature", "cells", "expected"),
    [
        ("", f"Tag(c) {HASHED}", ["[' a|b', None]", "None", ""], [["a|b"], [], []]),
        ("", f"Sequence(c) {HASHED}", ["['a', None, 'b']"], [["a", "", "b"]]),
        ("", f'Sequence(c) seq_multi_sep: ";" {HASHED}', ["['a;b', 'c']"], [[["a", "b"], ["c"]]]),
        ("input_type: INT64", "Sequence(c) num_buckets: 9", ["[7 8]", "NA"], [[7, 8], []]),
        ("input_type: FLOAT", "Raw(c) raw_input_dim: 2", ["[1.  2.5]", "[nan, 3]"], [[1, 2.5], [0, 3]]),
        ('default_val: "a|b"', f"Tag(c) {HASHED}", ["[]", "", "[c]"], [["a", "b"], ["a", "b"], ["c"]]),
        ('default_val: "[7, 8]"', f"Tag(c) {HASHED}", ["[]", "[9]"], [["7", "8"], ["9"]]),
        ("", f'Lookup(y,c) feature_name: "c" {HASHED}', ["['1:a', '2:b']"], [["a"]]),
    ],
)
def test_each_list_feature_takes_brackets(tmp_path, field, feature, cells, expected, decoder):
    data = "".join(f"1\t{cell}\n" for cell in cells)
    pipe = pipeline(tmp_path, "y:INT64", [feature], data, f"{bracketed('c', field)} decoder: {decoder}")
    assert read(pipe)["c"] == expected


def test_a_label_vector_takes_brackets(tmp_path):
    options = bracketed("y") + ' label_fields: "y" label_dim: 2'
    assert read(pipeline(tmp_path, "n:INT64", ["Id(n)"], "1\t[0, 1]\n", options))["labels/y"] == [[0, 1]]


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    "data",
    [
        {"parquet": {"y": [1, 1, 1], "c": ["['a', 'b']", "['c|d']", None]}},
        {"parquet": {"y": [1, 1, 1], "c": [["a", "b"], ["c|d"], None]}},
        {"examples": [{"y": 1, "c": ["a", "b"]}, {"y": 1, "c": "['c|d']"}, {"y": 1}]},
    ],
)
def test_a_typed_file_may_hold_printed_or_native_lists(tmp_path, data, decoder):
    options = f'input_fields {{ input_name: "c" bracketed: true }} decoder: {decoder}'
    pipe = pipeline(tmp_path, "y:INT64", [f"Tag(c) {HASHED}"], data, options)
    assert read(pipe)["c"] == [["a", "b"], ["c|d"], []]


def test_a_shortened_list_is_a_bad_row_that_says_so(tmp_path):
    data = f"1\t[1]\n1\t{np.arange(2000)}\n"
    with pytest.raises(DataError, match=r'data:2: field "c": .*NumPy printed as "\.\.\."'):
        read(pipeline(tmp_path, "y:INT64", [f"Tag(c) {HASHED}"], data, bracketed()))


@pytest.mark.one_release
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    "cell", ["[]", "[7]", "[a, b c]", "['a', 'b']", "[1 2 ... 9]", "[[1, 2], [3]]", "[np.int64(7)]"]
)
def test_an_undeclared_list_is_a_bad_row_unless_brackets_are_said_to_be_data(tmp_path, cell, decoder):
    def rows(more):
        options = f'separator: "\\t" input_fields {{ input_name: "c" {more} }} decoder: {decoder}'
        data = f"1\t[REC]|[2008] x [y]\n1\t[REC]\n1\t[1]|[2]\n1\t{cell}\n"
        return read(pipeline(tmp_path, "y:INT64", [f"Tag(c) {HASHED}"], data, options))["c"]

    with pytest.raises(DataError, match=r'data:4: field "c": .*bracketed: true'):
        rows("")
    assert rows("bracketed: false") == [["[REC]", "[2008] x [y]"], ["[REC]"], ["[1]", "[2]"], [cell]]


def test_a_request_is_read_as_a_file_is(tmp_path):
    config = write_config(tmp_path, "y:INT64", [f"Sequence(c) {HASHED}"], None, bracketed())
    assert serve(config, {"c": ["[7, 8]", " ['é\\u00e9']", ""]})["c"] == [["7", "8"], ["éé"], []]
    config = write_config(tmp_path, "y:INT64 c:STRING", [f"Sequence(c) {HASHED}"])
    with pytest.raises(Exception, match="bracketed: true"):
        serve(config, {"c": ["[7, 8]"]})


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (f"Id(c) {HASHED}", "bracketed has no effect"),
        ('Raw(c) raw_input_dim: 2 seq_multi_sep: ";"', "flat list"),
    ],
)
def test_brackets_that_cannot_take_effect_are_refused(tmp_path, feature, message):
    with pytest.raises(ConfigError, match=message):
        pipeline(tmp_path, "y:INT64", [feature], None, bracketed()).specs  # noqa: B018


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("to", "lines"),
    [("tfrecord", False), pytest.param("parquet", False, marks=pytest.mark.slow), ("parquet", True)],
)
def test_converted_text_gives_the_same_ids_and_is_served_alike(tmp_path, to, lines):
    fields = " ".join(f'input_fields {{ input_name: "{name}" bracketed: true }}' for name in ("tags", "seen"))
    features = [f"Id(city) {HASHED}", f"Tag(tags) {HASHED}", "Sequence(seen) num_buckets: 9"]
    data = '1, Oslo ,"[\'[REC]\']",[1 2]\n0,"a\\"", "[\'a|b\', \' \\"c\']",[]\n'
    top = f"export_config {{ multi_placeholder: {not lines} auto_multi_value: {to == 'tfrecord'} }}"
    config = write_config(
        tmp_path, "y:INT64 city:STRING", features, data, f"{fields} quoting: BACKSLASH", top
    )
    assert main(["convert", str(config), f"--to={to}", f"--output_path={tmp_path / to}"]) == 0
    converted = tmp_path / to / "pipeline.config"
    pipe = easyinput.Pipeline.from_file(converted)
    expected = {"city": ["Oslo", 'a"'], "tags": [["[REC]"], ["a|b", '"c']], "seen": [[1, 2], []]}
    assert read(pipe) == expected | {"labels/y": [1, 0]}
    pipe.export(tmp_path / "export")
    for each in (config, converted):
        assert main(["parity", str(each), f"--saved_model_dir={tmp_path / 'export'}"]) == 0

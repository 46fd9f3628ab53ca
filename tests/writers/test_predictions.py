import csv
import datetime
import os
import shutil
import signal
from decimal import Decimal

import pyarrow as pa
import pytest
import tensorflow as tf

from easyinput import register_function
from easyinput.cli import main
from easyinput.features import functions
from easyinput.writers.predictions import Predictor
from tests import support
from tests.serving.loading import loaded_once

FIELDS = "y:INT32 user:STRING n:INT64=7 price:STRING tags:STRING"
FEATURES = ['Id(user) vocab_file: "users.txt"', "Raw(n)", 'Raw(price) normalizer_fn: "halved"', "Tag(tags)"]
ROWS = [
    {"y": 1, "user": "bo", "n": 2, "price": 3.0, "tags": [10, 20]},
    {"y": 0, "user": "al", "n": None, "price": None, "tags": None},
]
CSV, SCORES = "1,bo,2,3,10|20\n0,al,,,\n", ["1033.5", "7.0"]


def total(features):
    ids = 1000 * features["user"] + tf.reduce_sum(features["tags"], axis=1)
    score = tf.cast(ids, tf.float32) + features["n"] + features["price"]
    return {"score": score, "pair": tf.stack([score, -score], axis=1)}


def export_in(folder, top="", options="", model=total):
    """The vocabulary and the function are gone by the time that the export is used."""
    vocabulary = support.write_file(folder / "users.txt", "al\nbo\n")
    register_function("halved", lambda values: values / 2)
    support.pipeline(folder, FIELDS, FEATURES, options=options, top=top).export(folder / "export", model)
    vocabulary.unlink()
    del functions._registered["halved"]
    return folder / "export"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_in(tmp_path_factory.mktemp("predict"))


@pytest.fixture
def predict(export, tmp_path, monkeypatch):
    """Gives the output's columns, or the exit status if it is not 0."""
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)

    def run(data, *flags, export=export):
        source, output = support.write_file(tmp_path / "rows", data), tmp_path / "out" / "scores.csv"
        paths = [f"--saved_model_dir={export}", f"--input_path={source}", f"--output_path={output}"]
        if status := main(["predict", *paths, *flags]):
            assert not list(output.parent.glob(".*"))
            return status
        with output.open(newline="", errors="surrogateescape") as file:
            return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}

    return run


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("data", "flags"),
    [
        pytest.param(CSV, [], id="csv"),
        pytest.param("bo,2,3,10|20\nal,,,\n", [], id="no-labels"),
        pytest.param({"text": CSV.replace(",", "\t"), "gzip": True}, ["--input_sep=\\t"], id="gzip-tabs"),
        pytest.param(
            "tags,price,n,user\n10|20,3,2,bo\n,,,al\n", ["--data_config.with_header=true"], id="header"
        ),
        pytest.param({"examples": ROWS}, ["--data_config.input_type=TFRecordInput"], id="tfrecord"),
        pytest.param(
            {"parquet": {name: [row[name] for row in ROWS] for name in list(ROWS[0])[1:]}},
            ["--data_config.input_type=ParquetInput"],
            id="parquet",
        ),
        pytest.param(
            "1;x;bo,2,3,10|20\n0;x;al,,,\n",
            ["--data_config.input_type=RTPInput", "--data_config.selected_cols=0,2"],
            id="rtp",
        ),
        pytest.param(
            {"examples": [{"user": ["bo", "al"], "n": [2, 7], "price": [3.0, 0.0], "tags": ["10|20", ""]}]},
            ["--data_config.input_type=PrebatchedTFRecordInput"],
            id="prebatched",
        ),
    ],
)
def test_every_format_gives_the_same_scores(predict, data, flags):
    columns = predict(data, "--reserved_cols=user", "--output_cols=score", *flags)
    assert columns == {"user": ["bo", "al"], "score": SCORES}


def test_rows_keep_their_order_across_splits_and_requests(predict, small_splits, monkeypatch):
    monkeypatch.setattr("easyinput.serving.loaded._REQUEST_ROWS", 7)
    columns = predict("".join(f"1,al,{n},,\n" for n in range(200)) + ",,,,\n", "--reserved_cols=n")
    assert columns["n"] == [*map(str, range(200)), ""]
    assert columns["score"] == [f"{n}.0" for n in [*range(200), 2007]]
    assert columns["pair"][1] == "1.0|-1.0"


def test_reserved_columns_are_copied_byte_for_byte(predict):
    columns = predict(
        b'1,"a,""b""\r\nc", 007 ,1.50,\n0,caf\xe9,NULL,,1||2\n',
        "--reserved_cols=y,user,n,price,tags",
        "--data_config.encoding=bytes",
    )
    assert [columns[name] for name in ("y", "user", "n", "price", "tags")] == [
        ["1", "0"],
        ['a,"b"\r\nc', "caf\udce9"],
        [" 007 ", "NULL"],
        ["1.50", ""],
        ["", "1||2"],
    ]


def test_a_named_column_may_be_reserved_though_the_config_lacks_it(predict):
    text = "request,user,n,price,tags\nr1,bo,2,3,10|20\n"
    assert predict(text, "--data_config.with_header=true", "--reserved_cols=request")["request"] == ["r1"]


BAD_ROWS = {
    "1,al,two,,": 'field "n": "two"',
    "1,al,1,12 EUR,": 'field "price": "12 EUR"',
    "1,al": "2 columns",
}


@pytest.mark.parametrize(("row", "complaint"), BAD_ROWS.items())
def test_a_bad_row_is_named_and_nothing_is_written(predict, tmp_path, capsys, row, complaint):
    assert predict(f"{CSV}\n{row}\n{CSV}") == 1
    assert f"{tmp_path}/rows:4: " in (error := capsys.readouterr().err)
    assert complaint in error
    assert not list(tmp_path.glob("out/*"))


def test_skipped_rows_keep_their_place_and_are_marked(predict, capsys):
    text = "".join(f"{row}\n1,bo,{n},,\n" for n, row in enumerate(BAD_ROWS))
    assert predict(text, "--data_config.ignore_error=true", "--reserved_cols=n", "--output_cols=score") == {
        "n": ["two", "0", "1", "1", "", "2"],
        "score": ["", "1000.0", "", "1001.0", "", "1002.0"],
        "skipped": ["bad number", "", "bad value", "", "wrong number of columns", ""],
    }
    assert "Skipped 3 of 6 rows" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["auto_multi_value: true", "multi_placeholder: false"])
def test_exports_that_take_lists_or_lines_give_the_same_scores(predict, tmp_path, option):
    export = export_in(tmp_path, f"export_config {{ {option} }}")
    assert predict(f'{CSV}1,"a,""b",1,,5\n', export=export)["score"] == [*SCORES, "2006.0"]


def test_an_export_without_a_model_writes_its_features(predict, tmp_path):
    features = ['Sequence(s) seq_multi_sep: ";"', "PassThrough(word)"]
    support.pipeline(tmp_path, "s:STRING word:STRING", features).export(tmp_path / "export")
    assert predict("1;2|3,a\n,b\n", export=tmp_path / "export") == {"s": ["1;2|3", ""], "word": ["a", "b"]}


def test_a_file_is_replaced_only_on_request(predict, tmp_path):
    output = support.write_file(tmp_path / "out" / "scores.csv", "mine")
    assert (predict(CSV), predict("1,al\n", "--force")) == (2, 1)
    assert output.read_text() == "mine"
    assert predict(CSV, "--force")["score"] == SCORES


@pytest.mark.parametrize(
    ("data", "flag", "status", "message"),
    [
        (CSV, "--output_cols=scores", 2, "Did you mean score?"),
        (CSV, "--reserved_cols=usr", 2, "Did you mean user?"),
        (CSV, "--data_config.input_class=Gone", 2, "--data_config.input_class=CSVInput"),
        (CSV, "--saved_model_dir=nowhere", 1, "there is no export here"),
        ("", "--force", 1, "no rows to read"),
    ],
)
def test_a_mistake_is_explained(predict, capsys, data, flag, status, message):
    assert predict(data, flag) == status
    assert message in capsys.readouterr().err


def test_ctrl_c_leaves_no_file(predict, tmp_path, small_splits, monkeypatch, patient_ctrl_c):
    score = Predictor._score

    def interrupted(*args):
        os.kill(os.getpid(), signal.SIGINT)
        return score(*args)

    monkeypatch.setattr(Predictor, "_score", interrupted)
    assert predict(CSV * 100) == 130
    assert not list(tmp_path.glob("out/*"))


WORDS = 'vocab_list: ["a", "b", "a|b", "a;b", ""]'
LIST_FIELDS = "tags:STRING=a|b steps:STRING baskets:STRING times:DOUBLE ids:INT64 code:STRING"
LIST_FEATURES = [
    f"Tag(tags) {WORDS}",
    f"Sequence(steps) {WORDS}",
    f'Sequence(baskets) seq_multi_sep: ";" {WORDS}',
    "Sequence(times) sub_feature_type: RawFeature min_val: 1.7e9 max_val: 1700001024 easyrec_numbers: false",
    "Sequence(ids)",
    'Id(code) vocab_list: ["3", "3.0"]',
]
LISTS = {
    "tags": [["a|b", "b"], ["a|b"], []],
    "steps": [["a|b"], ["", "a", ""], ["a", "a|b"]],
    "baskets": [[["a;b"], ["a", "a|b"]], [[]], [[], ["b"]]],
    "times": [[1700000001.0], [1700000002.0, 1700000003.0], []],
    "ids": [[-1, 5, -1], [], [2**62]],
    "code": [3.0, 4.0, None],
}


def with_lengths(features):
    return features | {"basket_count": features["baskets"].row_lengths()}


@pytest.fixture(scope="module")
def list_export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    support.pipeline(folder, LIST_FIELDS, LIST_FEATURES).export(folder / "export", with_lengths)
    return folder / "export"


@pytest.mark.one_release
@pytest.mark.parametrize("kind", ["Parquet", "TFRecord"])
def test_typed_lists_are_scored_as_training_reads_them(predict, list_export, tmp_path, kind):
    rows = [dict(zip(LISTS, cells, strict=True)) for cells in zip(*LISTS.values(), strict=True)]
    examples = [row | {"baskets": tuple(row["baskets"])} for row in rows]
    data = {"parquet": LISTS} if kind == "Parquet" else {"examples": examples}
    trained = support.read(support.pipeline(tmp_path, LIST_FIELDS, LIST_FEATURES, data), "predict", True)
    columns = predict(data, f"--data_config.input_type={kind}Input", export=list_export)

    def joined(value, separators="|;"):
        is_list = isinstance(value, list)
        return separators[0].join(joined(item, separators[1:]) for item in value) if is_list else str(value)

    assert columns.pop("basket_count") == ["2", "1", "2"]
    assert columns == {key: [joined(row) for row in rows] for key, rows in trained.items()}
    assert columns["tags"] == (["2|1", "2", "0|1"] if kind == "Parquet" else ["2|1", "0|1", "0|1"])
    assert columns["code"] == ["0", "2", "2"]


@pytest.mark.one_release
def test_without_split_lists_a_row_that_text_cannot_carry_is_bad(predict, list_export, tmp_path, capsys):
    old = shutil.copytree(list_export, tmp_path / "old")
    shutil.rmtree(old / "assets.extra")
    plain = {
        "tags": ["a", "b"],
        "steps": ["a"],
        "baskets": [["a"]],
        "times": [1.7e9],
        "ids": [1],
        "code": 3.0,
    }
    rows = [plain, plain | {"tags": ["a|b", "b"]}, plain | {"code": 2.5}]
    data = {"parquet": {name: [row[name] for row in rows] for name in plain}}
    flags = ["--data_config.input_type=ParquetInput", "--output_cols=tags"]
    assert predict(data, *flags, export=old) == 1
    assert 'record 2: field "tags": would reach the export as another list' in capsys.readouterr().err
    columns = predict(data, *flags, "--data_config.ignore_error=true", export=old)
    assert columns["tags"] == ["0|1", "", ""]
    assert columns["skipped"][:2] == ["", "list cannot be sent"]


MOMENT = datetime.datetime(2024, 3, 1, 12, 0, 0, 1000)
COPIES = {
    "at": (pa.array([MOMENT, None], pa.timestamp("ms")), ["2024-03-01 12:00:00.001", ""]),
    "zoned": (
        pa.array([1, 2], pa.timestamp("ns", "Asia/Tokyo")),
        [f"1970-01-01 00:00:00.00000000{n}Z" for n in "12"],
    ),
    "day": (pa.array([MOMENT.date(), None]), ["2024-03-01", ""]),
    "cost": (pa.array([Decimal("12345678901234567890.10"), None]), ["12345678901234567890.10", ""]),
    "small": (pa.array([0.1, float("nan")], pa.float32()), ["0.1", "nan"]),
    "wide": (pa.array([0.1 + 0.2, 3.0]), ["0.30000000000000004", "3.0"]),
    "big": (pa.array([2**64 - 1, None], pa.uint64()), [str(2**64 - 1), ""]),
    "gap": (pa.array([2**63 - 1, None]), [str(2**63 - 1), ""]),
    "flag": (pa.array([True, None]), ["1", ""]),
    "words": (pa.array([["a", "b"], ["a|b", None, ""]]), ["a|b", '["a|b", null, ""]']),
    "nested": (pa.array([[[1, 2], [3]], [[]]]), ["1;2|3", "[[]]"]),
    "days": (pa.array([[MOMENT.date()], None]), ["2024-03-01", ""]),
}


def test_typed_columns_are_copied_exactly(predict):
    table = {name: [row[name] for row in ROWS] for name in ROWS[0]}
    table |= {name: array for name, (array, _) in COPIES.items()}
    flags = [
        "--data_config.input_type=ParquetInput",
        "--output_cols=score",
        f"--reserved_cols={','.join(COPIES)}",
    ]
    expected = {name: cells for name, (_, cells) in COPIES.items()}
    assert predict({"parquet": table}, *flags) == expected | {"score": SCORES}


@pytest.mark.one_release
def test_no_name_is_written_twice(predict):
    text = "score,input_score,skipped,user,n,price,tags\na,b,c,bo,2,3,10|20\n"
    flags = ["--data_config.with_header=true", "--data_config.ignore_error=true", "--output_cols=score,score"]
    assert list(predict(text, *flags, "--reserved_cols=score,input_score,skipped,score").items()) == [
        ("input_input_score", ["a"]),
        ("input_score", ["b"]),
        ("input_skipped", ["c"]),
        ("score", SCORES[:1]),
        ("skipped", [""]),
    ]


@pytest.mark.one_release
def test_a_separator_that_numbers_hold_is_quoted(predict, tmp_path):
    predict(CSV, "--output_sep=|", "--reserved_cols=user")
    assert (tmp_path / "out" / "scores.csv").read_text().splitlines()[2] == 'al|"7.0|-7.0"|7.0'


@pytest.mark.one_release
def test_a_score_that_is_not_finite_is_a_bad_row(predict, tmp_path, capsys):
    export = export_in(tmp_path, model=lambda features: {"n": features["n"], "inverse": 1 / features["n"]})
    text = "1,al,2,,\n1,al,0,,\n1,al,4,,\n"
    assert predict(text, "--output_cols=n", export=export) == 1
    assert 'rows:2: the output "inverse" is not finite' in capsys.readouterr().err
    assert predict(text, "--data_config.ignore_error=true", export=export) == {
        "inverse": ["0.5", "", "0.25"],
        "n": ["2.0", "", "4.0"],
        "skipped": ["", "score not finite", ""],
    }


@pytest.mark.one_release
def test_wide_outputs_are_scored_a_few_rows_at_a_time(predict, monkeypatch):
    sizes = []
    score = Predictor._score

    def noting_sizes(self, batch, separator):
        sizes.append(len(batch.records))
        return score(self, batch, separator)

    monkeypatch.setattr(Predictor, "_score", noting_sizes)
    monkeypatch.setattr("easyinput.writers.predictions._VALUES_PER_BATCH", 12)
    text = "".join("1,al\n" if n in range(3, 9) else f"1,al,{n},,\n" for n in range(14))
    columns = predict(text, "--data_config.ignore_error=true", "--reserved_cols=n")
    assert columns["n"] == ["" if n in range(3, 9) else str(n) for n in range(14)]
    assert columns["score"] == [n and f"{n}.0" for n in columns["n"]]
    assert sorted(sizes) == [2, 4, 4, 4]

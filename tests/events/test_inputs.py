"""Which rows make up the log, which input each goes back to, and that its fields read as before."""

import json
import shutil

import pytest

import easyinput
from easyinput.errors import ConfigError
from tests.events.logs import column, prepared, refusal, rows_at, rows_of
from tests.support import read, write_config, write_file

pytestmark = pytest.mark.one_release

FIELDS = "user:STRING ts:INT64"
COUNT = 'time: "ts" counts { name: "n" by: "user" }'
HOLD_OUT = f'{COUNT} hold_out {{ by: "user" }}'
COUNT_FEATURE = ["Raw(n)"]


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, times in {"a": [1, 4], "b": [2, 5], "c": [3, 6]}.items():
        write_file(tmp_path / f"days/{name}.csv", "user,ts\n" + "".join(f"u,{time}\n" for time in times))
    return tmp_path


def paths(train, eval_path=""):
    return f'train_input_path: "{train}" eval_input_path: "{eval_path}"'


def counts(config, mode):
    return sorted(read(easyinput.Pipeline.from_file(config), mode)["n"])


@pytest.mark.parametrize(
    ("top", "log", "options", "train", "evaluated"),
    [
        (paths("days/[ab].csv", "days/c.csv"), COUNT, "", [0, 1, 3, 4], [2, 5]),
        (
            paths("days", "./days/*.csv"),
            COUNT,
            'train_filter: "ts < 5" eval_filter: "ts >= 5"',
            [0, 1, 2, 3],
            [4, 5],
        ),
        (
            paths("days", "days/c.csv"),
            COUNT,
            'train_filter: "n < 5" eval_filter: "n == 5"',
            [0, 1, 2, 3, 4],
            [5],
        ),
        (paths("days"), HOLD_OUT, "", [0, 1, 2, 3, 4], [5]),
        (paths("days", "days"), HOLD_OUT, 'filter: "ts > 2"', [2, 3, 4], [5]),
        (paths("days/[bc].csv", "days/a.csv"), HOLD_OUT, "", [1, 2, 4], [0, 3, 5]),
    ],
)
def test_both_inputs_are_one_log_before_any_filter_and_stay_apart(days, top, log, options, train, evaluated):
    config = prepared(days, FIELDS, log, COUNT_FEATURE, f"with_header: true {options}", top)
    assert (counts(config, "train"), counts(config, "eval")) == (train, evaluated)
    written = {row["ts"] for mode in ("train", "eval") for row in rows_of(config, mode)}
    assert written == {1, 2, 3, 4, 5, 6}


def test_eval_files_among_the_training_files_are_still_refused(days):
    config = prepared(days, FIELDS, COUNT, COUNT_FEATURE, top=paths("days", "days/c.csv"))
    with pytest.raises(ConfigError, match="is among the training files"):
        counts(config, "train")


def test_each_source_keeps_its_rows_and_its_weight(days):
    top = 'train_sources { path: "days/a.csv" weight: 3 } train_sources { path: "days/[ab].csv" }'
    config = easyinput.load_config(prepared(days, FIELDS, COUNT, top=top))
    assert [source.weight for source in config.train_sources] == [3, 1]
    found = [sorted(row["n"] for row in rows_at(source.path)) for source in config.train_sources]
    assert found == [[0, 2], [0, 1, 2, 3]]


def test_random_ranges_keep_their_rows_and_the_others_are_events_all_the_same(tmp_path):
    log = write_file(tmp_path / "log", "user,ts\n" + "".join(f"u,{time}\n" for time in range(200)))
    top = paths(f"{log}#random=0-50%", f"{log}#random=70-100%")
    plain = easyinput.Pipeline.from_file(
        write_config(tmp_path, FIELDS, ["Raw(ts)"], None, "with_header: true", top)
    )
    config = prepared(tmp_path, FIELDS, COUNT, top=top)
    for mode in ("train", "eval"):
        assert column(config, "n", mode) == column(config, "ts", mode) == read(plain, mode)["ts"]


def test_a_hold_out_that_leaves_nothing_to_train_on_is_an_error(days, capsys):
    log = f'{COUNT} hold_out {{ by: "ts" }}'
    assert "hold_out leaves no row in the training input" in refusal(
        days, capsys, FIELDS, log, top=paths("days")
    )


def test_the_folder_can_be_moved_and_needs_the_log_no_more(days):
    write_file(days / "words.txt", "v\nu\n")
    prepared(days, FIELDS, COUNT, ['Id(user) vocab_file: "words.txt"'], top=paths("days"))
    shutil.rmtree("days")
    shutil.move("out", "elsewhere")
    assert read(easyinput.Pipeline.from_file("elsewhere/pipeline.config"), "train", True) == {"user": [1] * 6}


ROWS = [
    {"y": 1, "user": "a", "tags": ["x", "y"], "v": [0.5, 1.5], "price": None, "ts": 1, "spare": [1, 2]},
    {"y": 0, "user": "a", "tags": ["z"], "v": [2.0, 3.0], "price": 2.5, "ts": 2, "spare": [3]},
    {"y": 1, "user": "a", "tags": [], "v": [4.0, 5.0], "price": 0.1, "ts": 3, "spare": []},
]


def cell(value):
    return "|".join(map(str, value)) if isinstance(value, list) else "NULL" if value is None else f" {value}"


@pytest.mark.parametrize(
    ("options", "content"),
    [
        (
            'separator: ";" null_values: "NULL"',
            "".join(";".join(map(cell, row.values())) + "\n" for row in ROWS),
        ),
        ("input_type: JSONInput", "".join(json.dumps(row) + "\n" for row in ROWS)),
        ("input_type: ParquetInput", {"parquet": {name: [row[name] for row in ROWS] for name in ROWS[0]}}),
        ("input_type: TFRecordInput", {"examples": ROWS}),
    ],
)
def test_every_format_gives_the_same_features_after_prepare(tmp_path, options, content):
    log = write_file(tmp_path / "log", content)
    fields = "y:INT32 user:STRING tags:STRING v:FLOAT price:FLOAT=7 ts:INT64 spare:INT64"
    hashed = "hash_bucket_size: 9"
    features = [
        f"Id(user) {hashed}",
        f"Tag(tags) {hashed}",
        "Raw(v) raw_input_dim: 2",
        "Raw(price)",
        "Raw(lacks)",
    ]
    options += ' derived_fields { name: "lacks" expression: "is_missing(price)" }'
    before = read(
        easyinput.Pipeline.from_file(write_config(tmp_path, fields, features, None, options, path=log))
    )
    features += [
        f'Sequence(h_tags) seq_multi_sep: "|" separator: ";" {hashed}',
        "Sequence(h_price) sub_feature_type: RawFeature",
    ]
    history = 'time: "ts" histories { name: "h" by: "user" of: ["tags", "price"] }'
    after = read(
        easyinput.Pipeline.from_file(prepared(tmp_path, fields, history, features, options)), "train"
    )
    assert {key: after[key] for key in before} == before
    assert after["h_tags"] == [[], [["x", "y"]], [["x", "y"], ["z"]]]
    assert after["h_price"] == [[], [7], [7, 2.5]]


def test_partitions_and_unnested_lists_become_columns(tmp_path):
    write_file(tmp_path / "log/ts=1/0.csv", "user,item\na,1|2\n")
    write_file(tmp_path / "log/ts=2/0.csv", "user,item\na,3\n")
    log = 'time: "ts" histories { name: "h" by: "user" of: "item" }'
    features = ["Id(item) num_buckets: 9", "Sequence(h_item) num_buckets: 9"]
    options = 'with_header: true unnest { fields: "item" } filter: "ts > 1"'
    config = prepared(tmp_path, f"{FIELDS} item:INT64", log, features, options)
    assert column(config, "h_item") == [[], [], [1, 2]]
    assert read(easyinput.Pipeline.from_file(config), "train") == {"item": [3], "h_item": [[1, 2]]}


@pytest.mark.parametrize("decoder", ["COMPILED", "GRAPH"])
def test_a_missing_value_keeps_its_step_even_alone(tmp_path, decoder):
    write_file(tmp_path / "log", "user,ts,item,cat\na,1,,\na,2,5,x\na,3,6,\n")
    log = 'time: "ts" histories { name: "h" by: "user" of: ["item", "cat"] }'
    features = ["Sequence(h_item) num_buckets: 9 out_of_range: OWN_ID", "Sequence(h_cat) hash_bucket_size: 9"]
    config = prepared(
        tmp_path, f"{FIELDS} item:INT64 cat:STRING", log, features, f"with_header: true decoder: {decoder}"
    )
    rows = read(easyinput.Pipeline.from_file(config), "train")
    assert rows == {"h_item": [[], [9], [9, 5]], "h_cat": [[], [""], ["", "x"]]}


def test_text_that_is_no_utf8_and_names_that_no_engine_takes_stay_as_they_are(tmp_path):
    write_file(tmp_path / "log", b"../u,ts,TS\n\xff,1,\xfe\n\xff,2,b\n")
    log = 'time: "ts" histories { name: "h" by: "../u" of: "TS" }'
    config = prepared(
        tmp_path, "../u:STRING ts:INT64 TS:STRING", log, options='with_header: true encoding: "bytes"'
    )
    assert column(config, "h_TS") == [[], [b"\xfe"]]
    [latest] = (tmp_path / "out/latest").iterdir()
    assert rows_at(latest) == [{"../u": b"\xff", "h_TS": [b"\xfe", b"b"]}]


def test_a_bracketed_list_stays_one_and_its_history_has_its_items(tmp_path):
    write_file(tmp_path / "log", 'user,ts,tags\na,1,"[7, 8]"\na,2,[9]\n')
    options = 'with_header: true input_fields { input_name: "tags" input_type: INT64 bracketed: true }'
    features = [
        "Tag(tags) num_buckets: 10",
        'Sequence(h_tags) num_buckets: 10 separator: ";" seq_multi_sep: "|"',
    ]
    config = prepared(
        tmp_path, FIELDS, 'time: "ts" histories { name: "h" by: "user" of: "tags" }', features, options
    )
    assert read(easyinput.Pipeline.from_file(config), "train") == {
        "tags": [[7, 8], [9]],
        "h_tags": [[], [[7, 8]]],
    }

import base64
import json

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput.errors import DataError
from tests.support import DECODERS, flatten, open_input, pipeline, read, rows_of, write_config, write_file

FIELDS, FEATURES = "y:INT64 n:INT64=7", ["PassThrough(n)", "PassThrough(pair)"]
PAIR = 'input_fields { input_name: "pair" input_type: FLOAT input_dim: 2 }'
PREBATCHED = f"input_type: PrebatchedTFRecordInput {PAIR}"
BATCH = f"input_type: BatchTFRecordInput n_data_batch_tfrecord: 2 {PAIR.replace('input_dim', 'input_shape')}"


def record(*numbers):
    return {
        "y": [n % 2 for n in numbers],
        "n": [*numbers],
        "pair": [n + half for n in numbers for half in (0.0, 0.5)],
    }


def expected(*numbers):
    return {"n": [*numbers], "pair": [[n, n + 0.5] for n in numbers], "labels/y": [n % 2 for n in numbers]}


def records(count, size):
    return [record(*range(first, min(first + size, count))) for first in range(0, count, size)]


def of_records(folder, examples, options=PREBATCHED):
    return pipeline(folder, FIELDS, FEATURES, {"examples": examples}, options)


@settings(max_examples=20)
@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 12), st.sampled_from(DECODERS))
def test_any_batch_size_suits_any_record_size(tmp_path_factory, count, size, batch_size, decoder):
    options = f"{PREBATCHED} batch_size: {batch_size} decoder: {decoder}"
    batches = of_records(tmp_path_factory.mktemp("flat"), records(count, size), options).batches("eval")
    wanted = [expected(*range(count)[first:][:batch_size]) for first in range(0, count, batch_size)]
    assert [flatten(batch) for batch in batches] == wanted


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_shards_hold_each_row_once_and_rows_leave_their_records(tmp_path, compression):
    *whole, remainder = records(205, 10)
    write_file(tmp_path / "in" / "part_0.tfrecord", {"examples": whole, "compression": compression})
    write_file(tmp_path / "in" / "remainder.tfrecord", {"examples": [remainder]})
    pipe = pipeline(tmp_path, FIELDS, FEATURES, options=f"{PREBATCHED} shuffle: true", path=tmp_path / "in")
    shards = [read(pipe, "train", shard=(index, 3)) for index in range(3)]
    assert sorted(n for rows in shards for n in rows["n"]) == list(range(205))
    for rows in shards:
        assert rows == expected(*rows["n"])
        assert len({n // 10 for n in rows["n"][:10]}) > 3


def test_a_cache_reads_the_files_once_and_still_shuffles_anew(tmp_path):
    options = f"{PREBATCHED} shuffle: true num_epochs: 40 batch_size: 30"
    uncached = [flatten(batch) for batch in of_records(tmp_path, records(30, 4), options).batches()]
    batches = of_records(tmp_path, records(30, 4), f"{options} cache: true").batches()
    first = flatten(next(batches))
    (tmp_path / "data").unlink()
    assert [first, *map(flatten, batches)] == uncached
    assert uncached[0] != uncached[1]


@pytest.mark.parametrize("decoder", DECODERS)
def test_an_absent_field_takes_its_default_and_an_empty_record_has_no_rows(tmp_path, decoder):
    examples = [record(0), {}, record(1, 2) | {"n": None, "pair": None}, record(3)]
    assert read(of_records(tmp_path, examples, f"{PREBATCHED} decoder: {decoder}")) == {
        "n": [0, 7, 7, 3],
        "pair": [[0, 0.5], [0, 0], [0, 0], [3, 3.5]],
        "labels/y": [0, 1, 0, 1],
    }


def test_predict_mode_does_without_labels(tmp_path):
    assert read(of_records(tmp_path, [record(1, 2) | {"y": None}]), "predict")["n"] == [1, 2]


@pytest.mark.parametrize(
    ("bad", "message", "lost"),
    [
        (record(2, 3, 4) | {"n": [2, 3]}, r'disagree.*"y" has 3 values.*"n" has 2 values', 3),
        (
            record(2, 3) | {"pair": [1.0, 2.0, 3.0]},
            '"pair" has 3 values, which do not divide into rows of 2',
            2,
        ),
        ({"other": [1, 2]}, "no field that is read tells how many rows", 1),
        (b"\xff\xff", "not a tf.train.Example", 1),
    ],
)
def test_a_record_at_fault_is_named_and_all_its_rows_are_counted(tmp_path, caplog, bad, message, lost):
    examples = [record(0, 1), bad, record(5, 6)]
    with pytest.raises(DataError, match=f"data: record 2: .*{message}"):
        read(of_records(tmp_path, examples))
    assert read(of_records(tmp_path, examples, f"{PREBATCHED} ignore_error: true")) == expected(0, 1, 5, 6)
    assert f"Skipped {lost} of {4 + lost} rows" in caplog.text


def test_a_bad_value_costs_its_row_alone(tmp_path):
    examples = [record(0, 1) | {"y": [1]}, record(2, 3, 4) | {"n": [2.0, 3.5, 4.0]}]
    policy = f'bad_rows {{ action: SKIP quarantine_path: "{tmp_path}/bad.jsonl" }}'
    assert read(of_records(tmp_path, examples, f"{PREBATCHED} {policy}")) == expected(2, 4)
    entry = json.loads((tmp_path / "bad.jsonl").read_text().splitlines()[-1])
    assert entry["place"].endswith("data: record 2, row 2")
    row = tf.train.Example.FromString(
        entry["row"].encode() if "row" in entry else base64.b64decode(entry["row_base64"])
    )
    assert row.features.feature["pair"].float_list.value == [3, 3.5]


def steps(*numbers):
    return {
        "y": tuple(n % 2 for n in numbers),
        "n": numbers,
        "pair": tuple([n + 0.0, n + 0.5] for n in numbers),
    }


@pytest.mark.parametrize("decoder", DECODERS)
def test_each_step_of_a_batch_record_is_a_row_and_its_context_holds_for_all(tmp_path, decoder):
    examples = [steps(0, 1) | {"tags": (["a", "b"], "c|d"), "day": 5}, steps(2) | {"day": 6}]
    features, options = [*FEATURES, "Tag(tags) hash_bucket_size: 9", "Id(day)"], f"{BATCH} decoder: {decoder}"
    pipe = pipeline(tmp_path, f"{FIELDS} tags:STRING day:INT64", features, {"examples": examples}, options)
    assert read(pipe) == expected(0, 1, 2) | {"tags": [["a", "b"], ["c", "d"], []], "day": [5, 5, 6]}


@pytest.mark.parametrize(
    ("options", "bad", "message"),
    [
        (BATCH, steps(2, 3) | {"n": (2,)}, 'record 1: .*"y" has 2 steps, but field "n" has 1 steps'),
        (BATCH, steps(2) | {"pair": (1.0,)}, "record 1: .*a step without 2 values. Check its input_shape"),
        (BATCH, record(2, 3), "record 1: no field .* Check input_type"),
        (PREBATCHED, steps(2, 3), "Set input_type: BatchTFRecordInput"),
    ],
)
def test_a_batch_record_of_the_wrong_shape_is_refused(tmp_path, options, bad, message):
    with pytest.raises(DataError, match=message):
        read(of_records(tmp_path, [bad], options))


def test_the_estimator_interface_reads_batch_records(tmp_path):
    config = write_config(tmp_path, FIELDS, FEATURES, {"examples": [steps(0, 1), steps(2, 3)]}, BATCH)
    reader, _ = open_input(config, "BatchTFRecordInput")
    assert rows_of(map(flatten, reader.create_input()("eval"))) == expected(0, 1, 2, 3)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_sequence_example_is_one_row_with_its_feature_lists_as_sequences(tmp_path, decoder):
    examples = [{"y": 1, "seen": (4, None, 6), "baskets": (["a", "b"], "c")}, {"y": 0, "seen": ()}]
    features = ["Sequence(seen)", 'Sequence(baskets) seq_multi_sep: ";" hash_bucket_size: 9']
    fields = "y:INT64 seen:INT64 baskets:STRING"
    assert read(pipeline(tmp_path, fields, features, {"examples": examples}, f"decoder: {decoder}")) == {
        "seen": [[4, 0, 6], []],
        "baskets": [[["a", "b"], ["c"]], []],
        "labels/y": [1, 0],
    }


@settings(max_examples=10)
@given(st.randoms(use_true_random=True), st.sampled_from([7, 21, 56, 64]))
def test_long_lists_of_integers_of_any_size_are_read_exactly(tmp_path_factory, random, bits):
    numbers = [random.getrandbits(random.randint(1, bits)) for _ in range(random.randint(30, 900))]
    numbers = [n - 2**64 * (n >= 2**63) for n in numbers]
    options = "input_type: PrebatchedTFRecordInput batch_size: 999"
    pipe = pipeline(
        tmp_path_factory.mktemp("long"), "n:INT64", ["Id(n)"], {"examples": [{"n": numbers}]}, options
    )
    assert read(pipe) == {"n": numbers}

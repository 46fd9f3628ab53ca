import pytest
import tensorflow as tf

from easyinput import DataError
from tests.reading.numbered import flat, numbered
from tests.support import example, pipeline, read, write_file

pytestmark = pytest.mark.usefixtures("small_splits")


def record_ends(content):
    at = 0
    while at < len(content):
        at += int.from_bytes(content[at : at + 8], "little") + 16
        yield at


def test_any_flipped_byte_is_an_error_that_names_its_record(tmp_path):
    pipe, path = numbered(tmp_path, "tfrecord", (14,), "ignore_error: true"), tmp_path / "part-00"
    whole = path.read_bytes()
    ends = list(record_ends(whole))
    for at in range(12, len(whole), 13):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
        with pytest.raises(DataError, match=f"part-00: record {sum(end <= at for end in ends) + 1}: "):
            flat(pipe.batches("eval"))


def test_a_file_cut_inside_any_record_is_an_error_on_some_shard(tmp_path):
    pipe, path = numbered(tmp_path, "tfrecord", (14,), "shuffle: true"), tmp_path / "part-00"
    whole = path.read_bytes()
    ends = list(record_ends(whole))
    for size in sorted(set(range(13, len(whole), 19)) - set(ends)):
        path.write_bytes(whole[:size])
        with pytest.raises(
            DataError, match=f"record {sum(end < size for end in ends) + 1}: the file is cut short"
        ):
            for index in range(2):
                flat(pipe.batches("train", shard=(index, 2)))


def test_records_longer_than_a_split_are_read_whole(tmp_path):
    rows = [{"y": n, "c": "x" * length} for n, length in enumerate([3, 2000, 1, 700, 700, 5])]
    pipe = pipeline(tmp_path, "y:INT64 c:STRING", ["PassThrough(c)"], {"examples": rows})
    assert [c for index in range(3) for c in read(pipe, shard=(index, 3)).get("c", [])] == [
        row["c"] for row in rows
    ]


def test_records_inside_a_record_are_not_taken_for_rows(tmp_path):
    inner = write_file(tmp_path / "inner", {"examples": [{"y": 9, "c": "inner"}] * 30}).read_bytes()
    data = {"examples": [{"y": 1, "c": inner}]}
    with pytest.raises(DataError, match="TFRecord data of its own"):
        read(pipeline(tmp_path, "y:INT64 c:STRING", ["PassThrough(c)"], data))
    zipped = pipeline(tmp_path, "y:INT64 c:STRING", ["PassThrough(c)"], data | {"compression": "ZLIB"})
    assert read(zipped)["labels/y"] == [1]


def test_a_length_that_looks_like_gzip_is_a_length(tmp_path):
    size = 0x088B1F
    row = next(r for pad in range(60) if len(example(r := {"y": 1, "c": "x" * (size - pad)})) == size)
    assert read(pipeline(tmp_path, "y:INT64", [], {"examples": [row]})) == {"labels/y": [1]}


def test_a_payload_that_is_no_example_is_a_bad_row(tmp_path):
    data = {"examples": [{"y": 1}, b"\x0a\x7fnot an example", {"y": 0}]}
    with pytest.raises(DataError, match=r"record 2: .*not a tf\.train\.Example"):
        read(pipeline(tmp_path, "y:INT64", [], data))
    assert read(pipeline(tmp_path, "y:INT64", [], data, "ignore_error: true")) == {"labels/y": [1, 0]}


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_a_record_past_the_limit_is_refused(tmp_path, compression):
    data = {"examples": [{"y": 1}, {"y": 1, "c": "x" * 5000}], "compression": compression}
    with pytest.raises(DataError, match="record 2: longer than max_row_bytes"):
        read(pipeline(tmp_path, "y:INT64", [], data, "max_row_bytes: 1000"))


def test_sequence_examples_from_tfx_read_as_in_protobuf(tmp_path, shared_data, monkeypatch):
    monkeypatch.undo()
    path = shared_data / "chicago-taxi" / "sequence-examples.tfrecord.gz"
    features = ["PassThrough(i)", "PassThrough(f)", "Sequence(s) hash_bucket_size: 9"]
    options = "input_type: TFRecordInput batch_size: 5000"
    got = read(pipeline(tmp_path, "i:INT64 f:FLOAT s:STRING", features, None, options, path=path))
    [records] = tf.data.TFRecordDataset(str(path), "GZIP").batch(20_000).as_numpy_iterator()
    examples = [tf.train.SequenceExample.FromString(record) for record in records]
    assert len(examples) == 15_000
    assert got["i"] == [sum(e.context.feature["i"].int64_list.value) for e in examples]
    assert got["f"] == [sum(e.context.feature["f"].float_list.value) for e in examples]
    steps = [e.feature_lists.feature_list["s"].feature for e in examples]
    assert got["s"] == [[b"".join(step.bytes_list.value).decode() for step in row] for row in steps]

"""TFRecord framing against TensorFlow's writer, and the Example parser against protobuf."""

import random

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from easyinput.columns import Text, byte_array
from easyinput.formats.tfrecord.examples import ExampleParser, ExampleRecords
from easyinput.formats.tfrecord.file import Payloads
from easyinput.kernels import tfrecord
from tests import support
from tests.decode.both import as_rows

NAMES = ["a", "é", "one_long_feature_name", "two_long_feature_name", "n" * 200]


def _framed(folder, payloads):
    return byte_array(support.write_file(folder / "records", {"examples": payloads}).read_bytes())


def _walk(data):
    spans = np.empty(len(data) // 16 + 1, np.int64)
    count, _, ending = tfrecord.walk(data, 0, len(data), True, spans)
    return Text(data, spans[:count]), ending


def test_checksums_are_tensorflows_at_every_length(tmp_path):
    payloads = [random.Random(length).randbytes(length) for length in range(300)]
    texts, ending = _walk(_framed(tmp_path, payloads))
    assert (texts.tolist(), ending) == (payloads, tfrecord.REACHED_LIMIT)


@pytest.mark.parametrize("last_length", range(9))
def test_every_flipped_bit_and_every_cut_is_noticed(tmp_path, last_length):
    data = _framed(tmp_path, [b"first record", b"x" * last_length])
    assert _walk(data)[1] == tfrecord.REACHED_LIMIT
    for bit in range(8 * len(data)):
        flipped = data.copy()
        flipped[bit // 8] ^= 1 << bit % 8
        assert _walk(flipped)[1] in (tfrecord.BAD_HEADER, tfrecord.BAD_CHECKSUM)
    whole = [size for size in range(1, len(data)) if _walk(data[:size])[1] != tfrecord.CUT_SHORT]
    assert whole == [16 + len(b"first record")]


def _records(payloads):
    return ExampleRecords(Payloads(Text.of(payloads), "file", int), ExampleParser(NAMES))


def _lists(records, name):
    """Each record's values. The parser gives columns of single values without the lists around them."""
    raw = records.source.field(name)
    rows = as_rows(raw.column)
    if raw.column.splits:
        return rows
    missing = [row == b"" for row in rows] if raw.missing is None else raw.missing
    return [[] if gone else [row] for row, gone in zip(rows, missing, strict=True)]


_VALUES = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(width=32, allow_nan=False),
    st.binary(min_size=1, max_size=200),
]


@pytest.mark.parametrize("values", _VALUES, ids=["int", "float", "bytes"])
@given(data=st.data(), most=st.sampled_from([1, 40]))
def test_what_protobuf_writes_reads_back(values, data, most):
    cells = st.lists(values, max_size=most)
    rows = data.draw(st.lists(st.dictionaries(st.sampled_from([*NAMES, "unread"]), cells), max_size=4))
    records = _records([support.example(row) for row in rows])
    for name in NAMES:
        assert _lists(records, name) == [row.get(name, []) for row in rows]


@given(st.lists(st.lists(st.lists(_VALUES[0], max_size=3), max_size=4), min_size=1, max_size=4))
def test_feature_lists_read_back_step_by_step(rows):
    records = _records([support.example({"a": tuple(steps), "é": 1}) for steps in rows])
    assert _lists(records, "a") == rows


def _sized(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def _entry(feature):
    return _sized(1, _sized(1, b"a") + _sized(2, feature))


_SEVEN, _EIGHT = _sized(3, _sized(1, b"\7")), _sized(3, _sized(1, b"\x08"))


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(_sized(1, _entry(_sized(3, b"\x08\1\x08\2"))), id="integers not packed"),
        pytest.param(_sized(1, _entry(_sized(2, b"\x0d\0\0\x80\x3f" * 2))), id="floats not packed"),
        pytest.param(_sized(1, _entry(_sized(3, _sized(1, b"\1") + _sized(1, b"\2")))), id="two packed runs"),
        pytest.param(_sized(1, _entry(_sized(3, _sized(1, b"\x81\x80\0")))), id="a padded varint"),
        pytest.param(_sized(1, _sized(1, _sized(2, _SEVEN) + _sized(1, b"a"))), id="value before key"),
        pytest.param(_sized(1, _entry(_SEVEN) + _entry(_EIGHT)), id="a key twice"),
        pytest.param(_sized(1, _entry(_SEVEN)) + _sized(1, _entry(_EIGHT)), id="two examples joined"),
        pytest.param(_sized(1, _entry(_sized(1, _sized(1, b"x")) + _SEVEN)), id="a later kind wins"),
        pytest.param(b"\x78\1" + _sized(1, _entry(_sized(9, b"?") + _SEVEN)), id="unknown fields"),
    ],
)
def test_unusual_encodings_mean_what_they_do_to_protobuf(payload):
    feature = tf.train.Example.FromString(payload).features.feature["a"]
    expected = list(getattr(feature, feature.WhichOneof("kind")).value)
    assert expected
    assert _lists(_records([payload]), "a") == [expected]


def test_a_cut_example_is_a_bad_record_that_spares_its_neighbours():
    whole = support.example({"a": [1, 300, -1]})
    records = _records([whole, *(whole[:size] for size in range(1, len(whole))), whole])
    assert [fault.record for fault in records.malformed] == list(range(1, len(whole)))
    assert _lists(records, "a") == [[1, 300, -1]] * 2

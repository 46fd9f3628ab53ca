"""The page reader alone, since in a pipeline Arrow would take over at a fault and hide it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from easyinput.formats.parquet.chunks import ColumnChunk, Leaf
from easyinput.formats.parquet.pages import UnusualPageError
from easyinput.formats.parquet.whole_chunks import decode_whole
from easyinput.kernels import thrift
from easyinput.reading.input_files import InputFiles


def _chunk(path, index=0):
    file = pq.ParquetFile(path)
    column = file.metadata.row_group(0).column(index)
    leaf = Leaf.of(file.schema_arrow.types[index], file.schema.column(index))
    return ColumnChunk(InputFiles.find(str(path)).files[0], leaf, column)


def _whole(path):
    rows = pq.read_metadata(path).num_rows
    return decode_whole(np.fromfile(path, np.uint8), 0, [_chunk(path)], rows)[0]


@pytest.mark.parametrize("bits", range(19))
@pytest.mark.parametrize(("version", "nulls"), [("1.0", 0.1), ("2.0", 0.99), ("2.0", 0)])
def test_codes_of_every_width_come_out_as_written(tmp_path, bits, version, nulls):
    rng = np.random.default_rng(bits)
    distinct = rng.permutation(2**bits) - 5
    values = np.concatenate([distinct, np.repeat(distinct[:9], 70), rng.choice(distinct, 1003)])
    missing = (rng.random(len(values)) < nulls) & (np.arange(len(values)) >= len(distinct))
    table = pa.table({"c": pa.array(values, mask=missing)})
    options = {"data_page_version": version, "dictionary_pagesize_limit": 1 << 24}
    pq.write_table(table, tmp_path / "data", **options)
    for got in (_chunk(tmp_path / "data").reader().take(len(values)), _whole(tmp_path / "data")):
        np.testing.assert_array_equal(got.decoded(), np.where(missing, 0, values))
        np.testing.assert_array_equal(got.is_null(), missing)


def _values(kind, rng):
    numbers = iter(rng.zipf(1.1, 9000).clip(0, 2**24).tolist())

    def value():
        return str(next(numbers)).encode() if "binary" in str(kind) else next(numbers)

    if not pa.types.is_list(kind):
        return [value() for _ in range(500)]
    lengths = rng.choice([-1, 0, 1, 2, 30], 500)
    return [None if length < 0 else [value() for _ in range(length)] for length in lengths]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary_bytes", [0, 400, 1 << 20])
@pytest.mark.parametrize(
    "kind",
    [
        *(pa.int64(), pa.binary(), pa.list_(pa.int32()), pa.list_(pa.binary())),
        pa.list_(pa.field("item", pa.float32(), nullable=False)),
    ],
    ids=str,
)
def test_rows_come_out_as_written_from_any_row_on(tmp_path, kind, dictionary_bytes, version):
    values = _values(kind, np.random.default_rng(0))
    pq.write_table(
        pa.table({"c": pa.array(values, kind)}),
        tmp_path / "data",
        use_dictionary=dictionary_bytes > 0,
        dictionary_pagesize_limit=dictionary_bytes or None,
        data_page_version=version,
        data_page_size=200,
        write_batch_size=16,
    )
    expected = [[] if value is None else value for value in values]
    chunk = _chunk(tmp_path / "data")
    for start in (333, 0, 1, 16, 499, 120):
        reader = chunk.reader()
        if start:
            reader.seek(start)
        got = [reader.take(min(37, 500 - at)).tolist() for at in range(start, 500, 37)]
        assert [row for part in got for row in part] == expected[start:]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
@pytest.mark.parametrize("is_coded", [True, False])
def test_whole_chunks_come_out_as_written_or_are_left(tmp_path, version, compression, is_coded):
    rng = np.random.default_rng(0)
    kinds = [pa.int32(), pa.binary(), pa.float32(), pa.float64(), pa.list_(pa.int64()), pa.list_(pa.binary())]
    columns = [_values(kind, rng) for kind in kinds]
    columns[0][7] = columns[2][499] = None
    table = pa.table({str(kind): pa.array(each, kind) for kind, each in zip(kinds, columns, strict=True)})
    pages = {"data_page_size": 1000, "write_batch_size": 200} if is_coded else {}
    options = {"data_page_version": version, "compression": compression, "use_dictionary": is_coded}
    pq.write_table(table, tmp_path / "data", write_page_checksum=True, **options, **pages)
    chunks = [_chunk(tmp_path / "data", index) for index in range(len(kinds))]
    got = decode_whole(np.fromfile(tmp_path / "data", np.uint8), 0, chunks, 500)
    lists = [[row or [] for row in column] if is_coded else None for column in columns[4:]]
    assert [each and each.tolist() for each in got] == columns[:4] + lists


def test_a_list_with_a_null_item_is_left_to_arrow(tmp_path):
    pq.write_table(pa.table({"c": [[1, 2], [None]]}), tmp_path / "data")
    with pytest.raises(UnusualPageError):
        _chunk(tmp_path / "data").reader().take(2)
    assert _whole(tmp_path / "data") is None


# Field 1 is -3, field 2 the bytes "ab", field 5 a struct of false and a struct of 7, and field 6 is 300.
STRUCT = b"\x15\x05\x18\x02ab\x3c\x12\x1c\x16\x0e\x00\x00\x15\xd8\x04\x00"


def _fields(data):
    out = np.empty((thrift.FIELDS, thrift.FIELDS), np.int64)
    length = thrift.read_struct(np.frombuffer(data, np.uint8), out)
    return length, {place: value for place, value in np.ndenumerate(out) if value != thrift.ABSENT}


def test_a_header_gives_two_levels_of_fields_and_its_length():
    assert _fields(STRUCT + b"page") == (17, {(0, 1): -3, (0, 5): 1, (5, 1): 0, (5, 2): 1, (0, 6): 300})


@pytest.mark.parametrize(
    "data",
    [
        *(STRUCT[:end] for end in range(len(STRUCT))),
        b"\x19\x00",
        b"\x1c" * 9 + bytes(10),
        b"\x18\xff\x7f\x00",
    ],
)
def test_a_header_that_is_cut_or_unusual_is_refused(data):
    assert _fields(data)[0] == -1

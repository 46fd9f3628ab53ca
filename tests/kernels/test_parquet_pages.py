"""The page reader alone, since in a pipeline Arrow would take over at a fault and hide it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from easyinput.formats.parquet.chunks import open_chunk
from easyinput.kernels import thrift
from easyinput.reading.files import DataFile


def _chunk(path):
    file = pq.ParquetFile(path)
    column = file.metadata.row_group(0).column(0)
    return open_chunk(DataFile(str(path), path.stat().st_size), pa.int64(), file.schema.column(0), column)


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
    got = _chunk(tmp_path / "data").take(len(values))
    np.testing.assert_array_equal(got.table[got.codes], np.where(missing, 0, values))
    np.testing.assert_array_equal(got.codes == len(got.table) - 1, missing)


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

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput import DataError
from easyinput.formats.parquet.chunks import FlatReader
from easyinput.formats.parquet.pages import UnusualPageError
from tests.reading.numbered import note, numbered
from tests.support import pipeline, read

NOON = dt.datetime(2024, 3, 1, 12, 0, 0, 500_000)
SECONDS = 1_709_294_400


def column(folder, array, field, feature="PassThrough(c)"):
    return read(pipeline(folder, f"c:{field}", [feature], {"parquet": {"c": array}}))["c"]


@pytest.mark.parametrize(
    ("array", "field", "expected"),
    [
        (pa.array([1, None, -3], pa.int8()), "INT64=7", [1, 7, -3]),
        (pa.array([2**64 - 1, None], pa.uint64()), "STRING", ["18446744073709551615", ""]),
        (pa.array([2**32 - 1], pa.uint32()), "INT64", [2**32 - 1]),
        (pa.array([True, None, False]), "INT32=5", [1, 5, 0]),
        (pa.array([3.0, float("nan"), None]), "STRING=none", ["3", "none", "none"]),
        (pa.array([Decimal("1.25"), None]), "DOUBLE", [1.25, 0]),
        (pa.array(["b", None, "a", "b"]).dictionary_encode(), "STRING", ["b", "", "a", "b"]),
        (pa.array([None, None], pa.string()).dictionary_encode(), "STRING=x", ["x", "x"]),
        (pa.array([None, None]), "FLOAT=2", [2, 2]),
        (pa.array(["a", None], pa.large_string()), "STRING", ["a", ""]),
        (pa.array([b"ab", None, b"cd"], pa.binary(2)), "STRING", ["ab", "", "cd"]),
        (pa.array([NOON, None], pa.timestamp("ms")), "INT64", [SECONDS, 0]),
        (pa.array([NOON], pa.timestamp("ns", "UTC")), "DOUBLE", [SECONDS + 0.5]),
        (pa.array([NOON.date()]), "INT64", [SECONDS - 12 * 3600]),
    ],
)
def test_a_column_converts_to_its_field(tmp_path, array, field, expected):
    assert column(tmp_path, array, field) == expected


@pytest.mark.parametrize(
    ("array", "feature", "expected"),
    [
        (pa.array([[1, None, 3], None]), "Sequence(c) num_buckets: 9 out_of_range: ZERO", [[1, 0, 3], []]),
        (pa.array([[1, None, 3], None]), "Tag(c)", [[1, 3], []]),
        (pa.array([["a|b"], []]), "Tag(c) hash_bucket_size: 9", [["a|b"], []]),
        (pa.array([[[1, 2], [3]], [[4]]]), 'Sequence(c) seq_multi_sep: ";"', [[[1, 2], [3]], [[4]]]),
        (
            pa.array([[1.0, None], [3.0, 4.0]], pa.list_(pa.float32(), 2)),
            "Raw(c) raw_input_dim: 2",
            [[1, 0], [3, 4]],
        ),
    ],
)
def test_a_list_column_feeds_a_list_feature(tmp_path, array, feature, expected):
    assert column(tmp_path, array, "STRING", feature) == expected


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (pa.array([1.0, 2.5]), 'record 2: field "c": "2.5" is not an integer'),
        (pa.array([[1], [2, 3]]), 'record 2: field "c": has 2 values where one is due'),
        (pa.array([{"a": 1}]), 'column "c" is nested as struct.* such as "c.a"'),
    ],
)
def test_a_column_that_does_not_fit_is_refused(tmp_path, array, message):
    with pytest.raises(DataError, match=message):
        column(tmp_path, array, "INT64")


def test_a_missing_column_names_the_nearest(tmp_path):
    with pytest.raises(DataError, match=r'no column "price"\. Did you mean prices'):
        read(
            pipeline(tmp_path, "price:FLOAT", ["Raw(price)"], {"parquet": {"prices": [1.0], "s": [{"a": 1}]}})
        )


def test_a_cut_file_is_an_error(tmp_path):
    pipe, path = numbered(tmp_path, "parquet"), tmp_path / "part-00"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match="part-00: cannot be read as Parquet"):
        read(pipe)


def expected_value(value):
    if isinstance(value, list):
        return [expected_value(item) or "" for item in value]
    if isinstance(value, dt.datetime):
        return int(value.replace(tzinfo=dt.timezone.utc).timestamp())
    return value.decode() if isinstance(value, bytes) else None if value != value else value


def test_parquet_from_other_writers_reads_as_in_pyarrow(tmp_path, shared_data):
    refused, compared = [], 0
    for path in sorted((shared_data / "parquet-testing").glob("*.parquet")):
        table = pq.read_table(path)
        for name in table.column_names:
            values, kind = [expected_value(value) for value in table[name].to_pylist()], table[name].type
            field = "DOUBLE" if pa.types.is_floating(kind) else "STRING"
            feature = "Sequence(c) hash_bucket_size: 9" if pa.types.is_list(kind) else "PassThrough(c)"
            pipe = pipeline(
                tmp_path, f"c:{field}", [feature], None, "input_type: ParquetInput batch_size: 999", path=path
            )
            pipe.config.data_config.input_fields[0].input_name = pipe.config.feature_configs[0].input_names[
                0
            ] = name
            try:
                got = read(pipe)[name]
            except DataError as error:
                assert "no feature can take" in str(error)
                refused.append((path.name, name))
                continue
            if pa.types.is_list(kind):
                assert got == [[str(item) for item in value or []] for value in values]
            elif field == "DOUBLE":
                assert got == [value or 0 for value in values]
            else:
                assert got == ["" if v is None else v if isinstance(v, str) else str(int(v)) for v in values]
            compared += 1
    assert refused == [("nested_lists.snappy.parquet", "a")] and compared > 40


@pytest.mark.parametrize(
    ("name", "options", "rows", "fares"),
    [
        ("trips.csv", "with_header: true", 5000, 50_357.82),
        ("trips.parquet", "input_type: ParquetInput", 10_000, 126_155.11),
        ("trips.tfrecord.gz", "input_type: TFRecordInput", 5012, 59_718.71),
    ],
)
def test_chicago_taxi_trips_have_their_rows_and_fares(tmp_path, shared_data, name, options, rows, fares):
    path, options = shared_data / "chicago-taxi" / name, f"{options} batch_size: 5000"
    got = read(pipeline(tmp_path, "fare:DOUBLE", ["PassThrough(fare)"], None, options, path=path))["fare"]
    assert len(got) == rows
    assert sum(got) == pytest.approx(fares, abs=0.01)


PAGE_OPTIONS = st.fixed_dictionaries(
    {
        "compression": st.sampled_from(["none", "snappy", "zstd", "gzip", "lz4"]),
        "data_page_version": st.sampled_from(["1.0", "2.0"]),
        "version": st.sampled_from(["1.0", "2.6"]),
        "use_dictionary": st.booleans(),
        "dictionary_pagesize_limit": st.sampled_from([40, 1 << 20]),
        "data_page_size": st.sampled_from([1, 1 << 20]),
        "write_batch_size": st.integers(3, 50),
        "write_page_checksum": st.booleans(),
        "row_group_size": st.integers(100, 700),
    }
)


@given(
    values=st.lists(
        st.none() | st.sampled_from([b"", b"a", b"\xff"]) | st.binary(max_size=20), min_size=1, max_size=60
    ),
    repeats=st.integers(1, 12),
    options=PAGE_OPTIONS,
)
def test_text_reads_the_same_however_its_pages_are_written(tmp_path_factory, values, repeats, options):
    folder, values = tmp_path_factory.mktemp("pages"), [value for value in values for _ in range(repeats)]
    filled = [value or b"" for value in values]
    schema = pa.schema([("a", pa.binary()), pa.field("b", pa.binary(), nullable=False)])
    pq.write_table(pa.table([values, filled[::-1]], schema=schema), folder / "data", **options)
    features = [
        "Id(a) hash_bucket_size: 1009",
        "Id(b) hash_bucket_size: 2003",
        'PassThrough(a) feature_name: "c"',
    ]
    options = "input_type: ParquetInput batch_size: 1000"
    [(got, _)] = pipeline(folder, "a:STRING b:STRING", features, None, options, path=folder / "data").batches(
        "eval"
    )
    assert got["c"].tolist() == filled
    for key, texts, size in (("a", filled, 1009), ("b", filled[::-1], 2003)):
        assert (
            got[key].tolist()
            == tf.strings.to_hash_bucket_fast(np.array(texts, object), size).numpy().tolist()
        )


@given(
    values=st.lists(st.none() | st.integers(0, 3) | st.integers(-(2**23), 2**23), min_size=1, max_size=60),
    repeats=st.integers(1, 12),
    options=PAGE_OPTIONS,
)
@settings(max_examples=25)
def test_numbers_read_the_same_however_their_pages_are_written(tmp_path_factory, values, repeats, options):
    folder, values = tmp_path_factory.mktemp("pages"), [value for value in values for _ in range(repeats)]
    filled = [7 if value is None else value for value in values]
    fields = [("a", pa.int32()), ("b", pa.int64()), ("c", pa.float32()), ("d", pa.float64())]
    schema = pa.schema([*fields, pa.field("e", pa.int64(), nullable=False)])
    pq.write_table(pa.table([values] * 4 + [filled], schema=schema), folder / "data", **options)
    declared, features = "a:INT64=7 b:INT64=7 c:FLOAT=7 d:DOUBLE=7 e:INT64", [f"Id({n})" for n in "abcde"]
    options = "input_type: ParquetInput batch_size: 1000"
    [(got, _)] = pipeline(folder, declared, features, None, options, path=folder / "data").batches("eval")
    assert {key: ids.tolist() for key, ids in got.items()} == dict.fromkeys("abcde", filled)


@pytest.mark.usefixtures("small_splits")
def test_arrow_takes_over_at_a_page_that_is_unusual(tmp_path, monkeypatch):
    calls, take = itertools.count(), FlatReader.take

    def take_until_unusual(chunk, rows):
        if next(calls) == 3:
            raise UnusualPageError
        return take(chunk, rows)

    monkeypatch.setattr(FlatReader, "take", take_until_unusual)
    monkeypatch.setattr("easyinput.formats.parquet.row_group._SMALL_GROUP_VALUES", 0)
    assert read(numbered(tmp_path, "parquet", (50,)))["note"] == [note(n) for n in range(50)]
    assert next(calls) == 4


def test_a_text_page_that_fails_its_checksum_is_an_error(tmp_path):
    path = tmp_path / "data"
    pq.write_table(pa.table({"c": ["ab", "unique"]}), path, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"unique", b"uniqeu", 1))
    with pytest.raises(DataError, match="checksum"):
        read(pipeline(tmp_path, "c:STRING", ["PassThrough(c)"], None, "input_type: ParquetInput", path=path))

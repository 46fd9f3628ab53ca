"""Features of dictionary-encoded Parquet columns have the values that those of plain ones have."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from easyinput import DataError
from easyinput.kernels.matrices import looked_up
from easyinput.reading import decoder
from tests.support import pipeline, read

pytestmark = pytest.mark.one_release

ROWS = 1003
NAMES = [f"n{index}" for index in range(11)]


def written(folder, columns, fields, features, **options):
    pq.write_table(pa.table(columns), folder / "data", **options)
    data = "input_type: ParquetInput batch_size: 100 shuffle: true"
    return pipeline(folder, fields, features, None, data, path=folder / "data")


def counts(kind=np.int64):
    """Each column has another number of distinct values."""
    random = np.random.default_rng(0)
    return {
        name: pa.array(random.integers(1, 3 + 9 * at, ROWS).astype(kind), mask=random.random(ROWS) < at / 20)
        for at, name in enumerate(NAMES)
    }


@pytest.mark.parametrize("mode", ["train", "eval"])
@pytest.mark.parametrize(
    ("kind", "field", "options"),
    [
        (np.int64, "INT64", 'normalizer_fn: "tf.math.log1p"'),
        (np.int32, "INT32=7", "min_val: 1 max_val: 90"),
        (np.float32, "FLOAT", "boundaries: [1, 2.5, 40]"),
        (np.float64, "DOUBLE=0.5", ""),
    ],
)
@pytest.mark.parametrize("count", [1, 3, 11])
def test_raw_features_are_computed_for_the_entries_alone(
    tmp_path, monkeypatch, mode, kind, field, options, count
):
    given = (
        counts(kind),
        " ".join(f"{n}:{field}" for n in NAMES),
        [f"Raw({n}) {options}" for n in NAMES[-count:]],
    )
    found = []
    compute = decoder.by_dictionaries
    monkeypatch.setattr(decoder, "by_dictionaries", lambda *each: found.append(compute(*each)) or found[-1])
    expected = read(written(tmp_path, *given, use_dictionary=False), mode, encoded=True)
    assert not any(found)
    assert read(written(tmp_path, *given), mode, encoded=True) == expected
    assert found[-1]


def test_a_bad_entry_spoils_only_the_rows_that_have_it(tmp_path):
    features = ['Raw(n) normalizer_fn: "tf.math.log"']
    # The entry for null is 0, and no row has it.
    assert read(written(tmp_path, {"n": [1] * 50}, "n:INT64", features), encoded=True)["n"] == [0] * 50
    with pytest.raises(DataError, match=r"record 41: .*no finite"):
        read(written(tmp_path, {"n": [1] * 40 + [-1] + [1] * 9}, "n:INT64", features), encoded=True)


@pytest.mark.parametrize("rows", [127, 128, 2048, 4101])
@pytest.mark.parametrize("width", [7, 8, 9, 23])
def test_looking_up_in_squares_leaves_out_no_row_or_column(rows, width):
    random = np.random.default_rng(0)
    tables = [random.random(5 + at).astype(np.float32) for at in range(width)]
    codes = [random.integers(len(table), size=rows).astype(np.uint32) for table in tables]
    np.testing.assert_array_equal(looked_up(tables, codes), np.stack([*map(np.take, tables, codes)], axis=1))


def test_lists_whose_dictionary_gives_way_to_plain_pages(tmp_path):
    random = np.random.default_rng(0)
    lists = [random.integers(-(10**12), 10**12, length).tolist() for length in random.integers(0, 9, 300)]
    features = [
        "Sequence(s) hash_bucket_size: 1009",
        'Sequence(s) hash_bucket_size: 1009 max_seq_len: 2 truncate: KEEP_LAST feature_name: "last"',
        'Sequence(s) num_buckets: 10 out_of_range: MODULO feature_name: "digit"',
    ]
    options = {"dictionary_pagesize_limit": 999, "data_page_size": 999, "write_batch_size": 50}
    pipe = written(tmp_path, {"s": lists}, "s:INT64", features, **options)
    hashed = tf.strings.to_hash_bucket_fast(tf.strings.as_string(tf.ragged.constant(lists, tf.int64)), 1009)
    assert read(pipe, encoded=True) == {
        "s": hashed.to_list(),
        "last": hashed[:, -2:].to_list(),
        "digit": [[item % 10 for item in items] for items in lists],
    }
    assert read(pipe)["s"] == [[*map(str, items)] for items in lists]


def test_a_bad_row_of_such_lists_is_quarantined_whole(tmp_path):
    lists = [[3 * row, 3 * row + 1, 3 * row + 2] for row in range(300)]
    options = {"dictionary_pagesize_limit": 999, "data_page_size": 999, "write_batch_size": 50}
    pq.write_table(pa.table({"s": lists}), tmp_path / "data", **options)
    data = f'input_type: ParquetInput bad_rows {{ action: SKIP quarantine_path: "{tmp_path}/bad" }}'
    pipe = pipeline(tmp_path, "s:INT64", ["Tag(s) num_buckets: 899"], None, data, path=tmp_path / "data")
    assert read(pipe, "train", encoded=True)["s"] == lists[:-1]
    assert "[897, 898, 899]" in "".join(path.read_text() for path in tmp_path.glob("bad*"))

import numpy as np
import pytest

from tests.support import pipeline

EDGES = [0, 2**31 - 1, 2**31, 2**32 + 5, 2**62]


@pytest.mark.usefixtures("small_splits")
@pytest.mark.parametrize("large", EDGES)
@pytest.mark.parametrize("buffer", [32, 900])
def test_ids_come_through_a_shuffle_whole_whether_or_not_they_fit_32_bits(tmp_path, large, buffer):
    rows = [(n, large if n % 97 == 50 else n * 3, [n + k for k in range(n % 37)]) for n in range(400)]
    rows[200][2].append(large)
    text = "".join(f"{n},{b},{'|'.join(map(str, steps))}\n" for n, b, steps in rows)
    features = [f"{kind} num_buckets: {2**63 - 1}" for kind in ("Id(a)", "Id(b)", "Sequence(s)")]
    options = f"shuffle: true shuffle_buffer_size: {buffer} batch_size: 23 num_epochs: 1"
    got = []
    for batch, _ in pipeline(tmp_path, "a:INT64 b:INT64 s:STRING", features, text, options).batches("train"):
        lists = np.split(batch["s"].values, batch["s"].row_splits[1:-1])
        assert batch["a"].dtype == batch["s"].values.dtype == np.int64
        got += zip(batch["a"].tolist(), batch["b"].tolist(), [x.tolist() for x in lists], strict=True)
    assert got != rows and sorted(got) == rows


@pytest.mark.parametrize("width", [1, 7, 8, 13, 40])
def test_fused_features_of_any_width_come_through_a_shuffle_as_they_went_in(tmp_path, width):
    numbers = np.random.default_rng(width).integers(0, 10**6, (300, width))
    text = "".join(",".join(map(str, row)) + "\n" for row in numbers)
    fields = " ".join(f"c{at}:INT64" for at in range(width))
    kinds = {"Id": "hash_bucket_size: 1000000", "Raw": "", "Tag": "hash_bucket_size: 99"}
    features = [
        f'{kind}(c{at}) feature_name: "{kind}{at}" {options}'
        for kind, options in kinds.items()
        for at in range(width)
    ]
    features += [
        'Raw(c0) feature_name: "bucket" boundaries: [5e5]',
        f'Id(c0) feature_name: "word" vocab_list: "{numbers[0, 0]}"',
    ]
    pipe = pipeline(tmp_path, fields, features, text, "shuffle: true batch_size: 43 num_epochs: 1")

    def rows(mode):
        for batch, _ in pipe.batches(mode):
            columns = [getattr(values, "values", values) for values in batch.values()]
            yield from zip(*([(x.dtype.name, x.item()) for x in column] for column in columns), strict=True)

    assert list(rows("train")) != list(rows("eval"))
    assert sorted(rows("train")) == sorted(rows("eval"))


@pytest.mark.usefixtures("small_splits")
@pytest.mark.parametrize("highest", [127, 128, 32_767, 32_768])
def test_the_ids_of_a_wide_matrix_stay_whole_where_only_some_blocks_have_large_ones(tmp_path, highest):
    numbers = np.random.default_rng(0).integers(0, 100, (90, 35))
    numbers[[5, 70], [34, 0]] = highest
    text = "".join(",".join(map(str, row)) + "\n" for row in numbers)
    fields = " ".join(f"c{at}:FLOAT" for at in range(35))
    features = [f"Raw(c{at}) num_buckets: 65536 min_val: 0.5 max_val: 65536.5" for at in range(35)]
    pipe = pipeline(tmp_path, fields, features, text, "shuffle: true batch_size: 19")
    batches = [np.stack([batch[f"c{at}"] for at in range(35)], axis=1) for batch, _ in pipe.batches("train")]
    assert {batch.dtype.name for batch in batches} == {"int64"}
    assert sorted(np.concatenate(batches).tolist()) == sorted(numbers.tolist())


@pytest.mark.parametrize("tiny", [1e-40, -0.0, 0.0])
def test_stored_floats_are_rounded_alike_with_and_without_a_shuffle(tmp_path, tiny):
    column = np.array([1.5, tiny], np.float32)
    data = {"parquet": {"a": column, "b": column}}
    pipe = pipeline(tmp_path, "a:FLOAT b:FLOAT", ["Raw(a)", "Raw(b)"], data, "shuffle: true")
    for mode in ("train", "eval"):
        [(batch, _)] = pipe.batches(mode)
        assert np.sort(batch["a"]).tobytes() == np.array([0, 1.5], np.float32).tobytes()


def test_threads_that_share_out_the_columns_of_a_window_keep_its_rows_whole(tmp_path):
    numbers = np.arange(400_000)
    data = {"parquet": {"a": numbers, "b": numbers * 0.5, "c": -numbers, "s": numbers}}
    features = ["Id(a) num_buckets: 400000", "Raw(b)", "Raw(c)", "Tag(s) num_buckets: 400000"]
    options = "shuffle: true batch_size: 4096 num_parallel_calls: 4"
    pipe = pipeline(tmp_path, "a:INT64 b:FLOAT c:INT64 s:INT64", features, data, options)
    batches = [features for features, _ in pipe.batches("train")]
    a, b, c = (np.concatenate([batch[key] for batch in batches]) for key in "abc")
    np.testing.assert_array_equal(np.sort(a), numbers)
    np.testing.assert_array_equal(
        [2 * b, -c, np.concatenate([batch["s"].values for batch in batches])], [a] * 3
    )

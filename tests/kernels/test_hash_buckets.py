import numpy as np
import pytest
import tensorflow as tf

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend


@pytest.mark.parametrize("size", [1, 2, 3, 1000, 2**20, 2**30 - 1, 2**30, 2**30 + 1, 2**32 + 15, 2**63 - 1])
@pytest.mark.parametrize("tiny_fraction", [0, 0.005, 0.3])
def test_buckets_are_tensorflows_however_many_texts_are_tiny(size, tiny_fraction):
    random = np.random.default_rng(size)
    usual = random.choice([0, *range(4, 20)], 3000)
    lengths = np.where(random.random(3000) < tiny_fraction, random.integers(1, 4, 3000), usual)
    texts = [random.bytes(length) for length in lengths]
    expected = tf.strings.to_hash_bucket_fast(texts, size).numpy()
    np.testing.assert_array_equal(CompiledBackend().hash(Text.of(texts), [size]), expected)


def test_integers_hash_as_their_decimal_text():
    random = np.random.default_rng(0)
    powers = [sign * 10**digits + step for digits in range(19) for step in (-1, 0) for sign in (1, -1)]
    any_length = random.integers(-(2**63), 2**63, 3000) >> random.integers(0, 64, 3000)
    near_multiples = random.integers(1, 10**8, 3000) * 10**8 + random.integers(-1, 2, 3000)
    integers = np.concatenate([[2**63 - 1, -(2**63)], powers, any_length, near_multiples])
    expected = tf.strings.to_hash_bucket_fast(tf.as_string(integers), 2**40 + 1).numpy()
    ops = CompiledBackend()
    np.testing.assert_array_equal(ops.hash(ops.format(integers), [2**40 + 1]), expected)


@pytest.mark.parametrize("sizes", [[7, 10**9, 2**30], [7, 2**31, 1000], [5, 2**31 + 1, 9]])
def test_each_column_has_its_own_size_and_narrow_ids_lose_nothing(sizes):
    texts = np.array([b"id%d" % n for n in range(3000)], object).reshape(-1, 3)
    columns = [tf.strings.to_hash_bucket_fast(texts[:, at], size) for at, size in enumerate(sizes)]
    ids = CompiledBackend(narrow_ids=True).hash(Text.of(texts.ravel().tolist()).reshape([-1, 3]), sizes)
    np.testing.assert_array_equal(ids, np.stack(columns, axis=1))


@pytest.mark.parametrize("lengths", [[0], [2], [0, 4, 7], [0, 8, 16], [7, 8], [16, 17], [3, 64, 65, 128]])
@pytest.mark.parametrize("count", [1, 3, 255, 257, 1001])
def test_buckets_are_right_whichever_lengths_a_tile_lacks(lengths, count):
    random = np.random.default_rng(count)
    texts = [random.bytes(length) for length in random.choice(lengths, count)]
    expected = tf.strings.to_hash_bucket_fast(texts, 10**6).numpy()
    np.testing.assert_array_equal(CompiledBackend().hash(Text.of(texts), [10**6]), expected)


@pytest.mark.parametrize("width", [2, 5, 26, 300])
def test_some_columns_of_a_wider_table_hash_as_their_copy_does(width):
    texts = np.array([b"id%d" % n**2 for n in range(40 * (width + 3))], object).reshape(40, -1)
    columns = Text.of(texts.ravel().tolist()).reshape(texts.shape)[:, 3:]
    expected = tf.strings.to_hash_bucket_fast(texts[:, 3:], 999).numpy()
    np.testing.assert_array_equal(CompiledBackend().hash(columns, [999] * width), expected)

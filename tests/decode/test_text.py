"""The backends' work on text, against Python's and TensorFlow's."""

import random

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput.columns import Text
from easyinput.decode.vocabulary import Vocabulary
from tests.decode.both import run
from tests.support import DECODERS

pytestmark = pytest.mark.parametrize("decoder", DECODERS)

_PIECES = [
    b"a",
    b":",
    b"|",
    b"::",
    b" ",
    b"\n",
    b"\0",
    b"\xff",
    b"\xc3",
    "é".encode(),
    "、".encode(),
    b"x" * 61,
]
TEXTS = st.lists(st.lists(st.sampled_from(_PIECES), max_size=10).map(b"".join), max_size=12)


def _cuts(ops, text, separator):
    lists = ops.split(text, separator, True), ops.split(text, separator, False)
    return *lists, *ops.cut_at_last(text, separator), ops.strip(text), ops.join([text, separator, text])


@pytest.mark.parametrize("separator", ["|", "::", ":|", "、", "\0"])
@settings(max_examples=25)
@given(texts=TEXTS)
def test_text_is_cut_and_joined_as_in_python(decoder, separator, texts):
    mark = separator.encode()
    parts = [text.rpartition(mark) if mark in text else (text, b"", b"") for text in texts]
    assert run(decoder, _cuts, [texts], separator) == [
        [text.split(mark) if text else [] for text in texts],
        [list(filter(None, text.split(mark))) for text in texts],
        [part[0] for part in parts],
        [part[2] for part in parts],
        [text.strip() for text in texts],
        [text + mark + text for text in texts],
    ]


def _drop_prefixes(ops, text, prefixes):
    return ops.drop_prefixes(text, prefixes)


@given(texts=TEXTS)
def test_a_prefix_is_dropped_only_where_it_is_whole(decoder, texts):
    prefixes = [text[: at * 3] + b"a" * (at % 2) for at, text in enumerate(texts)]
    rests, found = run(decoder, _drop_prefixes, [texts, prefixes])
    assert found == list(map(bytes.startswith, texts, prefixes))
    assert all(p + r == t for p, r, t, hit in zip(prefixes, rests, texts, found, strict=True) if hit)


def _find_values(ops, cells, keys, separator):
    return ops.find_values(ops.split(cells, "|", False), keys, separator)


@pytest.mark.parametrize("separator", [":", "::"])
def test_a_key_finds_the_pairs_that_start_with_all_of_it(decoder, separator):
    keys = [b"", b"k", b"k:1", b"eight ch", b"longer than a word", b"longer than a wore"]
    pairs = [key + rest for key in keys for rest in (b":", b"::v", b"x:v", b":a::b", b"v")]
    mark = separator.encode()
    hits, is_unpaired = run(decoder, _find_values, [[b"|".join(pairs)] * len(keys), keys], separator)
    assert hits == [
        [pair[len(key + mark) :] for pair in pairs if pair.startswith(key + mark)] for key in keys
    ]
    assert is_unpaired == [mark not in pair for pair in pairs] * len(keys)


def _hash(ops, text, size):
    return ops.hash(text, [size])


@pytest.mark.parametrize("size", [1, 2, 1000, 2**31, 10**12 + 39, 2**63 - 1])
def test_hashes_are_tensorflows_at_every_length(decoder, size):
    draw = random.Random(size)
    texts = [draw.randbytes(length) for length in [*range(301), 1024, 5000] for _ in range(3)]
    assert run(decoder, _hash, [texts], size) == [
        tf.strings.to_hash_bucket_fast(texts, size).numpy().tolist()
    ]


def _hash_columns(ops, text, sizes):
    return ops.reshape(ops.hash(ops.reshape(text, [-1, len(sizes)]), sizes), [-1])


def test_each_column_of_a_matrix_is_hashed_to_its_own_size(decoder):
    draw, sizes = random.Random(0), (3, 2**53 + 1, 1_000_000, 2**62 + 12_345, 1, 2**32 - 1, 7)
    texts = [draw.randbytes(draw.randrange(20)) for _ in range(1000 * len(sizes))]
    hashes = [tf.strings.to_hash_bucket_fast(texts[at :: len(sizes)], size) for at, size in enumerate(sizes)]
    assert run(decoder, _hash_columns, [texts], sizes) == [tf.stack(hashes, 1).numpy().ravel().tolist()]


def _look_up(ops, text, vocabulary):
    return ops.look_up(text, vocabulary)


@pytest.mark.parametrize("count", [1, 2, 1000])
def test_a_word_gets_its_position_and_any_other_text_the_next(decoder, count):
    words = [b"", b"\xff\0", *(b"word %d" % at for at in range(count))][:count]
    texts = [*reversed(words), b"\xff", b"word", b"word 0 "]
    expected = [*reversed(range(count)), count, count, count]
    assert run(decoder, _look_up, [texts], Vocabulary(Text.of(words))) == [expected]

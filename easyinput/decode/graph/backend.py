"""The operations of `Backend` as stock TensorFlow ops."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.columns import NARROW_ID, Array, Column, Text
from easyinput.decode import ragged
from easyinput.decode.backend import CROSS_SEED, Backend, Parsed
from easyinput.decode.entries import Entries
from easyinput.decode.graph import brackets, times, wire
from easyinput.decode.graph import numbers as graph_numbers
from easyinput.decode.graph.branches import either
from easyinput.decode.integer_index import IntegerIndex
from easyinput.decode.problems import VALUE_MARK, Problem
from easyinput.decode.vocabulary import KEY_SPACE, Vocabulary, WordIndex
from easyinput.kernels.numeric import LEAST_NORMAL_FLOAT32

_REGROUPED = ("add", "subtract", "multiply", "divide", "pow", "negative", "log", "exp", "sqrt")


@dataclass(frozen=True)
class Check:
    """One call of `reject` in a graph: the mask of the bad values, and what a message needs."""

    problem: Problem
    mask: tf.Tensor
    values: tf.Tensor
    splits: tuple[tf.Tensor, ...]


def _message(problem: Problem, mask: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """About the first marked value, as a vector of one text or none."""
    flat = tf.where(tf.reshape(mask, [-1]))[:1, 0]
    value = tf.gather(tf.reshape(values, [-1]), flat)
    value = value if value.dtype == tf.string else tf.strings.as_string(value)
    before, mark, after = problem.explain(VALUE_MARK).partition(VALUE_MARK)
    subject = tf.gather([f"{name}: {before}" for name in problem.subjects], flat % len(problem.subjects))
    return tf.strings.join([subject, tf.strings.substr(value, 0, 200 if mark else 0), after])


def _assertion(checks: Sequence[Check]) -> tf.Operation:
    problems = [check.problem for check in checks]

    def first_message(*tensors: tf.Tensor) -> list[tf.Tensor]:
        return [tf.concat(list(map(_message, problems, tensors[::2], tensors[1::2])), 0)[0]]

    failed = tf.reduce_any([tf.reduce_any(check.mask) for check in checks])
    tensors = [tensor for check in checks for tensor in (check.mask, check.values)]
    # tf.Assert would wrap the op in a cond, which is slow to build and to run.
    return tf.raw_ops.Assert(condition=~failed, data=either(failed, first_message, _no_message, tensors))


def _no_message(*_: tf.Tensor) -> list[tf.Tensor]:
    return [tf.constant("")]


def literal(text: str) -> str:
    """A regular expression that matches just this text."""
    return "".join(rf"\x{{{ord(char):x}}}" for char in text)


def split_all(text: tf.Tensor, separator: str) -> Column:
    """Every item between separators: an empty text has one."""
    items = tf.raw_ops.StringSplitV2(input=text, sep=separator)
    return Column(items.values, (_splits_of_rows(items.indices[:, 0], text),))


def _splits_of_rows(rows: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(rows, tf.range(tf.size(text, tf.int64) + 1), out_type=tf.int64)


def _as_constants(vocabulary: Vocabulary) -> WordIndex:
    return WordIndex(*map(tf.constant, vocabulary.index()))


class GraphBackend(Backend):
    """Builds the ops for one block or request, and collects its `checks` for the caller to act on.

    `index_of` brings a vocabulary into the graph, and `hold` an array of a join's table.
    """

    def __init__(
        self,
        index_of: Callable[[Vocabulary], WordIndex] = _as_constants,
        hold: Callable[[np.ndarray], tf.Tensor] = tf.constant,
    ) -> None:
        self._index_of = index_of
        self._hold = hold
        # By the array's id. The array is kept too, so that no other gets that id.
        self._held: dict[int, tuple[np.ndarray, tf.Tensor]] = {}
        self.checks: list[Check] = []

    def raise_rejections(self, columns: Mapping[Hashable, Column]) -> dict[Hashable, Column]:
        with tf.control_dependencies([_assertion(self.checks)] if self.checks else []):
            return {key: column.with_values(tf.identity(column.values)) for key, column in columns.items()}

    def reject(
        self, mask: Array, problem: Problem, shown: Callable[[], Array], splits: Sequence[Array] = ()
    ) -> None:
        self.checks.append(Check(problem, mask, shown(), tuple(splits)))

    def dtype(self, values: Array) -> str:
        return values.dtype.name

    def constant(self, values: Sequence[Any], dtype: str) -> Array:
        return tf.constant(np.array(values, object if dtype == "string" else dtype), dtype)

    def length(self, values: Array) -> Array:
        return tf.shape(values, tf.int64)[0]

    def zeros(self, like: Array, dtype: str) -> Array:
        return tf.zeros(tf.shape(like), dtype)

    def reshape(self, values: Array, shape: Sequence[int]) -> Array:
        return tf.reshape(values, shape)

    def cast(self, values: Array, dtype: str) -> Array:
        return tf.cast(values, dtype)

    def where(self, mask: Array, chosen: Array, other: Array) -> Array:
        return tf.where(mask, chosen, other)

    def equal(self, left: Array, right: Array) -> Array:
        return tf.equal(left, right)

    def floor(self, values: Array) -> Array:
        return tf.floor(values)

    def math(self, name: str, *args: Array) -> Array:
        # A server's graph optimizer would turn x / 49 into x * (1 / 49) and regroup sums, which rounds
        # unlike training. It does not look through `ensure_shape`.
        if name in _REGROUPED:
            args = tuple(tf.ensure_shape(arg, arg.shape) for arg in args)
        return getattr(tf.math, name)(*args)

    def to_float32(self, numbers: Array) -> Array:
        rounded = tf.cast(numbers, tf.float32)
        if not numbers.dtype.is_floating:
            return rounded
        return tf.where(tf.abs(rounded) < LEAST_NORMAL_FLOAT32, 0.0, rounded)

    def bucketize(self, numbers: Array, boundaries: np.ndarray) -> Array:
        by_feature = tf.transpose(tf.reshape(numbers, [-1, len(boundaries)]))
        buckets = tf.raw_ops.UpperBound(sorted_inputs=boundaries, values=by_feature, out_type=tf.int64)
        return tf.reshape(tf.transpose(buckets), [-1, *numbers.shape[1:]])

    def combine(self, vectors: Column, combiner: str) -> Array:
        reduce = getattr(tf.math, f"unsorted_segment_{combiner}")
        return reduce(vectors.values, self.row_ids(vectors.splits[0]), tf.size(vectors.starts))

    def arange(self, count: Array) -> Array:
        return tf.range(count, dtype=tf.int64)

    def unstack(self, matrix: Array, count: int) -> list[Array]:
        return tf.unstack(matrix, count, axis=1)

    def to_tensor(self, column: Column, sparse: bool = False) -> Any:
        if not column.splits:
            return column.values
        lists = tf.RaggedTensor.from_nested_row_splits(column.values, column.splits, validate=False)
        return lists.to_sparse() if sparse else lists

    def to_column(self, tensor: Any) -> Column:
        if isinstance(tensor, tf.RaggedTensor):
            return Column(tensor.flat_values, tuple(tensor.nested_row_splits))
        if isinstance(tensor, tf.SparseTensor):
            rows = tf.range(tensor.dense_shape[0] + 1)
            return Column(tensor.values, (tf.searchsorted(tensor.indices[:, 0], rows, out_type=tf.int64),))
        return Column(tensor)

    def sparse_matrix(self, indices: Array, values: Array, rows: Array, width: int) -> Any:
        return tf.SparseTensor(indices, values, tf.stack([rows, width]))

    def take(self, values: Array, index: Array) -> Array:
        return tf.gather(values, index)

    def concat(self, parts: Sequence[Array], axis: int = 0) -> Array:
        return tf.concat(list(parts), axis)

    def stack(self, parts: Sequence[Array]) -> Array:
        return tf.stack(list(parts), axis=1)

    def nonzero(self, mask: Array) -> Array:
        return tf.reshape(tf.where(mask), [-1])

    def splits_of(self, lengths: Array) -> Array:
        return tf.cumsum(tf.pad(lengths, [[1, 0]]))

    def row_ids(self, splits: Array) -> Array:
        return tf.searchsorted(splits[1:], tf.range(splits[-1]), side="right", out_type=tf.int64)

    def ranges(self, starts: Array, lengths: Array) -> Column:
        splits, index = tf.raw_ops.RaggedRange(starts=starts, limits=starts + lengths, deltas=np.int64(1))
        return Column(index, (splits,))

    def to_dense(self, lists: Column, width: int) -> Array:
        rows = tf.RaggedTensor.from_row_splits(lists.values, lists.splits[-1], validate=False)
        inner = lists.values.shape[1:].as_list()
        return tf.reshape(rows.to_tensor(shape=[None, width, *inner]), [-1, width, *inner])

    def pad(self, lists: Column, lengths: Sequence[int]) -> tf.Tensor:
        shape = [None, *lengths, *lists.values.shape[1:]]
        return tf.ensure_shape(self.to_tensor(lists).to_tensor(shape=shape), shape)

    def largest(self, counts: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(counts, keepdims=True)

    def text_length(self, text: Array) -> Array:
        return tf.strings.length(text)

    def strip(self, text: Array) -> Array:
        return tf.strings.strip(text)

    def split(self, text: Array, separator: str, keep_empty: bool) -> Column:
        if len(separator.encode()) == 1:
            # The older op takes a set of bytes, but drops what should go without copying the rest.
            items = tf.raw_ops.StringSplit(input=text, delimiter=separator, skip_empty=not keep_empty)
            return Column(items.values, (_splits_of_rows(items.indices[:, 0], text),))
        items = tf.raw_ops.StringSplitV2(input=text, sep=separator)
        rows = items.indices[:, 0]
        lengths = tf.gather(tf.strings.length(text), rows) if keep_empty else tf.strings.length(items.values)
        kept = self.nonzero(lengths)
        return Column(tf.gather(items.values, kept), (_splits_of_rows(tf.gather(rows, kept), text),))

    def unbracket(self, text: Array) -> tuple[Column, Array]:
        return brackets.unbracket(text)

    def is_plainly_a_list(self, text: Array) -> Array:
        return brackets.is_plainly_a_list(text)

    def cut_at_last(self, text: Array, separator: str) -> tuple[Array, Array]:
        # \C is any byte, so text that is not UTF-8 is cut too.
        after = tf.strings.regex_replace(text, rf"^\C*{literal(separator)}", "", replace_global=False)
        length = tf.strings.length(text)
        cut = length - tf.strings.length(after) - len(separator.encode())
        before = tf.strings.substr(text, tf.zeros_like(cut), tf.where(cut < 0, length, cut))
        return before, tf.where(cut < 0, "", after)

    def drop_prefixes(self, text: Array, prefixes: Array) -> tuple[Array, Array]:
        length = tf.strings.length(text)
        cut = tf.minimum(tf.strings.length(prefixes), length)
        found = tf.equal(tf.strings.substr(text, tf.zeros_like(cut), cut), prefixes)
        return tf.strings.substr(text, cut, length), found

    def find_values(self, pairs: Column, keys: Array, separator: str) -> tuple[Column, Array]:
        before, _ = self.cut_at_last(pairs.values, separator)
        is_unpaired = tf.equal(self.text_length(before), self.text_length(pairs.values))
        prefixes = self.take(self.join([keys, separator]), self.row_ids(pairs.splits[0]))
        values, found = self.drop_prefixes(pairs.values, prefixes)
        return ragged.select(self, pairs.with_values(values), found), is_unpaired

    def join(self, parts: Sequence[Array | str]) -> Array:
        return tf.strings.join(list(parts))

    def parse(self, text: Array, dtype: str, flags: int) -> Parsed:
        return graph_numbers.parse(text, dtype, flags)

    def parse_time(self, text: Array) -> Parsed:
        return times.parse(text)

    def nanoseconds(self, text: Array) -> Array:
        return times.nanoseconds(text)

    def format(self, numbers: Array, precision: int = -1) -> Array:
        if numbers.dtype.is_floating:
            return tf.strings.as_string(numbers, precision)
        return tf.strings.as_string(tf.cast(numbers, tf.int64))

    def hash(self, text: Array, sizes: Sequence[int]) -> Array:
        if len(set(sizes)) == 1:
            return tf.strings.to_hash_bucket_fast(text, sizes[0])
        parts = tf.unstack(text, len(sizes), axis=1)
        return self.stack(
            [tf.strings.to_hash_bucket_fast(p, size) for p, size in zip(parts, sizes, strict=True)]
        )

    def cross(self, parts: Sequence[Array], size: int) -> Array:
        return tf.sparse.cross_hashed([part[:, None] for part in parts], size, CROSS_SEED).values

    def look_up(self, text: Array, vocabulary: Vocabulary) -> Array:
        index = self._index_of(vocabulary)
        flat = tf.reshape(text, [-1])
        hashes = tf.strings.to_hash_bucket_fast(flat, KEY_SPACE)
        nearest = tf.minimum(tf.searchsorted(index.hashes, hashes), len(vocabulary) - 1)
        ids, starts, lengths = tf.unstack(tf.gather(index.entries, nearest), 3, axis=1)
        known = tf.equal(tf.strings.substr(index.text, starts, lengths), flat)
        return tf.reshape(tf.where(known, ids, np.int64(vocabulary.unknown_id)), tf.shape(text))

    def find(self, integers: Array, index: IntegerIndex) -> Array:
        keys = self.held(index.keys)
        nearest = tf.minimum(tf.searchsorted(keys, integers, out_type=tf.int64), len(index) - 1)
        return tf.where(tf.equal(tf.gather(keys, nearest), integers), nearest, np.int64(len(index)))

    def held(self, numbers: np.ndarray) -> Array:
        return self._once(numbers, lambda: numbers.view(np.int32) if numbers.dtype == NARROW_ID else numbers)

    def take_entries(self, entries: Entries, index: Array) -> dict[Hashable, Column]:
        return {key: self._rows_of(column, index) for key, column in entries.columns.items()}

    def _rows_of(self, column: Column, index: Array) -> Column:
        values = column.values
        if column.splits:
            starts, stops = (tf.gather(self.held(column.splits[0]), at) for at in (index, index + 1))
            items = self.ranges(starts, stops - starts)
            return self._rows_of(column.inner, items.values).grouped(items.splits[0])
        if isinstance(values, Text):
            # As an object, since NumPy's own bytes type drops trailing zeros.
            data = self._once(values.data, lambda: np.array(values.data.tobytes(), object))
            return Column(wire.texts(data, tf.gather(self.held(values.spans), index)))
        taken = tf.gather(self.held(values), index)
        return Column(tf.cast(taken, tf.int64) if values.dtype == NARROW_ID else taken)

    def _once(self, array: np.ndarray, as_held: Callable[[], np.ndarray]) -> tf.Tensor:
        if id(array) not in self._held:
            self._held[id(array)] = array, self._hold(as_held())
        return self._held[id(array)][1]

"""The compiled decoder: kernels over spans of the file's own bytes, and NumPy for numbers."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from easyinput import buffers, columns
from easyinput.coded_text import ChunkedIntegers, CodedText, IntegerText
from easyinput.columns import NARROW_ID, Array, Column, Text, byte_array
from easyinput.decode import splitting
from easyinput.decode import values as batch_values
from easyinput.decode.backend import CROSS_SEED, Backend, Parsed
from easyinput.decode.brackets import PLAINLY_A_LIST
from easyinput.decode.elementwise import FUNCTIONS, rounded_log1p
from easyinput.decode.entries import Entries
from easyinput.decode.instructions import CutAtLast, Hash, MarkOpening, Parse, Split
from easyinput.decode.integer_index import IntegerIndex
from easyinput.decode.problems import Finding, Problem
from easyinput.decode.tracing import applied
from easyinput.decode.vocabulary import Vocabulary
from easyinput.errors import DataError
from easyinput.kernels import brackets as bracket_kernels
from easyinput.kernels import farmhash, gather, joins, numbers, numeric, times
from easyinput.kernels import text as text_kernels
from easyinput.kernels.matrices import transposed

# The index of a larger vocabulary outgrows the cache of a core.
_MOST_CACHED_WORDS = 1 << 14
_COMBINERS: dict[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0.0),
    "mean": (np.add, 0.0),
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
}


class CompiledBackend(Backend):
    """Works on one block, and collects what is wrong with its rows in `findings`.

    Args:
        narrow_ids: give buckets and vocabulary ids as NARROW_ID, for a block that goes to a shuffle window.
    """

    def __init__(self, narrow_ids: bool = False) -> None:
        self.findings: list[Finding] = []
        self._narrow_ids = narrow_ids

    def reject(
        self, mask: Array, problem: Problem, shown: Callable[[], Array], splits: Sequence[Array] = ()
    ) -> None:
        if mask.any():
            flat = np.flatnonzero(mask)
            values = shown().reshape([-1])[flat]
            self.findings.append(Finding.at(problem, flat, math.prod(mask.shape[1:]), splits, values))

    def dtype(self, values: Array) -> str:
        return columns.dtype_name(values)

    def constant(self, values: Sequence[Any], dtype: str) -> Array:
        return Text.of(values) if dtype == "string" else np.array(values, dtype)

    def length(self, values: Array) -> Array:
        return len(values)

    def zeros(self, like: Array, dtype: str) -> Array:
        return np.zeros(like.shape, dtype)

    def reshape(self, values: Array, shape: Sequence[int]) -> Array:
        return values.reshape(shape)

    def cast(self, values: Array, dtype: str) -> Array:
        return values.astype(dtype, copy=False)

    def where(self, mask: Array, chosen: Array, other: Array) -> Array:
        if np.shape(mask) == getattr(other, "shape", None) and not mask.any():
            return other
        if not isinstance(other, Text):
            return np.where(mask, chosen, other)
        chosen, other = Text.sharing_a_buffer([chosen, other])
        return Text(other.data, np.where(mask, chosen.spans, other.spans))

    def equal(self, left: Array, right: Array) -> Array:
        return left == right

    def is_outside(self, ids: Array, counts: Array) -> Array:
        return ids.view(np.uint64) >= counts.view(np.uint64)

    def if_inside(self, ids: Array, count: int) -> Array | None:
        if self._id_dtype(count) is not NARROW_ID:
            return None
        narrow = buffers.empty(ids.shape, NARROW_ID)
        return narrow if gather.narrow_below(ids.ravel(), count, narrow.ravel()) else None

    def floor(self, values: Array) -> Array:
        return np.floor(values)

    def math(self, name: str, *args: Array) -> Array:
        # A result that is not finite is the caller's to reject, with its row.
        with np.errstate(all="ignore"):
            return FUNCTIONS[name](*args)

    def rounded_math(self, name: str, values: Array) -> Array:
        return rounded_log1p(values) if name == "log1p" else super().rounded_math(name, values)

    def to_float32(self, numbers: Array) -> Array:
        # A shuffle window copies its rows anyway, so a batch cannot come to share the source's memory.
        may_be_kept = self._narrow_ids and numbers.dtype == np.float32 and numbers.flags.c_contiguous
        if may_be_kept and numeric.are_normal(numbers.ravel()):
            return numbers
        out = buffers.empty(numbers.shape, np.float32)
        if numbers.dtype.kind != "f" and numbers.dtype != np.int64:
            out[...] = numbers
        elif numbers.ndim == 2 and not numbers.flags.forc:
            numeric.round_rows_to_float32(numbers, out)
        else:
            numeric.round_to_float32(numbers.ravel(), out.ravel())
        return out

    def bucketize(self, numbers: Array, boundaries: np.ndarray) -> Array:
        matrix = np.ascontiguousarray(numbers).reshape(-1, len(boundaries))
        buckets = buffers.empty(matrix.shape, self._id_dtype(boundaries.shape[1] + 1))
        numeric.bucketize(matrix, np.ascontiguousarray(boundaries.T), buckets)
        return buckets.reshape(numbers.shape)

    def combine(self, vectors: Column, combiner: str) -> Array:
        operation, start = _COMBINERS[combiner]
        combined = np.full((len(vectors.starts), *vectors.values.shape[1:]), start)
        with np.errstate(all="ignore"):
            # Unlike `reduceat`, `at` adds in the order of the vectors, and so rounds as TensorFlow does.
            operation.at(combined, self.row_ids(vectors.splits[0]), vectors.values)
            return combined / vectors.lengths[:, None] if combiner == "mean" else combined

    def arange(self, count: Array) -> Array:
        return np.arange(count)

    def take(self, values: Array, index: Array) -> Array:
        return columns.take_values(values, index)

    def concat(self, parts: Sequence[Array], axis: int = 0) -> Array:
        return columns.concat_values(parts, axis)

    def stack(self, parts: Sequence[Array]) -> Array:
        return columns.stack_values(parts)

    def nonzero(self, mask: Array) -> Array:
        return np.flatnonzero(mask)

    def splits_of(self, lengths: Array) -> Array:
        return columns.splits_of(lengths)

    def row_ids(self, splits: Array) -> Array:
        return np.repeat(np.arange(len(splits) - 1), np.diff(splits))

    def ranges(self, starts: Array, lengths: Array) -> Column:
        return columns.ranges(starts, lengths)

    def to_dense(self, lists: Column, width: int) -> Array:
        values = lists.values
        splits = lists.splits[-1]
        shape = (len(splits) - 1, width, *values.shape[1:])
        lengths = np.diff(splits)
        if (lengths == width).all():
            return values.reshape(shape)
        dense = np.zeros(shape, values.dtype)
        lengths = np.minimum(lengths, width)
        dense[np.arange(width) < lengths[:, None]] = values[columns.ranges(splits[:-1], lengths).values]
        return dense

    def pad(self, lists: Column, lengths: Sequence[int]) -> np.ndarray:
        dense = batch_values.as_array(lists.values)
        for splits, length in zip(reversed(lists.splits), reversed(lengths), strict=True):
            is_item = np.arange(length) < np.diff(splits)[:, None]
            items = dense
            dense = np.zeros(is_item.shape + items.shape[1:], items.dtype)
            if dense.dtype == object:
                dense[:] = b""
            dense[is_item] = items
        return dense

    def largest(self, counts: np.ndarray) -> np.ndarray:
        return counts.max(initial=0, keepdims=True)

    def text_length(self, text: Array) -> Array:
        return text.lengths

    def is_empty(self, text: Array) -> Array:
        if isinstance(text, CodedText):
            return text.encoded([("is_empty",)], lambda entries, _: entries.lengths < 1)
        return text.lengths < 1

    def strip(self, text: Array) -> Array:
        spans = buffers.empty(text.shape, np.int64)
        has_changed = text_kernels.strip(text.data, text.flat, spans.ravel())
        return Text(text.data, spans) if has_changed else text

    def split(self, text: Array, separator: str, keep_empty: bool) -> Column:
        mark = _encoded(separator)
        if len(mark) > 1:
            return splitting.split(text, mark, keep_empty)
        items, splits = applied(Split(int(mark[0]), keep_empty), text)
        return Column(items, (splits,))

    def unbracket(self, text: Array) -> tuple[Column, Array]:
        spans = text.flat
        data = buffers.empty(text_kernels.total_length(spans), np.uint8)
        items = buffers.empty(len(data) // 2, np.int64)
        splits = np.empty(len(spans) + 1, np.int64)
        is_bad = np.empty(len(spans), bool)
        bracket_kernels.unbracket(text.data, spans, data, items, splits, is_bad)
        return Column(Text(data, items[: splits[-1]]), (splits,)), is_bad

    def is_plainly_a_list(self, text: Array) -> Array:
        [marks] = applied(MarkOpening(), text)
        if marks.any():
            pattern = re.compile(PLAINLY_A_LIST.encode())
            marks = marks.copy()
            marks[marks] = [pattern.fullmatch(cell) is not None for cell in text[marks].tolist()]
        return marks

    def cut_at_last(self, text: Array, separator: str) -> tuple[Array, Array]:
        before, after = applied(CutAtLast(separator.encode()), text)
        return before, after

    def drop_prefixes(self, text: Array, prefixes: Array) -> tuple[Array, Array]:
        rests = buffers.empty(len(text), np.int64)
        found = np.empty(len(text), bool)
        text_kernels.drop_prefixes(text.data, text.flat, prefixes.data, prefixes.flat, rests, found)
        return Text(text.data, rests), found

    def find_values(self, pairs: Column, keys: Array, separator: str) -> tuple[Column, Array]:
        text = pairs.values
        values = buffers.empty(len(text), np.int64)
        splits = np.empty(len(keys) + 1, np.int64)
        is_unpaired = np.empty(len(text), bool)
        given = text.data, text.flat, np.ascontiguousarray(pairs.splits[0]), (keys.data, keys.flat)
        text_kernels.find_values(*given, _encoded(separator), values, splits, is_unpaired)
        return Column(Text(text.data, values[: splits[-1]]), (splits,)), is_unpaired

    def join(self, parts: Sequence[Array | str]) -> Array:
        texts = Text.sharing_a_buffer([Text.of([p.encode()]) if isinstance(p, str) else p for p in parts])
        stacked = Text(texts[0].data, np.stack(np.broadcast_arrays(*(text.spans for text in texts)), axis=-1))
        return Text.end_to_end(stacked.packed().data, stacked.lengths.sum(axis=-1))

    def parse(self, text: Array, dtype: str, flags: int) -> Parsed:
        values, states = applied(Parse(dtype, flags), text)
        if dtype == "bool":
            numbers.read_truth_words(text.data, text.flat, values.ravel(), states.ravel())
        return _parsed(self.cast(values, dtype), states)

    def parse_time(self, text: Array) -> Parsed:
        seconds = np.empty(text.shape, np.int64)
        states = np.empty(text.shape, np.uint8)
        times.parse_times(text.data, text.flat, seconds.ravel(), states.ravel())
        return _parsed(seconds, states)

    def nanoseconds(self, text: Array) -> Array:
        found = np.empty(text.shape, np.int64)
        times.read_nanoseconds(text.data, text.flat, found.ravel())
        return found

    def format(self, numbers: Array, precision: int = -1) -> Array:
        if numbers.dtype.kind != "f":
            return IntegerText(numbers.astype(np.int64, copy=False))
        # By bits, so that 0.0 and -0.0 stay apart as they do in TensorFlow.
        bits = numbers.ravel().astype(np.float64).view(np.int64)
        distinct, index = np.unique(bits, return_inverse=True)
        texts = Text.of([b"%.*f" % (precision, value) for value in distinct.view(np.float64).tolist()])
        return texts[index].reshape(numbers.shape)

    def hash(self, text: Array, sizes: Sequence[int]) -> Array:
        dtype = self._id_dtype(max(sizes))
        if isinstance(text, ChunkedIntegers):
            return self.concat([self.hash(chunk, sizes) for chunk in text.chunks])
        if isinstance(text, CodedText):
            return text.encoded([((size,), dtype) for size in sizes], _hashed)
        return _hashed(text, tuple(sizes), dtype)

    def cross(self, parts: Sequence[Array], size: int) -> Array:
        crossed = np.full(len(parts[0]), CROSS_SEED, np.uint64)
        for part in parts:
            farmhash.cross_into(part.data, part.flat, crossed)
        return (crossed % np.uint64(size)).astype(np.int64)

    def look_up(self, text: Array, vocabulary: Vocabulary) -> Array:
        dtype = self._id_dtype(len(vocabulary) + 1)
        if isinstance(text, CodedText):
            return text.encoded([(vocabulary, dtype)], _looked_up)
        return _looked_up(text, vocabulary, dtype)

    def look_up_columns(self, text: Array, vocabularies: Sequence[Vocabulary]) -> Array:
        dtype = self._id_dtype(max(map(len, vocabularies)) + 1)
        if isinstance(text, CodedText):
            return text.encoded([(each, dtype) for each in vocabularies], _looked_up)
        # A column at a time, so that its vocabulary stays in the cache.
        by_column = zip(transposed(text.spans), vocabularies, strict=True)
        return self.stack([_looked_up(Text(text.data, spans), each, dtype) for spans, each in by_column])

    def find(self, integers: Array, index: IntegerIndex) -> Array:
        return index.find(integers)

    def held(self, numbers: np.ndarray) -> Array:
        return numbers

    def take_entries(self, entries: Entries, index: Array) -> dict[Hashable, Column]:
        taken = entries.taken(index)
        for key, column in taken.items():
            if not self._narrow_ids and self.dtype(column.values) == np.dtype(NARROW_ID).name:
                taken[key] = column.with_values(column.values.astype(np.int64))
        return taken

    def unstack(self, matrix: Array, count: int) -> list[Array]:
        return list(batch_values.as_array(matrix).T)

    def to_tensor(self, column: Column, sparse: bool = False) -> Any:
        if sparse and column.splits:
            return batch_values.sparse_value(column)
        # Contiguous, since PyTorch's `view` refuses a tensor that was made of a slice of columns.
        values = np.ascontiguousarray(batch_values.as_array(column.values))
        return batch_values.ragged_value(column.with_values(values))

    def to_column(self, tensor: Any) -> Column:
        return batch_values.column_of(tensor)

    def sparse_matrix(self, indices: Array, values: Array, rows: Array, width: int) -> Any:
        return batch_values.SparseTensorValue(indices, values, np.array([rows, width], np.int64))

    def raise_rejections(self, columns: Mapping[Hashable, Column]) -> dict[Hashable, Column]:
        if self.findings:
            raise DataError(self.findings[0].message(0))
        return dict(columns)

    def _id_dtype(self, count: int) -> type[np.integer]:
        return NARROW_ID if self._narrow_ids and count <= 2**31 else np.int64


def _parsed(values: np.ndarray, states: np.ndarray) -> Parsed:
    worst = states.max(initial=numbers.GOOD)
    if worst == numbers.BAD:
        return Parsed(values, states == numbers.MISSING, states == numbers.BAD)
    # GOOD is 0 and MISSING is 1.
    missing = states.view(bool)
    return Parsed(values, missing, missing if worst == numbers.GOOD else np.zeros(states.shape, bool))


def _hashed(text: Text, sizes: tuple[int, ...], dtype: type[np.integer]) -> np.ndarray:
    return applied(Hash(sizes, dtype), text)[0]


def _looked_up(text: Text, vocabulary: Vocabulary, dtype: type[np.integer]) -> np.ndarray:
    ids = buffers.empty(text.shape, dtype)
    words = vocabulary.words
    arrays = text.data, text.flat, words.data
    if len(words) > _MOST_CACHED_WORDS:
        room = np.empty(joins.TILE, np.uint64)
        joins.find_texts(*arrays, vocabulary.tagged_slots, len(words), room, ids.ravel())
    else:
        farmhash.look_up(*arrays, words.spans, vocabulary.slots, ids.ravel())
    if vocabulary.has_unknown_word:
        np.putmask(ids, ids == len(vocabulary), vocabulary.unknown_id)
    return ids


@functools.cache
def _encoded(separator: str) -> np.ndarray:
    return byte_array(separator.encode())

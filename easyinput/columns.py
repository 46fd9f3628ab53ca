"""The one form in which rows travel between stages: a block of typed columns."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from easyinput import buffers
from easyinput.kernels import spans as span_kernels
from easyinput.kernels import text as text_kernels
from easyinput.kernels.matrices import interleaved
from easyinput.kernels.spans import LENGTH_BITS, LENGTH_MASK

Array = Any
"""A NumPy array or a Text on the compiled path; a tensor in a graph."""

NARROW_ID = np.uint32
"""Ids below 2**31 on their way into a shuffle window, which makes them int64. No field has this type."""


def byte_array(content: bytes) -> np.ndarray:
    # Writable, since Numba would compile every kernel a second time for read-only arrays.
    return np.frombuffer(bytearray(content), np.uint8)


def splits_of(lengths: np.ndarray) -> np.ndarray:
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


@dataclass(frozen=True)
class Text:
    """An array of strings without an object for each: spans of one buffer."""

    data: np.ndarray
    spans: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Text:
        return cls.end_to_end(byte_array(b"".join(texts)), np.fromiter(map(len, texts), np.int64, len(texts)))

    @classmethod
    def end_to_end(cls, data: np.ndarray, lengths: np.ndarray) -> Text:
        starts = splits_of(lengths.ravel())[:-1].reshape(lengths.shape)
        return cls(data, starts << LENGTH_BITS | lengths)

    @classmethod
    def sharing_a_buffer(cls, texts: Sequence[Text]) -> list[Text]:
        data, spans, shifts = _in_one_buffer(texts)
        return [cls(data, each + shift if shift else each) for each, shift in zip(spans, shifts, strict=True)]

    @classmethod
    def side_by_side(cls, texts: Sequence[Text]) -> Text:
        """Vectors as the columns of a matrix."""
        data, spans, shifts = _in_one_buffer(texts)
        return Text(data, interleaved(spans, shifts) if len(spans) > 1 else spans[0][:, None])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spans.shape

    @property
    def flat(self) -> np.ndarray:
        return self.spans.ravel()

    @property
    def grid(self) -> tuple[np.ndarray, int, int]:
        """The spans for a kernel, uncopied: an array, the length of a row, and the step from row to row."""
        spans = self.spans
        if spans.flags.c_contiguous or spans.ndim != 2 or spans.strides[1] != spans.itemsize:
            return self.flat, max(spans.size, 1), max(spans.size, 1)
        rows, width = spans.shape
        step = spans.strides[0] // spans.itemsize
        return as_strided(spans, [(rows - 1) * step + width], [spans.itemsize]), width, step

    @property
    def starts(self) -> np.ndarray:
        return self.spans >> LENGTH_BITS

    @property
    def lengths(self) -> np.ndarray:
        return self.spans & LENGTH_MASK

    @cached_property
    def longest(self) -> int:
        """No text has more bytes."""
        return int(text_kernels.longest(self.flat))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: Any) -> Text:
        return Text(self.data, self.spans[index])

    def reshape(self, shape: Sequence[int]) -> Text:
        return Text(self.data, self.spans.reshape(shape))

    def taken(self, rows: np.ndarray) -> Text:
        return Text(self.data, _taken(self.spans, rows))

    def packed(self) -> Text:
        """The same texts, end to end in a buffer of their own."""
        spans = self.flat
        data = np.empty(text_kernels.total_length(spans), np.uint8)
        moved = np.empty_like(spans)
        text_kernels.pack(self.data, spans, data, moved)
        return Text(data, moved.reshape(self.shape))

    def trimmed(self) -> Text:
        """Packed, if that frees enough of the buffer to be worth the copying."""
        return self.packed() if len(self.data) > 32 * self.spans.size else self

    def tolist(self) -> list[bytes]:
        """The texts in row-major order."""
        view = self.data.data
        bounds = zip(self.starts.ravel().tolist(), self.lengths.ravel().tolist(), strict=True)
        return [bytes(view[start : start + length]) for start, length in bounds]


def _in_one_buffer(texts: Sequence[Text]) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """A buffer that holds all, each one's spans, and what to add to those."""
    filled = [text for text in texts if len(text.data)] or texts
    if all(text.data is filled[0].data for text in filled):
        return filled[0].data, [text.spans for text in texts], np.zeros(len(texts), np.int64)
    texts = [text.trimmed() for text in texts]
    offsets = splits_of(np.array([len(text.data) for text in texts]))[:-1]
    data = np.concatenate([text.data for text in texts])
    return data, [text.spans for text in texts], offsets << LENGTH_BITS


@dataclass(frozen=True)
class Column:
    """Values with a row each, or grouped into lists by row splits, the outermost first."""

    values: Array
    splits: tuple[Array, ...] = ()

    @property
    def inner(self) -> Column:
        return Column(self.values, self.splits[1:])

    @property
    def lengths(self) -> Array:
        return self.splits[0][1:] - self.splits[0][:-1]

    @property
    def starts(self) -> Array:
        return self.splits[0][:-1]

    def with_values(self, values: Array) -> Column:
        return Column(values, self.splits)

    def grouped(self, splits: Array) -> Column:
        return Column(self.values, (splits, *self.splits))


def dtype_name(values: np.ndarray | Text) -> str:
    return "string" if isinstance(values, Text) else _name_of(values.dtype)


# NumPy works the name out anew each time, in Python.
_name_of = cache(attrgetter("name"))


def stack_values(parts: Sequence[Array]) -> Array:
    """Vectors as the columns of a matrix."""
    if isinstance(parts[0], Text):
        return parts[0].side_by_side(parts)
    if len(parts) == 1:
        return parts[0][:, None]
    is_alike = len({(part.dtype, part.shape) for part in parts}) == 1
    return interleaved(parts if is_alike else list(np.stack(parts)))


def are_adjacent(columns: Sequence[int]) -> bool:
    """Whether there are several, and each follows the one before."""
    return len(columns) > 1 and list(columns) == list(range(columns[0], columns[0] + len(columns)))


def take_columns(table: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """Some columns of a matrix. Adjacent ones come as a view, which the busiest kernels read in place."""
    if are_adjacent(columns):
        return table[:, columns[0] : columns[-1] + 1]
    out = np.empty((len(table), len(columns)), table.dtype)
    span_kernels.take_columns(table, np.array(columns, np.uint64), out)
    return out


def concat_values(parts: Sequence[Array], axis: int = 0) -> Array:
    if not isinstance(parts[0], Text):
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        dtype = np.result_type(*{part.dtype for part in parts})
        # A batch's matrix has each feature's values end to end, and should keep them so.
        is_by_columns = parts[0].ndim == 2 and parts[0].strides[0] < parts[0].strides[1]
        out = buffers.empty(shape[::-1], dtype).T if is_by_columns else buffers.empty(shape, dtype)
        return np.concatenate(parts, axis, out)
    parts = Text.sharing_a_buffer(parts)
    return Text(parts[0].data, np.concatenate([part.spans for part in parts], axis))


def take_values(values: Array, index: np.ndarray) -> Array:
    return values.taken(index) if isinstance(values, Text) else _taken(values, index)


def _taken(array: np.ndarray, index: np.ndarray) -> np.ndarray:
    # `take` is the faster, but first copies all of an array that is not contiguous.
    if array.flags.c_contiguous or 2 * index.size > len(array):
        return array.take(index, axis=0)
    return np.ascontiguousarray(array[index])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> Column:
    splits = splits_of(lengths)
    index = np.empty(splits[-1], np.int64)
    span_kernels.fill_ranges(np.ascontiguousarray(starts), splits, index)
    return Column(index, (splits,))


def take_rows(column: Column, rows: np.ndarray) -> Column:
    if not column.splits:
        return Column(take_values(column.values, rows))
    index = ranges(column.starts[rows], column.splits[0][1:][rows] - column.starts[rows])
    return take_rows(column.inner, index.values).grouped(index.splits[0])


def slice_rows(column: Column, start: int, stop: int) -> Column:
    if not column.splits:
        return Column(column.values[start:stop])
    splits = column.splits[0][start : stop + 1]
    return slice_rows(column.inner, splits[0], splits[-1]).grouped(splits - splits[0])


def concat_rows(columns: Sequence[Column]) -> Column:
    levels = zip(*(column.splits for column in columns), strict=True)
    splits = tuple(splits_of(np.concatenate([np.diff(part) for part in level])) for level in levels)
    return Column(concat_values([column.values for column in columns]), splits)


@dataclass(frozen=True)
class Block:
    """Some rows, as NumPy columns."""

    rows: int
    columns: dict[Hashable, Column]

    @classmethod
    def concat(cls, blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        columns = {key: concat_rows([block.columns[key] for block in blocks]) for key in blocks[0].columns}
        return cls(sum(block.rows for block in blocks), columns)

    @property
    def nbytes(self) -> int:
        """About what its values take. A text counts as one number."""
        return sum(8 * math.prod(column.values.shape) for column in self.columns.values())

    def take(self, rows: np.ndarray) -> Block:
        return Block(len(rows), {key: take_rows(column, rows) for key, column in self.columns.items()})

    def slice(self, start: int, stop: int) -> Block:
        stop = min(stop, self.rows)
        return Block(
            stop - start, {key: slice_rows(column, start, stop) for key, column in self.columns.items()}
        )

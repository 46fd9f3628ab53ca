"""Columns of a table in memory, laid out for taking the entries of many rows at once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from easyinput import buffers
from easyinput.columns import Column, Text, take_rows
from easyinput.kernels import joins
from easyinput.kernels.spans import LENGTH_BITS

_CACHE_LINE = 64


class Entries:
    """Some columns with a row for each entry. `Backend.take_entries` reads them."""

    def __init__(self, columns: Mapping[Hashable, Column]) -> None:
        self.columns = columns

    def taken(self, index: np.ndarray) -> dict[Hashable, Column]:
        return self._records.taken(np.require(index, np.int64, ["C", "W"]))

    @cached_property
    def _records(self) -> _Records:
        return _Records(self.columns)


class _Records:
    """An entry's values side by side, so that taking it costs one cache miss and not one for each column.

    A list stands there as the span of its items. Lists of lists stay outside.
    """

    def __init__(self, columns: Mapping[Hashable, Column]) -> None:
        self._columns = columns
        flat = {key: column for key, column in columns.items() if len(column.splits) < 2}
        parts = {key: _in_record(column) for key, column in flat.items()}
        self._items = {key: _with_room(_numbers(each)) for key, each in flat.items() if each.splits}
        self._types = {key: (part.shape[1:], part.dtype) for key, part in parts.items()}
        self._sizes = np.array([part[:1].nbytes for part in parts.values()], np.int64)
        self._offsets = np.cumsum(self._sizes) - self._sizes
        count = max(map(len, parts.values()), default=0)
        self._bytes = _aligned_rows(count, int(self._sizes.sum()))
        for part, offset, size in zip(parts.values(), self._offsets, self._sizes, strict=True):
            as_bytes = np.ascontiguousarray(part).reshape(count, -1).view(np.uint8)
            self._bytes[:, offset : offset + size] = as_bytes

    def taken(self, index: np.ndarray) -> dict[Hashable, Column]:
        parts = {
            key: buffers.empty((len(index), *shape), dtype) for key, (shape, dtype) in self._types.items()
        }
        targets = np.array([part.ctypes.data for part in parts.values()], np.int64)
        joins.take_records(self._bytes, index, self._offsets, self._sizes, targets)
        taken = {}
        for key, column in self._columns.items():
            if key not in parts:
                taken[key] = take_rows(column, index)
                continue
            found = _lists(self._items[key], parts[key]) if column.splits else Column(parts[key])
            is_text = isinstance(column.values, Text)
            taken[key] = found.with_values(Text(column.values.data, found.values)) if is_text else found
        return taken


def _numbers(column: Column) -> np.ndarray:
    return column.values.spans if isinstance(column.values, Text) else column.values


def _in_record(column: Column) -> np.ndarray:
    return column.starts << LENGTH_BITS | column.lengths if column.splits else _numbers(column)


def _aligned_rows(count: int, size: int) -> np.ndarray:
    """Rows of at least `size` bytes, of which none lies in more cache lines than it must."""
    width = (
        1 << max(size - 1, 0).bit_length() if size < _CACHE_LINE else -(-size // _CACHE_LINE) * _CACHE_LINE
    )
    room = np.empty(count * width + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + count * width].reshape(count, width)


def _with_room(items: np.ndarray) -> np.ndarray:
    return np.concatenate([items, np.zeros((_CACHE_LINE, *items.shape[1:]), items.dtype)])


def _lists(items: np.ndarray, spans: np.ndarray) -> Column:
    splits = buffers.empty(len(spans) + 1, np.int64)
    joins.splits_of_spans(spans, splits)
    values = buffers.empty((int(splits[-1]) + _CACHE_LINE, *items.shape[1:]), items.dtype)
    joins.take_lists(items.ctypes.data, items[:1].nbytes, spans, splits, values.ctypes.data)
    return Column(values[: splits[-1]], (splits,))

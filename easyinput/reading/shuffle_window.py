"""The rows of several blocks in random order. They are copied once, straight into their batch."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from easyinput import buffers
from easyinput.columns import Block, Column, concat_values
from easyinput.kernels import gather
from easyinput.kernels.lanes import SQUARE
from easyinput.reading.held_blocks import FlatColumn, HeldBlock

_OfEachBlock = Sequence[FlatColumn]

_ROWS_AT_ONCE = 2 * SQUARE
# Each takes memory twice, and holds up the window's first batch.
_MOST_SHUFFLED_WHOLE = 8


class ShuffleWindow:
    """The blocks that are being mixed. Only a slice of it copies rows, and any thread may take one."""

    def __init__(self, blocks: Sequence[HeldBlock], seed: np.uint64) -> None:
        sizes = np.array([block.rows for block in blocks])
        self.rows = int(sizes.sum())
        self._picks = buffers.empty(self.rows, np.int64)
        gather.shuffled_picks(sizes, _kept_rows(blocks), seed, self._picks)
        self._nestings = blocks[0].nestings
        kinds: dict[type[_Gatherer], list[_OfEachBlock]] = {}
        self._kind_of_column = []
        for columns in zip(*(block.columns for block in blocks), strict=True):
            kind = _gatherer_of(columns[0], len(kinds.get(_Numbers, ())))
            kinds.setdefault(kind, []).append(_alike(columns))
            self._kind_of_column.append(kind)
        self._gatherers = {kind: kind(columns, self._picks) for kind, columns in kinds.items()}

    def slice(self, start: int, stop: int) -> Block:
        rows = slice(start, stop)
        gathered = {kind: gatherer.take(rows) for kind, gatherer in self._gatherers.items()}
        flat = (next(gathered[kind]) for kind in self._kind_of_column)
        columns = {slot: nesting.column_of(flat) for slot, nesting in self._nestings.items()}
        return Block(len(self._picks[rows]), columns)


def _kept_rows(blocks: Sequence[HeldBlock]) -> np.ndarray:
    if all(block.kept is None for block in blocks):
        return np.empty(0, np.int64)
    return concat_values([np.arange(block.rows) if block.kept is None else block.kept for block in blocks])


def _gatherer_of(column: FlatColumn, numbers_so_far: int) -> type[_Gatherer]:
    if column.splits is not None:
        return _Lists
    if math.prod(column.values.shape[1:]) == 1 and numbers_so_far < _MOST_SHUFFLED_WHOLE:
        return _Numbers
    return _Matrices if column.by_columns else _Rows


def _alike(columns: _OfEachBlock) -> _OfEachBlock:
    if all(column.is_narrow for column in columns):
        widest = np.result_type(*{column.values.dtype for column in columns})
        return [column.widened(widest) for column in columns]
    return [column.widened() for column in columns]


class _Gatherer:
    """Takes the picked rows of all the flat columns of one shape."""

    def __init__(self, columns: Sequence[_OfEachBlock], picks: np.ndarray) -> None:
        self._picks = picks
        # The addresses hold only for as long as the arrays live.
        self._columns = columns
        self._sources = np.array([[buffers.address(each.values) for each in column] for column in columns])
        firsts = [column[0] for column in columns]
        self._dtypes = [np.dtype(np.int64) if first.is_narrow else first.values.dtype for first in firsts]
        self._shapes = [first.values.shape[1:] for first in firsts]
        sizes = zip(self._dtypes, self._shapes, strict=True)
        self._item_bytes = [dtype.itemsize * math.prod(shape) for dtype, shape in sizes]
        self._held_bytes = np.where([first.is_narrow for first in firsts], gather.NARROW, self._item_bytes)

    def take(self, rows: slice) -> Iterator[Column]:
        return self._gather(self._picks[rows])

    def _gather(self, picks: np.ndarray) -> Iterator[Column]:
        raise NotImplementedError

    def _allocate(self, counts: Iterable[int]) -> tuple[list[np.ndarray], np.ndarray]:
        """For each column an array of that many items, and its address. They share one buffer."""
        layouts = []
        end = 0
        for count, size, shape, dtype in zip(
            counts, self._item_bytes, self._shapes, self._dtypes, strict=False
        ):
            layouts.append(((count, *shape), dtype, end))
            end += count * size + 8 * SQUARE
            end += -end % buffers.ALIGNMENT
        room = buffers.empty(end, np.uint8)
        first = buffers.address(room)
        arrays = [np.ndarray(shape, dtype, room, start) for shape, dtype, start in layouts]
        return arrays, np.array([first + start for _, _, start in layouts])


class _Rows(_Gatherer):
    """Columns with the same number of values in every row."""

    def _gather(self, picks: np.ndarray) -> Iterator[Column]:
        arrays, targets = self._allocate(itertools.repeat(len(picks)))
        gather.gather_rows(self._sources, self._held_bytes, picks, targets)
        return map(Column, arrays)


class _Numbers(_Rows):
    """Columns of one number a row. They are shuffled whole: batch by batch, each number is a cache miss."""

    def __init__(self, columns: Sequence[_OfEachBlock], picks: np.ndarray) -> None:
        super().__init__(columns, picks)
        self._shuffled, self._targets = self._allocate(itertools.repeat(len(picks)))
        self._unshuffled = {index: threading.Lock() for index in range(len(columns))}

    def take(self, rows: slice) -> Iterator[Column]:
        # The threads that come first share the columns out, and then wait for each other's.
        for waits in (False, True) if self._unshuffled else ():
            for index, lock in self._unshuffled.copy().items():
                if lock.acquire(waits):
                    try:
                        self._shuffle(index)
                    finally:
                        lock.release()
        arrays, _ = self._allocate(itertools.repeat(len(self._picks[rows])))
        for array, shuffled in zip(arrays, self._shuffled, strict=True):
            array[:] = shuffled[rows]
        return map(Column, arrays)

    def _shuffle(self, index: int) -> None:
        if index in self._unshuffled:
            column = slice(index, index + 1)
            gather.gather_rows(
                self._sources[column], self._held_bytes[column], self._picks, self._targets[column]
            )
            del self._unshuffled[index]


class _Matrices(_Gatherer):
    """Matrices of fused features. Each feature's values come out end to end."""

    def _gather(self, picks: np.ndarray) -> Iterator[Column]:
        for sources, columns, dtype in zip(self._sources, self._columns, self._dtypes, strict=True):
            held = columns[0].values
            out = buffers.empty((held.shape[1], len(picks)), dtype)
            like = np.empty(0, f"i{held.itemsize}")
            room = np.empty(_ROWS_AT_ONCE, np.int64)
            gather.gather_columns(sources, picks, like, room, out.view(f"i{out.itemsize}"))
            yield Column(out.T)


class _Lists(_Gatherer):
    """Columns with a list in each row."""

    def __init__(self, columns: Sequence[_OfEachBlock], picks: np.ndarray) -> None:
        super().__init__(columns, picks)
        splits: list[list[Any]] = [[each.splits for each in column] for column in columns]
        self._like = np.empty(0, np.result_type(*{each.dtype for column in splits for each in column}))
        self._splits = [
            buffers.Sources([each.astype(self._like.dtype, copy=False) for each in column])
            for column in splits
        ]
        self._addresses = np.array([column.addresses for column in self._splits])

    def _gather(self, picks: np.ndarray) -> Iterator[Column]:
        rows = len(picks)
        starts = buffers.empty((len(self._splits), rows), np.int64)
        # Padded, so that the splits of every column are aligned.
        splits = buffers.empty((len(self._splits), rows + 8 - rows % 8), np.int64)
        gather.gather_splits(self._addresses, self._like, picks, starts, splits)
        arrays, targets = self._allocate(splits[:, rows].tolist())
        gather.gather_lists(self._sources, self._held_bytes, picks, starts, splits, targets)
        return map(Column, arrays, zip(splits[:, : rows + 1]))

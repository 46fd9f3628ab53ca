"""Batches of `batch_size` rows, each gathered and finished on a thread of a pool."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from easyinput.columns import Block
from easyinput.reading.batching import Batch, Batcher
from easyinput.reading.cursor import Position
from easyinput.reading.parallel import Pool
from easyinput.reading.rows import RowStream, Window
from easyinput.reading.shuffle_window import ShuffleWindow

T = TypeVar("T")

# Handing over a task takes about as long as gathering 200 KB.
_TASK_BYTES = 2 << 20
# Smaller batches are gathered together and then cut apart, since each gathering has a fixed cost.
_GATHERED_BYTES = 256 << 10
# A bound on the Python objects that wait, for very small batches.
_MOST_BATCHES_IN_A_TASK = 64


class PooledBatches(Generic[T]):
    """The batches that `Batcher.batches` would give. The caller's thread only says which rows each one has.

    Args:
        finish: runs in the pool too, on each batch.
        joined: how many batches may come end to end in one block.
    """

    def __init__(self, batcher: Batcher, rows: RowStream, finish: Callable[[Batch], T], joined: int) -> None:
        self._size = batcher.batch_size
        self._drop_remainder = batcher.drop_remainder
        self._rows = rows
        self._finish = finish
        self._joined = joined
        self._made = rows.start.batches
        self._left_over: list[Block] = []
        """Rows of earlier windows, which the next batch starts with."""
        self._left_over_rows = 0

    def batches(self, pool: Pool) -> Iterator[T]:
        first = self._rows.start.row
        for window in self._rows.windows:
            if first < window.rows.rows:
                end = window.start, window.rows.rows
                yield from self._batches_of(window, first, pool)
            first = 0
            # Dropped first, since its memory is needed for the next window.
            del window
        if self._left_over and not self._drop_remainder:
            yield self._finish(Batch(Block.concat(self._left_over), end[0].at(end[1], self._made + 1)))

    def _batches_of(self, window: Window, first: int, pool: Pool) -> Iterator[T]:
        tasks = self._tasks(window, first)
        is_worth_threads = pool.threads > 1 and window.rows.rows * window.row_bytes > _TASK_BYTES
        ahead = pool.threads + (2 if window.row_bytes * self._size <= _TASK_BYTES else 0)
        results = pool.in_order(tasks, ahead) if is_worth_threads else (task() for task in tasks)
        for finished in results:
            yield from finished

    def _tasks(self, window: Window, first: int) -> Iterator[Callable[[], list[T]]]:
        rows = window.rows.rows
        if self._left_over and first + self._size - self._left_over_rows <= rows:
            stop = first + self._size - self._left_over_rows
            self._made += 1
            yield functools.partial(self._straddling, self._left_over, window, first, stop, self._made)
            self._left_over = []
            self._left_over_rows = 0
            first = stop
        batch_bytes = max(window.row_bytes * self._size, 1)
        most = max(min(int(_TASK_BYTES / batch_bytes), _MOST_BATCHES_IN_A_TASK), self._joined)
        while not self._left_over and (count := min((rows - first) // self._size, most)):
            yield functools.partial(self._whole, window, first, count, self._made)
            self._made += count
            first += count * self._size
        if first < rows:
            self._left_over_rows += rows - first
            yield functools.partial(self._keep, window, first)

    def _straddling(
        self, left_over: list[Block], window: Window, first: int, stop: int, made: int
    ) -> list[T]:
        block = Block.concat([*left_over, window.rows.slice(first, stop)])
        return [self._finish(Batch(block, window.start.at(stop, made), is_view=False))]

    def _whole(self, window: Window, first: int, count: int, made: int) -> list[T]:
        """`count` batches from row `first` on, after `made` others."""
        rows = window.rows
        offset = 0
        is_small = window.row_bytes * self._size < _GATHERED_BYTES
        if count > self._joined and (is_small or window.changed_by):
            rows = rows.slice(first, first + count * self._size)
            offset = first
        finished = []
        for done in range(0, count, self._joined):
            batches = min(done + self._joined, count)
            stop = first + batches * self._size
            block = rows.slice(first + done * self._size - offset, stop - offset)
            earlier = functools.partial(_position_before, window.start, stop, made + batches, self._size)
            is_view = not isinstance(rows, ShuffleWindow)
            finished.append(self._finish(Batch(block, earlier(0), is_view, earlier)))
        return finished

    def _keep(self, window: Window, first: int) -> list[T]:
        """The last task of its window, so no other thread uses the list meanwhile."""
        self._left_over.append(window.rows.slice(first, window.rows.rows))
        return []


def _position_before(start: Position, row: int, made: int, size: int, batches: int) -> Position:
    """That many batches before a row of the window that begins at `start`."""
    return start.at(row - batches * size, made - batches)

"""Epoch after epoch of one shard's decoded rows, in windows that are shuffled if the mode shuffles."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

from easyinput.columns import Block
from easyinput.kernels.shuffle import permutation, seed_of
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.cursor import Position
from easyinput.reading.decoder import Decoded
from easyinput.reading.parallel import cores, in_order
from easyinput.reading.rows import Window
from easyinput.reading.shuffle_window import ShuffleWindow, narrowed
from easyinput.reading.split_reader import SplitReader, SplitTask
from easyinput.reading.splits import SPLITS_MIXED, FileRange, for_each, interleaved

# What a seed is for, so that each purpose has a series of its own.
_SPLIT_ORDER = 0
_ROW_ORDER = 1

_Task = Callable[[], Decoded | None]
"""Decodes a split. None marks the end of an epoch."""


class Epochs:
    """The windows of one shard. Every choice is a function of the seed and the position, never of timing."""

    def __init__(
        self,
        splits: SplitReader,
        ranges: Sequence[FileRange],
        data: DatasetConfig,
        is_training: bool,
        shard_index: int,
        keeps_records: bool,
    ) -> None:
        self._splits = splits
        self._ranges = ranges
        self._data = data
        self._shard_index = shard_index
        self._keeps_records = keeps_records
        self._shuffles = is_training and data.shuffle
        self._epochs = data.num_epochs if is_training else 1
        self._cache: dict[int, Sequence[_Task]] = {}

    def windows(self, start: Position, tracker: BadRowTracker) -> Generator[Window, None, None]:
        """Ends after an epoch with no rows, even if the epochs should go on for ever."""
        threads = self._data.num_parallel_calls or cores()
        # Decode a full window ahead, so that decoding and batching overlap.
        ahead = max(threads + 2, SPLITS_MIXED if self._shuffles else 0)
        with contextlib.closing(in_order(self._tasks(start), threads, ahead)) as results:
            for epoch in self._epochs_from(start):
                first_split = start.split if epoch == start.epoch else 0
                has_rows = first_split > 0
                for window in self._windows_of_epoch(results, epoch, first_split, tracker):
                    has_rows = True
                    yield window
                    # The window's memory is needed for the next one.
                    del window
                if epoch == 0:
                    tracker.close()
                if not has_rows:
                    return

    def _epochs_from(self, start: Position) -> Iterator[int]:
        return iter(range(start.epoch, self._epochs)) if self._epochs else itertools.count(start.epoch)

    def _tasks(self, start: Position) -> Iterator[_Task]:
        for epoch in self._epochs_from(start):
            found = itertools.chain.from_iterable(for_each(self._ranges, self._splits.runs))
            runs = [self._tasks_of_run(index, run) for index, run in enumerate(found)]
            if self._shuffles:
                seed = seed_of(self._data.seed, _SPLIT_ORDER, self._shard_index, epoch)
                runs = [runs[index] for index in permutation(len(runs), seed)]
            tasks = interleaved(runs, SPLITS_MIXED if self._shuffles else 1)
            yield from itertools.islice(tasks, start.split if epoch == start.epoch else 0, None)
            yield lambda: None

    def _tasks_of_run(self, index: int, run: Iterator[SplitTask]) -> Iterator[_Task]:
        if index in self._cache:
            yield from self._cache[index]
            return
        cached: list[_Task] = []
        for split in run:
            task: _Task = functools.partial(self._decode, split)
            if self._data.cache:
                task = _CachedTask(task)
                cached.append(task)
            yield task
        if self._data.cache:
            self._cache[index] = cached

    def _decode(self, split: SplitTask) -> Decoded:
        decoded = split() if self._keeps_records else split().without_records()
        return replace(decoded, block=narrowed(decoded.block)) if self._shuffles else decoded

    def _windows_of_epoch(
        self, results: Iterator[Decoded | None], epoch: int, first_split: int, tracker: BadRowTracker
    ) -> Iterator[Window]:
        start = Position(epoch, first_split, counts=tracker.counts.copy())
        blocks: list[Block] = []
        for split, decoded in enumerate(results, first_split):
            if decoded is None:
                break
            if epoch == 0:
                tracker.add(decoded)
            else:
                # Later epochs meet the same bad rows again, so they do not count them.
                tracker.refuse_if_strict(decoded)
            if decoded.block.rows:
                blocks.append(decoded.block)
            if self._is_full(blocks):
                yield self._shuffled(start, blocks) if self._shuffles else Window(start, blocks[0], decoded)
                start = Position(epoch, split + 1, counts=tracker.counts.copy())
                blocks = []
        if blocks:
            yield self._shuffled(start, blocks)

    def _is_full(self, blocks: Sequence[Block]) -> bool:
        if not self._shuffles:
            return bool(blocks)
        rows = sum(block.rows for block in blocks)
        return len(blocks) >= SPLITS_MIXED and rows >= self._data.shuffle_buffer_size

    def _shuffled(self, start: Position, blocks: Sequence[Block]) -> Window:
        seed = seed_of(self._data.seed, _ROW_ORDER, self._shard_index, start.epoch, start.split)
        return Window(start, ShuffleWindow(blocks, seed))


class _CachedTask:
    """A task that runs once, even if two epochs ask for it at the same time."""

    def __init__(self, task: _Task) -> None:
        self._task: _Task | None = task
        self._result: Decoded | None = None
        self._lock = threading.Lock()

    def __call__(self) -> Decoded | None:
        with self._lock:
            if self._task:
                self._result = self._task()
                self._task = None
        return self._result

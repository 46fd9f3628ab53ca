"""Epoch after epoch of one shard's decoded rows, in windows that are shuffled if the mode shuffles."""

from __future__ import annotations

import copy
import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from easyinput.columns import Block
from easyinput.kernels.shuffle import permutation, seed_of
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.cursor import Position
from easyinput.reading.decoder import Decoded
from easyinput.reading.downsampling import Downsampler
from easyinput.reading.held_blocks import HeldBlock
from easyinput.reading.order import ORDER, RUNS_MIXED, Order
from easyinput.reading.parallel import Pool, cores
from easyinput.reading.rows import Window
from easyinput.reading.runs import CountedRun, Pass
from easyinput.reading.shuffle_window import ShuffleWindow
from easyinput.reading.split_reader import SplitBlocks, SplitReader, SplitTask
from easyinput.reading.splits import FileRange, for_each

T = TypeVar("T")

# What a seed is for, so that each purpose has a series of its own.
_SPLIT_ORDER = 0
_ROW_ORDER = 1
_DOWNSAMPLING = 2


@dataclass(frozen=True)
class _Ready:
    """A decoded block. If the mode shuffles or downsamples, `decoded` has only its counts."""

    decoded: Decoded
    block: Block | HeldBlock
    """The rows for the window."""


_Task = Callable[[], SplitBlocks[_Ready]]
"""Decodes a split."""


@dataclass
class _Group:
    """The splits of one window. Their first blocks fill it, and any later ones the windows after it."""

    start: Position
    blocks: list[_Ready] = field(default_factory=list)
    later: list[Sequence[Callable[[], _Ready]]] = field(default_factory=list)
    rows: int = 0
    fullness: float = 0
    splits: int = 0
    good_rows: int = 0
    """Before `downsample`."""
    left_after: float = 0
    """About what fraction of the epoch follows it."""

    def add(self, split: SplitBlocks[_Ready]) -> None:
        self.splits += 1
        self.good_rows += split.first.decoded.block.rows
        if split.first.block.rows or split.later:
            self.blocks.append(split.first)
            self.later.append(split.later)
            self.rows += split.first.block.rows
            self.fullness += split.fullness

    def closed(self, splits_left: float) -> _Group:
        total = max(self.start.split + self.splits + splits_left, 1)
        self.left_after = splits_left / total
        self.start = replace(self.start, left=(self.splits + splits_left) / total, splits=self.splits)
        return self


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
        observe: Callable[[Decoded], object],
        downsampler: Downsampler | None = None,
    ) -> None:
        """`observe` sees each block on the thread that decoded it."""
        self._observe = observe
        self._downsampler = downsampler
        self._splits = splits
        self._ranges = ranges
        self._data = data
        self.seed_index = shard_index
        self._keeps_records = keeps_records
        self._shuffles = is_training and data.shuffle
        self._epochs = data.num_epochs if is_training else 1
        self.threads = data.num_parallel_calls or cores()
        # Decode a full window ahead unless it is large, so that decoding and batching overlap.
        self._ahead = max(self.threads + 2, RUNS_MIXED if self._shuffles else 0)
        self._cache: dict[tuple[Order, int], Sequence[_Task]] = {}
        self._lanes = RUNS_MIXED if self._shuffles else 1

    def of_shard(self, ranges: Sequence[FileRange], seed_index: int) -> Epochs:
        """Those of another shard of the same input."""
        other = copy.copy(self)
        other._ranges = ranges
        other.seed_index = seed_index
        other._cache = {}
        return other

    def reseeded(self, seed_index: int) -> Epochs:
        return self.of_shard(self._ranges, seed_index)

    def includes(self, epoch: int) -> bool:
        return not self._epochs or epoch < self._epochs

    def windows(self, start: Position, tracker: BadRowTracker) -> Generator[Window, None, int]:
        """Ends after an epoch with no rows, even if the epochs should go on.

        It goes on if `downsample` has dropped them all, and may well keep one the next time.
        Otherwise it returns how many that dropped.
        """
        with Pool(self.threads) as pool:
            planned, current = itertools.tee(
                (first, Pass(functools.partial(self.runs, first), self._lanes))
                for first in self._starts_of_epochs(start)
            )
            tasks = (task for first, splits in planned for task in self._tasks(splits, first))
            results = pool.in_order(tasks, self._ahead, _held_bytes)
            for first, splits in current:
                has_rows = first.split > 0 or first.block > 0
                good_rows = 0
                for group in self._groups(results, splits, first, tracker):
                    for window in self._windows_of_group(group, tracker, pool):
                        has_rows = True
                        yield window
                        # The window's memory is needed for the next one.
                        del window
                    good_rows += group.good_rows
                if first.epoch == 0:
                    tracker.close()
                if not has_rows and not (self._downsampler and self._downsampler.may_keep_some_of(good_rows)):
                    return good_rows
        return 0

    def runs(self, first: Position) -> list[CountedRun[_Task]]:
        """All those of a position's epoch, in their order."""
        ranges = first.order.arranged(self._ranges, self._shuffles)
        by_range = for_each(ranges, functools.partial(self._splits.runs, order=first.order))
        runs = [
            CountedRun(self._tasks_of_run((first.order, index), run), run.length)
            for index, run in enumerate(itertools.chain.from_iterable(by_range))
        ]
        if not self._shuffles:
            return runs
        seed = seed_of(self._data.seed, _SPLIT_ORDER, self.seed_index, first.epoch)
        return [runs[index] for index in permutation(len(runs), seed)]

    def windows_of_runs(
        self, runs: Sequence[CountedRun[_Task]], first: Position, tracker: BadRowTracker, pool: Pool
    ) -> Iterator[Window]:
        """One pass over those runs, from a position in it."""
        splits = Pass(lambda: runs, self._lanes)
        results = pool.in_order(self._tasks(splits, first), self._ahead, _held_bytes)
        for group in self._groups(results, splits, first, tracker):
            yield from self._windows_of_group(group, tracker, pool)

    def first_group(
        self, runs: Sequence[CountedRun[_Task]], first: Position, tracker: BadRowTracker, pool: Pool
    ) -> tuple[Iterator[Window], float]:
        """The windows of the splits at a position, and about what fraction of the pass follows them.

        It reads nothing ahead, so the runs are left with just the splits that follow.
        """
        splits = Pass(lambda: runs, self._lanes)
        tasks = self._tasks(splits, first)
        surely_needed = itertools.islice(tasks, self._lanes)
        results = itertools.chain(pool.in_order(surely_needed, self._ahead), (task() for task in tasks))
        group = next(self._groups(results, splits, first, tracker))
        return self._windows_of_group(group, tracker, pool), group.left_after

    def skip(self, runs: Sequence[CountedRun[_Task]], count: int) -> float:
        """Passes over that many splits undecoded, and gives about what fraction of the pass follows them."""
        splits = Pass(lambda: runs, self._lanes)
        deque(itertools.islice(splits, count), maxlen=0)
        left = splits.left_after(count)
        return left / (count + left)

    def _starts_of_epochs(self, start: Position) -> Iterator[Position]:
        """A resumed epoch ends in the order in which it began."""
        for epoch in range(start.epoch, self._epochs) if self._epochs else itertools.count(start.epoch):
            yield start if epoch == start.epoch else Position(epoch, order=ORDER)

    def _tasks(
        self, splits: Pass[_Task], first: Position
    ) -> Iterator[Callable[[], SplitBlocks[_Ready] | None]]:
        """A task that gives None marks the end of the epoch."""
        for index, task in enumerate(itertools.islice(splits, first.split, None), first.split):
            if self._downsampler:
                yield functools.partial(self._drawn, self._downsampler, task, (first.epoch, index))
            else:
                yield task
        yield lambda: None

    def _tasks_of_run(self, key: tuple[Order, int], run: Iterator[SplitTask]) -> Iterator[_Task]:
        if key in self._cache:
            yield from self._cache[key]
            return
        cached: list[_Task] = []
        for split in run:
            task: _Task = functools.partial(self._decode, split)
            if self._data.cache:
                task = _CachedTask(task)
                cached.append(task)
            yield task
        if self._data.cache:
            self._cache[key] = cached

    def _decode(self, split: SplitTask) -> SplitBlocks[_Ready]:
        blocks = split().map(self._ready)
        return replace(blocks, later=[*map(_CachedTask, blocks.later)]) if self._data.cache else blocks

    def _ready(self, decoded: Decoded) -> _Ready:
        self._observe(decoded)
        if not self._keeps_records:
            decoded = decoded.without_records()
        if self._downsampler or not self._shuffles:
            return _Ready(decoded, decoded.block)
        return _Ready(_without_columns(decoded), HeldBlock(decoded.block))

    def _drawn(self, downsampler: Downsampler, task: _Task, place: tuple[int, int]) -> SplitBlocks[_Ready]:
        """One epoch's draw from a split. It follows the cache, which so keeps all the rows."""
        split = task()

        def thinned(number: int, ready: Callable[[], _Ready]) -> _Ready:
            decoded = ready().decoded
            seed = seed_of(self._data.seed, _DOWNSAMPLING, self.seed_index, *place, number)
            block = downsampler.thinned(decoded.block, seed)
            return _Ready(_without_columns(decoded), HeldBlock(block) if self._shuffles else block)

        later = [functools.partial(thinned, *numbered) for numbered in enumerate(split.later, 1)]
        return replace(split, first=thinned(0, lambda: split.first), later=later)

    def _groups(
        self,
        results: Iterator[SplitBlocks[_Ready] | None],
        splits: Pass[_Task],
        first: Position,
        tracker: BadRowTracker,
    ) -> Iterator[_Group]:
        group = _Group(replace(first, row=0, batches=0, counts=tracker.counts.copy()))
        for index, split in enumerate(results, first.split):
            if split is None:
                break
            # A run that resumes at a later block has counted the first ones already.
            if not group.start.block:
                _track(split.first.decoded, first.epoch, tracker)
            group.add(split)
            if self._is_full(group):
                yield group.closed(splits.left_after(index + 1))
                group = _Group(
                    Position(first.epoch, index + 1, counts=tracker.counts.copy(), order=first.order)
                )
        yield group.closed(0)

    def _is_full(self, group: _Group) -> bool:
        if not self._shuffles:
            return bool(group.blocks)
        has_enough_splits = (
            len(group.blocks) >= RUNS_MIXED and group.fullness >= group.start.order.window_splits
        )
        return has_enough_splits and group.rows >= self._data.shuffle_buffer_size

    def _windows_of_group(self, group: _Group, tracker: BadRowTracker, pool: Pool) -> Iterator[Window]:
        start = group.start
        left_per_window = (start.left - group.left_after) / (1 + max(map(len, group.later), default=0))
        if not start.block:
            yield from self._window(start, group.blocks, left_per_window)
        group.blocks = []
        first_later = max(start.block, 1)
        rounds = [[*filter(None, tasks)] for tasks in itertools.zip_longest(*group.later)][first_later - 1 :]
        results = pool.in_order(itertools.chain.from_iterable(rounds), self._ahead)
        for block, tasks in enumerate(rounds, first_later):
            left = group.start.left - block * left_per_window
            start = replace(start, block=block, counts=tracker.counts.copy(), left=left)
            blocks = list(itertools.islice(results, len(tasks)))
            for each in blocks:
                _track(each.decoded, start.epoch, tracker)
                group.good_rows += each.decoded.block.rows
            yield from self._window(start, blocks, left_per_window)

    def _window(self, start: Position, blocks: Iterable[_Ready], size: float) -> Iterator[Window]:
        """The window of those blocks, unless they have no rows. `size` is its fraction of the epoch."""
        filled = [each for each in blocks if each.block.rows]
        start = replace(start, left_per_row=size / max(sum(each.block.rows for each in filled), 1))
        if held := [each.block for each in filled if isinstance(each.block, HeldBlock)]:
            rows = ShuffleWindow(held, seed_of(self._data.seed, _ROW_ORDER, *start.place(self.seed_index)))
            yield Window(start, rows, sum(each.nbytes for each in held) / rows.rows)
        elif filled and isinstance(block := filled[0].block, Block):
            yield Window(start, block, block.nbytes / block.rows, filled[0].decoded)


def _held_bytes(split: SplitBlocks[_Ready] | None) -> int:
    return split.first.block.nbytes if split else 0


def _without_columns(decoded: Decoded) -> Decoded:
    return replace(decoded, block=Block(decoded.block.rows, {}))


def _track(decoded: Decoded, epoch: int, tracker: BadRowTracker) -> None:
    if epoch == 0:
        tracker.add(decoded)
    else:
        # Later epochs meet the same bad rows again, so they do not count them.
        tracker.refuse_if_strict(decoded)


class _CachedTask(Generic[T]):
    """A task that runs once, even if two epochs ask for it at the same time."""

    def __init__(self, task: Callable[[], T]) -> None:
        self._task: Callable[[], T] | None = task
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if self._task:
                self._result = self._task()
                self._task = None
        return self._result

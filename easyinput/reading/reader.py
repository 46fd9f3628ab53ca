"""`Reader`: one input in one mode for one shard, and the only two ways through its data."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from easyinput.columns import Block
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.join import Join
from easyinput.kernels.shuffle import seed_of
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker, Counts
from easyinput.reading.batching import Batch, BatchPlan
from easyinput.reading.cursor import Cursor, Position, Start, State
from easyinput.reading.decoder import Decoder
from easyinput.reading.epochs import Epochs
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.leftover_windows import LeftoverWindows
from easyinput.reading.leftovers import DealtPosition
from easyinput.reading.one_candidate import OneCandidate
from easyinput.reading.parallel import Pool
from easyinput.reading.plan import Plan
from easyinput.reading.pooled_batches import PooledBatches
from easyinput.reading.resharding import Resharding
from easyinput.reading.rows import RowStream, Window
from easyinput.reading.scanner import Scanner
from easyinput.reading.splits import FileRange, Format
from easyinput.reading.stage import is_row_plugin
from easyinput.schema import PREDICT, TRAIN, Schema

T = TypeVar("T")


class Reader(Scanner):
    """Reads files into blocks of NumPy columns.

    `batches` gives what a model gets, and `scan` gives each split's block once, in file order.

    Args:
        plan: a `Plan` alone is batched by `batch_size`, with no stages.
        shard: `(index, count)`. It seeds the shuffle, and by default decides the segments.
        segments: the parts of the files to read, in place of the shard's equal part.
    """

    _source_index = 0
    """Its place among `train_sources`."""

    def __init__(
        self,
        schema: Schema,
        files: InputFiles,
        file_format: Format,
        plan: BatchPlan | Plan,
        mode: str,
        shard: tuple[int, int] = (0, 1),
        segments: Sequence[Segment] | None = None,
    ) -> None:
        super().__init__(schema, files, file_format, plan, mode, shard, segments)
        self.counts = Counts()
        """Of the latest pass of `batches`."""
        self._tables: list[InputFiles] = []
        self._are_stages_started = False

    def batches(self, state: Start = None) -> Generator[Batch, None, None]:
        """The batches that follow a saved state or a batch's position, by default all of them.

        From the states of all old shards, it takes its share of what they have left.
        The stages' tables are loaded, and the state is checked, before this returns.
        """
        return self.finished_batches(lambda batch: batch, state)

    def finished_batches(
        self, finish: Callable[[Batch], T], state: Start = None, joined: int = 1
    ) -> Generator[T, None, None]:
        """`batches`, each passed through an adapter's `finish` on the thread that formed it.

        Args:
            joined: how many batches may come end to end in one block, for an adapter that cuts them apart.
                It needs `plan.batches_can_be_joined`.
        """
        self._start_stages()
        return self._batches(self.position_of(state), finish, joined)

    @contextlib.contextmanager
    def row_stream(self, start: Position) -> Iterator[RowStream]:
        """The rows below batching, from that position on."""
        tracker = BadRowTracker(self.schema.data, start.counts.copy(), self._check_first_block)
        self.counts = tracker.counts
        stages = self.plan.stages
        own_windows = functools.partial(self._windows, tracker=tracker)
        if isinstance(start, DealtPosition):
            windows = LeftoverWindows(self._epochs, self._epochs_of, stages, tracker).windows(
                start, own_windows
            )
            stages = ()
        else:
            windows = own_windows(start)
        with contextlib.closing(windows):
            yield RowStream(windows, stages, self._seed_index(self.shard), start, tracker.counts)

    @cached_property
    def joins(self) -> list[Join]:
        """Those that its own plan and its filters need."""
        return replace(self.plan.rows, filters=self.filters).joins

    def empty_batch(self) -> Block:
        """A batch that shows the type of every column, for an adapter that must know them beforehand."""
        self._start_stages()
        block = Decoder(self.plan.rows).empty_block()
        if downsampler := self.plan.downsampler:
            block = downsampler.thinned(block, seed_of())
        block = self.plan.batcher.empty_batch(block)
        for stage in self.plan.stages:
            # A plugin adds no columns, and may not expect a batch of no rows.
            if not is_plugin(stage.complete):
                block = stage.complete(block, (self.shard[0], 0))
        return block

    def state_of(self, position: Position) -> State:
        """Small JSON that `batches` takes, in this process or a later one."""
        return self._resharding.state_of(position)

    def position_of(self, state: Start) -> Position:
        if state is None or isinstance(state, Position):
            return state or Position()
        return self._resharding.position_of(state)

    def has_files_of(self, state: State) -> bool:
        """Whether a state was saved on the files that this reader has, whatever else has changed."""
        return self._cursor.has_files_of(state)

    def depend_on(self, table: InputFiles) -> None:
        """For a stage that has loaded a table: a resumed run checks that its files have not changed."""
        self._tables.append(table)

    def _start_stages(self) -> None:
        """That waits until batches are asked for, so that a scan loads no table."""
        if not self._are_stages_started:
            self.plan.batcher.check(self.files)
            _ = self._epochs
            for stage in self.plan.stages:
                stage.start(self)
            self._are_stages_started = True

    @cached_property
    def _epochs(self) -> Epochs:
        data = self.schema.data
        batcher = self.plan.batcher
        use_graph = data.decoder == DatasetConfig.GRAPH
        splits = self._split_reader(self.plan.rows, use_graph, self.mode == TRAIN and data.shuffle)
        observe = self.vocabulary_matches.observe
        if self.mode == PREDICT and data.HasField("unnest"):
            observe = OneCandidate(self.schema, self.plan.rows.fields).warn
        return Epochs(
            splits,
            self._ranges,
            data,
            self.mode == TRAIN,
            self._seed_index(self.shard),
            batcher.counts_records,
            observe,
            self.plan.downsampler,
        )

    @cached_property
    def _cursor(self) -> Cursor:
        return self._cursor_over(self.shard, self._ranges)

    @cached_property
    def _resharding(self) -> Resharding:
        def cursor_of(shard: tuple[int, int], is_whole: bool) -> Cursor:
            reads_all = is_whole or self.plan.batcher.counts_records
            return self._cursor_over(shard, self._ranges_of((0, 1) if reads_all else shard))

        return Resharding(
            self._cursor, cursor_of, self.plan.batcher.option, catches_up=not self._source_index
        )

    def _cursor_over(self, shard: tuple[int, int], ranges: Sequence[FileRange]) -> Cursor:
        self._start_stages()
        ranges = [*ranges, *(each for table in self._tables for each in table.ranges())]
        plugins = [type(stage).__name__ for stage in self.plan.stages if is_row_plugin(stage)]
        files = self.files
        return Cursor(
            self.schema, self.mode, shard, ranges, files.subset, plugins, files.versions, self.joins
        )

    def _epochs_of(self, shard: tuple[int, int]) -> Epochs:
        return self._epochs.of_shard(self._ranges_of(shard), self._seed_index(shard))

    def _ranges_of(self, shard: tuple[int, int]) -> list[FileRange]:
        return self.files.ranges([self.files.segment_of(shard)])

    def _seed_index(self, shard: tuple[int, int]) -> int:
        return shard[0] + self._source_index * shard[1]

    def _batches(
        self, start: Position, finish: Callable[[Batch], T], joined: int
    ) -> Generator[T, None, None]:
        def completed(batch: Batch) -> T:
            block = batch.block
            for stage in self.plan.stages:
                block = stage.complete(block, (self.shard[0], batch.position.batches))
            return finish(batch if block is batch.block else replace(batch, block=block))

        with self.row_stream(start) as rows:
            if self.plan.runs_in_pool:
                # A pool of its own, so that no batch waits behind the decoding of the next window.
                with Pool(self._threads) as pool:
                    yield from PooledBatches(self.plan.batcher, rows, completed, joined).batches(pool)
            else:
                yield from map(completed, self.plan.batcher.batches(rows, self.shard))

    def _windows(self, start: Position, tracker: BadRowTracker) -> Generator[Window, None, None]:
        all_dropped = yield from self._epochs.windows(start, tracker)
        good_rows = tracker.counts.rows - tracker.counts.skipped.total()
        if start.epoch == 0 and not good_rows:
            self._refuse_if_empty(tracker.counts)
        must_have_rows = not self.schema.data.num_epochs or self._covers_the_input(self._ranges)
        if all_dropped and must_have_rows:
            raise self.files.no_rows_error(f"downsample dropped all {all_dropped:,}. Raise its keep.")

    def _refuse_if_empty(self, counts: Counts) -> None:
        """A shard may have no good row, but the whole input must."""
        if not self._covers_the_input(self._ranges):
            counts = Counts()
            # One split at a time, since the first most likely has a good row.
            with contextlib.closing(self.scan(all_shards=True, ahead=1)) as blocks:
                for decoded in blocks:
                    if decoded.block.rows:
                        return
                    counts.rows += decoded.rows_read
                    counts.skipped.update(row.cause for row in decoded.bad_rows)
                    counts.dropped.update(decoded.dropped)
        raise self._no_rows_error(counts)

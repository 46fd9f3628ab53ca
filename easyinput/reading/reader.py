"""`Reader`: one input in one mode for one shard, and the only two ways through its data."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from easyinput.columns import Block
from easyinput.config.row_checks import UNNEST
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.join import Join
from easyinput.errors import ConfigError, DataError
from easyinput.kernels.shuffle import seed_of
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.absent_columns import AbsentColumns, Lacked
from easyinput.reading.bad_rows import BadRowTracker, Counts, Policy
from easyinput.reading.batching import Batch, Batcher, BatchPlan
from easyinput.reading.candidates import Unnest
from easyinput.reading.cursor import Cursor, Position, Start, State
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.epochs import Epochs
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.join_matches import unmatched_tables
from easyinput.reading.leftover_windows import LeftoverWindows
from easyinput.reading.leftovers import DealtPosition
from easyinput.reading.matching import VocabularyMatches, unmatched_keys
from easyinput.reading.one_candidate import OneCandidate
from easyinput.reading.parallel import Pool, cores
from easyinput.reading.plan import Plan
from easyinput.reading.pooled_batches import PooledBatches
from easyinput.reading.resharding import Resharding
from easyinput.reading.rows import RowStream, Window
from easyinput.reading.scanning import scanned
from easyinput.reading.split_reader import SplitReader
from easyinput.reading.splits import SPLIT_BYTES, FileRange, Format
from easyinput.reading.stage import is_row_plugin
from easyinput.reading.unnesting import UnnestingDecoder
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema

T = TypeVar("T")


class Reader:
    """Reads files into blocks of NumPy columns.

    `batches` gives what a model gets, and `scan` gives each split's block once, in file order.

    Args:
        plan: a `Plan` alone is batched by `batch_size`, with no stages.
        shard: `(index, count)`. It seeds the shuffle, and by default decides the segments.
        segments: the parts of the files to read, in place of the shard's equal part.
    """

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
        if not 0 <= shard[0] < shard[1]:
            raise ConfigError(
                f"there is no shard {shard[0]} of {shard[1]}. Give (index, count), counting from 0."
            )
        self.schema = schema
        self.files = files
        self.plan = plan if isinstance(plan, BatchPlan) else BatchPlan(plan, Batcher(schema.batch_size(mode)))
        self.filters = self.plan.rows.filters or schema.filters(mode)
        """They apply to every plan that it runs, so that no scan sees a row which the batches lack."""
        self.mode = mode
        self.shard = shard
        self.counts = Counts()
        """Of the latest pass of `batches`."""
        self.lacked: Lacked = {}
        """Of the files that have been read so far."""
        self.format = file_format
        self._threads = schema.data.num_parallel_calls or cores()
        self._tables: list[InputFiles] = []
        self._are_stages_started = False
        self._source_index = 0
        self._mixed_into: Reader | None = None
        self._segments = segments
        if self.plan.batcher.counts_records:
            self._ranges = files.ranges()
        else:
            self._ranges = files.ranges([files.segment_of(shard)] if segments is None else segments, shard[1])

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

    def as_source(self, mixed: Reader, index: int, is_whole: bool) -> Reader:
        """A reader of the same input as one of `train_sources`. The stages have been started on `mixed`.

        Args:
            index: its place among the sources. All but the first repeat for ever.
            is_whole: read all the files, and not only the shard.
        """
        segments = [Segment(0, self.files.size)] if is_whole else self._segments
        data = copy.deepcopy(self.schema.data)
        source = Reader(
            replace(self.schema, data=data),
            self.files,
            self.format,
            self.plan,
            self.mode,
            self.shard,
            segments,
        )
        source._mixed_into = mixed
        source._are_stages_started = True
        source._tables = [] if index else mixed._tables
        source._source_index = index
        if index:
            data.num_epochs = 0
            # A small source may be passed over several times for one batch.
            data.cache |= sum(each.stop - each.start for each in source._ranges) < SPLIT_BYTES // 16
        return source

    def scan(
        self,
        plan: Plan | None = None,
        *,
        all_shards: bool = False,
        observe: Callable[[Decoded], Any] | None = None,
        on_broken_file: Callable[[DataError], object] | None = None,
        ahead: int = 0,
    ) -> Generator[Decoded, None, None]:
        """Each split's block with its records, once and in file order. Bad rows are listed, not judged.

        Args:
            plan: what to decode, by default the reader's own plan. No stage runs.
            all_shards: read the whole input, and not only this reader's segments.
            observe: runs on the thread that decoded a split. Its result is that block's `observation`.
            on_broken_file: takes a file's first fault, and the scan goes on with the next file. It also
                takes the error for a key that no record has. By default these are raised.
            ahead: how many splits may be under way at once, by default enough to fill the cores.

        Raises:
            NoRowsError: at the end, if the whole input was read and has no record.
        """
        plan = plan or self.plan.rows
        ranges = self.files.ranges() if all_shards else self._ranges
        are_keys_checked = False
        with contextlib.closing(self._scan(plan, ranges, observe, on_broken_file, ahead)) as blocks:
            for decoded in blocks:
                if decoded.rows_read and not are_keys_checked:
                    are_keys_checked = True
                    self._check_keys(decoded, plan, on_broken_file or _raise)
                yield decoded

    @cached_property
    def joins(self) -> list[Join]:
        """Those that its own plan and its filters need."""
        return replace(self.plan.rows, filters=self.filters).joins

    @cached_property
    def vocabulary_matches(self) -> VocabularyMatches:
        """Of the blocks that `batches` has decoded. A caller of `scan` may show it others."""
        if self._mixed_into:
            return self._mixed_into.vocabulary_matches
        return VocabularyMatches(self.plan.rows.steps if self.mode == TRAIN else ())

    def unmatched_vocabularies(self) -> list[str]:
        """The error for each that no training row matches. It reads on if the blocks so far leave a doubt."""
        return self.vocabulary_matches.search(self.plan.rows, (self._mixed_into or self)._search)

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

    def _split_reader(self, plan: Plan, use_graph: bool = False, is_shuffled: bool = False) -> SplitReader:
        plan = replace(plan, filters=self.filters)
        if self.schema.data.HasField("unnest") and self.mode != PREDICT:
            decoder: Decoder = UnnestingDecoder(plan, Unnest(self.schema, self.mode), use_graph, is_shuffled)
        else:
            decoder = Decoder(plan, use_graph, is_shuffled)
        plan = decoder.plan
        splitter = self.format(plan.fields, self.mode == PREDICT)
        declared = self.schema.rules.fields
        fields = {name: declared[name] for name in plan.fields if name in declared}
        weight = fields.get(self.schema.data.sample_weight)
        if weight and weight.default is not None and self.mode == EVAL:
            # Weights are often worked out for the training rows alone.
            fields[weight.name] = replace(weight, allow_absent=True)
        absent = AbsentColumns(splitter, list(fields.values()), self.files.files, self.lacked)
        return SplitReader(splitter, decoder, self.files.subset, absent)

    def _search(self, plan: Plan) -> Generator[Decoded, None, None]:
        return self._scan(plan, self.files.ranges())

    def _check_keys(self, first: Decoded, plan: Plan, on_fault: Callable[[DataError], object]) -> None:
        try:
            faults = [*map(DataError, unmatched_keys(first, plan, self._search))]
            if self.mode != PREDICT and not faults:
                faults += map(DataError, unmatched_tables(plan, (self._mixed_into or self)._search))
        except DataError as error:
            faults = [error]
        for fault in faults:
            on_fault(fault)

    def _check_first_block(self, first: Decoded) -> None:
        self._check_keys(first, self.plan.rows, _raise)
        # If all its rows are bad, their own error says more.
        if first.block.rows or Policy.of(self.schema.data).skips:
            for message in self.unmatched_vocabularies():
                raise DataError(message)

    def _scan(
        self,
        plan: Plan,
        ranges: Sequence[FileRange],
        observe: Callable[[Decoded], Any] | None = None,
        on_broken_file: Callable[[DataError], object] | None = None,
        ahead: int = 0,
    ) -> Generator[Decoded, None, None]:
        splits = self._split_reader(plan)
        has_rows = False
        has_faults = False
        dropped: Counter[str] = Counter()
        with Pool(self._threads) as pool:
            for outcome in scanned(splits, ranges, observe, pool, ahead or pool.threads + 1):
                if isinstance(outcome, DataError):
                    has_faults = True
                    (on_broken_file or _raise)(outcome)
                    continue
                has_rows = has_rows or outcome.rows_read > 0
                dropped.update(outcome.dropped)
                yield outcome
        if not has_rows and not has_faults and self._covers_the_input(ranges):
            raise self._no_rows_error(Counts(dropped=dropped))

    def _batches(
        self, start: Position, finish: Callable[[Batch], T], joined: int
    ) -> Generator[T, None, None]:
        def completed(batch: Batch) -> T:
            block = batch.block
            for stage in self.plan.stages:
                block = stage.complete(block, (self.shard[0], batch.position.batches))
            return finish(batch if block is batch.block else Batch(block, batch.position, batch.is_view))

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

    def _covers_the_input(self, ranges: Sequence[FileRange]) -> bool:
        return sum(each.stop - each.start for each in ranges) == self.files.size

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

    def _no_rows_error(self, counts: Counts) -> DataError:
        reasons = [
            f"{each.subject} dropped {counts.dropped[each.subject]:,}, which fail {each.text}."
            for each in self.filters
            if counts.dropped[each.subject]
        ]
        if empty := counts.dropped[UNNEST]:
            reasons.append(f"unnest dropped {empty:,}, whose lists are empty.")
        if counts.rows:
            reasons.append(f"All {counts.rows:,}{' others' if reasons else ''} were bad ({counts.causes()}).")
        elif reasons:
            reasons.append("Check its values against the data, with their case and units.")
        return self.files.no_rows_error(" ".join(reasons)) if reasons else self.files.no_rows_error()


def _raise(error: DataError) -> None:
    raise error

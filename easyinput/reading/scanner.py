"""`Scanner`: the half of a `Reader` that decodes its files in order, and checks what they hold."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from easyinput.config.row_checks import UNNEST
from easyinput.errors import ConfigError, DataError
from easyinput.reading.absent_columns import AbsentColumns, Lacked
from easyinput.reading.bad_rows import Counts, Policy
from easyinput.reading.batching import Batcher, BatchPlan
from easyinput.reading.candidates import Unnest
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.join_matches import unmatched_tables
from easyinput.reading.matching import VocabularyMatches, unmatched_keys
from easyinput.reading.parallel import Pool, cores
from easyinput.reading.plan import Plan
from easyinput.reading.scanning import scanned
from easyinput.reading.split_reader import SplitReader
from easyinput.reading.splits import FileRange, Format
from easyinput.reading.unnesting import UnnestingDecoder
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema


class Scanner:
    """Decodes a shard's files with any plan. Its arguments are those of `Reader`."""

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
        self.lacked: Lacked = {}
        """Of the files that have been read so far."""
        self.format = file_format
        self._threads = schema.data.num_parallel_calls or cores()
        self.segments = segments
        if self.plan.batcher.counts_records:
            self._ranges = files.ranges()
        else:
            self._ranges = files.ranges([files.segment_of(shard)] if segments is None else segments, shard[1])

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

    def search(self, plan: Plan) -> Generator[Decoded, None, None]:
        """A scan of the whole input without the checks of its first block, which themselves use it."""
        return self._scan(plan, self.files.ranges())

    @cached_property
    def vocabulary_matches(self) -> VocabularyMatches:
        """Of the blocks that `batches` has decoded. A caller of `scan` may show it others."""
        return VocabularyMatches(self.plan.rows.steps if self.mode == TRAIN else ())

    def unmatched_vocabularies(self) -> list[str]:
        """The error for each that no training row matches. It reads on if the blocks so far leave a doubt."""
        return self.vocabulary_matches.search(self.plan.rows, self._search_all_sources)

    def _search_all_sources(self, plan: Plan) -> Generator[Decoded, None, None]:
        return self.search(plan)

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

    def _check_keys(self, first: Decoded, plan: Plan, on_fault: Callable[[DataError], object]) -> None:
        try:
            faults = [*map(DataError, unmatched_keys(first, plan, self.search))]
            if self.mode != PREDICT and not faults:
                faults += map(DataError, unmatched_tables(plan, self._search_all_sources))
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

    def _covers_the_input(self, ranges: Sequence[FileRange]) -> bool:
        return sum(each.stop - each.start for each in ranges) == self.files.size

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

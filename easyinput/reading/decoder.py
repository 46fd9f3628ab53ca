"""From a split's records to a block of finished rows, with the bad ones set aside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.columns import Block, Column, Text
from easyinput.config.formulas import Formula
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.problems import Finding
from easyinput.decode.source import BadRow, NamedSource, Raw, Records, RecordsInMemory, Source
from easyinput.decode.taken_source import TakenSource
from easyinput.reading.coded_features import by_dictionaries, codable_steps
from easyinput.reading.files import DataFile
from easyinput.reading.held_blocks import TakenBlock
from easyinput.reading.plan import Plan, Slots, by_step, slots_of

_RELEASED = RecordsInMemory(NamedSource({}), 0, "a row")
# With a smaller share of the rows wanted, copying their cells costs less than computing the others' features.
_TAKEN_FIRST_BELOW = 0.5


@dataclass(frozen=True)
class Decoded:
    """The block that one split gave. Each record is a row of it, a bad row, or was dropped unchecked."""

    block: Block
    records: Records
    bad_rows: list[BadRow] = field(default_factory=list)
    kept_rows: np.ndarray | None = None
    """The rows of `records.source` that are in the block. None if all are."""
    observation: Any = None
    """What the `observe` function of a scan made of it."""
    absent_keys: Sequence[str] = ()
    """The names of `records.absent_keys`, which outlast the records."""
    dropped: Mapping[str, int] = field(default_factory=dict)
    """By option, how many rows each filter dropped."""
    file: DataFile | None = None
    """In a scan, the file of the split."""

    @property
    def rows_read(self) -> int:
        """Good and bad, without the dropped ones."""
        return self.block.rows + len(self.bad_rows)

    @cached_property
    def source_rows(self) -> np.ndarray:
        """For each row of the block, its row in `records.source`."""
        return np.arange(self.block.rows) if self.kept_rows is None else self.kept_rows

    @cached_property
    def record_of_row(self) -> np.ndarray:
        """For each row of the block, its record's index within the split."""
        return _record_numbers(self.records)[self.source_rows]

    def place(self, row: int) -> str:
        """Where a row of the block lies in its file. May be slow: only messages need it."""
        return self.records.place(int(self.record_of_row[row]))

    def without_records(self) -> Decoded:
        """Frees the file's bytes, unless a message about a bad row needs them."""
        return self if self.bad_rows else replace(self, records=_RELEASED, kept_rows=None)


class Decoder:
    """Runs a plan on records, with the compiled backend or in a graph. Safe to call from several threads.

    Args:
        is_shuffled: whether its blocks go to a shuffle window, which takes ids as NARROW_ID.
    """

    def __init__(self, plan: Plan, use_graph: bool = False, is_shuffled: bool = False) -> None:
        self.plan = plan
        plan.load_tables()
        # A plugin may compute with ids, and so needs all their 64 bits.
        self._narrow_ids = is_shuffled and not any(map(is_plugin, map(type, plan.steps)))
        self._is_shuffled = is_shuffled
        self._use_graph = use_graph
        self._codable_steps = codable_steps(plan)
        self._graph_steps = {step for step in plan.steps if step.computes_in_tensorflow}
        if use_graph or self._graph_steps:
            from easyinput.reading.graph_decoder import GraphDecoder

            self._graphs = GraphDecoder(plan)

    def __call__(self, records: Records, chosen: np.ndarray | None = None) -> Decoded:
        """`chosen` marks the records to read. The others are dropped, whatever is wrong with them."""
        if self._use_graph:
            slots, findings, passing = self._graphs.decode(records)
        else:
            findings, passing = self._passing(records.source)
        chosen_rows = None if chosen is None else chosen[_record_numbers(records)]
        wanted, dropped = _wanted_rows(self.plan.filters, passing, chosen_rows)
        computed = None
        if not self._use_graph:
            if wanted is not None and np.count_nonzero(wanted) < _TAKEN_FIRST_BELOW * records.rows:
                computed = np.flatnonzero(wanted)
            slots, later = self._compiled(records.source, computed)
            findings += later
        block = Block(records.rows if computed is None else len(computed), slots)
        bad_rows = [row for row in records.malformed if chosen is None or chosen[row.record]]
        if findings:
            wanted = np.ones(records.rows, bool) if wanted is None else wanted.copy()
            bad_rows = sorted(bad_rows + _bad_rows(records, findings, wanted), key=lambda row: row.record)
        kept_rows = None if wanted is None or wanted.all() else np.flatnonzero(wanted)
        if kept_rows is not None and len(kept_rows) < block.rows:
            rows = kept_rows if computed is None else np.searchsorted(computed, kept_rows)
            is_mostly_kept = len(rows) >= _TAKEN_FIRST_BELOW * block.rows
            block = TakenBlock(block, rows) if self._is_shuffled and is_mostly_kept else block.take(rows)
        absent_keys = records.absent_keys.names if records.absent_keys else ()
        return Decoded(block, records, bad_rows, kept_rows, absent_keys=absent_keys, dropped=dropped)

    def bytes_of_rows(self, source: Source) -> np.ndarray | int:
        """About what each row of the source will decode to."""
        return self.plan.bytes_of_rows(source)

    def empty_block(self) -> Block:
        """Shows the type of every column before a file is opened."""
        source = NamedSource(dict.fromkeys(self.plan.fields, Raw(Column(Text.of([])))))
        return Block(0, self._compiled(source)[0])

    def _passing(self, source: Source) -> tuple[list[Finding], list[np.ndarray]]:
        if not self.plan.filters:
            return [], []
        ops = CompiledBackend()
        with np.errstate(all="ignore"):
            return ops.findings, self.plan.passing(ops, source)

    def _compiled(self, source: Source, rows: np.ndarray | None = None) -> tuple[Slots, list[Finding]]:
        """The slots of those rows alone, by default all. Findings name the rows of `source`."""
        if rows is not None:
            slots, findings = self._compiled(TakenSource(source, rows))
            return slots, [replace(finding, rows=rows[finding.rows]) for finding in findings]
        ops = CompiledBackend(self._narrow_ids)
        # A result that overflows is rejected with its row, so NumPy's warning would only add noise.
        with np.errstate(all="ignore"):
            coded = {
                step: finished
                for step in self._codable_steps
                if (finished := by_dictionaries(self.plan, step, source, self._narrow_ids))
            }
            read: dict[Any, Column] = self.plan.read(ops, source, without=coded)
            for_graph = {slot: read.pop(slot) for slot in list(read) if slot.step in self._graph_steps}
            slots = self.plan.compute(ops, read)
        if not for_graph and not coded:
            return slots, ops.findings
        computed, findings = self._graphs.compute(for_graph) if for_graph else ({}, [])
        columns = by_step(slots | computed) | coded
        in_order: Slots = {}
        for step in self.plan.steps:
            in_order.update(slots_of(step, columns.get(step, {})))
        return in_order, ops.findings + findings


def _record_numbers(records: Records) -> np.ndarray:
    return np.arange(records.rows) if records.record_of_row is None else records.record_of_row


def _wanted_rows(
    filters: Sequence[Formula], passing: Sequence[np.ndarray], chosen: np.ndarray | None
) -> tuple[np.ndarray | None, dict[str, int]]:
    """Marks the chosen rows that pass all filters, and counts those that each filter is the first to drop."""
    wanted = chosen
    dropped = {}
    for condition, passes in zip(filters, passing, strict=True):
        before = len(passes) if wanted is None else np.count_nonzero(wanted)
        wanted = passes if wanted is None else wanted & passes
        dropped[condition.subject] = int(before - np.count_nonzero(wanted))
    return wanted, dropped


def _bad_rows(records: Records, findings: list[Finding], is_good: np.ndarray) -> list[BadRow]:
    """The first finding of each row that `is_good` marks. Those rows lose their mark."""
    record_of_row = _record_numbers(records)
    bad_rows = []
    for finding in findings:
        rows, firsts = np.unique(finding.rows, return_index=True)
        bad_rows += [_bad_row(finding, index, record_of_row) for index in firsts[is_good[rows]]]
        is_good[rows] = False
    return bad_rows


def _bad_row(finding: Finding, index: int, record_of_row: np.ndarray) -> BadRow:
    return BadRow(int(record_of_row[finding.rows[index]]), finding.problem.cause, finding.message(index))

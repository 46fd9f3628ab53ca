"""`unnest`: records that hold parallel lists, as a record for each item of those lists."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from easyinput.columns import (
    Array,
    Column,
    Text,
    concat_rows,
    dtype_name,
    ranges,
    slice_rows,
    splits_of,
    take_rows,
)
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.source import BadRow, ExtendedSource, Raw, Records, Source
from easyinput.decode.taken_source import TakenSource
from easyinput.reading.record_parts import parts_of
from easyinput.schema import EVAL, Schema


class Unnest:
    """Splits the fields of `data_config.unnest` into their items.

    Args:
        among: the fields that the records hold, if they may lack some.
    """

    def __init__(self, schema: Schema, mode: str, among: Collection[str] | None = None) -> None:
        data = schema.data
        self.fields = [name for name in data.unnest.fields if among is None or name in among]
        self._separator = data.unnest.separator
        self._max_rows = data.unnest.max_rows
        declared = {field.input_name: field for field in data.input_fields if field.input_name in self.fields}
        self._may_be_absent = {
            name for name, each in declared.items() if each.default_val or each.allow_absent
        }
        # A default is for each item, so it must not stand in for a whole list.
        as_lists = {
            name: replace(
                schema.rules.fields[name],
                default=None,
                bracketed=field.bracketed if field.HasField("bracketed") else None,
            )
            for name, field in declared.items()
        }
        self._rules = replace(schema.rules, fields=as_lists)
        # A record that gives no rows must not shift the candidate lists after it.
        self._rows_of_a_fault = (mode == EVAL and data.candidate_lists.size) or 1

    def rough_counts(self, source: Source) -> np.ndarray:
        """For each row, the number of its candidates if it is good, from as few fields as will tell."""
        reader = FieldReader(CompiledBackend(), source, self._rules)
        counts = self._lists(reader, self.fields[0]).column.lengths
        for name in self.fields[1:]:
            if not counts.all():
                counts = np.maximum(counts, self._lists(reader, name).column.lengths)
        return np.where(counts > self._max_rows, 1, np.maximum(counts, 1))

    def in_parts(self, records: Records, rows: int) -> Iterable[Records]:
        """The candidates, about that many at a time. Without fields to unnest, the records as they are."""
        if not self.fields:
            return [records]
        return map(self.candidates, parts_of(records, self.rough_counts(records.source), rows))

    def candidates(self, records: Records) -> Candidates:
        ops = CompiledBackend()
        reader = FieldReader(ops, records.source, self._rules)
        lists = {name: self._lists(reader, name) for name in self.fields}
        lengths = {name: raw.column.lengths for name, raw in lists.items()}
        counts = np.maximum.reduce(list(lengths.values()))
        faults: dict[int, BadRow] = {}
        for finding in ops.findings:
            for index, row in enumerate(finding.rows.tolist()):
                faults.setdefault(row, BadRow(row, finding.problem.cause, finding.message(index)))
        for fault in self._length_faults(records.source, lengths, counts):
            faults.setdefault(fault.record, fault)
        counts[list(faults)] = 0
        items = {name: _items(raw, counts) for name, raw in lists.items()}
        return Candidates(records, items, counts, faults, self._rows_of_a_fault)

    def _lists(self, reader: FieldReader, name: str) -> Raw:
        raw = reader.source.field(name)
        if _is_native(raw):
            return raw
        return Raw(read_lists(reader, name, self._separator, keep_empty=True))

    def _length_faults(
        self, source: Source, lengths: Mapping[str, np.ndarray], counts: np.ndarray
    ) -> Iterator[BadRow]:
        for row in np.flatnonzero(counts > self._max_rows).tolist():
            name = next(name for name in lengths if lengths[name][row] == counts[row])
            problem = (
                f"has {counts[row]:,} items, over unnest.max_rows ({self._max_rows:,}). Raise that limit."
            )
            yield BadRow(row, "too many items", f'field "{name}": {problem}')
        is_unequal = np.zeros(len(counts), bool)
        for name, own in lengths.items():
            # A list of one missing item is written as an empty cell.
            is_text = not _is_native(source.field(name)) and not self._rules.fields[name].bracketed
            may_be_empty = (name in self._may_be_absent) | (is_text & (counts == 1))
            is_unequal |= (own != counts) & ~(may_be_empty & (own == 0))
        for row in np.flatnonzero(is_unequal).tolist():
            sizes = ", ".join(f'"{name}" has {own[row]:,}' for name, own in lengths.items())
            message = (
                f"unnest needs lists of one length, but {sizes}. Check the record, and unnest.separator."
            )
            yield BadRow(row, "lists of unequal length", message, int(counts[row]))


class Candidates(Records):
    """A record for each item of the good requests, and a malformed one for each of the others.

    Args:
        requests: the records as the file has them.
        items: the unnested fields.
        counts: for each row of `requests`, the number of its candidates.
        faults: by row of `requests`, why it gives none.
        rows_of_a_fault: how many malformed records stand for a bad request.
    """

    def __init__(
        self,
        requests: Records,
        items: Mapping[str, Raw],
        counts: np.ndarray,
        faults: Mapping[int, BadRow],
        rows_of_a_fault: int,
    ) -> None:
        self.requests = requests
        self.request_rows = np.repeat(np.arange(requests.rows), counts)
        """For each row, the row of `requests.source` that it came from."""
        source = ExtendedSource(TakenSource(requests.source, self.request_rows), items)
        super().__init__(source, len(self.request_rows), absent_keys=requests.absent_keys)
        numbers = np.arange(requests.rows) if requests.record_of_row is None else requests.record_of_row
        self.sizes = np.zeros(requests.record_count, np.int64)
        """For each request, how many records stand for it here."""
        self.sizes[numbers] = counts
        bad = [
            *requests.malformed,
            *(replace(each, record=int(numbers[row])) for row, each in faults.items()),
        ]
        self.sizes[[each.record for each in bad]] = rows_of_a_fault
        self._firsts = splits_of(self.sizes)
        self.fault_rows = {
            int(self._firsts[numbers[row]]) + n: row for row in faults for n in range(rows_of_a_fault)
        }
        """For each record that is malformed for its lists, the row of `requests.source`."""
        if bad:
            self.record_of_row = ranges(self._firsts[numbers], counts).values
            self.malformed = [
                replace(
                    each, record=int(self._firsts[each.record]) + n, rows=max(each.rows // rows_of_a_fault, 1)
                )
                for each in sorted(bad, key=lambda each: each.record)
                for n in range(rows_of_a_fault)
            ]

    def request_of(self, record: Array) -> Array:
        """The record of `requests` behind one of these, or behind each of several."""
        return np.searchsorted(self._firsts, record, side="right") - 1

    def place(self, record: int) -> str:
        return self.requests.place(int(self.request_of(record)))

    def content(self, record: int) -> bytes:
        return self.requests.content(int(self.request_of(record)))

    def hint(self, record: int) -> str:
        return self.requests.hint(int(self.request_of(record)))

    def stored_record(self, record: int) -> int:
        return int(self.request_of(record))


def _is_native(raw: Raw) -> bool:
    """Whether the file holds the lists as lists, and no cell needs splitting."""
    may_be_joined = raw.joined and len(raw.column.splits) == 1 and isinstance(raw.column.values, Text)
    return bool(raw.column.splits) and not may_be_joined


def _items(lists: Raw, counts: np.ndarray) -> Raw:
    """That many items of each list. An empty list gives missing ones."""
    column = lists.column
    if np.array_equal(column.lengths, counts):
        return Raw(column.inner, lists.missing, lists.joined)
    index = ranges(column.starts, counts).values
    index[np.repeat(column.lengths == 0, counts)] = column.splits[0][-1]
    items = take_rows(_with_a_blank(column.inner), index)
    if isinstance(column.values, Text):
        return Raw(items, joined=lists.joined)
    missing = np.zeros(len(column.values), bool) if lists.missing is None else lists.missing
    present = take_rows(_with_a_blank(column.inner.with_values(~missing)), index)
    return Raw(items, ~present.values, lists.joined)


def _with_a_blank(items: Column) -> Column:
    """With one more at the end: 0, false, "" or an empty list."""
    if items.splits:
        return concat_rows([items, slice_rows(items.inner, 0, 0).grouped(np.zeros(2, np.int64))])
    return concat_rows([items, Column(CompiledBackend().zero(dtype_name(items.values)))])

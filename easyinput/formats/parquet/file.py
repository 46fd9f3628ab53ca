"""A Parquet file as runs of splits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import pyarrow as pa

from easyinput.decode.source import Records
from easyinput.errors import DataError, suggestion
from easyinput.formats.arrow_columns import is_list, is_vector
from easyinput.formats.column_names import no_such_key
from easyinput.formats.faults import row_messages, set_aside
from easyinput.formats.field_uses import FieldUse, field_uses
from easyinput.formats.nesting import Member, find_members, member_types
from easyinput.formats.parquet.chunks import Leaf
from easyinput.formats.parquet.footer import Footer
from easyinput.formats.parquet.records import ParquetRecords, ParquetSource
from easyinput.formats.parquet.row_group import Arrays, RowGroup, Selection
from easyinput.formats.prepared_rules import record_of, refuse_other_rules
from easyinput.formats.vectors import dense_lists
from easyinput.reading.files import DataFile
from easyinput.reading.parallel import InTurn, Ticket
from easyinput.reading.runs import CountedRun, Length
from easyinput.reading.splits import (
    IF_ABSENT,
    SPLIT_BYTES,
    FileRange,
    FileSplitter,
    OpenFile,
    Run,
    Split,
    sections,
)
from easyinput.schema import Schema

# About what a value takes in a line of text.
_VALUE_BYTES = 4
_VALUES_PER_SPLIT = SPLIT_BYTES // _VALUE_BYTES
_MANY_COLUMNS = 16
# How many times that a split of a wide table may have.
_WIDEST = 4
# How many times that a row group may have and stay whole, if it has too few rows for two splits.
_WIDEST_WHOLE = 6
_MOST_PARSED_FOOTERS = 8


class ParquetSplitter(FileSplitter):
    """Reads some fields of the Parquet files of one input."""

    matches_by_name = True

    def __init__(self, schema: Schema, fields: Sequence[str]) -> None:
        super().__init__()
        self._ids_as_stored = schema.data.ids_as_stored
        self._uses = field_uses(schema, fields)
        self._rules = record_of(each for each in schema.data.input_fields if each.input_name in self._uses)
        self._columns: _Columns | None = None

    def open(self, file: DataFile) -> OpenFile:
        columns = self._columns
        footer = Footer(file, columns.selection.footer if columns else None)
        refuse_other_rules(file.path, footer.prepared_rules, self._rules)
        # Files mostly share one schema, and matching a wide one takes longer than reading its footer.
        if columns is None or footer.schema is not columns.selection.footer.schema:
            columns = self._columns = _Columns(file, footer, self._uses, self.optional_fields)
        if len(self._opened) >= _MOST_PARSED_FOOTERS:
            footer.compact()
        return ParquetFile(file, footer, columns, self._ids_as_stored)


class _Columns:
    """Where the files of one schema hold the fields. `selection` is of the first such file."""

    def __init__(
        self, file: DataFile, footer: Footer, uses: Mapping[str, FieldUse], optional: Set[str]
    ) -> None:
        self.uses = uses
        self.members = _find_members(file.path, footer.schema, uses, optional)
        self.lacking = [name for name in uses if name not in self.members]
        self.vector_widths = {
            name: uses[name].width for name, each in self.members.items() if is_vector(each.kind)
        }
        self.required_keys = [
            name
            for name, member in self.members.items()
            if member.is_map_value and name not in optional and uses[name].field.default is None
        ]
        members = list(dict.fromkeys(self.members.values()))
        self.selection = _select(file, footer, members, sum(self.vector_widths.values()))


class ParquetFile:
    """One file whose footer has been read. Each row group is a run, or several if shuffling needs more."""

    def __init__(self, file: DataFile, footer: Footer, columns: _Columns, ids_as_stored: bool) -> None:
        self._file = file
        self._footer = footer
        self._columns = columns
        self._ids_as_stored = ids_as_stored
        self._selection = replace(columns.selection, file=file, footer=footer)
        footer.check_empty_groups(self._selection.leaves)

    def runs(self, file_range: FileRange) -> list[Run]:
        start, stop = file_range.portion(self._footer.rows)
        groups = self._footer.groups
        if any(
            each.num_rows > 1.5 * (stop - start) and each.total_byte_size > SPLIT_BYTES for each in groups
        ):
            file_range.note_unsplittable("a Parquet row group", "Write smaller row groups")
        runs: list[Run] = []
        values_per_row = 0.0
        for index, (first, last) in enumerate(
            pairwise(accumulate((each.num_rows for each in groups), initial=0))
        ):
            if rows := range(max(start, first) - first, min(stop, last) - first):
                group = RowGroup(self._selection, index)
                edges = functools.partial(self._edges, group, rows, file_range)
                count = round(file_range.least_runs * len(rows) / (stop - start))
                if count > 1:
                    runs += [
                        CountedRun(
                            self._splits(group, first, part.copy), Length(len(part) - 1, is_exact=True)
                        )
                        for part in sections(edges(), count)
                    ]
                else:
                    # The first group stands for the others, whose metadata is not read yet.
                    values_per_row = values_per_row or group.size() / group.rows
                    count = self._split_count(group.rows, group.rows * values_per_row, file_range)
                    length = Length(math.ceil(count * len(rows) / group.rows), is_exact=False)
                    runs.append(CountedRun(self._splits(group, first, edges), length))
        return runs

    def _split_count(self, rows: int, values: float, file_range: FileRange) -> int:
        """Of a whole row group, which has that many rows and values."""
        columns = len(self._selection.leaves)
        usual = _VALUES_PER_SPLIT * (file_range.split_scale if columns >= _MANY_COLUMNS else 1)
        wanted = columns * file_range.least_rows
        if wanted <= usual:
            return math.ceil(values / usual)
        # Between two of its splits, a row group holds more memory than their blocks do.
        if rows < 2 * file_range.least_rows and values <= _WIDEST_WHOLE * _VALUES_PER_SPLIT:
            return 1
        return math.ceil(values / min(wanted, _WIDEST * _VALUES_PER_SPLIT))

    def _edges(self, group: RowGroup, rows: range, file_range: FileRange) -> list[int]:
        """Where the splits of those rows start, and where the last one ends."""
        step = -(-group.rows // self._split_count(group.rows, group.size(), file_range))
        return [rows.start, *range((rows.start // step + 1) * step, rows.stop, step), rows.stop]

    def _splits(
        self, group: RowGroup, first_row: int, find_edges: Callable[[], list[int]]
    ) -> Iterator[Split]:
        """The edges are found only once the run starts, since that reads the metadata of every column."""
        edges = find_edges()
        batches = InTurn(group.read(edges), len(edges) - 1)
        for start, stop in pairwise(edges):
            content_bytes = _VALUE_BYTES * group.size() * (stop - start) // group.rows
            rows = range(first_row + start, first_row + stop)
            yield functools.partial(self._records, batches.ticket(), rows, content_bytes)

    def _records(self, ticket: Ticket[Arrays], rows: range, content_bytes: int) -> Records:
        batch = ticket.redeem() or {}
        path = self._file.path
        if len(batch) < len(self._selection.members):
            raise DataError(f"{path}: has fewer rows than its footer says. Write the file again.")
        stored = {name: batch[member] for name, member in self._columns.members.items()}
        arrays = dict(stored)
        faults = {}
        for name, width in self._columns.vector_widths.items():
            arrays[name], faults[name] = dense_lists(stored[name], width)
        source = ParquetSource(arrays, self._columns.uses, self._ids_as_stored)
        records = ParquetRecords(stored, source, rows, path, content_bytes)
        records.lacking = self._columns.lacking
        if absent := [name for name in self._columns.required_keys if _is_all_null(arrays[name])]:
            records.absent_keys = _AbsentMapKeys(absent, path)
        set_aside(records, {"bad value": row_messages(faults)})
        return records


@dataclass
class _AbsentMapKeys:
    """The fields that are keys of maps, and for which the rows of one split have no value."""

    names: Sequence[str]
    path: str

    def messages(self) -> dict[str, str]:
        return {name: no_such_key(self.path, name, set(), self.names) for name in self.names}


def _is_all_null(array: pa.Array) -> bool:
    while is_list(array.type):
        array = array.flatten()
    return bool(array.null_count == len(array))


def _select(file: DataFile, footer: Footer, members: Sequence[Member], vector_values: int) -> Selection:
    leaves = sorted({leaf for member in members for leaf in member.leaves})
    own = {}
    for member in members:
        at = member.leaves[0]
        if len(member.leaves) == 1 and (leaf := Leaf.of(member.kind, footer.leaves[at])):
            own[at] = member, replace(leaf, null_levels=member.null_levels)
    return Selection(file, footer, members, leaves, own, vector_values)


def _find_members(
    path: str, schema: pa.Schema, uses: Mapping[str, FieldUse], optional: Set[str]
) -> dict[str, Member]:
    members = find_members(schema, list(uses), path)
    for name, use in uses.items():
        if name in members:
            use.check_type(members[name].kind, path)
        elif name not in optional:
            others = member_types(schema).keys() - uses.keys()
            raise DataError(f'{path}: there is no column "{name}". {suggestion(name, others)} {IF_ABSENT}')
    return members

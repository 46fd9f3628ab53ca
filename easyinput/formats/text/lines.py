"""Lines of text as records, and their cells as fields."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from easyinput.columns import Array, Column, Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.instructions import TakeColumns
from easyinput.decode.problems import shown
from easyinput.decode.source import BadRow, Raw, Records, Source
from easyinput.decode.tracing import applied
from easyinput.formats import streams
from easyinput.formats.text.file import Lines
from easyinput.kernels import csv as kernels
from easyinput.kernels import survey as survey_kernels

_NOT_UTF8 = (
    'is not UTF-8. Set encoding to that of the file, such as "cp1252", or to "bytes" to keep the bytes as'
    " they are."
)


class Survey(NamedTuple):
    """What one look at the bytes of a split shows."""

    breaks: int
    quotes: int
    has_spaces: bool
    """White space other than line breaks and a separator of one byte."""
    has_high_bytes: bool

    @classmethod
    def of(cls, data: np.ndarray, separator: str) -> Survey:
        mark = separator.encode()
        return cls(*survey_kernels.survey(data, mark[0] if len(mark) == 1 else ord("\n")))


class CellSource(Source):
    """A matrix of cells, with a column for each field."""

    def __init__(self, cells: Text, positions: Mapping[str, int], has_spaces: bool = True) -> None:
        self.cells = cells
        self.positions = positions
        self._has_spaces = has_spaces

    def field(self, name: str) -> Raw:
        return Raw(Column(self.column(self.positions[name])))

    def matrix(self, names: Sequence[str]) -> Raw:
        [cells] = applied(TakeColumns(tuple(self.positions[name] for name in names)), self.cells)
        return Raw(Column(cells))

    def column(self, position: int) -> Text:
        return applied(TakeColumns((position,)), self.cells)[0].reshape([-1])

    def has_no_spaces(self, text: Array) -> bool:
        return not self._has_spaces and text.data is self.cells.data

    def without(self, rows: Sequence[int]) -> CellSource:
        cells = Text(self.cells.data, np.delete(self.cells.spans, rows, axis=0))
        return CellSource(cells, self.positions, self._has_spaces)


class TextRecords(Records):
    """Records that are lines of a text file. `source` has a row for each that is not among `faults`."""

    def __init__(
        self, lines: Lines, records: Text, source: Source, faults: Sequence[BadRow], longest: int
    ) -> None:
        super().__init__(source, len(records) - len(faults), list(faults))
        self._lines = lines
        self._records = records
        self._counted: tuple[int, int] | None = None
        if faults:
            self.record_of_row = np.delete(np.arange(len(records)), [fault.record for fault in faults])
        if len(lines.data) > longest and records.lengths.max(initial=0) > longest:
            raise streams.too_long(self.place(int(np.argmax(records.lengths > longest))), longest)

    def place(self, record: int) -> str:
        start = int(self._records[record : record + 1].starts[0])
        # Callers mostly go forward, so counting resumes from the last place.
        if self._counted and self._counted[0] <= start:
            offset, line = self._counted
        else:
            offset = 0
            line = self._lines.lines_before()
        self._counted = start, line + kernels.count_lines(self._lines.data[offset:start], False)
        return f"{self._lines.path}:{self._counted[1] + 1}"

    def content(self, record: int) -> bytes:
        return self._records[record : record + 1].tolist()[0]

    def content_bytes(self) -> int:
        return len(self._lines.data)

    def addresses(self) -> np.ndarray:
        return self._lines.offset + self._records.starts


class LineRecords(TextRecords):
    """Lines whose cells are the fields.

    Args:
        utf8_fields: the fields whose cells must be UTF-8. By default all.
    """

    source: CellSource

    def __init__(
        self,
        lines: Lines,
        records: Text,
        source: CellSource,
        faults: Sequence[BadRow],
        longest: int,
        utf8_fields: Collection[str] | None = None,
    ) -> None:
        super().__init__(lines, records, source, faults, longest)
        names = [name for name in source.positions if utf8_fields is None or name in utf8_fields]
        if names and not lines.keeps_bytes and not _is_utf8(_as_one_text(lines.data)).all():
            self._reject_other_encodings(names)

    def _record_of(self, row: int) -> int:
        return row if self.record_of_row is None else int(self.record_of_row[row])

    def _reject(self, messages: Mapping[int, str], cause: str) -> None:
        """Makes bad rows of some rows, each of which has its message."""
        if not messages:
            return
        self.malformed += [BadRow(self._record_of(row), cause, text) for row, text in messages.items()]
        self.malformed.sort(key=lambda row: row.record)
        self.record_of_row = np.delete(np.arange(len(self._records)), [row.record for row in self.malformed])
        self.source = self.source.without(list(messages))
        self.rows -= len(messages)

    def _reject_other_encodings(self, names: Sequence[str]) -> None:
        cells = self.source.matrix(names).column.values
        is_utf8 = _is_utf8(cells)
        rows = np.flatnonzero(~is_utf8.all(axis=1))
        columns = is_utf8[rows].argmin(axis=1)
        found = zip(rows.tolist(), columns.tolist(), cells[rows, columns].tolist(), strict=True)
        messages = {
            row: f'field "{names[column]}": "{shown(cell)}" {_NOT_UTF8}' for row, column, cell in found
        }
        self._reject(messages, "not UTF-8")


class UnquotedLayout:
    """The part of a `TextLayout` that formats without quotes share: every line is a record."""

    has_quoted_breaks = False

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.flatnonzero((data == ord("\n")) | (data == ord("\r"))) + 1])


def filled_lines(data: np.ndarray) -> Text:
    """The lines that are not blank, whichever bytes end them."""
    ops = CompiledBackend()
    lines = _as_one_text(data)
    for ending in ("\n", "\r"):
        lines = ops.split(lines, ending, keep_empty=False).values
    return lines[ops.strip(lines).lengths > 0]


def mark_length(head: bytes) -> int:
    """The bytes of a byte-order mark at the start of a file."""
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def _as_one_text(data: np.ndarray) -> Text:
    return Text(data, np.array([len(data)]))


def _is_utf8(text: Text) -> np.ndarray:
    marks = np.empty(text.shape, bool)
    survey_kernels.mark_utf8(text.data, text.flat, marks.ravel())
    return marks

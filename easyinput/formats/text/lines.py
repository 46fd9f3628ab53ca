"""Lines of text as records, and their cells as fields."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence

import numpy as np

from easyinput.columns import Column, Text, take_columns
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import BadRow, Raw, Records, Source
from easyinput.formats import streams
from easyinput.formats.text.file import Lines
from easyinput.kernels import csv as kernels


class CellSource(Source):
    """A matrix of cells, with a column for each field."""

    def __init__(self, cells: Text, positions: Mapping[str, int]) -> None:
        self._cells = cells
        self._positions = positions

    def field(self, name: str) -> Raw:
        return Raw(Column(self.matrix([name]).column.values.reshape([-1])))

    def matrix(self, names: Sequence[str]) -> Raw:
        spans = take_columns(self._cells.spans, [self._positions[name] for name in names])
        return Raw(Column(Text(self._cells.data, spans)))


class LineRecords(Records):
    """Records that are lines of a text file."""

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

    def addresses(self) -> np.ndarray:
        return self._lines.offset + self._records.starts


class UnquotedLayout:
    """The part of a `TextLayout` that formats without quotes share: every line is a record."""

    has_quoted_breaks = False

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.flatnonzero((data == ord("\n")) | (data == ord("\r"))) + 1])


def filled_lines(data: np.ndarray) -> Text:
    """The lines that are not blank, whichever bytes end them."""
    ops = CompiledBackend()
    lines = Text(data, np.array([len(data)]))
    for ending in ("\n", "\r"):
        lines = ops.split(lines, ending, keep_empty=False).values
    return lines[ops.strip(lines).lengths > 0]


def mark_length(head: bytes) -> int:
    """The bytes of a byte-order mark at the start of a file."""
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0

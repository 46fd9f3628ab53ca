"""The cells of a split of CSV."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from easyinput import buffers
from easyinput.columns import Column, Text, byte_array
from easyinput.decode import problems
from easyinput.decode.source import BadRow, GraphFeed, Records, Source
from easyinput.errors import DataError
from easyinput.formats.text.file import Lines
from easyinput.formats.text.lines import CellSource, LineRecords
from easyinput.kernels import csv as kernels


@dataclass(frozen=True)
class Tokenized:
    """Some CSV, cut into records and cells."""

    records: Text
    widths: np.ndarray
    """The number of cells in each record, or a negative code where its quotes are broken."""
    cells: Text
    """A row for each record of the right width."""


@dataclass(frozen=True)
class Dialect:
    """How a file parts its cells, and the tokenizer for that."""

    separator: str
    trim_spaces: bool = False
    keeps_separator_rows: bool = False

    @cached_property
    def _separator(self) -> np.ndarray:
        return byte_array(self.separator.encode())

    def tokenize(self, data: np.ndarray, width: int, most_records: int | None = None) -> Tokenized:
        size = len(data)
        breaks, quotes = kernels.survey(data)
        count = min(breaks + 1, most_records or size + 1)
        if quotes:
            # The tokenizer writes cells without their doubled quotes after the end of the text.
            with_room = buffers.empty(2 * size, np.uint8)
            with_room[:size] = data
            data = with_room
        cells = buffers.empty((min(count, size // width + 1) + 1, width), np.int64)
        records, widths = np.empty((2, count), np.int64)
        options = self._separator, self.trim_spaces, self.keeps_separator_rows
        count = kernels.tokenize(data, size, *options, width, cells.ravel(), records, widths)
        rows = np.count_nonzero(widths[:count] == width)
        return Tokenized(Text(data, records[:count]), widths[:count], Text(data, cells[:rows]))

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        if len(self._separator) > 1:
            # Half a separator after a closing quote would pass for a broken record.
            text = data.tobytes()
            data = data[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
        starts = np.empty(kernels.survey(data)[0] + 1, np.int64)
        return starts[: kernels.record_starts(data, self._separator, self.trim_spaces, starts[:0], starts)]


@dataclass(frozen=True)
class CsvLayout:
    """How one file holds the fields."""

    dialect: Dialect
    positions: Mapping[str, int]
    width: int
    body: int
    """The offset of the first row, past a byte-order mark and a header."""
    has_header: bool
    has_quoted_breaks: bool
    ends_in_separator: bool = False
    """Whether the last of the `width` cells is no column, and so must be empty."""

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        return self.dialect.boundaries(data)

    def records(self, lines: Lines, longest: int) -> Records:
        return CsvRecords(lines, self, longest)


class CsvRecords(LineRecords):
    """The records of one split of a CSV file."""

    def __init__(self, lines: Lines, layout: CsvLayout, longest: int) -> None:
        tokenized = layout.dialect.tokenize(lines.data, layout.width)
        misfits = []
        if len(tokenized.cells) < len(tokenized.records):
            misfits = np.flatnonzero(tokenized.widths != layout.width).tolist()
        faults = [_fault(record, tokenized.widths[record], layout.width) for record in misfits]
        cells = tokenized.cells
        if layout.ends_in_separator and cells[:, -1].lengths.any():
            filled = cells[:, -1].lengths > 0
            overfull = np.flatnonzero(tokenized.widths == layout.width)[filled].tolist()
            faults += [_fault(record, layout.width, layout.width - 1) for record in overfull]
            cells = cells[~filled]
        super().__init__(lines, tokenized.records, CellSource(cells, layout.positions), faults, longest)
        self._layout = layout
        for record in misfits:
            if tokenized.widths[record] == kernels.UNCLOSED_QUOTE:
                self._refuse_if_divided(record)

    def hint(self, record: int) -> str:
        if record > 0 or not self._lines.is_first or self._layout.has_header:
            return ""
        cells = self.content(0).split(self._layout.dialect.separator.encode())
        if any(cell.lstrip(b'" +-.')[:1].isdigit() for cell in cells):
            return ""
        return "If this line is a header, set with_header: true. If a title, delete it."

    def graph_feed(self, names: Sequence[str]) -> GraphFeed:
        layout = self._layout
        dialect = self._layout.dialect

        def to_source(ops: Any, fed: dict[Hashable, Column]) -> Source:
            from easyinput.decode.graph.csv import LineSource

            lines = fed["lines"].values
            return LineSource(
                ops, lines, dialect.separator, dialect.trim_spaces, layout.positions, layout.width
            )

        lines = self._records if self.record_of_row is None else self._records[self.record_of_row]
        return GraphFeed(
            {"lines": Column(lines)}, to_source, (dialect, tuple(layout.positions.items()), layout.width)
        )

    def _refuse_if_divided(self, record: int) -> None:
        """If the quote closes in the next split, that split starts inside a cell and would be misread."""
        if self._lines.following is not None:
            start = self._records[record : record + 1].starts[0]
            data = np.concatenate([self._lines.data[start:], self._lines.following()])
            if self._layout.dialect.tokenize(data, self._layout.width, 1).widths[0] == self._layout.width:
                raise DataError(
                    f"{self.place(record)}: a quoted cell holds a line break. Set multiline: true."
                )


def _fault(record: int, width: int, expected: int) -> BadRow:
    if width < 0:
        return BadRow(record, "broken quote", problems.BROKEN_QUOTE)
    return BadRow(record, "wrong number of columns", problems.wrong_width(width, expected))

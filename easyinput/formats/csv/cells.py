"""The cells of a split of CSV."""

from __future__ import annotations

import codecs
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyinput.columns import Column, Text, splits_of
from easyinput.decode import problems
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.problems import shown
from easyinput.decode.quotes import IF_QUOTES_ARE_DATA, IF_QUOTES_ARE_ESCAPED, broken_quote
from easyinput.decode.source import BadRow, GraphFeed, Records, Source
from easyinput.decode.vocabulary import Vocabulary
from easyinput.errors import DataError
from easyinput.formats.csv.dialect import Dialect, Tokenized
from easyinput.formats.csv.row_check import RowCheck
from easyinput.formats.csv.traced_cells import TracingTokenizer
from easyinput.formats.text.file import QUOTED_BREAK, Lines
from easyinput.formats.text.lines import CellSource, LineRecords
from easyinput.kernels import csv as kernels
from easyinput.kernels.spans import LENGTH_BITS
from easyinput.protos.dataset_pb2 import DatasetConfig

_CR, _LF = b"\r\n"
_WRONG_WIDTH = "wrong number of columns"


@dataclass(frozen=True)
class CsvLayout:
    """How one file holds the fields."""

    dialect: Dialect
    positions: Mapping[str, int]
    width: int
    names: Sequence[bytes]
    """The columns' names: those of the header, or else the fields."""
    header_length: int
    """The bytes of a line that holds `names`."""
    check: RowCheck
    body: int = 0
    """The offset of the first row, past a byte-order mark and a header."""
    has_header: bool = False
    has_quoted_breaks: bool = False
    ends_in_separator: bool = False
    """Whether the last of the `width` cells is no column, and so must be empty."""
    lacking: Sequence[str] = ()
    """The optional fields that the header does not name."""
    tokenizer: TracingTokenizer | None = None
    """For the splits, in place of the dialect's own."""

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        return self.dialect.boundaries(data)

    def records(self, lines: Lines, longest: int) -> Records:
        return CsvRecords(lines, self, longest)


class CsvRecords(LineRecords):
    """The records of one split of a CSV file."""

    def __init__(self, lines: Lines, layout: CsvLayout, longest: int) -> None:
        dialect = layout.dialect
        table = (layout.tokenizer or dialect).tokenize(lines.data, layout.width)
        if layout.width == 1 and dialect.keeps_empty_rows:
            table = _with_empty_lines(table, lines, layout.has_header)
        misfits = []
        if len(table.cells) < len(table.records):
            misfits = np.flatnonzero(table.widths != layout.width).tolist()
        faults = [_fault(record, table, layout) for record in misfits]
        survey = table.survey
        # A quoted cell may also start or end with a line break, or with a separator that is white space.
        source = CellSource(table.cells, layout.positions, survey.has_spaces or survey.quotes > 0)
        utf8_fields = layout.check.schema.used_fields if survey.has_high_bytes else ()
        super().__init__(lines, table.records, source, faults, longest, utf8_fields)
        self._layout = layout
        self.lacking = layout.lacking
        if survey.quotes:
            self._refuse_unclear_quotes(table)
        if layout.ends_in_separator:
            overfull = np.flatnonzero(self.source.column(layout.width - 1).lengths).tolist()
            message = problems.wrong_width(layout.width, layout.width - 1)
            self._reject(dict.fromkeys(overfull, message), _WRONG_WIDTH)
        if layout.width > 1 and any(layout.names):
            self._reject_headers()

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
            options = dialect.separator, dialect.trim_spaces, dialect.quoting
            return LineSource(ops, lines, *options, layout.positions, layout.width)

        lines = self._records if self.record_of_row is None else self._records[self.record_of_row]
        return GraphFeed(
            {"lines": Column(lines)}, to_source, (dialect, tuple(layout.positions.items()), layout.width)
        )

    def _refuse_unclear_quotes(self, table: Tokenized) -> None:
        data = self._layout.check.schema.data
        if data.input_type == DatasetConfig.CSVInputEx and not data.HasField("quoting"):
            self._refuse_quoted_cells()
        if not data.multiline and not data.HasField("quoting"):
            self._refuse_merged_rows(table)
        for record in np.flatnonzero(table.widths == kernels.UNCLOSED_QUOTE).tolist():
            self._refuse_if_divided(record)

    def _refuse_quoted_cells(self) -> None:
        cells = CompiledBackend().split(self._records, self._layout.dialect.separator, keep_empty=False)
        is_quoted = cells.values.data[cells.values.starts] == ord('"')
        if is_quoted.any():
            record = np.searchsorted(cells.splits[0], is_quoted.argmax(), side="right") - 1
            raise DataError(
                f"{self.place(int(record))}: a cell starts with a quote, which EasyRec's CSVInputEx reads as"
                " data. Set quoting: NONE for that result, or quoting: RFC4180 if quotes enclose cells."
            )

    def _refuse_merged_rows(self, table: Tokenized) -> None:
        """Two stray quotes look like one quoted cell, which holds all the rows between them."""
        layout = self._layout
        records = table.records
        if not table.has_quoted_breaks:
            return
        lines = replace(layout.dialect, quoting=kernels.WITHIN_LINES).tokenize(self._lines.data, layout.width)
        owners = np.searchsorted(records.starts, lines.records.starts, side="right") - 1
        line_counts = np.bincount(owners, minlength=len(records))
        owners = owners[lines.widths == layout.width]

        def is_mostly(row_owners: np.ndarray) -> np.ndarray:
            """Not all, since the rows that were merged may include bad ones."""
            return 4 * np.bincount(row_owners, minlength=len(records)) >= 3 * line_counts

        is_suspect = (is_mostly(owners) & (line_counts > 1))[owners]
        if not is_suspect.any():
            return
        is_row = layout.check.could_be_rows(lines.cells[is_suspect], layout.positions)
        is_merged = is_mostly(owners[is_suspect][is_row]) & (line_counts > 1)
        if is_merged.any():
            record = int(is_merged.argmax())
            raise DataError(
                f"{self.place(record)}: a quote opens a cell of {line_counts[record]:,} lines, which could"
                f" each be a row. {IF_QUOTES_ARE_DATA} If it is one cell, set multiline: true."
            )

    def _refuse_if_divided(self, record: int) -> None:
        """If the quote closes in the next split, that split starts inside a cell and would be misread."""
        if self._lines.following is not None:
            start = self._records[record : record + 1].starts[0]
            data = np.concatenate([self._lines.data[start:], self._lines.following()])
            if self._layout.dialect.tokenize(data, self._layout.width, 1).widths[0] == self._layout.width:
                raise DataError(f"{self.place(record)}: {QUOTED_BREAK}")

    def _reject_headers(self) -> None:
        """Files that were joined into one leave their headers among the rows."""
        names = list(self._layout.names)
        lengths = self._records.lengths - self._layout.header_length
        is_as_long = (lengths == 0) | (lengths == len(codecs.BOM_UTF8))
        rows = np.flatnonzero(is_as_long if self.record_of_row is None else is_as_long[self.record_of_row])
        if not len(rows):
            return
        # Few rows of data end in a column's name. The first cell will not do: it may hold a byte-order mark.
        known = Vocabulary(Text.of(list(dict.fromkeys(filter(None, names)))))
        last = max(at for at, name in enumerate(names) if name)
        messages = {}
        ends_in_name = CompiledBackend().look_up(self.source.column(last)[rows], known) < len(known)
        for row in rows[ends_in_name].tolist():
            found = self.source.cells[row, : len(names)].tolist()
            found[0] = found[0].removeprefix(codecs.BOM_UTF8).strip(b'"')
            if found == names:
                messages[row] = f'field "{shown(names[0])}": the line is a header, and no row. Delete it.'
            elif sorted(found) == sorted(names):
                raise DataError(
                    f"{self.place(self._record_of(row))}: the line is a header with another order of columns."
                    " Put it and the rows below it into a file of their own, and set with_header: true."
                )
        self._reject(messages, "repeated header")


def _with_empty_lines(table: Tokenized, lines: Lines, has_header: bool) -> Tokenized:
    """In a file of one column, an empty line is a row whose cell is empty."""
    data = lines.data
    breaks = np.flatnonzero((data == _CR) | (data == _LF))
    before = data[breaks - 1]
    if len(breaks) and breaks[0] == 0:
        ends_header = lines.is_first and has_header
        before[0] = 0 if ends_header else _CR if lines.follows_cr() else _LF
    empty = breaks[(before == _LF) | ((before == _CR) & (data[breaks] == _CR))]
    starts = table.records.starts
    later_records = np.searchsorted(starts, empty)
    is_outside_quotes = empty >= np.append(0, starts + table.records.lengths)[later_records]
    spans = empty[is_outside_quotes] << LENGTH_BITS
    later_records = later_records[is_outside_quotes]
    later_rows = splits_of(table.widths == 1)[later_records]
    return replace(
        table,
        records=Text(table.records.data, np.insert(table.records.spans, later_records, spans)),
        widths=np.insert(table.widths, later_records, 1),
        cells=Text(table.cells.data, np.insert(table.cells.spans, later_rows, spans[:, None], axis=0)),
    )


def _fault(record: int, table: Tokenized, layout: CsvLayout) -> BadRow:
    quoting = layout.dialect.quoting
    width = table.widths[record]
    if width < 0:
        return BadRow(record, "broken quote", broken_quote(quoting))
    message = problems.wrong_width(width, layout.width)
    [line] = table.records[record : record + 1].tolist()
    if b'"' in line and quoting == kernels.NONE:
        message += " If quotes enclose cells in this file, remove quoting: NONE."
    elif b'"' in line and quoting == kernels.RFC4180:
        message += " " + (IF_QUOTES_ARE_ESCAPED if b'\\"' in line else IF_QUOTES_ARE_DATA)
    return BadRow(record, _WRONG_WIDTH, message)

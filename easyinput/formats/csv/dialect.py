"""How a CSV file parts its cells, and cutting text by that."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from easyinput import buffers
from easyinput.columns import Text, byte_array
from easyinput.formats.text.lines import Survey
from easyinput.kernels import csv as kernels
from easyinput.kernels.cutting import ROOM_FOR_PLACES
from easyinput.kernels.machine import VECTOR
from easyinput.kernels.plain_csv import NOT_PLAIN, tokenize_plain, without_outer_breaks
from easyinput.kernels.text import count_byte

SAMPLED_ROWS = 100
_SAMPLED_BYTES = 32 << 10


@dataclass(frozen=True)
class Tokenized:
    """Some CSV, cut into records and cells."""

    records: Text
    widths: np.ndarray
    """The number of cells in each record, or a negative code where its quotes are broken."""
    cells: Text
    """A row for each record of the right width."""
    survey: Survey
    is_plain: bool = False
    """Whether the tokenizer for plain CSV has cut it."""

    @property
    def has_quoted_breaks(self) -> bool:
        return any(count_byte(self.records.data, self.records.spans, byte) for byte in b"\n\r")


@dataclass(frozen=True)
class Dialect:
    """How a file parts its cells, and the tokenizer for that."""

    separator: str
    trim_spaces: bool = False
    keeps_empty_rows: bool = False
    """Whether a line of only separators is a row."""
    quoting: int = kernels.RFC4180

    @cached_property
    def _separator(self) -> np.ndarray:
        return byte_array(self.separator.encode())

    def tokenize(self, data: np.ndarray, width: int, most_records: int | None = None) -> Tokenized:
        if not most_records and (plain := self._tokenize_plain(data, width)):
            return plain
        size = len(data)
        survey = Survey.of(data, self.separator)
        if self.quoting == kernels.NONE:
            survey = survey._replace(quotes=0)
        count = min(survey.breaks + 1, most_records or size + 1)
        if survey.quotes:
            # The tokenizer writes cells without their escapes after the end of the text.
            with_room = buffers.empty(2 * size, np.uint8)
            with_room[:size] = data
            data = with_room
        cells = buffers.empty((min(count, size // width + 1) + 1, width), np.int64)
        records, widths = np.empty((2, count), np.int64)
        options = self._separator, self.trim_spaces, self.quoting, self.keeps_empty_rows
        count = kernels.tokenize(data, size, *options, width, cells.ravel(), records, widths)
        rows = np.count_nonzero(widths[:count] == width)
        return Tokenized(Text(data, records[:count]), widths[:count], Text(data, cells[:rows]), survey)

    def _tokenize_plain(self, data: np.ndarray, width: int) -> Tokenized | None:
        if len(self._separator) > 1 or width < 2 or len(data) < _SAMPLED_BYTES:
            return None
        cells = buffers.empty(min(likely_lines(data) * width, len(data)) + 2 * VECTOR, np.int64)
        records = np.empty(len(cells) // width, np.int64)
        places = np.empty(ROOM_FOR_PLACES, np.uint32)
        start, stop = without_outer_breaks(data)
        separator = int(self._separator[0])
        rows, has_odd_bytes = tokenize_plain(data[:stop], start, separator, width, places, cells, records)
        if rows == NOT_PLAIN:
            return None
        matrix = cells[: rows * width].reshape(rows, width)
        return self.plain_table(Text(data, matrix), records, has_odd_bytes)

    def plain_table(self, cells: Text, records: np.ndarray, has_odd_bytes: bool) -> Tokenized:
        """From what `tokenize_plain` gives."""
        rows, width = cells.shape
        survey = Survey.of(cells.data, self.separator) if has_odd_bytes else Survey(rows, 0, False, False)
        return Tokenized(Text(cells.data, records[:rows]), np.full(rows, width), cells, survey, is_plain=True)

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        if len(self._separator) > 1:
            # Half a separator after a closing quote would pass for a broken record.
            text = data.tobytes()
            data = data[: max(text.rfind(b"\n"), text.rfind(b"\r")) + 1]
        options = self._separator, self.trim_spaces, self.quoting
        # A CRLF counts twice.
        starts = np.empty(2 * likely_lines(data), np.int64)
        if not (count := kernels.record_starts(data, *options, starts[:0], starts)):
            starts = np.empty(Survey.of(data, self.separator).breaks + 1, np.int64)
            count = kernels.record_starts(data, *options, starts[:0], starts)
        return starts[:count]


def likely_lines(data: np.ndarray) -> int:
    """With room to spare. Judged by the first lines, since counting all takes a pass of its own."""
    lines = kernels.count_lines(data[:_SAMPLED_BYTES], False)
    return int(1.5 * (lines + 1) * max(len(data) / _SAMPLED_BYTES, 1))


@dataclass(frozen=True)
class Row:
    """One of a file's first rows, and the offsets at which it starts and ends."""

    cells: list[bytes]
    start: int
    end: int

    @property
    def names(self) -> list[str]:
        return [cell.decode(errors="replace") for cell in self.cells]

    @property
    def is_data(self) -> bool:
        """Whether most cells are filled. A title fills few, even if a spreadsheet pads its line."""
        return sum(map(bool, self.cells)) > max(len(self.cells) // 2, 1)


def first_rows(data: np.ndarray, dialect: Dialect) -> Iterator[Row]:
    """The first rows, whatever their widths."""
    table = dialect.tokenize(data, 2, SAMPLED_ROWS)
    ends = table.records.starts + table.records.lengths
    for start, end, width in zip(table.records.starts, ends, table.widths, strict=True):
        if width > 0:
            yield Row(dialect.tokenize(data[start:end], width).cells.tolist(), int(start), int(end))

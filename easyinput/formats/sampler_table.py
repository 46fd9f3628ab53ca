"""The samplers' tables: tab-separated ids, a weight and joined attributes, under a header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from easyinput.columns import byte_array
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import BadRow, Records
from easyinput.errors import DataError
from easyinput.formats.text.file import Lines
from easyinput.formats.text.lines import CellSource, LineRecords, UnquotedLayout, filled_lines, mark_length
from easyinput.formats.text.splitter import TextLayout, TextSplitter
from easyinput.protos.dataset_pb2 import DatasetConfig

_HEADER_CELL = re.compile(rb"[^:]*: *(u?int(8|16|32|64)?|long|bigint|float(32|64)?|double|string) *", re.I)


class TableSplitter(TextSplitter):
    """Reads the first columns of a table as `fields`. `example_header` has a cell for each, for messages."""

    def __init__(self, data: DatasetConfig, fields: Sequence[str], example_header: Sequence[str]) -> None:
        super().__init__(data)
        self._fields = fields
        self._example_header = example_header

    def find_layout(self, path: str, head: bytes) -> TextLayout:
        start = mark_length(head)
        header = filled_lines(byte_array(head[start:]))[:1]
        if not len(header):
            return _TableLayout(self._fields, len(self._fields), start)
        start += int(header.starts[0])
        cells = header.tolist()[0].split(b"\t")
        if len(cells) < len(self._fields) or not all(map(_HEADER_CELL.fullmatch, cells)):
            line = head.count(b"\n", 0, start) + 1
            raise DataError(
                f"{path}:{line}: the table must start with a header of {len(self._fields)} name:type cells"
                f" between tabs. Write {', '.join(self._example_header)}."
            )
        return _TableLayout(self._fields, len(cells), start + int(header.lengths[0]))


@dataclass(frozen=True)
class _TableLayout(UnquotedLayout):
    """How many columns a table's header has, and where it ends."""

    fields: Sequence[str]
    width: int
    body: int

    def records(self, lines: Lines, longest: int) -> Records:
        records = filled_lines(lines.data)
        cells = CompiledBackend().split(records, "\t", keep_empty=True)
        fits = cells.lengths == self.width
        problem = f"the line does not have the header's {self.width} columns. Part them by tabs."
        faults = [BadRow(at, "wrong number of columns", problem) for at in np.flatnonzero(~fits).tolist()]
        matrix = cells.values[cells.starts[fits, None] + np.arange(len(self.fields))]
        positions = {name: at for at, name in enumerate(self.fields)}
        return LineRecords(lines, records, CellSource(matrix, positions), faults, longest)

"""Telling titles above a header from rows of data, such as `sort` or `shuf` leaves there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import Text
from easyinput.formats.csv.cells import CsvLayout
from easyinput.formats.csv.dialect import Row, first_rows
from easyinput.kernels import csv as kernels

_NUMBER = re.compile(rb"\s*[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")


def first_data_row(data: np.ndarray, header: Row, layout: CsvLayout) -> Row | None:
    """The first line above the header that could be a row of its table."""
    dialect = layout.dialect
    if dialect.quoting == kernels.RFC4180:
        # A row with a stray quote counts too.
        dialect = replace(dialect, quoting=kernels.WITHIN_LINES)
    above = list(first_rows(data[: header.start], dialect))
    if not above:
        return None
    below = list(first_rows(data[header.end :], layout.dialect))
    return next((row for row in above if _is_data(row, below, layout)), None)


def _is_data(row: Row, below: Sequence[Row], layout: CsvLayout) -> bool:
    if not any(map(bytes.strip, row.cells)):
        return False
    has_number = any(map(_NUMBER.fullmatch, row.cells))
    lone = _lone_cell(row)
    if lone and not has_number and lone not in map(_lone_cell, below):
        return False
    schema = layout.check.schema
    used = [at for name, at in layout.positions.items() if name in schema.used_fields]
    # A row of data that has another width can differ only in columns that nothing reads.
    if len(row.cells) != layout.width and not (has_number and used and max(used) < len(row.cells)):
        return False
    cells = [*row.cells, *[b""] * layout.width][: layout.width]
    if _lacks_numbers(cells, below, layout):
        return False
    return bool(layout.check.could_be_rows(Text.of(cells).reshape([1, -1]), layout.positions)[0])


def _lone_cell(row: Row) -> tuple[int, bool] | None:
    """A title mostly fills one cell. For such a row: that column, and whether the cell has several words."""
    filled = [(at, len(cell.split()) > 1) for at, cell in enumerate(row.cells) if cell.strip()]
    return filled[0] if len(filled) == 1 else None


def _lacks_numbers(cells: Sequence[bytes], below: Sequence[Row], layout: CsvLayout) -> bool:
    """Whether a line has no label, though each row below has a number. For `init`, any column counts."""
    schema = layout.check.schema
    labels = [
        at
        for name, at in layout.positions.items()
        if name in schema.rules.read_for(schema.data.label_fields)
        and schema.rules.fields[name].default is None
    ]
    rows = [row.cells for row in below if len(row.cells) == layout.width]
    columns = labels if schema.used_fields else range(layout.width)
    numeric = [at for at in columns if rows and all(_NUMBER.fullmatch(row[at]) for row in rows)]
    return bool(numeric) and not any(_NUMBER.fullmatch(cells[at]) for at in numeric)

"""Works out from its first lines how a CSV file holds the fields, and what is likely to be a mistake."""

from __future__ import annotations

import codecs
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from easyinput.columns import byte_array
from easyinput.decode.problems import shown
from easyinput.errors import DataError, suggestion
from easyinput.formats.column_names import matching_columns
from easyinput.formats.csv.cells import CsvLayout, Dialect
from easyinput.formats.text.lines import mark_length
from easyinput.formats.text.splitter import TextSplitter
from easyinput.kernels import csv as kernels
from easyinput.schema import Schema

_log = logging.getLogger("easyinput")

USUAL_SEPARATORS = (",", "\t", ";", "|", "\x01")
_SAMPLED_ROWS = 100
_SAMPLED_BYTES = 256 << 10
_OTHER_FORMATS = {
    b"PAR1": "Parquet. Set input_type: ParquetInput",
    b"PK\x03\x04": "a zip or Excel file. Save it as CSV",
}


@dataclass(frozen=True)
class _Row:
    """One of a file's first rows, and the offset at which it ends."""

    cells: list[bytes]
    end: int

    @property
    def names(self) -> list[str]:
        return [cell.decode(errors="replace") for cell in self.cells]

    @property
    def is_data(self) -> bool:
        """Whether most cells are filled. A title fills few, even if a spreadsheet pads its line."""
        return sum(map(bool, self.cells)) > max(len(self.cells) // 2, 1)


class CsvSplitter(TextSplitter):
    """Reads the CSV files of one input. It gives each kind of warning once for them all."""

    def __init__(self, schema: Schema, wanted: Sequence[str], predicting: bool) -> None:
        super().__init__(schema.data)
        self._schema = schema
        self._wanted = wanted
        self._predicting = predicting
        declared = list(schema.rules.fields)
        labels = [name for name in schema.targets if name in self.data.label_fields]
        absent = ((), labels, schema.targets) if predicting else ((),)
        self._column_orders = [
            [name for name in declared if name not in gone or name in wanted] for gone in absent
        ]
        self._warned: set[str] = set()

    def find_layout(self, path: str, head: bytes) -> CsvLayout:
        start = mark_length(head)
        data = byte_array(head[start:])
        if len(data) > 7 and not (data[:8:2].any() and data[1:8:2].any()):
            raise DataError(
                f'{path}: this is not UTF-8 text. Set encoding, perhaps to "utf-16-le", or input_type.'
            )
        layout = self._choose(path, data)
        if layout.ends_in_separator:
            self._warn(
                "closing separator",
                f"{path}: the rows end in a separator, which is passed over."
                " If it starts an empty column, declare that column in input_fields.",
            )
        body = data[layout.body :]
        self._check_first_rows(path, body, layout)
        breaks, quotes = kernels.survey(body)
        has_breaks = self.data.multiline or (quotes > 0 and len(layout.dialect.boundaries(body)) <= breaks)
        return replace(layout, body=start + layout.body, has_quoted_breaks=has_breaks)

    def _choose(self, path: str, data: np.ndarray) -> CsvLayout:
        given = self._dialect(self.data.separator)
        if layout := self._fitting(path, data, given):
            return layout
        others = [self._dialect(separator) for separator in USUAL_SEPARATORS if separator != given.separator]
        layouts = [self._fitting(path, data, dialect) for dialect in others]
        fitting = [layout for layout in layouts if layout]
        spelt = [json.dumps(layout.dialect.separator).replace("\\u0001", "\\001") for layout in fitting]
        if len(fitting) == 1 and not self.data.HasField("separator"):
            self._tell(
                "separator",
                logging.INFO,
                f"{path}: reading with separator: {spelt[0]}, as a comma does not fit.",
            )
            return fitting[0]
        if fitting:
            raise DataError(
                f"{path}: separator {json.dumps(given.separator)} does not give the declared columns."
                f" Set separator: {' or '.join(spelt)}."
            )
        self._refuse_other_formats(path, data[:4096].tobytes())
        if self.data.with_header and any(first_rows(data, given)):
            raise self._no_header(path, data, [given, *others])
        return _by_position(given, self._column_orders[0])

    def _dialect(self, separator: str) -> Dialect:
        return Dialect(separator, self.data.trim_spaces, self._predicting)

    def _fitting(self, path: str, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        layout = self._by_header(path, data, dialect)
        if layout or self.data.with_header:
            return layout
        widths = Counter(dialect.tokenize(data, 2, _SAMPLED_ROWS).widths.tolist())
        order = max(self._column_orders, key=lambda names: widths[len(names)])
        fits = 2 * widths[len(order)] > widths.total() or (widths[len(order)] > 0 and len(order) > 1)
        return _by_position(dialect, order) if fits else self._with_closing_separator(data, dialect)

    def _with_closing_separator(self, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        """Some exporters put the separator after every cell, the last one too."""
        order = self._column_orders[0]
        table = dialect.tokenize(data, len(order) + 1, _SAMPLED_ROWS)
        if len(table.cells) < max(len(table.records), 2) or table.cells[:, -1].lengths.any():
            return None
        return replace(_by_position(dialect, order), width=len(order) + 1, ends_in_separator=True)

    def _by_header(self, path: str, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        is_declared = self.data.with_header
        passed = 0
        # An undeclared header must name every field, or a row of data might pass for one.
        needed = self._wanted if is_declared else self._column_orders[-1]
        for row in first_rows(data, dialect):
            columns = matching_columns(row.names, needed)
            if all(columns.values()) and (is_declared or len(needed) > 1):
                twice = next((name for name in self._wanted if len(columns[name]) > 1), None)
                if twice:
                    raise DataError(
                        f'{path}: the header has the column "{twice}" more than once. Rename one.'
                    )
                if not is_declared:
                    self._warn(
                        "header",
                        f"{path}: the first row names the fields, so it is read as a header."
                        " Set with_header: true.",
                    )
                if passed:
                    self._warn(
                        "titles", f"{path}: {passed} full row(s) above the header are passed over as titles."
                    )
                positions = {name: columns[name][0] for name in self._wanted}
                return CsvLayout(dialect, positions, len(row.cells), row.end, True, False)
            passed += row.is_data
            if passed and not is_declared:
                break
        return None

    def _no_header(self, path: str, data: np.ndarray, dialects: Sequence[Dialect]) -> DataError:
        def merit(row: _Row) -> tuple[int, int]:
            return sum(map(bool, matching_columns(row.names, self._wanted).values())), len(row.cells)

        rows = [row for dialect in dialects for row in first_rows(data, dialect)]
        row = max(rows, key=merit)
        columns = matching_columns(row.names, self._wanted)
        name = next(name for name, found in columns.items() if not found)
        unused = {shown(cell) for at, cell in enumerate(row.cells) if [at] not in columns.values()}
        # A cell of data may equal a field's name. So that no data gets into a message, a row's cells are
        # shown only if it is the first full row and names most of the fields.
        names_most_fields = 2 * sum(map(bool, columns.values())) > len(columns)
        follows_data = any(other.is_data and other.end < row.end for other in rows)
        if not unused:
            fix = "Add it to the file, or remove what reads it from the config."
        elif names_most_fields and not follows_data:
            fix = suggestion(name, unused)
        else:
            fix = "Check the names in input_fields. If the file has no header, turn with_header off."
        return DataError(f'{path}: the header has no column "{name}". {fix}')

    def _refuse_other_formats(self, path: str, head: bytes) -> None:
        for magic, advice in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise DataError(f"{path}: this is {advice}.")
        if head.count(b"\0") > 3:
            raise DataError(f"{path}: this is not UTF-8 text. Set encoding, or input_type if it is TFRecord.")

    def _check_first_rows(self, path: str, body: np.ndarray, layout: CsvLayout) -> None:
        try:
            codecs.utf_8_decode(body[:_SAMPLED_BYTES].data)
        except UnicodeDecodeError:
            self._warn(
                "encoding",
                f'{path}: the text is not UTF-8, so it is kept as bytes. Set encoding: "cp1252",'
                " or whichever the file has.",
            )
        if self.data.trim_spaces:
            return
        cells = layout.dialect.tokenize(body, layout.width, _SAMPLED_ROWS).cells
        filled = cells.lengths > 0
        spaced = filled & (cells.data.take(cells.starts, mode="clip") == ord(" ")) if len(cells) else filled
        for name in self._wanted:
            at = layout.positions[name]
            if (
                self._schema.rules.fields[name].dtype == "string"
                and 2 * spaced[:, at].sum() > filled[:, at].sum()
            ):
                self._warn(
                    "spaces",
                    f'{path}: the values of "{name}" start with a space, which is kept.'
                    " Set trim_spaces: true to drop it.",
                )

    def _warn(self, kind: str, message: str) -> None:
        self._tell(kind, logging.WARNING, message)

    def _tell(self, kind: str, level: int, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            _log.log(level, "%s", message)


def _by_position(dialect: Dialect, order: Sequence[str]) -> CsvLayout:
    return CsvLayout(dialect, {name: at for at, name in enumerate(order)}, len(order), 0, False, False)


def first_rows(data: np.ndarray, dialect: Dialect) -> Iterator[_Row]:
    """The first rows, whatever their widths."""
    table = dialect.tokenize(data, 2, _SAMPLED_ROWS)
    ends = table.records.starts + table.records.lengths
    for start, end, width in zip(table.records.starts, ends, table.widths, strict=True):
        if width > 0:
            yield _Row(dialect.tokenize(data[start:end], width).cells.tolist(), int(end))

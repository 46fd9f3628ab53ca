"""Works out from its first lines how a CSV file holds the fields, and what is likely to be a mistake."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import byte_array
from easyinput.decode.problems import shown
from easyinput.errors import DataError, suggestion
from easyinput.formats.column_names import matching_columns
from easyinput.formats.csv.cells import CsvLayout
from easyinput.formats.csv.dialect import SAMPLED_ROWS, Dialect, Row, first_rows
from easyinput.formats.csv.row_check import RowCheck
from easyinput.formats.csv.titles import first_data_row
from easyinput.formats.csv.traced_cells import TracingTokenizer
from easyinput.formats.text.lines import Survey, mark_length
from easyinput.formats.text.splitter import TextSplitter
from easyinput.kernels import csv as kernels
from easyinput.reading.splits import IF_ABSENT
from easyinput.schema import Schema

_log = logging.getLogger("easyinput")

USUAL_SEPARATORS = (",", "\t", ";", "|", "\x01")
_OTHER_FORMATS = {
    b"PAR1": "Parquet. Set input_type: ParquetInput",
    b"PK\x03\x04": "a zip or Excel file. Save it as CSV",
}


class CsvSplitter(TextSplitter):
    """Reads the CSV files of one input. It gives each kind of warning once for them all."""

    def __init__(self, schema: Schema, wanted: Sequence[str], predicting: bool) -> None:
        super().__init__(schema.data)
        self._schema = schema
        self._wanted = wanted
        self.matches_by_name = self.data.with_header
        self._predicting = predicting
        declared = list(schema.rules.stored)
        labels = [name for name in schema.targets if name in schema.rules.behind(self.data.label_fields)]
        absent = ((), labels, schema.targets) if predicting else ((),)
        self._column_orders = [
            [name for name in declared if name not in gone or name in wanted] for gone in absent
        ]
        inputs = [name for feature in schema.features for name in feature.inputs]
        self._is_for_tower = predicting and not set(wanted).issuperset(schema.rules.behind(inputs))
        if self._is_for_tower:
            # A file for one tower, such as a list of items, has that tower's fields alone.
            self._column_orders.append([name for name in declared if name in wanted])
        self._check = RowCheck(schema)
        self._warned: set[str] = set()
        self._tokenizers: dict[Hashable, TracingTokenizer] = {}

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
        survey = Survey.of(body, layout.dialect.separator)
        has_breaks = self.data.multiline or (
            survey.quotes > 0 and len(layout.dialect.boundaries(body)) <= survey.breaks
        )
        # Files with the same columns share a trace.
        key = layout.dialect, layout.width, tuple(layout.positions.items())
        tokenizer = self._tokenizers.setdefault(key, TracingTokenizer(layout.dialect))
        return replace(layout, body=start + layout.body, has_quoted_breaks=has_breaks, tokenizer=tokenizer)

    def _choose(self, path: str, data: np.ndarray) -> CsvLayout:
        given = self._dialect(self.data.separator)
        others = [self._dialect(separator) for separator in USUAL_SEPARATORS if separator != given.separator]
        if layout := self._fitting(path, data, given):
            wider = self._wider(data, layout, others)
            if not wider or not self.data.HasField("separator"):
                return wider or layout
        layouts = [wider] if layout else [self._fitting(path, data, dialect) for dialect in others]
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
        return self._by_position(given, self._column_orders[0])

    def _dialect(self, separator: str) -> Dialect:
        return Dialect(separator, self._schema.rules.trim_spaces, self._predicting, self.data.quoting)

    def _fitting(self, path: str, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        layout = self._by_header(path, data, dialect)
        if layout or self.data.with_header:
            return layout
        widths = Counter(dialect.tokenize(data, 2, SAMPLED_ROWS).widths.tolist())
        order = max(self._column_orders, key=lambda names: widths[len(names)])
        fits = 2 * widths[len(order)] > widths.total() or (widths[len(order)] > 0 and len(order) > 1)
        closed = self._with_closing_separator(data, dialect)
        if not fits:
            return closed
        layout = self._by_position(dialect, order)
        # Rows without their label that end in a separator are as wide as rows with it.
        return (
            closed if closed and self._fits_all(data, closed) and not self._fits_all(data, layout) else layout
        )

    def _with_closing_separator(self, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        """Some exporters put the separator after every cell, the last one too."""
        for order in self._column_orders:
            table = dialect.tokenize(data, len(order) + 1, SAMPLED_ROWS)
            if len(table.cells) >= max(len(table.records), 2) and not table.cells[:, -1].lengths.any():
                return replace(
                    self._by_position(dialect, order), width=len(order) + 1, ends_in_separator=True
                )
        return None

    def _wider(self, data: np.ndarray, layout: CsvLayout, others: Sequence[Dialect]) -> CsvLayout | None:
        """Any line fits one column, so in predict mode that may hide others behind another separator."""
        is_settled = self.data.HasField("separator") and not self._is_for_tower
        if layout.width > 1 or layout.has_header or is_settled:
            return None
        uses = [use for feature in self._schema.features for use in feature.list_inputs().values()]
        of_lists = {separator for use in uses for separator in use.separators}
        dialects = [dialect for dialect in others if dialect.separator not in of_lists]
        layouts = [self._by_position(dialect, order) for order in self._column_orders for dialect in dialects]
        return next((each for each in layouts if each.width > 1 and self._fits_all(data, each)), None)

    def _fits_all(self, data: np.ndarray, layout: CsvLayout) -> bool:
        table = layout.dialect.tokenize(data, layout.width, SAMPLED_ROWS)
        if not len(table.cells) == len(table.records) > 0:
            return False
        return bool(self._check.could_be_rows(table.cells, layout.positions).all())

    def _by_position(self, dialect: Dialect, order: Sequence[str]) -> CsvLayout:
        positions = {name: at for at, name in enumerate(order)}
        names = [name.encode() for name in order]
        header_length = len(dialect.separator.encode().join(names))
        return CsvLayout(dialect, positions, len(order), names, header_length, self._check)

    def _by_header(self, path: str, data: np.ndarray, dialect: Dialect) -> CsvLayout | None:
        is_declared = self.data.with_header
        # An undeclared header must name every field, or a row of data might pass for one.
        orders = [order for order in self._column_orders if len(order) > 1] or self._column_orders
        needed = self._wanted if is_declared else orders[-1]
        fields = list(self._schema.rules.stored)
        for row in first_rows(data, dialect):
            columns = matching_columns(row.names, needed)
            lacking = [name for name, found in columns.items() if not found]
            is_header = self.optional_fields >= set(lacking) and (is_declared or len(needed) > 1)
            if is_header and lacking and self.optional_fields >= set(needed):
                # Where every field may be absent, a title or a wrong separator would pass too.
                is_header = any(matching_columns(row.names, fields).values())
            if is_header:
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
                declared = matching_columns(row.names, fields)
                positions = {name: found[0] for name, found in declared.items() if len(found) == 1}
                positions |= {name: columns[name][0] for name in self._wanted if columns[name]}
                layout = CsvLayout(
                    dialect,
                    positions,
                    len(row.cells),
                    row.cells,
                    row.end - row.start,
                    self._check,
                    row.end,
                    True,
                    lacking=lacking,
                )
                self._refuse_data_above(path, data, row, layout)
                return layout
            if row.is_data and not is_declared:
                break
        return None

    def _refuse_data_above(self, path: str, data: np.ndarray, header: Row, layout: CsvLayout) -> None:
        if self.data.skip_above_header or not (row := first_data_row(data, header, layout)):
            return
        line, header_line = (kernels.count_lines(data[: each.start], False) + 1 for each in (row, header))
        raise DataError(
            f"{path}:{line}: this could be a row of data, but the header comes later, in line {header_line}."
            " Move the header to the top. If all above it is a title, set skip_above_header: true."
        )

    def _no_header(self, path: str, data: np.ndarray, dialects: Sequence[Dialect]) -> DataError:
        def merit(row: Row) -> tuple[int, int]:
            return sum(map(bool, matching_columns(row.names, self._wanted).values())), len(row.cells)

        rows = [row for dialect in dialects for row in first_rows(data, dialect)]
        row = max(rows, key=merit)
        columns = matching_columns(row.names, self._wanted)
        name = min((name for name in columns if not columns[name]), key=self.optional_fields.__contains__)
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
        if name not in self.optional_fields:
            fix += f" {IF_ABSENT}"
        return DataError(f'{path}: the header has no column "{name}". {fix}')

    def _refuse_other_formats(self, path: str, head: bytes) -> None:
        for magic, advice in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise DataError(f"{path}: this is {advice}.")
        if head.count(b"\0") > 3:
            raise DataError(f"{path}: this is not UTF-8 text. Set encoding, or input_type if it is TFRecord.")

    def _warn(self, kind: str, message: str) -> None:
        self._tell(kind, logging.WARNING, message)

    def _tell(self, kind: str, level: int, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            _log.log(level, "%s", message)

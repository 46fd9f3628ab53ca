"""Plain CSV in one kernel call for a split, which also does to the cells what was done to earlier ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from easyinput.decode.tracing import LEAST_TRACED_BYTES, Program, Trace, TracedText
from easyinput.formats.csv.dialect import Dialect, Tokenized, likely_lines
from easyinput.kernels.pieces import TOKENIZE, run_on_plain_csv
from easyinput.kernels.plain_csv import NOT_PLAIN


class TracingTokenizer:
    """For the splits of files with the same columns, on any thread."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._trace = Trace()
        self._was_plain = False

    def tokenize(self, data: np.ndarray, width: int) -> Tokenized:
        if len(data) < LEAST_TRACED_BYTES:
            return self._dialect.tokenize(data, width)
        # One odd line wastes all the work before it, and one split with such lines mostly follows another.
        if self._was_plain and (table := self._by_program(data, width)):
            return table
        table = self._dialect.tokenize(data, width)
        self._was_plain = table.is_plain
        if not table.is_plain:
            return table
        cells = table.cells
        return replace(table, cells=TracedText(self._trace, {}, data, cells.shape, lambda: cells))

    def _by_program(self, data: np.ndarray, width: int) -> Tokenized | None:
        dialect = self._dialect
        if not (program := Program(self._trace, len(data))):
            return None
        records = np.empty(likely_lines(data), np.int64)
        [separator] = dialect.separator.encode()
        rows, has_odd_bytes = run_on_plain_csv(
            TOKENIZE.address, *program.arguments(), data, separator, width, records
        )
        if rows in (NOT_PLAIN, 0):
            return None
        cells = TracedText(
            self._trace, program.outputs, data, (rows, width), lambda: dialect.tokenize(data, width).cells
        )
        return dialect.plain_table(cells, records, has_odd_bytes)

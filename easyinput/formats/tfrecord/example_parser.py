"""Serialized Examples as a matrix of cells, with a column for each wanted feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from easyinput import buffers
from easyinput.columns import Text
from easyinput.decode.tracing import LEAST_TRACED_BYTES, Program, Trace, TracedText
from easyinput.kernels import pieces
from easyinput.kernels.example import parse_examples
from easyinput.kernels.names import index_names


@dataclass(frozen=True)
class ParsedExamples:
    """A row for each record. `kernels.example` says what a cell of each kind holds."""

    cells: np.ndarray
    kinds: np.ndarray
    texts: Text
    """The cells, for the columns in which each is BYTES or ABSENT."""

    def taken(self, rows: np.ndarray) -> ParsedExamples:
        cells = self.cells[rows]
        return ParsedExamples(cells, self.kinds[rows], Text(self.texts.data, cells))


class ExampleParser:
    """Finds the wanted features in serialized Examples, on any thread."""

    def __init__(self, names: Sequence[str]) -> None:
        self.columns = {name: column for column, name in enumerate(names)}
        self._names = Text.of([name.encode() for name in names])
        self._slots = np.full((32 << len(names).bit_length(), 3), -1, np.int64)
        index_names(self._names.data, self._names.spans, self._slots)
        self._trace = Trace()

    def parse(self, payloads: Text) -> tuple[ParsedExamples, np.ndarray]:
        """And which records are well formed."""
        data = payloads.data
        shape = (len(payloads), len(self.columns))
        cells = buffers.empty(shape, np.int64)
        kinds = buffers.empty(shape, np.uint8)
        good = np.empty(len(payloads), bool)
        keys = self._names.data, self._slots
        texts = Text(data, cells)
        is_traced = len(data) >= LEAST_TRACED_BYTES and cells.size > 0
        outputs = {}
        if is_traced and (program := Program(self._trace, len(data))):
            given = data, payloads.flat, keys, (cells, kinds, good)
            if pieces.run_on_examples(pieces.PARSE_EXAMPLES.address, *program.arguments(), *given):
                outputs = program.outputs
        else:
            parse_examples(data, payloads.spans, *keys, cells, kinds, good)
        traced = TracedText(self._trace, outputs, data, shape, lambda: texts) if is_traced else texts
        return ParsedExamples(cells, kinds, traced), good

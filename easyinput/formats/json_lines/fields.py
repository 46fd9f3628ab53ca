"""The fields of one split's lines. Arrow reads them in bulk, and Python those few that Arrow refuses."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from easyinput.columns import Text, ranges
from easyinput.decode.source import Raw
from easyinput.formats.arrow_columns import as_text
from easyinput.formats.faults import Faults
from easyinput.formats.field_uses import FieldUse
from easyinput.formats.json_lines.arrow_reader import ArrowReader
from easyinput.formats.json_lines.exact_numbers import without_exponents
from easyinput.formats.json_lines.paths import parsed
from easyinput.formats.mixed_values import Part, merged
from easyinput.formats.python_values import ValueConverter, member_of
from easyinput.kernels import json_lines as kernels

DEEPEST_LINE = 100
# Arrow does not say which lines it refuses, so they are found by reading again in this many pieces.
_PIECES = 16
# Python reads this many bytes in about the time that the calls for their pieces would take.
_FEW_BYTES = 48 << 10
# Learning costs as much as reading, and where types keep changing it does not help.
_LEARNING_TURNS = 16


class LineFields:
    """The lines of some text, read. Each that is not blank has a row, even a broken one."""

    def __init__(
        self, data: np.ndarray, uses: Mapping[str, FieldUse], reader: ArrowReader, errors: str
    ) -> None:
        """`errors` says how text that is not Unicode is encoded, as for `str.encode`."""
        self.broken: dict[int, str] = {}
        """By line, why it holds no object."""
        self.raws: dict[str, Raw] = {}
        self.faults: dict[str, Faults] = {}
        room = kernels.count_line_ends(data) + 1
        spans = np.empty(room, np.int64)
        states = np.empty(room, np.uint8)
        count = kernels.find_lines(data, DEEPEST_LINE, spans, states)
        self.lines = Text(data, spans[:count])
        self._reader = reader
        self._parts: dict[str, list[Part]] = {name: [] for name in uses}
        self._objects: dict[int, dict[str, Any]] = {}
        self._refusals = 0
        self._read_lines(states[:count])
        rows = np.array(sorted(self._objects), np.int64)
        objects = [self._objects[row] for row in rows.tolist()]
        for name, use in uses.items():
            values = [member_of(each, name) for each in objects]
            if use.needs_all_digits and {float, list}.intersection(map(type, values)):
                lines = self.lines[rows].tolist()
                values = [member_of(parsed(line, floats_as_text=True), name) for line in lines]
            parts, faults = ValueConverter(use, errors).parts(values)
            parts = [*self._parts[name], *(Part(rows[part.rows], part.raw) for part in parts)]
            raw, more = merged(parts, count, use)
            if use.needs_all_digits:
                raw = without_exponents(raw)
            self.raws[name] = raw if _takes_numbers(use) else Raw(raw.column.with_values(as_text(raw)))
            self.faults[name] = more | {int(rows[at]): fault for at, fault in faults.items()}

    def _read_lines(self, states: np.ndarray) -> None:
        lines = self.lines
        too_deep = np.flatnonzero(states == kernels.TOO_DEEP).tolist()
        self.broken |= dict.fromkeys(too_deep, f"it is nested more than {DEEPEST_LINE} levels deep")
        self._read_in_python(np.flatnonzero(states == kernels.NOT_BRACED))
        # Arrow would let an object go on into the next line. Where all stand in braces, none can.
        is_braced = states == kernels.BRACED
        data = lines.data
        if not is_braced.all():
            data = data.copy()
            data[ranges(lines[~is_braced].starts, lines[~is_braced].lengths).values] = ord(" ")
        if is_braced.any() and self._parts:
            self._read(data, np.flatnonzero(is_braced))

    def _read(self, data: np.ndarray, rows: np.ndarray) -> None:
        ends = self.lines[rows[[0, -1]]]
        content = data[ends.starts[0] : ends.starts[1] + ends.lengths[1]]
        if (fields := self._reader.read(content, len(rows))) is not None:
            for name, raw in fields.items():
                self._parts[name].append(Part(rows, raw))
        elif len(content) > _FEW_BYTES and len(rows) > 1:
            count = min(_PIECES, len(rows), len(content) // _FEW_BYTES + 1)
            for start, stop in pairwise(len(rows) * piece // count for piece in range(count + 1)):
                self._read(data, rows[start:stop])
        else:
            objects = self._read_in_python(rows)
            self._refusals += 1
            if self._refusals < _LEARNING_TURNS or not self._refusals % _LEARNING_TURNS:
                self._reader.learn(objects)

    def _read_in_python(self, rows: np.ndarray) -> list[dict[str, Any]]:
        objects = {}
        for row, line in zip(rows.tolist(), self.lines[rows].tolist(), strict=True):
            try:
                objects[row] = parsed(line)
            except ValueError as error:
                self.broken[row] = str(error)
        self._objects |= objects
        return list(objects.values())


def _takes_numbers(use: FieldUse) -> bool:
    """Other fields get text in every split, since a number and its text may be read differently."""
    if use.field.pair_separator:
        return False
    return use.field.dtype != "string" or bool(use.lists and use.lists.dtype == "float32")

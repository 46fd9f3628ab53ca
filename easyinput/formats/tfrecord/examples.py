"""The fields of serialized `tf.train.Example`s and `SequenceExample`s."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from easyinput.columns import Array, Column, Text, concat_values, take_columns
from easyinput.decode.instructions import TakeColumns
from easyinput.decode.source import BadRow, Raw, Records, Source
from easyinput.decode.tracing import applied
from easyinput.errors import DataError
from easyinput.formats.tfrecord.example_parser import ExampleParser, ParsedExamples
from easyinput.formats.tfrecord.file import Payloads
from easyinput.kernels import example as kernels
from easyinput.kernels.example import ABSENT, BYTES, FLOAT, INT, STEPS

_NOT_AN_EXAMPLE = "is not a tf.train.Example. Check how the file was written."
# By the set of kinds that some columns have, the kind of single value that all their cells hold.
_ONE_KIND = {0: ABSENT, **{1 << kind: kind for kind in (BYTES, FLOAT, INT)}}


class ExampleRecords(Records):
    """The Examples of one split, a row each."""

    source: ExampleSource

    def __init__(self, payloads: Payloads, parser: ExampleParser) -> None:
        parsed, good = parser.parse(payloads.texts)
        rows = None
        faults = []
        if not good.all():
            faults = [
                BadRow(at, "bad record", f"the record {_NOT_AN_EXAMPLE}")
                for at in np.flatnonzero(~good).tolist()
            ]
            rows = np.flatnonzero(good)
            parsed = parsed.taken(rows)

        def place_of_row(row: int) -> str:
            return payloads.place(row if rows is None else rows[row])

        source = ExampleSource(parsed, parser.columns, place_of_row)
        super().__init__(source, len(parsed.cells), faults, rows)
        self.payloads = payloads

    def place(self, record: int) -> str:
        return self.payloads.place(record)

    def content(self, record: int) -> bytes:
        return self.payloads.texts[record : record + 1].tolist()[0]

    def content_bytes(self) -> int:
        return self.payloads.content_bytes()

    def addresses(self) -> np.ndarray:
        return self.payloads.offset + self.payloads.texts.starts


class ExampleSource(Source):
    """Parsed Examples by field. Each value has the type that its record gave it."""

    def __init__(self, parsed: ParsedExamples, columns: dict[str, int], place: Callable[[int], str]) -> None:
        self._data = parsed.texts.data
        self._cells = parsed.cells
        self._kinds = parsed.kinds
        self._texts = parsed.texts
        self._found_kinds = kernels.kinds_of_columns(parsed.kinds)
        self._columns = columns
        self._place = place

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def absent_fields(self, names: Sequence[str]) -> list[str]:
        """Those of the fields for which no record has a value."""
        return [name for name in names if not self._found_kinds[self._columns[name]]]

    def matrix(self, names: Sequence[str]) -> Raw | None:
        columns = [self._columns[name] for name in names]
        kind = functools.reduce(operator.or_, (self._found_kinds[column] for column in columns))
        if kind not in _ONE_KIND:
            return None
        if kind in (0, 1 << BYTES):
            return Raw(Column(applied(TakeColumns(tuple(columns)), self._texts)[0]))
        cells = take_columns(self._cells, columns)
        return Raw(Column(self._typed(cells, _ONE_KIND[kind])), take_columns(self._kinds, columns) == ABSENT)

    def field(self, name: str) -> Raw:
        if single := self.matrix([name]):
            missing = None if single.missing is None else single.missing.ravel()
            return Raw(Column(single.column.values.reshape([-1])), missing)
        column = self._columns[name]
        cells = self._cells[:, column].copy()
        kinds = self._kinds[:, column].copy()
        if not (kinds == STEPS).any():
            return Raw(self._lists(cells, kinds), joined=True)
        flat = np.flatnonzero((kinds != STEPS) & (kinds != ABSENT))
        if flat.size:
            raise DataError(
                f'{self._place(flat[0])}: "{name}" is a feature list in other records. Write it one way.'
            )
        splits = np.empty(len(cells) + 1, np.int64)
        nothing = (cells[:0], kinds[:0])
        broken = kernels.expand_steps(self._data, cells, kinds, *nothing, splits)
        if broken >= 0:
            raise DataError(
                f'{self._place(broken)}: the feature list "{name}" is corrupt. Write the file again.'
            )
        steps = np.empty(splits[-1], np.int64), np.empty(splits[-1], np.uint8)
        kernels.expand_steps(self._data, cells, kinds, *steps, splits)
        return Raw(self._lists(*steps).grouped(splits), joined=True)

    def _lists(self, cells: np.ndarray, kinds: np.ndarray) -> Column:
        splits = np.empty(len(cells) + 1, np.int64)
        kernels.expand_lists(self._data, cells, kinds, cells[:0], splits)
        values = np.empty(splits[-1], np.int64)
        kernels.expand_lists(self._data, cells, kinds, values, splits)
        kind = _one_kind(kinds & INT)
        if kind is None:
            return Column(self._mixed(values, np.repeat(kinds & INT, np.diff(splits))), (splits,))
        return Column(self._typed(values, kind), (splits,))

    def _typed(self, cells: np.ndarray, kind: int) -> Array:
        if kind == FLOAT:
            return cells.astype(np.uint32).view(np.float32)
        return cells if kind == INT else Text(self._data, cells)

    def _mixed(self, cells: np.ndarray, kinds: np.ndarray) -> Array:
        """Values of several kinds in the one form that loses nothing: float64, or else text."""
        floats = self._typed(cells, FLOAT).astype(np.float64)
        integers = cells[kinds == INT]
        if not (kinds == BYTES).any() and ((integers > -(2**53)) & (integers < 2**53)).all():
            return np.where(kinds == INT, cells, floats)
        numbers = np.flatnonzero(kinds != BYTES)
        spelt = [_spelling(int(cells[at]) if kinds[at] == INT else float(floats[at])) for at in numbers]
        order = np.argsort(np.concatenate([np.flatnonzero(kinds == BYTES), numbers]))
        return concat_values([Text(self._data, cells[kinds == BYTES]), Text.of(spelt)])[order]


def _spelling(number: float) -> bytes:
    return b"" if number != number else repr(number).removesuffix(".0").encode()


def _one_kind(kinds: np.ndarray) -> int | None:
    """The kind of single value that all present cells hold."""
    highest = int(kinds.max(initial=ABSENT))
    # ABSENT wraps around to 255.
    is_uniform = highest == ABSENT or int((kinds - np.uint8(1)).min()) + 1 == highest
    return highest if is_uniform and highest <= INT else None

"""The steps that read a log's fields into the columns that an engine sorts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from easyinput.columns import Block, Column, Text
from easyinput.config.formulas import Formula
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.formulas import Evaluator
from easyinput.decode.fractions import decimal_seconds
from easyinput.decode.lists import read_lists
from easyinput.decode.source import NamedSource, Raw
from easyinput.decode.spelling import spelt
from easyinput.decode.times import read_times
from easyinput.features.base import Columns, ListInput, Step
from easyinput.writers.joining import as_cells
from easyinput.writers.parts import arrow_array
from easyinput.writers.stored_fields import StoredField

_VALUES = "values"
_MISSING = "missing"


class EventColumn(Step):
    """One column of the events. Its name is `c` and a number, since engines limit what a name may hold."""

    def __init__(
        self, name: str, inputs: Sequence[str], kind: pa.DataType, read: Callable[[FieldReader], Raw]
    ) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.kind = kind
        self._read = read

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        raw = self._read(reader)
        columns: Columns = {_VALUES: raw.column}
        if raw.missing is not None:
            columns[_MISSING] = Column(raw.missing)
        return columns

    def gap_inputs(self) -> tuple[str, ...]:
        return self.inputs

    def column_in(self, block: Block) -> Column:
        return block.columns[self, _VALUES]

    def array_in(self, block: Block) -> pa.Array:
        missing = block.columns.get((self, _MISSING))
        return arrow_array(self.column_in(block), missing.values if missing else None).cast(self.kind)


class EventColumns:
    """Collects the columns of a job. One that is asked for twice is read once."""

    def __init__(self, rules: FieldRules) -> None:
        self._rules = rules
        self._by_key: dict[Hashable, EventColumn] = {}

    @property
    def steps(self) -> list[EventColumn]:
        return list(self._by_key.values())

    def add(
        self, key: Hashable, inputs: Sequence[str], kind: pa.DataType, read: Callable[[FieldReader], Raw]
    ) -> EventColumn:
        return self._by_key.setdefault(key, EventColumn(f"c{len(self._by_key)}", inputs, kind, read))

    def value(self, name: str, is_id: bool) -> EventColumn:
        """One value of the declared type, or a null. `is_id` rejects the numbers that a float has rounded."""
        dtype = self._rules.fields[name].dtype
        if dtype == "string":
            return self.cells(name)
        read = functools.partial(_numbers, name=name, dtype=dtype, is_id=is_id)
        return self.add((name, dtype, is_id), [name], arrow_type(dtype), read)

    def seconds(self, name: str) -> EventColumn:
        """Of an `iso_time` field."""
        read = functools.partial(_numbers, name=name, dtype="int64", is_id=False)
        return self.add((name, "seconds"), [name], pa.int64(), read)

    def join_time(self, name: str, has_fractions: bool) -> EventColumn:
        """An integer that a join compares. Fractions take text, and without that a row with one is bad."""
        field = replace(self._rules.fields[name], default=None, keeps_fraction=has_fractions)

        def read(reader: FieldReader) -> Raw:
            reader = FieldReader(reader.ops, reader.source, reader.rules.with_field(field))
            if not has_fractions:
                return _numbers(reader, name, field.dtype, is_id=False)
            times = read_times(reader, name)
            return Raw(Column(decimal_seconds(times.seconds, times.nanoseconds)), times.missing)

        return self.add(
            (name, "join time"), [name], arrow_type("string" if has_fractions else field.dtype), read
        )

    def cells(self, name: str, lists: ListInput | None = None) -> EventColumn:
        """As text, or a null. The items of `lists` are joined by its separator, without any brackets."""

        def read(reader: FieldReader) -> Raw:
            if lists and reader.rules.fields[name].bracketed:
                cells = spelt(Raw(read_lists(reader, name, lists.separators[0], True)), lists.separators)
            else:
                cells = as_cells(reader, name, [lists] if lists else []).values
            cleaned = reader.clean(cells, name)
            # Trimming could cut into a list's separator.
            return Raw(Column(cells if lists else cleaned), cleaned.lengths == 0)

        return self.add((name, "cells", bool(lists)), [name], pa.binary(), read)

    def stored(self, field: StoredField) -> EventColumn:
        """As `convert` writes it."""
        item = arrow_type(field.dtype)
        kind = item if field.width == 1 else pa.list_(item)

        def read(reader: FieldReader) -> Raw:
            return Raw(field.read(reader, encoded=False)[field.name])

        return self.add((field.name, "stored"), field.inputs, kind, read)

    def condition(self, formula: Formula) -> EventColumn:
        def read(reader: FieldReader) -> Raw:
            return Raw(Column(Evaluator(reader).values(formula) != 0))

        return self.add((formula.text, "condition"), formula.fields, pa.bool_(), read)


def arrow_type(dtype: str) -> pa.DataType:
    """Text travels as bytes, since it need not be UTF-8."""
    return pa.binary() if dtype == "string" else pa.from_numpy_dtype(np.dtype(dtype))


def holds_one_number(rules: FieldRules, name: str, cells: Text) -> bool:
    """Whether each of the cells is missing, or is one number of the field's type."""
    ops = CompiledBackend()
    FieldReader(ops, NamedSource({name: Raw(Column(cells))}), rules).scalar(name)
    return not ops.findings


def _numbers(reader: FieldReader, name: str, dtype: str, is_id: bool) -> Raw:
    """Without the default, which the prepared config still has."""
    bare = reader.rules.with_field(replace(reader.rules.fields[name], default=None))
    reader = FieldReader(reader.ops, reader.source, bare)
    values, gaps = (reader.for_ids() if is_id else reader).scalars_and_gaps([name], dtype)
    return Raw(Column(values.ravel()), None if gaps is None else gaps.ravel())

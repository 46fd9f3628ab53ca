"""Fields that have one value for a whole file: a partition column's, or none at all."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.coded_text import CodedText, Dictionary, IntegerText
from easyinput.columns import Array, Column, Text, concat_values, dtype_name
from easyinput.decode.backend import FLOAT_LIMITS
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.fields import Field
from easyinput.decode.fractions import as_floats, decimal_seconds
from easyinput.decode.source import Dictionaries, Raw, Source


@dataclass(frozen=True)
class Constant:
    """One value, which is parsed and hashed once however many rows have it. Empty text is no value."""

    text: bytes = b""
    number: int | float | None = None

    @classmethod
    def of(cls, text: bytes, field: Field) -> Constant:
        """A partition's value. To a numeric field, a date or a bool is what its Parquet column would be."""
        if field.dtype == "string" or not text:
            return cls(text)
        ops = CompiledBackend()
        cell = Text.of([text])
        time = ops.parse_time(cell)
        nanoseconds = ops.nanoseconds(cell)
        if nanoseconds.any() and not time.bad.any():
            if field.keeps_fraction:
                return cls(decimal_seconds(time.values, nanoseconds).tolist()[0])
            if field.dtype in FLOAT_LIMITS:
                time = replace(time, values=as_floats(ops, time.values, nanoseconds))
        readings = [ops.parse(cell, "int64", 0), ops.parse(cell, "bool", 0), time]
        if field.dtype in FLOAT_LIMITS:
            readings.insert(0, ops.parse(cell, "float64", 0))
        for parsed in readings:
            if not (parsed.bad[0] or parsed.missing[0]):
                number = parsed.values[0].item() + 0
                return cls(repr(number).encode(), number)
        # The field's own rules decide whether this is a null or a bad value.
        return cls(text)

    def raw(self, rows: int) -> Raw:
        if self.number is not None:
            return Raw(Column(np.full(rows, self.number)))
        return Raw(Column(CodedText([self._dictionary], [np.zeros(rows, np.uint32)])))

    def columns_like(self, other: Array) -> Raw | None:
        """One column in the type of another matrix, if that holds the value unchanged."""
        shape = (len(other), 1)
        if isinstance(other, Text):
            if isinstance(self.number, float):
                # As text it would fall under decimal_comma.
                return None
            return Raw(Column(Text(self._dictionary.entries.data, np.full(shape, len(self.text)))))
        if not self.text:
            return Raw(Column(np.zeros(shape, other.dtype)), np.ones(shape, bool))
        if self.number is None or np.asarray(self.number).dtype != other.dtype:
            return None
        return Raw(Column(np.full(shape, self.number)))

    @cached_property
    def decimals(self) -> Dictionary | None:
        """As `Source.decimals` spells it, if it is an integer or missing."""
        if self.text and not isinstance(self.number, int):
            return None
        return Dictionary(IntegerText(np.array([self.number or 0])))

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(Text.of([self.text]))


class ConstantSource(Source):
    """A source with constant fields beside its own. A matrix with some of both stays one matrix."""

    def __init__(self, base: Source, constants: Mapping[str, Constant], rows: int) -> None:
        self._base = base
        self._constants = constants
        self._rows = rows

    def field(self, name: str) -> Raw:
        return self._constants[name].raw(self._rows) if name in self._constants else self._base.field(name)

    def matrix(self, names: Sequence[str]) -> Raw | None:
        if self._constants.keys().isdisjoint(names):
            return self._base.matrix(names)
        groups = [list(group) for _, group in itertools.groupby(names, self._group_of)]
        own = {group[0]: self._base.matrix(group) for group in groups if group[0] not in self._constants}
        if not (first := next(iter(own.values()), None)):
            return None
        like = first.column.values
        found = [
            own[name] if name in own else self._constants[name].columns_like(like) for name, *_ in groups
        ]
        parts = [part for part in found if part and dtype_name(part.column.values) == dtype_name(like)]
        return _side_by_side(parts) if len(parts) == len(found) else None

    def decimals(self, names: Sequence[str]) -> Text | None:
        own = [name for name in names if name not in self._constants]
        if len(own) == len(names):
            return self._base.decimals(names)
        coded = self._base.decimals(own) if own else CodedText([], [])
        if not isinstance(coded, CodedText):
            return None
        columns = dict(zip(own, zip(coded.dictionaries, coded.codes, strict=True), strict=True))
        for name in self._constants.keys() & names:
            if not (dictionary := self._constants[name].decimals):
                return None
            columns[name] = dictionary, np.zeros(self._rows, np.uint32)
        return CodedText([columns[name][0] for name in names], [columns[name][1] for name in names], True)

    def decimal_lists(self, name: str) -> Column | None:
        return None if name in self._constants else self._base.decimal_lists(name)

    def dictionaries(self, names: Sequence[str]) -> Dictionaries | None:
        return self._base.dictionaries(names) if self._constants.keys().isdisjoint(names) else None

    def has_no_spaces(self, text: Array) -> bool:
        return self._base.has_no_spaces(text)

    def stored(self, name: str) -> Any:
        return None if name in self._constants else self._base.stored(name)

    def _group_of(self, name: str) -> str | None:
        return name if name in self._constants else None


def _side_by_side(parts: Sequence[Raw]) -> Raw:
    values = concat_values([part.column.values for part in parts], axis=1)
    if all(part.missing is None for part in parts):
        return Raw(Column(values))
    masks = [
        np.zeros(part.column.values.shape, bool) if part.missing is None else part.missing for part in parts
    ]
    return Raw(Column(values), np.concatenate(masks, axis=1))

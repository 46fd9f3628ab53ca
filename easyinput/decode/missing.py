"""Which cells are empty, absent or null, and so take their default. The decoder does not keep that."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.source import Raw
from easyinput.kernels.matrices import transposed
from easyinput.kernels.numbers import NULL_WORDS


class MissingCells:
    """Of some stored fields in one block. Fields that are alike are looked at as one matrix."""

    def __init__(self, reader: FieldReader, names: Iterable[str]) -> None:
        alike: dict[Hashable, list[str]] = {}
        for name in dict.fromkeys(names):
            field = reader.rules.fields[name]
            alike.setdefault((field.dtype, field.null_values), []).append(name)
        self._marks: dict[str, np.ndarray] = {}
        for group in alike.values():
            if len(group) > 1 and (matrix := reader.source.matrix(group)):
                self._marks.update(zip(group, transposed(_missing(reader, matrix, group[0])), strict=True))
            else:
                self._marks |= {name: _missing(reader, reader.source.field(name), name) for name in group}

    def of(self, features: Sequence[Sequence[str]]) -> np.ndarray:
        """`[features, rows]`: marks where any of a feature's fields is missing."""
        marks = self._marks
        return np.array(
            [
                marks[names[0]] if len(names) == 1 else np.logical_or.reduce([marks[name] for name in names])
                for names in features
            ]
        )


def for_each_value(marks: np.ndarray, column: Column) -> np.ndarray:
    """Marks of `[features, rows]` as `[features, values]`, where a row has a list or a vector."""
    for splits in column.splits:
        marks = np.repeat(marks, np.diff(splits), axis=1)
    width = math.prod(column.values.shape[1:]) // len(marks)
    return marks if width == 1 else np.repeat(marks, width, axis=1)


def _missing(reader: FieldReader, raw: Raw, name: str) -> np.ndarray:
    values = raw.column.values
    missing = raw.missing
    dtype = reader.rules.fields[name].dtype
    if isinstance(values, Text):
        values = reader.clean(values, name)
        if dtype == "string":
            missing = values.lengths < 1
        else:
            parsed = reader.ops.parse(values, dtype, NULL_WORDS)
            # What does not parse, such as a joined list, is 0 here but no null.
            missing = reader.without_nulls(parsed.values, parsed.missing, name)[1] & ~parsed.bad
    else:
        missing = reader.ops.is_nan(values) if missing is None else missing | reader.ops.is_nan(values)
        missing = reader.without_nulls(values, missing, name)[1]
    for splits in reversed(raw.column.splits):
        # A list of one stands for a whole cell, as in a tf.train.Example.
        lengths = np.diff(splits)
        missing = (lengths < 1) | ((lengths == 1) & np.append(missing, False)[splits[:-1]])
    return missing

"""Columns between NumPy and tensors. Text crosses as one string and its spans, not as an object per cell."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.columns import Column, Text, byte_array, dtype_name
from easyinput.kernels.spans import LENGTH_BITS, LENGTH_MASK

ColumnMap = Mapping[Hashable, Column]


@dataclass(frozen=True)
class ColumnType:
    """What a graph must know of a column beforehand. `depth` counts its levels of lists."""

    key: Hashable
    dtype: str
    inner_shape: tuple[int, ...]
    depth: int


def types_of(columns: ColumnMap) -> tuple[ColumnType, ...]:
    return tuple(
        ColumnType(key, dtype_name(column.values), column.values.shape[1:], len(column.splits))
        for key, column in columns.items()
    )


def tensor_specs(types: Sequence[ColumnType]) -> list[tf.TensorSpec]:
    """The specs of the arrays that `to_arrays` gives."""
    specs = []
    for column in types:
        is_text = column.dtype == "string"
        if is_text:
            specs.append(tf.TensorSpec([], tf.string))
        specs.append(tf.TensorSpec([None, *column.inner_shape], tf.int64 if is_text else column.dtype))
        specs += [tf.TensorSpec([None], tf.int64)] * column.depth
    return specs


def to_arrays(columns: ColumnMap) -> list[np.ndarray]:
    arrays = []
    for column in columns.values():
        if isinstance(column.values, Text):
            text = column.values.trimmed()
            # As an object, since NumPy's own bytes type drops trailing zeros.
            arrays += [np.array(text.data.tobytes(), object), text.spans]
        else:
            arrays.append(column.values)
        arrays += column.splits
    return arrays


def from_tensors(types: Sequence[ColumnType], tensors: Sequence[tf.Tensor]) -> dict[Hashable, Column]:
    """The columns whose `to_arrays` was fed to `tensors`."""
    columns = {}
    rest = iter(tensors)
    for column in types:
        values = texts(next(rest), next(rest)) if column.dtype == "string" else next(rest)
        columns[column.key] = Column(values, tuple(next(rest) for _ in range(column.depth)))
    return columns


def texts(data: tf.Tensor, spans: tf.Tensor) -> tf.Tensor:
    flat = tf.reshape(spans, [-1])
    starts = tf.bitwise.right_shift(flat, LENGTH_BITS)
    lengths = tf.bitwise.bitwise_and(flat, LENGTH_MASK)
    return tf.reshape(tf.strings.substr(data, starts, lengths), [-1, *spans.shape[1:]])


def fetches_of(column: Column) -> list[tf.Tensor]:
    values = column.values
    if values.dtype != tf.string:
        return [values, *column.splits]
    return [tf.strings.reduce_join(tf.reshape(values, [-1]), 0), tf.strings.length(values), *column.splits]


def from_fetched(like: Column, fetched: Iterator[Any]) -> Column:
    """The NumPy column that `fetches_of(like)` came back as."""
    values = next(fetched)
    if like.values.dtype == tf.string:
        values = Text.end_to_end(byte_array(values), next(fetched).astype(np.int64))
    return Column(values, tuple(next(fetched) for _ in like.splits))

"""Lists in a NumPy batch. The classes have the names and members of TensorFlow's, which they do without."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Column, Text


@dataclass(frozen=True, eq=False)
class RaggedTensorValue:
    """A list for each row: row i has `values[row_splits[i]:row_splits[i + 1]]`. Items may be lists too."""

    values: np.ndarray | RaggedTensorValue
    row_splits: np.ndarray

    @property
    def flat_values(self) -> np.ndarray:
        """The innermost items."""
        return self.values.flat_values if isinstance(self.values, RaggedTensorValue) else self.values

    @property
    def nested_row_splits(self) -> tuple[np.ndarray, ...]:
        """The row splits of each level, the outermost first."""
        inner = self.values.nested_row_splits if isinstance(self.values, RaggedTensorValue) else ()
        return (self.row_splits, *inner)

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def dtype(self) -> np.dtype:
        return self.flat_values.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (len(self.row_splits) - 1, None, *self.values.shape[1:])

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [items[start:stop] for start, stop in itertools.pairwise(self.row_splits.tolist())]


class SparseTensorValue(NamedTuple):
    """The items of all lists, each with its position in a padded array of `dense_shape`."""

    indices: np.ndarray
    values: np.ndarray
    dense_shape: np.ndarray

    def to_list(self) -> list[Any]:
        """A list for each row, without padding."""
        rows: list[Any] = [[] for _ in range(self.dense_shape[0])]
        for index, item in zip(self.indices.tolist(), self.values.tolist(), strict=True):
            items = rows
            for position in index[:-1]:
                items.extend([] for _ in range(position + 1 - len(items)))
                items = items[position]
            items.append(item)
        return rows


def as_array(values: np.ndarray | Text) -> np.ndarray:
    """Text becomes an array of `bytes` objects."""
    return np.array(values.tolist(), object).reshape(values.shape) if isinstance(values, Text) else values


def as_values(array: np.ndarray) -> np.ndarray | Text:
    """The inverse of `as_array`."""
    return Text.of(array.ravel().tolist()).reshape(array.shape) if array.dtype == object else array


def ragged_value(lists: Column) -> Any:
    value: Any = as_array(lists.values)
    for splits in reversed(lists.splits):
        value = RaggedTensorValue(value, splits)
    return value


def sparse_value(lists: Column) -> SparseTensorValue:
    values = as_array(lists.values)
    levels = [np.diff(splits) for splits in lists.splits]
    shape = [len(levels[0]), *(lengths.max(initial=0) for lengths in levels), *values.shape[1:]]
    count = len(values)
    for width in values.shape[1:]:
        levels.append(np.full(count, width))
        count *= width
    indices = np.arange(shape[0])[:, None]
    for lengths in levels:
        positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        indices = np.column_stack([np.repeat(indices, lengths, axis=0), positions])
    return SparseTensorValue(indices, values.ravel(), np.array(shape, np.int64))


def column_of(value: np.ndarray | RaggedTensorValue | SparseTensorValue) -> Column:
    """A sparse value gives one flat list for each row."""
    if isinstance(value, RaggedTensorValue):
        return Column(as_values(value.flat_values), value.nested_row_splits)
    if isinstance(value, SparseTensorValue):
        splits = np.searchsorted(value.indices[:, 0], np.arange(value.dense_shape[0] + 1))
        return Column(as_values(value.values), (splits,))
    return Column(as_values(value))

"""A signature's outputs. Clients outside Python know no ragged tensors, so a list goes in dense parts."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.columns import Column, splits_of
from easyinput.errors import ConfigError

_VALUES = "/values"


def dense_parts(tensors: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    """The same outputs, with each ragged one as its values and row splits."""
    parts = {}
    for key, tensor in tensors.items():
        if not isinstance(tensor, tf.RaggedTensor):
            parts[key] = tensor
            continue
        own = {_splits_key(key, level): splits for level, splits in enumerate(tensor.nested_row_splits)}
        own = {key + _VALUES: tensor.flat_values, **own}
        if hidden := own.keys() & tensors.keys():
            raise ConfigError(f'a part of the list "{key}" would hide "{min(hidden)}". Rename one of them.')
        parts |= own
    return parts


def reassembled(parts: Mapping[str, Any]) -> dict[str, Column]:
    """The inverse of `dense_parts`, in the order of the keys."""
    rest = dict(parts)
    columns = {}
    for key in [name.removesuffix(_VALUES) for name in parts if name.endswith(_VALUES)]:
        splits_keys = (_splits_key(key, level) for level in count())
        levels = list(takewhile(rest.__contains__, splits_keys))
        if levels:
            columns[key] = Column(rest.pop(key + _VALUES), tuple(map(rest.pop, levels)))
    columns |= {key: Column(_array(values)) for key, values in rest.items()}
    return {key: columns[key] for key in sorted(columns)}


def without_rows(declared: Mapping[str, Any]) -> dict[str, Column]:
    """Empty columns with the types and ranks that a signature declares. Those of unknown rank are absent."""
    columns = {}
    for key, column in reassembled(declared).items():
        info = column.values
        if not info.tensor_shape.unknown_rank:
            values = np.empty([0] * len(info.tensor_shape.dim), tf.as_dtype(info.dtype).as_numpy_dtype)
            columns[key] = Column(values, tuple(np.zeros(1, np.int64) for _ in column.splits))
    return columns


def has_rows(output: Column, rows: int) -> bool:
    """Whether an output has one entry for each of a request's rows."""
    return len(output.lengths) == rows if output.splits else output.values.shape[:1] == (rows,)


def rows_not_finite(output: Column, rows: int) -> np.ndarray:
    """Marks the rows that hold NaN or infinity. An output of the whole request counts for every row."""
    if not tf.as_dtype(output.values.dtype).is_floating:
        return np.zeros(rows, bool)
    marked = ~np.isfinite(output.values)
    if not has_rows(output, rows):
        return np.full(rows, marked.any())
    within_row = tuple(range(1, marked.ndim))
    # Beside finite scores, minus infinity is how a model masks an item.
    is_masked = (output.values == -np.inf) & ~marked.all(axis=within_row, keepdims=True)
    marked = (marked & ~is_masked).any(axis=within_row)
    for splits in reversed(output.splits):
        marked = np.diff(splits_of(marked)[splits]) > 0
    return marked


def _array(values: Any) -> Any:
    """A session gives a scalar text as plain bytes."""
    return np.array(values, object) if isinstance(values, bytes) else values


def _splits_key(key: str, level: int) -> str:
    return f"{key}/row_splits_{level}" if level else f"{key}/row_splits"

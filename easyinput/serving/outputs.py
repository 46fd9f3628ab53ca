"""A signature's outputs. Clients outside Python know no ragged tensors, so a list goes in dense parts."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import tensorflow as tf

from easyinput.columns import Column

_VALUES = "/values"


def dense_parts(tensors: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    parts = {}
    for key, tensor in tensors.items():
        if isinstance(tensor, tf.RaggedTensor):
            parts[key + _VALUES] = tensor.flat_values
            parts |= {
                _splits_key(key, level): splits for level, splits in enumerate(tensor.nested_row_splits)
            }
        else:
            parts[key] = tensor
    return parts


def reassembled(parts: Mapping[str, Any]) -> dict[str, Column]:
    """The inverse of `dense_parts`, in the order of the keys."""
    rest, columns = dict(parts), {}
    for key in [name.removesuffix(_VALUES) for name in parts if name.endswith(_VALUES)]:
        if levels := list(takewhile(rest.__contains__, (_splits_key(key, level) for level in count()))):
            columns[key] = Column(rest.pop(key + _VALUES), tuple(map(rest.pop, levels)))
    columns |= {key: Column(values) for key, values in rest.items()}
    return {key: columns[key] for key in sorted(columns)}


def _splits_key(key: str, level: int) -> str:
    return f"{key}/row_splits_{level}" if level else f"{key}/row_splits"

"""Which features each of a model's outputs depends on, so that `predict` can do without the other fields."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from easyinput.features.base import Tensors
from easyinput.schema import Schema
from easyinput.serving.feature_subsets import feature_names, is_separable, paired_histories
from easyinput.serving.outputs import reassembled


def keys_read(
    features: Tensors, arguments: Sequence[tf.Tensor], function: Any, output_keys: Sequence[str]
) -> dict[str, set[str]]:
    """By output, the keys that reach it. The concrete `function` takes `arguments`, made of `features`."""
    keys: dict[str, set[str]] = {}
    for key, feature in features.items():
        for tensor in tf.nest.flatten(feature, expand_composites=True):
            keys.setdefault(tensor.name, set()).add(key)
    fed = {
        each.name: _reached([tensor], keys) for tensor, each in zip(arguments, function.inputs, strict=False)
    }
    outputs = reassembled(dict(zip(output_keys, function.outputs, strict=True)))
    return {key: _reached([column.values, *column.splits], fed) for key, column in outputs.items()}


def partial_outputs(schema: Schema, read: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """The features behind each output that reads fewer keys than all outputs do together."""
    every = {key for keys in read.values() for key in keys}
    partial = {output: keys for output, keys in read.items() if 0 < len(keys) < len(every)}
    if not partial or not is_separable(schema):
        return {}
    by_key = feature_names(schema, every)
    paired = paired_histories(schema)
    found = {}
    for output, keys in partial.items():
        # A plugin's feature may give keys that the config does not name.
        if all(key in by_key for key in keys):
            names = {by_key[key] for key in keys}
            found[output] = sorted(names.union(*(group for group in paired if group & names)))
    return found


def _reached(tensors: Sequence[tf.Tensor], sources: Mapping[str, set[str]]) -> set[str]:
    """The keys of the `sources`, by tensor name, that those tensors are computed from."""
    found: set[str] = set()
    seen = set()
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        if tensor.name in sources:
            found |= sources[tensor.name]
        elif tensor.op not in seen:
            seen.add(tensor.op)
            pending += tensor.op.inputs
    return found

"""Placeholders in the current graph, and the features that follow from them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.graph.csv import LineSource
from easyinput.decode.problems import Problem
from easyinput.decode.source import NamedSource, Raw, Source
from easyinput.features.base import Tensors
from easyinput.planning import serving_plan
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.schema import Schema
from easyinput.serving.examples import ParsedExamples
from easyinput.serving.inputs import EXAMPLES, LINES, ServedField, renamed_inputs, served_fields

Served = tuple[dict[str, tf.Tensor], Tensors]
"""The placeholders by key, and the features."""


class _ServingInputReceiver(NamedTuple):
    """The fields of Estimator's class of that name, for the releases of TensorFlow that lack it."""

    features: Any
    receiver_tensors: Any
    receiver_tensors_alternatives: Any = None


def serving_input_receiver(served: Served) -> Any:
    inputs, features = served
    if hasattr(tf, "estimator"):
        return tf.estimator.export.ServingInputReceiver(features, inputs)
    return _ServingInputReceiver(features, inputs)


def field_placeholders(
    schema: Schema, export: ExportConfig, encoded: bool, ops: GraphBackend | None = None
) -> Served:
    ops = ops or GraphBackend()
    inputs, raws = field_inputs(ops, served_fields(schema, export), export)
    return inputs, features_of(schema, encoded, ops, NamedSource(raws))


def field_inputs(
    ops: GraphBackend, fields: Sequence[ServedField], export: ExportConfig, once: Collection[str] = ()
) -> tuple[dict[str, tf.Tensor], dict[str, Raw]]:
    """By name, each field's placeholder, and the values of the used ones. Those in `once` have one row."""
    inputs = {
        field.name: tf.compat.v1.placeholder(field.dtype, field.shape, _tensor_name(field, export))
        for field in fields
    }
    even = _evenly_long({field.name: inputs[field.name] for field in fields if field.is_used}, once)
    return inputs, {field.name: _raw(ops, field, even[field.name]) for field in fields if field.is_used}


def under_keys(inputs: Mapping[str, tf.Tensor], fields: Iterable[str]) -> dict[str, tf.Tensor]:
    """Placeholders under the keys that all signatures have for them. `fields` are all the served ones."""
    keys = renamed_inputs(fields)
    return {keys.get(name, name): tensor for name, tensor in inputs.items()}


def line_placeholder(
    schema: Schema, export: ExportConfig, encoded: bool, separator: str, ops: GraphBackend | None = None
) -> Served:
    ops = ops or GraphBackend()
    lines = tf.compat.v1.placeholder(tf.string, [None], LINES)
    positions = {field.name: position for position, field in enumerate(served_fields(schema, export))}
    bare = tf.strings.regex_replace(lines, r"\r?\n$", "")
    source = LineSource(
        ops, bare, separator, schema.rules.trim_spaces, schema.data.quoting, positions, len(positions)
    )
    return {LINES: lines}, features_of(schema, encoded, ops, source)


def example_placeholder(schema: Schema, export: ExportConfig, ops: GraphBackend) -> Served:
    examples = tf.compat.v1.placeholder(tf.string, [None], EXAMPLES)
    source = ParsedExamples(
        ops, examples, [field for field in served_fields(schema, export) if field.is_used]
    )
    return {EXAMPLES: examples}, features_of(schema, True, ops, source)


def default_placeholders(
    schema: Schema, export: ExportConfig, encoded: bool, separator: str, ops: GraphBackend | None = None
) -> Served:
    """The default signature's placeholders, under keys that a signature can have, and their features."""
    if not export.multi_placeholder:
        return line_placeholder(schema, export, encoded, separator, ops)
    inputs, features = field_placeholders(schema, export, encoded, ops)
    return under_keys(inputs, inputs), features


def features_of(schema: Schema, encoded: bool, ops: GraphBackend, source: Source) -> Tensors:
    return serving_plan(schema.served, encoded).apply(ops, source)[0]


def _tensor_name(field: ServedField, export: ExportConfig) -> str:
    if not export.placeholder_named_by_input:
        return f"input_{field.index}"
    # TensorFlow allows few characters in a name. The signature's key does not depend on it.
    name = re.sub(r"[^A-Za-z0-9_.\-/]", "_", field.name).rstrip("/")
    return name if re.match("[A-Za-z0-9.]", name) else f"input_{field.index}{name}"


def _evenly_long(inputs: dict[str, tf.Tensor], once: Collection[str]) -> dict[str, tf.Tensor]:
    """The same tensors, once it is known that all have as many rows. Broadcasting would hide a short one.

    Those in `once` must have one row instead.
    """
    if len(inputs) < 2:
        return inputs
    rows = tf.stack([tf.size(t) if t.shape.rank == 1 else tf.shape(t)[0] for t in inputs.values()])
    subjects = tuple(f'field "{name}"' for name in inputs)
    at, first = next((at, name) for at, name in enumerate(inputs) if name not in once)
    problem = Problem(
        "uneven request", subjects, lambda count: f'has {count} rows, unlike "{first}". Send one for each.'
    )
    checking = GraphBackend()
    is_uneven = tf.not_equal(rows, rows[at])
    if once:
        is_once = tf.constant([name in once for name in inputs])
        checking.reject(
            is_once & tf.not_equal(rows, 1), Problem("not one row", subjects, _not_one), lambda: rows
        )
        is_uneven &= ~is_once
    checking.reject(is_uneven, problem, lambda: rows)
    guarded = checking.raise_rejections({name: Column(tensor) for name, tensor in inputs.items()})
    return {name: guarded[name].values for name in inputs}


def _not_one(count: str) -> str:
    return f"has {count} rows, but is among the request_fields. Send one row, for all the items."


def _raw(ops: GraphBackend, field: ServedField, values: tf.Tensor) -> Raw:
    if field.shape == (None,):
        return Raw(Column(values))
    if field.shape is None:
        values = tf.reshape(values, [tf.shape(values)[0], tf.reduce_prod(tf.shape(values)[1:])])
    return Raw(_unpadded(ops, values, field.width))


def _unpadded(ops: GraphBackend, padded: tf.Tensor, width: int) -> Column:
    """Drops the padding at the end of a row, and one at its start. An empty step inside keeps its place.

    TensorFlow Serving's batcher pads a tensor with its first element, so a list must be able to start with
    the padding value. In a vector that fits its `width`, that value is a missing number instead.
    """
    if padded.dtype.is_floating:
        filled = ~tf.math.is_nan(padded)
    else:
        filled = tf.not_equal(padded, "" if padded.dtype == tf.string else -1)
    kept = tf.cumsum(tf.cast(filled, tf.int64), axis=1, reverse=True) > 0
    is_longer = tf.reduce_any(kept[:, width : width + 1], axis=1, keepdims=True) if width else True
    first = kept[:, :1] & (filled[:, :1] | tf.logical_not(is_longer))
    kept = tf.concat([first, kept[:, 1:]], axis=1)
    splits = ops.splits_of(tf.reduce_sum(tf.cast(kept, tf.int64), axis=1))
    return Column(tf.gather_nd(padded, tf.where(kept)), (splits,))

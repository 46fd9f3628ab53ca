"""The signatures that embed one side of a row, as retrieval needs them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.source import NamedSource
from easyinput.features.base import Tensors
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.schema import Schema
from easyinput.serving.feature_subsets import fields_behind
from easyinput.serving.inputs import served_fields
from easyinput.serving.placeholders import Served, features_of, field_inputs, under_keys


class SeparateTower(NamedTuple):
    """A part of a model that gives some of its outputs from some of its features."""

    keys: Sequence[str]
    """The features that it reads."""
    embed: Callable[[Mapping[str, Any]], Tensors]


def tower_placeholders(
    name: str, schema: Schema, side: Schema, export: ExportConfig, ops: GraphBackend
) -> Served:
    """The features of `side`, from their fields alone. Each field has the form that it has elsewhere."""
    fields = served_fields(schema, export)
    own = fields_behind(side)
    with tf.name_scope(name):
        inputs, raws = field_inputs(ops, [field for field in fields if field.name in own], export)
        features = features_of(side, True, ops, NamedSource(raws))
    return under_keys(inputs, [field.name for field in fields]), features

"""A user's eager model inside a v1 graph. It cannot be called there, but its SavedModel can be loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from easyinput.features.base import Tensors
from easyinput.serving.outputs import dense_parts


def components(features: Tensors) -> list[tf.Tensor]:
    """What the saved `score` takes."""
    return tf.nest.flatten(features, expand_composites=True)


def traced(model: Any, arrange: Callable[[Tensors], Any], features: Tensors) -> tf.Module:
    """A module to save, whose `score` is the model for features like these."""
    specs = tf.nest.map_structure(tf.type_spec_from_value, features)

    def score(tensors: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        arranged = arrange(tf.nest.pack_sequence_as(specs, tensors, expand_composites=True))
        return dense_parts(_named(model(arranged)))

    holder = tf.Module()
    holder.score = tf.function(score, [[tf.TensorSpec(t.shape, t.dtype) for t in components(features)]])
    function = holder.score.get_concrete_function()
    # The variables that scoring reads, without an optimizer's. The model itself may also hold tables.
    holder.weights = list(function.variables)
    if len(function.captured_inputs) > len(function.variables):
        holder.model = model
    return holder


def _named(outputs: Any) -> dict[str, Any]:
    if isinstance(outputs, Mapping):
        return dict(outputs)
    if isinstance(outputs, (list, tuple)):
        return {f"output_{index}": output for index, output in enumerate(outputs)}
    return {"output": outputs}

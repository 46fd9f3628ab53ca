"""What code written for Estimator and EasyRec expects of an `Input`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode.source import NamedSource, Raw, Source
from easyinput.errors import ConfigError, suggestion


class _Receiver(NamedTuple):
    features: Any
    receiver_tensors: Any
    receiver_tensors_alternatives: Any = None


def serving_input_receiver(features: Any, inputs: Any) -> Any:
    """Estimator's class where TensorFlow has it, and a tuple with the same fields elsewhere."""
    if hasattr(tf, "estimator"):
        return tf.estimator.export.ServingInputReceiver(features, inputs)
    return _Receiver(features, inputs)


def source_of(tensors: Mapping[str, Any], fields: Sequence[str]) -> Source:
    for name in fields:
        if name not in tensors:
            raise ConfigError(f'_preprocess was given no field "{name}". {suggestion(name, tensors)}')
    given = {name: _as_tensor(tensors[name]) for name in fields}
    batched = next((each for each in given.values() if isinstance(each, tf.Tensor) and each.shape.rank), None)
    for name, tensor in given.items():
        if batched is not None and tensor.shape.rank == 0:
            given[name] = tf.fill(tf.shape(batched)[:1], tensor)
    return NamedSource({name: _raw(tensor) for name, tensor in given.items()})


def _as_tensor(value: Any) -> Any:
    return value if isinstance(value, (tf.SparseTensor, tf.RaggedTensor)) else tf.convert_to_tensor(value)


def _raw(tensor: Any) -> Raw:
    if isinstance(tensor, tf.SparseTensor):
        if tensor.shape.rank == 1:
            tensor = tf.sparse.expand_dims(tensor, 0)
        tensor = tf.RaggedTensor.from_sparse(tensor)
    if not isinstance(tensor, tf.RaggedTensor):
        if (tensor.shape.rank or 0) < 2 or tensor.shape[1:] == [1]:
            return Raw(Column(_widened(tf.reshape(tensor, [-1]))))
        tensor = tf.RaggedTensor.from_tensor(tensor, ragged_rank=tensor.shape.rank - 1)
    splits = tuple(tf.cast(level, tf.int64) for level in tensor.nested_row_splits)
    return Raw(Column(_widened(tensor.flat_values), splits), joined=True)


def _widened(values: tf.Tensor) -> tf.Tensor:
    if values.dtype.is_integer:
        return tf.cast(values, tf.int64)
    return tf.cast(values, tf.float32) if values.dtype.is_floating and values.dtype.size < 4 else values

"""One step of all replicas, which equals a step on their batches joined, however many rows each has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from easyinput.models.layers import BatchNorm
from easyinput.training.steps import Gradients, Tensors, Trainer


class ReplicaTrainer(Trainer):
    """A Trainer whose replicas all apply the same update to their copies. Create it in a strategy's scope."""

    def replica_step(
        self, replica: int, has_rows: tf.Tensor, features: Tensors, labels: Tensors
    ) -> dict[str, Any]:
        context = tf.distribute.get_replica_context()
        step = self._step.read_value()
        # Replicas should not drop out the same units.
        draw = step * context.num_replicas_in_sync + replica
        loss, rows, gradients = self._unless_idle(has_rows, lambda: self._gradients(features, labels, draw))
        sparse = {name: each for name, each in gradients.items() if isinstance(each, tf.IndexedSlices)}
        dense = {name: each for name, each in gradients.items() if name not in sparse}
        norms = [module for module in self.model.submodules if isinstance(module, BatchNorm)]
        statistics = [
            each for norm in norms for each in (norm.input_mean, norm.mean, norm.variance, norm.batches)
        ]

        (loss, dense, means), all_rows = _mean_by_rows(
            (loss, dense, [each.read_value() for each in statistics]), rows
        )
        for variable, mean in zip(statistics, means, strict=True):
            variable.assign(mean, read_value=False)
        for name, lookups in sparse.items():
            share = tf.cast(rows / all_rows, lookups.dtype)
            sparse[name] = tf.IndexedSlices(lookups.values * share, lookups.indices)
        # An all-reduce of IndexedSlices pads them with row 0, which the optimizer would then update.
        self._optimizer.apply(dense | sparse, step, lambda part: context.all_gather(part, axis=0))
        return {**self._advance(step, loss, all_rows), "labels": {}}

    def _unless_idle(
        self, has_rows: tf.Tensor, compute: Callable[[], tuple[tf.Tensor, tf.Tensor, Gradients]]
    ) -> tuple[tf.Tensor, tf.Tensor, Gradients]:
        """A replica whose shard has ended leaves the model out: means over no rows would be NaN."""
        traced: dict[str, Any] = {}

        def busy() -> Any:
            loss, rows, gradients = compute()
            traced.update(gradients)
            return loss, rows, {name: _parts(each) for name, each in gradients.items()}

        def idle() -> Any:
            variables = self._optimizer.variables
            return 0.0, 0, {name: _no_gradient(each, variables[name].shape) for name, each in traced.items()}

        loss, rows, parts = tf.cond(has_rows, busy, idle)
        return loss, rows, {name: _from_parts(each) for name, each in parts.items()}


def _parts(gradient: tf.Tensor | tf.IndexedSlices) -> list[tf.Tensor]:
    if isinstance(gradient, tf.IndexedSlices):
        return [gradient.values, tf.cast(gradient.indices, tf.int64)]
    return [gradient]


def _from_parts(parts: list[tf.Tensor]) -> tf.Tensor | tf.IndexedSlices:
    return tf.IndexedSlices(*parts) if len(parts) > 1 else parts[0]


def _no_gradient(like: tf.Tensor | tf.IndexedSlices, shape: tf.TensorShape) -> list[tf.Tensor]:
    if isinstance(like, tf.IndexedSlices):
        return [tf.zeros([0, *shape[1:]], like.dtype), tf.zeros([0], tf.int64)]
    return [tf.zeros(shape, like.dtype)]


def _mean_by_rows(values: Any, rows: tf.Tensor) -> tuple[Any, tf.Tensor]:
    """The replicas' values weighed by their rows, and the sum of the rows, in a single all-reduce."""
    tensors = tf.nest.flatten(values)
    flat = tf.concat([[1.0], *(tf.reshape(tf.cast(each, tf.float32), [-1]) for each in tensors)], 0)
    sums = tf.distribute.get_replica_context().all_reduce("SUM", flat * tf.cast(rows, tf.float32))
    parts = tf.split(sums[1:] / sums[0], tf.stack([tf.size(each) for each in tensors]), num=len(tensors))
    means = [
        tf.cast(tf.reshape(part, tf.shape(each)), each.dtype)
        for part, each in zip(parts, tensors, strict=True)
    ]
    return tf.nest.pack_sequence_as(values, means), tf.cast(sums[0], rows.dtype)

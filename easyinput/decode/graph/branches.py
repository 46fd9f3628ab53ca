"""Keeping rare work out of a graph's usual run, where every op costs time even on empty tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import tensorflow as tf

Branch = Callable[..., Sequence[tf.Tensor]]


def either(
    condition: tf.Tensor, then: Branch, otherwise: Branch, tensors: Sequence[tf.Tensor], *options: Hashable
) -> list[tf.Tensor]:
    """`then(*tensors, *options)` or the same of `otherwise`. Neither may use any other tensor of the graph.

    `tf.cond` would be unfolded into the graph, and each run would visit the ops of both branches.
    """
    specs = tuple(tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors)
    first, second = (_traced(branch, specs, options) for branch in (then, otherwise))
    pairs = zip(first.outputs, second.outputs, strict=True)
    return tf.raw_ops.StatelessIf(
        cond=condition,
        input=list(tensors),
        Tout=[output.dtype for output in first.outputs],
        then_branch=first,
        else_branch=second,
        output_shapes=[one.shape.most_specific_compatible_shape(other.shape) for one, other in pairs],
    )


@functools.lru_cache(maxsize=128)
def _traced(branch: Branch, specs: tuple[tf.TensorSpec, ...], options: tuple[Hashable, ...]) -> Any:
    def run(*tensors: tf.Tensor) -> list[tf.Tensor]:
        return list(branch(*tensors, *options))

    return tf.function(run, specs, autograph=False).get_concrete_function()

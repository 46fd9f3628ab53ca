"""Every random choice of a model, as a function of the root seed and the training step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
import tensorflow as tf


class Seeds:
    """Hands out seeds for stateless random ops, so that both engines and a resumed run draw the same."""

    def __init__(self, root: int) -> None:
        self._streams = np.random.SeedSequence(root % 2**64)
        self._step: tf.Tensor | int = 0

    def new_stream(self) -> int:
        """A number that is the same in every run, given the order in which layers are built."""
        return int(self._streams.spawn(1)[0].generate_state(1)[0])

    def for_weights(self) -> tf.Tensor:
        return tf.constant([self.new_stream(), 0], tf.int64)

    def for_step(self, stream: int) -> tf.Tensor:
        return tf.stack([tf.constant(stream, tf.int64), tf.cast(self._step, tf.int64)])

    @contextlib.contextmanager
    def at_step(self, step: tf.Tensor | int) -> Iterator[None]:
        self._step = step
        try:
            yield
        finally:
            self._step = 0

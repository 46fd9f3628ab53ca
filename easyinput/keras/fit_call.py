"""The arguments of the running `fit`, which Keras does not give to a callback."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from easyinput.errors import ConfigError

# After these, the n-th step no longer trains on the n-th batch. By the classes that tf.data has for them.
_REORDERING = {
    "_BatchDataset": "batch",
    "CacheDataset": "cache",
    "_FilterDataset": "filter",
    "_RebatchDataset": "rebatch",
    "_ShardDataset": "shard",
    "_ShuffleDataset": "shuffle",
    "_SkipDataset": "skip",
    "_TakeDataset": "take",
    "_UnbatchDataset": "unbatch",
}


class FitCall(NamedTuple):
    """What `fit` trains on, and all its callbacks."""

    data: Any
    callbacks: list[keras.callbacks.Callback]

    @classmethod
    def of(cls, model: keras.Model) -> FitCall:
        frame = inspect.currentframe()
        while frame and not (frame.f_code.co_name == "fit" and frame.f_locals.get("self") is model):
            frame = frame.f_back
        if frame is None:
            raise ConfigError("a Checkpoint works in model.fit alone. In a loop of your own, save .state().")
        return cls(frame.f_locals["x"], frame.f_locals["callbacks"].callbacks)

    def check_reads(self, source: tf.data.Dataset) -> None:
        """Raises unless each step trains on the next batch of `source`."""
        way = next(_ways_to(source, self.data), None) if isinstance(self.data, tf.data.Dataset) else None
        if way is None:
            raise ConfigError("fit does not read the checkpoint's latest dataset(). Give it that one.")
        for name in filter(None, (_REORDERING.get(type(dataset).__name__) for dataset in way)):
            raise ConfigError(
                f"after {name}(), the Checkpoint cannot tell which rows a step has trained on. Remove it: the"
                " config shuffles, filters and batches, and steps_per_epoch shortens an epoch."
            )

    def build(self, model: keras.Model) -> None:
        """Makes the variables that the first step would, without training."""
        if not model.run_eagerly:
            step = tf.function(lambda batch: model.distribute_strategy.run(model.train_step, (batch,)))
            step.get_concrete_function(self.data.element_spec)
            return
        model.test_step(next(iter(self.data)))
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)


def _ways_to(source: tf.data.Dataset, dataset: tf.data.Dataset) -> Iterator[list[tf.data.Dataset]]:
    """Each chain of datasets that were made of `source`, up to `dataset`."""
    if dataset is source:
        yield []
        return
    for earlier in dataset._inputs():
        yield from ([*way, dataset] for way in _ways_to(source, earlier))

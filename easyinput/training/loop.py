"""The default engine: a Python loop around one tf.function."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from easyinput.reading.bad_rows import Counts
from easyinput.training import checkpoints, positions
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine, EvalBatches, Listener, StepResult
from easyinput.training.optimizers import OptimizerConfigs
from easyinput.training.steps import Trainer


class LoopEngine(Engine):
    """The engine that calls a traced step for each batch. It trains and evaluates one copy of the model."""

    def train(self, optimizers: OptimizerConfigs, start: Checkpoint | None, listener: Listener) -> Counts:
        feed = self.task.train_feed(positions.resumed_state(self.task, start))
        trainer = Trainer(self._model, optimizers)
        if start:
            start.restore(trainer.variables)
        train_step = _traced(trainer.train_step, feed.dataset)

        def write(prefix: Path) -> None:
            checkpoints.write_eagerly(prefix, trainer.variables, self.task.record_tensors)

        began = time.perf_counter()
        for batch in feed.dataset:
            arrived = time.perf_counter()
            values = to_numpy(train_step(*batch))
            result = StepResult(
                **values, seconds=time.perf_counter() - began, seconds_waiting=arrived - began
            )
            self._model_step = result.step
            if not listener.after_step(result, write):
                break
            began = time.perf_counter()
        listener.after_last_step(write)
        return feed.counts()

    def eval_batches(self, checkpoint: Checkpoint) -> EvalBatches:
        self._restore(checkpoint)
        dataset, step = self._evaluation
        for batch in dataset:
            yield to_numpy(step(*batch))

    @functools.cached_property
    def _evaluation(self) -> tuple[tf.data.Dataset, Callable[..., Any]]:
        dataset = self.task.eval_feed().dataset
        return dataset, _traced(functools.partial(self.task.eval_plan.step, self._model), dataset)


def _traced(step: Callable[..., Any], dataset: tf.data.Dataset) -> Callable[..., Any]:
    # AutoGraph would add seconds to every start, and has no control flow to convert here.
    return tf.function(step, autograph=False).get_concrete_function(*dataset.element_spec)


def to_numpy(tensors: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tensor.numpy(), tensors)

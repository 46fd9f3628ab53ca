"""The engine that runs the same steps inside a tf.estimator.Estimator."""

from __future__ import annotations

import importlib.util
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tensorflow as tf

from easyinput.errors import ConfigError
from easyinput.protos import train_pb2
from easyinput.training import checkpoints
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine, EvalBatches, Listener, StepResult, T
from easyinput.training.steps import Tensors, Trainer, eval_step
from easyinput.training.task import Task


class EstimatorEngine(Engine):
    def __init__(self, task: Task) -> None:
        if not (hasattr(tf, "estimator") and importlib.util.find_spec("tensorflow_estimator")):
            raise ConfigError(
                f"--engine estimator needs TensorFlow 2.15, and {tf.__version__} has no Estimator. Leave the"
                " flag out, or install the extra: `pip install '.[estimator]'` in easyinput's source folder."
            )
        super().__init__(task)

    def train(
        self, optimizer: train_pb2.Optimizer, start: Checkpoint | None, listener: Listener
    ) -> Mapping[str, int]:
        feeds = []

        def input_fn() -> tf.data.Dataset:
            feeds.append(self.task.train_feed(start.input_state() if start else None))
            return feeds[-1].dataset

        def model_fn(features: Tensors, labels: Tensors, mode: str) -> Any:
            trainer = Trainer(self.task.create_model(), optimizer, tf.compat.v1.train.get_global_step())
            if start:
                start.check_fits(trainer.variables)
            with tf.control_dependencies(list(labels.values())):
                arrival = tf.timestamp()
            values = tf.function(trainer.train_step, autograph=False)(features, labels)
            saver = tf.compat.v1.train.Saver(trainer.variables)
            return tf.estimator.EstimatorSpec(
                mode,
                loss=values["loss"],
                train_op=tf.group(values["step"]),
                scaffold=tf.compat.v1.train.Scaffold(saver=saver),
                # The chief's hooks run first, so the listener explains a NaN before Estimator raises its own.
                training_chief_hooks=[_ListenerHook(listener, values, arrival, saver)],
            )

        _estimator(model_fn, Path(self.task.config.model_dir)).train(input_fn)
        return feeds[-1].skipped_rows()

    def eval_batches(self, checkpoint: Checkpoint) -> EvalBatches:
        # Predict mode hands whole batches to our metrics. It drops labels, so they travel among the features.
        def input_fn() -> tf.data.Dataset:
            return self.task.eval_feed().dataset.map(lambda *batch: {"batch": batch})

        def model_fn(features: Tensors, mode: str) -> Any:
            model = self.task.create_model()
            variables = checkpoints.model_variables(model)
            checkpoint.check_fits(variables)
            variables[checkpoints.STEP_KEY] = tf.compat.v1.train.get_global_step()
            return tf.estimator.EstimatorSpec(
                mode,
                predictions=eval_step(model, self.task.eval_columns(), *features["batch"]),
                scaffold=tf.compat.v1.train.Scaffold(saver=tf.compat.v1.train.Saver(variables)),
            )

        yield from _estimator(model_fn, checkpoint.prefix.parent).predict(
            input_fn, checkpoint_path=str(checkpoint.prefix), yield_single_examples=False
        )

    def run_eagerly(self, function: Callable[[], T]) -> T:
        # Estimator's graph is the default on this thread only.
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function).result()


class _ListenerHook(tf.compat.v1.train.SessionRunHook):
    def __init__(self, listener: Listener, values: Tensors, arrival: tf.Tensor, saver: Any) -> None:
        self._listener, self._fetches, self._saver = listener, (values, arrival), saver

    def after_create_session(self, session: Any, coord: Any) -> None:
        self._session = session

    def before_run(self, run_context: Any) -> Any:
        self._began = time.time()
        return tf.compat.v1.train.SessionRunArgs(self._fetches)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        values, arrived = run_values.results
        result = StepResult(
            **values, seconds=time.time() - self._began, seconds_waiting=arrived - self._began
        )
        if not self._listener.after_step(result, self._write):
            run_context.request_stop()

    def end(self, session: Any) -> None:
        self._listener.after_last_step(self._write)

    def _write(self, prefix: Path) -> None:
        self._saver.save(self._session, str(prefix), write_meta_graph=False, write_state=False)


def _estimator(model_fn: Callable[..., Any], model_dir: Path) -> Any:
    # The listener saves and reports, so that a model_dir is the same under both engines.
    config = tf.estimator.RunConfig(
        str(model_dir),
        save_checkpoints_steps=None,
        save_checkpoints_secs=None,
        save_summary_steps=None,
        log_step_count_steps=None,
    )
    return tf.estimator.Estimator(model_fn, config=config)

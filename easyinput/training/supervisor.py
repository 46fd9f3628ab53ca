"""What a training run does between steps, under any engine: check, report, save, evaluate and export."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from easyinput.errors import DataError
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine, StepResult, WriteCheckpoint
from easyinput.training.evaluation import Results
from easyinput.training.events import EventWriter
from easyinput.training.exporters import Exporter
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.model_dir import EVAL_RESULT, ModelDir, write_json
from easyinput.training.optimizers import chosen_optimizer
from easyinput.training.progress import Progress

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, engine: Engine, model_dir: ModelDir, start: Checkpoint | None) -> None:
        self._engine, self._task, self._model_dir = engine, engine.task, model_dir
        config = self._task.config
        self._options = config.train_config
        self._evaluates = bool(config.eval_input_path)
        metrics = self._task.create_evaluation().higher_is_better if self._evaluates else {}
        self._exporter = Exporter(config.export_config, model_dir.path, metrics)
        self._eval_events = EventWriter(model_dir.path / "eval")
        self._checkpoint, self._step = start, start.step if start else 0
        self._last_save_time = time.monotonic()
        self._results: Results | None = None

    def run(self) -> Results:
        self._progress = Progress(self._options, self._model_dir.path, self._step)
        skipped = {}
        with contextlib.closing(self._progress):
            if not self._reached_num_steps():
                skipped = dict(self._engine.train(chosen_optimizer(self._options), self._checkpoint, self))
        if self._checkpoint is None:
            raise DataError(
                "the train input gave no batch. Check train_input_path, drop_remainder and batch_size."
            )
        _log.info("%s", self._progress.summary())
        for cause, count in skipped.items():
            _log.warning("skipped %s bad rows: %s", f"{count:,}", cause)
        results = self._results or self._review(self._checkpoint)
        self._exporter.after_training(self._export)
        self._model_dir.done_marker.touch()
        return results

    def after_step(self, result: StepResult, write: WriteCheckpoint) -> bool:
        stop_if_interrupted()
        for head in self._task.blueprint.heads:
            head.check_labels(result.labels[head.label])
        if not math.isfinite(result.loss):
            raise DataError(
                f"the loss is {result.loss} at step {result.step}, so training stopped without saving it."
                " Lower the learning rate, or scale large numbers with min_val and max_val or normalizer_fn."
            )
        self._step = int(result.step)
        with self._explaining_write_errors():
            self._progress.update(result)
        if self._checkpoint_is_due():
            self._save(write)
        return not self._reached_num_steps()

    def after_last_step(self, write: WriteCheckpoint) -> None:
        if self._step > (self._checkpoint.step if self._checkpoint else 0):
            self._save(write)

    def _reached_num_steps(self) -> bool:
        return 0 < self._options.num_steps <= self._step

    def _checkpoint_is_due(self) -> bool:
        steps, seconds = self._options.save_checkpoints_steps, self._options.save_checkpoints_secs
        if seconds and not self._options.HasField("save_checkpoints_steps"):
            steps = 0
        return (
            bool(steps and self._step % steps == 0) or 0 < seconds <= time.monotonic() - self._last_save_time
        )

    def _save(self, write: WriteCheckpoint) -> None:
        with self._explaining_write_errors():
            self._progress.write_events()
            self._model_dir.done_marker.unlink(missing_ok=True)
            self._model_dir.write_config(self._task.config)
            prefix = self._model_dir.add_checkpoint(self._step, write, self._options.keep_checkpoint_max)
        self._checkpoint = Checkpoint(prefix)
        _log.info("Saved %s", prefix)
        self._results = self._review(self._checkpoint)
        self._last_save_time = time.monotonic()

    def _review(self, checkpoint: Checkpoint) -> Results:
        results: Results = {"global_step": checkpoint.step}
        if self._evaluates:
            results = evaluate_checkpoint(self._engine, checkpoint)
            figures = {name: value for name, value in results.items() if isinstance(value, float)}
            _log.info(
                "eval at step %d: %s", checkpoint.step, ", ".join(f"{k} {v:.4f}" for k, v in figures.items())
            )
            with self._explaining_write_errors():
                write_json(self._model_dir.path / EVAL_RESULT, results)
                self._eval_events.write(checkpoint.step, figures)
        self._exporter.after_checkpoint(results, self._export)
        return results

    def _export(self, directory: Path) -> None:
        if checkpoint := self._checkpoint:
            with self._explaining_write_errors():
                self._engine.run_eagerly(lambda: self._task.export(checkpoint, directory))

    @contextlib.contextmanager
    def _explaining_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, tf.errors.OpError) as error:
            raise DataError(
                f"cannot write to {self._model_dir.path}: {_reason(error)}. Earlier checkpoints and exports"
                " are intact. Free some space or mend the folder, then pass --continue_train."
            ) from None


def evaluate_checkpoint(engine: Engine, checkpoint: Checkpoint) -> Results:
    with contextlib.closing(engine.eval_batches(checkpoint)) as batches:
        return {**engine.task.create_evaluation().run(batches), "global_step": checkpoint.step}


def _reason(error: Exception) -> str:
    """The system's own words, out of the many lines that TensorFlow wraps them in."""
    text = str(error).strip()
    return next(
        (os.strerror(code) for code in range(1, 134) if os.strerror(code) in text), text.splitlines()[0]
    )

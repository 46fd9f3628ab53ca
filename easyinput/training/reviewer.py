"""Evaluating a checkpoint, and recording its metrics in the model_dir."""

from __future__ import annotations

import contextlib
import logging

from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine
from easyinput.training.evaluation import Results
from easyinput.training.events import EventWriter
from easyinput.training.model_dir import EVAL_RESULT, ModelDir, write_json
from easyinput.training.write_errors import explaining_write_errors

_log = logging.getLogger(__name__)


class Reviewer:
    def __init__(self, engine: Engine, model_dir: ModelDir) -> None:
        self._engine, self._model_dir = engine, model_dir
        self._events = EventWriter(model_dir.path / "eval")

    def evaluate(self, checkpoint: Checkpoint) -> Results:
        results = evaluate_checkpoint(self._engine, checkpoint)
        figures = {name: value for name, value in results.items() if isinstance(value, float)}
        _log.info(
            "eval at step %d: %s", checkpoint.step, ", ".join(f"{k} {v:.4f}" for k, v in figures.items())
        )
        with explaining_write_errors(self._model_dir):
            write_json(self._model_dir.path / EVAL_RESULT, results)
            self._events.write(checkpoint.step, figures)
        return results


def evaluate_checkpoint(engine: Engine, checkpoint: Checkpoint) -> Results:
    with contextlib.closing(engine.eval_batches(checkpoint)) as batches:
        return {**engine.task.eval_plan.create_evaluation().run(batches), "global_step": checkpoint.step}

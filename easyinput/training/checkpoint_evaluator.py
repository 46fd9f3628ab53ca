"""Evaluating a checkpoint, and recording its metrics in the model_dir."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine
from easyinput.training.evaluation import Results
from easyinput.training.events import EventWriter
from easyinput.training.loop import LoopEngine
from easyinput.training.model_dir import EVAL_RESULT, ModelDir, write_json
from easyinput.training.ranking import SAMPLED
from easyinput.training.write_errors import explaining_write_errors

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckpointMetrics:
    """A checkpoint's metrics, and a checksum of the rows that they come from."""

    prefix: Path
    results: Results
    rows_checksum: int


class CheckpointEvaluator:
    """Evaluates the checkpoints of one run."""

    def __init__(self, engine: Engine, model_dir: ModelDir) -> None:
        self._engine = engine
        self._model_dir = model_dir
        self._events = EventWriter(model_dir.path / "eval")

    def evaluate(self, checkpoint: Checkpoint) -> CheckpointMetrics:
        """Evaluates the run's newest checkpoint, and writes its metrics to the log and the model_dir."""
        metrics = evaluate_checkpoint(self._engine, checkpoint)
        figures = {name: value for name, value in metrics.results.items() if isinstance(value, float)}
        shown = {name: value for name, value in figures.items() if SAMPLED + name not in figures}
        summary = ", ".join(f"{name} {value:.4f}" for name, value in shown.items())
        _log.info("eval at step %d: %s", checkpoint.step, summary)
        with explaining_write_errors(self._model_dir):
            write_json(self._model_dir.path / EVAL_RESULT, metrics.results)
            self._events.write(checkpoint.step, figures)
        return metrics

    def evaluate_earlier(self, prefix: Path) -> CheckpointMetrics:
        """Evaluates an older checkpoint. It writes nothing, and leaves the model in training as it is."""
        # A loop engine evaluates in the variables that it trains, so an older checkpoint needs another.
        engine = LoopEngine(self._engine.task) if isinstance(self._engine, LoopEngine) else self._engine
        return evaluate_checkpoint(engine, Checkpoint(prefix))


def evaluate_checkpoint(engine: Engine, checkpoint: Checkpoint) -> CheckpointMetrics:
    evaluation = engine.task.eval_plan.create_evaluation()
    with contextlib.closing(engine.eval_batches(checkpoint)) as batches:
        results = evaluation.run(batches)
    if engine.task.config.eval_config.catalogue_path:
        results |= engine.run_eagerly(
            lambda: evaluation.run_on_catalogue(engine.full_ranking(checkpoint).lists)
        )
    results["global_step"] = checkpoint.step
    return CheckpointMetrics(checkpoint.prefix, results, evaluation.rows_checksum)

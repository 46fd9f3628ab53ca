"""Ends a run whose eval metric has stopped improving."""

from __future__ import annotations

import contextlib
import json
import logging
import zlib
from collections.abc import Callable
from pathlib import Path

from easyinput.schema import EVAL
from easyinput.training.checkpoint_evaluator import CheckpointMetrics
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.evaluation import Results
from easyinput.training.exporters import metric_sign
from easyinput.training.model_dir import write_json
from easyinput.training.task import Task

_log = logging.getLogger(__name__)


class EarlyStop:
    """Follows `best_exporter_metric` over a run's checkpoints.

    The figures are kept in the model_dir, so a run that is continued stops where an unbroken one would.
    """

    def __init__(self, task: Task, model_dir: Path) -> None:
        config = task.config
        evaluation = task.eval_plan.create_evaluation() if config.eval_input_path else None
        self._sign = metric_sign(config.export_config, evaluation, "enable_early_stop")
        self._metric = config.export_config.best_exporter_metric
        self._patience = config.export_config.max_check_steps
        self._file = model_dir / "early_stop.json"
        files = [(file.name, file.size) for file in task.files(EVAL)]
        subset = config.eval_input_path.partition("#")[2]
        if config.eval_config.catalogue_path:
            files += [(file.name, file.size) for file in task.catalogue.files]
        self._checksum = zlib.crc32(
            repr((self._metric, files, subset, config.eval_config.num_examples)).encode()
        )
        self._values: dict[int, float | None] = {}

    def resume(self, start: Checkpoint, evaluate: Callable[[Path], CheckpointMetrics]) -> bool:
        """Takes up the figures until `start`, unless they are of another metric or of other eval files.

        Returns whether the run had stopped.
        """
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            saved = json.loads(self._file.read_bytes())
            if saved["checksum"] == self._checksum:
                self._values = {step: value for step, value in saved["values"] if step <= start.step}
        if start.step in self._values:
            return self._is_due()
        return self.add(start.step, evaluate(start.prefix).results)

    def add(self, step: int, results: Results) -> bool:
        """Returns whether to stop at this checkpoint."""
        self._values[step] = results[self._metric]
        values = sorted(self._values.items())
        write_json(self._file, {"metric": self._metric, "checksum": self._checksum, "values": values})
        return self._is_due()

    def _is_due(self) -> bool:
        values = {step: value for step, value in sorted(self._values.items()) if value is not None}
        best = max(values, key=lambda step: self._sign * values[step], default=None)
        if best is None or max(values) - best < max(self._patience, 1):
            return False
        _log.info(
            "Stopping early: %s has not improved on %.4f since step %d. To go on, raise max_check_steps.",
            self._metric,
            values[best],
            best,
        )
        return True

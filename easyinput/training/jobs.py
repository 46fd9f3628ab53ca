"""Train, evaluate and export, for the commands and for Python callers."""

from __future__ import annotations

import json
import logging
import os
from pathlib import Path

from easyinput.errors import ConfigError, suggestion
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.bridge import user_errors
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.engine import Engine
from easyinput.training.estimator import EstimatorEngine
from easyinput.training.evaluation import Results
from easyinput.training.loop import LoopEngine
from easyinput.training.model_dir import ModelDir
from easyinput.training.supervisor import Supervisor, evaluate_checkpoint
from easyinput.training.task import Task

_ENGINES: dict[str, type[Engine]] = {"loop": LoopEngine, "estimator": EstimatorEngine}

_log = logging.getLogger(__name__)


def train(config: PipelineConfig, engine: str = "loop", continue_train: bool = False) -> Results:
    """Runs the whole job in `config.model_dir`, and returns the last checkpoint's metrics."""
    _refuse_cluster()
    model_dir = ModelDir.of(config)
    prefix = model_dir.starting_point(continue_train)
    start = Checkpoint(prefix) if prefix else None
    with user_errors():
        runner = _create_engine(engine, config)
        supervisor = Supervisor(runner, model_dir, start)
        if config.eval_input_path:
            # A wrong path should show now, not at the first checkpoint.
            runner.task.eval_feed()
        _announce(config, start)
        return supervisor.run()


def evaluate(config: PipelineConfig, checkpoint: Path, engine: str = "loop") -> Results:
    with user_errors():
        return evaluate_checkpoint(_create_engine(engine, config), Checkpoint(checkpoint))


def export(config: PipelineConfig, checkpoint: Path, directory: Path) -> None:
    Task(config).export(Checkpoint(checkpoint), directory)


def _create_engine(name: str, config: PipelineConfig) -> Engine:
    if name not in _ENGINES:
        raise ConfigError(f'no engine "{name}". {suggestion(name, _ENGINES)}')
    return _ENGINES[name](Task(config))


def _announce(config: PipelineConfig, start: Checkpoint | None) -> None:
    if start:
        _log.info("Continuing from %s", start.prefix)
        if start.input_state() is None:
            _log.warning("this input class keeps no position, so it is read from its start again.")
    if not config.eval_input_path:
        _log.info("There is no eval_input_path, so nothing will be evaluated.")
    if not config.train_config.num_steps and not config.data_config.num_epochs:
        _log.warning(
            "neither train_config.num_steps nor data_config.num_epochs is set, so this run ends only when you"
            " stop it. `easyinput export` can then export its newest checkpoint."
        )


def _refuse_cluster() -> None:
    try:
        tasks = sum(map(len, json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {}).values()))
    except (ValueError, AttributeError, TypeError):
        raise ConfigError(
            "the variable TF_CONFIG is not a cluster's description in JSON. Unset it."
        ) from None
    if tasks > 1:
        raise ConfigError(f"TF_CONFIG names {tasks} tasks, but training runs in one process. Unset it.")

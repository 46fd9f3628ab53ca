"""Train, evaluate and export, for the commands and for Python callers."""

from __future__ import annotations

import contextlib
import copy
import logging
from collections.abc import Callable
from pathlib import Path

from easyinput.adapters.bridge import user_errors
from easyinput.errors import ConfigError, DataError, suggestion
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.training import memory
from easyinput.training.checkpoint_evaluator import evaluate_checkpoint
from easyinput.training.checkpoints import Checkpoint, DamagedCheckpointError, NotFiniteError
from easyinput.training.chief_loop import ChiefLoop
from easyinput.training.compatibility import check_compatible
from easyinput.training.distributed.cluster import EVALUATOR, PS, Cluster, wants_mirrors
from easyinput.training.distributed.coordinator import Coordinator
from easyinput.training.distributed.evaluator import evaluate_until_done
from easyinput.training.distributed.liveness import showing_life
from easyinput.training.distributed.mirrored import MirroredEngine
from easyinput.training.distributed.mirrors import Mirrors
from easyinput.training.distributed.parameter_servers import ParameterServerEngine
from easyinput.training.distributed.ps_coordinator import PsCoordinator, serve
from easyinput.training.engine import Engine
from easyinput.training.estimator import EstimatorEngine
from easyinput.training.evaluation import Results
from easyinput.training.lock import sole_writer
from easyinput.training.loop import LoopEngine
from easyinput.training.model_dir import ModelDir
from easyinput.training.optimizers import count_slots
from easyinput.training.task import Task
from easyinput.training.warm_start import WarmStart
from easyinput.training.worker_loop import WorkerLoop

_ENGINES: dict[str, type[Engine]] = {"loop": LoopEngine, "estimator": EstimatorEngine}

_log = logging.getLogger(__name__)


def train(config: PipelineConfig, engine: str = "loop", continue_train: bool = False) -> Results:
    """Runs the whole job in `config.model_dir`, or this task's part of it if TF_CONFIG names a cluster.

    Returns the last checkpoint's metrics, and nothing on a task that is neither chief nor evaluator.
    """
    cluster = Cluster.from_environment()
    model_dir = ModelDir.of(config)
    cluster.check_fits(config.train_config, engine)
    if cluster.me.role == EVALUATOR:
        with user_errors():
            return evaluate_until_done(lambda: _engine_class(engine)(Task(config)), model_dir, cluster)
    if cluster.me.role == PS:
        serve(cluster)
        return {}
    if config.data_config.chief_redundant and cluster.is_spread and not cluster.servers:
        config = _without_redundant_chief(config)
    coordinator, create_engine = _join(cluster, config, engine)
    with contextlib.ExitStack() as stack:
        if cluster.has_evaluator and not cluster.is_spread:
            stack.enter_context(showing_life(cluster.me))
        if coordinator:
            stack.enter_context(coordinator.together())
        if cluster.is_chief:
            stack.enter_context(sole_writer(config.model_dir))
        stack.enter_context(user_errors())
        start = _newest_good(model_dir) if model_dir.starting_point(continue_train) else None
        task = Task(config, cluster.shard, start.input_state() if start else None)
        if not cluster.servers:
            memory.check_weights(config, task.blueprint.named_variables(), count_slots(config.train_config))
        if start:
            check_compatible(task, start, evaluating=cluster.is_chief)
        elif config.train_config.fine_tune_checkpoint:
            start = WarmStart(task)
        if coordinator and cluster.is_spread:
            start_name = start.prefix.name if start else "none"
            facts = task.shared_facts()
            # A Delta table may have got a new version between two workers' starts.
            chiefs = coordinator.all_gather("versions", task.versions.as_state())[0]
            if chiefs != task.versions.as_state():
                task = Task(config, cluster.shard, chiefs)
                facts = task.shared_facts()
            coordinator.agree_on({"the checkpoint to start from": start_name, **facts})
        if not cluster.is_chief:
            return WorkerLoop(create_engine(task), start).run()
        chief_loop = ChiefLoop(create_engine(task), model_dir, start, cluster.has_evaluator)
        if config.eval_input_path:
            task.check_eval_input()
        # The record describes the files as they are when training starts.
        _ = task.record_tensors
        _announce(config, start)
        return chief_loop.run()


def evaluate(config: PipelineConfig, checkpoint: Path, engine: str = "loop") -> Results:
    """Returns the metrics of the checkpoint at this prefix, on the config's eval input."""
    with user_errors():
        evaluator = _engine_class(engine)(Task(config))
        opened = Checkpoint(checkpoint)
        check_compatible(evaluator.task, opened, evaluating=True)
        evaluator.task.check_hold_out()
        evaluator.task.health.require_finite(opened)
        return evaluate_checkpoint(evaluator, opened).results


def export(config: PipelineConfig, checkpoint: Path, directory: str | Path) -> None:
    """Writes the checkpoint at this prefix to `directory`, as a SavedModel."""
    task = Task(config)
    opened = Checkpoint(checkpoint)
    check_compatible(task, opened, evaluating=False)
    task.export(opened, directory)


def _newest_good(model_dir: ModelDir) -> Checkpoint:
    """The newest checkpoint that is whole and finite."""
    for prefix in reversed(model_dir.checkpoints()):
        try:
            checkpoint = Checkpoint(prefix)
            checkpoint.verify()
            return checkpoint
        except DamagedCheckpointError as error:
            _log.warning("%s. It is passed over.", error.problem)
        except NotFiniteError as error:
            _log.warning("%s It is passed over.", error)
        model_dir.pass_over(prefix)
    raise DataError(
        f"{model_dir.path} has no good checkpoint to continue from, so it was left alone."
        " Restore one, or choose another --model_dir."
    )


def _engine_class(name: str) -> type[Engine]:
    if name not in _ENGINES:
        raise ConfigError(f'no engine "{name}". {suggestion(name, _ENGINES)}')
    return _ENGINES[name]


def _join(
    cluster: Cluster, config: PipelineConfig, engine: str
) -> tuple[Coordinator | None, Callable[[Task], Engine]]:
    """Joins the cluster, if there is one, and returns its coordinator and a factory for the engine.

    A process cannot join once TensorFlow has run an op, so this must come first.
    """
    if cluster.servers:
        ps_coordinator = PsCoordinator(cluster)
        return ps_coordinator, lambda task: ParameterServerEngine(task, ps_coordinator)
    if engine == "loop" and (cluster.is_spread or wants_mirrors(config.train_config)):
        mirrors = Mirrors(cluster, config.train_config)
        return mirrors, lambda task: MirroredEngine(task, mirrors)
    return None, _engine_class(engine)


def _without_redundant_chief(config: PipelineConfig) -> PipelineConfig:
    _log.warning(
        "chief_redundant is ignored: without parameter servers, the repeated rows would count twice."
    )
    copied = copy.deepcopy(config)
    copied.data_config.ClearField("chief_redundant")
    return copied


def _announce(config: PipelineConfig, start: Checkpoint | None) -> None:
    if isinstance(start, WarmStart):
        start.announce()
    elif start:
        _log.info("Continuing from %s", start.prefix)
        if start.input_state() is None:
            _log.warning("this input class keeps no position, so it is read from its start again.")
    elif config.train_config.reset_features:
        _log.warning("reset_features has no effect without fine_tune_checkpoint: all features start fresh.")
    if not config.eval_input_path:
        _log.info("There is no eval_input_path, so nothing will be evaluated.")
    if not config.train_config.num_steps and not config.data_config.num_epochs:
        _log.warning(
            "neither train_config.num_steps nor data_config.num_epochs is set, so this run ends only when you"
            " stop it. `easyinput export` can then export its newest checkpoint."
        )

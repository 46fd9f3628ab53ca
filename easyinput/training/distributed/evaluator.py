"""The task that evaluates the newest checkpoint again and again, so that training need not wait."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from easyinput.config import load_config
from easyinput.training import remote_dir
from easyinput.training.checkpoint_evaluator import CheckpointEvaluator
from easyinput.training.checkpoints import Checkpoint, DamagedCheckpointError, NotFiniteError
from easyinput.training.compatibility import check_compatible
from easyinput.training.distributed.cluster import Cluster
from easyinput.training.distributed.liveness import LostTaskError, Peer
from easyinput.training.engine import Engine
from easyinput.training.evaluation import Results
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.model_dir import ModelDir

_POLL_SECONDS = 1.0

_log = logging.getLogger(__name__)


def evaluate_until_done(
    create_engine: Callable[[], Engine], model_dir: ModelDir, cluster: Cluster
) -> Results:
    """Evaluates each new checkpoint until the chief marks the run as done. Returns the last metrics."""
    chiefs = [Peer(member) for member in cluster.trainers[:1] if cluster.is_spread or cluster.has_evaluator]
    with chiefs[0].awaited() if chiefs else contextlib.nullcontext():
        return _follow(create_engine(), model_dir, chiefs)


def _follow(engine: Engine, model_dir: ModelDir, chiefs: Sequence[Peer]) -> Results:
    engine.task.check_eval_input()
    evaluator = CheckpointEvaluator(engine, model_dir)
    earlier_end = _end_time(model_dir) if _extends_run(engine, model_dir) else None
    evaluated = None
    results = Results()
    newest_at_start = model_dir.checkpoints()[-1:]
    is_compatible = False
    # If the newest checkpoint is damaged, the chief goes back to an earlier one, and ends the run anew.
    damaged = newest_at_start if chiefs and newest_at_start and not _is_good(newest_at_start[0]) else []
    if damaged:
        earlier_end = _end_time(model_dir)
    _log.info("Waiting for checkpoints in %s.", model_dir.path)
    while True:
        stop_if_interrupted()
        # In this order, neither the last checkpoint nor the end of the run can slip between two polls.
        lost = [chief.member for chief in chiefs if chief.is_gone()]
        remote_dir.fetch(model_dir.path)
        done = _end_time(model_dir) not in (None, earlier_end)
        newest = model_dir.checkpoints()[-1:]
        if damaged and not done and newest == damaged and not _is_good(damaged[0]):
            newest = []
        elif newest != newest_at_start or damaged:
            # Saving removed the old done marker, so any marker is new. A store's times would not show that.
            earlier_end = None
            damaged = []
        if newest and newest[0] != evaluated:
            try:
                checkpoint = Checkpoint(newest[0])
                if not is_compatible:
                    check_compatible(engine.task, checkpoint, evaluating=True)
                    is_compatible = True
                results = evaluator.evaluate(checkpoint).results
                evaluated = newest[0]
            except Exception:
                # The chief may have removed the checkpoint meanwhile, to make room for later ones.
                if newest[0] in model_dir.checkpoints():
                    raise
            remote_dir.publish(model_dir.path)
        elif done:
            return results
        elif lost:
            raise LostTaskError(lost[0])
        else:
            time.sleep(_POLL_SECONDS)


def _is_good(prefix: Path) -> bool:
    try:
        Checkpoint(prefix).verify()
    except (DamagedCheckpointError, NotFiniteError):
        return False
    return True


def _end_time(model_dir: ModelDir) -> int | None:
    try:
        return model_dir.done_marker.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def _extends_run(engine: Engine, model_dir: ModelDir) -> bool:
    """Whether this job trains a finished run further. The old done marker stays until its first save."""
    if not model_dir.done_marker.exists():
        return False
    saved = load_config(str(model_dir.path / "pipeline.config"))
    own = engine.task.config
    return _goes_further(own.train_config.num_steps, saved.train_config.num_steps) or _goes_further(
        own.data_config.num_epochs, saved.data_config.num_epochs
    )


def _goes_further(limit: int, earlier: int) -> bool:
    return bool(earlier) and not 0 < limit <= earlier

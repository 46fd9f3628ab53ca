"""Where each worker's input stands in a checkpoint, and where it goes on if their number has changed."""

from __future__ import annotations

import json
import logging
from collections.abc import Sequence
from typing import Any

from easyinput.errors import ConfigError, DataError
from easyinput.reading.bad_rows import Policy
from easyinput.reading.checking import counted
from easyinput.training.checkpoints import Checkpoint
from easyinput.training.task import Task

_VERSION = 1

_log = logging.getLogger(__name__)


def cursor_of(state: Any) -> str:
    return "" if state is None else json.dumps(state)


def joined(cursors: Sequence[str]) -> str:
    """All workers' cursors as a checkpoint holds them. A worker without one starts at its first row."""
    if len(cursors) == 1 or not any(cursors):
        return cursors[0]
    return json.dumps({"version": _VERSION, "workers": [json.loads(each or "null") for each in cursors]})


def saved_states(checkpoint: Checkpoint) -> list[Any]:
    """Each worker's input state, or nothing if the input has no cursor."""
    saved = checkpoint.input_state()
    if saved is None:
        return []
    if "workers" in saved and saved["version"] != _VERSION:
        raise DataError(f"{checkpoint.prefix} holds input positions of a later format. Upgrade easyinput.")
    return saved.get("workers", [saved])


def resumed_state(task: Task, start: Checkpoint | None) -> Any:
    """The input state from which this worker goes on, or None to read from the start."""
    if start is None or not (states := saved_states(start)):
        return None
    index, count = task.shard
    if len(states) == count:
        return states[index]
    # Shards are cut anew, so a position inside an epoch means nothing any more.
    furthest = max(filter(None, states), key=lambda state: (state["epoch"], state["batches"]))
    epoch = furthest["epoch"] + 1
    epochs = task.config.data_config.num_epochs
    before = counted(len(states), "worker")
    change = f"{start.prefix} was saved by {before}, and this job has {count}"
    if 0 < epochs <= epoch:
        raise ConfigError(
            f"{change}. That can change only from the next epoch on, and epoch {epoch} was the last."
            f" Continue with {before}, or raise data_config.num_epochs."
        )
    _log.warning(
        "%s, so training goes on with epoch %d. Rows that earlier epochs had not reached get one pass less;"
        " to avoid that, continue with %s.",
        change,
        epoch + 1,
        before,
    )
    if Policy.of(task.config.data_config).skips and not all(state and state["epoch"] for state in states):
        _log.warning(
            "bad rows are counted in the first epoch only, which is cut short. Run `easyinput check`."
        )
    # The old digest stays, so that changed options are still refused.
    return {**task.state_at_epoch(epoch, furthest["batches"]), "config": furthest["config"]}

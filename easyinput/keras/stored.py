"""The file of a Checkpoint: NumPy's .npz, with all variables and a JSON of the rest."""

from __future__ import annotations

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.common.global_state import get_global_attribute
from keras.src.random.seed_generator import global_seed_generator

from easyinput.atomic import atomic_path
from easyinput.errors import ConfigError, DataError

FORMAT_VERSION = 1
MODEL = "model"
OPTIMIZER = "optimizer"
METRICS = "metrics"
_GLOBAL_SEED = "global_seed"
_JSON = "json"
_BEST_WEIGHTS = "best_weights"
_MONITORS = (
    keras.callbacks.EarlyStopping,
    keras.callbacks.ModelCheckpoint,
    keras.callbacks.ReduceLROnPlateau,
)
_MONITOR_STATE = ("best", "best_epoch", "cooldown_counter", "stopped_epoch", "wait")
_START_ANEW = "start anew in another directory."


class StoredFit:
    """One file, which is replaced as a whole."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, state: Mapping[str, Any], model: keras.Model, callbacks: Sequence[Any]) -> None:
        groups = _variables(model)
        monitors = {}
        for name, monitor in _monitors(callbacks).items():
            monitors[name] = {key: getattr(monitor, key) for key in _MONITOR_STATE if hasattr(monitor, key)}
            groups[name] = getattr(monitor, _BEST_WEIGHTS, None) or []
        shapes = {group: _shapes(variables) for group, variables in groups.items()}
        state = {"format_version": FORMAT_VERSION, **state, "monitors": monitors, "shapes": shapes}
        arrays = {f"{group}/{at}": each for group in groups for at, each in enumerate(groups[group])}
        arrays[_JSON] = np.frombuffer(json.dumps(state, default=float).encode(), np.uint8)
        with atomic_path(self.path) as temporary, open(temporary, "wb") as file:
            np.savez(file, **arrays)
            # Otherwise a power cut could leave the new name with no content.
            file.flush()
            os.fsync(file.fileno())

    def read(self) -> dict[str, Any] | None:
        """The state that was written, or None if there is no file yet."""
        if not self.path.exists():
            return None
        with self._opened() as arrays:
            state = dict(json.loads(arrays[_JSON].tobytes()))
            version = state["format_version"]
        if version > FORMAT_VERSION:
            raise ConfigError(
                f"{self.path} has format version {version}. Upgrade easyinput to go on from it."
            )
        return state

    def fits(self, state: Mapping[str, Any], model: keras.Model) -> bool:
        """Whether the model has all the variables that were saved."""
        return not _misfits(state, _variables(model))

    def restore_model(
        self, state: Mapping[str, Any], model: keras.Model, only_counters: bool = False
    ) -> None:
        """`only_counters` restores the metrics and single numbers, which the start of an epoch may change."""
        if state["shapes"][_GLOBAL_SEED]:
            global_seed_generator()
        groups = _variables(model)
        misfits = _misfits(state, groups)
        for group in sorted(misfits & {MODEL, OPTIMIZER}):
            raise ConfigError(
                f"{self.path} was saved with another {group}: its {len(state['shapes'][group])} variables"
                f" differ in number or shape from these {len(groups[group])}. Undo that, or {_START_ANEW}"
            )
        with self._opened() as arrays:
            for group in groups.keys() - misfits:
                for at, variable in enumerate(groups[group]):
                    if not only_counters or group == METRICS or not len(variable.shape):
                        variable.assign(_typed(arrays[f"{group}/{at}"]))

    def restore_callbacks(self, state: Mapping[str, Any], callbacks: Sequence[Any]) -> None:
        with self._opened() as arrays:
            for name, monitor in _monitors(callbacks).items():
                for key, value in state["monitors"].get(name, {}).items():
                    setattr(monitor, key, value)
                if count := len(state["shapes"].get(name, ())):
                    setattr(monitor, _BEST_WEIGHTS, [_typed(arrays[f"{name}/{at}"]) for at in range(count)])

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with np.load(self.path) as arrays:
                yield arrays
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise DataError(
                f"{self.path} is damaged, or no Checkpoint's file. Put back a copy, or {_START_ANEW}"
            ) from error


def has_stopped_early(state: Mapping[str, Any], callbacks: Sequence[Any]) -> bool:
    """Whether an EarlyStopping that is still among the callbacks has ended the saved run."""
    return any(state["monitors"].get(name, {}).get("stopped_epoch") for name in _monitors(callbacks))


def _variables(model: keras.Model) -> dict[str, list[Any]]:
    """Those of the model include its layers' seeds. A model with its own `train_step` may hold optimizers."""
    members = list(vars(model).values())
    optimizers = [each for each in members if isinstance(each, keras.optimizers.Optimizer)]
    global_seed = get_global_attribute("global_seed_generator")
    return {
        MODEL: [*model.variables, *(each for each in members if isinstance(each, tf.Variable))],
        OPTIMIZER: [variable for optimizer in optimizers for variable in optimizer.variables],
        METRICS: model.metrics_variables,
        _GLOBAL_SEED: [global_seed.state] if global_seed else [],
    }


def _monitors(callbacks: Sequence[Any]) -> dict[str, Any]:
    """The callbacks that remember earlier epochs, each under a name that a later run gives it too."""
    return {
        f"{kind.__name__}_{at}": monitor
        for kind in _MONITORS
        for at, monitor in enumerate(each for each in callbacks if isinstance(each, kind))
    }


def _shapes(variables: Sequence[Any]) -> list[list[int]]:
    return [list(each.shape) for each in variables]


def _misfits(state: Mapping[str, Any], groups: Mapping[str, Sequence[Any]]) -> set[str]:
    return {group for group, variables in groups.items() if _shapes(variables) != state["shapes"][group]}


def _typed(array: np.ndarray) -> np.ndarray:
    """NumPy stores bfloat16 as two bytes of no type."""
    return array.view(tf.bfloat16.as_numpy_dtype) if array.dtype == np.dtype("V2") else array

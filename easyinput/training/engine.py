"""The seam between what a run does (`chief_loop`) and what executes its steps."""

from __future__ import annotations

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from easyinput.models import Model
from easyinput.reading.bad_rows import Counts
from easyinput.training.checkpoints import Checkpoint, model_variables
from easyinput.training.full_ranking import FullRanking
from easyinput.training.optimizers import OptimizerConfigs
from easyinput.training.task import Task

WriteCheckpoint = Callable[[Path], object]
EvalBatches = Generator[Mapping[str, np.ndarray], None, None]
T = TypeVar("T")


@dataclass(frozen=True)
class StepResult:
    """What one training step did, and how long it took."""

    step: int
    """The number of steps done, this one included."""
    loss: float
    rows: int
    learning_rate: float
    labels: Mapping[str, np.ndarray]
    seconds: float
    seconds_waiting: float
    """The part of `seconds` that passed before the batch arrived."""


class Listener(Protocol):
    """What an engine calls between steps. `write` saves the variables at a checkpoint's prefix."""

    stops_early: bool
    """Whether the chief has ended the run by its metrics, which the engine must tell the other workers."""

    def after_step(self, result: StepResult, write: WriteCheckpoint) -> bool:
        """Returns whether to go on."""

    def after_steps_of_others(self, step: int, write: WriteCheckpoint) -> None:
        """This process has run out of rows, and other workers have brought the count to `step`."""

    def after_last_step(self, write: WriteCheckpoint) -> None: ...


class Engine(ABC):
    """Executes a task's training and evaluation steps."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._model_step: int | None = None

    @abstractmethod
    def train(self, optimizers: OptimizerConfigs, start: Checkpoint | None, listener: Listener) -> Counts:
        """Runs steps until the input ends or the listener says so. Returns the counts of the rows read."""

    @abstractmethod
    def eval_batches(self, checkpoint: Checkpoint) -> EvalBatches:
        """`EvalPlan.step` of each eval batch."""

    def full_ranking(self, checkpoint: Checkpoint) -> FullRanking:
        """Of the checkpoint's model against the catalogue. Call it, and use it, within `run_eagerly`."""
        self._restore(checkpoint)
        return self._full_ranking

    def at_rest(self, step: int) -> contextlib.AbstractContextManager[int]:
        """Keeps other workers from changing the variables, and gives the step that they have reached."""
        return contextlib.nullcontext(step)

    def from_chief(self, topic: str, value: T) -> T:
        """The chief's value. Every worker must ask for it."""
        return value

    def run_eagerly(self, function: Callable[[], T]) -> T:
        """Lets a listener use eager TensorFlow, whatever the engine is in the middle of."""
        return function()

    def _restore(self, checkpoint: Checkpoint) -> None:
        if checkpoint.step != self._model_step:
            checkpoint.restore(model_variables(self._model))
            self._model_step = checkpoint.step

    @functools.cached_property
    def _model(self) -> Model:
        """A model with eager variables, which are those of `_model_step`."""
        return self.task.create_model()

    @functools.cached_property
    def _full_ranking(self) -> FullRanking:
        return FullRanking(self.task.catalogue, self._model)

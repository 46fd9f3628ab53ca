"""The progress bar, the log lines and the training curves."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from easyinput.protos.train_pb2 import TrainConfig
from easyinput.training.engine import StepResult
from easyinput.training.events import EventWriter

_log = logging.getLogger(__name__)


@dataclass
class _Totals:
    """Sums over some training steps."""

    steps: int = 0
    rows: int = 0
    loss: float = 0.0
    timed_rows: int = 0
    seconds: float = 0.0
    seconds_waiting: float = 0.0

    def add(self, result: StepResult, timed: bool) -> None:
        self.steps += 1
        self.rows += int(result.rows)
        self.loss += float(result.loss)
        if timed:
            self.timed_rows += int(result.rows)
            self.seconds += result.seconds
            self.seconds_waiting += result.seconds_waiting

    def scalars(self) -> dict[str, float]:
        scalars = {"loss": self.loss / self.steps}
        if self.seconds:
            scalars["rows_per_second"] = self.timed_rows / self.seconds
            scalars["input_wait_share"] = self.seconds_waiting / self.seconds
        return scalars

    def __str__(self) -> str:
        layouts = {
            "loss": "loss {:.4f}",
            "rows_per_second": "{:,.0f} rows/s",
            "input_wait_share": "{:.0%} waiting for input",
        }
        return ", ".join(layouts[name].format(value) for name, value in self.scalars().items())


class Progress:
    """Reports training steps in a progress bar, the log and TensorBoard events."""

    def __init__(self, config: TrainConfig, events_folder: Path | None, first_step: int) -> None:
        self._first_step = first_step
        self._log_every = config.log_step_count_steps
        self._event_every = (
            config.save_summary_steps if config.HasField("save_summary_steps") else self._log_every
        )
        self._events = EventWriter(events_folder) if events_folder else None
        self._run = _Totals()
        self._since_log = _Totals()
        self._since_event = _Totals()
        self._last: StepResult | None = None
        self._bar = tqdm(
            total=config.num_steps or None, initial=first_step, unit="step", disable=None, leave=False
        )

    def update(self, result: StepResult) -> None:
        for totals in (self._run, self._since_log, self._since_event):
            # The first step pays for compiling and for filling buffers, which says nothing about the rest.
            totals.add(result, timed=self._last is not None)
        previous = self._last.step if self._last else self._first_step
        self._last = result
        self._bar.set_postfix_str(str(self._since_log), refresh=False)
        self._bar.update(int(result.step - previous))
        if passed_multiple(self._log_every, previous, result.step):
            _log.info("step %d: %s", result.step, self._since_log)
            self._since_log = _Totals()
        if passed_multiple(self._event_every, previous, result.step):
            self.write_events()

    def write_events(self) -> None:
        if self._events and self._last and self._since_event.steps:
            scalars = {**self._since_event.scalars(), "learning_rate": self._last.learning_rate}
            self._events.write(self._last.step, scalars)
            self._since_event = _Totals()

    def summary(self) -> str:
        if not self._run.steps:
            return ""
        return f"Trained {self._run.steps:,} steps on {self._run.rows:,} rows: {self._run}."

    def close(self) -> None:
        self._bar.close()


def passed_multiple(interval: int, earlier_step: int, step: int) -> bool:
    """Whether a multiple of `interval` lies after `earlier_step`, up to `step`.

    With parameter servers a worker sees only some of the steps, and may miss the multiple itself.
    """
    return bool(interval) and step // interval > earlier_step // interval

"""The batches of a `fit`, and where in the data each step ends, however far the reading is ahead."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from easyinput.errors import ConfigError
from easyinput.pipeline import Pipeline
from easyinput.planning import batch_plan
from easyinput.reading.batching import Batch
from easyinput.reading.cursor import Position, State
from easyinput.reading.reader import Reader
from easyinput.schema import TRAIN


class Progress(NamedTuple):
    """How far the training has come in the data."""

    steps: int = 0
    passes: int = 0
    """How many have been finished. Each has the config's `num_epochs`."""
    reader: Reader | None = None
    position: Position | None = None
    """None between two passes."""

    def as_json(self) -> State:
        position = self.reader.state_of(self.position) if self.reader and self.position else None
        return {"steps": self.steps, "passes": self.passes, "position": position}


class Feed:
    """Every iterator starts after the last batch that was trained on. Reading a batch moves nothing on."""

    def __init__(self, pipe: Pipeline, encoded: bool, shard: tuple[int, int]) -> None:
        self._pipe = pipe
        self._encoded = encoded
        self._shard = shard
        self.trained = Progress()
        self.is_fitting = False
        self.repeats = False
        """Whether an iterator goes on with the next pass, as `steps_per_epoch` needs."""
        self._ahead: dict[int, Progress] = {}
        """By step, for the batches that were read and not yet trained on."""
        self._latest: tuple[int, Reader] | None = None

    def start_at(self, saved: State | None) -> None:
        """Raises if the files or the config are no longer those of the saved position."""
        self._ahead = {}
        self.trained = Progress(saved["steps"], saved["passes"]) if saved else Progress()
        if saved and saved["position"]:
            reader = self._open(saved["passes"], saved["position"])
            self.trained = self.trained._replace(
                reader=reader, position=reader.position_of(saved["position"])
            )

    def reader(self, progress: Progress) -> Reader:
        latest = self._latest
        return progress.reader or (
            latest[1] if latest and latest[0] == progress.passes else self._open(progress.passes)
        )

    def batches(self, finish: Callable[[Batch], Any], start: Any) -> Iterator[tuple[Any, Progress]]:
        """`finish` gives a batch's arrays and its position. This gives the progress for the latter."""
        progress: Progress = start or self.trained
        if start and not start.position and not self.repeats:
            return
        while True:
            reader = self.reader(progress)
            batches = reader.finished_batches(finish, progress.position)
            coming = next(batches, None)
            if coming is None and progress.position:
                # A lower num_epochs has left nothing of the pass that was under way.
                progress = Progress(progress.steps, progress.passes + 1)
                continue
            has_batches = coming is not None
            while coming:
                finished, position = coming
                # One batch ahead, since the last of a pass must be known as such when it is trained on.
                if coming := next(batches, None):
                    progress = Progress(progress.steps + 1, progress.passes, reader, position)
                else:
                    progress = Progress(progress.steps + 1, progress.passes + 1)
                if self.is_fitting:
                    self._ahead[progress.steps] = progress
                yield finished, progress
            if not self.repeats or not has_batches:
                return

    def advance(self, steps: int) -> bool:
        """Notes that many more steps, or fewer if the iterator ends before. True if it has ended."""
        for _ in range(steps):
            if self.trained.steps + 1 not in self._ahead:
                raise ConfigError(
                    "fit took a step on a batch that did not come from the Checkpoint. Give it the"
                    " checkpoint's dataset(), changed by map or prefetch alone."
                )
            self.trained = self._ahead.pop(self.trained.steps + 1)
            if not self.trained.position and not self.repeats:
                return True
        return False

    def _open(self, passes: int, state: State | None = None) -> Reader:
        pipe = self._pipe.for_pass(passes)
        plan = None if self._encoded else batch_plan(pipe.schema, TRAIN, encoded=False)
        reader = pipe.reader(TRAIN, self._shard, plan=plan, state=state)
        self._latest = passes, reader
        return reader

"""Where samplers and layouts join the pipeline."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import six

from easyinput.columns import Block
from easyinput.features.base import Step, Tensors
from easyinput.reading.cursor import Position
from easyinput.reading.decoder import Plan
from easyinput.reading.files import DataFile
from easyinput.reading.windows import Window
from easyinput.registry import RegistryMeta
from easyinput.schema import Schema
from easyinput.spec import OutputSpec

if TYPE_CHECKING:
    from easyinput.reading.job import Job


@dataclass(frozen=True)
class Batch:
    block: Block
    position: Position
    """Where the next batch starts."""


class Rows(Protocol):
    """Rows that may come into being only when they are sliced."""

    @property
    def rows(self) -> int: ...

    def slice(self, start: int, stop: int) -> Block: ...


class Stage(six.with_metaclass(RegistryMeta, object)):
    """A subclass overrides the hooks that it needs. They are listed in the order in which they run.

    A block's columns lie under `(step, key)`, and reach the batch through that step's `present`. A hook's
    `place` is a position in the data: random draws come from it and the seed, so that a run can resume.
    """

    rank: ClassVar[int] = 0
    """Lower ranks run first."""
    option = ""
    """The `data_config` option behind a stage that works on blocks. A user's own dataset has none."""
    shards_itself = False
    """Whether every shard reads all the files, and `cut` keeps its part."""
    names_places = False
    """Whether `Window.piece` must keep its records, for messages with a file and line."""
    reads_alone = False
    """Whether batches hold only what `steps` reads. Serving does without such a stage."""

    def __init__(self, schema: Schema, mode: str, encoded: bool) -> None:
        """Opens no file: serving makes stages too."""
        self.schema, self.mode, self.encoded = schema, mode, encoded

    @classmethod
    @abstractmethod
    def applies(cls, schema: Schema, mode: str) -> bool: ...

    def steps(self) -> Sequence[Step]:
        """More to decode from each row."""
        return ()

    def start(self, job: Job) -> None:
        """Load what the stage needs, before any batch."""

    def files(self) -> Sequence[DataFile]:
        """What `start` loaded. A resumed run checks that it has not changed."""
        return ()

    def expand(self, window: Rows, place: tuple[int, ...]) -> Rows:
        """Add rows to a window, before batches of `batch_size` are taken from it."""
        return window

    def cut(self, windows: Iterator[Window], start: Position) -> Iterator[Batch] | None:
        """Form the batches, in place of taking `batch_size` rows at a time."""
        return None

    def complete(self, batch: Block, place: tuple[int, ...]) -> Block:
        """Add rows or columns to a batch."""
        return batch

    def no_rows(self, batch: Block) -> Block:
        """What the three hooks above make of an empty batch: it shows the types of their columns."""
        return batch

    def finish(self, features: Tensors, labels: Tensors) -> tuple[Tensors, Tensors]:
        """Reshape the batch with TensorFlow ops, in training and in serving alike."""
        return features, labels

    def specs(self, specs: Mapping[str, OutputSpec]) -> dict[str, OutputSpec]:
        """What `finish` makes of the encoded features, for models."""
        return dict(specs)


def plan_for(
    schema: Schema, mode: str, encoded: bool, keep_fields: Sequence[str] = (), serving: bool = False
) -> tuple[Plan, list[Stage]]:
    kinds = sorted(Stage.registered_classes(), key=lambda kind: kind.rank)
    kinds = [kind for kind in kinds if kind.applies(schema, mode) and not (serving and kind.reads_alone)]
    stages = [kind(schema, mode, encoded) for kind in kinds]
    common = [] if any(stage.reads_alone for stage in stages) else schema.steps(mode, keep_fields)
    steps = [*common, *(step for stage in stages for step in stage.steps())]
    return Plan(steps, schema.rules, encoded, [stage.finish for stage in stages]), stages

"""How rows become batches, and all that a reader does to them on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from easyinput.columns import Block
from easyinput.decode.backend import Backend
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.source import Source
from easyinput.features.base import Tensors
from easyinput.reading.cursor import Position
from easyinput.reading.downsampling import Downsampler
from easyinput.reading.input_files import InputFiles
from easyinput.reading.plan import Plan, Slots
from easyinput.reading.rows import RowStream
from easyinput.reading.stage import Stage, is_row_plugin, name_of


@dataclass(frozen=True)
class Batch:
    """What the model gets in one step, as NumPy columns."""

    block: Block
    position: Position
    """Where the next batch starts."""
    is_view: bool = True
    """Whether its arrays may be parts of larger ones, or of those that the cache keeps."""
    earlier: Callable[[int], Position] | None = None
    """If it is several batches end to end: the position that many before its own."""


class Batcher:
    """Takes `batch_size` rows at a time. A layout that forms its batches in another way subclasses it."""

    option = ""
    """The `data_config` option behind such a layout."""
    counts_records = False
    """Whether it numbers the records from the input's first. Each shard then reads all the files."""

    def __init__(self, batch_size: int, drop_remainder: bool = False) -> None:
        self.batch_size = batch_size
        self.drop_remainder = drop_remainder

    def check(self, files: InputFiles) -> None:
        """Refuses an input that it cannot batch."""

    def batches(self, rows: RowStream, shard: tuple[int, int]) -> Iterator[Batch]:
        made = rows.start.batches
        while block := rows.take(self.batch_size):
            if self.drop_remainder and block.rows < self.batch_size:
                return
            made += 1
            yield Batch(block, rows.position(made))

    def empty_batch(self, empty_block: Block) -> Block:
        """A batch with the types of all the others, from a block of no rows."""
        return empty_block


@dataclass(frozen=True)
class BatchPlan:
    """The plan for each row, the way of forming batches, and the stages in the order in which they run."""

    rows: Plan
    batcher: Batcher
    stages: Sequence[Stage] = ()

    @property
    def downsampler(self) -> Downsampler | None:
        return next((step for step in self.rows.steps if isinstance(step, Downsampler)), None)

    @property
    def row_options(self) -> list[str]:
        """The names of the samplers, plugins and layouts that add, drop or regroup rows."""
        names = [name_of(stage) for stage in self.stages if stage.option or is_row_plugin(stage)]
        return [*names, self.batcher.option] if self.batcher.option else names

    @property
    def presents_in_tensorflow(self) -> bool:
        """Whether `present` runs a user's own code, which may hold TensorFlow ops."""
        hooks = [*(step.present for step in self.rows.steps), *(stage.finish for stage in self.stages)]
        return any(map(is_plugin, hooks))

    @property
    def runs_in_pool(self) -> bool:
        """Whether several threads may form its batches. A plugin's hooks are called on one thread."""
        return not self.batcher.option and not any(map(is_row_plugin, self.stages))

    @property
    def batches_can_be_joined(self) -> bool:
        """Whether a batch is `batch_size` rows of the stream and nothing else, presented row by row."""
        return not self.row_options and not self.presents_in_tensorflow and self.rows.encoded

    def present(self, slots: Slots) -> tuple[Tensors, Tensors]:
        """The features and the labels of a batch whose columns are NumPy arrays or tensors."""
        features, labels = self.rows.present(slots)
        for stage in self.stages:
            features, labels = stage.finish(features, labels)
        return features, labels

    def apply(self, ops: Backend, source: Source) -> tuple[Tensors, Tensors]:
        """All passes at once, as for a request. A bad value fails the whole of it."""
        slots = self.rows.compute(ops, self.rows.read(ops, source))
        return self.present(ops.raise_rejections(slots))

"""`dense_packing`: a stream of histories as a stream of blocks, which resumes at any element."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from easyinput.columns import Block, Column
from easyinput.config.notices import warn_once
from easyinput.errors import ConfigError
from easyinput.features.base import Step
from easyinput.kernels.packing import PADDING
from easyinput.layouts.blocks import Blocks, BlockShape
from easyinput.layouts.packing_steps import BlockStep, HistoryStep
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.layout_pb2 import DensePacking
from easyinput.reading.batching import Batch, Batcher
from easyinput.reading.cursor import Position
from easyinput.reading.rows import RowStream, Window
from easyinput.schema import Schema

_log = logging.getLogger("easyinput")

# These decide the order under BEST_FIT, so a change needs a new cursor version. A pool's last block is partly
# empty: a pool is large enough for that not to matter, unless it would take too much memory.
_LOOKAHEAD = 1024
_POOL_BLOCKS = 256
_POOL_CELLS = 1 << 23
_LEAST_POOL_BLOCKS = 8


@dataclass(frozen=True)
class _PackedBlocks:
    """Some packed blocks, and the window that their positions count from."""

    blocks: Blocks
    window: Position
    next_rows: Sequence[int]
    """For each block, the `Position.row` from which the blocks after it follow."""


class DensePackingBatcher(Batcher):
    """Packs histories into blocks, or passes on those of packed files. A batch holds nothing else."""

    option = "dense_packing"

    def __init__(self, schema: Schema, mode: str) -> None:
        super().__init__(schema.batch_size(mode))
        self.schema = schema
        data = schema.data
        options = data.dense_packing
        _check(data)
        self._shape = BlockShape(
            schema.batch_size(mode),
            options.seq_len,
            options.num_rows_per_batch,
            options.ground_truth_batch_size,
        )
        self._devices = options.num_devices or 1
        self._block_step = BlockStep(options, self._shape)
        self._history_step = None if is_packed(data) else HistoryStep(schema, self._shape)
        self.step: Step = self._history_step or self._block_step
        """All that it needs from each row."""
        if self._history_step:
            packed = self._history_step.feature_keys
            others = [key for key in (*schema.specs, *data.label_fields) if key not in packed]
            if others:
                warn_once(f"dense_packing gives ids and histories alone, and leaves out {', '.join(others)}.")

    def batches(self, rows: RowStream, shard: tuple[int, int]) -> Iterator[Batch]:
        windows = rows.windows
        start = rows.start
        if self._history_step is None:
            filled = self._as_stored(windows, start.row)
        elif self.schema.data.dense_packing.order == DensePacking.BEST_FIT:
            filled = self._best_fitting(windows, start.row)
        else:
            filled = self._in_order(windows, start.row)
        return self._elements(self._reporting(filled, start), start.batches)

    def empty_batch(self, empty_block: Block) -> Block:
        # The presented shapes are fixed, so even this stand-in must be whole.
        return self._element([])

    def _rows(self, window: Window, first: int = 0) -> Block:
        block = window.rows.slice(first, window.rows.rows)
        slots: dict[tuple[Step, Hashable], Column] = block.columns  # type: ignore[assignment]
        return Block(
            block.rows, {key: column for (owner, key), column in slots.items() if owner is self.step}
        )

    def _as_stored(self, windows: Iterator[Window], row: int) -> Iterator[_PackedBlocks]:
        for window in windows:
            blocks = {str(key): column.values for key, column in self._rows(window, row).columns.items()}
            yield _PackedBlocks(blocks, window.start, range(row + 1, window.rows.rows + 1))
            row = 0

    def _in_order(self, windows: Iterator[Window], row: int) -> Iterator[_PackedBlocks]:
        """A position names the history that opens the next block. A block stays open across windows."""
        unfinished: list[Block] = []
        for window in windows:
            histories = Block.concat([*unfinished, self._rows(window, row)])
            row = 0
            if not histories.rows:
                continue
            last = window.start
            size = window.rows.rows
            plan = self._shape.assign(histories)
            next_rows = plan.bounds[1:-1] + (size - histories.rows)
            yield from self._filled(histories, plan.order, plan.bounds[:-1], last, next_rows.tolist())
            unfinished = [histories.slice(int(plan.bounds[-2]), histories.rows)]
        for histories in unfinished:
            plan = self._shape.assign(histories)
            yield from self._filled(histories, plan.order, plan.bounds, last, [size])

    def _best_fitting(self, windows: Iterator[Window], done: int) -> Iterator[_PackedBlocks]:
        """A position names a pool by its first window, and counts the blocks that it has given."""
        for first, histories in self._pools(windows):
            plan = self._shape.assign(histories, _LOOKAHEAD)
            counts = range(done + 1, len(plan.bounds))
            yield from self._filled(histories, plan.order, plan.bounds[done:], first, counts)
            done = 0

    def _pools(self, windows: Iterator[Window]) -> Iterator[tuple[Position, Block]]:
        """Windows of one epoch, joined so that the size of the files does not decide the fill."""
        shape = self._shape
        cells = (shape.dense_rows + shape.truth_rows) * shape.seq_len
        wanted = max(min(_POOL_BLOCKS, _POOL_CELLS // cells), _LEAST_POOL_BLOCKS)
        limits = np.array([shape.dense_rows, shape.truth_rows or 1, shape.histories])
        first = Position()
        taken = np.zeros_like(limits)
        parts: list[Block] = []
        for window in windows:
            if parts and (window.start.epoch != first.epoch or (taken >= wanted * limits).any()):
                yield first, Block.concat(parts)
                parts = []
            if not parts:
                first = window.start
                taken = np.zeros_like(limits)
            parts.append(self._rows(window))
            taken += [*(needs.sum() for needs in shape.needs(parts[-1])), parts[-1].rows]
        if parts:
            yield first, Block.concat(parts)

    def _filled(
        self, histories: Block, order: np.ndarray, bounds: np.ndarray, at: Position, next_rows: Sequence[int]
    ) -> Iterator[_PackedBlocks]:
        done = 0
        for blocks in self._shape.fill(histories, order, bounds):
            count = len(blocks["row_ids"])
            yield _PackedBlocks(blocks, at, next_rows[done : done + count])
            done += count

    def _reporting(self, filled: Iterator[_PackedBlocks], start: Position) -> Iterator[_PackedBlocks]:
        """Logs the fill once, after the first pass over the data."""
        blocks = 0
        histories = 0
        items = 0
        for some in filled:
            if blocks and some.window.epoch > start.epoch:
                self._report(blocks, histories, items)
                yield some
                yield from filled
                return
            is_history = some.blocks["row_ids"] != PADDING
            blocks += len(is_history)
            histories += int(is_history.sum())
            items += int(some.blocks["item_lengths"].sum(where=is_history))
            yield some
        if blocks:
            self._report(blocks, histories, items)

    def _report(self, blocks: int, histories: int, items: int) -> None:
        fill = items / (blocks * self._shape.dense_rows * self._shape.seq_len)
        _log.info("%s", f"dense_packing: {histories:,} histories in {blocks:,} blocks, fill {fill:.1%}.")

    def _elements(self, filled: Iterator[_PackedBlocks], count: int) -> Iterator[Batch]:
        stack: list[Blocks] = []
        for some in filled:
            for index, row in enumerate(some.next_rows):
                stack.append({key: rows[index : index + 1] for key, rows in some.blocks.items()})
                position = replace(some.window, row=row, batches=count + 1)
                if len(stack) == self._devices:
                    yield Batch(self._element(stack), position)
                    stack = []
                    count += 1
        if stack:
            yield Batch(self._element(stack), position)

    def _element(self, stack: Sequence[Blocks]) -> Block:
        step = self._block_step
        fillers = [self._shape.filler for _ in range(self._devices - len(stack))]
        whole = [*stack, *fillers]
        return Block.concat([Block(1, {(step, key): Column(one[key]) for key in one}) for one in whole])


def packs(data: DatasetConfig) -> bool:
    """Whether batches are packed blocks, and not rows."""
    return data.HasField("dense_packing") or is_packed(data)


def is_packed(data: DatasetConfig) -> bool:
    """Whether the files hold blocks that were packed earlier."""
    return data.input_type == DatasetConfig.PackedTFRecordInput


def _check(data: DatasetConfig) -> None:
    options = data.dense_packing
    required = {"num_rows_per_batch": "the most histories in a block"}
    if not is_packed(data):
        required |= {"row_id_field": "the field with each history's id", "history_field": "the field to pack"}
        if options.ground_truth_field or options.ground_truth_batch_size:
            required["ground_truth_field"] = "the field with the held-out items"
            required["ground_truth_batch_size"] = "a block's dense rows of ground truth"
    for option, meaning in required.items():
        if not getattr(options, option):
            raise ConfigError(
                f"dense_packing needs {option}: {meaning}. Set it.", ("data_config", "dense_packing", option)
            )
    for field, _ in data.ListFields():
        if field.containing_oneof or field.name in ("candidate_lists", "history_split", "channels"):
            raise ConfigError(
                f"{field.name} works on rows, which dense_packing turns into blocks. Remove one of them.",
                ("data_config", field.name),
            )

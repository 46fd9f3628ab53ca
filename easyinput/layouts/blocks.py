"""Histories as dense blocks of one shape, laid out as Google's ALX has them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from easyinput.columns import Block, Column
from easyinput.kernels import packing
from easyinput.kernels.packing import PADDING

ROW_ID = "row id"
HISTORY = "history"
TRUTH = "ground truth"
"""The columns of histories that are yet to be packed."""

Blocks = dict[str, np.ndarray]
"""For each key, a flat row for each block."""

# Enough blocks at once to spread the cost of a call, and few enough to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Assignment:
    """Which histories go into which block."""

    order: np.ndarray
    """The histories, block by block."""
    bounds: np.ndarray
    """Where in `order` each block starts, and where the last one ends."""


@dataclass(frozen=True)
class BlockShape:
    """The sizes of a packed block, and the packing of histories into blocks of those sizes."""

    dense_rows: int
    seq_len: int
    histories: int
    truth_rows: int = 0

    @cached_property
    def keys(self) -> dict[str, tuple[int, ...]]:
        """The shape under each key of a block."""
        shapes: dict[str, tuple[int, ...]] = {
            "batched_history": (self.dense_rows * self.seq_len,),
            "batch_ids": (self.dense_rows,),
            "row_ids": (self.histories,),
            "item_lengths": (self.histories,),
        }
        if self.truth_rows:
            shapes["batched_ground_truths"] = (self.truth_rows, self.seq_len)
            shapes["ground_truth_batch_ids"] = (self.truth_rows,)
        return shapes

    def needs(self, histories: Block) -> tuple[np.ndarray, np.ndarray]:
        """The dense rows that each history takes, and those that its ground truth takes."""

        def dense_rows(key: str) -> np.ndarray:
            return (histories.columns[key].lengths + (self.seq_len - 1)) // self.seq_len

        truth_rows = dense_rows(TRUTH) if self.truth_rows else np.zeros(histories.rows, np.int64)
        return dense_rows(HISTORY), truth_rows

    def assign(self, histories: Block, lookahead: int = 0) -> Assignment:
        """Each history must fit an empty block. With no `lookahead` they keep their order."""
        count = histories.rows
        limits = (self.dense_rows, self.truth_rows, self.histories)
        order = np.empty(count, np.int64)
        bounds = np.empty(count + 1, np.int64)
        blocks = packing.assign(
            *self.needs(histories), limits, lookahead, np.zeros(count, bool), order, bounds
        )
        return Assignment(order, bounds[: blocks + 1])

    def fill(self, histories: Block, order: np.ndarray, bounds: np.ndarray) -> Iterator[Blocks]:
        """The blocks, a few at a time: poorly filled ones can be far larger than their histories."""
        widths = {key: math.prod(shape) for key, shape in self.keys.items()}
        at_once = max(_CELLS_AT_ONCE // sum(widths.values()), 1)
        ids = np.ascontiguousarray(histories.columns[ROW_ID].values)
        items = histories.columns[HISTORY]
        for first in range(0, len(bounds) - 1, at_once):
            some = bounds[first : first + at_once + 1]
            blocks = {key: np.empty((len(some) - 1, width), np.int64) for key, width in widths.items()}
            dense, owners, row_ids, lengths, *truth_parts = blocks.values()
            packing.fill_heads(ids, items.splits[0], order, some, row_ids, lengths)
            packing.fill_items(items.values, items.splits[0], order, some, dense, owners)
            if truth_parts:
                truth = histories.columns[TRUTH]
                packing.fill_items(truth.values, truth.splits[0], order, some, *truth_parts)
            yield blocks

    @cached_property
    def filler(self) -> Blocks:
        """The block for a device that has no other: one history, all of it padding."""
        padding = Column(np.array([PADDING], np.int64), (np.array([0, 1], np.int64),))
        columns: dict[Hashable, Column] = {ROW_ID: padding.inner, HISTORY: padding, TRUTH: padding}
        return next(self.fill(Block(1, columns), np.zeros(1, np.int64), padding.splits[0]))

"""Extra training rows with a random item and label 0, made only as batches ask for them."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Block, Column, Text, concat_rows, take_rows
from easyinput.config.sampler_checks import POINTWISE, pointwise_user, sampled_fields
from easyinput.kernels import sampling
from easyinput.kernels.shuffle import seed_of
from easyinput.reading.stage import Rows, Stage, StageContext
from easyinput.samplers.drawn_features import DrawnFeatures
from easyinput.samplers.item_fields import refuse_copied_item_fields
from easyinput.samplers.keys import IdKey
from easyinput.samplers.pool import has_entries, load_pool
from easyinput.samplers.positives import OwnedItems
from easyinput.schema import TRAIN, Schema

# What a seed is for, so that each purpose has a series of its own.
_ORDER = 20
_SHIFTS = 21
_ITEMS = 22


class PointwiseNegatives(Stage):
    """Follows each training row with `num_sample` copies that have a drawn item and label 0."""

    option = POINTWISE

    def __init__(self, schema: Schema, mode: str, encoded: bool) -> None:
        super().__init__(schema, mode, encoded)
        options = schema.data.pointwise_sampler
        self.copies = 1 + options.num_sample
        user_field = pointwise_user(schema.data, schema.feature_configs)
        self._user = IdKey.as_features_read(schema, user_field) if user_field else None
        self._features = DrawnFeatures(
            schema, sampled_fields(schema.data), encoded, POINTWISE, has_entries(schema)
        )
        self.steps = list(self._features.carried)
        """What it needs from each row, beside the features."""
        if self._user and options.exclude_positives:
            self.steps.append(self._user)
        self._owned: OwnedItems | None = None

    @classmethod
    def applies(cls, schema: Schema, mode: str) -> bool:
        return mode == TRAIN and schema.data.HasField("pointwise_sampler")

    def start(self, job: StageContext) -> None:
        schema = self.schema
        options = schema.data.pointwise_sampler
        self._pool = load_pool(job, schema, self._features.per_item)
        if not options.copy_item_fields:
            refuse_copied_item_fields(job, schema, self._pool.key, self._user)
        if self._user and options.exclude_positives:
            self._owned = OwnedItems(job, schema, self._user, self._pool)

    def expand(self, window: Rows, place: tuple[int, ...]) -> Rows:
        return _Expanded(self, window.slice(0, window.rows), place)

    def complete(self, batch: Block, place: tuple[int, ...]) -> Block:
        """Drops the columns of `steps`, which no model gets."""
        own = {(step, step.key) for step in self.steps}
        return Block(batch.rows, {slot: each for slot, each in batch.columns.items() if slot not in own})

    def with_negatives(self, copies: Block, added: np.ndarray, seed: np.uint64, first: int) -> Block:
        """Gives the `added` rows a drawn item and label 0. `copies` is the caller's to overwrite."""
        if self._owned:
            items = self._owned.draw_others(seed, first, added, self._owned.user.of(copies)[added])
        else:
            items = np.empty_like(added)
            sampling.draw_uniform(seed, first, added, self._pool.count, items)
        columns = dict(copies.columns)
        for slot, drawn in self._features.of(self._pool, items, copies, added).items():
            columns[slot] = _replaced(columns[slot], added, drawn)
        for label in self.schema.labels:
            columns[label, label.name].values[added] = 0
        return Block(copies.rows, columns)


class _Expanded:
    """A shuffle window with its negatives. Each row follows from its position, so few are held at once."""

    def __init__(self, stage: PointwiseNegatives, positives: Block, place: tuple[int, ...]) -> None:
        self._stage = stage
        self._positives = positives
        self.rows = positives.rows * stage.copies
        seeds = [seed_of(stage.schema.data.seed, purpose, *place) for purpose in (_ORDER, _SHIFTS, _ITEMS)]
        self._order_seed = seeds[0]
        self._item_seed = seeds[2]
        self._shifts = np.empty(stage.copies, np.int64)
        sampling.draw_uniform(seeds[1], 0, np.arange(stage.copies), positives.rows, self._shifts)

    def slice(self, start: int, stop: int) -> Block:
        """Any thread may take one."""
        return self._make(start, min(stop, self.rows) - start)

    def _make(self, first: int, count: int) -> Block:
        if self._stage.schema.data.shuffle:
            rows, added = np.empty((2, count), np.int64)
            found = sampling.deal_copies(
                self._order_seed, first, self._positives.rows, self._shifts, rows, added
            )
            added = added[:found]
        else:
            rows, copies = np.divmod(np.arange(first, first + count), self._stage.copies)
            added = np.flatnonzero(copies)
        return self._stage.with_negatives(self._positives.take(rows), added, self._item_seed, first)


def _replaced(column: Column, rows: np.ndarray, others: Column) -> Column:
    if not column.splits and not isinstance(column.values, Text):
        # NumPy scatters far more quickly into a vector than into a matrix of one column.
        is_narrow = column.values.shape[1:] == (1,)
        target, source = (each.values[:, 0] if is_narrow else each.values for each in (column, others))
        target[rows] = source
        return column
    order = np.arange(len(column.starts if column.splits else column.values))
    order[rows] = len(order) + np.arange(len(rows))
    return take_rows(concat_rows([column, others]), order)

"""`downsample`: a step that marks the matching rows as they are decoded, and each epoch's draw among them."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Block, Column
from easyinput.config.row_checks import downsampled_rows
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.formulas import Evaluator
from easyinput.features.base import Columns, Step
from easyinput.kernels.sampling import draw_uniform
from easyinput.reading.plan import Slot, by_step
from easyinput.schema import Schema
from easyinput.spec import SAMPLE_WEIGHT

_MATCHES = "matches"
_LOTS = 2**62
# Below this many expected rows an epoch, waiting for a row to be drawn would look like a hang.
_HOPELESS_ROWS = 0.01


class Downsampler(Step):
    """Marks the rows that `where` matches. The marks stay in a cached block, and never reach a batch."""

    def __init__(self, schema: Schema) -> None:
        options = schema.data.downsample
        self.keep = options.keep
        self.condition = downsampled_rows(schema.data, schema.formulas)
        self.inputs = self.condition.fields
        self._reweights = options.reweight

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        return {_MATCHES: Column(Evaluator(reader).may_hold(self.condition))}

    def matches(self, block: Block) -> np.ndarray:
        return block.columns[self, _MATCHES].values

    def thinned(self, block: Block, seed: np.uint64) -> Block:
        """The rows that do not match, and those that do and are drawn, with their weights."""
        matches = self.matches(block)
        matching = np.flatnonzero(matches)
        lots = np.empty_like(matching)
        draw_uniform(seed, 0, matching, _LOTS, lots)
        is_kept = ~matches
        is_kept[matching] = lots < int(self.keep * _LOTS)
        kept = block.take(np.flatnonzero(is_kept))
        scales = np.where(self.matches(kept), 1 / self.keep, 1)
        del kept.columns[self, _MATCHES]
        if self._reweights:
            owner = next(
                (step for step, keys in by_step(kept.columns).items() if SAMPLE_WEIGHT in keys), self
            )
            slot = Slot(owner, SAMPLE_WEIGHT)
            weights = scales if owner is self else kept.columns[slot].values * scales
            kept.columns[slot] = Column(weights.astype(np.float32))
        return kept

    def may_keep_some_of(self, matching_rows: int) -> bool:
        """Whether it is worth going on after an epoch that has kept none of them."""
        return matching_rows * self.keep >= _HOPELESS_ROWS

"""Drawing rows in proportion to their weights, around some that are excluded."""

from __future__ import annotations

import numpy as np

from easyinput.kernels import sampling

_TRIES_PER_DRAW = 64


class WeightedRows:
    def __init__(self, weights: np.ndarray) -> None:
        shares = weights.astype(np.float64)
        shares /= shares.sum() or 1.0
        self.probabilities = np.zeros(len(weights) + 1, np.float32)
        """The last, which row -1 finds, is 0."""
        self.probabilities[:-1] = shares
        self._table = np.empty((len(weights), 2), np.uint32)
        # Rounding may leave a row unpaired, and one without weight must not fall back on itself.
        self._table[:, 1] = np.argmax(weights)
        self._has_weight = bool(weights.any())
        shares *= len(weights)
        sampling.pair_aliases(shares, self._table[:, 1])
        shares *= sampling.THRESHOLD_SCALE
        self._table[:, 0] = np.ceil(shares, out=shares).clip(0, sampling.THRESHOLD_SCALE - 1, out=shares)

    def draw(self, count: int, excluded: np.ndarray, seed: np.uint64, series: int) -> np.ndarray | None:
        """With replacement. None if every row is excluded or has no weight."""
        bits = np.zeros(len(self._table) // 8 + 1, np.uint8)
        rows = np.empty(count, np.int64)
        sampling.mark(excluded, bits)
        tries = _TRIES_PER_DRAW * count * self._has_weight
        found = sampling.draw_weighted(seed, 2 * series, self._table, bits, tries, rows)
        if found == count:
            return rows
        # Nearly all the weight is excluded, so one pass over the table beats more tries.
        left = self.probabilities.astype(np.float64)
        left[excluded] = 0
        totals = np.cumsum(left)
        fractions = np.empty(count - found)
        if not totals[-1]:
            return None
        sampling.draw_fractions(seed, 2 * series + 1, fractions)
        rows[found:] = np.searchsorted(totals / totals[-1], fractions, side="right")
        return rows

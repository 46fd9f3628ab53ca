"""Drawing rows in proportion to their weights, around some that are excluded."""

from __future__ import annotations

import numpy as np

from easyinput import buffers
from easyinput.kernels import sampling

_TRIES_PER_DRAW = 64


class WeightedRows:
    """An alias table, which draws a row in proportion to its weight in constant time."""

    def __init__(self, weights: np.ndarray) -> None:
        scaled = weights.astype(np.float64)
        scaled /= scaled.sum() or 1.0
        self.probabilities = np.zeros(len(weights) + 1, np.float32)
        """Each row's chance, and a last 0 for row -1, which stands for an item that is not in the table."""
        self.probabilities[:-1] = scaled
        self._table = np.empty((len(weights), 2), np.uint32)
        # Rounding may leave a row unpaired, and one without weight must not fall back on itself.
        self._table[:, 1] = np.argmax(weights)
        self._has_weight = bool(weights.any())
        scaled *= len(weights)
        sampling.pair_aliases(scaled, self._table[:, 1])
        scaled *= sampling.THRESHOLD_SCALE
        self._table[:, 0] = np.ceil(scaled, out=scaled).clip(0, sampling.THRESHOLD_SCALE - 1, out=scaled)

    def draw_distinct(
        self, count: int, excluded: np.ndarray, seed: np.uint64, series: int
    ) -> np.ndarray | None:
        """`count` rows, drawn without replacement. None if fewer are left."""
        rows = np.empty(0, np.int64)
        while len(rows) < count:
            # Each round has other draws, since it starts from more rows than the last.
            more = self.draw(
                count - len(rows), np.append(excluded, rows), seed ^ np.uint64(len(rows)), series
            )
            if more is None:
                return None
            rows = np.append(rows, more[np.sort(np.unique(more, return_index=True)[1])])
        return rows

    def draw(self, count: int, excluded: np.ndarray, seed: np.uint64, series: int) -> np.ndarray | None:
        """`count` rows, drawn with replacement. None if every row is excluded or has no weight."""
        bits = buffers.empty(len(self._table) // 8 + 1, np.uint8)
        rows = np.empty(count, np.int64)
        tries = _TRIES_PER_DRAW * count if self._has_weight else 0
        found = sampling.draw_weighted(seed, 2 * series, self._table, excluded, tries, bits, rows)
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

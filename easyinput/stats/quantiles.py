"""Quantiles of a stream of numbers, in bounded memory.

DataSketches' KLL halves its buffers in the same way, but by a coin that cannot be seeded, so two runs over
the same rows differ. Taking the odd and the even items in turn repeats, and bounds the error for certain.
"""

from __future__ import annotations

import math

import numpy as np


class Quantiles:
    """A sketch of a stream's quantiles, exact below `capacity` numbers.

    Each doubling of the count after that moves a rank by 1 / `capacity` at most.
    """

    def __init__(self, capacity: int = 8192) -> None:
        self._capacity = capacity
        self.count = 0
        self.low = math.inf
        self.high = -math.inf
        # An item of level n stands for 2**n numbers.
        self._levels: list[np.ndarray] = []
        self._halvings: list[int] = []

    def add(self, numbers: np.ndarray) -> None:
        items = np.asarray(numbers, np.float64).ravel()
        if len(items):
            self.count += len(items)
            self.low = min(self.low, float(items.min()))
            self.high = max(self.high, float(items.max()))
            self._add_at(0, items)

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Some of the numbers in order, both extremes included, and how many each stands for."""
        extremes = np.array([self.low, self.high] if self.count else [])
        values = np.concatenate([extremes, *self._levels])
        weights = np.repeat(
            [0, *(1 << level for level in range(len(self._levels)))],
            [len(items) for items in (extremes, *self._levels)],
        )
        order = np.argsort(values, kind="stable")
        return values[order], weights[order]

    def _add_at(self, level: int, items: np.ndarray) -> None:
        if level == len(self._levels):
            self._levels.append(np.empty(0))
            self._halvings.append(0)
        self._levels[level] = items = np.concatenate([self._levels[level], items])
        if len(items) >= self._capacity:
            paired = len(items) & ~1
            # A copy, since a view would keep the whole buffer.
            self._levels[level] = items[paired:].copy()
            self._halvings[level] += 1
            self._add_at(level + 1, np.sort(items[:paired])[self._halvings[level] % 2 :: 2])

"""The distinct values of a column, in bounded memory."""

from __future__ import annotations

from collections import Counter

import numpy as np

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.vocabulary import KEY_SPACE

_LONGEST_KEPT = 1024


class DistinctSample:
    """A sample of a column's distinct values: the `size` with the smallest hashes.

    The sample is fair over the whole input, and each value has its exact count. How small the hashes are
    tells how many distinct values there are.
    """

    def __init__(self, size: int = 1024) -> None:
        self._size = size
        self._limit = KEY_SPACE
        self._counts: Counter[int] = Counter()
        self._values: dict[int, str] = {}

    def add(self, values: Text) -> None:
        hashes = CompiledBackend().hash(values, [KEY_SPACE])
        near = np.flatnonzero(hashes < self._limit)
        found = np.unique(hashes[near], return_index=True, return_counts=True)
        keys, firsts, counts = (part[: self._size + 1] for part in found)
        self._counts.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        for key, value in zip(keys.tolist(), values[near[firsts]].tolist(), strict=True):
            self._values[key] = value[:_LONGEST_KEPT].decode(errors="replace")
        for key in sorted(self._counts, reverse=True)[: -self._size]:
            del self._counts[key], self._values[key]
            self._limit = key

    @property
    def is_complete(self) -> bool:
        """Whether the sample has every distinct value."""
        return self._limit == KEY_SPACE

    @property
    def count(self) -> int:
        return round(len(self._counts) * KEY_SPACE / self._limit)

    @property
    def sample(self) -> dict[str, int]:
        """The sampled values with their counts, the commonest first."""
        ranked = sorted(self._counts, key=lambda key: (-self._counts[key], self._values[key]))
        return {self._values[key]: self._counts[key] for key in ranked}

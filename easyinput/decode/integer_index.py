"""Finding integers among many."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from easyinput import buffers
from easyinput.kernels import joins

# Up to this many places for each key, an array of positions is smaller than a hash table.
_MOST_PLACES_PER_KEY = 8


class IntegerIndex:
    """The position of each of some int64 keys. Any other integer gets their number.

    Args:
        keys: distinct, ascending, and at least one.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys
        self._places = int(keys[-1]) - int(keys[0]) + 1

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """For a vector of int64."""
        if self._places > _MOST_PLACES_PER_KEY * len(self):
            found = buffers.empty(len(wanted), np.int64)
            joins.find_integers(np.require(wanted, requirements=["C", "W"]), self._slots, len(self), found)
            return found
        # What lies below the first key wraps round to a large number.
        places = (wanted - self.keys[0]).view(np.uint64)
        np.minimum(places, np.uint64(self._places), out=places)
        found = places.view(np.int64)
        return found if self._places == len(self) else self._positions.take(found).astype(np.int64)

    @cached_property
    def _positions(self) -> np.ndarray:
        positions = np.full(self._places + 1, len(self), np.min_scalar_type(len(self)))
        positions[self.keys - self.keys[0]] = np.arange(len(self))
        return positions

    @cached_property
    def _slots(self) -> np.ndarray:
        slots = np.full((3 * len(self), 2), len(self), np.int64)
        joins.index_integers(self.keys, slots, len(self))
        return slots

"""A list of words, indexed for each decoder on first use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from easyinput.columns import Array, Text
from easyinput.errors import ConfigError
from easyinput.kernels import farmhash
from easyinput.kernels.hash_buckets import hash_buckets

KEY_SPACE = 2**63 - 1


class WordIndex(NamedTuple):
    """A vocabulary as three arrays or tensors, which a graph searches.

    Unlike a lookup table they need no initializer, so they work in any dataset, session or loader.
    """

    hashes: Array
    """Of the words, in ascending order."""
    entries: Array
    """For each hash its word's id, and the word's start and length in `text`."""
    text: Array
    """All the words in one string, which may hold any bytes."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words whose ids are their positions."""

    words: Text
    """Distinct, and at least one."""

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def slots(self) -> np.ndarray:
        """The hash table of the compiled decoder."""
        slots = np.full(2 << len(self).bit_length(), -1, np.int64)
        farmhash.build_table(self.words.data, self.words.spans, slots)
        return slots

    def index(self) -> WordIndex:
        """Made anew for each graph, which keeps its own copy."""
        keys = hash_buckets(self.words.data, self.words.grid, (KEY_SPACE,), np.empty(len(self), np.int64))
        distinct, positions = np.unique(keys, return_index=True)
        if len(distinct) < len(keys):
            word = self.words[np.setdiff1d(np.arange(len(keys)), positions)[:1]].tolist()[0]
            raise ConfigError(f"the vocabulary word {word!r} has the 63-bit hash of another. Remove it.")
        entries = np.empty((len(self), 3), np.int64)
        entries[:, 0] = positions
        entries[:, 1] = self.words.starts[positions]
        entries[:, 2] = self.words.lengths[positions]
        # As an object, since NumPy's own bytes type drops trailing zeros.
        return WordIndex(distinct, entries, np.array(self.words.data.tobytes(), object))

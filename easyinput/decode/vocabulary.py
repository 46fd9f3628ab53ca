"""A list of words, indexed for each decoder on first use."""

from __future__ import annotations

import hashlib
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from easyinput.columns import Array, Text, byte_array
from easyinput.errors import ConfigError
from easyinput.kernels import farmhash, joins
from easyinput.kernels.hash_buckets import hash_buckets
from easyinput.kernels.spans import LENGTH_BITS

KEY_SPACE = 2**63 - 1

_by_digest: weakref.WeakValueDictionary[tuple[bytes, int], Vocabulary] = weakref.WeakValueDictionary()


class WordIndex(NamedTuple):
    """A vocabulary as three arrays or tensors, which a graph searches.

    Unlike a lookup table they need no initializer, so they work in any dataset, session or loader.
    """

    hashes: Array
    """The words' hashes, in ascending order."""
    entries: Array
    """For each hash its word's id, and the word's start and length in `text`."""
    text: Array
    """All the words in one string, which may hold any bytes."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words whose ids are their positions."""

    words: Text
    """Distinct, and at least one."""
    unknown_position: int = -1
    """That of the word whose id all unknown values take. With -1 they have one more id at the end."""

    @classmethod
    def of_lines(cls, content: bytes, unknown_position: int = -1) -> Vocabulary:
        """A word for each line. All who read the same lines share one, since it may hold millions."""
        key = hashlib.sha256(content).digest(), unknown_position
        if (known := _by_digest.get(key)) is not None:
            return known
        data = byte_array(content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        ends = np.append(np.flatnonzero(data == ord("\n")), len(data))
        starts = np.append(0, ends[:-1] + 1)
        words = Text(data, starts << LENGTH_BITS | (ends - starts))
        vocabulary = _by_digest[key] = cls(words, unknown_position)
        return vocabulary

    def __len__(self) -> int:
        return len(self.words)

    @property
    def has_unknown_word(self) -> bool:
        return self.unknown_position >= 0

    @property
    def unknown_id(self) -> int:
        return self.unknown_position if self.has_unknown_word else len(self)

    @property
    def id_count(self) -> int:
        return len(self) + (not self.has_unknown_word)

    @cached_property
    def slots(self) -> np.ndarray:
        """The hash table of the compiled decoder."""
        slots = np.full(2 << len(self).bit_length(), -1, np.int64)
        farmhash.build_table(self.words.data, self.words.spans, slots)
        return slots

    @cached_property
    def tagged_slots(self) -> np.ndarray:
        """In place of `slots` for many words: a word then takes two cache misses, and not up to five."""
        slots = np.full((3 * len(self) // 2 + 1, 2), -1, np.int64)
        joins.index_texts(self.words.data, self.words.spans, slots)
        return slots

    @cached_property
    def first_repeat(self) -> int | None:
        """The position of the first word that came before, for checking that there is none."""
        ids = np.empty(len(self), np.int64)
        farmhash.look_up(self.words.data, self.words.flat, self.words.data, self.words.spans, self.slots, ids)
        repeats = np.flatnonzero(ids != np.arange(len(self)))
        return int(repeats[0]) if len(repeats) else None

    def index(self) -> WordIndex:
        """The arrays for the graph decoder. They are not cached, since each graph keeps its own copy."""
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

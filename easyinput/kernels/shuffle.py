"""A permutation that depends on its seed alone, so that a saved position outlives a NumPy upgrade."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import multiply_high

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@helper
def random_word(seed: Any, counter: int) -> Any:
    """The SplitMix64 output at a given place in a seed's series."""
    word = seed + uint64(counter + 1) * _GOLDEN
    word = (word ^ word >> uint64(30)) * _FIRST
    word = (word ^ word >> uint64(27)) * _SECOND
    return word ^ word >> uint64(31)


@helper
def shuffle_in(seed: Any, out: Any, count: int, value: int) -> None:
    """Add a value to the `count` shuffled ones that `out` holds."""
    other = multiply_high(random_word(seed, count), uint64(count + 1))
    out[count] = out[other]
    out[other] = value


@kernel
def _fill_permutation(seed: Any, out: Any) -> None:
    for at in range(len(out)):
        shuffle_in(seed, out, at, at)


def seed_of(*position: int) -> np.uint64:
    """One seed for each tuple of integers: a root seed, a purpose and a place in the data."""
    entropy = [len(position), *(half for part in position for half in divmod(part % 2**64, 2**32))]
    return np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0]


def permutation(count: int, seed: np.uint64) -> np.ndarray:
    out = np.empty(count, np.int64)
    _fill_permutation(seed, out)
    return out

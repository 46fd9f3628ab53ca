"""Hashes modulo a bucket size. Division is slow, so the quotient is estimated, as in Barrett's reduction."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numba import uint32

from easyinput.kernels.jit import helper
from easyinput.kernels.machine import multiply_high
from easyinput.kernels.tiles import TILE
from easyinput.kernels.vector_memory import load, store_fitting
from easyinput.kernels.vectors import LANES, converted, low_product, minimum

# Four times a size must fit 32 bits.
_LARGEST_SMALL_SIZE = 1 << 30


@functools.lru_cache(maxsize=4096)
def divisors_of(sizes: tuple[int, ...]) -> np.ndarray:
    """A column of constants for each size, cycled so that a tile may start anywhere."""
    constants: list[tuple[int, ...]] = [(size, (2**64 - 1) // size) for size in sizes]
    if max(sizes) <= _LARGEST_SMALL_SIZE:
        constants = [
            (size, (2**32 - 1) // size, 2**32 % size, (2**32 % size << 32) // size) for size in sizes
        ]
    return np.array(constants, np.uint64).T[:, np.arange(len(sizes) + TILE) % len(sizes)].copy()


@helper
def _remainder(value: Any, size: Any, reciprocal: Any) -> Any:
    """The estimated quotient is at most one too small."""
    value -= multiply_high(value, reciprocal) * size
    return min(value, value - size)


@helper
def _small_remainders(values: Any, divisors: Any, at: int) -> Any:
    """`carry` is 2**32 % size, and a value counts as upper half * carry + lower half.

    The quotient of each term is at most one too small, so less than four times the size is left.
    """
    size = load(divisors[0], at)
    reciprocal = load(divisors[1], at)
    carry = load(divisors[2], at)
    scaled_carry = load(divisors[3], at)
    upper = values >> 32
    quotient = (low_product(upper, scaled_carry) >> 32) + (low_product(values, reciprocal) >> 32)
    left = converted(low_product(upper, carry) + values - low_product(quotient, size), uint32)
    step = converted(size, uint32)
    left = minimum(left, left - step - step)
    return minimum(left, left - step)


@helper
def _put(out: Any, at: int, remainders: Any) -> None:
    narrow, wide = out
    if len(narrow):
        store_fitting(narrow, at, remainders)
    else:
        store_fitting(wide, at, remainders)


@helper
def put_remainders(hashes: Any, first: int, count: int, divisors: Any, out: Any) -> None:
    """Of one tile. `out` is a uint32 and an int64 array, of which one is empty."""
    column = first % (divisors.shape[1] - TILE)
    are_small = len(divisors) > 2
    sizes = divisors[0, column:]
    reciprocals = divisors[1, column:]
    for at in range(0 if are_small else count):
        hashes[at] = _remainder(hashes[at], sizes[at], reciprocals[at])
    for at in range(0, count, LANES):
        if are_small:
            _put(out, first + at, _small_remainders(load(hashes, at), divisors, column + at))
        else:
            _put(out, first + at, load(hashes, at))

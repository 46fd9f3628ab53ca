"""Texts to hash buckets, a tile at a time: first the loads, then arithmetic that runs on vectors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.farmhash import (
    SHORT_BYTES,
    fingerprint,
    fingerprint_from_4,
    is_tiny,
    short_fingerprint,
)
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import load64, multiply_high
from easyinput.kernels.short_numbers import TILE
from easyinput.kernels.spans import bounds, fetch_text, run_at, span_at

_NOT_LOADED = SHORT_BYTES + 1
_RARE = 64


@helper
def _load_ends(data: Any, grid: Any, first: int, count: int, tile: Any) -> None:
    """The first word, the last word and the length of `count` texts."""
    (row, column) = divmod(first, grid[1])
    done = 0
    while done < count:
        run, later = run_at(grid, row, column, count - done)
        for at in range(len(run)):
            fetch_text(data, later[at])
            (start, stop) = bounds(run[at])
            slot = uint64(done + at)
            if start + 8 <= len(data):
                tile[0, slot] = load64(data, start)
                tile[1, slot] = load64(data, max(start, stop - 8))
                tile[2, slot] = stop - start
            else:
                tile[2, slot] = _NOT_LOADED
        row += 1
        column = 0
        done += len(run)


@helper
def _remainder(value: Any, size: Any, reciprocal: Any) -> int:
    """Barrett reduction, since division is slow. The estimated quotient is at most one too small."""
    value -= multiply_high(value, reciprocal) * size
    return int64(min(value, value - size))


@helper
def _hash_tile(data: Any, grid: Any, first: int, tile: Any, out: Any) -> None:
    heads = tile[0]
    tails = tile[1]
    lengths = tile[2]
    tiny_texts = 0
    long_texts = 0
    for at in range(len(out)):
        tiny_texts += is_tiny(lengths[at])
        long_texts += lengths[at] > SHORT_BYTES
    # Vectors compute every formula for every text, so the one for tiny texts is left out where it can be.
    if tiny_texts > len(out) // _RARE:
        tiny_texts = 0
        for at in range(len(out)):
            out[at] = short_fingerprint(heads[at], tails[at], lengths[at])
    else:
        for at in range(len(out)):
            out[at] = fingerprint_from_4(heads[at], tails[at], lengths[at])
    if tiny_texts or long_texts:
        for at in range(len(out)):
            if lengths[at] > SHORT_BYTES or (tiny_texts and is_tiny(lengths[at])):
                out[at] = fingerprint(data, span_at(grid, first + at))


@kernel
def _fill_buckets(data: Any, grid: Any, sizes: Any, reciprocals: Any, tile: Any, out: Any) -> None:
    for first in range(0, len(out), TILE):
        ids = out[first : first + TILE]
        column = first % (len(sizes) - TILE)
        _load_ends(data, grid, first, len(ids), tile)
        _hash_tile(data, grid, first, tile, ids)
        divisors = sizes[column:]
        factors = reciprocals[column:]
        for at in range(len(ids)):
            ids[at] = _remainder(uint64(ids[at]), divisors[at], factors[at])


@functools.lru_cache(maxsize=4096)
def _cycled(sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """With a tile's length to spare, wherever in the cycle a tile starts."""
    divisors = np.resize(np.array(sizes, np.uint64), len(sizes) + TILE)
    return divisors, np.uint64(2**64 - 1) // divisors


def hash_buckets(
    data: np.ndarray, grid: tuple[np.ndarray, int, int], sizes: tuple[int, ...], out: np.ndarray
) -> np.ndarray:
    """The texts of a `Text.grid` cycle through `sizes`."""
    _fill_buckets(data, grid, *_cycled(sizes), np.empty((3, TILE), np.uint64), out.ravel())
    return out

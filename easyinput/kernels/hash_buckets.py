"""Texts to hash buckets, a tile at a time: first the loads, then arithmetic on vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels import farmhash
from easyinput.kernels.decimals import INTEGER_BYTES, SPARE_BYTES, load_integers, write_integer
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.remainders import divisors_of, put_remainders
from easyinput.kernels.tiles import LOADED_BYTES, ROOM, TILE, TOO_LONG, Tile, load_tile, tile_in
from easyinput.kernels.vector_memory import load, store
from easyinput.kernels.vectors import LANES, bits_of, full, viewed, where

_TEXT_BYTES = INTEGER_BYTES + SPARE_BYTES
# Sets of lengths, with a bit for each. FarmHash has a formula for each.
_TINY, _FROM_4, _FROM_8 = (
    sum(1 << length for length in lengths) for lengths in (range(1, 4), range(4, 8), range(8, TOO_LONG))
)
_SHORT = (1 << TOO_LONG) - 1


@helper
def _lengths_in(tile: Tile, count: int) -> tuple[Any, bool]:
    """A set of lengths for each lane, and whether some text is too long."""
    lengths = full(uint64(0))
    rooms = full(0)
    for at in range(0, count, LANES):
        length = load(tile.lengths, at)
        lengths |= 1 << length
        rooms |= LOADED_BYTES - viewed(length, int64)
    return lengths, bits_of(rooms < 0) != 0


@helper
def _has(lengths: Any, wanted: int) -> bool:
    return bits_of(~(lengths & wanted == 0)) != 0


@helper
def _pair_from_8(tile: Tile, at: int) -> tuple[Any, Any]:
    head = load(tile.firsts, at)
    length = load(tile.lengths, at)
    tail = head >> 8 * length - 64 | load(tile.seconds, at) << 128 - 8 * length
    return farmhash.pair_from_8(head, tail, length)


@helper
def _pair_from_4(tile: Tile, at: int) -> tuple[Any, Any]:
    return farmhash.pair_from_4(load(tile.firsts, at), load(tile.lengths, at))


@helper
def _put_pairs(tile: Tile, count: int, lengths: Any, lefts: Any, rights: Any) -> None:
    """Vectors compute a formula for every text, so each is left out where no text needs it."""
    has_from_4 = _has(lengths, _FROM_4)
    has_from_8 = _has(lengths, _FROM_8)
    for at in range(0, count, LANES):
        left, right = _pair_from_8(tile, at) if has_from_8 else _pair_from_4(tile, at)
        if has_from_8 and has_from_4:
            is_shorter = load(tile.lengths, at) >> 3 == 0
            other_left, other_right = _pair_from_4(tile, at)
            left = where(is_shorter, other_left, left)
            right = where(is_shorter, other_right, right)
        store(lefts, at, left)
        store(rights, at, right)


@helper
def _hash_short_texts(tile: Tile, count: int) -> bool:
    """Returns whether there are longer ones, which it leaves out.

    Each loop has few multiplications in a row, so that a processor can overlap its turns.
    """
    hashes = tile.hashes
    lengths, has_long = _lengths_in(tile, count)
    if not _has(lengths, _SHORT):
        return True
    _put_pairs(tile, count, lengths, hashes, tile.seconds)
    for at in range(0, count, LANES):
        factor = farmhash.factor_of(load(tile.lengths, at))
        store(hashes, at, farmhash.begin_blend(load(hashes, at), load(tile.seconds, at), factor))
    for at in range(0, count, LANES):
        length = load(tile.lengths, at)
        blended = farmhash.end_blend(load(hashes, at), farmhash.factor_of(length))
        store(hashes, at, where(length == 0, farmhash.EMPTY_FINGERPRINT, blended))
    for at in range(0, count if _has(lengths, _TINY) else 0, LANES):
        length = load(tile.lengths, at)
        is_tiny = ~(1 << length & _TINY == 0)
        if bits_of(is_tiny):
            tiny = farmhash.tiny_fingerprint(load(tile.firsts, at), length)
            store(hashes, at, where(is_tiny, tiny, load(hashes, at)))
    return has_long


@helper
def _hash_long_texts(data: Any, tile: Tile, count: int) -> None:
    for at in range(count):
        if tile.lengths[at] >= TOO_LONG:
            tile.hashes[at] = farmhash.fingerprint(data, tile.spans[at])


@kernel
def fill_buckets(data: Any, grid: Any, total: int, divisors: Any, room: Any, out: Any) -> None:
    tile = tile_in(room)
    for first in range(0, total, TILE):
        count = min(TILE, total - first)
        load_tile(data, grid, first, count, tile)
        if _hash_short_texts(tile, count):
            _hash_long_texts(data, tile, count)
        put_remainders(tile.hashes, first, count, divisors, out)


@kernel
def _fill_integer_buckets(integers: Any, divisors: Any, room: Any, text: Any, out: Any) -> None:
    tile = tile_in(room)
    for first in range(0, len(integers), TILE):
        values = integers[first : first + TILE]
        load_integers(values, tile)
        if _hash_short_texts(tile, len(values)):
            # All are written before any is read, since a load that straddles two fresh stores must wait.
            for at in range(len(values)):
                if tile.lengths[at] >= TOO_LONG:
                    tile.spans[at] = write_integer(values[at], text, (at + 1) * _TEXT_BYTES)
            _hash_long_texts(text, tile, len(values))
        put_remainders(tile.hashes, first, len(values), divisors, out)


def hash_buckets(
    data: np.ndarray, grid: tuple[np.ndarray, int, int], sizes: tuple[int, ...], out: np.ndarray
) -> np.ndarray:
    """The texts of a `Text.grid` cycle through `sizes`. `out` is int64, or uint32 if the sizes allow."""
    fill_buckets(data, grid, out.size, divisors_of(sizes), ROOM.rows, _either_width(out))
    return out


def integer_buckets(integers: np.ndarray, sizes: tuple[int, ...], out: np.ndarray) -> np.ndarray:
    """As `hash_buckets` of the integers' decimal text, which is mostly never written."""
    room = ROOM.rows, np.empty(TILE * _TEXT_BYTES, np.uint8)
    _fill_integer_buckets(integers.ravel(), divisors_of(sizes), *room, _either_width(out))
    return out


def _either_width(out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As uint32 and as int64, one of them empty, so that a kernel is compiled once for both."""
    if out.dtype == np.uint32:
        return out.ravel(), np.empty(0, np.int64)
    return np.empty(0, np.uint32), out.ravel()

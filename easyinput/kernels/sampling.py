"""Random draws that depend on a seed and a counter alone, and the look-ups around them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import multiply_high, prefetch
from easyinput.kernels.shuffle import random_word

THRESHOLD_SCALE = 2**32
_LOW_HALF = np.uint64(THRESHOLD_SCALE - 1)
_AHEAD = 32


@helper
def _below(word: Any, bound: int) -> int:
    return int64(multiply_high(word, uint64(bound)))


@helper
def _fetch(table: Any, row: int) -> None:
    """A table of items outgrows the cache, and waiting for each row in turn would take most of the time."""
    prefetch(int64(table.ctypes.data) + int64(row) * table.strides[0])


@kernel
def pair_aliases(weights: Any, aliases: Any) -> None:
    """Walker's alias method. `weights` have mean 1; each below 1 is topped up from one above, its alias."""
    large = 0
    for first in range(len(weights)):
        small = first
        while weights[small] < 1:
            while large < len(weights) and weights[large] < 1:
                large += 1
            if large == len(weights):
                return
            aliases[small] = large
            weights[large] -= 1 - weights[small]
            if large > first:
                break
            small = large


@helper
def _mark(rows: Any, bits: Any) -> None:
    bits[:] = 0
    for at in range(len(rows)):
        if rows[at] >= 0:
            bits[uint64(rows[at] >> 3)] |= 1 << (rows[at] & 7)


@kernel
def draw_weighted(root: Any, series: int, table: Any, excluded: Any, tries: int, bits: Any, out: Any) -> int:
    """Each row of `table` is a threshold and an alias. Returns how many draws avoided the excluded rows.

    `bits` is room, with one for each row.
    """
    _mark(excluded, bits)
    seed = random_word(root, series)
    count = 0
    for at in range(tries):
        if count == len(out):
            break
        _fetch(table, _below(random_word(seed, at + _AHEAD), len(table)))
        word = random_word(seed, at)
        slot = _below(word, len(table))
        row = slot if word & _LOW_HALF < uint64(table[slot, 0]) else int64(table[slot, 1])
        out[count] = row
        count += 1 - (bits[row >> 3] >> (row & 7) & 1)
    return count


@kernel
def take_probabilities(table: Any, own: Any, drawn: Any, out: Any) -> None:
    """Row -1 is the table's last."""
    for rows, first in ((own, 0), (drawn, len(own))):
        for at in range(len(rows)):
            out[first + at] = table[rows[at]]


@kernel
def append_entries(batch: Any, table: Any, rows: Any, out: Any) -> None:
    """`batch` and `out` have a row for each feature, and `table` a column. Its integers may be narrower."""
    count = batch.shape[1]
    for feature in range(len(out)):
        for at in range(count):
            out[feature, at] = batch[feature, at]
    for at in range(len(rows)):
        _fetch(table, rows[min(at + _AHEAD, len(rows) - 1)])
        for feature in range(len(out)):
            out[feature, count + at] = table[rows[at], feature]


@kernel
def draw_fractions(root: Any, series: int, out: Any) -> None:
    seed = random_word(root, series)
    for at in range(len(out)):
        out[at] = (random_word(seed, at) >> uint64(11)) * 2.0**-53


@kernel
def deal_copies(seed: Any, first: int, count: int, shifts: Any, rows: Any, added: Any) -> int:
    """A slice of a random order of `len(shifts)` copies of `count` rows, without holding that order.

    Each pass over the places deals at every place another copy, starting from a random one. Each copy takes
    the rows from its own shift on. `added` gets the indices of all copies but 0, and their count is returned.
    """
    copies = len(shifts)
    turn = first // count
    place = first % count
    found = 0
    for at in range(len(rows)):
        copy = turn + _below(random_word(seed, place), copies)
        copy -= copies * (copy >= copies)
        row = place + shifts[uint64(copy)]
        rows[at] = row - count * (row >= count)
        added[uint64(found)] = at
        found += copy > 0
        place += 1
        if place == count:
            turn = turn + 1
            place = 0
    return found


@kernel
def draw_uniform(seed: Any, first: int, places: Any, bound: int, out: Any) -> None:
    for at in range(len(places)):
        out[at] = _below(random_word(seed, first + places[at]), bound)


@kernel
def draw_unowned(
    seed: Any, first: int, places: Any, bound: int, users: Any, splits: Any, gaps: Any, out: Any
) -> None:
    """Draws a rank among the items that a user lacks, so that no draw is ever repeated.

    For each item of a user, in order, `gaps` holds the number of lower items that the user lacks.
    """
    for at in range(len(places)):
        start = splits[users[at]]
        stop = splits[users[at] + 1]
        rank = _below(random_word(seed, first + places[at]), bound - (stop - start))
        low = start
        size = stop - start
        while size > 1:
            half = size >> 1
            low += half * (gaps[uint64(low + half - 1)] <= rank)
            size -= half
        out[at] = rank + low - start + (size > 0 and gaps[low] <= rank)

"""Long lists of protobuf varints. Their ends are found first, so that no value waits for the one before."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.jit import helper, rare
from easyinput.kernels.machine import count_bits, highest_bit, load64, lowest_bit, without_lowest

_STRIDE = 64
_TOP_BITS = 0x8080808080808080
LEAST_BULK = _STRIDE + 8


@helper
def _ends(data: Any, at: int) -> Any:
    """A bit for each of the next bytes that ends a value."""
    ends = uint64(0)
    for word in range(_STRIDE // 8):
        last_bits = ~load64(data, at + 8 * word) & uint64(_TOP_BITS)
        ends |= last_bits * uint64(0x0002040810204081) >> uint64(56) << uint64(8 * word)
    return ends


@helper
def _has_long_value(ends: Any) -> bool:
    runs = ~ends & ~ends >> uint64(1)
    runs &= runs >> uint64(2)
    return runs & runs >> uint64(4) != 0


@helper
def _first_value(word: Any) -> int:
    last_bits = ~word & uint64(_TOP_BITS)
    word &= last_bits ^ (last_bits - uint64(1))
    word = word & uint64(0x007F007F007F007F) | (word & uint64(0x7F007F007F007F00)) >> uint64(1)
    word = word & uint64(0x00003FFF00003FFF) | (word & uint64(0x3FFF00003FFF0000)) >> uint64(2)
    return int64(word & uint64(0x000000000FFFFFFF) | (word & uint64(0x0FFFFFFF00000000)) >> uint64(4))


@rare
def read_bulk(data: Any, at: int, stop: int, out: Any, first: int) -> tuple[int, int]:
    """Values up to near `stop`, or near the first of over 8 bytes. Returns their count and their end.

    They go to `out`, which either is empty or has room.
    """
    index = first
    while at + LEAST_BULK <= stop:
        ends = _ends(data, at)
        if _has_long_value(ends):
            break
        base = at + 1
        count = count_bits(ends)
        slot = uint64(index)
        start = at
        at = base + highest_bit(ends)
        index = index + count
        while ends and index <= len(out):
            out[slot] = int64(load64(data, start))
            slot = slot + uint64(1)
            start = base + lowest_bit(ends)
            ends = without_lowest(ends)
    # Apart from the search, this loop runs on vectors.
    words = out[first:index]
    for place in range(len(words)):
        words[place] = _first_value(uint64(words[place]))
    return index - first, at

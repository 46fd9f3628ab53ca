"""A span is a range of a byte buffer, packed in one int64 so that NumPy moves it as it would a number."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import byte_at, load64, prefetch, word_at

LENGTH_BITS = 30
LENGTH_MASK = (1 << LENGTH_BITS) - 1
_TEXTS_AHEAD = 128
_ROWS_AHEAD = 32


@helper
def span(start: int, stop: int) -> int:
    return start << LENGTH_BITS | (stop - start)


@helper
def bounds(packed: int) -> tuple[int, int]:
    start = packed >> LENGTH_BITS
    return start, start + (packed & LENGTH_MASK)


@helper
def fetch_later_text(data: Any, spans: Any, index: int) -> None:
    """Prefetches a text: a split outgrows the cache, and a processor cannot foresee a column's texts."""
    later = spans[uint64(min(index + _TEXTS_AHEAD, len(spans) - 1))]
    prefetch(int64(data.ctypes.data) + (later >> LENGTH_BITS))


@helper
def same_bytes(left: Any, left_at: int, right: Any, right_at: int, length: int) -> bool:
    at = 0
    while at + 8 <= length:
        if load64(left, left_at + at) != load64(right, right_at + at):
            return False
        at += 8
    if at >= length:
        return True
    different = word_at(left, left_at + at) ^ word_at(right, right_at + at)
    return different << uint64(64 - 8 * (length - at)) == 0


@helper
def holds_at(data: Any, at: int, stop: int, text: Any) -> bool:
    return at + len(text) <= stop and same_bytes(data, at, text, 0, len(text))


@helper
def is_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@helper
def stripped(data: Any, start: int, stop: int) -> tuple[int, int]:
    while start < stop and is_space(byte_at(data, start)):
        start += 1
    while start < stop and is_space(byte_at(data, stop - 1)):
        stop -= 1
    return start, stop


@kernel
def take_columns(table: Any, columns: Any, out: Any) -> None:
    for row in range(len(table)):
        # A processor does not foresee rows that lie far apart.
        later = int64(table.ctypes.data) + (row + _ROWS_AHEAD) * table.strides[0]
        prefetch(later + int64(columns[0]) * table.itemsize)
        for index in range(len(columns)):
            out[row, index] = table[row, columns[index]]


@kernel
def fill_ranges(starts: Any, splits: Any, out: Any) -> None:
    """Count up from each start, for as many places as `splits` gives its row."""
    for row in range(len(starts)):
        items = out[splits[row] : splits[row + 1]]
        first = starts[row]
        for at in range(len(items)):
            items[at] = first + at

"""Cutting and joining text that is held as spans."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.cutting import PIECE_BYTES, put_places, put_spans_between
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import (
    VECTOR,
    byte_at,
    copy_bytes,
    count_bits,
    highest_bit,
    lowest_bit,
    matches,
    prefetch,
    without_lowest,
)
from easyinput.kernels.spans import (
    LENGTH_MASK,
    bounds,
    fetch_later_text,
    holds_at,
    same_bytes,
    span,
    stripped,
)

SPARE_ITEMS = VECTOR + 1

_CELLS_AHEAD = 12
_LINES_FETCHED = 6


@helper
def _fetch_later_cell(data: Any, spans: Any, index: int) -> None:
    start, stop = bounds(spans[uint64(min(index + _CELLS_AHEAD, len(spans) - 1))])
    # A fixed count, since a loop of any other would be mispredicted once a cell.
    for line in range(_LINES_FETCHED):
        prefetch(int64(data.ctypes.data) + min(start + line * VECTOR, stop))


@kernel
def count_byte(data: Any, spans: Any, byte: int) -> int:
    count = 0
    for index in range(len(spans)):
        _fetch_later_cell(data, spans, index)
        start, stop = bounds(spans[index])
        for at in range(start, stop, VECTOR):
            count += count_bits(matches(data, at, stop, byte))
    return count


@kernel
def split(data: Any, spans: Any, separator: Any, keep_empty: bool, items: Any, splits: Any) -> bool:
    """False if `items` has no SPARE_ITEMS left. An empty text has no items, even with `keep_empty`."""
    count = 0
    width = len(separator)
    first_byte = byte_at(separator, 0)
    splits[0] = 0
    for index in range(len(spans)):
        _fetch_later_cell(data, spans, index)
        start, stop = bounds(spans[index])
        item_start = start
        for base in range(start, stop, VECTOR):
            if count + SPARE_ITEMS > len(items):
                return False
            bits = matches(data, base, stop, first_byte)
            while bits:
                at = base + lowest_bit(bits)
                bits = without_lowest(bits)
                if at >= item_start and holds_at(data, at, stop, separator):
                    items[uint64(count)] = span(item_start, at)
                    count += keep_empty | (at > item_start)
                    item_start = at + width
        if stop > item_start or (keep_empty and stop > start):
            items[count] = span(item_start, stop)
            count += 1
        splits[index + 1] = count
    return True


@helper
def _drop_empty_items(items: Any, splits: Any) -> None:
    empty_items = 0
    for at in range(splits[-1]):
        empty_items += items[at] & LENGTH_MASK == 0
    count = 0
    first = 0
    for index in range(1, len(splits) if empty_items else 0):
        for at in range(first, splits[index]):
            item = items[uint64(count)] = items[uint64(at)]
            count += item & LENGTH_MASK != 0
        first = splits[index]
        splits[index] = count


@kernel
def split_at_byte(
    data: Any, spans: Any, separator: int, keep_empty: bool, places: Any, items: Any, splits: Any
) -> bool:
    """As `split`. `places` has ROOM_FOR_PLACES."""
    count = 0
    places[0] = splits[0] = 0
    for index in range(len(spans)):
        _fetch_later_cell(data, spans, index)
        start, stop = bounds(spans[index])
        last_end = start - 1
        for first in range(start, stop, PIECE_BYTES):
            found = 1
            for base in range(first, min(first + PIECE_BYTES, stop), VECTOR):
                found = put_places(places, found, base - last_end, matches(data, base, stop, separator))
            places[uint64(found)] = stop - last_end
            found -= first + PIECE_BYTES < stop
            if count + found > len(items):
                return False
            put_spans_between(places, found, last_end, items, count)
            count += found
            last_end += places[uint64(found)]
        splits[index + 1] = count
    if not keep_empty:
        _drop_empty_items(items, splits)
    return True


@helper
def _last_place(data: Any, start: int, stop: int, text: Any) -> int:
    end = stop
    while start < end:
        base = max(start, end - VECTOR)
        bits = matches(data, base, end, byte_at(text, 0))
        while bits:
            offset = highest_bit(bits)
            if len(text) == 1 or holds_at(data, base + offset, stop, text):
                return base + offset
            bits ^= uint64(1) << uint64(offset)
        end = base
    return -1


@kernel
def cut_at_last(data: Any, spans: Any, separator: Any, before: Any, after: Any) -> None:
    for index in range(len(spans)):
        fetch_later_text(data, spans, index)
        start, stop = bounds(spans[index])
        at = _last_place(data, start, stop, separator)
        before[index] = span(start, at if at >= 0 else stop)
        after[index] = span(at + len(separator) if at >= 0 else stop, stop)


@kernel
def drop_prefixes(data: Any, spans: Any, prefix_data: Any, prefixes: Any, rests: Any, found: Any) -> None:
    for index in range(len(spans)):
        start, stop = bounds(spans[index])
        prefix_start, prefix_stop = bounds(prefixes[index])
        length = prefix_stop - prefix_start
        found[index] = length <= stop - start and same_bytes(data, start, prefix_data, prefix_start, length)
        rests[index] = span(min(start + length, stop), stop)


@kernel
def strip(data: Any, spans: Any, out: Any) -> bool:
    """Returns whether any text had white space around it."""
    has_changed = False
    for index in range(len(spans)):
        fetch_later_text(data, spans, index)
        start, stop = bounds(spans[index])
        start, stop = stripped(data, start, stop)
        out[index] = span(start, stop)
        has_changed |= span(start, stop) != spans[index]
    return has_changed


@kernel
def total_length(spans: Any) -> int:
    total = 0
    for index in range(len(spans)):
        total += spans[index] & LENGTH_MASK
    return total


@kernel
def pack(data: Any, spans: Any, packed: Any, packed_spans: Any) -> None:
    """Copy the texts end to end."""
    end = 0
    for index in range(len(spans)):
        start, stop = bounds(spans[index])
        copy_bytes(packed, end, data, start, stop - start)
        packed_spans[index] = span(end, end + stop - start)
        end += stop - start

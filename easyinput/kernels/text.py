"""Cutting and joining text that is held as spans."""

from __future__ import annotations

from typing import Any

from numba import int32, int64, uint8, uint64

from easyinput.kernels.cutting import PIECE_BYTES, put_places, put_spans_between
from easyinput.kernels.jit import brief_kernel, helper, kernel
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
    word_at,
)
from easyinput.kernels.spans import (
    LENGTH_BITS,
    LENGTH_MASK,
    bounds,
    fetch_later_text,
    holds_at,
    same_bytes,
    span,
    stripped,
)
from easyinput.kernels.tiles import TILE, TOO_LONG, Tile, load_tile, tile_in
from easyinput.kernels.vector_memory import load, store_fitting
from easyinput.kernels.vectors import LANES, count_bits_of, viewed, where

SPARE_ITEMS = VECTOR + 1

_ALL_BITS = 2**64 - 1
_CELLS_AHEAD = 12
_LINES_FETCHED = 10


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


@helper
def _cut_text(data: Any, packed: int, separator: Any) -> tuple[int, int]:
    start, stop = bounds(packed)
    at = _last_place(data, start, stop, separator)
    return span(start, at if at >= 0 else stop), span(at + len(separator) if at >= 0 else stop, stop)


@helper
def _bytes_to_last(words: Any, lengths: Any, byte: int) -> Any:
    """How many of each word's first `lengths` bytes it takes to reach the last that is `byte`, or 0."""
    marks = viewed(where(viewed(words, uint8) == byte, uint8(1), 0), uint64) & ~(_ALL_BITS << 8 * lengths)
    for shift in (8, 16, 32):
        marks |= marks >> shift
    return viewed(count_bits_of(marks), int64)


@helper
def _cut_short_texts(tile: Tile, byte: int, before: Any, after: Any) -> None:
    for at in range(0, len(before), LANES):
        spans = load(tile.spans, at)
        lengths = spans & LENGTH_MASK
        in_second = _bytes_to_last(load(tile.seconds, at), where(lengths > 8, lengths - 8, 0), byte)
        reach = where(in_second > 0, in_second + 8, _bytes_to_last(load(tile.firsts, at), lengths, byte))
        skipped = where(reach > 0, reach, lengths)
        store_fitting(before, at, where(reach > 0, spans - lengths + reach - 1, spans))
        store_fitting(after, at, spans + (skipped << LENGTH_BITS) - skipped)


@kernel
def cut_at_last(data: Any, grid: Any, separator: Any, room: Any, before: Any, after: Any) -> None:
    tile = tile_in(room)
    for first in range(0, len(before), TILE):
        heads = before[first : first + TILE]
        tails = after[first : first + TILE]
        load_tile(data, grid, first, len(heads), tile)
        _cut_short_texts(tile, byte_at(separator, 0), heads, tails)
        for at in range(len(heads)):
            if len(separator) > 1 or tile.lengths[at] >= TOO_LONG:
                heads[at], tails[at] = _cut_text(data, tile.spans[at], separator)


@kernel
def drop_prefixes(data: Any, spans: Any, prefix_data: Any, prefixes: Any, rests: Any, found: Any) -> None:
    for index in range(len(spans)):
        fetch_later_text(data, spans, index)
        start, stop = bounds(spans[index])
        prefix_start, prefix_stop = bounds(prefixes[index])
        length = prefix_stop - prefix_start
        # With `and`, texts that are about as long as their prefixes would make a branch unpredictable.
        is_same = same_bytes(data, start, prefix_data, prefix_start, min(length, stop - start))
        found[index] = is_same & (length <= stop - start)
        rests[index] = span(min(start + length, stop), stop)


@kernel
def find_values(
    data: Any, pairs: Any, splits: Any, keys: Any, separator: Any, values: Any, ends: Any, is_unpaired: Any
) -> None:
    """The rests of those pairs that start with their row's key and the separator, and their row splits."""
    key_data, key_spans = keys
    count = ends[0] = 0
    for row in range(len(key_spans)):
        fetch_later_text(key_data, key_spans, row)
        key_start, key_stop = bounds(key_spans[row])
        length = key_stop - key_start
        # The first word rules out nearly all pairs.
        head = word_at(key_data, key_start)
        head_bits = ~uint64(0) >> uint64(64 - 8 * min(length, 8)) if length else uint64(0)
        for index in range(uint64(splits[row]), uint64(splits[row + 1])):
            fetch_later_text(data, pairs, int64(index))
            start, stop = bounds(pairs[index])
            is_unpaired[index] = _last_place(data, start, stop, separator) < 0
            if (word_at(data, start) ^ head) & head_bits:
                continue
            if holds_at(data, start + length, stop, separator) and same_bytes(
                data, start, key_data, key_start, length
            ):
                values[count] = span(start + length + len(separator), stop)
                count += 1
        ends[row + 1] = count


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


@brief_kernel
def longest(spans: Any) -> int:
    most = int32(0)
    for index in range(len(spans)):
        most = max(most, int32(spans[index] & LENGTH_MASK))
    return most


@kernel
def pack(data: Any, spans: Any, packed: Any, packed_spans: Any) -> None:
    """Copy the texts end to end."""
    end = 0
    for index in range(len(spans)):
        start, stop = bounds(spans[index])
        copy_bytes(packed, end, data, start, stop - start)
        packed_spans[index] = span(end, end + stop - start)
        end += stop - start

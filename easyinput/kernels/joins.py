"""Finding keys in a table that outgrows the cache, and collecting its entries.

Each loop asks for memory some rows before it needs it, so that many cache misses are under way at once.
"""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.farmhash import fingerprint
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import copy_between, multiply_high, prefetch
from easyinput.kernels.spans import LENGTH_BITS, LENGTH_MASK, bounds, fetch_later_text, same_bytes

TILE = 128
"""The rows that are taken through one pass before the next begins."""

_AHEAD = 24
_CACHE_LINE = 64
_ID_BITS = 32
_ID_MASK = (1 << _ID_BITS) - 1
_SPREAD = uint64(0x9E3779B97F4A7C15)


@helper
def _address(array: Any, index: Any) -> int:
    return int64(array.ctypes.data) + int64(index) * array.strides[0]


@helper
def _later(values: Any, at: int) -> Any:
    return values[uint64(min(at + _AHEAD, len(values) - 1))]


@helper
def _home(key: int, slots: Any) -> Any:
    mixed = uint64(key) * _SPREAD
    return multiply_high((mixed ^ mixed >> uint64(32)) * _SPREAD, uint64(len(slots)))


@helper
def _following(slot: Any, slots: Any) -> Any:
    return slot + uint64(1) if slot + uint64(1) < uint64(len(slots)) else uint64(0)


@helper
def _slot(key: int, slots: Any, absent: int) -> Any:
    """The slot that holds the key, or the free one where it belongs."""
    slot = _home(key, slots)
    while slots[slot, 0] != key and slots[slot, 1] != absent:
        slot = _following(slot, slots)
    return slot


@kernel
def index_integers(keys: Any, slots: Any, absent: int) -> None:
    """Each slot gets a key and its first position. All start as `absent`, and some must stay free."""
    for at in range(len(keys)):
        prefetch(_address(slots, _home(_later(keys, at), slots)))
        slot = _slot(keys[at], slots, absent)
        if slots[slot, 1] == absent:
            slots[slot, 0] = keys[at]
            slots[slot, 1] = at


@kernel
def find_integers(wanted: Any, slots: Any, absent: Any, out: Any) -> None:
    for at in range(len(wanted)):
        prefetch(_address(slots, _home(_later(wanted, at), slots)))
        out[at] = slots[_slot(wanted[at], slots, absent), 1]


@helper
def _text_home(hashed: Any, slots: Any) -> Any:
    return multiply_high(hashed, uint64(len(slots)))


@helper
def _tag(hashed: Any) -> int:
    return int64(hashed & uint64(_ID_MASK >> 1))


@helper
def _next_with_tag(slot: Any, tag: int, slots: Any) -> Any:
    """From `slot` on, the first that has the tag or is free."""
    while slots[slot, 0] >= 0 and slots[slot, 0] >> _ID_BITS != tag:
        slot = _following(slot, slots)
    return slot


@helper
def _position_of(data: Any, text: int, hashed: Any, words: Any, slots: Any, absent: int) -> int:
    start, stop = bounds(text)
    slot = _next_with_tag(_text_home(hashed, slots), _tag(hashed), slots)
    while slots[slot, 0] >= 0:
        word_start, word_stop = bounds(slots[slot, 1])
        is_as_long = word_stop - word_start == stop - start
        if is_as_long and same_bytes(data, start, words, word_start, stop - start):
            return slots[slot, 0] & _ID_MASK
        slot = _next_with_tag(_following(slot, slots), _tag(hashed), slots)
    return absent


@kernel
def index_texts(words: Any, spans: Any, slots: Any) -> None:
    """Each slot gets some bits of a word's hash above its first position, and its span. All start as -1."""
    for at in range(len(spans)):
        hashed = fingerprint(words, spans[at])
        if _position_of(words, spans[at], hashed, words, slots, -1) < 0:
            slot = _next_with_tag(_text_home(hashed, slots), -1, slots)
            slots[slot, 0] = _tag(hashed) << _ID_BITS | at
            slots[slot, 1] = spans[at]


@kernel
def find_texts(data: Any, spans: Any, words: Any, slots: Any, absent: int, hashes: Any, out: Any) -> None:
    """In the table of `index_texts`. `hashes` is room for a tile."""
    for first in range(0, len(spans), TILE):
        count = min(TILE, len(spans) - first)
        for at in range(count):
            fetch_later_text(data, spans, first + at)
            hashes[at] = fingerprint(data, spans[first + at])
            home = _address(slots, _text_home(hashes[at], slots))
            prefetch(home)
            prefetch(home + _CACHE_LINE // 2)
        for at in range(count):
            slot = _next_with_tag(_text_home(hashes[at], slots), _tag(hashes[at]), slots)
            start, stop = bounds(slots[slot, 1])
            prefetch(_address(words, start))
            prefetch(_address(words, min(stop, start + _CACHE_LINE)))
        for at in range(count):
            out[first + at] = _position_of(data, spans[first + at], hashes[at], words, slots, absent)


@helper
def _copy_part(records: Any, index: Any, offset: int, size: int, target: int) -> None:
    for at in range(len(index)):
        copy_between(target + at * size, _address(records, index[at]) + offset, size)


@kernel
def take_records(records: Any, index: Any, offsets: Any, sizes: Any, targets: Any) -> None:
    """Copies the parts of those rows of a matrix of bytes, each to an array of its own."""
    for first in range(0, len(index), TILE):
        tile = index[first : first + TILE]
        for at in range(len(tile)):
            for offset in range(0, min(records.shape[1], 4 * _CACHE_LINE), _CACHE_LINE):
                prefetch(_address(records, tile[at]) + offset)
        for part in range(len(sizes)):
            size = sizes[part]
            target = targets[part] + first * size
            # A size that the compiler knows is copied with no call.
            if size == 4:
                _copy_part(records, tile, offsets[part], 4, target)
            elif size == 8:
                _copy_part(records, tile, offsets[part], 8, target)
            elif size == 16:
                _copy_part(records, tile, offsets[part], 16, target)
            else:
                _copy_part(records, tile, offsets[part], size, target)


@kernel
def splits_of_spans(spans: Any, splits: Any) -> None:
    total = splits[0] = 0
    for at in range(len(spans)):
        total += spans[at] & LENGTH_MASK
        splits[at + 1] = total


@kernel
def take_lists(source: Any, size: Any, spans: Any, splits: Any, target: Any) -> None:
    """Copies those spans of items of `size` bytes end to end. Both arrays have a cache line to spare."""
    for at in range(len(spans)):
        later = _later(spans, at)
        ahead = source + (later >> LENGTH_BITS) * size
        prefetch(ahead)
        prefetch(ahead + _CACHE_LINE // 2 - 1)
        for offset in range(_CACHE_LINE, min((later & LENGTH_MASK) * size, 8 * _CACHE_LINE), _CACHE_LINE):
            prefetch(ahead + offset)
        start = source + (spans[at] >> LENGTH_BITS) * size
        length = (spans[at] & LENGTH_MASK) * size
        # Most lists are short, and a copy of a known size needs no call and no guess at its length.
        copy_between(target + splits[at] * size, start, _CACHE_LINE // 2)
        if length > _CACHE_LINE // 2:
            copy_between(target + splits[at] * size, start, length)

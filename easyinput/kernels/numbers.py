"""Numbers from text."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import byte_at, strtod
from easyinput.kernels.short_numbers import LARGEST_COUNT, short_counts, short_floats, short_integers
from easyinput.kernels.spans import bounds, stripped
from easyinput.kernels.tiles import TILE, Tile, load_tile, tile_in
from easyinput.kernels.vector_memory import load, store_fitting
from easyinput.kernels.vectors import LANES, bits_of, full, viewed, where

GOOD = 0
MISSING = 1
BAD = 2

# Flags that change the grammar.
NULL_WORDS = 1
DECIMAL_COMMA = 2
REFUSE_GROUPING = 4
REFUSE_ROUNDED = 8

# From here on, a float64 is also what the next whole number rounds to.
EXACT_BELOW = 2**53

# TensorFlow 2.15 reads at most 31 characters of a number, and both decoders must round alike.
SIGNIFICANT_DIGITS = 24
LARGEST_EXPONENT = 9999
SCRATCH_BYTES = 40

NULL_SPELLINGS = ("null", "\\n", "na", "n/a", "nan", "none")
FALSE_SPELLINGS = ("false", "no")
TRUE_SPELLINGS = ("true", "yes")

_NULLS, _FALSE, _TRUE = (
    np.array([int.from_bytes(b"\1" + word.encode(), "big") for word in words])
    for words in (NULL_SPELLINGS, FALSE_SPELLINGS, TRUE_SPELLINGS)
)
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_ZERO, _PLUS, _COMMA, _MINUS, _DOT, _E = b"0+,-.e"
_LOWER_CASE = 32


@helper
def _is_one_of(data: Any, start: int, stop: int, words: Any) -> bool:
    if stop - start > 6:
        return False
    word = 1
    for at in range(start, stop):
        byte = byte_at(data, at)
        word = word << 8 | (byte | _LOWER_CASE if 65 <= byte <= 90 else byte)
    found = False
    for index in range(len(words)):
        found |= words[index] == word
    return found


@helper
def _sign(data: Any, at: int, stop: int) -> tuple[bool, int]:
    byte = byte_at(data, at) if at < stop else 0
    return byte == _MINUS, at + int64((byte == _MINUS) | (byte == _PLUS))


@helper
def _exponent(data: Any, at: int, stop: int) -> tuple[bool, int]:
    if at == stop:
        return True, 0
    negative, first = _sign(data, at + 1, stop)
    valid = byte_at(data, at) | _LOWER_CASE == _E and first < stop
    exponent = 0
    for place in range(first, stop):
        digit = byte_at(data, place) - _ZERO
        valid &= 0 <= digit <= 9
        exponent = min(exponent * 10 + (digit & 15), 10**10)
    return valid, -exponent if negative else exponent


@rare
def _scan(data: Any, start: int, stop: int, flags: int, digits: Any) -> tuple[int, bool, int, int]:
    """Read a decimal as (state, negative, count, exponent): `count` digits, times ten to the exponent.

    The digits have no zeros at either end. The first SIGNIFICANT_DIGITS of them are written to `digits`.
    """
    if start == stop:
        return MISSING, False, 0, 0
    start, stop = stripped(data, start, stop)
    if flags & NULL_WORDS and (start == stop or _is_one_of(data, start, stop, _NULLS)):
        return MISSING, False, 0, 0
    negative, first = _sign(data, start, stop)
    at = first
    point = -1
    seen = 0
    count = 0
    while at < stop:
        byte = byte_at(data, at)
        if 0 <= byte - _ZERO <= 9:
            if seen < SIGNIFICANT_DIGITS:
                digits[seen] = byte
            seen += int64(seen > 0 or byte != _ZERO)
            count = seen if byte != _ZERO else count
        elif point < 0 and (byte == _DOT or (byte == _COMMA and flags & DECIMAL_COMMA)):
            point = at
        else:
            break
        at += 1
    valid, exponent = _exponent(data, at, stop)
    decimals = at - point - 1 if point >= 0 else 0
    if flags & REFUSE_GROUPING and at == stop and decimals == 3 and 1 <= point - first <= 3:
        valid &= byte_at(data, point) == _COMMA or byte_at(data, first) == _ZERO
    if not valid or at - first == int64(point >= 0):
        return BAD, False, 0, 0
    return GOOD, negative, count, exponent - decimals + seen - count if count else 0


@helper
def _mantissa(digits: Any, count: int) -> Any:
    value = uint64(0)
    for at in range(count):
        value = value * uint64(10) + uint64(byte_at(digits, at) - _ZERO)
    return value


@helper
def _is_spelt_as_float(data: Any, start: int, stop: int) -> bool:
    found = False
    for at in range(start, stop):
        byte = byte_at(data, at)
        found |= (byte == _DOT) | (byte == _COMMA) | (byte | _LOWER_CASE == _E)
    return found


@rare
def _any_integer(data: Any, start: int, stop: int, flags: int, scratch: Any) -> tuple[int, int]:
    state, negative, count, exponent = _scan(data, start, stop, flags, scratch)
    if exponent < 0 or count + exponent > 19:
        return BAD, 0
    value = _mantissa(scratch, count)
    for _ in range(exponent):
        value *= uint64(10)
    if value > uint64(2**63 - 1) + uint64(negative):
        return BAD, 0
    if flags & REFUSE_ROUNDED and value >= uint64(EXACT_BELOW) and _is_spelt_as_float(data, start, stop):
        return BAD, 0
    return state, int64(uint64(0) - value if negative else value)


@helper
def _write_integer(value: int, out: Any, stop: int) -> int:
    """Write a number from 0 up so that it ends at `stop`, and return where it starts."""
    while True:
        stop -= 1
        out[stop] = _ZERO + value % 10
        value //= 10
        if value == 0:
            return stop


@rare
def _any_float(data: Any, start: int, stop: int, flags: int, scratch: Any) -> tuple[int, float]:
    state, negative, count, exponent = _scan(data, start, stop, flags, scratch)
    if count <= 15 and abs(exponent) < len(_POWERS_OF_TEN):
        # Both operands are exact, so the one rounding is the right one.
        whole = float(_mantissa(scratch, count))
        power = _POWERS_OF_TEN[abs(exponent)]
        value = whole / power if exponent < 0 else whole * power
    else:
        kept = min(count, SIGNIFICANT_DIGITS)
        exponent = max(-LARGEST_EXPONENT, min(exponent + count - kept, LARGEST_EXPONENT))
        # Written with no decimal point, so that the C locale does not matter.
        scratch[kept] = _E
        scratch[kept + 1] = _MINUS if exponent < 0 else _PLUS
        scratch[kept + 6] = 0
        for at in range(kept + 2, _write_integer(abs(exponent), scratch, kept + 6)):
            scratch[at] = _ZERO
        value = strtod(scratch)
    return state, -value if negative else value


@helper
def _texts_at(tile: Tile, at: int) -> tuple[Any, Any, Any]:
    return load(tile.firsts, at), load(tile.seconds, at), viewed(load(tile.lengths, at), int64)


@helper
def _put_states(states: Any, at: int, is_read: Any, lengths: Any) -> None:
    """BAD for those that are left to the general reader."""
    store_fitting(states, at, where(is_read, where(lengths == 0, MISSING, GOOD), BAD))


@helper
def _read_counts(tile: Tile, values: Any, states: Any) -> bool:
    """Whether all texts are up to 8 plain digits, which take far less work."""
    faults = full(uint64(0))
    for at in range(0, len(values), LANES):
        words, _, lengths = _texts_at(tile, at)
        fault, numbers = short_counts(words, lengths)
        store_fitting(values, at, numbers)
        faults |= fault
    for at in range(len(values)):
        states[at] = MISSING if tile.lengths[at] == 0 else GOOD
    return bits_of(~(faults == 0)) == 0


@helper
def _read_short_integers(tile: Tile, low: int, high: int, values: Any, states: Any) -> bool:
    """Whether it has read them all."""
    are_read = full(True)
    for at in range(0, len(values), LANES):
        firsts, seconds, lengths = _texts_at(tile, at)
        is_read, numbers = short_integers(firsts, seconds, lengths)
        is_read &= (numbers >= low) & (numbers <= high)
        store_fitting(values, at, numbers)
        _put_states(states, at, is_read, lengths)
        are_read &= is_read
    return bits_of(~are_read) == 0


@kernel
def parse_integers(
    data: Any, grid: Any, flags: int, low: int, high: int, room: Any, scratch: Any, out: Any, states: Any
) -> None:
    tile = tile_in(room)
    for first in range(0, len(out), TILE):
        values = out[first : first + TILE]
        found = states[first : first + TILE]
        load_tile(data, grid, first, len(values), tile)
        if low <= 0 and high >= LARGEST_COUNT and _read_counts(tile, values, found):
            continue
        if _read_short_integers(tile, low, high, values, found):
            continue
        for at in range(len(values)):
            if found[at] == BAD:
                start, stop = bounds(tile.spans[at])
                state, value = _any_integer(data, start, stop, flags, scratch)
                values[at], found[at] = (value, state) if low <= value <= high else (0, BAD)


@kernel
def parse_floats(
    data: Any, grid: Any, flags: int, limit: float, room: Any, scratch: Any, out: Any, states: Any
) -> None:
    tile = tile_in(room)
    for first in range(0, len(out), TILE):
        values = out[first : first + TILE]
        found = states[first : first + TILE]
        load_tile(data, grid, first, len(values), tile)
        are_read = full(True)
        for at in range(0, len(values), LANES):
            firsts, seconds, lengths = _texts_at(tile, at)
            is_read, numbers = short_floats(firsts, seconds, lengths, flags & REFUSE_GROUPING == 0)
            is_read &= (numbers < limit) & (numbers > -limit)
            store_fitting(values, at, numbers)
            _put_states(found, at, is_read, lengths)
            are_read &= is_read
        for at in range(len(values) if bits_of(~are_read) else 0):
            if found[at] == BAD:
                start, stop = bounds(tile.spans[at])
                state, value = _any_float(data, start, stop, flags, scratch)
                values[at], found[at] = (value, state) if abs(value) < limit else (0.0, BAD)


@kernel
def read_truth_words(data: Any, spans: Any, out: Any, states: Any) -> None:
    """Mend the cells that are no number, but spell true or false."""
    for at in range(len(spans)):
        if states[at] == BAD:
            start, stop = bounds(spans[at])
            start, stop = stripped(data, start, stop)
            out[at] = _is_one_of(data, start, stop, _TRUE)
            if out[at] or _is_one_of(data, start, stop, _FALSE):
                states[at] = GOOD

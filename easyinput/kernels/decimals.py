"""Integers as decimal text, eight digits at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint16, uint32, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import lowest_bit, store64
from easyinput.kernels.spans import bounds, span
from easyinput.kernels.tiles import TOO_LONG, Tile
from easyinput.kernels.vector_memory import load, load_fitting, store
from easyinput.kernels.vectors import LANES, converted, count_bits_of, low_product, viewed, where

INTEGER_BYTES = 20
"""The longest int64, with its sign."""
SPARE_BYTES = 8
"""Room before the first text, since whole words are written."""

_SIXTEEN_DIGITS = np.uint64(10**16)
_EIGHT_DIGITS = np.uint64(10**8)
_ZEROS = np.uint64(0x3030303030303030)
_HUNDREDS_MASK = np.uint64(0x0000007F0000007F)
_TENS_MASK = np.uint64(0x000F000F000F000F)
_TOP_BITS = np.uint64(0x8080808080808080)
_LAST_DIGIT = np.uint64(1 << 56)
_MINUS = ord("-")


@helper
def _digits(value: Any) -> Any:
    """A number below 10**8 as a digit in each byte, the first in the lowest. Each step halves every lane."""
    upper = value // uint64(10_000)
    fours = upper | (value - upper * uint64(10_000)) << uint64(32)
    # x * 10486 >> 20 is x // 100 below 10,000, and x * 103 >> 10 is x // 10 below 100.
    hundreds = fours * uint64(10486) >> uint64(20) & _HUNDREDS_MASK
    twos = hundreds | (fours - hundreds * uint64(100)) << uint64(16)
    tens = twos * uint64(103) >> uint64(10) & _TENS_MASK
    return tens | (twos - tens * uint64(10)) << uint64(8)


@helper
def _leading_zeros(digits: Any) -> int:
    return lowest_bit(digits | _LAST_DIGIT) >> 3


@helper
def _write_digits(value: Any, data: Any, stop: int) -> int:
    """Writes the number so that it ends at `stop`, and returns where it starts."""
    upper = value // _EIGHT_DIGITS
    low = _digits(value - upper * _EIGHT_DIGITS)
    store64(data, stop - 8, low | _ZEROS)
    if upper >= _EIGHT_DIGITS:
        top = upper // _EIGHT_DIGITS
        store64(data, stop - 16, _digits(upper - top * _EIGHT_DIGITS) | _ZEROS)
        high = _digits(top)
        store64(data, stop - 24, high | _ZEROS)
        return stop - 24 + _leading_zeros(high)
    # Written even if it is 0, since ids of about eight digits would make a branch unpredictable.
    middle = _digits(upper)
    store64(data, stop - 16, middle | _ZEROS)
    return stop - 16 + _leading_zeros(middle) if upper else stop - 8 + _leading_zeros(low)


@helper
def write_integer(value: int, data: Any, stop: int) -> int:
    """Writes the number so that it ends at `stop`, and returns its span."""
    start = _write_digits(uint64(0) - uint64(value) if value < 0 else uint64(value), data, stop)
    if value < 0:
        start -= 1
        data[start] = _MINUS
    return span(start, stop)


@helper
def _vector_digits(values: Any) -> Any:
    """As `_digits`. Narrow lanes multiply many at once, and give the upper half of each product."""
    # x * 109951163 >> 40 is x // 10,000 below 10**8.
    upper = low_product(values, 109_951_163) >> 40
    fours = viewed(upper | values - low_product(upper, 10_000) << 32, uint16)
    # x * 5243 >> 19 is x // 100 below 10,000, and x * 6554 >> 16 is x // 10 below 100.
    hundreds = _upper_product(fours, 5243) >> 3
    twos = hundreds | viewed(viewed(fours - hundreds * 100, uint32) << 16, uint16)
    tens = _upper_product(twos, 6554)
    return viewed(tens | twos - tens * 10 << 8, uint64)


@helper
def _upper_product(left: Any, right: int) -> Any:
    return converted(converted(left, uint32) * right >> 16, uint16)


@helper
def _zero_bytes(digits: Any) -> Any:
    """How many zeros come before the first other digit. 8 if there is none."""
    return count_bits_of(digits - 1 & ~digits & _TOP_BITS)


@helper
def _put_digits(values: Any, uppers: Any, lows: Any) -> None:
    """Of each value below 10**16, the upper and the lower eight."""
    for at in range(0, len(values), LANES):
        value = viewed(load_fitting(values, at), uint64)
        # This quotient is at most one too small.
        upper = low_product(value >> 22, 2**58 // 10**8) >> 36
        low = viewed(value - low_product(upper, 10**8), int64)
        is_short = low >= 10**8
        store(uppers, at, _vector_digits(where(is_short, upper + 1, upper)))
        store(lows, at, _vector_digits(viewed(where(is_short, low - 10**8, low), uint64)))


@helper
def load_integers(values: Any, tile: Tile) -> None:
    """As `load_tile` of their text, without the spans. A negative one counts as too long."""
    _put_digits(values, tile.firsts, tile.seconds)
    for at in range(0, len(values), LANES):
        upper = load(tile.firsts, at)
        low = load(tile.seconds, at)
        has_upper = ~(upper == 0)
        zeros = _zero_bytes(where(has_upper, upper, low | _LAST_DIGIT))
        head = where(has_upper, upper >> 8 * zeros | low << 64 - 8 * zeros, low >> 8 * zeros)
        store(tile.firsts, at, head | _ZEROS)
        store(tile.seconds, at, low >> 8 * zeros | _ZEROS)
        fits = viewed(load_fitting(values, at), uint64) < _SIXTEEN_DIGITS
        store(tile.lengths, at, where(fits, where(has_upper, 16, 8) - zeros, TOO_LONG))


@kernel
def format_integers(values: Any, data: Any, spans: Any) -> None:
    """Fills `data` from its end, so that the next text overwrites the zeros in front of each."""
    stop = len(data)
    for at in range(len(values)):
        spans[at] = write_integer(values[at], data, stop)
        stop = bounds(spans[at])[0]

"""Numbers of up to 16 bytes, each read as two words, a vector of them at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import float64, int32, int64, uint16, uint32, uint64

from easyinput.kernels.jit import helper
from easyinput.kernels.vectors import bits_of, converted, count_bits_of, low_product, viewed, where

LARGEST_COUNT = 10**8 - 1

_ZERO, _MINUS, _DOT = b"0-."
_EACH_BYTE = np.uint64(0x0101010101010101)
_ZEROS = _EACH_BYTE * np.uint64(_ZERO)
_DOTS = _EACH_BYTE * np.uint64(_DOT ^ _ZERO)


@helper
def _digits(firsts: Any, seconds: Any, lengths: Any) -> tuple[Any, Any, Any]:
    """The signs, and the bytes as digits, right-aligned in an upper and a lower word. A minus is a 0."""
    negative = (firsts & 0xFF == _MINUS) & (lengths > 1)
    firsts = where(negative, firsts ^ (_MINUS ^ _ZERO), firsts) ^ _ZEROS
    shift = 128 - 8 * lengths
    lower = (seconds ^ _ZEROS) << shift | firsts >> (64 - shift) | firsts << (shift - 64)
    return negative, firsts << shift, lower


@helper
def _non_digits(digits: Any) -> Any:
    """The top bit of each byte that is above 9. A carry can only mark more bytes after a marked one."""
    return (digits + _EACH_BYTE * uint64(0x76) | digits) & _EACH_BYTE * uint64(0x80)


@helper
def _values_of(digits: Any) -> Any:
    pairs = viewed(digits, uint16) * (10 << 8 | 1) >> 8
    fours = viewed(viewed(pairs, uint32) * (100 << 16 | 1) >> 16, uint64)
    return viewed(low_product(fours, 10_000) + (fours >> 32), int64)


@helper
def short_counts(words: Any, lengths: Any) -> tuple[Any, Any]:
    """Zero for each text that is up to 8 plain digits, and their values."""
    digits = (words ^ _ZEROS) << (64 - 8 * lengths)
    beyond_a_word = (lengths + 7) >> 4
    return _non_digits(digits) | beyond_a_word, _values_of(digits)


@helper
def short_integers(firsts: Any, seconds: Any, lengths: Any) -> tuple[Any, Any]:
    """Which texts are empty, or digits with perhaps a minus, and their values."""
    negative, upper, lower = _digits(firsts, seconds, lengths)
    values = low_product(_values_of(upper), 10**8) + _values_of(lower)
    is_read = (lengths <= 16) & (_non_digits(upper) | _non_digits(lower) == 0)
    return is_read, where(negative, 0 - values, values)


@helper
def _without_dot(digits: Any) -> tuple[Any, Any, Any, Any]:
    """Of a word: whether it is digits with at most one dot, whether it has one, its decimals, its value."""
    # A 1 in the byte of the dot, if that is the only byte that is no digit.
    dot = _non_digits(digits) >> 7
    has_dot = ~(dot == 0)
    before = dot - 1
    after = ~before << 8
    is_read = (dot & before) | (digits ^ _DOTS) & dot * 0xFF == 0
    closed_up = where(has_dot, (digits & before) << 8 | digits & after, digits)
    # AVX2 converts no wider integer to a float.
    whole = converted(converted(_values_of(closed_up), int32), float64)
    return is_read, has_dot, count_bits_of(after & _EACH_BYTE), whole


@helper
def _powers_of_ten(exponents: Any) -> Any:
    """Up to the 15th."""
    return (
        where(exponents & 1 == 0, 1.0, 10.0)
        * where(exponents & 2 == 0, 1.0, 100.0)
        * where(exponents & 4 == 0, 1.0, 1e4)
        * where(exponents & 8 == 0, 1.0, 1e8)
    )


@helper
def short_floats(firsts: Any, seconds: Any, lengths: Any, takes_dot: bool) -> tuple[Any, Any]:
    """As `short_integers`, with perhaps a dot. At most one step rounds, so each is the nearest float."""
    negative, upper, lower = _digits(firsts, seconds, lengths)
    is_read, has_dot, decimals, whole = _without_dot(lower)
    if bits_of(lengths > 8):
        is_upper_read, upper_has_dot, upper_decimals, upper_whole = _without_dot(upper)
        is_read &= is_upper_read & ~(has_dot & upper_has_dot) & (lengths <= 16)
        whole += upper_whole * where(has_dot, 1e7, 1e8)
        decimals = where(upper_has_dot, upper_decimals + 8, decimals)
        has_dot |= upper_has_dot
    has_digit = lengths > where(negative, 2, 1)
    is_read &= (has_digit | ~has_dot) if takes_dot else ~has_dot
    return is_read, whole / (_powers_of_ten(decimals) * where(negative, -1.0, 1.0))

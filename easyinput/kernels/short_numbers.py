"""Numbers of up to 8 bytes, each read as one word, a vector of them at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import float64, int32, int64, uint16, uint32, uint64

from easyinput.kernels.jit import helper
from easyinput.kernels.vectors import converted, count_bits_of, low_product, viewed, where

LARGEST_COUNT = 10**8 - 1

_EACH_BYTE = np.uint64(0x0101010101010101)
_ZERO, _MINUS, _DOT = b"0-."


@helper
def _digits(words: Any, lengths: Any) -> tuple[Any, Any, Any]:
    """The signs; the bytes after them as digit values, right-aligned; and how many those are."""
    negative = (words & 0xFF == _MINUS) & (lengths > 1)
    counts = where(negative, lengths - 1, lengths)
    digits = where(negative, words >> 8, words) ^ _EACH_BYTE * uint64(_ZERO)
    return negative, digits << 64 - 8 * counts, counts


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
    """Zero for each text that is empty or plain digits, and their values."""
    digits = (words ^ _EACH_BYTE * uint64(_ZERO)) << 64 - 8 * lengths
    beyond_a_word = (lengths + 7) >> 4
    return _non_digits(digits) | beyond_a_word, _values_of(digits)


@helper
def short_integers(words: Any, lengths: Any) -> tuple[Any, Any]:
    """Which texts are empty, or digits with perhaps a minus, and their values."""
    negative, digits, _ = _digits(words, lengths)
    values = _values_of(digits)
    return (lengths <= 8) & (_non_digits(digits) == 0), where(negative, 0 - values, values)


@helper
def short_floats(words: Any, lengths: Any, takes_dot: bool) -> tuple[Any, Any]:
    negative, digits, counts = _digits(words, lengths)
    # A 1 in the byte of the dot, if that is the only byte that is no digit.
    dot = _non_digits(digits) >> 7
    has_none = dot == 0
    before = dot - 1
    is_dot = digits & dot * 0xFF == (dot * 0xFF & _EACH_BYTE * uint64(_DOT ^ _ZERO))
    is_lone_dot = (dot & before == 0) & is_dot & (counts > (1 if takes_dot else 8))
    after = ~before << 8
    closed_up = where(has_none, digits, (digits & before) << 8 | digits & after)
    decimals = count_bits_of(after & _EACH_BYTE)
    scale = (
        where(decimals & 1 == 0, 1.0, 10.0)
        * where(decimals & 2 == 0, 1.0, 100.0)
        * where(decimals & 4 == 0, 1.0, 1e4)
        * where(negative, -1.0, 1.0)
    )
    # AVX2 converts no wider integer to a float.
    whole = converted(converted(_values_of(closed_up), int32), float64)
    return (lengths <= 8) & (has_none | is_lone_dot), whole / scale

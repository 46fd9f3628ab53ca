"""FarmHash's Fingerprint64, which is the hash of `tf.strings.to_hash_bucket_fast`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import byte_at, load32, load64, multiply_high
from easyinput.kernels.spans import bounds, same_bytes

_K0 = np.uint64(0xC3A5C85C97CB3127)
_K1 = np.uint64(0xB492B66FBE98F273)
_K2 = np.uint64(0x9AE16A3B2F90404F)
_CROSS_FACTOR = np.uint64(0xC6A4A7935BD1E995)


@helper
def _rotate(word: Any, by: int) -> Any:
    return word >> uint64(by) | word << uint64(64 - by)


@helper
def _fold(word: Any) -> Any:
    return word ^ word >> uint64(47)


@helper
def _blend(left: Any, right: Any, factor: Any) -> Any:
    return _fold((right ^ _fold((left ^ right) * factor)) * factor) * factor


@helper
def _up_to_16(data: Any, start: int, length: int) -> Any:
    factor = _K2 + uint64(2 * length)
    if length >= 8:
        head, tail = load64(data, start) + _K2, load64(data, start + length - 8)
        return _blend(_rotate(tail, 37) * factor + head, (_rotate(head, 25) + tail) * factor, factor)
    if length >= 4:
        head = uint64(length) + (load32(data, start) << uint64(3))
        return _blend(head, load32(data, start + length - 4), factor)
    if length == 0:
        return _K2
    low = byte_at(data, start) + (byte_at(data, start + (length >> 1)) << 8)
    high = length + (byte_at(data, start + length - 1) << 2)
    return _fold(uint64(low) * _K2 ^ uint64(high) * _K0) * _K2


@helper
def _four_words(a: Any, b: Any, c: Any, d: Any, salt: Any, factor: Any) -> tuple[Any, Any]:
    first = _rotate(a + b, 43) + _rotate(c, 30) + d
    return first, _blend(first, a + _rotate(b + salt, 18) + c, factor)


@rare
def _up_to_64(data: Any, start: int, length: int) -> Any:
    factor, stop = _K2 + uint64(2 * length), start + length
    a = load64(data, start) * (_K1 if length <= 32 else _K2)
    c, d = load64(data, stop - 8) * factor, load64(data, stop - 16) * _K2
    first, blended = _four_words(a, load64(data, start + 8), c, d, _K2, factor)
    if length <= 32:
        return blended
    g, h = (first + load64(data, stop - 32)) * factor, (blended + load64(data, stop - 24)) * factor
    return _four_words(load64(data, start + 16) * factor, load64(data, start + 24), g, h, a, factor)[1]


@helper
def _absorb_32(data: Any, at: int, a: Any, b: Any) -> tuple[Any, Any]:
    last = load64(data, at + 24)
    a += load64(data, at)
    middle = a + load64(data, at + 8) + load64(data, at + 16)
    return middle + last, _rotate(b + a + last, 21) + _rotate(middle, 44) + a


@helper
def _absorb_64(data: Any, at: int, state: Any, factor: Any, boost: Any) -> Any:
    x, y, z, v0, v1, w0, w1 = state
    x = _rotate(x + y + v0 + load64(data, at + 8), 37) * factor ^ w1 * boost
    y = _rotate(y + v1 + load64(data, at + 48), 42) * factor + v0 * boost + load64(data, at + 40)
    z = _rotate(z + w0, 33) * factor
    v0, v1 = _absorb_32(data, at, v1 * factor, x + w0)
    w0, w1 = _absorb_32(data, at + 32, z + w1, y + load64(data, at + 16))
    return z, y, x, v0, v1, w0, w1


@rare
def _over_64(data: Any, start: int, length: int) -> Any:
    seed, zero = uint64(81), uint64(0)
    y = seed * _K1 + uint64(113)
    state = (seed * _K2 + load64(data, start), y, _fold(y * _K2 + uint64(113)) * _K2, zero, zero, zero, zero)
    for block in range((length - 1) // 64):
        state = _absorb_64(data, start + 64 * block, state, _K1, uint64(1))
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + ((z & uint64(0xFF)) << uint64(1))
    w0 += uint64((length - 1) & 63)
    v0 += w0
    state = (x, y, z, v0, v1, w0 + v0, w1)
    x, y, z, v0, v1, w0, w1 = _absorb_64(data, start + length - 64, state, factor, uint64(9))
    return _blend(_blend(v0, w0, factor) + _fold(y) * _K0 + z, _blend(v1, w1, factor) + x, factor)


@helper
def _fingerprint(data: Any, packed: int) -> Any:
    start, stop = bounds(packed)
    if stop - start <= 16:
        return _up_to_16(data, start, stop - start)
    if stop - start <= 64:
        return _up_to_64(data, start, stop - start)
    return _over_64(data, start, stop - start)


@kernel
def _hash_buckets(
    data: Any, spans: Any, width: int, step: int, sizes: Any, reciprocals: Any, out: Any
) -> None:
    """The spans, a `Text.grid`, cycle through `sizes`. A reciprocal is (2**64 - 1) // size."""
    done, column = uint64(0), uint64(0)
    for first in range(0, len(spans), step):
        for packed in spans[first : first + width]:
            hashed, size = _fingerprint(data, packed), sizes[column]
            # The estimated quotient is at most one too small.
            rest = hashed - multiply_high(hashed, reciprocals[column]) * size
            out[done] = int64(min(rest, rest - size))
            done, column = done + uint64(1), column + uint64(1)
            column = uint64(0) if column == uint64(len(sizes)) else column


def hash_buckets(
    data: np.ndarray, grid: tuple[np.ndarray, int, int], sizes: Sequence[int], out: np.ndarray
) -> np.ndarray:
    divisors = np.array(sizes, np.uint64)
    _hash_buckets(data, *grid, divisors, np.uint64(2**64 - 1) // divisors, out.ravel())
    return out


@kernel
def cross_into(data: Any, spans: Any, crossed: Any) -> None:
    """Chain one more input onto each hash, as `tf.sparse.cross_hashed` does."""
    for at in range(len(spans)):
        added = _fold(_fingerprint(data, spans[at]) * _CROSS_FACTOR) * _CROSS_FACTOR
        chained = (crossed[at] ^ _CROSS_FACTOR ^ added) * _CROSS_FACTOR
        crossed[at] = _fold(_fold(chained) * _CROSS_FACTOR)


@helper
def _slot(data: Any, packed: int, words: Any, word_spans: Any, slots: Any) -> int:
    """The slot of an open-addressing table that holds this text, or the free one where it belongs."""
    start, stop = bounds(packed)
    slot = int64(_fingerprint(data, packed) & uint64(len(slots) - 1))
    while slots[slot] >= 0:
        word_start, word_stop = bounds(word_spans[slots[slot]])
        if word_stop - word_start == stop - start and same_bytes(
            data, start, words, word_start, stop - start
        ):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def build_table(words: Any, word_spans: Any, slots: Any) -> None:
    """`slots` starts as -1s, and its length is a power of two above the number of words."""
    for index in range(len(word_spans) - 1, -1, -1):
        slots[_slot(words, word_spans[index], words, word_spans, slots)] = index


@kernel
def look_up(data: Any, spans: Any, words: Any, word_spans: Any, slots: Any, out: Any) -> None:
    for at in range(len(spans)):
        index = slots[_slot(data, spans[at], words, word_spans, slots)]
        out[at] = index if index >= 0 else len(word_spans)

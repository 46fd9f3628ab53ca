"""FarmHash's Fingerprint64, which is the hash of `tf.strings.to_hash_bucket_fast`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import load64, word_at
from easyinput.kernels.spans import bounds, same_bytes

SHORT_BYTES = 16

_LOW_8 = np.uint64(0xFF)
_LOW_32 = np.uint64(0xFFFFFFFF)
_K0 = np.uint64(0xC3A5C85C97CB3127)
_K1 = np.uint64(0xB492B66FBE98F273)
_K2 = np.uint64(0x9AE16A3B2F90404F)
_CROSS_FACTOR = np.uint64(0xC6A4A7935BD1E995)
EMPTY_FINGERPRINT = _K2


@helper
def _rotate(word: Any, by: int) -> Any:
    return word >> uint64(by) | word << uint64(64 - by)


@helper
def _fold(word: Any) -> Any:
    return word ^ word >> uint64(47)


@helper
def begin_blend(left: Any, right: Any, factor: Any) -> Any:
    return (right ^ _fold((left ^ right) * factor)) * factor


@helper
def end_blend(word: Any, factor: Any) -> Any:
    return _fold(word) * factor


@helper
def _blend(left: Any, right: Any, factor: Any) -> Any:
    return end_blend(begin_blend(left, right, factor), factor)


@helper
def factor_of(length: Any) -> Any:
    return _K2 + uint64(2) * length


@helper
def pair_from_8(head: Any, tail: Any, length: Any) -> tuple[Any, Any]:
    """The two words to blend for 8 to 16 bytes, from the first and the last 8."""
    factor = factor_of(length)
    return _rotate(tail, 37) * factor + head + _K2, (_rotate(head + _K2, 25) + tail) * factor


@helper
def pair_from_4(head: Any, length: Any) -> tuple[Any, Any]:
    """The two words to blend for 4 to 7 bytes."""
    last_four = head >> (uint64(8) * length - uint64(32) & uint64(63)) & _LOW_32
    return length + ((head & _LOW_32) << uint64(3)), last_four


@helper
def tiny_fingerprint(head: Any, length: Any) -> Any:
    """Of 1 to 3 bytes."""
    last = uint64(8) * length - uint64(8) & uint64(63)
    low = head & _LOW_8 | (head >> (uint64(4) * length & uint64(56)) & _LOW_8) << uint64(8)
    high = length + ((head >> last & _LOW_8) << uint64(2))
    return _fold(low * _K2 ^ high * _K0) * _K2


@helper
def _short_fingerprint(head: Any, tail: Any, length: Any) -> Any:
    """Of up to 16 bytes, from the first and the last 8."""
    left, right = pair_from_8(head, tail, length) if length >= uint64(8) else pair_from_4(head, length)
    if length >= uint64(4):
        return _blend(left, right, factor_of(length))
    return tiny_fingerprint(head, length) if length else EMPTY_FINGERPRINT


@helper
def _four_words(a: Any, b: Any, c: Any, d: Any, salt: Any, factor: Any) -> tuple[Any, Any]:
    first = _rotate(a + b, 43) + _rotate(c, 30) + d
    return first, _blend(first, a + _rotate(b + salt, 18) + c, factor)


@rare
def _up_to_64(data: Any, start: int, length: int) -> Any:
    factor = factor_of(uint64(length))
    stop = start + length
    a = load64(data, start) * (_K1 if length <= 32 else _K2)
    c = load64(data, stop - 8) * factor
    d = load64(data, stop - 16) * _K2
    first, blended = _four_words(a, load64(data, start + 8), c, d, _K2, factor)
    if length <= 32:
        return blended
    g = (first + load64(data, stop - 32)) * factor
    h = (blended + load64(data, stop - 24)) * factor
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
    seed = uint64(81)
    zero = uint64(0)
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
def fingerprint(data: Any, packed: int) -> Any:
    start, stop = bounds(packed)
    if stop - start <= SHORT_BYTES:
        return _short_fingerprint(
            word_at(data, start), word_at(data, max(start, stop - 8)), uint64(stop - start)
        )
    if stop - start <= 64:
        return _up_to_64(data, start, stop - start)
    return _over_64(data, start, stop - start)


@kernel
def cross_into(data: Any, spans: Any, crossed: Any) -> None:
    """Chain one more input onto each hash, as `tf.sparse.cross_hashed` does."""
    for at in range(len(spans)):
        added = _fold(fingerprint(data, spans[at]) * _CROSS_FACTOR) * _CROSS_FACTOR
        chained = (crossed[at] ^ _CROSS_FACTOR ^ added) * _CROSS_FACTOR
        crossed[at] = _fold(_fold(chained) * _CROSS_FACTOR)


@helper
def _slot(data: Any, packed: int, words: Any, word_spans: Any, slots: Any) -> int:
    """The slot of an open-addressing table that holds this text, or the free one where it belongs."""
    start, stop = bounds(packed)
    slot = int64(fingerprint(data, packed) & uint64(len(slots) - 1))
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

"""From the separators among 64 bytes to the spans that they end.

Where many follow each other, their places are listed first and paired afterwards, with no branch for either.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint32, uint64
from numba.extending import intrinsic

from easyinput.kernels.jit import helper
from easyinput.kernels.lanes import in_each_lane, pick_lanes, vector_at, vector_of
from easyinput.kernels.machine import (
    VECTOR,
    call_llvm,
    count_bits,
    highest_bit,
    lowest_bit,
    prefetch,
    processor_features,
    without_lowest,
)
from easyinput.kernels.spans import LENGTH_BITS, span
from easyinput.kernels.vector_memory import load, load_row, store, store_fitting
from easyinput.kernels.vectors import LANES, converted

PIECE_BYTES = 4096
"""So much text has its places listed at once."""
ROOM_FOR_PLACES = PIECE_BYTES + VECTOR

_BYTES_AHEAD = 2048
_LANES = 24
_AT_A_TIME = 6
_I1, _I8, _I32, _I64 = map(ir.IntType, (1, 8, 32, 64))

_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BITS_FIRST = np.argsort(_BITS_OF_BYTES == 0, kind="stable").astype(np.uint8)
# A row for each value of each byte of a word. It starts with the places of its set bits in that word.
_PLACES_OF_BITS = np.concatenate([_SET_BITS_FIRST + first for first in range(0, VECTOR, 8)])


def _can_compress(context: Any) -> bool:
    return "+avx512vbmi2" in processor_features(context)


def _set_places(builder: Any, bits: Any, kind: Any) -> Any:
    """The places of the first _LANES set bits, for a processor that `_can_compress`."""
    offsets = vector_of(_I8, range(VECTOR))
    mask = builder.bitcast(bits, ir.VectorType(_I1, VECTOR))
    marked = call_llvm(builder, "llvm.x86.avx512.mask.compress.v64i8", offsets.type, offsets, offsets, mask)
    return builder.zext(pick_lanes(builder, marked, marked, range(_LANES)), ir.VectorType(kind, _LANES))


@intrinsic
def _put_at_once(typing: Any, out: Any, slot: Any, start: Any, base: Any, bits: Any) -> Any:
    """Write _LANES spans, of which those past the last bit mean nothing. False if the processor cannot."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _can_compress(context):
            return _I1(0)
        stops = builder.add(_set_places(builder, args[4], _I64), in_each_lane(builder, args[3], _LANES))
        following = builder.add(stops, vector_of(_I64, [1] * _LANES))
        starts = pick_lanes(
            builder, following, in_each_lane(builder, args[2], _LANES), [_LANES, *range(_LANES - 1)]
        )
        spans = builder.or_(
            builder.shl(starts, vector_of(_I64, [LENGTH_BITS] * _LANES)), builder.sub(stops, starts)
        )
        target = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
        builder.store(spans, builder.bitcast(target, spans.type.as_pointer()), align=8)
        return _I1(1)

    return types.boolean(out, types.int64, types.int64, types.int64, types.uint64), emit


@helper
def put_spans(out: Any, slot: int, start: int, base: int, bits: Any) -> tuple[int, int]:
    """A span up to each marked byte from `base` on. Returns the next free slot, and the next span's start.

    Slots after those that it fills may be overwritten. A loop over the bits mostly ends on a wrongly guessed
    branch, which costs as much as all its turns.
    """
    count = count_bits(bits)
    if count <= _LANES and slot + _LANES <= len(out) and _put_at_once(out, slot, start, base, bits):
        return slot + count, base + highest_bit(bits) + 1 if bits else start
    is_roomy = slot + count + _AT_A_TIME <= len(out)
    following = base + highest_bit(bits) + 1 if bits else start
    done = slot
    while bits:
        for _ in range(_AT_A_TIME):
            at = base + lowest_bit(bits)
            if is_roomy or bits:
                out[uint64(done)] = span(start, at)
            bits = without_lowest(bits)
            done = done + 1
            start = at + 1
    return slot + count, following


@intrinsic
def _put_places_at_once(typing: Any, places: Any, count: Any, base: Any, bits: Any) -> Any:
    """As `_put_at_once`, for places."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _can_compress(context):
            return _I1(0)
        bases = in_each_lane(builder, builder.trunc(args[2], _I32), _LANES)
        found = builder.add(_set_places(builder, args[3], _I32), bases)
        builder.store(found, vector_at(context, builder, places, args[0], args[1], _LANES), align=4)
        return _I1(1)

    return types.boolean(places, types.int64, types.int64, types.uint64), emit


@helper
def put_places(places: Any, count: int, base: int, bits: Any) -> int:
    """Appends the place of each marked byte from `base` on, and returns the new count.

    It may overwrite VECTOR items of `places`.
    """
    if count_bits(bits) <= _LANES and _put_places_at_once(places, count, base, bits):
        return count + count_bits(bits)
    for index in range(VECTOR // 8):
        byte = int64(bits >> uint64(8 * index)) & 0xFF
        store(places, count, converted(load_row(_PLACES_OF_BITS, 256 * index + byte), uint32) + base)
        count += count_bits(uint64(byte))
    return count


@helper
def put_spans_between(places: Any, count: int, origin: int, out: Any, slot: int) -> None:
    """The `count` texts between each place and the next, from `slot` on. The places count from `origin`.

    Slots after those that it fills may be overwritten.
    """
    for at in range(0, count, LANES):
        prefetch(int64(out.ctypes.data) + 8 * (slot + at) + _BYTES_AHEAD)
        before = converted(load(places, at), int64)
        lengths = converted(load(places, at + 1), int64) - before - 1
        store_fitting(out, slot + at, (before + origin + 1 << LENGTH_BITS) + lengths)

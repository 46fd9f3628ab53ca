"""Steps that fill several items at once, which the compiler would not find by itself."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from easyinput.kernels.machine import VECTOR, call_llvm, processor_features

EXPANDED = 8
SQUARE = 8
_I1, _I8, _I32, _I64 = map(ir.IntType, (1, 8, 32, 64))


def vector_of(kind: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), list(values))


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, vector_of(_I32, lanes))


def in_each_lane(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(vector_of(value.type, [0] * lanes), value, _I32(0))
    return pick_lanes(builder, single, single, [0] * lanes)


def vector_at(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: int) -> Any:
    """A pointer to `lanes` items of an array, checked under NUMBA_BOUNDSCHECK."""
    view = context.make_array(kind)(context, builder, array)
    if numba.config.BOUNDSCHECK:
        for index in (at, builder.add(at, _I64(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(view.data, [at]), vector.as_pointer())


def _put(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> None:
    """Store at the array and the index that are the first two arguments."""
    target = vector_at(context, builder, signature.args[0], args[0], args[1], vector.type.count)
    builder.store(vector, target, align=1)


@intrinsic
def copy_widened(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Up to SQUARE int32 items from one address, as int64 to another. Zeros fill that up to SQUARE."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        zeros = vector_of(_I32, [0] * SQUARE)
        counts = in_each_lane(builder, builder.trunc(args[2], _I32), SQUARE)
        mask = builder.icmp_signed("<", vector_of(_I32, range(SQUARE)), counts)
        start = builder.inttoptr(args[1], zeros.type.as_pointer())
        name = f"llvm.masked.load.v{SQUARE}i32.p0"
        loaded = call_llvm(builder, name, zeros.type, start, _I32(4), mask, zeros)
        wide = builder.sext(loaded, ir.VectorType(_I64, SQUARE))
        builder.store(wide, builder.inttoptr(args[0], wide.type.as_pointer()), align=8)

    return types.void(types.int64, types.int64, types.int64), emit


def _transposed(builder: Any, rows: Any) -> list[Any]:
    """Of a square of 8 vectors. Each round swaps blocks of one size between pairs of rows."""
    rows = list(rows)
    for size in (1, 2, 4):
        low = [lane + SQUARE - size if lane & size else lane for lane in range(SQUARE)]
        high = [lane + size for lane in low]
        for upper in (row for row in range(SQUARE) if not row & size):
            pair = rows[upper], rows[upper + size]
            rows[upper] = pick_lanes(builder, *pair, low)
            rows[upper + size] = pick_lanes(builder, *pair, high)
    return rows


@intrinsic
def put_square(typing: Any, target: Any, step: Any, rows: Any, first: Any, held: Any, like: Any) -> Any:
    """Transposes SQUARE items, from item `first` on, of the SQUARE rows whose addresses are in `rows`.

    The items have the type of the array `held`, of up to 32 bits. The columns are written `step` bytes apart
    from the address `target` on, as the type of the array `like`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = builder.load(vector_at(context, builder, rows, args[2], _I64(0), SQUARE), align=8)
        narrow = ir.VectorType(ir.IntType(held.dtype.bitwidth), SQUARE)
        offset = builder.mul(args[3], _I64(held.dtype.bitwidth // 8))
        starts = [builder.add(builder.extract_element(addresses, _I32(at)), offset) for at in range(SQUARE)]
        loaded = [builder.load(builder.inttoptr(start, narrow.as_pointer()), align=1) for start in starts]
        for index, column in enumerate(_transposed(builder, loaded)):
            if like.dtype.bitwidth > held.dtype.bitwidth:
                column = builder.sext(column, ir.VectorType(ir.IntType(like.dtype.bitwidth), SQUARE))
            place = builder.add(args[0], builder.mul(args[1], _I64(index)))
            builder.store(column, builder.inttoptr(place, column.type.as_pointer()), align=1)

    return types.void(types.int64, types.int64, rows, types.int64, held, like), emit


@intrinsic
def put_bits(typing: Any, out: Any, at: Any, word: Any) -> Any:
    """The 64 bits of a word, a byte each."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bits = builder.bitcast(args[2], ir.VectorType(_I1, VECTOR))
        _put(context, builder, signature, args, builder.zext(bits, ir.VectorType(_I8, VECTOR)))

    return types.void(out, types.int64, types.uint64), emit


@intrinsic
def put_fields(typing: Any, out: Any, at: Any, low: Any, high: Any, bits: Any) -> Any:
    """The four lowest fields of `bits` bits from each of two words, as uint32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, second = (in_each_lane(builder, word, 4) for word in args[2:4])
        words = pick_lanes(builder, first, second, range(8))
        shifts = builder.mul(in_each_lane(builder, args[4], 8), vector_of(_I64, [0, 1, 2, 3] * 2))
        mask = in_each_lane(builder, builder.sub(builder.shl(_I64(1), args[4]), _I64(1)), 8)
        fields = builder.and_(builder.lshr(words, shifts), mask)
        _put(context, builder, signature, args, builder.trunc(fields, ir.VectorType(_I32, 8)))

    return types.void(out, types.int64, types.uint64, types.uint64, types.int64), emit


def _has_permute(context: Any) -> bool:
    return "+avx2" in processor_features(context)


@intrinsic
def can_expand(typing: Any) -> Any:
    """Elsewhere `put_expanded` does nothing."""
    return types.boolean(), lambda context, *_: _I1(_has_permute(context))


@intrinsic
def put_expanded(typing: Any, out: Any, at: Any, marks: Any, items: Any, first: Any, other: Any) -> Any:
    """EXPANDED uint32: the next of `items` where a byte of `marks` is 1, and `other` where it is 0.

    Returns how many items it took.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _has_permute(context):
            return _I64(0)
        marked = builder.load(vector_at(context, builder, marks, args[2], args[1], EXPANDED), align=1)
        following = builder.load(vector_at(context, builder, items, args[3], args[4], EXPANDED), align=4)
        word = builder.bitcast(marked, _I64)
        # Each byte of the product is the sum of the marks up to it.
        sums = builder.mul(word, _I64(0x0101010101010101))
        places = builder.zext(builder.bitcast(builder.sub(sums, word), marked.type), following.type)
        permuted = call_llvm(builder, "llvm.x86.avx2.permd", following.type, following, places)
        is_marked = builder.icmp_unsigned("!=", marked, vector_of(_I8, [0] * EXPANDED))
        others = in_each_lane(builder, builder.trunc(args[5], _I32), EXPANDED)
        expanded = builder.select(is_marked, permuted, others)
        _put(context, builder, signature, args, expanded)
        return builder.lshr(sums, _I64(56))

    return types.int64(out, types.int64, marks, items, types.int64, types.int64), emit

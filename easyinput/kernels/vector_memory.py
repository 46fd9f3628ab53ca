"""Between arrays and vectors. Loads and stores honour NUMBA_BOUNDSCHECK, for fuzzing."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from easyinput.kernels.lanes import in_each_lane, pick_lanes, vector_at, vector_of
from easyinput.kernels.machine import call_llvm
from easyinput.kernels.vectors import LANES, Vector, convert_lanes, llvm_name

_I32, _I64 = map(ir.IntType, (32, 64))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(vector_at(context, builder, array, args[0], args[1], LANES), align=1)

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def load_row(typing: Any, matrix: Any, row: Any) -> Any:
    """Of a matrix with 8 columns, whatever LANES is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.mul(args[1], _I64(8))
        return builder.load(vector_at(context, builder, matrix, args[0], first, 8), align=1)

    return Vector(matrix.dtype, 8)(matrix, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """The lanes are converted to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        items = convert_lanes(context, builder, args[2], vector.dtype, array.dtype)
        builder.store(items, vector_at(context, builder, array, args[0], args[1], vector.lanes), align=1)

    return types.void(array, types.int64, vector), emit


def _fitting(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> tuple[Any, Any, Any]:
    """A pointer to LANES items, whether they all lie inside the array, and a mask of those that do."""
    view = context.make_array(kind)(context, builder, array)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    room = builder.sub(view.nitems, at)
    mask = builder.icmp_signed("<", vector_of(_I64, range(LANES)), in_each_lane(builder, room, LANES))
    pointer = builder.bitcast(builder.gep(view.data, [at]), vector.as_pointer())
    return pointer, builder.icmp_signed(">=", room, _I64(LANES)), mask


@intrinsic
def load_fitting(typing: Any, array: Any, at: Any) -> Any:
    """As `load`, with zeros for the lanes that would lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, is_whole, mask = _fitting(context, builder, array, *args)
        zeros = source.type.pointee(None)
        result = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(source, align=1), result)
            with part:
                name = f"llvm.masked.load.{llvm_name(zeros)}.p0"
                builder.store(call_llvm(builder, name, zeros.type, source, _I32(1), mask, zeros), result)
        return builder.load(result)

    return Vector(array.dtype)(array, types.int64), emit


@intrinsic
def store_fitting(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """As `store`, without the lanes that would lie past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        items = convert_lanes(context, builder, args[2], vector.dtype, array.dtype)
        target, is_whole, mask = _fitting(context, builder, array, *args[:2])
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(items, target, align=1)
            with part:
                name = f"llvm.masked.store.{llvm_name(items)}.p0"
                call_llvm(builder, name, ir.VoidType(), items, target, _I32(1), mask)

    return types.void(array, types.int64, vector), emit


@intrinsic
def load_two_words(typing: Any, data: Any, starts: Any, at: Any) -> Any:
    """The first and the second word of the bytes at each of the next `starts`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = vector_at(context, builder, starts, args[1], args[2], LANES)
        first = builder.bitcast(first, _I64.as_pointer())
        pairs = []
        # In this order, the two halves of a 256-bit register need not exchange any word.
        for lane in (*range(0, LANES, 2), *range(1, LANES, 2)):
            start = builder.load(builder.gep(first, [_I64(lane)]))
            text = builder.load(vector_at(context, builder, data, args[0], start, 16), align=1)
            pairs.append(builder.bitcast(text, ir.VectorType(_I64, 2)))
        while len(pairs) > 2:
            lanes = range(2 * pairs[0].type.count)
            pairs = [pick_lanes(builder, pairs[at], pairs[at + 1], lanes) for at in range(0, len(pairs), 2)]
        firsts = [lane - lane % 2 + lane % 2 * LANES for lane in range(LANES)]
        words = [pick_lanes(builder, pairs[0], pairs[1], [lane + word for lane in firsts]) for word in (0, 1)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(Vector(types.uint64), 2)(data, starts, types.int64), emit

"""Machine instructions that Numba has no name for. Loads honour NUMBA_BOUNDSCHECK, for fuzzing."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from easyinput.kernels.jit import helper, rare

VECTOR = 64
CRC32C_POLYNOMIAL = 0x82F63B78
_I8 = ir.IntType(8)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


def processor_features(context: Any) -> list[str]:
    return context.codegen().magic_tuple()[2].split(",")


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), args)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any, size: int) -> Any:
    """To `size` bytes of the array that is the first argument, from the index that is the second."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if numba.config.BOUNDSCHECK:
        for index in (args[1], builder.add(args[1], _I64(size - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [args[1]]), kind.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any, size: int) -> Any:
    return builder.load(_pointer(context, builder, signature, args, kind, size), align=1)


def _word_loader(size: int, result: Any) -> Any:
    @intrinsic
    def load(typing: Any, data: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.zext(_load(context, builder, signature, args, ir.IntType(8 * size), size), _I64)

        return result(data, types.int64), emit

    return load


byte_at = _word_loader(1, types.int64)
load32 = _word_loader(4, types.uint64)
load64 = _word_loader(8, types.uint64)


@intrinsic
def store64(typing: Any, data: Any, at: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args, _I64, 8), align=1)

    return types.void(data, types.int64, types.uint64), emit


@rare
def _last_word(data: Any, at: int) -> Any:
    word = uint64(0)
    for place in range(len(data) - 1, at - 1, -1):
        word = word << uint64(8) | uint64(byte_at(data, place))
    return word


@helper
def word_at(data: Any, at: int) -> Any:
    """As `load64`, with zeros for what lies past the end."""
    return load64(data, at) if at + 8 <= len(data) else _last_word(data, at)


@intrinsic
def _vector_matches(typing: Any, data: Any, at: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(_I8, VECTOR)
        first = builder.insert_element(vector(None), builder.trunc(args[2], _I8), _I32(0))
        wanted = builder.shuffle_vector(first, first, ir.VectorType(_I32, VECTOR)(None))
        found = builder.icmp_unsigned("==", _load(context, builder, signature, args, vector, VECTOR), wanted)
        return builder.bitcast(found, _I64)

    return types.uint64(data, types.int64, types.int64), emit


@rare
def _tail_matches(data: Any, at: int, byte: int) -> Any:
    bits = uint64(0)
    for offset in range(len(data) - at):
        bits |= uint64(byte_at(data, at + offset) == byte) << uint64(offset)
    return bits


@helper
def matches(data: Any, at: int, stop: int, byte: int) -> Any:
    """A bit for each of the next 64 bytes before `stop` that equals `byte`. `at` must be below `stop`."""
    bits = _vector_matches(data, at, byte) if at + VECTOR <= len(data) else _tail_matches(data, at, byte)
    return bits & (~uint64(0) >> uint64(VECTOR - min(stop - at, VECTOR)))


@helper
def without_lowest(bits: Any) -> Any:
    return bits & (bits - uint64(1))


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda c, builder, s, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def highest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(_I64(63), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.uint64), emit


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda c, builder, s, args: builder.ctpop(args[0])


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), _I64)

    return types.uint64(types.uint64, types.uint64), emit


@intrinsic
def copy_bytes(typing: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = []
        for index in (0, 2):
            array = context.make_array(signature.args[index])(context, builder, args[index])
            if numba.config.BOUNDSCHECK:
                end = builder.add(args[index + 1], args[4])
                cgutils.do_boundscheck(context, builder, end, builder.add(array.nitems, _I64(1)))
            pointers.append(builder.gep(array.data, [args[index + 1]]))
        cgutils.raw_memcpy(builder, *pointers, args[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@intrinsic
def items_at(typing: Any, address: Any, like: Any) -> Any:
    """A pointer to items of the type that the array `like` has. Its indices are never checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype)(types.int64, like), emit


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, kind: Any) -> Any:
    """`shape` is a length or a tuple, and `kind` a type of number such as `np.int64`."""
    is_tuple = isinstance(shape, types.BaseTuple)
    result = types.Array(kind.instance_type, len(shape) if is_tuple else 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(result)(context, builder)
        item = context.get_data_type(result.dtype)
        sizes = cgutils.unpack_tuple(builder, args[1]) if is_tuple else [args[1]]
        strides = [_I64(context.get_abi_sizeof(item))]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        start = builder.inttoptr(args[0], item.as_pointer())
        context.populate_array(
            array, data=start, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return result(
        types.int64, types.UniTuple(types.int64, len(shape)) if is_tuple else types.int64, kind
    ), emit


@intrinsic
def int32_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], _I32.as_pointer()))

    return types.int32(types.int64), emit


@intrinsic
def copy_between(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """As `copy_bytes`, between two addresses."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = (builder.inttoptr(address, _I8.as_pointer()) for address in args[:2])
        cgutils.raw_memcpy(builder, *pointers, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Only a hint, so any address will do."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.inttoptr(args[0], _I8.as_pointer())
        for_reading = _I32(0)
        keep_close = _I32(3)
        as_data = _I32(1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, as_data)

    return types.void(types.int64), emit


@intrinsic
def strtod(typing: Any, text: Any) -> Any:
    """The C library's correctly rounded reading of a zero-terminated number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _I8.as_pointer()
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return call_llvm(builder, "strtod", ir.DoubleType(), data, pointer(None))

    return types.float64(text), emit


@intrinsic
def crc32c_word(typing: Any, crc: Any, word: Any) -> Any:
    """Eight more bytes of CRC32C: by one instruction where the processor has it, else bit by bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        features = processor_features(context)
        if "+crc32" in features:
            return call_llvm(builder, "llvm.x86.sse42.crc32.64.64", _I64, *args)
        if "+crc" in features:
            crc = call_llvm(builder, "llvm.aarch64.crc32cx", _I32, builder.trunc(args[0], _I32), args[1])
            return builder.zext(crc, _I64)
        state = builder.xor(*args)
        for _ in range(64):
            feedback = builder.and_(builder.neg(builder.and_(state, _I64(1))), _I64(CRC32C_POLYNOMIAL))
            state = builder.xor(builder.lshr(state, _I64(1)), feedback)
        return state

    return types.uint64(types.uint64, types.uint64), emit


@intrinsic
def use_wide_vectors(typing: Any) -> Any:
    """Lets the loops of the function that calls it use vectors of 512 bits. By itself LLVM stops at 256."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        # llvmlite's own `add` refuses an attribute that has a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), emit

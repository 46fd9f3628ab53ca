"""Vectors as values in a kernel, with NumPy's operators. A number beside a vector stands in each lane.

They work on any processor. Left to find vectors by itself, the compiler makes slower loops, or none.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from easyinput.kernels.jit import helper
from easyinput.kernels.lanes import in_each_lane, vector_of
from easyinput.kernels.machine import call_llvm

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_HAS_ONLY_AVX2 = "+avx2" in _FEATURES and "+avx512f" not in _FEATURES

LANES = 4 if _HAS_ONLY_AVX2 else 8
"""With more than one register holds, AVX2 would spend its time on packing masks."""

_I64 = ir.IntType(64)
_AVX2_SHIFTS = {"shl": "psllv", "lshr": "psrlv"}


class Vector(types.Type):
    """Some lanes of one type of number. A comparison gives a mask, which is a vector of booleans."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.lanes))


def _common_type(*kinds: Any) -> Vector | None:
    """Of some vectors and numbers. Signed and unsigned lanes of one width count as unsigned."""
    vectors = [kind for kind in kinds if isinstance(kind, Vector)]
    return min(vectors, key=lambda kind: getattr(kind.dtype, "signed", False), default=None)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return in_each_lane(builder, context.cast(builder, value, kind, wanted.dtype), wanted.lanes)


def llvm_name(vector: Any) -> str:
    """Its type, as the names of LLVM's functions spell it."""
    return f"v{vector.type.count}{vector.type.element.intrinsic_name}"


def _define(operations: list[Any], emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """`emit` takes the builder, the type of a lane, and two vectors."""

    def result_type(left: Any, right: Any) -> Vector | None:
        kind = _common_type(left, right)
        return Vector(types.boolean, kind.lanes) if kind and gives_mask else kind

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind: Any = _common_type(*signature.args)
        left = _as_vector(context, builder, args[0], signature.args[0], kind)
        right = _as_vector(context, builder, args[1], signature.args[1], kind)
        return emit(builder, kind.dtype, left, right)

    for operation in operations:
        type_callable(operation)(lambda _: result_type)
        for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(operation, *operands)(lower)


def _arithmetic(of_integers: str, of_floats: str, builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    return getattr(builder, of_floats if isinstance(dtype, types.Float) else of_integers)(left, right)


def _shift(instruction: str, builder: Any, dtype: Any, words: Any, by: Any) -> Any:
    """Zeros come in from either side, and a shift of the lane's width or more leaves none but those."""
    if _HAS_ONLY_AVX2 and llvm_name(words) == "v4i64":
        # The instruction does just that, but LLVM would keep the comparison.
        return call_llvm(builder, f"llvm.x86.avx2.{_AVX2_SHIFTS[instruction]}.q.256", words.type, words, by)
    width, zeros = (vector_of(by.type.element, [each] * by.type.count) for each in (dtype.bitwidth, 0))
    shifted = getattr(builder, instruction)(words, by)
    return builder.select(builder.icmp_unsigned("<", by, width), shifted, zeros)


def _comparison(symbol: str, builder: Any, dtype: Any, left: Any, right: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)


_EMITTERS: dict[str, Callable[..., Any]] = {
    "add": functools.partial(_arithmetic, "add", "fadd"),
    "sub": functools.partial(_arithmetic, "sub", "fsub"),
    "mul": functools.partial(_arithmetic, "mul", "fmul"),
    "truediv": lambda builder, _, left, right: builder.fdiv(left, right),
    "and": lambda builder, _, left, right: builder.and_(left, right),
    "or": lambda builder, _, left, right: builder.or_(left, right),
    "xor": lambda builder, _, left, right: builder.xor(left, right),
    "lshift": functools.partial(_shift, "shl"),
    "rshift": functools.partial(_shift, "lshr"),
}
for _name, _emit in _EMITTERS.items():
    _define([getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")], _emit)

for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define([getattr(operator, _name)], functools.partial(_comparison, _symbol), gives_mask=True)

type_callable(operator.invert)(lambda _: lambda mask: mask if isinstance(mask, Vector) else None)
lower_builtin(operator.invert, Vector)(lambda context, builder, signature, args: builder.not_(args[0]))


@intrinsic
def full(typing: Any, number: Any) -> Any:
    kind = Vector(types.unliteral(number))
    return kind(number), lambda context, builder, _, args: _as_vector(context, builder, args[0], number, kind)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Of two numbers, the first gives the lanes their type."""
    kind = _common_type(chosen, other) or Vector(types.unliteral(chosen), mask.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _as_vector(context, builder, args[1], chosen, kind)
        return builder.select(args[0], first, _as_vector(context, builder, args[2], other, kind))

    return kind(mask, chosen, other), emit


@helper
def low_product(left: Any, right: Any) -> Any:
    """Of the lower halves of 64-bit lanes. Few processors multiply whole ones in one step."""
    return (left & 0xFFFFFFFF) * (right & 0xFFFFFFFF)


@helper
def minimum(left: Any, right: Any) -> Any:
    return where(left < right, left, right)


@intrinsic
def bits_of(typing: Any, mask: Any) -> Any:
    """A bit for each lane of a mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), _I64)

    return types.uint64(mask), emit


@intrinsic
def count_bits_of(typing: Any, vector: Any) -> Any:
    """How many bits each lane has set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.ctpop.{llvm_name(args[0])}", args[0].type, args[0])

    return vector(vector), emit


@intrinsic
def viewed(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type and perhaps another number of them."""
    kind = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return kind(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(kind)
    )


def convert_lanes(context: Any, builder: Any, vector: Any, source: Any, target: Any) -> Any:
    wanted = ir.VectorType(context.get_value_type(target), vector.type.count)
    if wanted == vector.type:
        return vector
    if isinstance(target, types.Float):
        return builder.sitofp(vector, wanted)
    if isinstance(source, types.Float):
        return builder.fptosi(vector, wanted)
    if wanted.element.width < vector.type.element.width:
        return builder.trunc(vector, wanted)
    return (builder.sext if getattr(source, "signed", False) else builder.zext)(vector, wanted)


@intrinsic
def converted(typing: Any, vector: Any, dtype: Any) -> Any:
    """As `astype`, between integers, or between signed integers and floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert_lanes(context, builder, args[0], vector.dtype, dtype.dtype)

    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit

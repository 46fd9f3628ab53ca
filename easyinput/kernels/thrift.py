"""Thrift's compact protocol, as far as Parquet's page headers use it."""

from __future__ import annotations

from typing import Any

from easyinput.kernels.jit import brief_kernel, helper
from easyinput.kernels.machine import byte_at

ABSENT = -(2**63)
FIELDS = 9
"""Fields with this number or a higher one are passed over."""

_STOP = 0
_TRUE = 1
_FALSE = 2
_I16 = 4
_I64 = 6
_BINARY = 8
_STRUCT = 12
_DEEPEST = 4


@helper
def _varint(data: Any, at: int) -> tuple[int, int]:
    """A value and its end, which is past the data if it is broken or too long."""
    value = 0
    for index in range(min(len(data) - at, 9)):
        value |= (byte_at(data, at + index) & 127) << 7 * index
        if byte_at(data, at + index) < 128:
            return value, at + index + 1
    return 0, len(data) + 1


@brief_kernel
def read_struct(data: Any, out: Any) -> int:
    """Returns the struct's length, or -1. `out[0, n]` becomes its field n, and `out[n]` the fields of that.

    A field that is a struct is 1. Deeper ones, and bytes, are passed over.
    """
    out[:] = ABSENT
    # `outer` holds the field numbers of the structs that are open, a byte each.
    at = 0
    number = 0
    depth = 0
    outer = 0
    while at < len(data):
        mark = byte_at(data, at)
        at = at + 1
        if mark == _STOP:
            if depth == 0:
                return at
            number = outer & 255
            depth = depth - 1
            outer = outer >> 8
            continue
        number = number + (mark >> 4)
        kind = mark & 15
        value = int(mark & 15 != _FALSE)
        if _I16 <= kind <= _I64:
            zigzag, at = _varint(data, at)
            value = zigzag >> 1 ^ -(zigzag & 1)
        elif kind == _BINARY:
            length, at = _varint(data, at)
            at = at + min(length, len(data))
            value = ABSENT
        elif kind != _STRUCT and kind > _FALSE:
            return -1
        if mark < 16 or kind == _STOP or number > 255 or depth == _DEEPEST:
            return -1
        if number < FIELDS and outer < FIELDS:
            out[outer, number] = value
        if kind == _STRUCT:
            outer = outer << 8 | number
            number = 0
            depth += 1
    return -1

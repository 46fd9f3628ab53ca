"""Writing `tf.train.Example`s as TFRecords, one feature of all the records at a time."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.example import BYTES, FLOAT, INT
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import copy_bytes
from easyinput.kernels.spans import bounds
from easyinput.kernels.tfrecord import FOOTER_BYTES, HEADER_BYTES, checksum

_SIZED = 2


@helper
def _varint_size(value: int) -> int:
    size = 1
    rest = uint64(value) >> uint64(7)
    while rest:
        size = size + 1
        rest = rest >> uint64(7)
    return size


@helper
def _field_size(content: int) -> int:
    return 1 + _varint_size(content) + content


@helper
def _put_varint(out: Any, at: int, value: int) -> int:
    rest = uint64(value)
    while rest > uint64(127):
        out[at] = rest & uint64(127) | uint64(128)
        at = at + 1
        rest = rest >> uint64(7)
    out[at] = rest
    return at + 1


@helper
def _put_fixed(out: Any, at: int, value: int, size: int) -> int:
    for index in range(size):
        out[at + index] = value >> 8 * index & 255
    return at + size


@helper
def _open_field(out: Any, at: int, number: int, content: int) -> int:
    out[at] = number << 3 | _SIZED
    return _put_varint(out, at + 1, content)


@helper
def _put_bytes(out: Any, at: int, data: Any, start: int, stop: int) -> int:
    at = _open_field(out, at, 1, stop - start)
    copy_bytes(out, at, data, start, stop - start)
    return at + stop - start


@helper
def _values_size(kind: int, cells: Any) -> int:
    size = 0
    for cell in cells:
        start, stop = bounds(cell)
        size += 4 if kind == FLOAT else _varint_size(cell) if kind == INT else _field_size(stop - start)
    return size


@kernel
def add_feature(name: Any, kind: int, cells: Any, data: Any, splits: Any, ends: Any, out: Any) -> None:
    """Write a feature at each record's end, and move that end. With an empty `out`, only move it.

    A cell is an integer, the bits of a float32, or a span of `data`.
    """
    for record in range(len(ends)):
        values = cells[splits[record] : splits[record + 1]]
        content = _values_size(kind, values)
        is_packed = kind != BYTES and content > 0
        listed = _field_size(content) if is_packed else content
        entry = _field_size(len(name)) + _field_size(_field_size(listed))
        at = ends[record]
        ends[record] += _field_size(entry)
        if not len(out):
            continue
        at = _put_bytes(out, _open_field(out, at, 1, entry), name, 0, len(name))
        at = _open_field(out, _open_field(out, at, 2, _field_size(listed)), kind, listed)
        if is_packed:
            at = _open_field(out, at, 1, content)
        for cell in values:
            if kind == BYTES:
                start, stop = bounds(cell)
                at = _put_bytes(out, at, data, start, stop)
            else:
                at = _put_varint(out, at, cell) if kind == INT else _put_fixed(out, at, cell, 4)


@kernel
def lay_out(sizes: Any, starts: Any) -> int:
    """From the size of each record's features to their place in the file. Returns the file's size."""
    at = 0
    for record in range(len(sizes)):
        at += HEADER_BYTES + _field_size(sizes[record])
        starts[record] = at - sizes[record]
        at += FOOTER_BYTES
    return at


@kernel
def frame(sizes: Any, out: Any) -> None:
    """Write what surrounds each record's features."""
    at = 0
    for size in sizes:
        length = _field_size(size)
        _put_fixed(out, at, length, 8)
        start = _put_fixed(out, at + 8, int64(checksum(out, at, at + 8)), 4)
        _open_field(out, start, 1, size)
        at = _put_fixed(out, start + length, int64(checksum(out, start, start + length)), FOOTER_BYTES)

"""The protobuf wire format of `tf.train.Example` and `tf.train.SequenceExample`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint8, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import byte_at, load32, load64, lowest_bit
from easyinput.kernels.names import column_of, name_slot
from easyinput.kernels.spans import bounds, span
from easyinput.kernels.varints import LEAST_BULK, read_bulk

# What a cell holds. BYTES, FLOAT and INT are one value: a span, float32 bits, or the integer. With MANY
# added, the cell is the span of a list message; with STEPS, of a FeatureList.
ABSENT = 0
BYTES = 1
FLOAT = 2
INT = 3
MANY = 4
STEPS = 8
_BROKEN = -1
_VARINT = 0
_FIXED64 = 1
_SIZED = 2
_FIXED32 = 5
_FIRST = 1 << 3 | _SIZED
_SECOND = 2 << 3 | _SIZED
_EMPTY_FRAME = _SECOND | 4 << 8 | _SIZED << 16 | 2 << 24 | _FIRST << 32
_FRAME_LENGTHS = 1 << 8 | 1 << 24 | 1 << 40
# The most that is looked at of a usual entry.
_USUAL_BYTES = 160
_FOLDED_ROWS = 32


@rare
def _long_varint(data: Any, at: int, stop: int) -> tuple[int, int]:
    value = uint64(0)
    for index in range(min(stop - at, 10)):
        byte = byte_at(data, at + index)
        value |= uint64(byte & 127) << uint64(7 * index)
        if byte < 128:
            return int64(value), at + index + 1
    return 0, stop + 1


@helper
def _varint(data: Any, at: int, stop: int) -> tuple[int, int]:
    """A value and its end, which is past `stop` if it is broken."""
    if at + 8 <= len(data):
        word = load64(data, at)
        last_bits = ~word & uint64(0x80808080)
        if last_bits:
            word &= last_bits ^ (last_bits - uint64(1))
            value = word & uint64(0x7F) | (word & uint64(0x7F00)) >> uint64(1)
            value |= (word & uint64(0x7F0000)) >> uint64(2) | (word & uint64(0x7F000000)) >> uint64(3)
            return int64(value), at + 1 + (lowest_bit(last_bits) >> 3)
    return _long_varint(data, at, stop)


@rare
def _any_field(data: Any, at: int, stop: int) -> tuple[int, int, int]:
    tag, start = _long_varint(data, at, stop)
    wire = tag & 7
    end = stop + 1
    if wire == _SIZED:
        length, start = _long_varint(data, start, stop)
        end = start + length if 0 <= length <= stop else end
    elif wire == _VARINT:
        end = _long_varint(data, start, stop)[1]
    elif wire in (_FIXED32, _FIXED64):
        end = start + (4 if wire == _FIXED32 else 8)
    return (tag, start, end) if tag >= 8 and end <= stop else (_BROKEN, stop, stop)


@helper
def _field(data: Any, at: int, stop: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, or _BROKEN; and the bounds of its content."""
    if at + 2 <= stop:
        tag = byte_at(data, at)
        length = byte_at(data, at + 1)
        if tag & 0x87 == _SIZED and tag >= 8 and length < 128 and at + 2 + length <= stop:
            return tag, at + 2, at + 2 + length
    return _any_field(data, at, stop)


@rare
def _list_values(data: Any, at: int, stop: int, kind: int, out: Any, first: int) -> tuple[int, int]:
    """Count a list's values, or give _BROKEN; and its last value. They go to `out` while it has room."""
    count = 0
    value = 0
    while at < stop:
        tag, start, at = _field(data, at, stop)
        if tag == _BROKEN:
            return _BROKEN, 0
        unpacked = (kind == FLOAT and tag == 8 | _FIXED32) or (kind == INT and tag == 8 | _VARINT)
        if at - start >= LEAST_BULK and kind == INT and tag == _FIRST:
            bulk, start = read_bulk(data, start, at, out, first + count)
            count += bulk
        pending = (tag == _FIRST or unpacked) and (start < at or kind == BYTES)
        while pending:
            if kind == BYTES:
                value = span(start, at)
                start = at
            elif kind == INT:
                value, start = _varint(data, start, at)
            else:
                value = int64(load32(data, start)) if start + 4 <= at else 0
                start = start + 4
            if start > at:
                return _BROKEN, 0
            if first + count < len(out):
                out[first + count] = value
            count = count + 1
            pending = start < at
    return count, value


@rare
def _any_feature(data: Any, at: int, stop: int, nowhere: Any) -> tuple[int, int]:
    kind = ABSENT
    cell = 0
    while at < stop:
        tag, start, at = _field(data, at, stop)
        if tag == _BROKEN:
            return _BROKEN, 0
        if tag & 7 == _SIZED and tag >> 3 <= INT:
            count, value = _list_values(data, start, at, tag >> 3, nowhere, 0)
            # Protobuf would join two lists of one kind. No writer does that, and it must not lose values.
            if count == _BROKEN or kind & INT == tag >> 3:
                return _BROKEN, 0
            kind, cell = (tag >> 3 | MANY, span(start, at)) if count > 1 else (count * (tag >> 3), value)
    return kind, cell


@helper
def _feature(data: Any, start: int, stop: int, nowhere: Any) -> tuple[int, int]:
    """The kind and the cell of a Feature message."""
    size = stop - start
    if 4 < size < 128:
        # One short value, as writers lay it out: the list's tag and length, then the value's.
        head = int64(load32(data, start)) - ((size - 2) << 8 | _FIRST << 16 | (size - 4) << 24)
        if head == BYTES << 3 | _SIZED:
            return BYTES, span(start + 4, stop)
        if head == FLOAT << 3 | _SIZED and size == 8:
            return FLOAT, int64(load32(data, start + 4))
        if head == INT << 3 | _SIZED:
            value, end = _varint(data, start + 4, stop)
            if end == stop:
                return INT, value
    return _any_feature(data, start, stop, nowhere)


@rare
def _any_entry(data: Any, at: int, stop: int) -> tuple[int, int]:
    key = 0
    value = 0
    while at < stop:
        tag, start, at = _field(data, at, stop)
        if tag == _BROKEN or (tag == _SECOND and value):
            return _BROKEN, 0
        key = span(start, at) if tag == _FIRST else key
        value = span(start, at) if tag == _SECOND else value
    return key, value


@helper
def _entry(data: Any, start: int, stop: int) -> tuple[int, int]:
    """The spans of a map entry's key, or _BROKEN, and of its value."""
    if start + 4 <= stop and byte_at(data, start) == _FIRST:
        length = byte_at(data, start + 1)
        key_stop = start + 2 + length
        if length < 128 and key_stop + 2 <= stop and byte_at(data, key_stop) == _SECOND:
            size = byte_at(data, key_stop + 1)
            if size < 128 and key_stop + 2 + size == stop:
                return span(start + 2, key_stop), span(key_stop + 2, stop)
    return _any_entry(data, start, stop)


@helper
def _read_usual_entries(data: Any, at: int, stop: int, names: Any, slots: Any, cells: Any, kinds: Any) -> int:
    """Reads on while each entry has one short value, laid out as writers do. Returns where it ends."""
    last = min(stop, len(data) - _USUAL_BYTES)
    while 8 <= at < last:
        head = int64(load32(data, at))
        key_stop = at + 4 + (head >> 24 & 127)
        start = key_stop + 6
        end = at + 2 + (head >> 8 & 127)
        length = end - start
        # After the key come the tag and the length of the feature, of its list, and of the list's one value.
        frame = (int64(load64(data, key_stop)) & 0xFFFFFFFFFFFF) - length * _FRAME_LENGTHS - _EMPTY_FRAME
        if head & 0x80FF80FF != _FIRST | _FIRST << 16 or length <= 0 or end > stop:
            break
        if frame == BYTES << 19:
            cell = span(start, end)
        elif frame == INT << 19:
            cell, value_end = _varint(data, start, end)
            if value_end != end:
                break
        elif frame == FLOAT << 19 and length == 4:
            cell = int64(load32(data, start))
        else:
            break
        column = column_of(data, at + 4, key_stop, names, slots)
        if column >= 0:
            kinds[uint64(column)] = frame >> 19
            cells[uint64(column)] = cell
        at = end
    return at


@helper
def _read_map(
    data: Any, at: int, stop: int, of_steps: bool, names: Any, slots: Any, cells: Any, kinds: Any
) -> bool:
    while at < stop:
        if not of_steps:
            at = _read_usual_entries(data, at, stop, names, slots, cells, kinds)
            if at == stop:
                break
        tag, start, at = _field(data, at, stop)
        key, value = _entry(data, start, at) if tag == _FIRST else (min(tag, 0), 0)
        if key == _BROKEN:
            return False
        column = slots[name_slot(data, key, names, slots), 0]
        if column >= 0:
            value_start, value_stop = bounds(value)
            kind, cell = (STEPS, value) if of_steps else _feature(data, value_start, value_stop, cells[:0])
            if kind == _BROKEN:
                return False
            kinds[uint64(column)] = kind
            cells[uint64(column)] = cell
    return True


@kernel
def parse_examples(
    data: Any, payloads: Any, names: Any, slots: Any, cells: Any, kinds: Any, good: Any
) -> None:
    """Fill a row of `cells` and `kinds` for each record."""
    for row in range(len(payloads)):
        for column in range(cells.shape[1]):
            cells[row, column] = 0
            kinds[row, column] = ABSENT
        at, stop = bounds(payloads[row])
        whole = True
        while whole and at < stop:
            tag, start, at = _field(data, at, stop)
            whole = tag != _BROKEN
            if (tag == _FIRST) | (tag == _SECOND):
                whole = _read_map(data, start, at, tag == _SECOND, names, slots, cells[row], kinds[row])
        good[row] = whole


@kernel
def _fold_kinds(kinds: Any, out: Any) -> None:
    """Many rows at a time, so that even a few columns fill the vectors."""
    for at in range(len(out)):
        out[at] = 0
    for first in range(0, len(kinds), len(out)):
        part = kinds[first : first + len(out)]
        for at in range(len(part)):
            kind = part[at]
            one = uint8(kind == BYTES) << BYTES | uint8(kind == FLOAT) << FLOAT | uint8(kind == INT) << INT
            out[at] |= one | uint8(kind > INT) << MANY


def kinds_of_columns(kinds: np.ndarray) -> list[int]:
    """For each column a bit for each of BYTES, FLOAT and INT that it has, and that of MANY for any list."""
    folded = np.empty((_FOLDED_ROWS, kinds.shape[1]), np.uint8)
    if folded.size:
        _fold_kinds(kinds.ravel(), folded.ravel())
    return np.bitwise_or.reduce(folded).tolist()


@kernel
def expand_lists(data: Any, cells: Any, kinds: Any, values: Any, splits: Any) -> None:
    """Fill `splits`, and as much of `values` as there is: call it first with none, to learn the size."""
    splits[0] = 0
    for row in range(len(cells)):
        count = int64(kinds[row] != ABSENT)
        if kinds[row] & MANY:
            start, stop = bounds(cells[row])
            count = _list_values(data, start, stop, int64(kinds[row] & INT), values, splits[row])[0]
        elif count and splits[row] < len(values):
            values[splits[row]] = cells[row]
        splits[row + 1] = splits[row] + count


@kernel
def expand_steps(data: Any, cells: Any, kinds: Any, steps: Any, step_kinds: Any, splits: Any) -> int:
    """Turn FeatureLists into a cell for each step, in two calls as above. Returns a broken row, or -1."""
    count = splits[0] = 0
    for row in range(len(cells)):
        at, stop = bounds(cells[row]) if kinds[row] == STEPS else (0, 0)
        while at < stop:
            tag, start, at = _field(data, at, stop)
            kind, cell = _feature(data, start, at, steps[:0]) if tag == _FIRST else (min(tag, 0), 0)
            if kind == _BROKEN:
                return row
            if tag == _FIRST and count < len(steps):
                steps[count] = cell
                step_kinds[count] = kind
            count += tag == _FIRST
        splits[row + 1] = count
    return -1

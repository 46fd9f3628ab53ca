"""Parquet's common encodings (runs of small integers, texts after their lengths), and Arrow's nulls."""

from __future__ import annotations

from typing import Any

from numba import int64, uint32, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.lanes import EXPANDED, can_expand, put_bits, put_expanded, put_fields
from easyinput.kernels.machine import (
    VECTOR,
    byte_at,
    highest_bit,
    load32,
    load64,
    lowest_bit,
    without_lowest,
    word_at,
)
from easyinput.kernels.spans import span

SPARE = VECTOR


@helper
def _run_header(data: Any, at: int) -> tuple[int, int]:
    header = 0
    shift = 0
    while at < len(data) and shift < 35:
        byte = byte_at(data, at)
        at = at + 1
        header = header | (byte & 127) << shift
        shift = shift + 7
        if byte < 128:
            return header, at
    return 0, at


@helper
def _unpack(data: Any, at: int, bits: int, out: Any) -> None:
    """Values of `bits` bits each. The data holds them all."""
    mask = (uint64(1) << uint64(bits)) - uint64(1)
    whole = len(out) // 8
    # Eight values take `bits` bytes. The last few are too near the end for an unchecked load.
    groups = min(whole, max(len(data) - at - 8, 0) // max(bits, 1))
    for group in range(groups if bits < 16 else 0):
        low = load64(data, at + group * bits)
        high = load64(data, at + group * bits + (bits >> 1))
        put_fields(out, 8 * group, low, high >> uint64(4 * bits & 7), bits)
    for group in range(0 if bits < 16 else groups):
        for index in range(8):
            word = load64(data, at + group * bits + (index * bits >> 3))
            out[uint64(8 * group + index)] = word >> uint64(index * bits & 7) & mask
    for index in range(8 * groups, len(out)):
        out[index] = word_at(data, at + (index * bits >> 3)) >> uint64(index * bits & 7) & mask


@rare
def _decode_runs(data: Any, bits: int, out: Any) -> bool:
    """Fill `out` from the hybrid of repeats and bit-packed groups. False if the data runs short."""
    at = 0
    done = 0
    while done < len(out):
        header, at = _run_header(data, at)
        is_packed = header & 1
        run = out[done : done + (header >> 1) * (8 if is_packed else 1)]
        if header < 2 or at + ((len(run) if is_packed else 1) * bits + 7) // 8 > len(data):
            return False
        if is_packed:
            _unpack(data, at, bits, run)
        else:
            run[:] = word_at(data, at) & (uint64(1) << uint64(bits)) - uint64(1)
        at = at + ((header >> 1) * bits if is_packed else (bits + 7) // 8)
        done = done + len(run)
    return True


@helper
def _bit_run(data: Any, at: int, most: int) -> tuple[int, int, int, int]:
    """Of a run of single bits: 1 if it is packed, its length or 0 if it is broken, its start and its end."""
    header, start = _run_header(data, at)
    is_packed = header & 1
    length = min((header >> 1) << 3 * is_packed, most)
    is_broken = header < 2 or start + max((length + 7 >> 3) * is_packed, 1) > len(data)
    return is_packed, 0 if is_broken else length, start, start + max((header >> 1) * is_packed, 1)


@helper
def _decode_levels(data: Any, rows: int, out: Any) -> bool:
    """As `_decode_runs`, for single bits. Runs are short, so both kinds take one path with no branch."""
    at = 0
    done = 0
    while done < rows:
        is_packed, length, at, following = _bit_run(data, at, rows - done)
        if not length:
            return False
        for first in range(0, length, VECTOR):
            word = word_at(data, at + (first >> 3) * is_packed)
            put_bits(out, done + first, word if is_packed else uint64(0) - (word & uint64(1)))
        at = following
        done = done + length
    return True


@rare
def _mark_present(levels: Any, is_optional: bool, rows: int, present: Any) -> int:
    """Returns how many rows have a value, or -1 if the levels are broken. `present` has SPARE slots over."""
    if not is_optional:
        present[:rows] = 1
    elif not _decode_levels(levels, rows, present):
        return -1
    count = 0
    for at in range(rows):
        count += present[at]
    return count


@kernel
def number_rows(levels: Any, is_optional: bool, present: Any, out: Any) -> int:
    """Each row's place among those with a value, whose count is returned, and is the place of the others."""
    count = _mark_present(levels, is_optional, len(out), present)
    taken = 0
    for at in range(len(out)):
        out[at] = taken if present[at] else count
        taken += present[at]
    return count


@helper
def _highest(codes: Any) -> int:
    highest = uint32(0)
    for at in range(len(codes)):
        highest = max(highest, codes[at])
    return int64(highest)


@kernel
def decode_codes(
    levels: Any, is_optional: bool, content: Any, null: int, present: Any, codes: Any, out: Any
) -> bool:
    """Each row's place in a dictionary of `null` entries, or `null`.

    `present` and `codes` are room, with SPARE slots over.
    """
    count = _mark_present(levels, is_optional, len(out), present)
    if count < 0 or (count and (not len(content) or content[0] > 32)):
        return False
    if count == len(out):
        return not count or (_decode_runs(content[1:], int64(content[0]), out) and _highest(out) < null)
    if count and not _decode_runs(content[1:], int64(content[0]), codes[:count]):
        return False
    taken = uint64(0)
    done = 0
    while done + EXPANDED <= len(out) and can_expand():
        taken += uint64(put_expanded(out, done, present, codes, int64(taken), null))
        done += EXPANDED
    for at in range(uint64(done), uint64(len(out))):
        out[at] = null + (int64(codes[taken]) - null) * int64(present[at])
        taken += uint64(present[at])
    return count == 0 or _highest(codes[:count]) < null


@helper
def _put_zeros(data: Any, at: int, first: int, count: int, out: Any, found: int) -> int:
    """Notes where the zeros lie among `count` packed bits, which stand for the values from `first` on."""
    for done in range(0, count, 64):
        zeros = ~word_at(data, at + (done >> 3)) & ~uint64(0) >> uint64(64 - min(count - done, 64))
        while zeros:
            out[uint64(found)] = first + done + lowest_bit(zeros)
            found += 1
            zeros = without_lowest(zeros)
    return found


@kernel
def row_starts(repeats: Any, count: int, out: Any) -> int:
    """Notes which of a page's `count` values start a row. Returns their number, or -1 for broken levels."""
    rows = 0
    at = 0
    done = 0
    while done < count:
        is_packed, length, at, following = _bit_run(repeats, at, count - done)
        if not length:
            return -1
        if is_packed:
            rows = _put_zeros(repeats, at, done, length, out, rows)
        elif byte_at(repeats, at) & 1 == 0:
            for index in range(length):
                out[uint64(rows + index)] = done + index
            rows += length
        at = following
        done = done + length
    return rows


@kernel
def list_starts(levels: Any, item_level: int, null_level: int, room: Any, starts: Any) -> int:
    """Makes the `row_starts` count items, which an empty list is not. The last becomes their number.

    `room` has a slot for each value. Returns that number, or -1 if the levels are broken or an item is null.
    """
    rows = len(starts) - 1
    starts[rows] = len(room)
    header, at = _run_header(levels, 0)
    if not header & 1 and header >> 1 >= len(room) and at < len(levels) and byte_at(levels, at) == item_level:
        return len(room)
    if not _decode_runs(levels, highest_bit(uint64(item_level)) + 1, room):
        return -1
    others = 0
    null_items = 0
    for at in range(len(room)):
        others += room[at] != item_level
        null_items += (room[at] != item_level) & (room[at] >= null_level)
    empty_lists = 0
    for row in range(rows):
        is_empty = room[uint64(starts[row])] != item_level
        starts[row] -= empty_lists
        empty_lists += is_empty
    starts[rows] -= empty_lists
    return starts[rows] if empty_lists == others and not null_items else -1


@kernel
def decode_item_codes(content: Any, entries: int, out: Any) -> bool:
    """As `decode_codes`, for values that are never null."""
    if not len(content) or content[0] > 32 or not _decode_runs(content[1:], int64(content[0]), out):
        return not len(out)
    return not len(out) or _highest(out) < entries


@kernel
def clear_nulls(values: Any, validity: Any, offset: int, out: Any, missing: Any) -> None:
    """Arrow leaves the slot of a null undefined. `validity` has a bit for each value, from `offset` on."""
    for at in range(len(values)):
        missing[at] = not byte_at(validity, offset + at >> 3) >> (offset + at & 7) & 1
    for at in range(len(values)):
        out[at] = 0 if missing[at] else values[at]


@kernel
def plain_spans(data: Any, first: int, out: Any) -> bool:
    """Of texts that each follow their length, from the byte `first` on."""
    at = first
    for index in range(len(out)):
        if at + 4 > len(data):
            return False
        start = at + 4
        at = start + int64(load32(data, at))
        out[index] = span(start, at)
    return at <= len(data)

"""Parquet's two encodings of text (runs of small integers, values after their lengths), and Arrow's nulls."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import byte_at, load32, load64
from easyinput.kernels.spans import span


@helper
def _word(data: Any, at: int) -> Any:
    if at + 8 <= len(data):
        return load64(data, at)
    word = uint64(0)
    for place in range(len(data) - 1, at - 1, -1):
        word = word << uint64(8) | uint64(byte_at(data, place))
    return word


@helper
def _run_header(data: Any, at: int) -> tuple[int, int]:
    header, shift = 0, 0
    while at < len(data) and shift < 35:
        byte, at = byte_at(data, at), at + 1
        header, shift = header | (byte & 127) << shift, shift + 7
        if byte < 128:
            return header, at
    return 0, at


@rare
def _decode_runs(data: Any, bits: int, out: Any) -> bool:
    """Fill `out` from the hybrid of repeats and bit-packed groups. False if the data runs short."""
    at, done, mask = 0, 0, (uint64(1) << uint64(bits)) - uint64(1)
    while done < len(out):
        header, at = _run_header(data, at)
        is_packed = header & 1
        run = out[done : done + (header >> 1) * (8 if is_packed else 1)]
        if header < 2 or at + ((len(run) if is_packed else 1) * bits + 7) // 8 > len(data):
            return False
        if is_packed:
            for index in range(len(run)):
                run[index] = _word(data, at + (index * bits >> 3)) >> uint64(index * bits & 7) & mask
        else:
            run[:] = _word(data, at) & mask
        at, done = at + ((header >> 1) * bits if is_packed else (bits + 7) // 8), done + len(run)
    return True


@kernel
def mark_present(levels: Any, is_optional: bool, present: Any) -> int:
    """Returns how many rows have a value, or -1 if the levels are broken."""
    present[:] = 1
    if is_optional and not _decode_runs(levels, 1, present):
        return -1
    count = 0
    for at in range(len(present)):
        count += present[at]
    return count


@kernel
def decode_codes(content: Any, present: Any, null: int, codes: Any, out: Any) -> bool:
    """Each row's place in a dictionary of `null` entries, or `null`. `codes` is room for the present ones."""
    found, highest = codes[: len(codes) - 1], -1
    if len(found):
        if not len(content) or content[0] > 32 or not _decode_runs(content[1:], int64(content[0]), found):
            return False
        for at in range(len(found)):
            highest = max(highest, int64(found[at]))
    _spread(present, codes, null, out)
    return highest < null


@kernel
def spread_spans(present: Any, spans: Any, out: Any) -> None:
    _spread(present, spans, 0, out)


@kernel
def clear_nulls(values: Any, validity: Any, offset: int, out: Any, missing: Any) -> None:
    """Arrow leaves the slot of a null undefined. `validity` has a bit for each value, from `offset` on."""
    for at in range(len(values)):
        missing[at] = not byte_at(validity, offset + at >> 3) >> (offset + at & 7) & 1
    for at in range(len(values)):
        out[at] = 0 if missing[at] else values[at]


@helper
def _spread(present: Any, values: Any, filler: int, out: Any) -> None:
    """Put the values where `present` is 1. `values` has one spare slot, so that no branch is needed."""
    taken = uint64(0)
    for at in range(len(present)):
        out[at] = filler + (int64(values[taken]) - filler) * int64(present[at])
        taken += uint64(present[at])


@kernel
def plain_spans(data: Any, out: Any) -> bool:
    at = 0
    for index in range(len(out)):
        if at + 4 > len(data):
            return False
        start = at + 4
        at = start + int64(load32(data, at))
        out[index] = span(start, at)
    return at <= len(data)

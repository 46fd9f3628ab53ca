"""The two encodings of text in Parquet pages: runs of small integers, and values after their lengths."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel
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


@kernel
def decode_runs(data: Any, bits: int, out: Any) -> bool:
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
def spread(present: Any, values: Any, filler: int, out: Any) -> None:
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

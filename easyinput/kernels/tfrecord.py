"""TFRecord framing: a length, its checksum, the payload, and its checksum."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import (
    CRC32C_POLYNOMIAL,
    VECTOR,
    byte_at,
    crc32c_word,
    load32,
    load64,
    lowest_bit,
    matches,
    prefetch,
    without_lowest,
)
from easyinput.kernels.spans import span

HEADER_BYTES = 12
FOOTER_BYTES = 4

# Why a walk over records ended.
REACHED_LIMIT = 0
CUT_SHORT = 1
BAD_HEADER = 2
BAD_CHECKSUM = 3

_ALL_32 = 0xFFFFFFFF
_BYTES_AHEAD = 4096


@helper
def checksum(data: Any, start: int, stop: int) -> Any:
    crc = uint64(_ALL_32)
    at = start
    while at + 8 <= stop:
        crc = crc32c_word(crc, load64(data, at))
        at = at + 8
    if at < stop and at + 8 <= len(data):
        # Zeros before a message leave a zero state as it is, so the last bytes go in as one word.
        bits = uint64(8 * (stop - at))
        crc = crc32c_word(uint64(0), (load64(data, at) ^ crc) << (uint64(64) - bits)) ^ crc >> bits
        at = stop
    for place in range(at, stop):
        crc ^= uint64(byte_at(data, place))
        for _ in range(8):
            crc = crc >> uint64(1) ^ (crc & uint64(1)) * uint64(CRC32C_POLYNOMIAL)
    crc ^= uint64(_ALL_32)
    return ((crc >> uint64(15) | crc << uint64(17)) + uint64(0xA282EAD8)) & uint64(_ALL_32)


@helper
def _is_header(data: Any, at: int) -> bool:
    return load64(data, at) < uint64(1 << 48) and checksum(data, at, at + 8) == load32(data, at + 8)


@kernel
def find_header(data: Any, start: int, limit: int) -> int:
    """The first place before `limit` where a length matches its checksum, or -1."""
    stop = min(limit, len(data) - HEADER_BYTES + 1)
    for first in range(start, stop, VECTOR):
        # The top two bytes of a length are zero.
        places = matches(data, first + 6, stop + 6, 0) & matches(data, first + 7, stop + 7, 0)
        while places:
            if _is_header(data, first + lowest_bit(places)):
                return first + lowest_bit(places)
            places = without_lowest(places)
    return -1


@kernel
def walk(data: Any, start: int, limit: int, verifies: bool, payloads: Any) -> tuple[int, int, int]:
    """Note the payloads of the records that start before `limit`. Returns (count, end, why it ended)."""
    count = 0
    at = start
    while at < limit:
        if at + HEADER_BYTES > len(data):
            return count, at, CUT_SHORT
        if not _is_header(data, at):
            return count, at, BAD_HEADER
        stop = at + HEADER_BYTES + int64(load64(data, at))
        if stop + FOOTER_BYTES > len(data):
            return count, at, CUT_SHORT
        # Each header tells where the next is, so waiting for them in turn would take most of the time.
        for later in range(at, min(stop + FOOTER_BYTES, at + _BYTES_AHEAD), VECTOR):
            prefetch(int64(data.ctypes.data) + later + _BYTES_AHEAD)
        if verifies and checksum(data, at + HEADER_BYTES, stop) != load32(data, stop):
            return count, at, BAD_CHECKSUM
        payloads[count] = span(at + HEADER_BYTES, stop)
        count = count + 1
        at = stop + FOOTER_BYTES
    return count, at, REACHED_LIMIT


@kernel
def is_intact(data: Any) -> bool:
    """Whether the last four bytes are the checksum of the others."""
    return checksum(data, 0, len(data) - FOOTER_BYTES) == load32(data, len(data) - FOOTER_BYTES)

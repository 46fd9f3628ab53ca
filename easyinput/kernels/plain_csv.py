"""Most CSV has no quotes and no short rows, and can be cut in one pass with few branches."""

from __future__ import annotations

from typing import Any

from numba import int64, uint64

from easyinput.kernels.cutting import PIECE_BYTES, put_places, put_spans_between
from easyinput.kernels.jit import brief_kernel, helper, kernel
from easyinput.kernels.machine import VECTOR, byte_at, count_bits, matches, prefetch
from easyinput.kernels.spans import bounds, span
from easyinput.kernels.survey import is_low_or_high

_LF, _CR, _QUOTE = b'\n\r"'

NOT_PLAIN = -1


@helper
def _has_lone_return(data: Any, base: int, returns: Any, line_ends: Any) -> bool:
    """Whether one of those among the next 64 bytes is not the start of a CRLF."""
    is_line_end_next = base + VECTOR < len(data) and byte_at(data, base + VECTOR) == _LF
    return returns & ~(line_ends >> uint64(1) | uint64(is_line_end_next) << uint64(VECTOR - 1)) != 0


@helper
def _find_ends(data: Any, first: int, separator: int, origin: int, places: Any) -> tuple[int, int, bool]:
    """Lists where the cells of one piece end, after a first place of 0, which stands for `origin`.

    Returns their number or NOT_PLAIN, the number of line ends, and whether some byte needs a survey.
    """
    places[0] = 0
    found = 1
    lines = 0
    has_odd_bytes = False
    stop = len(data)
    for base in range(first, min(first + PIECE_BYTES, stop), VECTOR):
        prefetch(int64(data.ctypes.data) + base + PIECE_BYTES)
        line_ends = matches(data, base, stop, _LF)
        ends = line_ends | matches(data, base, stop, separator)
        odd = is_low_or_high(data, base, _QUOTE) & ~ends
        if odd:
            returns = matches(data, base, stop, _CR)
            has_odd_bytes |= odd != returns
            if matches(data, base, stop, _QUOTE) != 0 or _has_lone_return(data, base, returns, line_ends):
                return NOT_PLAIN, 0, True
        if ends:
            lines += count_bits(line_ends)
            found = put_places(places, found, base - origin, ends)
    if first + PIECE_BYTES >= stop and byte_at(data, stop - 1) != _LF:
        places[found] = stop - origin
        return found, lines + 1, has_odd_bytes
    return found - 1, lines, has_odd_bytes


@helper
def _note_rows(data: Any, cells: Any, width: int, first: int, stop: int, records: Any) -> bool:
    """Whether those rows each end at a line end, and are not all empty. Each loses the CR of a CRLF."""
    for row in range(first, stop):
        last = uint64((row + 1) * width - 1)
        start = bounds(cells[uint64(row * width)])[0]
        last_start, end = bounds(cells[last])
        if end < len(data) and byte_at(data, end) != _LF:
            return False
        end -= end > last_start and byte_at(data, end - 1) == _CR
        if end - start < width:
            return False
        cells[last] = span(last_start, end)
        records[uint64(row)] = span(start, end)
    return True


@brief_kernel
def without_outer_breaks(data: Any) -> tuple[int, int]:
    """Where the first line starts and the last ends. A split may start or stop inside a CRLF."""
    start = 0
    stop = len(data)
    while start < stop and byte_at(data, start) in (_CR, _LF):
        start += 1
    while start < stop and byte_at(data, stop - 1) in (_CR, _LF):
        stop -= 1
    return start, stop


@kernel
def tokenize_plain(
    data: Any, start: int, separator: int, width: int, places: Any, cells: Any, records: Any
) -> tuple[int, bool]:
    """As `tokenize`, if every line is a row of `width` cells, not all empty, and `cells` has room for them.

    It begins at `start`. Returns the number of rows or NOT_PLAIN, and whether there may be spaces or bytes
    above 127.
    """
    count = 0
    rows = 0
    last_end = start - 1
    has_odd_bytes = False
    for first in range(start, len(data), PIECE_BYTES):
        found, lines, is_odd = _find_ends(data, first, separator, last_end, places)
        if found == NOT_PLAIN or count + found > len(cells):
            return NOT_PLAIN, True
        put_spans_between(places, found, last_end, cells, count)
        count += found
        last_end += places[found]
        has_odd_bytes |= is_odd
        # With as many line ends as rows, if each row ends at one, no row holds another.
        if count // width != rows + lines or not _note_rows(data, cells, width, rows, rows + lines, records):
            return NOT_PLAIN, True
        rows += lines
    return rows if count == rows * width else NOT_PLAIN, has_odd_bytes

"""Finding the records and cells of delimited text. CR, LF and CRLF all end a line."""

from __future__ import annotations

from typing import Any

from numba import uint64

from easyinput.kernels.cutting import put_spans
from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.machine import VECTOR, byte_at, count_bits, lowest_bit, matches
from easyinput.kernels.spans import holds_at, span, stripped

# These stand in for the width of a record whose quotes are broken.
UNCLOSED_QUOTE = -1
TEXT_AFTER_QUOTE = -2

# The first three are the values of `DatasetConfig.Quoting`.
RFC4180 = 0
NONE = 1
BACKSLASH = 2
# As RFC 4180, but every line is a record, and a quote that encloses no cell within its line is data.
WITHIN_LINES = 3

_LF, _CR, _QUOTE, _SPACE, _BACKSLASH = b'\n\r" \\'
_CTRL_Z = 0x1A


@helper
def _is_break(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@helper
def _find(data: Any, start: int, stop: int, one: int, two: int, three: int) -> int:
    for base in range(start, stop, VECTOR):
        bits = matches(data, base, stop, one) | matches(data, base, stop, two)
        bits |= matches(data, base, stop, three)
        if bits:
            return base + lowest_bit(bits)
    return stop


@helper
def _line_end(data: Any, start: int, stop: int) -> int:
    return _find(data, start, stop, _LF, _CR, _CR)


@helper
def _ends_cell(data: Any, at: int, stop: int, separator: Any) -> bool:
    return at == stop or _is_break(byte_at(data, at)) or holds_at(data, at, stop, separator)


@helper
def _past_spaces(data: Any, at: int, stop: int, separator: Any) -> int:
    while at < stop and byte_at(data, at) == _SPACE and byte_at(separator, 0) != _SPACE:
        at += 1
    return at


@helper
def _is_escape(data: Any, at: int, stop: int, quoting: int) -> bool:
    """Whether a byte of a quoted cell only says that the next one is data."""
    if at + 1 >= stop:
        return False
    byte = byte_at(data, at)
    following = byte_at(data, at + 1)
    if quoting == BACKSLASH:
        return byte == _BACKSLASH and (following == _QUOTE) | (following == _BACKSLASH)
    return byte == _QUOTE and following == _QUOTE


@helper
def _closing_quote(data: Any, start: int, stop: int, quoting: int) -> tuple[int, bool]:
    """Where a quoted cell closes, or `stop`; and whether it holds escapes."""
    escape = _BACKSLASH if quoting == BACKSLASH else _QUOTE
    has_escapes = False
    at = start
    while True:
        at = _find(data, at, stop, _QUOTE, escape, escape)
        if _is_escape(data, at, stop, quoting):
            has_escapes = True
            at += 2
        elif at == stop or byte_at(data, at) == _QUOTE:
            return at, has_escapes
        else:
            at += 1


@helper
def _unescaped(data: Any, start: int, stop: int, quoting: int, spare: int) -> int:
    """Copy a cell without its escapes to its own place in the buffer's spare half."""
    at = start
    end = spare + start
    while at < stop:
        at += _is_escape(data, at, stop, quoting)
        data[end] = byte_at(data, at)
        at += 1
        end += 1
    return span(spare + start, end)


@rare
def _record(
    data: Any,
    start: int,
    stop: int,
    separator: Any,
    trim: bool,
    quoting: int,
    cells: Any,
    first: int,
    room: int,
) -> tuple[int, int]:
    """Read any record, keep its first `room` cells, and return its width and its end.

    A record with broken quotes ends with its first line, so that it takes no good line with it.
    """
    limit = _line_end(data, start, stop) if quoting == WITHIN_LINES else stop
    at = start
    width = 0
    while True:
        opening = _past_spaces(data, at, stop, separator) if trim else at
        is_quoted = quoting != NONE and opening < stop and byte_at(data, opening) == _QUOTE
        cell = 0
        if is_quoted:
            closing, has_escapes = _closing_quote(data, opening + 1, limit, quoting)
            end = _past_spaces(data, closing + 1, stop, separator) if trim else closing + 1
            if closing < limit and _ends_cell(data, end, stop, separator):
                cell = span(opening + 1, closing)
                if has_escapes and width < room:
                    cell = _unescaped(data, opening + 1, closing, quoting, stop)
                at = end
            elif quoting == WITHIN_LINES:
                is_quoted = False
            else:
                return UNCLOSED_QUOTE if closing == stop else TEXT_AFTER_QUOTE, _line_end(data, start, stop)
        if not is_quoted:
            cell_start = at
            at = _find(data, at, stop, _LF, _CR, byte_at(separator, 0))
            while not _ends_cell(data, at, stop, separator):
                at = _find(data, at + 1, stop, _LF, _CR, byte_at(separator, 0))
            cell = span(cell_start, at)
        if width < room:
            cells[first + width] = cell
        width += 1
        if at == stop or _is_break(byte_at(data, at)):
            return width, at
        at += len(separator)


@helper
def _plain_record(
    data: Any, start: int, stop: int, separator: int, quoting: int, cells: Any, first: int, room: int
) -> tuple[int, int]:
    """As `_record`, 64 bytes at a time. Gives a width of 0 if there are quotes or too many cells."""
    cell_start = start
    slot = first
    for base in range(start, stop, VECTOR):
        breaks = matches(data, base, stop, _LF) | matches(data, base, stop, _CR)
        in_record = ~breaks & (breaks - uint64(1))
        bits = matches(data, base, stop, separator) & in_record
        has_quotes = quoting != NONE and matches(data, base, stop, _QUOTE) & in_record != 0
        if has_quotes or slot + count_bits(bits) >= first + room:
            return 0, start
        slot, cell_start = put_spans(cells, slot, cell_start, base, bits)
        if breaks:
            stop = base + lowest_bit(breaks)
            break
    cells[uint64(slot)] = span(cell_start, stop)
    return slot + 1 - first, stop


@helper
def _is_filler(data: Any, start: int, end: int, width: int, separator: Any, columns: int, keep: bool) -> bool:
    if width > 1:
        return not keep and end - start == (width - 1) * len(separator)
    text_start, text_stop = stripped(data, start, end)
    # DOS programs end a file with Ctrl-Z.
    is_end_mark = text_stop - text_start == 1 and byte_at(data, text_start) == _CTRL_Z
    return columns > 1 and (text_start == text_stop or is_end_mark)


@kernel
def tokenize(
    data: Any,
    stop: int,
    separator: Any,
    trim: bool,
    quoting: int,
    keep_separator_rows: bool,
    columns: int,
    cells: Any,
    records: Any,
    widths: Any,
) -> int:
    """Note each record's span and width, and the cells of those with the right width. Returns their number.

    Where there are quotes, `data` must be twice `stop` long. Reading ends early if `records` fills up.
    """
    count = 0
    first = 0
    at = 0
    while at < stop and count < len(records):
        if _is_break(byte_at(data, at)):
            at += 1
            continue
        width = 0
        end = at
        if len(separator) == 1:
            width, end = _plain_record(data, at, stop, byte_at(separator, 0), quoting, cells, first, columns)
        if width == 0:
            width, end = _record(data, at, stop, separator, trim, quoting, cells, first, columns)
        if not _is_filler(data, at, end, width, separator, columns, keep_separator_rows):
            records[count] = span(at, end)
            widths[count] = width
            count += 1
            first += columns if width == columns else 0
        at = end
    return count


@kernel
def record_starts(data: Any, separator: Any, trim: bool, quoting: int, no_cells: Any, starts: Any) -> int:
    """Note where each record starts, up to one that the end of `data` may have cut.

    Returns their number, or 0 if `starts` has no room for them.
    """
    count = 0
    at = 0
    stop = len(data)
    while count < len(starts):
        starts[count] = at
        count += 1
        end = _find(data, at, stop, _LF, _CR, _QUOTE)
        if end < stop and byte_at(data, end) == _QUOTE:
            width, end = _record(data, at, stop, separator, trim, quoting, no_cells, 0, 0)
            if width == UNCLOSED_QUOTE:
                return count
        if end == stop:
            return count
        at = end + 1
    return 0


@kernel
def count_lines(data: Any, after_cr: bool) -> int:
    """The number of line ends. `after_cr` says that the byte before `data` was a CR."""
    count = 0
    carry = uint64(after_cr)
    for base in range(0, len(data), VECTOR):
        returns = matches(data, base, len(data), _CR)
        count += count_bits(returns | matches(data, base, len(data), _LF) & ~(returns << uint64(1) | carry))
        carry = returns >> uint64(63)
    return count


@kernel
def line_end(data: Any, start: int) -> int:
    return _line_end(data, start, len(data))

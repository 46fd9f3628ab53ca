"""Many whole Parquet column chunks in one call, since in Python each small one costs more than its values.

A chunk is taken if one table holds its values: a dictionary, or the only page of a flat column.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from easyinput.kernels.jit import helper, kernel, rare
from easyinput.kernels.levels import to_single_bits
from easyinput.kernels.machine import copy_bytes
from easyinput.kernels.page_headers import CODED, PLAIN, Header, level_ends, read_header
from easyinput.kernels.parquet import (
    decode_codes,
    decode_item_codes,
    list_starts,
    number_rows,
    plain_spans,
    row_starts,
)

GIVEN = ("start", "stop", "value_count", "value_level", "null_level", "is_list", "is_compressed", "width")
"""What the caller knows of a chunk. `width` is the bytes of a number, and 0 for text."""
FOUND = (
    *("is_taken", "entries", "table_bytes", "largest_page", "code_count"),
    *("content_at", "table_at", "spans_at", "codes_at", "splits_at"),
)
"""What is worked out for it: its sizes, and where its parts start in the arrays that all chunks share."""
CHUNK = np.dtype([(name, np.int64) for name in (*GIVEN, *FOUND)])
PAGE_COLUMNS = 6
"""A page's body as start and stop, its checksum, where its compressed part starts, and that part's content
as start and stop. The last two are equal if nothing is compressed."""
_BODY, _BODY_END, _CHECKSUM, _COMPRESSED, _CONTENT, _CONTENT_END = range(PAGE_COLUMNS)

_MOST_CONTENT_BYTES = 128 << 20


@helper
def _header_at(stored: Any, at: int, chunk: Any, fields: Any) -> Header:
    return read_header(stored[at : chunk.stop], fields, chunk.value_level > 0, chunk.is_list != 0)


@helper
def _content_bytes(header: Header, chunk: Any) -> int:
    return header.full_bytes - header.bare_bytes if header.is_compressed and chunk.is_compressed else 0


@helper
def _fits(header: Header, chunk: Any, is_first: bool, unread: int) -> bool:
    if not is_first:
        return header.encoding == CODED and header.values <= unread
    is_only_page = header.encoding == PLAIN and header.values == unread and not chunk.is_list
    return (header.is_dictionary and 4 * header.values <= header.full_bytes) or is_only_page


@rare
def _list_pages(stored: Any, chunk: Any, fields: Any, pages: Any) -> int:
    """Returns how many pages the chunk has, or 0 if it is not taken."""
    at = chunk.start
    used = chunk.content_at
    unread = chunk.value_count
    for index in range(len(pages)):
        header = _header_at(stored, at, chunk, fields)
        body = at + header.length
        at = body + header.stored_bytes
        if not header.length or at > chunk.stop or not _fits(header, chunk, index == 0, unread):
            return 0
        if not index:
            chunk.entries = header.values
            chunk.table_bytes = max(header.full_bytes, header.stored_bytes)
        page = pages[index]
        page[_BODY] = body
        page[_BODY_END] = at
        page[_CHECKSUM] = header.checksum
        page[_COMPRESSED] = body + header.bare_bytes
        page[_CONTENT] = used
        used = page[_CONTENT_END] = used + _content_bytes(header, chunk)
        if used > _MOST_CONTENT_BYTES or chunk.table_bytes > _MOST_CONTENT_BYTES:
            return 0
        if not header.is_dictionary:
            unread -= header.values
            chunk.largest_page = max(chunk.largest_page, header.values)
            if not unread:
                return index + 1
    return 0


@kernel
def find_pages(stored: Any, chunks: Any, fields: Any, pages: Any) -> int:
    """Lists the pages of the chunks that are taken, for as long as there is room. Returns their number."""
    count = 0
    for index in range(len(chunks)):
        chunk = chunks[index]
        chunk.content_at = pages[count - 1, _CONTENT_END] if count else 0
        found = _list_pages(stored, chunk, fields, pages[count:])
        chunk.is_taken = found > 0
        count += found
    return count


@helper
def _put_table(values: Any, chunk: Any, tables: Any, spans: Any) -> bool:
    """The `entries` plain values, and after them a 0 or an empty text for null."""
    size = chunk.entries * chunk.width if chunk.width else len(values)
    if size > len(values):
        return False
    copy_bytes(tables, chunk.table_at, values, 0, size)
    tables[chunk.table_at + size : chunk.table_at + size + chunk.width] = 0
    if chunk.width:
        return True
    spans[chunk.spans_at + chunk.entries] = 0
    filled = tables[: chunk.table_at + size]
    return plain_spans(filled, chunk.table_at, spans[chunk.spans_at : chunk.spans_at + chunk.entries])


@helper
def _put_lists(parts: Any, size: int, chunk: Any, room: Any, codes: Any, splits: Any) -> int:
    """One page's lists, into what is left of `splits`. Returns how many start in it, or -1."""
    repeats, levels, values = parts
    _, _, numbers, starts = room
    rows = row_starts(repeats, size, starts)
    if not 0 <= rows < len(splits):
        return -1
    count = list_starts(levels, chunk.value_level, chunk.null_level, numbers[:size], starts[: rows + 1])
    first = chunk.codes_at + chunk.code_count
    if count < 0 or not decode_item_codes(values, chunk.entries, codes[first : first + count]):
        return -1
    for row in range(rows + 1):
        splits[row] = chunk.code_count + starts[row]
    chunk.code_count += count
    return rows


@helper
def _put_rows(parts: Any, header: Header, chunk: Any, room: Any, codes: Any) -> int:
    """One page of a flat column. Returns its rows, or -1."""
    _, levels, values = parts
    present, bits, numbers, _ = room
    if chunk.value_level > 1:
        if len(levels) > len(bits):
            return -1
        levels = bits[: to_single_bits(levels, chunk.value_level, bits)]
    first = chunk.codes_at + chunk.code_count
    out = codes[first : first + header.values]
    chunk.code_count += header.values
    if header.encoding == PLAIN:
        chunk.entries = number_rows(levels, chunk.value_level > 0, present, out)
        return header.values if chunk.entries >= 0 else -1
    is_read = decode_codes(levels, chunk.value_level > 0, values, chunk.entries, present, numbers, out)
    return header.values if is_read else -1


@helper
def _parts(header: Header, chunk: Any, body: Any, content: Any) -> tuple[Any, Any, Any]:
    """A page's repetition levels, definition levels and values."""
    if header.is_version_2 or header.is_dictionary:
        return body[: header.repeat_bytes], body[header.repeat_bytes : header.bare_bytes], content
    repeats_end, levels_end = level_ends(content, chunk.value_level > 0, chunk.is_list != 0)
    return content[4:repeats_end], content[repeats_end + 4 : levels_end], content[levels_end:]


@rare
def _decode_chunk(stored: Any, content: Any, chunk: Any, rows: int, fields: Any, room: Any, out: Any) -> bool:
    tables, spans, codes, all_splits = out
    splits = all_splits[chunk.splits_at : chunk.splits_at + rows + 1]
    at = chunk.start
    used = chunk.content_at
    unread = chunk.value_count
    done = 0
    while unread:
        header = _header_at(stored, at, chunk, fields)
        body = stored[at + header.length : at + header.length + header.stored_bytes]
        at += header.length + header.stored_bytes
        size = _content_bytes(header, chunk)
        is_stored = not (header.is_compressed and chunk.is_compressed)
        parts = _parts(
            header, chunk, body, body[header.bare_bytes :] if is_stored else content[used : used + size]
        )
        used += size
        if not header.is_dictionary:
            unread -= header.values
            if chunk.is_list:
                found = _put_lists(parts, header.values, chunk, room, codes, splits[done:])
            else:
                found = _put_rows(parts, header, chunk, room, codes)
            if found < 0:
                return False
            done += found
        if header.encoding == PLAIN and not _put_table(parts[2], chunk, tables, spans):
            return False
    return done == rows and not (chunk.is_list and splits[0])


@kernel
def decode_chunks(
    stored: Any, content: Any, chunks: Any, rows: int, fields: Any, room: Any, out: Any
) -> None:
    """Fills in each chunk's table, codes and row splits. One with anything unusual is no longer taken.

    `room` is for the largest page: two arrays of bytes, one of uint32 and one of int64.
    """
    for index in range(len(chunks)):
        chunk = chunks[index]
        chunk.is_taken = _decode_chunk(stored, content, chunk, rows, fields, room, out)

"""The column chunks of a small row group, decoded all at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from easyinput import buffers
from easyinput.columns import splits_of
from easyinput.formats.parquet.chunks import ColumnChunk
from easyinput.formats.parquet.codecs import decompress_into
from easyinput.formats.parquet.pages import verify
from easyinput.formats.parquet.values import Lists
from easyinput.kernels import whole_chunks as kernels
from easyinput.kernels.parquet import SPARE
from easyinput.kernels.thrift import FIELDS

# Room in the list of pages. Chunks that find none left are read page by page.
_PAGES_PER_CHUNK = 4
_VALUES_PER_PAGE = 512
_PLACE = ["is_taken", "entries", "table_at", "spans_at", "codes_at", "code_count", "splits_at"]


class WholeChunk:
    """Gives the rows of a column chunk that has been decoded already, as a `ChunkReader` would."""

    def __init__(self, values: Any) -> None:
        self._values = values
        self._taken = 0

    def take(self, rows: int) -> Any:
        self._taken += rows
        if rows == len(self._values):
            return self._values
        return self._values[self._taken - rows : self._taken]


def decode_whole(stored: np.ndarray, offset: int, chunks: Sequence[ColumnChunk], rows: int) -> list[Any]:
    """Each chunk's values, or None if it must be read page by page.

    Args:
        chunks: all with one compression.
        stored: the bytes of the file from `offset` on, as far as the chunks reach.
    """
    unknown = (0,) * len(kernels.FOUND)
    found = np.array([_given(chunk, offset, len(stored)) + unknown for chunk in chunks], kernels.CHUNK)
    fields = np.empty((FIELDS, FIELDS), np.int64)
    most_pages = _PAGES_PER_CHUNK * len(chunks) + found["value_count"].sum() // _VALUES_PER_PAGE
    pages = np.empty((most_pages, kernels.PAGE_COLUMNS), np.int64)
    pages = pages[: kernels.find_pages(stored, found, fields, pages)]
    results: list[Any] = [None] * len(chunks)
    if not len(pages):
        return results
    indices = np.flatnonzero(found["is_taken"])
    taken = found[indices]
    content = _decompressed(stored, pages, chunks[0].compression)
    out = _allocate(taken, rows)
    largest = int(taken["largest_page"].max()) + SPARE
    room = tuple(np.empty(largest, dtype) for dtype in (np.uint8, np.uint8, np.uint32, np.int64))
    kernels.decode_chunks(stored, content, taken, rows, fields, room, out)
    for index, place in zip(indices.tolist(), taken[_PLACE].tolist(), strict=True):
        results[index] = _values(chunks[index], place, rows, out)
    return results


def _given(chunk: ColumnChunk, offset: int, size: int) -> tuple[int, ...]:
    leaf = chunk.leaf
    return (
        chunk.start - offset,
        min(chunk.stop - offset, size),
        chunk.value_count,
        leaf.value_level,
        leaf.value_level - leaf.null_levels,
        leaf.is_list,
        chunk.compression != "UNCOMPRESSED",
        leaf.value_type.width,
    )


def _decompressed(stored: np.ndarray, pages: np.ndarray, compression: str) -> np.ndarray:
    content = buffers.empty(int(pages[-1, -1]), np.uint8)
    source = stored.data
    target = content.data
    for start, stop, checksum, compressed, first, last in pages.tolist():
        verify(source[start:stop], checksum)
        if first < last:
            decompress_into(compression, source[compressed:stop], target[first:last])
    return content


def _allocate(chunks: np.ndarray, rows: int) -> tuple[np.ndarray, ...]:
    """The arrays that all chunks share. Each chunk learns where its parts start."""
    # Aligned, and with a slot for null.
    table_bytes = (chunks["table_bytes"] // 8 + 2) * 8
    parts = {
        "table_at": (table_bytes, np.uint8),
        "spans_at": ((chunks["entries"] + 1) * (chunks["width"] == 0), np.int64),
        "codes_at": (chunks["value_count"], np.uint32),
        "splits_at": ((rows + 1) * chunks["is_list"], np.int64),
    }
    arrays = []
    for name, (sizes, dtype) in parts.items():
        starts = splits_of(sizes)
        chunks[name] = starts[:-1]
        arrays.append(buffers.empty(int(starts[-1]), dtype))
    return tuple(arrays)


def _values(chunk: ColumnChunk, place: tuple[int, ...], rows: int, out: Sequence[np.ndarray]) -> Any:
    is_taken, entries, table_at, spans_at, codes_at, code_count, splits_at = place
    if not is_taken:
        return None
    tables, spans, codes, splits = out
    kind = chunk.leaf.value_type
    table = kind.table_over(tables, table_at, spans[spans_at:], entries)
    values = kind.coded(table, codes[codes_at : codes_at + code_count])
    return Lists(values, splits[splits_at : splits_at + rows + 1]) if chunk.leaf.is_list else values

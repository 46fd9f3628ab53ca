"""Columns of text and numbers, and lists of those, read from their pages.

Arrow takes 10 to 30 ns a value for these, since it copies or rehashes every one. Only the common encodings
are read here. Anything unexpected raises UnusualPageError, and Arrow then reads or refuses the column.
"""

from __future__ import annotations

import bisect
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from easyinput import buffers
from easyinput.formats.parquet.codecs import CODECS
from easyinput.formats.parquet.pages import Page, Pages, extent_of, require
from easyinput.formats.parquet.values import Lists, Numbers, Texts, ValueType
from easyinput.kernels import parquet as kernels
from easyinput.kernels.levels import to_single_bits
from easyinput.kernels.page_headers import PLAIN
from easyinput.reading.files import DataFile

_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_ROWS_AT_ONCE = 1 << 16
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_VALUE_TYPES: dict[tuple[str, str], ValueType] = {
    **{("BYTE_ARRAY", name): Texts() for name in ("string", "binary", "large_string", "large_binary")},
    **{("INT32", name): Numbers(np.dtype("<i4")) for name in ("int8", "int16", "int32")},
    ("INT64", "int64"): Numbers(np.dtype("<i8")),
    ("FLOAT", "float"): Numbers(np.dtype("<f4")),
    ("DOUBLE", "double"): Numbers(np.dtype("<f8")),
}


@dataclass(frozen=True)
class Leaf:
    """What a file's schema says of a column that is read here."""

    value_type: ValueType
    is_list: bool
    value_level: int
    """The definition level of a value that is not null."""
    null_levels: int
    """In a list, how many levels below that stand for a null item."""

    @classmethod
    def of(cls, kind: pa.DataType, column: pq.ColumnSchema) -> Leaf | None:
        """None for a column that is left to Arrow."""
        is_list = isinstance(kind, _LIST_TYPES)
        null_levels = int(is_list and kind.value_field.nullable)
        kind = kind.value_type if is_list else kind
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        value_type = _VALUE_TYPES.get((column.physical_type, str(kind)))
        if value_type is None or column.max_repetition_level != is_list:
            return None
        return cls(value_type, is_list, column.max_definition_level, null_levels)

    def can_read(self, chunk: pq.ColumnChunkMetaData) -> bool:
        return chunk.compression in CODECS and _ENCODINGS.issuperset(chunk.encodings)


class _PageStart(NamedTuple):
    """A data page, by what comes before it in its chunk."""

    rows: int
    values: int
    offset: int


class ColumnChunk:
    """One column of one row group, with what its readers share when several start at different rows."""

    def __init__(self, file: DataFile, leaf: Leaf, metadata: pq.ColumnChunkMetaData) -> None:
        self.leaf = leaf
        self.value_count: int = metadata.num_values
        self._file = file
        self.start, self.stop = extent_of(metadata)
        self.compression: str = metadata.compression
        self._lock = threading.Lock()
        self._page_starts: list[_PageStart] = []
        self._dictionary: Callable[[], Any] = lambda: None
        self.entries = 0

    def reader(self, stored: np.ndarray | None = None) -> ChunkReader:
        """`stored` is the chunk's bytes, if they have been read already."""
        leaf = self.leaf
        extent = self.start, self.stop
        source = Pages(self._file, extent, self.compression, leaf.value_level > 0, leaf.is_list, stored)
        return (ListReader if leaf.is_list else FlatReader)(self, source)

    def read_dictionary(self, page: Page) -> Any:
        dictionary = self.leaf.value_type.table(page.content, page.size)
        self.entries = page.size
        self._dictionary = weakref.ref(dictionary)
        return dictionary

    def page_of(self, row: int, source: Pages) -> tuple[_PageStart, Any]:
        """The page in which a row starts, and the dictionary. `source` must stand at the chunk's start."""
        with self._lock:
            start = source.offset
            has_dictionary = source.skip() is None
            starts = self._page_starts
            if not starts:
                starts.append(_PageStart(0, 0, source.offset if has_dictionary else start))
            dictionary = self._dictionary()
            if has_dictionary and dictionary is None:
                source.offset = start
                dictionary = self.read_dictionary(source.next())
            while starts[-1].rows <= row and starts[-1].values < self.value_count:
                starts.append(self._page_after(starts[-1], source))
            return starts[bisect.bisect(starts, row, key=lambda each: each.rows) - 1], dictionary

    def _page_after(self, start: _PageStart, source: Pages) -> _PageStart:
        source.offset = start.offset
        if self.leaf.is_list:
            page = source.next()
            values = page.size
            rows = len(_row_starts(page)) - 1
        else:
            values = source.skip() or 0
            rows = values
        return _PageStart(start.rows + rows, start.values + values, source.offset)


class ChunkReader:
    """Gives the rows of a column chunk in order."""

    def __init__(self, chunk: ColumnChunk, source: Pages) -> None:
        self._pages = source
        self._chunk = chunk
        self._type = chunk.leaf.value_type
        self._unread = chunk.value_count
        self._dictionary: Any = None
        self._ready: deque[Any] = deque()
        """Values that have been decoded and not yet taken."""

    def seek(self, row: int) -> None:
        """Before the first `take`, passes over that many rows."""
        start, self._dictionary = self._chunk.page_of(row, self._pages)
        self._pages.offset = start.offset
        self._unread -= start.values
        if row > start.rows:
            self.take(row - start.rows)

    def take(self, rows: int) -> Any:
        raise NotImplementedError

    def _next_page(self) -> Page:
        page = self._pages.next()
        if page.is_dictionary:
            require(self._dictionary is None)
            self._dictionary = self._chunk.read_dictionary(page)
            page = self._pages.next()
        require(not page.is_dictionary and page.size <= self._unread)
        require(page.encoding == PLAIN or self._dictionary is not None)
        self._unread -= page.size
        return page

    def _take_ready(self, count: int) -> Any:
        parts: list[Any] = []
        while count or not parts:
            part = self._ready.popleft()
            if len(part) > count:
                self._ready.appendleft(part[count:])
                part = part[:count]
            parts.append(part)
            count -= len(part)
        return parts[0] if len(parts) == 1 else self._type.joined(parts)


class FlatReader(ChunkReader):
    """A column with one value or a null in each row."""

    _ready_rows = 0

    def take(self, rows: int) -> Any:
        coded: list[Page] = []
        # Coded pages are decoded well ahead and into one array, since each part of a column has a fixed cost.
        while self._ready_rows < rows or (coded and self._unread and self._ready_rows < _ROWS_AT_ONCE):
            page = self._next_page()
            self._ready_rows += page.size
            if page.encoding == PLAIN:
                self._add_coded(coded)
                coded = []
                self._add_plain(page)
            else:
                coded.append(page)
        self._add_coded(coded)
        self._ready_rows -= rows
        return self._take_ready(rows)

    def _next_page(self) -> Page:
        page = super()._next_page()
        level = self._chunk.leaf.value_level
        if level < 2:
            return page
        # A struct's member is null if it is so itself, or if any struct above it is.
        levels = np.empty(len(page.levels), np.uint8)
        return page._replace(levels=levels[: to_single_bits(page.levels, level, levels)])

    def _add_plain(self, page: Page) -> None:
        codes = np.empty(page.size, np.uint32)
        room = np.empty(page.size + kernels.SPARE, np.uint8)
        count = kernels.number_rows(page.levels, self._chunk.leaf.value_level > 0, room, codes)
        self._ready.append(self._type.coded(self._type.table(page.content, count), codes))

    def _add_coded(self, coded: Sequence[Page]) -> None:
        if not coded:
            return
        sizes = [page.size for page in coded]
        codes = buffers.empty(sum(sizes), np.uint32)
        room = np.empty(max(sizes) + kernels.SPARE, np.uint8), np.empty(max(sizes) + kernels.SPARE, np.uint32)
        is_optional = self._chunk.leaf.value_level > 0
        done = 0
        for page in coded:
            out = codes[done : done + page.size]
            done += page.size
            require(
                kernels.decode_codes(page.levels, is_optional, page.content, self._chunk.entries, *room, out)
            )
        self._ready.append(self._type.coded(self._dictionary, codes))


class ListReader(ChunkReader):
    """A column with a list in each row. A list may go on from one page to the next."""

    def __init__(self, chunk: ColumnChunk, source: Pages) -> None:
        super().__init__(chunk, source)
        self._splits = np.zeros(1, np.int64)
        """Where each row that has begun starts among the ready items, and last their number."""
        self._has_sought = False

    def seek(self, row: int) -> None:
        self._has_sought = True
        super().seek(row)

    def take(self, rows: int) -> Lists:
        # Only the start of the next row, or the chunk's end, tells that the last one is whole.
        while self._unread and len(self._splits) <= rows + 1:
            self._add(self._next_page())
        splits = self._splits
        require(len(splits) > rows and (self._has_sought or not splits[0]))
        if splits[0]:
            self._take_ready(int(splits[0]))
        self._splits = splits[rows:] - splits[rows]
        count = int(splits[rows] - splits[0])
        items = self._take_ready(count) if self._ready else self._type.plain(np.empty(0, np.uint8), 0)
        return Lists(items, splits[: rows + 1] - splits[0])

    def _add(self, page: Page) -> None:
        leaf = self._chunk.leaf
        starts = _row_starts(page)
        levels = buffers.empty(page.size, np.uint32)
        null_level = leaf.value_level - leaf.null_levels
        count = kernels.list_starts(page.levels, leaf.value_level, null_level, levels, starts)
        require(count >= 0)
        self._splits = np.concatenate([self._splits[:-1], starts + self._splits[-1]])
        if page.encoding == PLAIN:
            self._ready.append(self._type.plain(page.content, count))
        else:
            codes = levels[:count]
            require(kernels.decode_item_codes(page.content, self._chunk.entries, codes))
            self._ready.append(self._type.coded(self._dictionary, codes))


def _row_starts(page: Page) -> np.ndarray:
    """The values that start a row in a page of lists, and one slot more."""
    starts = np.empty(page.size + 1, np.int64)
    rows = kernels.row_starts(page.repeats, page.size, starts)
    require(rows >= 0)
    return starts[: rows + 1]

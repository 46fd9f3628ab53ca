"""Flat columns of text and numbers, read from their pages as codes into the file's own dictionary.

Arrow takes 10 to 30 ns a value for these, since it copies or rehashes every one. Only the common encodings
are read here. Anything unexpected raises UnusualPageError, and Arrow then reads or refuses the column.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from easyinput import buffers
from easyinput.columns import CodedText, Column, Dictionary, Text, concat_values
from easyinput.decode.source import Raw
from easyinput.formats.parquet import pages
from easyinput.formats.parquet.pages import Page, Pages, UnusualPageError, require
from easyinput.kernels import parquet as kernels
from easyinput.kernels.matrices import looked_up
from easyinput.reading.files import DataFile

_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_ROWS_AT_ONCE = 1 << 16
_TEXTS = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
_NUMBERS = {
    ("INT32", pa.int32()): "<i4",
    ("INT64", pa.int64()): "<i8",
    ("FLOAT", pa.float32()): "<f4",
    ("DOUBLE", pa.float64()): "<f8",
}


@dataclass(frozen=True)
class CodedNumbers:
    """Numbers as positions in a table, whose last entry is 0 and stands for null."""

    table: np.ndarray
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> CodedNumbers:
        return CodedNumbers(self.table, self.codes[rows])

    def tolist(self) -> list[Any]:
        return [None if code == len(self.table) - 1 else self.table[code].item() for code in self.codes]


def side_by_side(columns: Sequence[CodedNumbers]) -> Raw:
    """`[rows, columns]`, for columns of one type."""
    tables = [column.table for column in columns]
    missing = buffers.empty((len(columns[0]), len(columns)), bool)
    return Raw(Column(looked_up(tables, [column.codes for column in columns], missing)), missing)


def open_chunk(
    file: DataFile, kind: pa.DataType, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData
) -> ColumnChunk | None:
    """A reader of the chunk's pages, or None for a column that is left to Arrow."""
    if (
        column.max_repetition_level
        or chunk.compression not in pages.CODECS
        or set(chunk.encodings) - _ENCODINGS
    ):
        return None
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if column.physical_type == "BYTE_ARRAY" and kind in _TEXTS:
        return _TextChunk(file, column, chunk)
    dtype = next((dtype for types, dtype in _NUMBERS.items() if types == (column.physical_type, kind)), None)
    return _NumberChunk(file, column, chunk, np.dtype(dtype)) if dtype else None


class ColumnChunk(ABC):
    """One column of one row group, read in order."""

    def __init__(self, file: DataFile, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData) -> None:
        self._is_optional = column.max_definition_level > 0
        self._unread = chunk.num_values
        self.pages = Pages(file, chunk, self._is_optional)
        self._held: Page | None = None
        self._dictionary: Any = None
        self._entries = 0
        self._rest: Any = ()

    def take(self, rows: int) -> Any:
        parts = []
        try:
            while rows:
                page = self._rest if len(self._rest) else self._next_values()
                if len(page) <= rows:
                    part = page
                    self._rest = ()
                else:
                    part = page[:rows]
                    self._rest = page[rows:]
                parts.append(part)
                rows -= len(part)
        except (LookupError, TypeError, ValueError, OSError) as error:
            raise UnusualPageError from error
        return parts[0] if len(parts) == 1 else self._joined(parts)

    def _next_values(self) -> Any:
        """Several coded pages at once, since each part of a column has a fixed cost."""
        coded: list[Page] = []
        rows = 0
        while not coded or (self._unread and rows < _ROWS_AT_ONCE):
            page = self._held or self._next_page()
            self._held = None
            if page.encoding == pages.PLAIN:
                if not coded:
                    return self._plain_values(page)
                self._held = page
                break
            coded.append(page)
            rows += page.size
        return self._coded_values(coded, rows)

    def _next_page(self) -> Page:
        page = self.pages.next()
        if page.is_dictionary:
            require(self._dictionary is None and page.encoding in (pages.PLAIN, pages.PLAIN_DICTIONARY))
            self._dictionary = self._table(page.content, page.size)
            self._entries = page.size
            page = self.pages.next()
        require(not page.is_dictionary and 0 <= page.size <= self._unread)
        self._unread -= page.size
        return page

    def _plain_values(self, page: Page) -> Any:
        codes = np.empty(page.size, np.uint32)
        room = np.empty(page.size + kernels.SPARE, np.uint8)
        count = kernels.number_rows(page.levels, self._is_optional, room, codes)
        return self._coded(self._table(page.content, count), codes)

    def _coded_values(self, coded: Sequence[Page], rows: int) -> Any:
        require(self._dictionary is not None)
        longest = max(page.size for page in coded)
        codes = buffers.empty(rows, np.uint32)
        done = 0
        room = np.empty(longest + kernels.SPARE, np.uint8), np.empty(longest + kernels.SPARE, np.uint32)
        for page in coded:
            out = codes[done : done + page.size]
            done += page.size
            require(page.encoding in (pages.PLAIN_DICTIONARY, pages.RLE_DICTIONARY))
            require(
                kernels.decode_codes(page.levels, self._is_optional, page.content, self._entries, *room, out)
            )
        return self._coded(self._dictionary, codes)

    @abstractmethod
    def _table(self, content: np.ndarray, count: int) -> Any:
        """`count` plainly stored values, and one more for null."""

    @abstractmethod
    def _coded(self, table: Any, codes: np.ndarray) -> Any: ...

    @abstractmethod
    def _joined(self, parts: Sequence[Any]) -> Any: ...


class _TextChunk(ColumnChunk):
    """A column chunk of strings or bytes."""

    def _table(self, content: np.ndarray, count: int) -> Dictionary:
        require(0 <= 4 * count <= len(content))
        spans = np.empty(count + 1, np.int64)
        spans[-1] = 0
        require(kernels.plain_spans(content, spans[:-1]))
        return Dictionary(Text(content, spans))

    def _coded(self, table: Dictionary, codes: np.ndarray) -> Text:
        return CodedText([table], [codes]) if table is self._dictionary else table.entries[codes]

    def _joined(self, parts: Sequence[Any]) -> Text:
        if all(isinstance(part, CodedText) for part in parts):
            return CodedText([self._dictionary], [np.concatenate([part.codes[0] for part in parts])])
        return concat_values(parts)


class _NumberChunk(ColumnChunk):
    """A column chunk of 32-bit or 64-bit numbers."""

    def __init__(
        self, file: DataFile, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData, dtype: np.dtype
    ) -> None:
        super().__init__(file, column, chunk)
        self._dtype = dtype

    def _table(self, content: np.ndarray, count: int) -> np.ndarray:
        require(0 <= count * self._dtype.itemsize <= len(content))
        table = np.empty(count + 1, np.int64 if self._dtype.kind == "i" else self._dtype)
        table[:-1] = np.frombuffer(content, self._dtype, count)
        table[-1] = 0
        return table

    def _coded(self, table: np.ndarray, codes: np.ndarray) -> CodedNumbers:
        return CodedNumbers(table, codes)

    def _joined(self, parts: Sequence[CodedNumbers]) -> CodedNumbers:
        if all(part.table is parts[0].table for part in parts):
            return CodedNumbers(parts[0].table, np.concatenate([part.codes for part in parts]))
        table = np.concatenate([*(part.table[part.codes] for part in parts), parts[0].table[-1:]])
        codes = np.arange(len(table) - 1, dtype=np.uint32)
        codes[np.concatenate([part.codes == len(part.table) - 1 for part in parts])] = len(codes)
        return CodedNumbers(table, codes)

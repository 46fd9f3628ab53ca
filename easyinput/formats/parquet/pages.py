"""The pages of one Parquet column chunk: verified, decompressed and cut into their parts."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from easyinput.formats.parquet.codecs import CODECS
from easyinput.kernels.page_headers import Header, level_ends, read_header
from easyinput.kernels.thrift import ABSENT, FIELDS
from easyinput.reading.files import DataFile

READ_BYTES = 256 << 10
_LONGEST_HEADER = 16 << 10
_NOTHING = np.empty(0, np.uint8)


class UnusualPageError(Exception):
    """A page that our own reader does not take. Arrow then reads or refuses the column."""


def require(condition: object) -> None:
    if not condition:
        raise UnusualPageError


class Page(NamedTuple):
    """One decompressed page of a column chunk."""

    is_dictionary: bool
    size: int
    """In values, nulls included."""
    encoding: int
    levels: np.ndarray
    """The bytes that mark nulls and empty lists."""
    content: np.ndarray
    repeats: np.ndarray
    """The bytes that mark where lists start."""


def verify(body: memoryview, checksum: int) -> None:
    require(checksum == ABSENT or zlib.crc32(body) == checksum % 2**32)


def extent_of(chunk: pq.ColumnChunkMetaData) -> tuple[int, int]:
    """Where a chunk starts and ends in its file."""
    start = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)
    return start, start + chunk.total_compressed_size


def starts_compressed(file: DataFile, chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether the chunk's first page says that it is stored in another size than its own."""
    start, stop = extent_of(chunk)
    fields = np.empty((FIELDS, FIELDS), np.int64)
    header = read_header(file.read(start, min(start + _LONGEST_HEADER, stop)), fields, False, False)
    return bool(min(header.stored_bytes, header.full_bytes) >= 0 and header.stored_bytes != header.full_bytes)


class Pages:
    """The pages of one column chunk, in order. The column may be a list, but no list of lists.

    Args:
        stored: the chunk's bytes, if they have been read already.
    """

    def __init__(
        self,
        file: DataFile,
        extent: tuple[int, int],
        compression: str,
        has_levels: bool,
        is_list: bool,
        stored: np.ndarray | None = None,
    ) -> None:
        self._file = file
        self._has_levels = has_levels
        self._is_list = is_list
        self._decompressed = CODECS[compression]
        self.offset = extent[0]
        """Where the next page starts in the file. It may be set to where another one does."""
        self._stop = extent[1]
        self._buffered = _NOTHING if stored is None else stored
        self._buffered_at = self.offset
        self._fields = np.empty((FIELDS, FIELDS), np.int64)

    def next(self) -> Page:
        header = self._header()
        body = self._body(header)
        content = body[header.bare_bytes :]
        if header.is_compressed:
            content = self._decompressed(content, header.full_bytes - header.bare_bytes)
        if header.is_dictionary or header.is_version_2:
            repeats = body[: header.repeat_bytes]
            levels = body[header.repeat_bytes : header.bare_bytes]
        else:
            repeats_end, levels_end = level_ends(content, self._has_levels, self._is_list)
            repeats = content[4:repeats_end]
            levels = content[repeats_end + 4 : levels_end]
            content = content[levels_end:]
        return Page(header.is_dictionary, header.values, header.encoding, levels, content, repeats)

    def skip(self) -> int | None:
        """Passes over a page by its header alone, and gives its size in values. None for a dictionary."""
        header = self._header(read_ahead=0)
        self.offset += header.stored_bytes
        return None if header.is_dictionary else header.values

    def _header(self, read_ahead: int = READ_BYTES) -> Header:
        start = self._bytes(_LONGEST_HEADER, read_ahead)
        header: Header = read_header(start, self._fields, self._has_levels, self._is_list)
        require(header.length)
        self.offset += header.length
        return header

    def _body(self, header: Header) -> np.ndarray:
        # With the next page's header, which would otherwise be read twice.
        body = self._bytes(header.stored_bytes, max(header.stored_bytes + _LONGEST_HEADER, READ_BYTES))
        self.offset += len(body)
        if self.offset >= self._stop:
            self._buffered = _NOTHING
        require(len(body) == header.stored_bytes)
        verify(body.data, header.checksum)
        return body

    def _bytes(self, count: int, read_ahead: int) -> np.ndarray:
        start = self.offset
        stop = min(start + count, self._stop)
        if start < self._buffered_at or stop > self._buffered_at + len(self._buffered):
            self._buffered_at = start
            self._buffered = self._file.read(start, min(start + max(count, read_ahead), self._stop))
        return self._buffered[start - self._buffered_at : stop - self._buffered_at]

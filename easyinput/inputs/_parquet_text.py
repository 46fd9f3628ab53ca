"""Flat text columns, read from their pages as codes into the file's own dictionary.

Arrow takes about 30 ns a value for these, since it copies or rehashes every one. Only the common encodings
are read here. Anything unexpected raises UnusualPageError, and Arrow then reads or refuses the column.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from easyinput.columns import CodedText, Dictionary, Text, concat_values
from easyinput.kernels import parquet as kernels
from easyinput.reading.files import DataFile

_CODECS = {"UNCOMPRESSED": None, "SNAPPY": "snappy", "GZIP": "gzip", "ZSTD": "zstd", "BROTLI": "brotli"}
_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_PLAIN, _PLAIN_DICTIONARY, _RLE, _RLE_DICTIONARY = 0, 2, 3, 8
_READ_BYTES, _LONGEST_HEADER, _LARGEST_PAGE = 256 << 10, 16 << 10, 256 << 20

# The numbers of PageHeader's fields, and of those of the headers inside it.
_SIZE, _STORED_SIZE, _CHECKSUM, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 4, 5, 7, 8
_COUNT, _ENCODING, _LEVEL_ENCODING = 1, 2, 3
_V2_ENCODING, _V2_LEVEL_BYTES, _V2_IS_COMPRESSED = 4, 5, 7
# Thrift's compact types.
_STOP, _TRUE, _FALSE, _I16, _I64, _BINARY, _STRUCT = 0, 1, 2, 4, 6, 8, 12


class UnusualPageError(Exception):
    pass


def is_plain_text(kind: pa.DataType, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
    is_flat = column.physical_type == "BYTE_ARRAY" and not column.max_repetition_level
    return is_text and is_flat and chunk.compression in _CODECS and set(chunk.encodings) <= _ENCODINGS


class TextChunk:
    """One column of one row group, read in order."""

    def __init__(self, file: DataFile, column: pq.ColumnSchema, chunk: pq.ColumnChunkMetaData) -> None:
        self._file, self._is_optional, self._rows = file, column.max_definition_level > 0, chunk.num_values
        self._codec = _CODECS[chunk.compression]
        self._at = min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0)
        self._stop = self._at + chunk.total_compressed_size
        self._buffered, self._buffered_at = np.empty(0, np.uint8), 0
        self._dictionary = Dictionary(Text.of([b""]))
        self._rest = Text.of([])

    def take(self, rows: int) -> Text:
        parts = []
        try:
            while rows:
                page = self._rest if len(self._rest) else self._next_page()
                parts.append(page[:rows])
                self._rest, rows = page[rows:], rows - len(parts[-1])
        except (LookupError, TypeError, ValueError, OSError, RecursionError) as error:
            raise UnusualPageError from error
        if len(parts) == 1:
            return parts[0]
        if all(isinstance(part, CodedText) for part in parts):
            return CodedText([self._dictionary], np.concatenate([part.codes for part in parts]))  # type: ignore[attr-defined]
        return concat_values(parts)

    def _next_page(self) -> Text:
        header, stored = self._next_stored()
        if page := header.get(_DICTIONARY):
            _require(len(self._dictionary.entries) == 1 and page[_ENCODING] in (_PLAIN, _PLAIN_DICTIONARY))
            self._dictionary = Dictionary(_plain(self._inflated(stored, header[_SIZE]), page[_COUNT]))
            header, stored = self._next_stored()
        return self._values(*self._page_parts(header, stored))

    def _next_stored(self) -> tuple[dict[int, Any], np.ndarray]:
        header, length = _struct(self._bytes(_LONGEST_HEADER).data, 0)
        self._at += length
        stored = self._bytes(header[_STORED_SIZE])
        self._at += len(stored)
        _require(len(stored) == header[_STORED_SIZE] and 0 <= header[_SIZE] <= _LARGEST_PAGE)
        _require(_CHECKSUM not in header or zlib.crc32(stored.data) == header[_CHECKSUM] % 2**32)
        return header, stored

    def _bytes(self, count: int) -> np.ndarray:
        stop = min(self._at + count, self._stop)
        if stop > self._buffered_at + len(self._buffered):
            self._buffered_at = self._at
            self._buffered = self._file.read(self._at, min(self._at + max(count, _READ_BYTES), self._stop))
        return self._buffered[self._at - self._buffered_at : stop - self._buffered_at]

    def _inflated(self, stored: np.ndarray, size: int) -> np.ndarray:
        if not self._codec:
            return stored
        # Arrow's own allocator keeps what each thread has freed, which doubles the memory in use.
        content = pa.decompress(stored.data, size, self._codec, memory_pool=pa.system_memory_pool())
        return np.frombuffer(content, np.uint8)

    def _page_parts(
        self, header: dict[int, Any], stored: np.ndarray
    ) -> tuple[int, int, np.ndarray, np.ndarray]:
        """The number of rows, the encoding, the bytes that mark nulls, and those of the values."""
        if page := header.get(_DATA_V2):
            levels, values = stored[: page[_V2_LEVEL_BYTES]], stored[page[_V2_LEVEL_BYTES] :]
            if page.get(_V2_IS_COMPRESSED, True):
                values = self._inflated(values, header[_SIZE] - len(levels))
            return page[_COUNT], page[_V2_ENCODING], levels, values
        page, content = header[_DATA], self._inflated(stored, header[_SIZE])
        _require(not self._is_optional or page[_LEVEL_ENCODING] == _RLE)
        end = 4 + int.from_bytes(content[:4].tobytes(), "little") if self._is_optional else 0
        return page[_COUNT], page[_ENCODING], content[4:end], content[end:]

    def _values(self, rows: int, encoding: int, levels: np.ndarray, content: np.ndarray) -> Text:
        _require(0 <= rows <= self._rows)
        present = np.empty(rows, np.uint8)
        count = kernels.mark_present(levels, self._is_optional, present)
        _require(count >= 0)
        if encoding == _PLAIN:
            text, spans = _plain(content, count), np.empty(rows, np.int64)
            kernels.spread_spans(present, text.spans, spans)
            return Text(text.data, spans)
        _require(encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY))
        room, codes = np.empty(count + 1, np.uint32), np.empty(rows, np.uint32)
        _require(kernels.decode_codes(content, present, len(self._dictionary.entries) - 1, room, codes))
        return CodedText([self._dictionary], codes)


def _require(condition: object) -> None:
    if not condition:
        raise UnusualPageError


def _plain(content: np.ndarray, count: int) -> Text:
    """With one more, empty text at the end, which stands for null."""
    _require(0 <= 4 * count <= len(content))
    spans = np.zeros(count + 1, np.int64)
    _require(kernels.plain_spans(content, spans[:-1]))
    return Text(content, spans)


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := data[at]) > 127:
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _struct(data: memoryview, at: int) -> tuple[dict[int, Any], int]:
    """A Thrift struct of the few types that page headers hold, by field number; and where it ends."""
    fields: dict[int, Any] = {}
    number = 0
    while (mark := data[at]) != _STOP:
        _require(mark >> 4)
        number, kind, at = number + (mark >> 4), mark & 15, at + 1
        if _I16 <= kind <= _I64:
            zigzag, at = _varint(data, at)
            fields[number] = zigzag >> 1 ^ -(zigzag & 1)
        elif kind == _BINARY:
            at = sum(_varint(data, at))
        elif kind == _STRUCT:
            fields[number], at = _struct(data, at)
        else:
            _require(kind in (_TRUE, _FALSE))
            fields[number] = kind == _TRUE
    return fields, at + 1

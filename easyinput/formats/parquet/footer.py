"""A Parquet file's footer, checked before it is believed."""

from __future__ import annotations

import contextlib
import io
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from easyinput.errors import DataError
from easyinput.formats.compression import compression_of
from easyinput.formats.nesting import count_leaves
from easyinput.formats.parquet import pages
from easyinput.formats.prepared_rules import record_in
from easyinput.reading.files import DataFile

_READ_BUFFER_BYTES = 1 << 20
_ARROW_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)
# The footer's length and the file's closing mark.
_TAIL_BYTES = 8
_LEAST_COMPACTED_BYTES = 16 << 10
# Each row group would parse the metadata of all the others too.
_MOST_COMPACTED_GROUPS = 8


class GroupSize(NamedTuple):
    """What planning needs to know of a row group."""

    num_rows: int
    total_byte_size: int


class Footer:
    """The schema and the row groups of one file.

    Get a column chunk only from `chunks`: `metadata.row_group(g).column(c)` aborts the process if the chunk
    is encrypted or corrupt.
    """

    def __init__(self, file: DataFile, earlier: Footer | None = None) -> None:
        """It shares the `schema` of an `earlier` footer that has the same, since a wide one is large."""
        self._file = file
        with _opened(file, None) as reader:
            metadata: pq.FileMetaData = reader.metadata
            self.schema: pa.Schema = reader.schema_arrow
        self.prepared_rules = record_in(self.schema.metadata)
        self._metadata: pq.FileMetaData | bytes = metadata
        self._parquet_schema = metadata.schema
        self.leaves: list[pq.ColumnSchema]
        if earlier and self._has_schema_of(earlier):
            self.schema = earlier.schema
            self._parquet_schema = earlier._parquet_schema
            self.leaves = earlier.leaves
        else:
            with _named_faults(file):
                self.leaves = list(metadata.schema)
                # Arrow decodes a name only when asked for it.
                _ = [leaf.path for leaf in self.leaves]
            if sum(map(count_leaves, self.schema.types)) != len(self.leaves):
                raise self._wrong(f"{len(self.leaves)} columns, and a schema with another number")
        groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
        self.groups = [GroupSize(group.num_rows, group.total_byte_size) for group in groups]
        # Some writers leave the file's own count at 0. A higher one may mean that rows are lost.
        self.rows: int = sum(group.num_rows for group in groups)
        if metadata.num_rows > self.rows:
            raise self._wrong(f"{metadata.num_rows:,} rows, and {self.rows:,} in its row groups")
        for at, group in enumerate(groups):
            if group.num_rows < 0 or group.num_columns != len(self.leaves):
                raise self._wrong(f"{group.num_rows:,} rows of {group.num_columns} columns in row group {at}")
        self._checked: set[tuple[int, Sequence[int]]] = set()
        self._dry_reader: pq.ParquetReader | None = None
        self._lock = threading.Lock()

    def compact(self) -> None:
        """Keeps a large footer as it is stored, which takes far less memory, and parses it at each use."""
        size = self._parsed().serialized_size
        if size < _LEAST_COMPACTED_BYTES or len(self.groups) > _MOST_COMPACTED_GROUPS:
            return
        tail = self._file.read(max(self._file.size - size - _TAIL_BYTES, 0), self._file.size).tobytes()
        # A signature or padding may follow the metadata, and then counts in the footer's stated length.
        if int.from_bytes(tail[-_TAIL_BYTES:-4], "little") == size:
            self._metadata = tail

    def reader(self) -> contextlib.AbstractContextManager[pq.ParquetFile]:
        """Arrow's reader of the file. Its errors become DataErrors."""
        return _opened(self._file, self._parsed())

    def chunks(self, group: int, leaves: Sequence[int]) -> list[pq.ColumnChunkMetaData]:
        """Those column chunks of a row group. They lie within the file, and agree with the group's rows."""
        key = group, tuple(leaves)
        metadata = self._parsed()
        if key not in self._checked:
            self._try_opening(metadata, group, leaves)
        chunks = list(map(metadata.row_group(group).column, leaves))
        if key not in self._checked:
            for leaf, chunk in zip(leaves, chunks, strict=True):
                self._check(group, leaf, chunk)
            self._checked.add(key)
        return chunks

    def check_empty_groups(self, leaves: Sequence[int]) -> None:
        """No split covers a row group that claims to be empty, so nothing else would find that it is not."""
        for at, group in enumerate(self.groups):
            if not group.num_rows:
                self.chunks(at, leaves)

    def _parsed(self) -> pq.FileMetaData:
        if not isinstance(self._metadata, bytes):
            return self._metadata
        with _named_faults(self._file):
            reader = pq.ParquetReader()
            reader.open(pa.BufferReader(self._metadata))
            return reader.metadata

    def _has_schema_of(self, other: Footer) -> bool:
        """Both Parquet's own schema, which says how pages are laid out, and Arrow's."""
        return bool(self._parquet_schema.equals(other._parquet_schema) and self.schema.equals(other.schema))

    def _try_opening(self, metadata: pq.FileMetaData, group: int, leaves: Sequence[int]) -> None:
        """Has Arrow open the chunks as if to read them, since on that way it raises and does not abort."""
        with self._lock, _named_faults(self._file), contextlib.suppress(_ReadAttemptedError):
            reader = self._dry_reader
            if reader is None:
                reader = pq.ParquetReader()
                source = _Unreadable(self._file.size)
                # With these options Arrow opens every chunk before its first read.
                reader.open(source, metadata=metadata, pre_buffer=False, buffer_size=1)
            # It keeps the parsed footer, and opening it again pays only over many row groups.
            self._dry_reader = reader if len(self.groups) > _MOST_COMPACTED_GROUPS else None
            next(reader.iter_batches(1, [group], list(leaves), use_threads=False), None)

    def _check(self, group: int, leaf: int, chunk: pq.ColumnChunkMetaData) -> None:
        column = self.leaves[leaf]
        rows = self.groups[group].num_rows
        is_list = column.max_repetition_level > 0
        if chunk.num_values != rows and not (is_list and 0 < rows < chunk.num_values):
            raise self._wrong(
                f'{rows:,} rows in row group {group}, and {chunk.num_values:,} values of "{column.path}"'
            )
        if chunk.physical_type != column.physical_type:
            raise self._wrong(f'both {chunk.physical_type} and {column.physical_type} for "{column.path}"')
        sizes_differ = chunk.total_compressed_size != chunk.total_uncompressed_size
        if (
            sizes_differ
            and chunk.compression == "UNCOMPRESSED"
            and pages.starts_compressed(self._file, chunk)
        ):
            raise self._wrong(f'no compression for "{column.path}", whose pages are compressed')

    def _wrong(self, claim: str) -> DataError:
        return DataError(
            f"{self._file.path}: the Parquet footer is wrong: it gives {claim}. Write the file again."
        )


class _ReadAttemptedError(Exception):
    """Arrow has opened the chunks that it was asked for, and wants their first page."""


class _Unreadable(io.RawIOBase):
    """A file that has a size and no content."""

    def __init__(self, size: int) -> None:
        self._size = size

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        raise _ReadAttemptedError


@contextlib.contextmanager
def _opened(file: DataFile, metadata: pq.FileMetaData | None) -> Iterator[pq.ParquetFile]:
    with (
        file.open() as stream,
        _named_faults(file),
        pq.ParquetFile(
            stream,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=_READ_BUFFER_BYTES,
            page_checksum_verification=True,
            # Nanoseconds overflow before 1677 and after 2262.
            coerce_int96_timestamp_unit="us",
        ) as reader,
    ):
        yield reader


@contextlib.contextmanager
def _named_faults(file: DataFile) -> Iterator[None]:
    try:
        yield
    except _ARROW_FAULTS as error:
        reason = " ".join(str(error).split())[:200]
        if "crypt" in reason:
            fault = f"this Parquet file is encrypted ({reason}). Write it again without encryption."
        elif compression := compression_of(file):
            fault = f"a Parquet file cannot be read inside {compression}. Unpack it first."
        else:
            fault = f"cannot be read as Parquet ({reason}). Check input_type, or copy the file again."
        raise DataError(f"{file.path}: {fault}") from None

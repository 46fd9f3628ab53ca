"""One row group of a Parquet file, read from any row on: by its pages where possible, else by Arrow."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pyarrow as pa

from easyinput.formats.nesting import Member, take_member
from easyinput.formats.parquet.chunks import ChunkReader, ColumnChunk, Leaf
from easyinput.formats.parquet.footer import Footer
from easyinput.formats.parquet.pages import READ_BYTES, UnusualPageError
from easyinput.formats.parquet.whole_chunks import WholeChunk, decode_whole
from easyinput.reading.files import DataFile

_PAGE_FAULTS = (UnusualPageError, LookupError, TypeError, ValueError, OSError)
_SMALL_GROUP_BYTES = 16 << 20
_SMALL_GROUP_VALUES = 8 << 20
_SHARED_READ_BYTES = 2 << 20
_LONGEST_GAP = 32 << 10

Arrays = Mapping[Member, Any]
"""Each as an Arrow array, a Text, CodedNumbers or Lists."""


@dataclass(frozen=True)
class Selection:
    """The columns to read from one file."""

    file: DataFile
    footer: Footer
    members: Sequence[Member]
    leaves: Sequence[int]
    """The positions of all their leaves in the file's schema."""
    own: Mapping[int, tuple[Member, Leaf]]
    """By that position, the columns whose pages may be read here."""
    vector_values: int = 0
    """How many values the vectors of a row may have, which sparse ones do not store."""


class RowGroup:
    """The selected columns of one row group. Its chunks are opened when first needed."""

    def __init__(self, selection: Selection, index: int) -> None:
        self._selection = selection
        self._index = index
        self.rows: int = selection.footer.groups[index].num_rows
        self._lock = threading.Lock()
        self._opened: dict[Member, ColumnChunk] | None = None
        self._size = 0

    def size(self) -> int:
        """In values, where 8 bytes of text count as one."""
        if not self._size:
            chunks = self._selection.footer.chunks(self._index, self._selection.leaves)
            stored_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
            self._size = max(sum(chunk.num_values for chunk in chunks), stored_bytes // 8, 1)
            self._size = max(self._size, self.rows * self._selection.vector_values)
        return self._size

    def read(self, edges: Sequence[int]) -> Iterator[Arrays]:
        """The rows between each two edges. A file that ends early gives fewer."""
        chunks = self._chunks()
        others = self._by_arrow(edges, [each for each in self._selection.members if each not in chunks])
        for done, (start, stop) in enumerate(pairwise(edges)):
            try:
                if not done:
                    readers = self._readers(chunks, start, is_whole=not start and edges[-1] == self.rows)
                arrays = {member: reader.take(stop - start) for member, reader in readers.items()}
            except _PAGE_FAULTS:
                yield from self._by_arrow(edges[done:], self._selection.members)
                return
            yield {**next(others, {}), **arrays}

    def _readers(
        self, chunks: Mapping[Member, ColumnChunk], start: int, is_whole: bool
    ) -> dict[Member, ChunkReader | WholeChunk]:
        if is_whole:
            ready = self._read_together(list(chunks.values()))
            return {member: ready.get(chunk) or chunk.reader() for member, chunk in chunks.items()}
        readers = {member: chunk.reader() for member, chunk in chunks.items()}
        for reader in readers.values() if start else ():
            reader.seek(start)
        return dict(readers)

    def _read_together(self, chunks: Sequence[ColumnChunk]) -> dict[ColumnChunk, ChunkReader | WholeChunk]:
        """The readers of the small chunks, or of all in a small row group. Neighbours share one read."""
        is_small = self.size() <= _SMALL_GROUP_VALUES
        readers: dict[ColumnChunk, ChunkReader | WholeChunk] = {}
        for near in _neighbours(chunks, is_remote=bool(self._selection.file.stored)):
            first = near[0].start
            stored = self._selection.file.read(first, near[-1].stop)
            decoded = decode_whole(stored, first, near, self.rows) if is_small else [None] * len(near)
            for chunk, values in zip(near, decoded, strict=True):
                if values is None:
                    readers[chunk] = chunk.reader(stored[chunk.start - first : chunk.stop - first])
                else:
                    readers[chunk] = WholeChunk(values)
        return readers

    def _chunks(self) -> dict[Member, ColumnChunk]:
        selection = self._selection
        with self._lock:
            if self._opened is None:
                chunks = selection.footer.chunks(self._index, selection.leaves)
                self._opened = {}
                for position, chunk in zip(selection.leaves, chunks, strict=True):
                    member, leaf = selection.own.get(position, (None, None))
                    if member and leaf and leaf.can_read(chunk):
                        self._opened[member] = ColumnChunk(selection.file, leaf, chunk)
            return self._opened

    def _by_arrow(self, edges: Sequence[int], members: Sequence[Member]) -> Iterator[Arrays]:
        if not members:
            return
        # By position, since a name may hold dots.
        leaves = sorted({leaf for member in members for leaf in member.leaves})
        step = max(stop - start for start, stop in pairwise(edges))
        with self._selection.footer.reader() as reader:
            # Arrow may end a batch early, where a dictionary or a chunk ends.
            batches = reader.reader.iter_batches(step, [self._index], leaves, use_threads=False)
            held: list[pa.RecordBatch] = []
            read = 0
            for start, stop in pairwise(edges):
                while read < stop and (batch := next(batches, None)) is not None:
                    read += batch.num_rows
                    held = [*held, batch] if read > start else []
                if read < stop:
                    return
                table = pa.Table.from_batches(held)
                table = table.slice(table.num_rows - (read - start))
                held = table.slice(stop - start).to_batches()
                yield _arrays(table.slice(0, stop - start), members)


def _neighbours(chunks: Sequence[ColumnChunk], is_remote: bool) -> list[list[ColumnChunk]]:
    """Chunks of one compression that lie close together. Large ones are left out, unless all are small."""
    is_small_group = sum(each.stop - each.start for each in chunks) <= _SMALL_GROUP_BYTES
    # A store is slow to answer, and a short read of a local file is still in the cache when it is decoded.
    most = _SMALL_GROUP_BYTES if is_small_group and is_remote else _SHARED_READ_BYTES
    groups: list[list[ColumnChunk]] = []
    for chunk in sorted(chunks, key=lambda each: each.start):
        size = chunk.stop - chunk.start
        if chunk.start < 0 or size <= 0 or not (is_small_group or size <= READ_BYTES):
            continue
        last = groups[-1][-1] if groups else chunk
        is_near = 0 <= chunk.start - last.stop <= _LONGEST_GAP and chunk.compression == last.compression
        if not is_near or chunk.stop - groups[-1][0].start > most:
            groups.append([])
        groups[-1].append(chunk)
    return groups


def _arrays(table: pa.Table, members: Sequence[Member]) -> Arrays:
    columns = zip(table.column_names, table.columns, strict=True)
    whole = {name: each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for name, each in columns}
    return {member: take_member(whole[member.path[0]], member.path[1:]) for member in members}

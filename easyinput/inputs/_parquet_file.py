"""A Parquet file as runs of record batches."""

from __future__ import annotations

import contextlib
import functools
import json
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from easyinput.decode.fields import Field
from easyinput.decode.problems import shown
from easyinput.decode.source import NamedSource, Records
from easyinput.errors import DataError, suggestion
from easyinput.inputs._arrow_columns import is_readable, raw_of
from easyinput.inputs.column_names import matching_columns
from easyinput.reading.files import DataFile
from easyinput.reading.shares import SPLIT_BYTES, Piece, Run, Share

# A value takes 8 bytes once decoded.
_VALUES_PER_PIECE = SPLIT_BYTES // 4
_READ_BUFFER_BYTES = 1 << 20


class ParquetFile:
    def __init__(self, file: DataFile, fields: Sequence[Field]) -> None:
        self._file, self._fields = file, fields
        with self._reader(None) as reader:
            self._metadata, schema = reader.metadata, reader.schema_arrow
        self._columns = _find_columns(file.path, schema, [field.name for field in fields])
        paths = (self._metadata.schema.column(at).path for at in range(self._metadata.num_columns))
        names = set(self._columns.values())
        self._leaves = [at for at, path in enumerate(paths) if path in names or path.split(".")[0] in names]

    def runs(self, share: Share) -> list[Run]:
        start, stop = share.portion(self._metadata.num_rows)
        sizes = (self._metadata.row_group(group).num_rows for group in range(self._metadata.num_row_groups))
        return [
            self._pieces(group, first, max(start - first, 0), min(stop, last) - first)
            for group, (first, last) in enumerate(pairwise(accumulate(sizes, initial=0)))
            if max(start, first) < min(stop, last)
        ]

    @contextlib.contextmanager
    def _reader(self, metadata: pq.FileMetaData | None) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self._file.path,
                metadata=metadata,
                pre_buffer=False,
                buffer_size=_READ_BUFFER_BYTES,
                page_checksum_verification=True,
                # Nanoseconds overflow before 1677 and after 2262.
                coerce_int96_timestamp_unit="us",
            ) as reader:
                yield reader
        except (pa.ArrowException, OSError) as error:
            reason = shown(str(error).strip().encode())
            raise DataError(
                f"{self._file.path}: cannot be read as Parquet ({reason})."
                " Check input_type, or copy the file again."
            ) from None

    def _pieces(self, group: int, first_row: int, start: int, stop: int) -> Iterator[Piece]:
        """Rows `start` to `stop` of a row group."""
        info = self._metadata.row_group(group)
        chunks = [info.column(leaf) for leaf in self._leaves]
        values = max(
            sum(c.num_values for c in chunks), sum(c.total_uncompressed_size for c in chunks) // 8, 1
        )
        step = -(-info.num_rows // -(-values // _VALUES_PER_PIECE))
        batches = _InTurn(self._batches(group, step))
        for at in range(0, stop, step):
            ticket = batches.ticket()
            if (first := max(start, at)) < at + step:
                yield functools.partial(
                    self._records, ticket, first - at, min(stop, at + step) - first, first_row + first
                )

    def _batches(self, group: int, step: int) -> Iterator[pa.Table]:
        names, rest = list(dict.fromkeys(self._columns.values())), None
        with self._reader(self._metadata) as reader:
            # Arrow may end a batch early, where a dictionary or a chunk ends.
            for batch in reader.iter_batches(step, [group], names, use_threads=False):
                table = pa.Table.from_batches([batch])
                rest = table if rest is None or not rest.num_rows else pa.concat_tables([rest, table])
                if rest.num_rows >= step:
                    yield rest.slice(0, step)
                    rest = rest.slice(step)
        if rest is not None and rest.num_rows:
            yield rest

    def _records(self, ticket: _Ticket, skip: int, rows: int, records_before: int) -> Records:
        table = ticket.redeem()
        if table is None or table.num_rows < skip + rows:
            raise DataError(f"{self._file.path}: has fewer rows than its footer says. Write the file again.")
        arrays = {
            field.name: _one_array(table[self._columns[field.name]]).slice(skip, rows)
            for field in self._fields
        }
        raws = {
            field.name: raw_of(arrays[field.name], field.dtype.startswith("float")) for field in self._fields
        }
        return _Rows(NamedSource(raws), rows, self._file.path, records_before, arrays)


def _one_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _find_columns(path: str, schema: pa.Schema, fields: Sequence[str]) -> dict[str, str]:
    columns = {}
    for name, found in matching_columns(schema.names, fields).items():
        if not found:
            raise DataError(
                f'{path}: there is no column "{name}". {suggestion(name, set(schema.names) - set(fields))}'
            )
        if len(found) > 1:
            raise DataError(f'{path}: there is more than one column "{name}". Rename one.')
        if not is_readable(kind := schema.types[found[0]]):
            raise DataError(
                f'{path}: the column "{name}" is nested as {kind}, which no feature can take.'
                " Write it as plain values, a list, or a list of lists."
            )
        columns[name] = schema.names[found[0]]
    return columns


class _Rows(Records):
    def __init__(
        self, source: NamedSource, rows: int, path: str, before: int, arrays: Mapping[str, pa.Array]
    ) -> None:
        super().__init__(source, rows)
        self._path, self._before, self._arrays = path, before, arrays

    def place(self, record: int) -> str:
        return f"{self._path}: record {self._before + record + 1}"

    def content(self, record: int) -> bytes:
        row = {name: array[record].as_py() for name, array in self._arrays.items()}
        return json.dumps(row, ensure_ascii=False, default=str).encode()


class _InTurn:
    """Shares one iterator among threads. Whoever needs an item reads up to it, for the others too."""

    def __init__(self, items: Iterator[pa.Table]) -> None:
        self._items, self._lock = items, threading.Lock()
        # Weak, so that the items of pieces that were skipped are not kept.
        self._unserved: deque[weakref.ref[_Ticket]] = deque()
        self._error: Exception | None = None

    def ticket(self) -> _Ticket:
        ticket = _Ticket(self)
        self._unserved.append(weakref.ref(ticket))
        return ticket

    def serve(self, wanted: _Ticket) -> None:
        with self._lock:
            while not wanted.items:
                if self._error:
                    raise self._error
                try:
                    item = next(self._items, None)
                except Exception as error:
                    self._error = error
                    raise
                if ticket := self._unserved.popleft()():
                    ticket.items.append(item)


class _Ticket:
    def __init__(self, queue: _InTurn) -> None:
        self._queue = queue
        self.items: list[pa.Table | None] = []

    def redeem(self) -> pa.Table | None:
        self._queue.serve(self)
        return self.items.pop()

"""Writing the finished rows as Parquet, in the order in which they come."""

from __future__ import annotations

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from easyinput.events.keys import as_numpy
from easyinput.events.lists import ListColumn, Spool, lists_of
from easyinput.events.passes import INPUTS
from easyinput.formats.prepared_rules import Record
from easyinput.writers.parts import ParquetParts

PART_BYTES = 256 << 20
# Rows wait for a thread until they are this large, or would be PART_BYTES with their lists.
_HELD_BYTES = 32 << 20
_ROW_GROUP_BYTES = 8 << 20
_ITEM_BYTES = 8


@dataclass(frozen=True)
class Output:
    """Files of about equal size, each written by one thread. Each set of inputs has its folder."""

    folder: Path
    folder_name: Callable[[int], str]
    columns: Mapping[str, str]
    """For each field, its column."""
    histories: Sequence[Sequence[tuple[ListColumn, Spool]]]
    """The columns that rows hold only the places of."""
    rules: Record

    def write(self, batches: Iterable[pa.RecordBatch], stem: str, threads: int) -> Counter[int]:
        """Returns the number of rows by their inputs."""
        written: Counter[int] = Counter()
        pending: deque[Future[Counter[int]]] = deque()
        # This pool waits for its threads after an error too, so that none writes to a removed folder.
        with ThreadPoolExecutor(threads, "easyinput") as pool:
            for number, table in enumerate(self._parts(batches)):
                pending.append(pool.submit(self._write_part, table, f"{stem}_{number:05d}"))
                if len(pending) > threads:
                    written += pending.popleft().result()
        return sum((part.result() for part in pending), written)

    def _parts(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        held: list[pa.RecordBatch] = []
        list_bytes = 0
        for batch in batches:
            held.append(batch)
            list_bytes += int(self._list_bytes(batch).sum())
            if list_bytes >= PART_BYTES or sum(each.nbytes for each in held) >= _HELD_BYTES:
                yield pa.Table.from_batches(held)
                held = []
                list_bytes = 0
        if held:
            yield pa.Table.from_batches(held)

    def _write_part(self, table: pa.Table, stem: str) -> Counter[int]:
        written: Counter[int] = Counter()
        for inputs in filter(None, pc.unique(table[INPUTS]).to_pylist()):
            rows = table.filter(pc.equal(table[INPUTS], inputs))
            written[inputs] = len(rows)
            parts = ParquetParts(self.folder / self.folder_name(inputs), PART_BYTES, stem, self.rules)
            with contextlib.closing(parts):
                for start, stop in pairwise(self._row_group_edges(rows)):
                    parts.write_table(self._with_lists(rows[start:stop]))
                parts.flush()
        return written

    def _row_group_edges(self, rows: pa.Table) -> list[int]:
        groups = np.cumsum(self._list_bytes(rows) + rows.nbytes // len(rows)) // _ROW_GROUP_BYTES
        return [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(rows)]

    def _list_bytes(self, rows: pa.Table | pa.RecordBatch) -> np.ndarray:
        """About what the spooled lists will add to each row."""
        total = np.zeros(len(rows), np.int64)
        for history in self.histories:
            total += as_numpy(rows[history[0][0].place_columns[1]]) * np.int64(_ITEM_BYTES * len(history))
        return total

    def _with_lists(self, rows: pa.Table) -> pa.Table:
        arrays = dict(zip(rows.column_names, rows.columns, strict=True))
        for history in self.histories:
            starts, lengths = (np.array(rows[name]) for name in history[0][0].place_columns)
            lists = lists_of([spool.take for _, spool in history], starts, lengths)
            arrays |= {each.column: array for (each, _), array in zip(history, lists, strict=True)}
        return pa.table({name: arrays[column] for name, column in self.columns.items()})

"""A sorted stream of rows, with the places where its keys and its times change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class KeyedRows:
    """Some rows in the order of key and time. A row without a key is a key of its own."""

    batch: pa.RecordBatch
    has_key: np.ndarray
    key_edges: np.ndarray
    """Marks each row that starts a key, and then whether the row after the last does."""
    time_edges: np.ndarray
    """The same for the rows that are no tie of the row before."""
    is_among_last: np.ndarray
    """Marks the last rows of each key, as many as were asked for."""

    @property
    def ends_key(self) -> np.ndarray:
        return self.key_edges[1:] & self.has_key

    @property
    def ties(self) -> int:
        """How many rows share their key and their time with another."""
        return int(np.count_nonzero(~(self.time_edges[:-1] & self.time_edges[1:])))


def keyed_rows(
    batches: Iterable[pa.RecordBatch], keys: Sequence[str], times: Sequence[str], last: int
) -> Iterator[KeyedRows]:
    """`times` are the columns in which ties agree. `last` is the number of rows for `is_among_last`."""
    # Only the rows that follow show whether a row is among its key's last.
    held_back = max(last, 1)
    held: list[pa.RecordBatch] = []
    starts_key = True
    starts_time = True

    def marked(batch: pa.RecordBatch, count: int) -> KeyedRows:
        key_edges = np.concatenate([[starts_key], _changes(batch, keys), [True]])
        time_edges = np.concatenate([[starts_time], _changes(batch, times), [True]])
        time_edges[1:] |= key_edges[1:]
        has_key = np.logical_and.reduce([as_numpy(batch[name].is_valid()) for name in keys])[:count]
        later_keys = np.cumsum(key_edges)
        is_among_last = later_keys.take(np.arange(count) + last, mode="clip") > later_keys[:count]
        edges = slice(count + 1)
        return KeyedRows(batch[:count], has_key, key_edges[edges], time_edges[edges], is_among_last & has_key)

    for batch in batches:
        held.append(batch)
        if (count := sum(map(len, held)) - held_back) >= held_back:
            joined = pa.concat_batches(held)
            rows = marked(joined, count)
            held = [joined[count:]]
            starts_key = rows.key_edges[-1]
            starts_time = rows.time_edges[-1]
            yield rows
    if count := sum(map(len, held)):
        yield marked(pa.concat_batches(held), count)


def as_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def _changes(batch: pa.RecordBatch, names: Sequence[str]) -> np.ndarray:
    """Marks the rows that differ from the next in one of the columns. A null differs from everything."""
    differs = (pc.not_equal(batch[name][:-1], batch[name][1:]).fill_null(True) for name in names)
    return np.logical_or.reduce([as_numpy(marks) for marks in differs])

"""Histories as lists, or as places in files that hold each event's value once.

Sorting rows with their lists would copy each value as often as it is listed. So on one machine a row carries
only the start and the length of its history, and gets the lists as it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from easyinput.columns import ranges
from easyinput.events.keys import as_numpy

_VALUES = "values"
_OFFSETS = "offsets"
_MISSING = "missing"


@dataclass(frozen=True)
class ListColumn:
    """The list of one field in one history."""

    column: str
    source: str
    """The column of the listed field."""
    item_type: pa.DataType
    default: Any
    """What a missing value becomes. With None it is a null, which keeps its place in the list."""
    place_columns: tuple[str, str]
    """Those of the start and the length. The lists of one history share them."""

    def items_of(self, batch: pa.RecordBatch) -> pa.Array:
        items = batch[self.source]
        return items if self.default is None else items.fill_null(self.default)

    @property
    def spooled_type(self) -> pa.DataType:
        """Arrow packs eight bools in a byte, and so cannot append them to a file."""
        return {pa.binary(): pa.large_binary(), pa.bool_(): pa.uint8()}.get(self.item_type, self.item_type)


def lists_of(
    takers: Sequence[Callable[[np.ndarray], pa.Array]], starts: np.ndarray, lengths: np.ndarray
) -> list[pa.ListArray]:
    """Parallel lists. Each of `takers` gives one field's values at some positions."""
    positions = ranges(starts, lengths)
    offsets = pa.array(positions.splits[0], pa.int32())
    return [pa.ListArray.from_arrays(offsets, take(positions.values)) for take in takers]


class SpoolWriter:
    """Appends the values of one list column to files in `folder`, as the buffers of one long array."""

    def __init__(self, folder: Path, column: ListColumn) -> None:
        self._path = folder / column.column
        self._type = column.spooled_type
        self._text_bytes = 0
        self._write(_OFFSETS, np.zeros(1, np.int64))

    def append(self, items: pa.Array) -> None:
        self._write(_MISSING, as_numpy(items.is_null()))
        items = items.cast(self._type)
        if self._type != pa.large_binary():
            self._write(_VALUES, as_numpy(items.fill_null(0)))
        elif len(items):
            _, offsets, data = items.buffers()
            edges = np.frombuffer(offsets, np.int64)[items.offset :][: len(items) + 1]
            self._write(_OFFSETS, edges[1:] + (self._text_bytes - edges[0]))
            self._write(_VALUES, data[edges[0] : edges[-1]])
            self._text_bytes += edges[-1] - edges[0]

    def _write(self, part: str, content: Any) -> None:
        with self._path.with_suffix(f".{part}").open("ab") as file:
            file.write(content)


class Spool:
    """What a `SpoolWriter` wrote. Its files are mapped, so the system decides what is in memory."""

    def __init__(self, folder: Path, column: ListColumn) -> None:
        def mapped(part: str) -> pa.Buffer:
            path = (folder / column.column).with_suffix(f".{part}")
            path.touch()
            with pa.memory_map(str(path)) as file:
                return file.read_buffer()

        self._type = column.item_type
        missing = np.frombuffer(mapped(_MISSING), bool)
        self._missing = missing if missing.any() else None
        parts = (_OFFSETS, _VALUES) if self._type == pa.binary() else (_VALUES,)
        self._items = pa.Array.from_buffers(column.spooled_type, len(missing), [None, *map(mapped, parts)])

    def take(self, positions: np.ndarray) -> pa.Array:
        nulls = None if self._missing is None else self._missing[positions]
        return self._items.take(pa.array(positions, mask=nulls)).cast(self._type)

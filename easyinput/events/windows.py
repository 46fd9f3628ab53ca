"""Histories, counts and gaps: what each row sees of its key's earlier events.

Each takes the rows of a sorted stream batch by batch, and keeps only the events that a later row may need.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from easyinput.events.keys import KeyedRows, as_numpy
from easyinput.events.lists import ListColumn, SpoolWriter, lists_of
from easyinput.events.times import Clock
from easyinput.kernels.windows import first_not_before

Arrays = dict[str, pa.Array]


@dataclass(frozen=True)
class Seen:
    """For some rows, the events that each sees, as ranges of `times`."""

    times: np.ndarray
    """Of the events that were kept from earlier batches, and then of this batch's."""
    starts: np.ndarray
    """Where each row's key begins. Below 0 if its first events are no longer kept."""
    stops: np.ndarray
    own_times: np.ndarray
    delay: float
    """The seconds by which the events end before `own_times`."""


class Window(ABC):
    """One entry of `event_log`. `where` is the column that marks its events, or "" if all rows are events."""

    def __init__(self, clock: Clock, where: str) -> None:
        self._clock = clock
        self._where = where
        self._times = np.empty(0, clock.dtype)
        self._start = 0
        self._stop = 0

    def add(self, rows: KeyedRows, end: float) -> tuple[Arrays, Arrays]:
        """The new columns of the rows, and of the keys that end among them. `end` is the log's last time."""
        clock = self._clock
        own_times = as_numpy(rows.batch[clock.column])
        is_event = rows.has_key & as_numpy(rows.batch[self._where]) if self._where else rows.has_key
        times = np.concatenate([self._times, own_times[is_event]])
        through = len(self._times) + np.cumsum(is_event)
        before = through - is_event
        starts = np.maximum.accumulate(np.where(rows.key_edges[:-1], before, self._start))
        if clock.delay:
            stops = _first_not_before(times, clock.earlier(own_times, clock.delay), starts, before)
        else:
            stops = np.maximum.accumulate(np.where(rows.time_edges[:-1], before, self._stop))
        self._take_in(rows.batch, is_event)
        columns, needed_from = self._values(Seen(times, starts, stops, own_times, clock.delay))
        ends = rows.ends_key
        at_end = np.full(np.count_nonzero(ends), end, clock.dtype)
        latest = self._latest(Seen(times, starts[ends], through[ends], at_end, 0))
        dropped = int(needed_from[-1])
        self._drop(dropped)
        self._times = times[dropped:]
        self._start = int(starts[-1]) - dropped
        self._stop = int(stops[-1]) - dropped
        return columns, latest

    @abstractmethod
    def _values(self, seen: Seen) -> tuple[Arrays, np.ndarray]:
        """The new columns, and for each row the first event that it or a later row may need."""

    def _latest(self, seen: Seen) -> Arrays:
        return self._values(seen)[0]

    def _take_in(self, batch: pa.RecordBatch, is_event: np.ndarray) -> None:  # noqa: B027
        """For a window that needs more of its events than their times."""

    def _drop(self, count: int) -> None:  # noqa: B027
        """Forgets what `_take_in` kept of the oldest events."""


class Count(Window):
    """The number of events in the last `seconds`, or with None of all."""

    def __init__(self, clock: Clock, where: str, column: str, seconds: float | None) -> None:
        super().__init__(clock, where)
        self._column = column
        self._seconds = seconds

    def _values(self, seen: Seen) -> tuple[Arrays, np.ndarray]:
        if self._seconds is None:
            return {self._column: pa.array(seen.stops - seen.starts)}, seen.stops
        far_ends = self._clock.earlier(seen.own_times, seen.delay, self._seconds)
        firsts = _first_not_before(seen.times, far_ends, seen.starts, seen.stops)
        return {self._column: pa.array(seen.stops - firsts)}, firsts


class Gap(Window):
    """The seconds since the last event."""

    def __init__(self, clock: Clock, where: str, column: str) -> None:
        super().__init__(clock, where)
        self._column = column

    def _values(self, seen: Seen) -> tuple[Arrays, np.ndarray]:
        lasts = np.maximum(seen.starts, seen.stops - 1)
        ticks = seen.own_times - np.append(seen.times, 0)[lasts]
        # After the log's end, the first row to see every event comes the delay later.
        seconds = ticks / self._clock.per_second + (self._clock.delay - seen.delay)
        return {self._column: pa.array(seconds, mask=lasts == seen.stops)}, lasts


class History(Window):
    """The values of the last events. With a `spool` folder, rows get their places in files there."""

    def __init__(
        self, clock: Clock, where: str, lists: Sequence[ListColumn], last: int, spool: Path | None
    ) -> None:
        super().__init__(clock, where)
        self._lists = lists
        self._last = last
        self._items: list[Any] = [pa.array([], each.item_type) for each in lists]
        self._writers = [SpoolWriter(spool, each) for each in lists] if spool else []
        self._dropped = 0

    def _values(self, seen: Seen) -> tuple[Arrays, np.ndarray]:
        firsts = np.maximum(seen.starts, seen.stops - self._last)
        if not self._writers:
            return self._latest(seen), firsts
        places = pa.array(firsts + self._dropped), pa.array((seen.stops - firsts).astype(np.int32))
        return dict(zip(self._lists[0].place_columns, places, strict=True)), firsts

    def _latest(self, seen: Seen) -> Arrays:
        lengths = np.minimum(seen.stops - seen.starts, self._last)
        lists = lists_of([items.take for items in self._items], seen.stops - lengths, lengths)
        return {each.column: array for each, array in zip(self._lists, lists, strict=True)}

    def _take_in(self, batch: pa.RecordBatch, is_event: np.ndarray) -> None:
        added = [each.items_of(batch).filter(is_event) for each in self._lists]
        for writer, items in zip(self._writers, added, strict=False):
            writer.append(items)
        self._items = [pa.concat_arrays(pair) for pair in zip(self._items, added, strict=True)]

    def _drop(self, count: int) -> None:
        self._items = [items[count:] for items in self._items]
        self._dropped += count


def _first_not_before(
    times: np.ndarray, bounds: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    found = np.empty(len(bounds), np.int64)
    first_not_before(times, bounds, starts, stops, found)
    return found

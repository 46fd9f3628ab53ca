"""Where records start in text whose quoted cells may hold line breaks, without reading it from the top."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from easyinput.columns import byte_array
from easyinput.kernels import csv as kernels
from easyinput.reading.files import DataFile

Boundaries = Callable[[np.ndarray], np.ndarray]
"""The offsets around the complete records of bytes that begin with a record."""

_OPEN_CELL = byte_array(b'"\n')


def certain_starts(data: np.ndarray, boundaries: Boundaries, begins_record: bool = False) -> np.ndarray:
    """The record starts in bytes from anywhere in a file, from the first that is beyond doubt.

    The first line starts either a record or inside a quoted cell, so the bytes are tokenized both ways. From
    the first record start that the two ways have in common they agree, mostly after the next quoted cell.
    """
    if begins_record:
        return boundaries(data)
    line = kernels.line_end(data, 0) + 1
    # If the open cell's record proves broken, it ends with its first line, and the readings meet at once.
    inside = boundaries(np.concatenate([_OPEN_CELL, data[line:]])) - len(_OPEN_CELL)
    return line + np.intersect1d(boundaries(data[line:]), inside, assume_unique=True)


@dataclass(frozen=True)
class _Look:
    """What the bytes of one page tell about record starts, without the pages before it."""

    edge: int | None = None
    plain_lines: tuple[int, int] | None = None
    """Line starts around the page, if no quote between them could open or close a cell."""


class RecordStarts:
    """The offsets at which a file with quoted line breaks may be cut, close enough together for even shards.

    The file is taken in pages. A page's edge is the last record start that a reader sees who stops at the
    page's end. The starts on offer are the first in each `spacing` bytes from the edge before. They decide
    the order of rows, so a change needs a new cursor version.

    No answer depends on what was asked earlier, or two workers might differ on the cut between them.
    """

    def __init__(
        self,
        file: DataFile,
        body: int,
        boundaries: Boundaries,
        page_bytes: int,
        near_bytes: int,
        longest: int,
        too_long: Callable[[int], Exception],
    ) -> None:
        self._file = file
        self._body = body
        self._boundaries = boundaries
        self._page_bytes = page_bytes
        self._near = near_bytes
        self._longest = longest
        self._too_long = too_long
        self._spacing = min(file.size // 4096 + 1, page_bytes // 8)
        self._edges = {body // page_bytes - 1: body, -(-file.size // page_bytes): file.size}
        self._looks = functools.cache(self._look_at)
        self._first_from = functools.cache(self._find)
        self._locks: dict[int, threading.Lock] = {}

    def first_from(self, offset: int) -> int:
        if offset <= self._body or offset >= self._file.size:
            return max(offset, self._body)
        return self._first_from(offset)

    def _find(self, offset: int) -> int:
        page = offset // self._page_bytes
        while self._edge(page) < offset:
            page += 1
        base = self._edge(page - 1)
        edge = self._edge(page)
        low = offset - (offset - base) % self._spacing
        high = min(low + self._spacing, edge)
        start = max(low - self._near, base)
        data = self._file.read(start, min(high + self._near, self._end(page)))
        if start > base and self._is_plain(page):
            line = kernels.line_end(data, 0) + 1
            starts = start + line + self._boundaries(data[line:])
        else:
            starts = start + certain_starts(data, self._boundaries, start == base)
        if not (len(starts) and starts[0] <= low and high <= starts[-1]):
            starts = np.append(self._read_through(page), edge)
        return int(next(at for at in starts[starts.searchsorted([low, high])] if at >= offset))

    def _edge(self, page: int) -> int:
        known = page
        while known not in self._edges and not self._settles_alone(known):
            known -= 1
        for later in range(known + 1, page + 1):
            lines = self._look(later).plain_lines
            self._keep(later, lines[1] if lines and self._is_plain(later) else self._read_through(later)[-1])
        return self._edges[page]

    def _settles_alone(self, page: int) -> bool:
        look = self._look(page)
        # A cell that stayed open over this many pages would be too long, and an earlier page says so.
        behind = range(page, page - self._longest // self._page_bytes - 2, -1)
        if look.edge is not None:
            self._keep(page, look.edge)
        elif look.plain_lines and behind[-1] > 0 and all(self._look(each).plain_lines for each in behind):
            self._keep(page, look.plain_lines[1])
        return page in self._edges

    def _keep(self, page: int, edge: int) -> None:
        if self._end(page) - edge > self._longest:
            raise self._too_long(edge)
        self._edges[page] = int(edge)

    def _look(self, page: int) -> _Look:
        """Threads that walk back over the same pages read each of them once."""
        with self._locks.setdefault(page, threading.Lock()):
            return self._looks(page)

    def _look_at(self, page: int) -> _Look:
        top = page * self._page_bytes
        end = self._end(page)
        for start in (max(at - self._near, self._body) for at in (end, top)):
            data = self._file.read(start, end)
            if len(starts := certain_starts(data, self._boundaries, start == self._body)):
                return _Look(edge=start + int(starts[-1]))
        text = data.tobytes()
        first = kernels.line_end(data, 0) + 1
        last = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        are_quotes_doubled = text.count(b'"', first, last) == 2 * text.count(b'""', first, last)
        is_plain = start + first <= top and are_quotes_doubled
        return _Look(plain_lines=(start + first, start + last) if is_plain else None)

    def _is_plain(self, page: int) -> bool:
        """Whether each line that ends in the page is a record."""
        lines = self._look(page).plain_lines if page * self._page_bytes < self._file.size else None
        return lines is not None and lines[0] <= self._edge(page - 1)

    def _read_through(self, page: int) -> np.ndarray:
        base = self._edge(page - 1)
        return base + self._boundaries(self._file.read(base, self._end(page)))

    def _end(self, page: int) -> int:
        return min((page + 1) * self._page_bytes, self._file.size)

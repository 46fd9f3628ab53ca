"""A format's contract: how the part of a file that falls to a shard becomes splits, and those records."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from easyinput.config.notices import warn_once
from easyinput.decode.source import Records
from easyinput.reading.files import DataFile
from easyinput.reading.parallel import in_order

# Both decide the order of rows, so a change needs a new cursor version.
SPLIT_BYTES = 4 << 20
SHORT_RUN = 4

IF_ABSENT = "If files may lack it, give the field allow_absent: true."

_REQUESTS_AT_ONCE = 16

T = TypeVar("T")


class Split(Protocol):
    """The unit of reading: a few MB of one file."""

    def __call__(self) -> Records:
        """Reads them. Splits are called on several threads, and a resumed run skips them uncalled."""


Run = Iterable[Split]
"""Splits that can only be found in order: one split of a plain file, or all of a compressed one."""


class Splitter(Protocol):
    """All that the reading core knows of a file format."""

    def __call__(self, file_range: FileRange, /) -> Iterable[Run]:
        """The runs that hold the records which start in that range. Finding them should read little."""


class Format(Protocol):
    """A kind of file, as `Input._splitter` describes it."""

    def __call__(self, fields: Sequence[str], predicting: bool, /) -> Splitter:
        """A splitter whose records hold those fields. `predicting` says that labels may be absent."""


@runtime_checkable
class SizedRecords(Protocol):
    """Records that know how large they are, which the size of a compressed file does not tell."""

    def content_bytes(self) -> int:
        """About what they would take as lines of text."""


@runtime_checkable
class CodedRecords(Protocol):
    """Records that store a long text once, however many rows repeat it."""

    def text_bytes(self) -> np.ndarray | int:
        """For each row, the length of such texts."""


class OpenFile(Protocol):
    """One file, with what a format has learnt from its header or footer."""

    def runs(self, file_range: FileRange) -> Iterable[Run]: ...


class FileSplitter(ABC):
    """A splitter that opens each file once, however many epochs read it."""

    matches_by_name = False
    """Whether it finds columns by their names, and so can honour `optional_fields`."""
    keys_vary = False
    """Whether each record has keys of its own, so that any of them may lack a field."""
    optional_fields: Set[str] = frozenset()
    """Set before the first file is opened. A file may lack these, and its records name them in `lacking`."""

    def __init__(self) -> None:
        self._opened: dict[DataFile, OpenFile] = {}

    def __call__(self, file_range: FileRange) -> Iterable[Run]:
        if file_range.file not in self._opened:
            self._opened[file_range.file] = self.open(file_range.file)
        return self._opened[file_range.file].runs(file_range)

    @abstractmethod
    def open(self, file: DataFile) -> OpenFile: ...


class UnsplittableAdvice:
    """Tells a worker, once for its whole input, that it must read much of the other workers' bytes."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._message = ""

    def give(self, path: str, kind: str, fix: str) -> None:
        self._message = self._message or (
            f"{path}: {kind} can only be read from its start, so the workers that share"
            " it repeat each other's work. Each row still comes once."
            f" {fix}, or write many more files than the {self._workers} workers, to read faster."
        )
        warn_once(self._message)


@dataclass(frozen=True)
class FileRange:
    """The bytes of a file that fall to one shard. A format rounds both ends to records in the same way."""

    file: DataFile
    start: int
    stop: int
    advice: UnsplittableAdvice | None = field(default=None, compare=False)
    """Set if reading the whole file in place of this range would cost the shard much."""
    least_runs: int = 1
    """How many runs shuffling needs of it. A format that can enter a run anywhere may cut sections."""
    least_rows: int = 0
    """How many rows a split should have, for a format that stores columns."""
    split_scale: int = 1
    """How many times the usual size a split should have, if it has a high fixed cost."""

    def splits(self, scale: int = 1) -> list[tuple[int, int]]:
        """The range in parts of about `scale` times the size of a split."""
        size = self.stop - self.start
        count = -(-size // (SPLIT_BYTES * scale))
        return list(pairwise(self.start + size * index // count for index in range(count + 1)))

    def portion(self, count: int, turn: int = 0) -> tuple[int, int]:
        """The same fraction of `count` things, for records that bytes cannot address.

        The rounding changes with `turn`, so that over many small counts no shard is favoured.
        """
        size = self.file.size
        phase = (size - 1 + turn * (size * 618 // 1000)) % size
        return (count * self.start + phase) // size, (count * self.stop + phase) // size

    def fullness(self, content_bytes: int | None, runs: int) -> float:
        """A split's size as a fraction of a full one's. Where its content is unknown, the range tells."""
        size = (self.stop - self.start) / runs if content_bytes is None else content_bytes
        return min(size / SPLIT_BYTES, 1)

    def note_unsplittable(self, kind: str, fix: str) -> None:
        """For a format that must read far more than the range: what cannot be split, and how to mend that."""
        if self.advice:
            self.advice.give(self.file.path, kind, fix)


class HeldRange:
    """Serves all reads inside a range with one read of the file, made when first needed."""

    def __init__(self, file: DataFile, start: int, stop: int) -> None:
        self._file = file
        self._start = max(start, 0)
        self._stop = stop
        self._data: np.ndarray | None = None

    def read(self, start: int, stop: int) -> np.ndarray:
        if (stop := min(stop, self._file.size)) <= start:
            return np.empty(0, np.uint8)
        if start < self._start or stop > self._stop:
            return self._file.read(start, stop)
        if self._data is None:
            self._data = self._file.read(self._start, self._stop)
        return self._data[start - self._start : stop - self._start]


def for_each(ranges: Sequence[FileRange], look: Callable[[FileRange], T]) -> list[T]:
    """In order. A store takes milliseconds to answer however little is asked, so it is asked many at once."""
    if len(ranges) < 2 or not any(each.file.stored for each in ranges):
        return [look(each) for each in ranges]
    # The first goes alone, since it may fill a cache that the others use.
    rest = (functools.partial(look, each) for each in ranges[1:])
    return [look(ranges[0]), *in_order(rest, _REQUESTS_AT_ONCE, 2 * _REQUESTS_AT_ONCE)]


def sections(edges: Sequence[T], count: int) -> list[list[T]]:
    """The edges of a run's splits as `count` runs. A short run stays whole: one window holds it."""
    splits = len(edges) - 1
    count = count if splits > SHORT_RUN else 1
    cuts = sorted({splits * index // count for index in range(count + 1)})
    return [list(edges[start : stop + 1]) for start, stop in pairwise(cuts)]


def interleaved(runs: Iterable[Iterable[T]], lanes: int) -> Iterator[T]:
    """A split from each of `lanes` runs in turn. A run that ends gives its lane to the next."""
    waiting = map(iter, runs)
    active = deque(islice(waiting, lanes))
    while active:
        run = active.popleft()
        if (split := next(run, None)) is None:
            active.extendleft(islice(waiting, 1))
        else:
            active.append(run)
            yield split

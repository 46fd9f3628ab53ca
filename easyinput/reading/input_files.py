"""The files that make up one input, and how they divide among shards."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

from easyinput.config import split_paths
from easyinput.config.subsets import Subset
from easyinput.errors import DataError
from easyinput.reading.files import DataFile, find_files
from easyinput.reading.splits import FileRange, UnsplittableAdvice

_SHOWN_FILES = 3


class NoRowsError(DataError):
    """An input that has no row at all, or only bad ones."""


@dataclass(frozen=True)
class Segment:
    """A range of bytes in an input's files, laid end to end."""

    start: int
    stop: int


@dataclass(frozen=True)
class InputFiles:
    """The files of one input as they were when it was listed. It knows nothing of their format."""

    files: Sequence[DataFile]
    subset: Subset | None = None
    """The part of their rows that the input path names with `#random=`."""
    left_out: int = 0
    """How many more files the path matches, in partitions that a filter rules out."""

    @classmethod
    def find(cls, paths: str | Sequence[str], plain: bool = False) -> InputFiles:
        """The files that match any of the paths, which may be files, folders, globs or URLs."""
        return cls(find_files(split_paths(paths), plain))

    @property
    def size(self) -> int:
        return self._offsets[-1]

    @property
    def versions(self) -> dict[str, int]:
        """Of the Delta tables that the files belong to, by their ids."""
        return {file.table.id: file.table.version for file in self.files if file.table}

    @property
    def file_segments(self) -> list[Segment]:
        """One for each file."""
        return [Segment(start, stop) for start, stop in pairwise(self._offsets)]

    def segment_of(self, shard: tuple[int, int]) -> Segment:
        """An equal segment for each shard. Finding it takes no reading, and suits any number of files."""
        index, count = shard
        return Segment(-(-self.size * index // count), -(-self.size * (index + 1) // count))

    def ranges(self, segments: Sequence[Segment] | None = None, workers: int = 1) -> list[FileRange]:
        """The parts of the files that lie in those segments, by default all, for one of `workers`."""
        if segments is None:
            segments = [Segment(0, self.size)]
        ranges = [each for segment in segments for each in self._ranges_in(segment)]
        if workers == 1:
            return ranges
        own_bytes = sum(each.stop - each.start for each in ranges)
        advice = UnsplittableAdvice(workers)

        def is_costly(part: FileRange) -> bool:
            is_shared = part.stop - part.start < part.file.size
            return is_shared and (len(self.files) < workers or part.file.size >= 2 * own_bytes)

        return [replace(each, advice=advice) if is_costly(each) else each for each in ranges]

    def no_rows_error(self, reason: str = "Check the path.") -> NoRowsError:
        paths = [file.path for file in self.files[:_SHOWN_FILES]]
        if len(self.files) > _SHOWN_FILES:
            paths.append("...")
        return NoRowsError(f"{', '.join(paths)}: no rows to read. {reason}")

    @cached_property
    def _offsets(self) -> list[int]:
        """Where each file starts, and where the last one ends."""
        return [0, *accumulate(file.size for file in self.files)]

    def _ranges_in(self, segment: Segment) -> list[FileRange]:
        offsets = self._offsets
        ranges = []
        for at in range(
            bisect_right(offsets, segment.start) - 1, bisect_left(offsets, min(segment.stop, self.size))
        ):
            start = max(segment.start, offsets[at]) - offsets[at]
            stop = min(segment.stop, offsets[at + 1]) - offsets[at]
            if start < stop:
                ranges.append(FileRange(self.files[at], start, stop))
        return ranges

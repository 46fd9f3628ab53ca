"""The sizes that decide the order of rows. A change here needs a new version of the cursor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from easyinput.reading.splits import FileRange

RUNS_MIXED = 8
"""A shuffle window takes a split from each of this many runs in turn."""


@dataclass(frozen=True)
class Order:
    """How files are cut into splits and blocks, and how many of those a shuffle window takes."""

    version: int = 2
    window_splits: float = 6
    """A window has the content of this many full splits, however small the files are."""
    least_split: float = 1 / 512
    """A block counts as at least this much of a full split, since each takes memory of its own."""
    block_bytes: float = 48 << 20
    """A split that would decode to more gives several blocks."""
    least_rows: int = 8192
    """The rows that a split of a wide table should have, since each of its columns has a fixed cost."""
    split_scale: int = 2
    """How many times the usual size a split of plain text or of many columns has, for its fixed cost."""
    long_file: float = 0.3
    """A file with more than this fraction of a shard is read in several places at once."""

    def arranged(self, ranges: Sequence[FileRange], shuffles: bool) -> list[FileRange]:
        """The ranges of a shard, each with what its format must know to cut it."""
        total = sum(each.stop - each.start for each in ranges)

        def least_runs(file_range: FileRange) -> int:
            fraction = (file_range.stop - file_range.start) / total
            return math.ceil(RUNS_MIXED * fraction) if shuffles and fraction > self.long_file else 1

        return [
            replace(
                each, least_runs=least_runs(each), least_rows=self.least_rows, split_scale=self.split_scale
            )
            for each in ranges
        ]


ORDER = Order()

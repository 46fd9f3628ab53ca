"""How an input divides among Spark's tasks, and what they find of its bad rows together."""

from __future__ import annotations

import os
from collections.abc import Mapping

from easyinput.errors import DataError
from easyinput.formats.ordered_shards import ordered_shards
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker, ShardReport
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.splits import SPLIT_BYTES

_LEAST_BYTES = SPLIT_BYTES
_MOST_BYTES = 128 << 20
# Executors may still be starting, and a lost one should cost little.
_LEAST_SHARDS = 16


def shard_count(size: int, cores: int) -> int:
    """For an input of `size` bytes."""
    shard_bytes = min(max(size // max(2 * cores, _LEAST_SHARDS), _LEAST_BYTES), _MOST_BYTES)
    return max(size // shard_bytes, 1)


def shards_of(files: InputFiles, data: DatasetConfig, cores: int) -> list[list[Segment]]:
    shard_bytes = files.size // shard_count(files.size, cores)
    return ordered_shards(files.files, files.file_segments, shard_bytes, data)


def judged(data: DatasetConfig, reports: Mapping[int, ShardReport], shards: int) -> BadRowTracker:
    """The tracker of the whole job. Raises if too many of all its rows are bad."""
    tracker = BadRowTracker(data)
    tracker.add_shards([reports[shard] for shard in range(shards)])
    path = data.bad_rows.quarantine_path
    if path and tracker.counts.skipped and not os.path.exists(path):
        raise DataError(
            f"{path}: the executors wrote the skipped rows to their own disks."
            " Put quarantine_path in a folder that all machines share."
        )
    return tracker

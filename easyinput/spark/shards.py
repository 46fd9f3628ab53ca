"""How an input divides among Spark's tasks, and what they find of its bad rows together."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import accumulate, pairwise

from easyinput.errors import DataError
from easyinput.formats.text.file import is_seekable
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker, ShardReport
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.splits import SPLIT_BYTES, for_each

_LEAST_BYTES = SPLIT_BYTES
_MOST_BYTES = 128 << 20
# Executors may still be starting, and a lost one should cost little.
_LEAST_SHARDS = 16


def segments_of(files: InputFiles, data: DatasetConfig, parallelism: int) -> list[Segment]:
    """One for each shard. Their rows, end to end, are in file order.

    So a compressed file stays whole: shards that share one each take a part of every split.
    """
    size = min(max(files.size // max(2 * parallelism, _LEAST_SHARDS), _LEAST_BYTES), _MOST_BYTES)
    large = [each for each in files.ranges() if each.file.size > size]
    answers = for_each(large, lambda each: is_seekable(each.file, data))
    divisible = {each.file for each, answer in zip(large, answers, strict=True) if answer}
    edges = [0]
    for file, end in zip(files.files, accumulate(file.size for file in files.files), strict=True):
        if file in divisible:
            count = -(-file.size // size)
            edges += [end - file.size * left // count for left in reversed(range(count))]
        elif end - edges[-1] >= size:
            edges.append(end)
    if len(edges) == 1 or edges[-1] < files.size:
        edges.append(files.size)
    return [Segment(start, stop) for start, stop in pairwise(edges)]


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

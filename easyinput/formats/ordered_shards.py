"""Shards for a job that has many tasks, and whose result depends on the order of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from easyinput.formats.text.file import is_seekable
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import Segment
from easyinput.reading.splits import FileRange, for_each


def ordered_shards(
    files: Sequence[DataFile], segments: Sequence[Segment], size: int, data: DatasetConfig
) -> list[list[Segment]]:
    """The files' segments in shards of about `size` bytes, whose rows end to end are in file order.

    So a compressed file stays whole: shards that share one each take a part of every split.
    """
    large = [FileRange(file, 0, file.size) for file in files if file.size > size]
    answers = for_each(large, lambda each: is_seekable(each.file, data))
    divisible = {each.file for each, answer in zip(large, answers, strict=True) if answer}
    shards: list[list[Segment]] = [[]]
    filled = 0
    for file, whole in zip(files, segments, strict=True):
        count = file.size // size if file in divisible else 1
        edges = [whole.start + file.size * index // count for index in range(count + 1)]
        for start, stop in pairwise(edges):
            if filled >= size and start < stop:
                shards.append([])
                filled = 0
            shards[-1].append(Segment(start, stop))
            filled += stop - start
    return shards

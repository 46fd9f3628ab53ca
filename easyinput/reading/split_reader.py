"""A format joined to a decoder: from ranges of files to tasks that each give one block."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from easyinput.config.subsets import Subset
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.splits import FileRange, Split, Splitter
from easyinput.reading.subsets import chosen_records

SplitTask = Callable[[], Decoded]
"""Reads and decodes one split, on any thread."""


class SplitReader:
    """The first half of the way of a row, which `Reader.batches` and `Reader.scan` share."""

    def __init__(self, splitter: Splitter, decoder: Decoder, subset: Subset | None) -> None:
        self.decoder = decoder
        self._splitter = splitter
        self._subset = subset

    def runs(self, file_range: FileRange) -> list[Iterator[SplitTask]]:
        path = file_range.file.path
        runs = self._splitter(file_range)
        return [(functools.partial(self.decode, split, path) for split in run) for run in runs]

    def decode(self, split: Split, path: str) -> Decoded:
        records = split()
        chosen = chosen_records(self._subset, records, path) if self._subset else None
        return self.decoder(records, chosen)

"""What the formats with a row on each line share: from a file's share to runs of records."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from easyinput.decode.source import Records
from easyinput.inputs.text_file import Lines, TextFile
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile
from easyinput.reading.job import Splitter
from easyinput.reading.shares import Piece, Run, Share


class TextLayout(Protocol):
    """What a format learns from the first lines of a file."""

    @property
    def body(self) -> int: ...

    @property
    def has_quoted_breaks(self) -> bool: ...

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        """The offsets around the complete records of `data`."""

    def records(self, lines: Lines, longest: int) -> Records: ...


FindLayout = Callable[[str, bytes], TextLayout]
"""Takes a file's path and its first lines."""


def text_splitter(data: DatasetConfig, find_layout: FindLayout) -> Splitter:
    opened = functools.cache(lambda file: _TextRuns(file, data, find_layout))
    return lambda share: opened(share.file).runs(share)


class _TextRuns:
    def __init__(self, file: DataFile, data: DatasetConfig, find_layout: FindLayout) -> None:
        self._text, self._find_layout, self._longest = TextFile(file, data), find_layout, data.max_row_bytes
        self._found: TextLayout | None = None
        self._lock = threading.Lock()

    def runs(self, share: Share) -> list[Run]:
        if not self._text.is_seekable:
            return [self._stream(share)]
        return [[functools.partial(self._split, start, stop)] for start, stop in share.splits()]

    def _layout(self) -> TextLayout:
        """Found on first use, so that planning thousands of files reads next to nothing."""
        with self._lock:
            self._found = self._found or self._find_layout(self._text.file.path, self._text.head())
            return self._found

    def _split(self, start: int, stop: int) -> Records:
        layout = self._layout()
        boundaries = layout.boundaries if layout.has_quoted_breaks else None
        return layout.records(self._text.split(start, stop, layout.body, boundaries), self._longest)

    def _stream(self, share: Share) -> Iterator[Piece]:
        layout = self._layout()
        for lines in self._text.stream(share, layout.body, layout.boundaries):
            yield functools.partial(layout.records, lines, self._longest)

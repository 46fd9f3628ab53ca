"""From a range of a text file to runs of records, for every format with a record on each line."""

from __future__ import annotations

import functools
import threading
from abc import abstractmethod
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from easyinput.decode.source import Records
from easyinput.formats.text.file import Lines, TextFile
from easyinput.formats.text.record_starts import RecordStarts
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile
from easyinput.reading.parallel import one_ahead
from easyinput.reading.splits import FileRange, FileSplitter, HeldRange, OpenFile, Run, Split


class TextLayout(Protocol):
    """What a format learns from the first lines of a file."""

    @property
    def body(self) -> int: ...

    @property
    def has_quoted_breaks(self) -> bool: ...

    def boundaries(self, data: np.ndarray) -> np.ndarray:
        """The offsets around the complete records of `data`."""

    def records(self, lines: Lines, longest: int) -> Records: ...


class TextSplitter(FileSplitter):
    """Cuts text files at line ends. A subclass says how the lines of a file hold the fields."""

    def __init__(self, data: DatasetConfig) -> None:
        super().__init__()
        self.data = data

    @abstractmethod
    def find_layout(self, path: str, head: bytes) -> TextLayout:
        """How a file holds the fields, judged by `head`, its first lines."""

    def open(self, file: DataFile) -> OpenFile:
        return _OpenText(file, self)


class _OpenText:
    """One text file, whose layout is found when its first split is read."""

    def __init__(self, file: DataFile, splitter: TextSplitter) -> None:
        self._text = TextFile(file, splitter.data)
        self._find_layout = splitter.find_layout
        self._longest = splitter.data.max_row_bytes
        self._found: TextLayout | None = None
        self._starts: RecordStarts | None = None
        self._lock = threading.Lock()

    def runs(self, file_range: FileRange) -> list[Run]:
        if self._text.is_seekable:
            splits = file_range.splits(file_range.split_scale)
            return [[functools.partial(self._split, start, stop)] for start, stop in splits]
        if self._text.compression:
            file_range.note_unsplittable(f"a {self._text.compression} file", "Decompress it")
        else:
            file_range.note_unsplittable("text that is not UTF-8", "Convert it to UTF-8")
        return [one_ahead(self._stream(file_range))]

    def _layout(self, held: HeldRange | None = None) -> TextLayout:
        """The layout is found on first use, so that planning thousands of files reads next to nothing."""
        with self._lock:
            if self._found is None:
                self._found = found = self._find_layout(self._text.file.path, self._text.head(held))
                if found.has_quoted_breaks:
                    self._starts = self._text.record_starts(found.body, found.boundaries)
            return self._found

    def _split(self, start: int, stop: int) -> Records:
        held = self._text.around(start, stop)
        layout = self._layout(held)
        if self._starts:
            start, stop = map(self._starts.first_from, (start, stop))
            lines = self._text.between(start, stop, layout.body, held)
        else:
            lines = self._text.split(start, stop, layout.body, layout.boundaries, held)
        return layout.records(lines, self._longest)

    def _stream(self, file_range: FileRange) -> Iterator[Split]:
        layout = self._layout()
        for lines in self._text.stream(file_range, layout.body, layout.boundaries):
            yield functools.partial(layout.records, lines, self._longest)

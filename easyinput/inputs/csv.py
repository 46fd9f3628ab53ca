"""Delimited text."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence

from easyinput.config import split_paths
from easyinput.errors import DataError
from easyinput.inputs.base import Input
from easyinput.inputs.csv_cells import CsvRecords, Layout
from easyinput.inputs.csv_layout import LayoutFinder
from easyinput.inputs.text_file import TextFile
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile, find_files
from easyinput.reading.job import Splitter
from easyinput.reading.shares import Piece, Run, Share
from easyinput.schema import EVAL


class CSVInput(Input):
    _aliases = ("CSVInputV2", "CSVInputEx")

    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter:
        finder = LayoutFinder(self._schema, fields, predicting)
        opened = functools.cache(lambda file: _CsvFile(file, self._data_config, finder))
        return lambda share: opened(share.file).runs(share)

    def _separator(self) -> str:
        """The one that the files turned out to have, where the config sets none."""
        if not self._data_config.HasField("separator"):
            fields = [name for step in self._schema.steps(EVAL) for name in step.inputs]
            with contextlib.suppress(DataError):
                for file in find_files(split_paths(self._input_path or [])):
                    if file.size:
                        finder = LayoutFinder(self._schema, fields, predicting=False)
                        return _CsvFile(file, self._data_config, finder).layout().dialect.separator
        return self._data_config.separator


class _CsvFile:
    def __init__(self, file: DataFile, data: DatasetConfig, finder: LayoutFinder) -> None:
        self._text, self._finder, self._longest = TextFile(file, data), finder, data.max_row_bytes
        self._layout: Layout | None = None
        self._lock = threading.Lock()

    def layout(self) -> Layout:
        """Found on first use, so that planning thousands of files reads next to nothing."""
        with self._lock:
            self._layout = self._layout or self._finder.find(self._text.file.path, self._text.head())
            return self._layout

    def runs(self, share: Share) -> list[Run]:
        if not self._text.is_seekable:
            return [self._stream(share)]
        return [[functools.partial(self._split, start, stop)] for start, stop in share.splits()]

    def _split(self, start: int, stop: int) -> CsvRecords:
        layout = self.layout()
        boundaries = layout.dialect.boundaries if layout.has_quoted_breaks else None
        return CsvRecords(self._text.split(start, stop, layout.body, boundaries), layout, self._longest)

    def _stream(self, share: Share) -> Iterator[Piece]:
        layout = self.layout()
        for lines in self._text.stream(share, layout.body, layout.dialect.boundaries):
            yield functools.partial(CsvRecords, lines, layout, self._longest)

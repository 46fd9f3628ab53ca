"""Delimited text."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from easyinput.config import split_paths
from easyinput.errors import DataError
from easyinput.inputs.base import Input
from easyinput.inputs.csv_layout import LayoutFinder
from easyinput.inputs.text_file import TextFile
from easyinput.inputs.text_runs import text_splitter
from easyinput.reading.files import find_files
from easyinput.reading.job import Splitter
from easyinput.schema import EVAL


class CSVInput(Input):
    _aliases = ("CSVInputV2", "CSVInputEx")

    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter:
        return text_splitter(self._data_config, LayoutFinder(self._schema, fields, predicting).find)

    def _separator(self) -> str:
        """The one that the files turned out to have, where the config sets none."""
        if not self._data_config.HasField("separator"):
            fields = [name for step in self._schema.steps(EVAL) for name in step.inputs]
            with contextlib.suppress(DataError):
                for file in find_files(split_paths(self._input_path or [])):
                    if file.size:
                        finder = LayoutFinder(self._schema, fields, predicting=False)
                        return finder.find(
                            file.path, TextFile(file, self._data_config).head()
                        ).dialect.separator
        return self._data_config.separator

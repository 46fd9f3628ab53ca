"""Parquet files. Only the columns that the config uses are read."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from easyinput.inputs.base import Input
from easyinput.reading.job import Splitter


class ParquetInput(Input):
    _aliases = ("ParquetInputV2", "ParquetInputV3")

    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter:
        # Imported here, so that the other formats start without Arrow.
        from easyinput.inputs._parquet_file import ParquetFile

        wanted = [self._schema.rules.fields[name] for name in fields]
        opened = functools.cache(lambda file: ParquetFile(file, wanted))
        return lambda share: opened(share.file).runs(share)

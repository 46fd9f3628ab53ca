"""`SequenceExample`s with a step for each row, as EasyRec's `BatchTFRecordInput` reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput.columns import Column, take_rows
from easyinput.decode.source import Raw, Records
from easyinput.formats.tfrecord.examples import ExampleRecords
from easyinput.formats.tfrecord.many_rows import ManyRows
from easyinput.formats.tfrecord.splitter import ExampleSplitter
from easyinput.protos.dataset_pb2 import DatasetConfig

_MISSHAPEN = 0.5


class BatchedSplitter(ExampleSplitter):
    """Reads records with a step for each row. Counting the steps makes `n_data_batch_tfrecord` needless."""

    def __init__(self, data: DatasetConfig, fields: Sequence[str]) -> None:
        super().__init__(data, fields)
        self._widths = {field.input_name: field.input_shape for field in data.input_fields}

    def rows_of(self, records: ExampleRecords) -> Records:
        return _StepRows(records, self._widths)


class _StepRows(ManyRows):
    """The rows of batched records. A field of a record's context holds for all its rows."""

    def _count_rows(self, name: str) -> np.ndarray:
        lists = self._lists[name]
        width = self._widths[name]
        if len(lists.splits) == 1:
            return np.zeros(len(lists.starts))
        counts = lists.lengths.astype(float)
        sizes = lists.inner.lengths
        if width > 1:
            misshapen = np.flatnonzero((sizes != width) & (sizes != 0))
            counts[np.searchsorted(lists.splits[0], misshapen, side="right") - 1] -= _MISSHAPEN
        return counts

    def _describe(self, name: str, rows: float) -> str:
        if rows % 1:
            return f'field "{name}" has a step without {self._widths[name]} values. Check its input_shape'
        return f'field "{name}" has {rows:,.0f} steps'

    def _rows(self, name: str, lists: Column) -> Raw:
        if len(lists.splits) == 1:
            return Raw(take_rows(lists, np.repeat(np.arange(len(self._counts)), self._counts)), joined=True)
        if len(lists.values) == self._counts.sum() and (lists.inner.lengths == 1).all():
            return Raw(Column(lists.values))
        return Raw(Column(lists.values, (self._spread(lists, lists.inner.lengths),)), joined=True)

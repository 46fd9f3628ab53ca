"""A reader's batches as dicts of NumPy arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from easyinput.adapters.joined_batches import Offset, batches_at_once, cut
from easyinput.columns import Block, Column, Text
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.values import as_array
from easyinput.features.base import Tensors
from easyinput.kernels.matrices import transposed
from easyinput.reading.batching import Batch, BatchPlan
from easyinput.reading.cursor import State
from easyinput.reading.plan import is_matrix
from easyinput.reading.reader import Reader
from easyinput.schema import PREDICT

Arrange = Callable[[Any], Any]
"""Gives flat features their final shape: nested in channels, or padded."""


class Batches:
    """An iterator of `(features, labels)` in NumPy, or of features alone, that can say where it is."""

    def __init__(
        self,
        reader: Reader,
        arrange: Arrange = dict,
        state: State | None = None,
        presenter: Presenter | None = None,
    ) -> None:
        self._reader = reader
        self._arrange = arrange
        self._offset = Offset(reader.position_of(state))
        self._presenter = presenter or Presenter(reader.plan)
        joined = 1 if presenter else _batches_at_once(reader)
        size = reader.plan.batcher.batch_size if joined > 1 else 0
        # The generator must not hold this object, or dropping it would not stop the reading.
        presenter = None if reader.plan.presents_in_tensorflow else self._presenter
        finish = functools.partial(_presented, presenter, size)
        self._batches = reader.finished_batches(finish, self._offset.end, joined)
        self._joined: Iterator[tuple[Tensors, Tensors]] = iter(())

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Any:
        end, earlier, left = self._offset
        if not left:
            batch, left, parts = next(self._batches)
            end = batch.position
            earlier = batch.earlier
            self._joined = parts or iter([self._presenter(batch.block)])
        features, labels = next(self._joined)
        self._offset = Offset(end, earlier, left - 1)
        return self._arrange(features) if self._reader.mode == PREDICT else (self._arrange(features), labels)

    def state(self) -> State:
        """Small JSON. Passed as `state`, it gives the batches that follow the last one taken."""
        return self._reader.state_of(self._offset.position())

    def close(self) -> None:
        """Stop reading ahead. Dropping the iterator does the same."""
        self._batches.close()
        self._joined = iter(())


class Presenter:
    """Makes the features and the labels of a block, as arrays that are the caller's to change."""

    def __init__(self, plan: BatchPlan) -> None:
        self._present = plan.present
        self._in_graph = None
        if plan.presents_in_tensorflow:
            from easyinput.adapters.graph_presenter import GraphPresenter

            self._in_graph = GraphPresenter(plan)

    def __call__(self, block: Block, is_view: bool = True) -> tuple[Tensors, Tensors]:
        """A view is copied: it may be of the cache, or of a whole split, which a kept batch must not hold."""
        if self._in_graph:
            return self._in_graph(block)
        own = np.array if is_view else np.asarray
        return self._present({slot: _in_numpy(slot, column, own) for slot, column in block.columns.items()})


def _batches_at_once(reader: Reader) -> int:
    # A plugin may not expect a block of no rows.
    if not reader.plan.batches_can_be_joined or any(is_plugin(type(step)) for step in reader.plan.rows.steps):
        return 1
    empty = reader.empty_batch()
    # A text may have any length, so the number of values would not bound the memory.
    has_text = any(isinstance(column.values, Text) for column in empty.columns.values())
    return 1 if has_text else batches_at_once(reader.plan, empty)


def _presented(
    presenter: Presenter | None, size: int, batch: Batch
) -> tuple[Batch, int, Iterator[tuple[Tensors, Tensors]] | None]:
    """How many batches a block holds, and each one. `size` is that of a batch, if several may be joined.

    Without a presenter, the batch is left for the caller's thread, where a plugin's code runs.
    """
    if not presenter:
        return batch, 1, None
    features, labels = presenter(batch.block, batch.is_view)
    if not size or batch.block.rows <= size:
        return batch, 1, iter([(features, labels)])
    count = batch.block.rows // size
    return batch, count, zip(cut(features, count), cut(labels, count), strict=True)


def _in_numpy(slot: Any, column: Column, own: Callable[[np.ndarray], np.ndarray]) -> Column:
    values = column.values
    if not is_matrix(slot):
        array = as_array(values) if isinstance(values, Text) else own(values)
        return Column(array, tuple(map(own, column.splits)))
    if isinstance(values, Text):
        return Column(list(as_array(Text(values.data, transposed(values.spans)))))
    columns = transposed(values)
    return Column(list(own(columns) if np.may_share_memory(columns, values) else columns))

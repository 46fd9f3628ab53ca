"""A reader's batches as eager tensors that share their memory with the NumPy arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from easyinput.adapters import bridge
from easyinput.adapters.eager_iterator import as_tensor, as_tensors, ragged_of
from easyinput.adapters.joined_batches import Offset, cut
from easyinput.adapters.numpy_batches import Presenter
from easyinput.decode.values import RaggedTensorValue, SparseTensorValue
from easyinput.features.base import Tensors
from easyinput.reading.batching import Batch
from easyinput.reading.cursor import Position
from easyinput.reading.reader import Reader
from easyinput.schema import PREDICT

# More are made only as they are taken, since thousands that wait would start the garbage collector.
_MOST_WAITING_TENSORS = 600


def elements(reader: Reader, start: Position, joined: int) -> Iterator[tuple[Any, Offset]]:
    """Each element of the reader's dataset, and where the next one starts.

    Args:
        joined: how many dense batches are presented at once, and then cut apart.
    """
    presenter = Presenter(reader.plan)
    size = reader.plan.batcher.batch_size
    is_predicting = reader.mode == PREDICT

    def finish(batch: Batch) -> tuple[Iterator[Any], Offset]:
        features, labels = presenter(batch.block, batch.is_view)
        count = math.ceil(batch.block.rows / size) if joined > 1 else 1
        parts: Iterator[Any] = _tensors(features, count)
        if not is_predicting:
            parts = zip(parts, _tensors(labels, count), strict=True)
        return parts, Offset(batch.position, batch.earlier, count)

    with bridge.as_op_errors():
        for parts, (end, earlier, count) in reader.finished_batches(finish, start, joined):
            for taken, element in enumerate(parts, 1):
                yield element, Offset(end, earlier, count - taken)


def _tensors(arrays: Tensors, count: int) -> Iterator[Tensors]:
    """Of each of `count` batches."""
    if count == 1:
        return iter([{key: _tensor(value) for key, value in arrays.items()}])
    batches = cut(arrays, count, as_tensors)
    return iter(list(batches)) if count * len(arrays) <= _MOST_WAITING_TENSORS else batches


def _tensor(value: Any) -> Any:
    if isinstance(value, RaggedTensorValue):
        return ragged_of(_tensor(value.values), as_tensor(value.row_splits))
    if isinstance(value, SparseTensorValue):
        return tf.SparseTensor(*map(as_tensor, value))
    return as_tensor(value)

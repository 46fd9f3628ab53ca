"""A reader's batches as a `tf.data.Dataset`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput import gc_pause
from easyinput.adapters import bridge, eager_elements, eager_iterator
from easyinput.adapters.joined_batches import batches_at_once
from easyinput.adapters.numpy_batches import Arrange
from easyinput.columns import Block, Column, Text
from easyinput.decode.graph import forks, wire
from easyinput.kernels.matrices import transposed
from easyinput.reading.batching import Batch
from easyinput.reading.cursor import Position, State
from easyinput.reading.plan import Slots, is_matrix
from easyinput.reading.reader import Reader
from easyinput.schema import PREDICT
from easyinput.spec import CURSOR

# How many values of dense batches cross into tf.data at once.
_VALUES_AT_ONCE = 1 << 20
_PREFETCHED_BYTES = 32 << 20

Source = Callable[[Callable[[Batch], Any], Any], Iterator[Any]]
"""Stands in for a reader's `finished_batches`, with positions of its own."""


@gc_pause.paused()
def dataset(reader: Reader, state: State | None = None, with_cursor: bool = False) -> tf.data.Dataset:
    """Batches of `(features, labels)` under flat keys, or of features alone in predict mode.

    Args:
        state: a saved position to go on from.
        with_cursor: add the state after each batch to its features, as JSON under CURSOR.
    """
    forks.note_tensorflow_use(needs_pools=True)
    start = reader.position_of(state)
    empty = reader.empty_batch()
    shortcut = None if with_cursor else _shortcut(reader, start, empty)
    return eager_iterator.quickened(_dataset_from(reader, start, empty, with_cursor), shortcut)


@gc_pause.paused()
def dataset_of_source(source: Source, like: Reader) -> tf.data.Dataset:
    """An element for each batch of `source`, whose readers all have the plan of `like`."""
    forks.note_tensorflow_use(needs_pools=True)
    return _dataset_from(like, Position(), like.empty_batch(), source=source)


def _shortcut(reader: Reader, start: Position, empty: Block) -> eager_iterator.Shortcut | None:
    """None where tf.data is of use: it makes strings faster, and prefetches what the pool does not form."""
    has_text = any(isinstance(column.values, Text) for column in empty.columns.values())
    plan = reader.plan
    if has_text or not plan.rows.encoded or plan.presents_in_tensorflow or not plan.runs_in_pool:
        return None
    joined = batches_at_once(plan, empty)
    return eager_iterator.Shortcut(
        lambda: eager_elements.elements(reader, start, joined),
        lambda offset: _dataset_from(reader, offset.position(), empty),
    )


def _dataset_from(
    reader: Reader, start: Position, empty: Block, with_cursor: bool = False, source: Source | None = None
) -> tf.data.Dataset:
    def outgoing(block: Block, position: Position) -> Slots:
        slots = {slot: _flat(column) if is_matrix(slot) else column for slot, column in block.columns.items()}
        if with_cursor:
            slots[CURSOR] = Column(Text.of([json.dumps(reader.state_of(position)).encode()]))
        return slots

    def finish(batch: Batch) -> tuple[list[np.ndarray], Position]:
        return wire.to_arrays(outgoing(batch.block, batch.position)), batch.position

    def batches(position: Position | None) -> Iterator[tuple[list[np.ndarray], Position]]:
        if source:
            return source(finish, position)
        return reader.finished_batches(finish, position or start, joined)

    joined = 1 if with_cursor or source else batches_at_once(reader.plan, empty, _VALUES_AT_ONCE)
    return bridge.dataset_of(
        batches,
        like=outgoing(empty, start),
        present=lambda slots: _element(reader, slots),
        prefetch=_batches_ahead(reader),
        cut_into=reader.plan.batcher.batch_size if joined > 1 else None,
        runs_plugin=reader.plan.presents_in_tensorflow,
    )


def _batches_ahead(reader: Reader) -> int:
    """`prefetch_size`. Its default gives way where batches are large."""
    data = reader.schema.data
    if data.HasField("prefetch_size"):
        return data.prefetch_size
    batch_bytes = reader.plan.rows.row_bytes * reader.plan.batcher.batch_size
    return min(data.prefetch_size, max(_PREFETCHED_BYTES // max(batch_bytes, 1), 2))


def arranged(
    batches: tf.data.Dataset, arrange: Arrange, mode: str, rows: int | None = None
) -> tf.data.Dataset:
    """With the features in their final shape. `rows` becomes the static batch size of every tensor."""

    def element(features: Any, labels: Any = None) -> Any:
        batch = arrange(features) if mode == PREDICT else (arrange(features), labels)
        if not rows:
            return batch
        return tf.nest.map_structure(lambda tensor: tf.ensure_shape(tensor, [rows, *tensor.shape[1:]]), batch)

    return batches.map(tf.autograph.experimental.do_not_convert(element))


def _flat(matrix: Column) -> Column:
    """A matrix's columns end to end, so that TensorFlow takes them apart without copying."""
    values = matrix.values
    if isinstance(values, Text):
        return Column(Text(values.data, transposed(values.spans).ravel()))
    return Column(transposed(values).ravel())


def _element(reader: Reader, slots: dict[Any, Column]) -> Any:
    cursor = slots.pop(CURSOR, None)
    for (step, key), column in slots.items():
        if isinstance(key, tuple):
            slots[step, key] = Column(tf.unstack(tf.reshape(column.values, [len(key), -1]), len(key)))
    features, labels = reader.plan.present(slots)
    if cursor is not None:
        features[CURSOR] = cursor.values[0]
    return features if reader.mode == PREDICT else (features, labels)

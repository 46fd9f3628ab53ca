"""A job's batches as a `tf.data.Dataset`, or as NumPy."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator
from typing import Any

import tensorflow as tf

from easyinput.columns import Block, Column, Text
from easyinput.decode.graph import wire
from easyinput.decode.graph.runner import GraphCall
from easyinput.features.base import Tensors
from easyinput.reading import bridge
from easyinput.reading.cursor import Position
from easyinput.reading.job import Job
from easyinput.schema import PREDICT

CURSOR = "_cursor"

Arrange = Callable[[Tensors], Any]
"""Gives the features their final shape, flat or nested."""


def _element(job: Job, slots: dict[Any, Column], arrange: Arrange) -> Any:
    cursor = slots.pop(CURSOR, None)
    features, labels = job.plan.present(slots)
    if cursor is not None:
        features[CURSOR] = cursor.values[0]
    return arrange(features) if job.mode == PREDICT else (arrange(features), labels)


def dataset(
    job: Job, arrange: Arrange = dict, state: Any = None, with_cursor: bool = False
) -> tf.data.Dataset:
    start = job.position_of(state)

    def marked(block: Block, position: Position) -> Block:
        if not with_cursor:
            return block
        cursor = Text.of([json.dumps(job.state_of(position)).encode()])
        return Block(block.rows, block.columns | {CURSOR: Column(cursor)})

    def blocks() -> Generator[Block, None, None]:
        for batch in job.batches(start):
            yield marked(batch.block, batch.position)

    like = marked(job.no_rows(), start)
    return bridge.dataset_of(
        blocks, like, lambda slots: _element(job, slots, arrange), job.schema.data.prefetch_size
    )


class Batches:
    """An iterator of NumPy batches that can say where it is."""

    def __init__(self, job: Job, arrange: Arrange, state: Any) -> None:
        self._job, self._position = job, job.position_of(state)
        self._batches = job.batches(self._position)
        self._present = GraphCall(
            wire.types_of(job.no_rows().columns), lambda slots: _element(job, slots, arrange)
        )

    def __iter__(self) -> Batches:
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        self._position = batch.position
        return self._present(batch.block.columns)

    def state(self) -> dict[str, Any]:
        """Small JSON. Passed as `state`, it gives the batches that follow the last one taken."""
        return self._job.state_of(self._position)

    def close(self) -> None:
        """Stop reading ahead. Dropping the iterator does the same."""
        self._batches.close()

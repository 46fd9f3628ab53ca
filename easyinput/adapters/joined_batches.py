"""Dense batches that are formed several at a time and then cut apart, since each block has a fixed cost."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Block
from easyinput.features.base import Tensors
from easyinput.reading.batching import BatchPlan
from easyinput.reading.cursor import Position

VALUES_AT_ONCE = 1 << 21
"""Of the batches that share their memory."""


class Offset(NamedTuple):
    """Some batches before the end of a block. Its position is worked out only if it is asked for."""

    end: Position
    earlier: Callable[[int], Position] | None = None
    batches: int = 0

    def position(self) -> Position:
        return self.earlier(self.batches) if self.earlier and self.batches else self.end


def batches_at_once(plan: BatchPlan, empty: Block, values: int = VALUES_AT_ONCE) -> int:
    """How many have up to that many values, or 1 if the plan's batches cannot be joined."""
    if not plan.batches_can_be_joined or any(column.splits for column in empty.columns.values()):
        return 1
    values_per_row = sum(math.prod(column.values.shape[1:]) for column in empty.columns.values())
    return max(values // max(values_per_row * plan.batcher.batch_size, 1), 1)


def cut(
    arrays: Tensors, count: int, convert: Callable[[Iterable[np.ndarray]], Iterable[Any]] = iter
) -> Iterator[Tensors]:
    """`count` batches of equal size. `convert` takes the arrays of one, once that is asked for."""
    columns = [array.reshape(count, len(array) // count, *array.shape[1:]) for array in arrays.values()]
    batches = zip(*columns, strict=True) if columns else itertools.repeat((), count)
    return (dict(zip(arrays, convert(batch), strict=True)) for batch in batches)

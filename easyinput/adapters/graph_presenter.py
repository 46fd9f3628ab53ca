"""NumPy batches from a plan in which a plugin's `present` or `finish` needs tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.columns import Block
from easyinput.decode import values
from easyinput.decode.graph import wire
from easyinput.decode.graph.runner import GraphCall
from easyinput.features.base import Tensors
from easyinput.reading.batching import BatchPlan


class GraphPresenter:
    """Runs `present` in a graph, which it builds for the types of the first block."""

    def __init__(self, plan: BatchPlan) -> None:
        self._plan = plan
        self._call: GraphCall | None = None

    def __call__(self, block: Block) -> tuple[Tensors, Tensors]:
        self._call = self._call or GraphCall(wire.types_of(block.columns), self._plan.present)
        return _own_values(self._call(block.columns))


def _own_values(fetched: Any) -> Any:
    """Copies, since a session may hand back what it was fed. Lists take the classes of every NumPy batch."""
    if isinstance(fetched, np.ndarray):
        return fetched.copy()
    if isinstance(fetched, tf.compat.v1.ragged.RaggedTensorValue):
        return values.RaggedTensorValue(_own_values(fetched.values), fetched.row_splits.copy())
    if isinstance(fetched, tf.compat.v1.SparseTensorValue):
        return values.SparseTensorValue(*map(np.copy, fetched))
    if isinstance(fetched, dict):
        return {key: _own_values(each) for key, each in fetched.items()}
    return tuple(map(_own_values, fetched)) if isinstance(fetched, tuple) else fetched

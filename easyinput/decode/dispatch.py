"""The backend for code that is handed tensors and no `ops`, as `present` and `finish` are."""

from __future__ import annotations

from typing import Any

import numpy as np

from easyinput.columns import Text
from easyinput.decode.backend import Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.values import RaggedTensorValue, SparseTensorValue


def backend_of(tensor: Any) -> Backend:
    if isinstance(tensor, (np.ndarray, Text, RaggedTensorValue, SparseTensorValue)):
        return CompiledBackend()
    from easyinput.decode.graph.backend import GraphBackend

    return GraphBackend()


def is_plugin(method: Any) -> bool:
    """Whether a hook is a user's own. Those may hold TensorFlow ops, and ours run on either backend."""
    return not method.__module__.startswith("easyinput.")

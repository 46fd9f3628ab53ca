"""The signatures that embed one side of a row, as retrieval needs them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from easyinput.features.base import Tensors


class SeparateTower(NamedTuple):
    """A part of a model that gives some of its outputs from some of its features."""

    keys: Sequence[str]
    """The features that it reads."""
    embed: Callable[[Tensors], dict[str, Any]]

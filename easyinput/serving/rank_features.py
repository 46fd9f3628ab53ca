"""The features of one request's items, of which some are the same for all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf


class RankFeatures(dict[str, Any]):
    """Features with a row for each item. A model may work on the one row of those in `shared` instead.

    Args:
        shared: the features of the request alone, with one row.
        own: the others.
        index: a zero for each item.
    """

    def __init__(self, shared: Mapping[str, Any], own: Mapping[str, Any], index: tf.Tensor) -> None:
        self.shared = dict(shared)
        self.own = dict(own)
        self.index = index
        super().__init__({**self.repeated(shared), **own})

    def repeated(self, tensors: Mapping[str, Any]) -> dict[str, Any]:
        """Tensors of one row, with that row for each item. An export does not run those that nothing uses."""
        return {key: tf.gather(tensor, self.index) for key, tensor in tensors.items()}

    def shares(self, keys: Iterable[str]) -> bool:
        return all(key in self.shared for key in keys)

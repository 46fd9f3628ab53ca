"""An export's vocabularies and tables. Large ones lie in variables, since constants are slow to load."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.vocabulary import Vocabulary, WordIndex

# A variable takes longer to load than a few words do.
_MOST_CONSTANT_WORDS = 100


class VocabularyVariables:
    """An export's vocabularies and tables. Each enters the graph once, however many features use it."""

    def __init__(self) -> None:
        self._indexes: dict[bytes, WordIndex] = {}
        self._arrays: dict[Hashable, tf.Tensor] = {}
        self._initial_values: dict[tf.Tensor, Any] = {}

    def backend(self) -> GraphBackend:
        return GraphBackend(self._index, self._array)

    def take_initial_values(self) -> dict[tf.Tensor, Any]:
        """The feeds for the variables' initializers. Feeding them keeps the words out of the graph.

        They are large, so they are given once and not kept.
        """
        values = self._initial_values
        self._initial_values = {}
        return values

    def _index(self, vocabulary: Vocabulary) -> WordIndex:
        digest = hashlib.sha256(vocabulary.words.data.data)
        digest.update(vocabulary.words.flat.data)
        key = digest.digest()
        if key not in self._indexes:
            hold = self._variable if len(vocabulary) > _MOST_CONSTANT_WORDS else tf.constant
            self._indexes[key] = WordIndex(*map(hold, vocabulary.index()))
        return self._indexes[key]

    def _array(self, values: np.ndarray) -> tf.Tensor:
        """Numbers, or one string."""
        content = values.item() if values.dtype == object else np.ascontiguousarray(values).data
        key = (hashlib.sha256(content).digest(), values.dtype, values.shape)
        if key not in self._arrays:
            is_large = len(content) > _MOST_CONSTANT_WORDS
            self._arrays[key] = self._variable(values) if is_large else tf.constant(values)
        return self._arrays[key]

    def _variable(self, values: Any) -> tf.Tensor:
        blank = tf.zeros(values.shape, tf.as_dtype(values.dtype))
        self._initial_values[blank] = values
        # A gather from the variable itself would make every later read of it a copy.
        return tf.Variable(blank, trainable=False, name="vocabulary").read_value()

"""An export's vocabularies and tables. Large ones lie in variables, since constants are slow to load."""

from __future__ import annotations

import functools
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
        self._apart: list[tf.Variable] = []
        self._initial_values: dict[tf.Tensor, Any] = {}

    def backend(self, is_apart: bool = False) -> GraphBackend:
        """With `is_apart`, arrays that no signature needs go to variables which a server does not load."""
        return GraphBackend(self._index, functools.partial(self._array, is_apart=is_apart))

    def initialize(self, session: Any) -> None:
        """Feeding the values keeps them out of the graph. They are large, so they are not kept."""
        variables = [*tf.compat.v1.global_variables(), *self._apart]
        session.run(tf.compat.v1.variables_initializer(variables), self._initial_values)
        self._initial_values = {}

    def saver_apart(self) -> Any:
        """For the variables that are kept apart, or None if there are none."""
        variables = {f"variable_{index}": variable for index, variable in enumerate(self._apart)}
        return tf.compat.v1.train.Saver(variables, name="apart") if variables else None

    def _index(self, vocabulary: Vocabulary) -> WordIndex:
        digest = hashlib.sha256(vocabulary.words.data.data)
        digest.update(vocabulary.words.flat.data)
        key = digest.digest()
        if key not in self._indexes:
            hold = self._variable if len(vocabulary) > _MOST_CONSTANT_WORDS else tf.constant
            self._indexes[key] = WordIndex(*map(hold, vocabulary.index()))
        return self._indexes[key]

    def _array(self, values: np.ndarray, is_apart: bool) -> tf.Tensor:
        """Numbers, or one string."""
        content = values.item() if values.dtype == object else np.ascontiguousarray(values).data
        key: Hashable = (hashlib.sha256(content).digest(), values.dtype, values.shape)
        if is_apart and key not in self._arrays:
            key = (key, is_apart)
        if key not in self._arrays:
            is_large = len(content) > _MOST_CONSTANT_WORDS
            self._arrays[key] = self._variable(values, is_apart) if is_large else tf.constant(values)
        return self._arrays[key]

    def _variable(self, values: Any, is_apart: bool = False) -> tf.Tensor:
        blank = tf.zeros(values.shape, tf.as_dtype(values.dtype))
        self._initial_values[blank] = values
        if is_apart:
            variable = tf.compat.v1.Variable(blank, False, collections=[], name="apart", use_resource=True)
            self._apart.append(variable)
        else:
            variable = tf.Variable(blank, trainable=False, name="vocabulary")
        # A gather from the variable itself would make every later read of it a copy.
        return variable.read_value()

"""Layers that reduce the steps of each row's sequence to one vector.

They take only the steps that exist, as `[N, width]` vectors with the row of each. So padding neither costs
time nor enters batch statistics.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import tensorflow as tf

from easyinput.errors import ConfigError
from easyinput.models.layers import DNN, Dense, Regularised, find_activation, initial_kernel
from easyinput.models.parts import Part, side_by_side, total_width
from easyinput.models.seeds import Seeds
from easyinput.protos import feature_pb2, model_pb2


class Attention(tf.Module):
    """Attention from a key over a history."""

    def __init__(
        self, config: model_pb2.DNN, keys: Sequence[Part], steps: Sequence[Part], seeds: Seeds, l2: float
    ) -> None:
        super().__init__()
        hidden = model_pb2.DNN()
        hidden.CopyFrom(config)
        # A last layer of one unit is the score, which takes no activation.
        if hidden.hidden_units[-1:] == [1]:
            del hidden.hidden_units[-1], hidden.dropout_ratio[-1:]
        self.projection = None if total_width(keys) == total_width(steps) else Dense(keys, steps, seeds, l2)
        queries = steps if self.projection else keys
        pairs = _paired(queries, steps)
        self.hidden = DNN(hidden, side_by_side(queries, steps, pairs, pairs), seeds, l2)
        self.score = Dense(self.hidden.outputs, 1, seeds, l2)
        self.outputs = side_by_side(steps, keys)

    def __call__(self, keys: tf.Tensor, steps: tf.Tensor, rows: tf.Tensor, training: bool) -> tf.Tensor:
        """Each row's weighted mean of its `steps`, or zeros if it has none, and then its key."""
        pairs = _pairs(tf.gather(self._queries(keys), rows), steps)
        # The statistics of no steps at all would be NaN, and stay so.
        scores = self.score(self.hidden(_not_empty(pairs), training))[: tf.size(rows)]
        return tf.concat([_softmax_mean(scores, steps, rows, tf.shape(keys, tf.int64)[0]), keys], axis=1)

    def over_one_history(self, keys: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        """The same outside training, where every row has all of the `steps`.

        For a given step, the first layer is linear in the query. So one product gives it for all pairs,
        which are never formed.
        """
        first, *later = [*self.hidden.folded(), self.score.folded()]
        # oneDNN ends the process at a fused product with no columns. A step of zeros adds nothing.
        steps = _not_empty(steps)
        width = steps.shape[1]
        # Queries are taken from their mean, since one that lies far from 0 would lose its last digits.
        centre = first.centre[:width]
        at_centre = _pairs(centre + tf.zeros_like(steps), steps) - first.centre
        offsets = tf.matmul(at_centre, first.kernel) + first.bias
        of_query, _, of_difference, of_product = tf.split(first.kernel[:, None], 4)
        slopes = of_query + of_difference + tf.transpose(steps)[:, :, None] * of_product
        hidden = tf.matmul(self._queries(keys) - centre, tf.reshape(slopes, [width, -1]))
        hidden = tf.nn.bias_add(hidden, tf.reshape(offsets, [-1]))
        for layer in later:
            hidden = tf.reshape(self.hidden.activation(hidden), [-1, layer.kernel.shape[0]])
            bias = layer.bias - tf.tensordot(layer.centre, layer.kernel, 1)
            hidden = tf.nn.bias_add(tf.matmul(hidden, layer.kernel), bias)
        weights = tf.nn.softmax(tf.reshape(hidden, [tf.shape(keys)[0], tf.shape(steps)[0]]))
        return tf.concat([tf.matmul(weights, steps), keys], axis=1)

    def _queries(self, keys: tf.Tensor) -> tf.Tensor:
        return self.projection(keys) if self.projection else keys


class AttentionPooling(Regularised):
    """A weighted mean of the steps, whose weights come from a linear score of each step alone."""

    def __init__(self, width: int, seeds: Seeds, l2: float) -> None:
        super().__init__()
        self.kernel = tf.Variable(initial_kernel(width, 1, seeds), name="kernel")
        self.width = width
        self._l2 = l2

    def __call__(self, steps: tf.Tensor, rows: tf.Tensor, num_rows: tf.Tensor) -> tf.Tensor:
        return _softmax_mean(tf.matmul(steps, self.kernel), steps, rows, num_rows)

    def l2_penalties(self) -> list[tuple[tf.Variable, float]]:
        return [(self.kernel, self._l2)]


class TextCNN(tf.Module):
    """Convolutions along the steps, each reduced to its highest value (Kim, 2014)."""

    def __init__(self, config: feature_pb2.TextCNN, step_width: int, seeds: Seeds) -> None:
        super().__init__()
        _check_filters(config)
        self._length = config.pad_sequence_length
        self._sizes = list(config.filter_sizes)
        self._activation = find_activation(config.activation)
        self.filters = [
            Dense(size * step_width, count, seeds)
            for size, count in zip(self._sizes, config.num_filters, strict=True)
        ]
        self.width = sum(config.num_filters)

    def __call__(self, steps: tf.Tensor, rows: tf.Tensor, num_rows: tf.Tensor) -> tf.Tensor:
        lists = tf.RaggedTensor.from_value_rowids(steps, rows, num_rows, validate=False)
        padded = lists.to_tensor(shape=[None, self._length, steps.shape[1]])
        highest = []
        for size, layer in zip(self._sizes, self.filters, strict=True):
            places = self._length - size + 1
            windows = tf.concat([padded[:, start : start + places] for start in range(size)], axis=2)
            highest.append(tf.reduce_max(self._activation(layer(windows)), axis=1))
        return tf.concat(highest, axis=1)


def _not_empty(matrix: tf.Tensor) -> tf.Tensor:
    """With a row of zeros, if it has none."""
    return tf.pad(matrix, [[0, tf.maximum(1 - tf.shape(matrix)[0], 0)], [0, 0]])


def _pairs(queries: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    return tf.concat([queries, steps, queries - steps, queries * steps], axis=1)


def _paired(first: Sequence[Part], second: Sequence[Part]) -> list[Part]:
    """The parts of a difference or a product, each of whose columns comes from both sides."""
    sides = ([part.keys for part in parts for _ in range(part.width)] for parts in (first, second))
    runs = itertools.groupby(zip(*sides, strict=True))
    return [Part((*left, *right), len(list(run))) for (left, right), run in runs]


def _softmax_mean(scores: tf.Tensor, steps: tf.Tensor, rows: tf.Tensor, num_rows: tf.Tensor) -> tf.Tensor:
    highest = tf.stop_gradient(tf.math.unsorted_segment_max(scores, rows, num_rows))
    weights = tf.exp(scores - tf.gather(highest, rows))
    sums = tf.math.unsorted_segment_sum(weights * steps, rows, num_rows)
    return tf.math.divide_no_nan(sums, tf.math.unsorted_segment_sum(weights, rows, num_rows))


def _check_filters(config: feature_pb2.TextCNN) -> None:
    sizes = list(config.filter_sizes)
    counts = list(config.num_filters)
    if not sizes or len(sizes) != len(counts) or 0 in sizes + counts:
        raise ConfigError(
            f"filter_sizes {sizes} does not fit num_filters {counts}. Give each size a count, all above 0."
        )
    if max(sizes) > config.pad_sequence_length:
        raise ConfigError(
            f"a filter of {max(sizes)} steps does not fit pad_sequence_length: {config.pad_sequence_length}."
            " Raise that."
        )

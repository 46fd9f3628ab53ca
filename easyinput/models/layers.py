"""Dense layers as plain modules."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from easyinput.errors import ConfigError, suggestion
from easyinput.models.parts import Inputs, parts_of, total_width
from easyinput.models.seeds import Seeds
from easyinput.protos import model_pb2

_ACTIVATIONS = {
    "linear": tf.identity,
    **{
        name: getattr(tf.nn, name)
        for name in ("relu", "leaky_relu", "elu", "selu", "gelu", "swish", "tanh", "sigmoid")
    },
}


class Regularised(tf.Module):
    """A layer with weights that the optimizer pulls towards zero."""

    def l2_penalties(self) -> list[tuple[tf.Variable, float]]:
        """Variables, each with the strength s of its penalty s/2 * w**2."""
        raise NotImplementedError


class Affine(NamedTuple):
    """`(inputs - centre) @ kernel + bias`: a trained layer and its normalisation in one."""

    centre: tf.Tensor
    kernel: tf.Tensor
    bias: tf.Tensor


class Dense(Regularised):
    """A linear layer with a bias."""

    def __init__(self, input_width: Inputs, width: Inputs, seeds: Seeds, l2: float = 0.0) -> None:
        """Given parts in place of a width, a warm start can follow features that come, go or move."""
        super().__init__()
        self.input_parts = parts_of(input_width)
        self.output_parts = parts_of(width)
        input_width = total_width(input_width)
        width = total_width(width)
        self.kernel = tf.Variable(initial_kernel(input_width, width, seeds), name="kernel")
        self.bias = tf.Variable(tf.zeros([width]), name="bias")
        self._l2 = l2

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.matmul(inputs, self.kernel) + self.bias

    def folded(self) -> Affine:
        return Affine(tf.zeros(self.kernel.shape[:1]), self.kernel, self.bias)

    def l2_penalties(self) -> list[tuple[tf.Variable, float]]:
        return [(self.kernel, self._l2)]


class BatchNorm(tf.Module):
    """Normalises by the batch's statistics in training, and by their moving averages otherwise."""

    _EPSILON = 1e-3
    _AVERAGED_BATCHES = 20.0
    # Both are multiples of the average variance.
    _LARGE_VARIANCE = 10.0
    _UNLIKE_VARIANCE = 1000.0

    def __init__(self, width: int, input_width: int = 0) -> None:
        """`input_width` is that of the Dense layer in front of it, for `after`."""
        super().__init__()
        self.scale = tf.Variable(tf.ones([width]), name="scale")
        self.offset = tf.Variable(tf.zeros([width]), name="offset")
        self.mean = tf.Variable(tf.zeros([width]), trainable=False, name="mean")
        self.variance = tf.Variable(tf.ones([width]), trainable=False, name="variance")
        self.batches = tf.Variable(0.0, trainable=False, name="batches")
        self.input_mean = tf.Variable(tf.zeros([input_width]), trainable=False, name="input_mean")
        self.uses_averages = True
        self.updates_averages = True

    def __call__(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        if not training and self.uses_averages:
            return self._normalised(inputs, self.mean, self.variance)
        mean, variance = tf.nn.moments(inputs, axes=_row_axes(inputs))
        if training:
            self._update_averages(variance, [(self.mean, mean)])
        return self._normalised(inputs, mean, variance)

    def after(self, layer: Dense, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        """Normalises `layer(inputs)`, with the mean averaged in front of the layer.

        An average of the layer's outputs would trail its weights. For an input that lies far from 0, such as
        a year or a constant, that lag is many times the spread.
        """
        if not training:
            return self(layer(inputs - self.input_mean), training)
        outputs = layer(inputs)
        mean, variance = tf.nn.moments(outputs, axes=_row_axes(inputs))
        input_mean = tf.reduce_mean(inputs, axis=_row_axes(inputs))
        self._update_averages(variance, [(self.input_mean, input_mean), (self.mean, layer.bias.read_value())])
        return self._normalised(outputs, mean, variance)

    def folded(self, layer: Dense) -> Affine:
        """What `after` computes outside training."""
        gain = self.scale * tf.math.rsqrt(self.variance + self._EPSILON)
        bias = self._normalised(layer.bias, self.mean, self.variance)
        return Affine(self.input_mean, layer.kernel * gain, bias)

    def _normalised(self, inputs: tf.Tensor, mean: tf.Tensor, variance: tf.Tensor) -> tf.Tensor:
        return (inputs - mean) * (self.scale * tf.math.rsqrt(variance + self._EPSILON)) + self.offset

    def _update_averages(self, variance: tf.Tensor, means: Sequence[tuple[tf.Variable, tf.Tensor]]) -> None:
        """Leaves out a batch whose variance is unlike the average: one outlier would rule it for long.

        `batches` is a vote. Each batch that is alike adds one, and each that is not takes one away. At 0 the
        averages start anew, so they follow a lasting change, and recover from an outlier in the first batch.
        """
        if not self.updates_averages:
            return
        votes = tf.minimum(self.batches.read_value(), self._AVERAGED_BATCHES)
        batch_level = tf.reduce_mean(variance) + self._EPSILON
        ratio = batch_level / (tf.reduce_mean(self.variance) + self._EPSILON)
        is_alike = (ratio < self._UNLIKE_VARIANCE) & (ratio > 1 / self._UNLIKE_VARIANCE)
        starts_anew = (votes < 1) & tf.math.is_finite(batch_level)
        self.batches.assign(tf.where(is_alike | starts_anew, votes + 1, tf.maximum(votes - 1, 0.0)))
        # A plain mean at first, so that a short run is not judged by its first batch.
        rate = 1 / tf.minimum(votes + 1, self._AVERAGED_BATCHES)
        # A large variance counts for less, so it moves the average far only if it keeps coming.
        rate *= tf.minimum(self._LARGE_VARIANCE / ratio, 1.0)
        for average, value in (*means, (self.variance, variance)):
            # With assign_add, workers that share a parameter server could make a variance negative.
            before = average.read_value()
            blended = tf.where(is_alike, before + rate * (value - before), before)
            average.assign(tf.where(starts_anew, value, blended))


@contextlib.contextmanager
def batch_statistics(model: tf.Module) -> Iterator[None]:
    """Has a model normalise as in training, without dropping out units or changing a variable."""
    norms = [module for module in model.submodules if isinstance(module, BatchNorm)]
    try:
        for norm in norms:
            norm.uses_averages = False
        yield
    finally:
        for norm in norms:
            norm.uses_averages = True


class DNN(tf.Module):
    """A stack of dense layers, each followed by batch normalisation, the activation and dropout."""

    def __init__(self, config: model_pb2.DNN, input_width: Inputs, seeds: Seeds, l2: float = 0.0) -> None:
        super().__init__()
        _check_dnn(config)
        inputs = [input_width, *config.hidden_units]
        widths = list(map(total_width, inputs))
        self.width = widths[-1]
        self.outputs: Inputs = parts_of(inputs[-1]) or self.width
        """For the next layer. With no hidden units, they are still the features."""
        self.layers = [Dense(inputs[i], widths[i + 1], seeds, l2) for i in range(len(config.hidden_units))]
        self.norms = [BatchNorm(widths[i + 1], widths[i]) for i in range(len(self.layers)) if config.use_bn]
        self.activation = find_activation(config.activation)
        self._dropout_rates = list(config.dropout_ratio)
        self._dropout_streams = [seeds.new_stream() for _ in self.layers]
        self._seeds = seeds

    def __call__(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        hidden = inputs
        for index, layer in enumerate(self.layers):
            hidden = self.norms[index].after(layer, hidden, training) if self.norms else layer(hidden)
            hidden = self.activation(hidden)
            if training and self._dropout_rates:
                seed = self._seeds.for_step(self._dropout_streams[index])
                hidden = tf.nn.experimental.stateless_dropout(hidden, self._dropout_rates[index], seed)
        return hidden

    def folded(self) -> list[Affine]:
        """Outside training, what each layer computes ahead of its activation."""
        if not self.norms:
            return [layer.folded() for layer in self.layers]
        return [norm.folded(layer) for norm, layer in zip(self.norms, self.layers, strict=True)]


def _row_axes(inputs: tf.Tensor) -> list[int]:
    return list(range(inputs.shape.rank - 1))


def initial_kernel(input_width: int, width: int, seeds: Seeds) -> tf.Tensor:
    limit = math.sqrt(6 / (input_width + width))
    return tf.random.stateless_uniform([input_width, width], seeds.for_weights(), -limit, limit)


def find_activation(spelling: str) -> Callable[[tf.Tensor], tf.Tensor]:
    if (name := spelling.removeprefix("tf.nn.")) not in _ACTIVATIONS:
        raise ConfigError(f'no activation "{spelling}". {suggestion(name, _ACTIVATIONS)}', ("model_config",))
    return _ACTIVATIONS[name]


def _check_dnn(config: model_pb2.DNN) -> None:
    at = ("model_config",)
    units = list(config.hidden_units)
    rates = [round(rate, 6) for rate in config.dropout_ratio]
    if 0 in units:
        raise ConfigError(f"hidden_units {units} has a layer of no units. Remove the 0.", at)
    if rates and (len(rates) != len(units) or not all(0 <= rate < 1 for rate in rates)):
        raise ConfigError(
            f"dropout_ratio {rates} does not fit hidden_units {units}."
            " Give one rate for each layer, at least 0 and below 1.",
            at,
        )

"""Takes a regression's `y` from the scale of `user_define_fn` to its label's unit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from easyinput.config import checked
from easyinput.config.joined_fields import declared_fields
from easyinput.config.notices import warn_once
from easyinput.decode.graph.backend import GraphBackend
from easyinput.errors import ConfigError
from easyinput.features.functions import find_function, is_registered
from easyinput.models.embeddings import Features
from easyinput.models.heads import Head, RegressionHead
from easyinput.protos.pipeline_pb2 import PipelineConfig

Outputs = Mapping[str, tf.Tensor]
Inverse = Callable[[tf.Tensor], tf.Tensor]

_OPTION = "inverse_label_fn"
_AT = ("model_config", _OPTION)
# Only inverses that take any number, since a model may give any.
_INVERSES: dict[str, Inverse] = {
    "signed_log1p": lambda values: tf.sign(values) * tf.math.expm1(tf.abs(values)),
    "log1p": tf.math.expm1,
    "log": tf.exp,
    "sqrt": lambda values: tf.square(tf.nn.relu(values)),
    "asinh": tf.sinh,
    "negative": tf.negative,
}


def find_inverses(config: PipelineConfig, heads: Sequence[Head]) -> dict[str, Inverse]:
    """For each regression label that has one, the function that undoes its `user_define_fn`."""
    options = config.model_config
    functions = {}
    has_function = any(field.user_define_fn for field in declared_fields(config.data_config).values())
    numbers = {head.label for head in heads if isinstance(head, RegressionHead)}
    if numbers and has_function:
        fields = declared_fields(checked(config.data_config, config.feature_configs)[0]).values()
        functions = {
            field.input_name: field.user_define_fn
            for field in fields
            if field.user_define_fn and field.input_name in numbers
        }
    if options.inverse_label_fn == "none":
        return {}
    if not options.inverse_label_fn:
        built_in = {label: _built_in(label, name) for label, name in functions.items()}
        return {label: inverse for label, inverse in built_in.items() if inverse}
    if len(set(functions.values())) != 1:
        raise ConfigError(
            f"{_OPTION} needs loss_type: L2_LOSS, and one user_define_fn among the labels. Remove it.",
            _AT,
        )
    try:
        named = find_function(options.inverse_label_fn, _OPTION)
    except ConfigError as error:
        raise ConfigError(str(error), _AT) from None
    return dict.fromkeys(functions, lambda values: named(GraphBackend(), values))


def _built_in(label: str, name: str) -> Inverse | None:
    inverse = _INVERSES.get(name.rpartition(".")[2]) if not is_registered(name) else None
    if not inverse:
        warn_once(
            f'no inverse of "{name}" is known, so the model predicts {name}({label}), and the metrics are on'
            f' that scale. Name the inverse in model_config.{_OPTION}, or set it to "none" to keep this.'
        )
    return inverse


def in_label_units(outputs: Outputs, heads: Sequence[Head], inverses: Mapping[str, Inverse]) -> Outputs:
    restored = dict(outputs)
    for head in heads:
        if isinstance(head, RegressionHead) and head.label in inverses and head.prediction_key in outputs:
            restored[head.prediction_key] = inverses[head.label](outputs[head.prediction_key])
    return restored


class InLabelUnits(tf.Module):
    """A model as it is exported. Its own outputs stay on the scale of its loss, which reads them."""

    def __init__(
        self, model: Callable[[Features], Outputs], heads: Sequence[Head], inverses: Mapping[str, Inverse]
    ) -> None:
        super().__init__()
        self.model = model
        self._restore = lambda outputs: in_label_units(outputs, heads, inverses)

    def __call__(self, features: Features) -> Outputs:
        return self._restore(self.model(features))

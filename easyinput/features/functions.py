"""The functions that a config may name. A config never runs or imports code of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from easyinput.errors import ConfigError, suggestion

Function = Callable[[tf.Tensor], tf.Tensor]

# Only those that treat each value alone: the result of a row must not depend on its batch.
_ELEMENTWISE = (  # noqa: SIM905
    "abs acos acosh asin asinh atan atanh bessel_i0 bessel_i0e bessel_i1 bessel_i1e ceil cos cosh digamma "
    "erf erfc erfcinv erfinv exp expm1 floor lgamma log log1p log_sigmoid ndtri negative reciprocal "
    "reciprocal_no_nan rint round rsqrt sigmoid sign sin sinh softplus softsign sqrt square tan tanh "
).split()


def _on_floats(function: Function) -> Function:
    return lambda values: function(values if values.dtype.is_floating else tf.cast(values, tf.float32))


def _signed_log1p(values: tf.Tensor) -> tf.Tensor:
    return tf.sign(values) * tf.math.log1p(tf.abs(values))


_BUILT_IN = {f"tf.math.{name}": _on_floats(getattr(tf.math, name)) for name in _ELEMENTWISE}
_BUILT_IN["signed_log1p"] = _on_floats(_signed_log1p)
_registered: dict[str, Function] = {}


def register_function(name: str | Function, function: Function | None = None) -> Any:
    """Let configs name a function of one tensor in `normalizer_fn` or `user_define_fn`.

    Use it as `@register_function`, `@register_function("name")` or `register_function("name", function)`.
    The function must be made of TensorFlow ops, and treat each row alone.
    """
    if not isinstance(name, str):
        return register_function(name.__name__, name)
    if function is None:
        return lambda decorated: register_function(name, decorated)
    _registered[name] = function
    return function


def is_built_in(name: str) -> bool:
    return name not in _registered


def find_function(name: str, option: str) -> Function:
    known = _BUILT_IN | _registered
    # tf.log1p and the like are TensorFlow 1's names for the same functions.
    for spelling in (name, name.replace("tf.", "tf.math.", 1)):
        if spelling in known:
            return known[spelling]
    raise ConfigError(
        f'{option}: no function "{name}". {suggestion(name, known)}'
        " Register your own with easyinput.register_function, in a module that you pass to --plugin.",
        (option,),
    )

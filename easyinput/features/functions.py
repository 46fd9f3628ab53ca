"""The functions that a config may name. A config never runs or imports code of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from easyinput.columns import Array
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.elementwise import UNARY
from easyinput.errors import ConfigError, suggestion

_SIGNED_LOG1P = "signed_log1p"


class Function(ABC):
    """A `normalizer_fn` or `user_define_fn`. It treats each row alone, so no result depends on its batch."""

    @abstractmethod
    def __call__(self, ops: Backend, values: Array) -> Array: ...

    @abstractmethod
    def result_dtype(self, dtype: str, shape: Sequence[int]) -> str:
        """For rows of that type and shape."""

    def normalize(self, ops: Backend, values: Array) -> Array:
        """From float32 to float32 of the same shape."""
        return self(ops, values)


@dataclass(frozen=True)
class _BuiltIn(Function):
    """A function that ships with easyinput. It works in float64, so both backends round to one float32."""

    name: str

    def __call__(self, ops: Backend, values: Array) -> Array:
        dtype = ops.dtype(values)
        apply = ops.math if dtype == "float64" else ops.rounded_math
        if dtype not in FLOAT_LIMITS:
            values = ops.to_float32(values)
        if self.name == _SIGNED_LOG1P:
            return ops.math("sign", values) * apply("log1p", abs(values))
        return apply(self.name, values)

    def result_dtype(self, dtype: str, shape: Sequence[int]) -> str:
        return "float64" if dtype == "float64" else "float32"


@dataclass(frozen=True)
class _Registered(Function):
    """A user's function of TensorFlow ops. Only the graph backend can run it."""

    function: Callable[[Any], Any]

    def __call__(self, ops: Backend, values: Array) -> Array:
        return self.function(values)

    def result_dtype(self, dtype: str, shape: Sequence[int]) -> str:
        import tensorflow as tf

        with tf.Graph().as_default():
            return self.function(tf.compat.v1.placeholder(dtype, [None, *shape])).dtype.name

    def normalize(self, ops: Backend, values: Array) -> Array:
        import tensorflow as tf

        return tf.ensure_shape(ops.to_float32(self.function(values)), values.shape)


_BUILT_IN: dict[str, Function] = {f"tf.math.{name}": _BuiltIn(name) for name in UNARY}
_BUILT_IN[_SIGNED_LOG1P] = _BuiltIn(_SIGNED_LOG1P)
_registered: dict[str, Function] = {}


def register_function(name: str | Callable[[Any], Any], function: Callable[[Any], Any] | None = None) -> Any:
    """Let configs name a function of one tensor in `normalizer_fn` or `user_define_fn`.

    Use it as `@register_function`, `@register_function("name")` or `register_function("name", function)`.
    The function must be made of TensorFlow ops, and treat each row alone.
    """
    if not isinstance(name, str):
        return register_function(name.__name__, name)
    if function is None:
        return lambda decorated: register_function(name, decorated)
    _registered[name] = _Registered(function)
    return function


def is_registered(name: str) -> bool:
    """Whether the name is that of a user's function, which needs TensorFlow."""
    return any(spelling in _registered for spelling in _spellings(name))


def find_function(name: str, option: str) -> Function:
    for known in (_registered, _BUILT_IN):
        for spelling in _spellings(name):
            if spelling in known:
                return known[spelling]
    raise ConfigError(
        f'{option}: no function "{name}". {suggestion(name, _BUILT_IN | _registered)}'
        " Register your own with easyinput.register_function, in a module that you pass to --plugin.",
        (option,),
    )


def _spellings(name: str) -> tuple[str, str]:
    # tf.log1p and the like are TensorFlow 1's names for the same functions.
    return name, name.replace("tf.", "tf.math.", 1)

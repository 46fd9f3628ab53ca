"""A user's eager model inside a v1 graph. It cannot be called there, but its SavedModel can be loaded."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from easyinput.errors import ConfigError, DataError, EasyInputError
from easyinput.features.base import Tensors
from easyinput.padding import Padded, Padding, pads
from easyinput.schema import PREDICT, Schema
from easyinput.serving.dependencies import keys_read
from easyinput.serving.loaded import RANK_SIGNATURE
from easyinput.serving.model_inputs import ModelInputs, is_keras
from easyinput.serving.outputs import dense_parts
from easyinput.serving.rank_features import RankFeatures
from easyinput.serving.towers import SeparateTower

_SCORE = "score"

_log = logging.getLogger("easyinput")


class _Traced:
    """A call of the model as a function of plain tensors, which keeps its signature in a SavedModel."""

    def __init__(self, call: Callable[[Any], dict[str, tf.Tensor]], argument: Any) -> None:
        specs = tf.nest.map_structure(tf.type_spec_from_value, argument)

        def score(components: list[tf.Tensor]) -> list[tf.Tensor]:
            outputs = call(tf.nest.pack_sequence_as(specs, components, expand_composites=True))
            self.output_keys = list(outputs)
            return list(outputs.values())

        self.function = tf.function(score, [[tf.TensorSpec(t.shape, t.dtype) for t in _components(argument)]])
        self.concrete = self.function.get_concrete_function()


class Scorer:
    """A model that is traced for one form of the features.

    Args:
        arrange: makes the model's argument from the flat features.
        features: those of a request.
        towers: the parts of the model that get signatures of their own.
        takes_rank_features: whether the model may be given `RankFeatures`, and not only a plain dict.
    """

    def __init__(
        self,
        model: Any,
        arrange: Callable[[Tensors], Any],
        features: Tensors,
        towers: Mapping[str, SeparateTower] | None = None,
        takes_rank_features: bool = False,
    ) -> None:
        self._model = model
        self._arrange = arrange
        self._feature_keys = list(features)
        self.towers = dict(towers or {})
        self._takes_rank_features = takes_rank_features
        with _graph_of(features).as_default():
            arranged = arrange(features)
        tensors = _components(arranged)
        self._traced = {_SCORE: _Traced(self._call, arranged)}
        function = self._traced[_SCORE].concrete
        self.keys_read = keys_read(features, tensors, function, self._traced[_SCORE].output_keys)
        self._holder = tf.Module()
        # The variables that scoring reads, without an optimizer's. The model itself may also hold tables.
        self._holder.weights = list(function.variables)
        if len(function.captured_inputs) > len(function.variables):
            self._holder.model = model
        dense = {id(tensor) for tensor in features.values() if isinstance(tensor, tf.Tensor)}
        read = [tensor for tensor, fed in zip(tensors, function.inputs, strict=False) if fed.consumers()]
        self.reads_lists = any(id(tensor) not in dense for tensor in read)
        dtypes = {tensor.dtype for op in function.graph.get_operations() for tensor in op.outputs}
        self.has_half_precision = bool(dtypes & {tf.float16, tf.bfloat16})

    def __call__(self, features: Tensors) -> dict[str, tf.Tensor]:
        """The outputs of the model itself, for eager features."""
        return self._call(self._arrange({key: features[key] for key in self._feature_keys}))

    def require_finite_weights(self) -> None:
        for variable in self._holder.weights:
            if variable.dtype.is_floating and not tf.reduce_all(tf.math.is_finite(variable)):
                raise DataError(
                    f'the export is withheld, since the model\'s variable "{variable.name}" holds NaN or'
                    " infinity. Look for a feature with very large values (`easyinput check --report` shows"
                    " them) and scale it, or lower the learning rate. Then train again."
                )

    def trace(self, features: Tensors, tower: str = "") -> None:
        """Readies the model, or one of its towers, for `in_graph` with those features."""
        name = self._function_name(features, tower)
        if name not in self._traced:
            call = self.towers[tower].embed if tower else lambda sides: self._call(RankFeatures(*sides))
            self._traced[name] = _Traced(call, self._argument(name, features))

    def save(self, directory: str) -> None:
        self._holder.functions = {name: traced.function for name, traced in self._traced.items()}
        tf.saved_model.save(self._holder, directory, signatures={})

    def in_graph(self, loaded: Any, features: Tensors, tower: str = "") -> dict[str, tf.Tensor]:
        """The outputs in the current graph, into which `loaded` has brought what `save` wrote."""
        name = self._function_name(features, tower)
        outputs = loaded.functions[name](_components(self._argument(name, features)))
        return dict(zip(self._traced[name].output_keys, outputs, strict=True))

    def _function_name(self, features: Tensors, tower: str) -> str:
        is_rank = self._takes_rank_features and isinstance(features, RankFeatures)
        return tower or (RANK_SIGNATURE if is_rank else _SCORE)

    def _argument(self, name: str, features: Any) -> Any:
        if name == RANK_SIGNATURE:
            return features.shared, features.own, features.index
        return self._arrange(features)

    def _call(self, arranged: Any) -> dict[str, tf.Tensor]:
        # As `predict` calls it, whatever default the model's own `call` has.
        options = {"training": False} if is_keras(self._model) else {}
        return dense_parts(_named(self._model(arranged, **options)))


def scorer_for(
    model: Any, schema: Schema, features: Tensors, padded: Padded | None, handed_out: Sequence[Padded]
) -> Scorer:
    """Traces the model, with lists as `padded` says.

    For None, the model's inputs decide, or else the forms that the pipeline has `handed_out`.
    """
    inputs = ModelInputs(model, schema, features)

    def traced(form: Padded) -> Scorer:
        padding = Padding(schema, PREDICT, True, form) if pads(form) else None
        try:
            return Scorer(model, lambda features: inputs.arranged(features, padding), features)
        except EasyInputError:
            raise
        except Exception as error:
            raise _call_error(error, form, features) from error

    if padded is not None:
        return traced(padded)
    forms = inputs.forms(handed_out)
    working = []
    for form in forms:
        with contextlib.suppress(ConfigError):
            working.append((form, traced(form)))
    if not working:
        # A model that says nothing of its inputs, and takes none of those forms, is left with ragged lists.
        return traced(forms[0] if inputs.are_known else False)
    form, scorer = working[0]
    if len(working) > 1 and scorer.reads_lists:
        choices = " and ".join(f"padded={form}" for form, _ in working)
        raise ConfigError(
            f"this pipeline was read with {choices}, and the model can be called with each."
            " Give export the `padded` that the model was trained with."
        )
    if pads(form) and scorer.reads_lists:
        _log.info("The export pads the model's lists, as they were padded for training.")
    return scorer


def _call_error(error: Exception, form: Padded, features: Tensors) -> ConfigError:
    message = f"the model cannot be called with the features ({type(error).__name__}: {_gist(error)})."
    if not any(isinstance(tensor, tf.RaggedTensor) for tensor in features.values()):
        return ConfigError(f'{message} It must take what dataset("predict") yields.')
    lists = "padded" if pads(form) else "ragged"
    return ConfigError(
        f"{message} Its lists were {lists}. Give export the `padded` that it was trained with."
    )


def _gist(error: Exception) -> str:
    """Without the stack and the list of arguments that TensorFlow and Keras add."""
    text = str(error).partition("Arguments received by")[0].partition("Call arguments received")[0]
    return text.strip().rpartition("\n")[2].strip().replace("\x1b[1m", "").replace("\x1b[0m", "")[:300]


def _graph_of(features: Tensors) -> tf.Graph:
    return _components(features)[0].graph


def _components(features: Any) -> list[tf.Tensor]:
    return tf.nest.flatten(features, expand_composites=True)


def _named(outputs: Any, key: str = "") -> dict[str, Any]:
    """Flat, with a slash between the keys of nested dicts."""
    if isinstance(outputs, Mapping):
        parts = {f"{key}/{name}" if key else str(name): part for name, part in outputs.items()}
    elif isinstance(outputs, (list, tuple)):
        parts = {f"{key or 'output'}_{index}": part for index, part in enumerate(outputs)}
    else:
        return {key or "output": outputs}
    return {name: tensor for path, part in parts.items() for name, tensor in _named(part, path).items()}

"""The form in which a model takes its features: which of them, and whether lists are ragged or padded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from easyinput.errors import ConfigError, suggestion
from easyinput.features.base import Tensors
from easyinput.layouts import channels
from easyinput.padding import Padded, Padding, list_specs, mask_key, pads
from easyinput.schema import PREDICT, Schema


@dataclass(frozen=True)
class _ModelInput:
    """One input of a model, under the flat key of its feature."""

    key: str
    shape: tuple[int | None, ...]
    is_ragged: bool = False


class ModelInputs:
    """What a model says about its inputs.

    A Keras model of `Input`s and a `tf.function` with a signature declare them. A subclassed Keras model
    only recalls the shapes of its first call, and any other model says nothing.
    """

    def __init__(self, model: Any, schema: Schema, features: Tensors) -> None:
        self._schema = schema
        self._lists = list_specs(schema, PREDICT)
        keys = [*features, *map(mask_key, self._lists)]
        declared = _declared(model)
        self._is_declared = declared is not None
        self._structure = _recalled(model, keys) if declared is None else _matched(declared, keys)
        self._inputs = {each.key: each for each in tf.nest.flatten(self._structure) if each}

    @property
    def are_known(self) -> bool:
        return bool(self._inputs)

    def forms(self, handed_out: Sequence[Padded]) -> list[Padded]:
        """The values of `padded` that may suit the model, given those that the pipeline was read with."""
        if not self.are_known:
            return list(handed_out)
        lengths = self._list_lengths()
        fixed = {key: each for key, each in lengths.items() if None not in each}
        if self._is_declared and fixed and fixed == lengths:
            # The other lists never reach the model, so any length does for them.
            return [dict.fromkeys(self._lists, 1) | fixed]  # type: ignore[list-item]
        takes_ragged = all(self._inputs[key].is_ragged for key in lengths if key in self._inputs)
        if not fixed and (takes_ragged or not self._is_declared):
            return [False]
        if forms := [form for form in handed_out if pads(form) or not fixed]:
            return forms
        example = {key: each[0] if len(each) == 1 else each for key, each in fixed.items()} or True
        raise ConfigError(
            f'the model takes "{next(iter(fixed or lengths))}" as a dense tensor, but lists are ragged unless'
            f" they are padded. Give export the `padded` that the model was trained with, such as"
            f" padded={example}, or padded=False if it was trained on ragged lists."
        )

    def arranged(self, features: Tensors, padding: Padding | None) -> Any:
        """The model's argument, from flat features whose lists are ragged."""
        if not self.are_known:
            nested = channels.nested(self._schema, features)
            return padding(nested) if padding else nested
        taken = {key: value for key, value in features.items() if self._takes(key)}
        flat = padding(taken) if padding else taken
        return tf.nest.map_structure(lambda each: self._fitting(each, flat), self._structure)

    def _takes(self, key: str) -> bool:
        return key in self._inputs or mask_key(key) in self._inputs

    def _list_lengths(self) -> dict[str, tuple[int | None, ...]]:
        """For each list that the model takes, the lengths in its shape."""
        lengths = {}
        for key, spec in self._lists.items():
            for name in (key, mask_key(key), spec.weight_key):
                if name in self._inputs and key not in lengths:
                    lengths[key] = self._inputs[name].shape[1 : 1 + spec.shape.count(None)] or (None,)
        return lengths

    def _fitting(self, wanted: _ModelInput, features: Tensors) -> Any:
        if wanted.key not in features:
            raise ConfigError(
                f'the model takes the mask "{wanted.key}", which only padded lists have.'
                " Give export the `padded` that the model was trained with."
            )
        tensor = features[wanted.key]
        if not self._is_declared or wanted.key not in self._lists:
            return tensor
        levels = self._lists[wanted.key].shape.count(None)
        is_ragged = isinstance(tensor, tf.RaggedTensor)
        sizes = zip(wanted.shape[1 : 1 + levels], tensor.shape[1:], strict=False)
        if any(size not in (None, given) for size, given in sizes) or (wanted.is_ragged and not is_ragged):
            taken = "ragged" if wanted.is_ragged else f"in the shape {wanted.shape}"
            given = "ragged" if is_ragged else f"in the shape {tuple(tensor.shape)}"
            raise ConfigError(
                f'the model takes "{wanted.key}" {taken}, but would get it {given}.'
                " Give export the `padded` that the model was trained with."
            )
        return tensor


def is_keras(model: Any) -> bool:
    """Whether it is a Keras model. Keras is not imported: that is slow, and there are two of it."""
    return hasattr(model, "get_build_config")


def _declared(model: Any) -> Any:
    """Keras tensors or type specs, nested as the model takes them. None if it declares none."""
    if is_keras(model):
        inputs = getattr(model, "inputs", None)
        return getattr(model, "input", inputs[0]) if inputs else None
    signature = getattr(model, "input_signature", None) or getattr(model.__call__, "input_signature", None)
    return signature[0] if signature else None


def _matched(declared: Any, keys: Sequence[str], channel: str = "") -> Any:
    """The same structure of `_ModelInput`s. In a dict an input goes by its key, and elsewhere by its name."""
    if isinstance(declared, Mapping):
        return {
            name: _matched(part, keys, f"{channel}{name}/")
            if isinstance(part, Mapping)
            else _input(channel + name, part, keys)
            for name, part in declared.items()
        }
    features = [key for key in keys if key not in map(mask_key, keys)]
    has_no_choice = len(features) == len(tf.nest.flatten(declared)) == 1
    return tf.nest.map_structure(
        lambda part: _input(features[0] if has_no_choice else getattr(part, "name", ""), part, keys), declared
    )


def _input(key: str, declared: Any, keys: Sequence[str]) -> _ModelInput:
    if key not in keys:
        raise ConfigError(
            f'the model takes an input "{key}", and no feature has that key. {suggestion(str(key), keys)}'
            " Or export a function that takes the features and calls the model."
        )
    spec = getattr(declared, "type_spec", declared)
    is_ragged = isinstance(spec, tf.RaggedTensorSpec) or getattr(declared, "ragged", False)
    return _ModelInput(key, _sizes(declared.shape), is_ragged)


def _recalled(model: Any, keys: Sequence[str]) -> Any:
    """The features of a subclassed Keras model's first call, as `_ModelInput`s."""
    config = (model.get_build_config() if is_keras(model) else None) or {}

    def among_features(shapes: Mapping[str, Any], channel: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, shape in shapes.items():
            if isinstance(shape, Mapping):
                found[name] = among_features(shape, f"{channel}{name}/")
            elif channel + name in keys:
                found[name] = _ModelInput(channel + name, _sizes(shape))
        return found

    shapes = config.get("input_shape")
    return among_features(shapes, "") if isinstance(shapes, Mapping) else None


def _sizes(shape: Any) -> tuple[int | None, ...]:
    shape = tf.TensorShape(shape)
    return tuple(shape) if shape.rank else ()

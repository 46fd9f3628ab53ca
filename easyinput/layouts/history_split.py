"""`history_split`: each history as a long, older part and a short, recent one, as NVIDIA's SIM takes them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from easyinput.columns import Array, Column
from easyinput.decode.backend import Backend
from easyinput.decode.dispatch import backend_of
from easyinput.decode.problems import shown
from easyinput.errors import ConfigError
from easyinput.features.base import Tensors
from easyinput.features.ids import has_vocabulary
from easyinput.features.vocabularies import vocabulary_of
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.stage import Stage
from easyinput.schema import Schema
from easyinput.spec import OutputSpec

_POSITIVE = "positive_history"
_NEGATIVE = "negative_history"
_LONG = "long"
_SHORT = "short"
MASKS = (f"{_LONG}_sequence_mask", f"{_SHORT}_sequence_mask")
_GROUPS = {
    _POSITIVE: {"long_sequence_features": _LONG, "short_sequence_features": _SHORT},
    _NEGATIVE: {"short_neg_sequence_features": _SHORT},
}
_AT = ("data_config", "history_split")
_PADDING_WORD = re.compile(rb"[\W_]*(0|pad|padding|mask|none|null)?[\W_]*|-1", re.IGNORECASE)


def split_histories(data: DatasetConfig) -> dict[str, list[str]]:
    """The features of each channel that `history_split` cuts."""
    channels = {channel.name: channel.feature_names for channel in data.channels}
    return {channel: list(dict.fromkeys(channels.get(channel, ()))) for channel in _GROUPS}


def mask_of(key: str) -> str:
    """The key of the mask that goes with a part of a history. For any other key, ""."""
    group = key.partition("/")[0]
    return next((f"{parts[group]}_sequence_mask" for parts in _GROUPS.values() if group in parts), "")


class HistorySplitStage(Stage):
    """Pads each history on the left, and cuts it into its two parts with a mask for each."""

    def __init__(self, schema: Schema, mode: str, encoded: bool) -> None:
        super().__init__(schema, mode, encoded)
        channels = split_histories(schema.data)
        self.histories = [(channel, key) for channel, keys in channels.items() for key in keys]
        if not channels[_POSITIVE]:
            raise ConfigError(
                f'history_split needs a history. List its features in a channel named "{_POSITIVE}".',
                _AT,
            )
        self._configs = {config.feature_name: config for _, config in schema.feature_configs}
        for _, key in self.histories:
            self._check(key)
        options = schema.data.history_split
        self._long = options.long_length
        self.length = self._long + options.short_length if options.HasField("short_length") else self._width()
        first = self._configs[self.histories[0][1]]
        is_list = schema.specs[first.feature_name].shape[0] is None
        is_padded = schema.rules.fields[first.input_names[0]].width > 1
        self.masks_by_length = is_list and not is_padded and not options.mask_zero
        """Otherwise the masks hide the steps that look like padding."""
        if not self.masks_by_length and not options.mask_zero and has_vocabulary(first):
            self._require_padding_word(first)

    @classmethod
    def applies(cls, schema: Schema, mode: str) -> bool:
        return schema.data.HasField("history_split")

    def finish(self, features: Tensors, labels: Tensors) -> tuple[Tensors, Tensors]:
        features = dict(features)
        histories = [features.pop(f"{channel}/{key}") for channel, key in self.histories]
        ops = backend_of(histories[0])
        padded = [
            self._padded(ops, key, each) for (_, key), each in zip(self.histories, histories, strict=True)
        ]
        parts = {_LONG: slice(self._long), _SHORT: slice(self._long, None)}
        for (channel, key), steps in zip(self.histories, padded, strict=True):
            for group, part in _GROUPS[channel].items():
                features[f"{group}/{key}"] = ops.to_tensor(Column(steps[:, parts[part]]))
        is_step = self._is_step(ops, histories[0], padded[0])
        for part, steps in parts.items():
            features[f"{part}_sequence_mask"] = ops.cast(is_step[:, steps], "float32")
        return features, labels

    def specs(self, specs: Mapping[str, OutputSpec]) -> dict[str, OutputSpec]:
        specs = dict(specs)
        lengths = {_LONG: self._long, _SHORT: self.length - self._long}
        for channel, key in self.histories:
            spec = specs.pop(f"{channel}/{key}")
            for group, part in _GROUPS[channel].items():
                shape = (lengths[part], *spec.shape[1:])
                specs[f"{group}/{key}"] = replace(spec, key=f"{group}/{key}", shape=shape, is_sequence=True)
        masks = [OutputSpec(f"{part}_sequence_mask", "float32", (steps,)) for part, steps in lengths.items()]
        return specs | {mask.key: mask for mask in masks}

    def _check(self, key: str) -> None:
        spec = self.schema.specs.get(key)
        if spec is None or not spec.shape or None in spec.shape[1:] or spec.dtype == "bool":
            problem = "is not a list of steps. Use a SequenceFeature without seq_multi_sep, or set input_dim."
        elif spec.is_sequence and spec.shape[0]:
            problem = "is padded on the right by its sequence_length. Remove that option."
        elif key == self.histories[0][1] and len(spec.shape) > 1:
            problem = (
                f"has vectors for steps, which give no mask. List a history of ids first in {_POSITIVE}."
            )
        else:
            return
        raise ConfigError(f'history_split: "{key}" {problem}', _AT)

    def _require_padding_word(self, history: FeatureConfig) -> None:
        [word] = vocabulary_of(history).words[:1].tolist()
        if not (word.isascii() and _PADDING_WORD.fullmatch(word)):
            raise ConfigError(
                f'history_split would mask "{shown(word)}", the first word in the vocabulary of'
                f' "{history.feature_name}". Put the word that pads first, or set mask_zero: true if it is'
                " that word.",
                _AT,
            )

    def _width(self) -> int:
        """The steps that all histories have, where they are padded already."""
        widths = {key: self._fixed_steps(key) for _, key in self.histories}
        first, steps = next(iter(widths.items()))
        for key, width in widths.items():
            if not width:
                problem = f'"{key}" varies in length. Set short_length.'
            elif width != steps:
                problem = f'"{first}" has {steps} steps, but "{key}" has {width}. Set short_length.'
            elif width <= self._long:
                problem = f'long_length {self._long} leaves none of the {width} steps of "{key}". Lower it.'
            else:
                continue
            raise ConfigError(f"history_split: {problem}", _AT)
        return steps

    def _fixed_steps(self, key: str) -> int:
        config = self._configs[key]
        steps, *step_shape = self.schema.specs[key].shape
        values = self.schema.rules.fields[config.input_names[0]].width
        if config.feature_type == FeatureConfig.SequenceFeature and values > 1:
            return min(values // math.prod(filter(None, step_shape)), config.max_seq_len or values)
        return steps or 0

    def _is_step(self, ops: Backend, history: Any, padded: Array) -> Array:
        """`[rows, steps]`: which places of the padded history hold a step."""
        if self.masks_by_length:
            from_the_end = ops.constant(range(self.length, 0, -1), "int64")
            return ops.to_column(history).lengths[:, None] >= from_the_end
        return ~ops.is_empty(padded) if ops.dtype(padded) == "string" else padded > 0

    def _padded(self, ops: Backend, key: str, history: Any) -> Array:
        """`[rows, steps, ...]`: the last steps of each history, padded on the left."""
        step_shape = list(filter(None, self.schema.specs[key].shape[1:]))
        column = ops.to_column(history)
        values = column.values
        if not column.splits and values.shape[1] == self.length:
            return values
        if not column.splits:
            splits = ops.arange(ops.length(values) + 1) * values.shape[1]
        elif self.encoded:
            splits = column.splits[0]
        else:
            # A sparse tensor lists the numbers of a step's vector one by one.
            splits = column.splits[0] // math.prod(step_shape)
        zeros = ops.take(ops.zero(ops.dtype(values)), ops.constant([0] * math.prod(step_shape), "int64"))
        steps = ops.concat([ops.reshape(zeros, [1, *step_shape]), ops.reshape(values, [-1, *step_shape])])
        positions = splits[1:, None] + ops.constant(range(1 - self.length, 1), "int64")
        return ops.take(steps, ops.zeroed(positions, positions <= splits[:-1, None]))

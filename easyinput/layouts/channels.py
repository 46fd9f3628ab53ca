"""Channels: features in named groups. Keys stay flat, as `channel/name`, until `nested` is asked for."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from easyinput.config.validation import feature_keys
from easyinput.features.base import Feature, Tensors
from easyinput.reading.stage import Stage
from easyinput.schema import EVAL, Schema
from easyinput.spec import MASK, MASK_CHANNEL, OutputSpec


class Channels(Stage):
    """Puts each feature under `channel/name`, once for each channel that lists it."""

    def __init__(self, schema: Schema, mode: str, encoded: bool) -> None:
        super().__init__(schema, mode, encoded)
        self._flat_keys: dict[str, list[str]] = {}
        keys = {config.feature_name: feature_keys(config) for _, config in schema.feature_configs}
        for channel in schema.data.channels:
            # A channel may also list labels, which stay among the labels.
            for key in (key for name in channel.feature_names for key in keys.get(name, ())):
                self._flat_keys.setdefault(key, []).append(f"{channel.name}/{key}")
        if schema.data.HasField("candidate_lists"):
            self._flat_keys[MASK] = [f"{MASK_CHANNEL}/{MASK}"]

    @classmethod
    def applies(cls, schema: Schema, mode: str) -> bool:
        return bool(schema.data.channels)

    def flat_keys(self, key: str) -> list[str]:
        """One for each channel that holds the key. A key in none stays as it is."""
        return self._flat_keys.get(key, [key])

    def finish(self, features: Tensors, labels: Tensors) -> tuple[Tensors, Tensors]:
        return {flat: tensor for key, tensor in features.items() for flat in self.flat_keys(key)}, labels

    def specs(self, specs: Mapping[str, OutputSpec]) -> dict[str, OutputSpec]:
        return {
            flat: replace(
                spec, key=flat, weight_key=spec.weight_key and flat.removesuffix(key) + spec.weight_key
            )
            for key, spec in specs.items()
            for flat in self.flat_keys(key)
        }


def under_flat_keys(schema: Schema) -> Sequence[Feature]:
    """The features, each renamed to its key in the first channel that holds it."""
    if not schema.data.channels:
        return schema.features
    channels = Channels(schema, EVAL, encoded=False)
    data = copy.deepcopy(schema.data)
    data.ClearField("channels")
    configs = [copy.deepcopy(config) for _, config in schema.feature_configs]
    for config in configs:
        config.feature_name = channels.flat_keys(config.feature_name)[0]
    return Schema.of(data, configs).features


def nested(schema: Schema, features: Tensors) -> dict[str, Any]:
    """Parts each key at its first slash, unless the slash is in the name of a feature outside any channel."""
    if not schema.data.channels:
        return dict(features)
    whole = {key for _, config in schema.feature_configs for key in feature_keys(config)}
    tree: dict[str, Any] = {}
    for key, tensor in features.items():
        channel, _, name = key.partition("/")
        if key in whole or not name:
            tree[key] = tensor
        else:
            tree.setdefault(channel, {})[name] = tensor
    return tree

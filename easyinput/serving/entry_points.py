"""The ways into an export: for each, its placeholders and the features that follow from them."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

import tensorflow as tf

from easyinput.decode.graph.backend import GraphBackend
from easyinput.features.base import Tensors
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.schema import Schema
from easyinput.serving.feature_subsets import dated_joins, is_separable, with_features
from easyinput.serving.inputs import integer_keys
from easyinput.serving.loaded import (
    DEFAULT_SIGNATURE,
    EXAMPLES_SIGNATURE,
    RANK_SIGNATURE,
    at_own_time,
    by_split_lists,
)
from easyinput.serving.placeholders import Served, default_placeholders, example_placeholder
from easyinput.serving.rank import rank_placeholders
from easyinput.serving.split_lists import split_list_placeholders
from easyinput.serving.towers import SeparateTower, tower_placeholders

_log = logging.getLogger("easyinput")


class EntryPoint(NamedTuple):
    """One way in. Its features go to the whole model, or to the tower of that name."""

    inputs: dict[str, tf.Tensor]
    features: Tensors
    tower: str = ""


class EntryPoints:
    """Builds them in the current graph. The backends from `new_backend` share the large tables."""

    def __init__(
        self, config: PipelineConfig, schema: Schema, new_backend: Callable[..., GraphBackend]
    ) -> None:
        self._schema = schema
        self._options = options = config.export_config
        self._new_backend = new_backend
        self.by_name: dict[str, EntryPoint] = {}
        self.tower_features: dict[str, list[str]] = {}
        # The default comes first, so that its placeholders get the names that they ask for.
        separator = config.data_config.separator
        self._add(DEFAULT_SIGNATURE, default_placeholders(schema, options, True, separator, new_backend()))
        self._add(EXAMPLES_SIGNATURE, example_placeholder(schema, options, new_backend()))
        self._add_split_lists(DEFAULT_SIGNATURE, schema)
        if options.request_fields:
            self._add(RANK_SIGNATURE, rank_placeholders(schema, options, new_backend()))

    def add_towers(self, towers: Mapping[str, SeparateTower]) -> None:
        if towers and not is_separable(self._schema):
            _log.warning(
                "the export has no %s, since a plugin's stage may need all features. To get them, let its"
                " `applies` be false in predict mode.",
                " or ".join(towers),
            )
            return
        for name, tower in towers.items():
            side = with_features(self._schema, tower.keys)
            self.tower_features[name] = [config.feature_name for _, config in side.feature_configs]
            self._add(
                name, tower_placeholders(name, self._schema, side, self._options, self._new_backend()), name
            )
            self._add_split_lists(name, side, name)

    def _add(self, name: str, served: Served, tower: str = "") -> None:
        self.by_name[name] = EntryPoint(*served, tower)

    def _add_split_lists(self, signature: str, schema: Schema, tower: str = "") -> None:
        if any(feature.list_inputs() for feature in schema.features) or integer_keys(schema):
            self._add(by_split_lists(signature), split_list_placeholders(schema, self._new_backend()), tower)
        if dated_joins(schema):
            served = split_list_placeholders(schema.at_own_time, self._new_backend(is_apart=True))
            self._add(by_split_lists(at_own_time(signature)), served, tower)

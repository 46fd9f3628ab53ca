"""The signature `rank`: one row of the request's fields, and a row of the other fields for each item."""

from __future__ import annotations

from collections.abc import Collection

import tensorflow as tf

from easyinput.config.request_fields import check_request_fields, request_fields
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.source import NamedSource, Raw
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.schema import Schema
from easyinput.serving.feature_subsets import is_separable, paired_histories, with_features
from easyinput.serving.inputs import served_fields
from easyinput.serving.loaded import RANK_SIGNATURE
from easyinput.serving.placeholders import Served, features_of, field_inputs, under_keys
from easyinput.serving.rank_features import RankFeatures


def rank_placeholders(schema: Schema, export: ExportConfig, ops: GraphBackend) -> Served:
    """The placeholders, and the features with a row for each item."""
    check_request_fields(export, schema.data, schema.feature_configs)
    once = request_fields(export, schema.rules.fields)
    with tf.name_scope(RANK_SIGNATURE):
        inputs, raws = field_inputs(ops, served_fields(schema, export), export, once)
        items = next(raw.column for name, raw in raws.items() if name not in once)
        index = tf.zeros([ops.length(items.lengths if items.splits else items.values)], tf.int64)
        repeated = {
            name: Raw(ops.to_column(tf.gather(ops.to_tensor(raw.column), index)))
            for name, raw in raws.items()
            if name in once
        }
        names = _shared_features(schema, once)
        others = {config.feature_name for _, config in schema.feature_configs} - names
        shared = features_of(with_features(schema, names), True, ops, NamedSource(raws)) if names else {}
        own = features_of(with_features(schema, others), True, ops, NamedSource(raws | repeated))
        return under_keys(inputs, inputs), RankFeatures(shared, own, index)


def _shared_features(schema: Schema, once: Collection[str]) -> set[str]:
    """The features to compute once. Histories whose steps are paired stay together."""
    if not is_separable(schema):
        return set()
    names = {
        config.feature_name
        for _, config in schema.feature_configs
        if all(name in once for name in schema.served.rules.behind(config.input_names))
    }
    paired = paired_histories(schema)
    while apart := [group for group in paired if group & names and group - names]:
        names -= apart[0]
    return names

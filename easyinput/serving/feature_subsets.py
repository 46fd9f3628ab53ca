"""A schema with only some of its features, for the signatures that compute one side of a row."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from dataclasses import replace

from easyinput.decode.dispatch import is_plugin
from easyinput.layouts.history_split import split_histories
from easyinput.planning import serving_plan
from easyinput.schema import Schema


def feature_names(schema: Schema, keys: Iterable[str]) -> set[str]:
    """The features behind some flat keys, which may have a channel in front."""
    names = {config.feature_name for _, config in schema.feature_configs}
    return names.intersection(key if key in names else key.partition("/")[2] for key in keys)


def cut_histories(schema: Schema) -> list[str]:
    """The features that `history_split` cuts. The first gives the masks of all."""
    if not schema.data.HasField("history_split"):
        return []
    return [name for names in split_histories(schema.data).values() for name in names]


def with_features(schema: Schema, keys: Collection[str]) -> Schema:
    """With the features behind those flat keys alone, in the same channels and layout."""
    names = feature_names(schema, keys)
    data = copy.deepcopy(schema.data)
    histories = cut_histories(schema)
    if any(key.endswith("_sequence_mask") for key in keys) or names.intersection(histories):
        names.update(histories[:1])
    else:
        data.ClearField("history_split")
    for channel in data.channels:
        channel.feature_names[:] = [name for name in channel.feature_names if name in names]
    return replace(
        schema,
        data=data,
        feature_configs=[entry for entry in schema.feature_configs if entry[1].feature_name in names],
        features=[each.subset(names) for each in schema.features if not names.isdisjoint(each.keys)],
    )


def fields_behind(schema: Schema) -> set[str]:
    """The fields that a request must hold for the schema's features."""
    return set(schema.served.rules.behind(name for feature in schema.features for name in feature.inputs))


def is_separable(schema: Schema) -> bool:
    """Whether some features can be computed without the rest. A user's own stage may read any of them."""
    return not any(is_plugin(type(stage)) for stage in serving_plan(schema, encoded=True).stages)

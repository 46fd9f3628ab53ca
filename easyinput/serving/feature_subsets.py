"""A schema with only some of its features, for the signatures that compute one side of a row."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace

from easyinput.config.validation import feature_keys
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.join import Join
from easyinput.layouts.history_split import MASKS, split_histories
from easyinput.planning import serving_plan
from easyinput.schema import Schema


def feature_names(schema: Schema, keys: Iterable[str]) -> dict[str, str]:
    """The feature behind each flat key, which may have a channel in front. A key of none is left out."""
    names = {key: config.feature_name for _, config in schema.feature_configs for key in feature_keys(config)}
    for history in cut_histories(schema)[:1]:
        names |= dict.fromkeys(MASKS, history)
    bare = {key: key if key in names else key.partition("/")[2] for key in keys}
    return {key: names[name] for key, name in bare.items() if name in names}


def paired_histories(schema: Schema) -> list[set[str]]:
    """The groups of features that must have the same steps, and so cannot be computed apart."""
    groups = [cut_histories(schema), *(group.names for group in schema.attended_histories)]
    return [set(feature_names(schema, group).values()) for group in groups]


def with_features(schema: Schema, keys: Iterable[str]) -> Schema:
    """With the features behind those flat keys alone, in the same channels and layout."""
    names = set(feature_names(schema, keys).values())
    data = copy.deepcopy(schema.data)
    histories = cut_histories(schema)
    if names.intersection(histories):
        names.add(histories[0])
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


def dated_joins(schema: Schema) -> list[Join]:
    """The joins behind the features whose latest entries, which a request gets, a past row did not have."""
    joins = schema.served.rules.joins_behind(name for feature in schema.features for name in feature.inputs)
    return [join for join in joins if join.spec.options.time or join.spec.options.export_only]


def is_separable(schema: Schema) -> bool:
    """Whether some features can be computed without the rest. A user's own stage may read any of them."""
    return not any(is_plugin(type(stage)) for stage in serving_plan(schema, encoded=True).stages)


def cut_histories(schema: Schema) -> list[str]:
    """The features that `history_split` cuts. The first gives the masks of all."""
    if not schema.data.HasField("history_split"):
        return []
    return [name for names in split_histories(schema.data).values() for name in names]

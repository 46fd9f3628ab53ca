"""The rules for samplers and candidate lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from easyinput.config import unused
from easyinput.config.event_fields import refuse_copied_events
from easyinput.config.formulas import Formula, Formulas, as_if_stored, stored_behind
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig

POINTWISE = "pointwise_sampler"
IN_MEMORY = "negative_sampler_in_memory"
SINGLE_IDS = (FeatureConfig.IdFeature, FeatureConfig.PassThroughFeature)

_ALWAYS_NEEDED = ("item_id_field", "num_sample", "num_hard_sample", "size")


def sampled_fields(data: DatasetConfig) -> tuple[str, ...]:
    """The fields that a drawn item brings: its id first, and then its attributes."""
    if not (option := data.WhichOneof("sampler")):
        return ()
    sampler = getattr(data, option)
    return tuple(dict.fromkeys([sampler.item_id_field, *sampler.attr_fields]))


def derived_for_drawn(data: DatasetConfig) -> dict[str, Formula]:
    """The derived fields that are computed for a drawn item, as it does not bring them."""
    return as_if_stored(sampled_fields(data), Formulas(data).derived) if data.derived_fields else {}


def row_fields(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> list[str]:
    """The fields that features read, and that a pointwise negative copies from its row."""
    replaced = {*sampled_fields(data), *data.label_fields}
    read = [name for _, feature in features for name in feature.input_names if name not in replaced]
    return [name for name in stored_behind(read, derived_for_drawn(data)) if name not in replaced]


def pointwise_user(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> str:
    """The pointwise sampler's user field: by default the only one of `row_fields`, if it is an id. Or ""."""
    if data.pointwise_sampler.user_id_field:
        return data.pointwise_sampler.user_id_field
    names = row_fields(data, features)
    is_id = any(
        [*feature.input_names] == names and feature.feature_type in SINGLE_IDS for _, feature in features
    )
    return names[0] if is_id else ""


def check_sampling(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> None:
    if data.HasField("candidate_lists"):
        _require(data, "candidate_lists", _ALWAYS_NEEDED)
    if not (option := data.WhichOneof("sampler")):
        return
    sampler = getattr(data, option)
    at = ("data_config", option)
    if data.HasField("dense_packing"):
        raise ConfigError(f"{option} adds rows, which dense_packing has no place for. Keep one.", at)
    if option == POINTWISE:
        _require(data, option, _ALWAYS_NEEDED)
        _check_pointwise(data, features)
    else:
        tables = [field.name for field in sampler.DESCRIPTOR.fields if field.name.endswith("input_path")]
        _require(data, option, [*_ALWAYS_NEEDED, "user_id_field", *tables])
        _refuse_mixed_features(option, sampled_fields(data), features, derived_for_drawn(data))
    _check_attributes(data, sampler, option)
    refuse_copied_events(data, features, sampled_fields(data), option, at)


def _require(data: DatasetConfig, option: str, names: Sequence[str]) -> None:
    block = getattr(data, option)
    for name in names:
        if name in block.DESCRIPTOR.fields_by_name and (
            not block.HasField(name) or getattr(block, name) == ""
        ):
            raise ConfigError(f"{option} has no {name}. Set it.", ("data_config", option))


def _check_pointwise(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> None:
    sampler = data.pointwise_sampler
    at = ("data_config", POINTWISE)
    # Where the features read nothing but the item, there are no users to tell apart.
    has_users = sampler.HasField("exclude_positives") or row_fields(data, features)
    if sampler.exclude_positives and has_users and not pointwise_user(data, features):
        raise ConfigError(
            f"{POINTWISE} has no user_id_field, so it cannot avoid a user's own items."
            " Set it, or set exclude_positives: false.",
            at,
        )
    has_attributes = any(name != sampler.item_id_field for name in sampler.attr_fields)
    if sampler.num_items and has_attributes and not sampler.input_path:
        raise ConfigError(
            f"{POINTWISE} has no attr_fields for an id below num_items that no row holds. Remove num_items,"
            " to draw from the training rows' items, or give a table in input_path.",
            (*at, "num_items"),
        )
    for option in ("attr_delimiter", "ignore_weights"):
        if unused.is_stated(sampler, option) and not sampler.input_path:
            problem = f"{option} has no effect, since {POINTWISE} has no table. Set input_path, or remove it."
            unused.report([unused.Unused((*at, option), problem)], data)


def _check_attributes(data: DatasetConfig, sampler: Any, option: str) -> None:
    at = ("data_config", option, "attr_fields")
    if not sampler.attr_delimiter:
        raise ConfigError('attr_delimiter is empty. Give a text such as ":".', (*at[:2], "attr_delimiter"))
    for index, name in enumerate(sampler.attr_fields):
        if name in sampler.attr_fields[:index]:
            raise ConfigError(f'attr_fields lists "{name}" twice. Remove one.', (*at, index))
    of_the_row = (*data.label_fields, data.sample_weight, getattr(sampler, "user_id_field", ""))
    taken = [name for name in sampled_fields(data) if name in of_the_row]
    if taken:
        raise ConfigError(
            f'{option}: "{taken[0]}" is the user, a label or the sample weight, so no item can supply it.'
            " Name only the item's own fields.",
            at,
        )
    derived = derived_for_drawn(data)
    for name in (data.sample_weight, getattr(sampler, "user_id_field", "")):
        if drawn := [each for each in stored_behind([name], derived) if each in sampled_fields(data)]:
            raise ConfigError(
                f'{option}: "{name}" is the user or the sample weight, which a drawn item does not change,'
                f" but it is derived from the item's \"{drawn[0]}\". Derive it from the row's own fields.",
                at[:2],
            )


def _refuse_mixed_features(
    option: str,
    sampled: Sequence[str],
    features: Sequence[tuple[int, FeatureConfig]],
    derived: Mapping[str, Formula],
) -> None:
    for index, feature in features:
        by_side = {name in sampled: name for name in stored_behind(feature.input_names, derived)}
        if len(by_side) > 1:
            raise ConfigError(
                f'feature "{feature.feature_name}" mixes "{by_side[True]}", which {option} draws, with'
                f' "{by_side[False]}", which it does not. Add that to attr_fields, or drop the feature.',
                ("feature_configs", index, "input_names"),
            )

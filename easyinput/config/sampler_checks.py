"""The rules for samplers and candidate lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig

POINTWISE = "pointwise_sampler"

_ALWAYS_NEEDED = ("item_id_field", "num_sample", "num_hard_sample", "size")


def sampled_fields(data: DatasetConfig) -> tuple[str, ...]:
    """The fields that a drawn item brings: its id first, and then its attributes."""
    if not (option := data.WhichOneof("sampler")):
        return ()
    sampler = getattr(data, option)
    return tuple(dict.fromkeys([sampler.item_id_field, *sampler.attr_fields]))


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
        table = ["input_path"] if sampler.attr_fields else []
        user = ["user_id_field"] if sampler.exclude_positives else []
        _require(data, option, [*_ALWAYS_NEEDED, *table, *user])
    else:
        tables = [field.name for field in sampler.DESCRIPTOR.fields if field.name.endswith("input_path")]
        _require(data, option, [*_ALWAYS_NEEDED, "user_id_field", *tables])
        _refuse_mixed_features(option, sampled_fields(data), features)
    _check_attributes(data, sampler, option)


def _require(data: DatasetConfig, option: str, names: Sequence[str]) -> None:
    block = getattr(data, option)
    for name in names:
        if name in block.DESCRIPTOR.fields_by_name and (
            not block.HasField(name) or getattr(block, name) == ""
        ):
            raise ConfigError(f"{option} has no {name}. Set it.", ("data_config", option))


def _check_attributes(data: DatasetConfig, sampler: Any, option: str) -> None:
    at = ("data_config", option, "attr_fields")
    if not sampler.attr_delimiter:
        raise ConfigError('attr_delimiter is empty. Give a text such as ":".', (*at[:2], "attr_delimiter"))
    for index, name in enumerate(sampler.attr_fields):
        if name in sampler.attr_fields[:index]:
            raise ConfigError(f'attr_fields lists "{name}" twice. Remove one.', (*at, index))
    row_fields = (*data.label_fields, data.sample_weight, getattr(sampler, "user_id_field", ""))
    taken = [name for name in sampled_fields(data) if name in row_fields]
    if taken:
        raise ConfigError(
            f'{option}: "{taken[0]}" is the user, a label or the sample weight, so no item can supply it.'
            " Name only the item's own fields.",
            at,
        )


def _refuse_mixed_features(
    option: str, sampled: Sequence[str], features: Sequence[tuple[int, FeatureConfig]]
) -> None:
    for index, feature in features:
        by_side = {name in sampled: name for name in feature.input_names}
        if len(by_side) > 1:
            raise ConfigError(
                f'feature "{feature.feature_name}" mixes "{by_side[True]}", which {option} draws, with'
                f' "{by_side[False]}", which it does not. Add that to attr_fields, or drop the feature.',
                ("feature_configs", index, "input_names"),
            )

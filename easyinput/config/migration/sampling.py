"""What the samplers and layouts did in version 1."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from easyinput.config import notices
from easyinput.config.migration.steps import Step
from easyinput.config.sampler_checks import IN_MEMORY, POINTWISE, sampler_of
from easyinput.config.validation import checked
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig


def _keep_histories(config: PipelineConfig) -> None:
    """`history_split` masked the id 0 of any history, and parallel histories could differ in length."""
    for group in config.model_config.seq_att_groups:
        has_several = sum(len(pair.hist_seq) for pair in group.seq_att_map) > 1
        if has_several:
            _set_default(group, "allow_unequal_lengths", True)
    if config.data_config.HasField("history_split"):
        _set_default(config.data_config.history_split, "mask_zero", True)
        _set_default(config.data_config.history_split, "allow_unequal_lengths", True)


def _without_history_options(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    if data.HasField("history_split"):
        data.history_split.ClearField("mask_zero")
        data.history_split.ClearField("allow_unequal_lengths")


def _keep_weighted_draws(config: PipelineConfig) -> None:
    """`negative_sampler_in_memory` was another name for `negative_sampler`."""
    _rename_sampler(config.data_config, IN_MEMORY, "negative_sampler")


def _as_in_memory(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    _rename_sampler(data, "negative_sampler", IN_MEMORY)


def _keep_positives(config: PipelineConfig) -> None:
    """No sampler looked for a user's positives in the rows, unless it was asked to, and nor did DSSM."""
    model = config.model_config
    if model.HasField("dssm") and model.loss_type == model.SOFTMAX_CROSS_ENTROPY:
        _set_default(model.dssm, "exclude_positives", False)
    sampler = sampler_of(config.data_config)
    if hasattr(sampler, "exclude_positives"):
        _set_default(sampler, "exclude_positives", False)


def _without_exclude_positives(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    sampler = sampler_of(data)
    if not getattr(sampler, "exclude_positives", True):
        sampler.ClearField("exclude_positives")


def _keep_unchecked_tables(config: PipelineConfig) -> None:
    """Tables were not compared with the rows. The pointwise sampler copied any field, and read no weight."""
    data = config.data_config
    if sampler := sampler_of(data):
        _set_default(sampler, "allow_unmatched", True)
    if data.HasField(POINTWISE):
        _set_default(sampler, "copy_item_fields", True)
    if data.pointwise_sampler.input_path:
        _set_default(sampler, "ignore_weights", True)


def _without_ignore_weights(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    if data.HasField(POINTWISE):
        data.pointwise_sampler.ClearField("ignore_weights")


def _keep_item_range(config: PipelineConfig) -> None:
    """`num_items` was the item feature's `num_buckets`, the `cardinality`, or else its `hash_bucket_size`."""
    sampler = config.data_config.pointwise_sampler
    if not config.data_config.HasField(POINTWISE) or sampler.num_items:
        return
    whole = copy.deepcopy(config)
    whole.data_config.ignore_unused_options = True
    try:
        with notices.silenced():
            data, features = checked(whole.data_config, whole.feature_configs)
    except ConfigError:
        # Loading reports the error later, with its line.
        return
    # A feature spec has not given its fields yet. Its cardinality still means what it did.
    if not (field := {field.input_name: field for field in data.input_fields}.get(sampler.item_id_field)):
        return
    own = [feature for _, feature in features if [*feature.input_names] == [field.input_name]]
    sizes = [each.num_buckets for each in own if each.num_buckets and each.feature_type != each.RawFeature]
    if not sizes and field.HasField("cardinality"):
        sizes = [field.cardinality]
    if not sizes and field.input_type != DatasetConfig.STRING:
        sizes = [each.hash_bucket_size for each in own if each.hash_bucket_size]
    if count := min(sizes, default=0):
        sampler.num_items = count


def _without_num_items(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    if data.HasField(POINTWISE):
        data.pointwise_sampler.ClearField("num_items")


def _rename_sampler(data: DatasetConfig, old: str, new: str) -> None:
    if data.WhichOneof("sampler") == old:
        options = copy.deepcopy(getattr(data, old))
        getattr(data, new).CopyFrom(options)


def _set_default(block: Any, option: str, value: bool) -> None:
    if not block.HasField(option):
        setattr(block, option, value)


STEPS = (
    Step(_keep_histories, _without_history_options),
    Step(_keep_weighted_draws, _as_in_memory),
    Step(_keep_positives, _without_exclude_positives),
    Step(_keep_unchecked_tables, _without_ignore_weights),
    Step(_keep_item_range, _without_num_items),
)

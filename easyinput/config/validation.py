"""Expands a config and checks all that can be known without opening a file."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator

from easyinput.config import data_checks, join_checks, limits, unused
from easyinput.config.catalogue_checks import check_catalogue
from easyinput.config.expansion import Expander
from easyinput.config.feature_checks import FeatureCheck, check_precisions
from easyinput.config.feature_kinds import holds_numbers
from easyinput.config.fields import expanded_fields, require_field
from easyinput.config.formulas import all_fields
from easyinput.config.join_specs import join_specs
from easyinput.config.joined_fields import declared_fields
from easyinput.config.notices import warn_once
from easyinput.config.request_fields import check_request_fields
from easyinput.config.row_checks import check_row_options, has_weights
from easyinput.config.sampler_checks import POINTWISE, check_sampling, sampler_of
from easyinput.config.train_sources import check_train_sources
from easyinput.errors import ConfigError, ConfigPath, suggestion
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import HARD_NEG_INDICES, MASK, SAMPLE_WEIGHT, SAMPLING_PROBABILITY

IndexedFeatures = list[tuple[int, FeatureConfig]]

_EXPORTERS = ("final", "latest", "best", "none")


def checked(
    data_config: DatasetConfig, feature_configs: Iterable[FeatureConfig]
) -> tuple[DatasetConfig, IndexedFeatures]:
    """Expanded and checked copies, each feature with the index of the entry that it came from.

    In the copies `feature_name` is the key, every label has its `label_dim` and `label_sep`, and a feature
    has only the options that apply to it, with at most one source of ids.
    """
    data = DatasetConfig()
    data.CopyFrom(data_config)
    data_checks.check_options(data)
    limits.check_options(data, ("data_config",), data)
    fields = expanded_fields(data)
    del data.input_fields[:]
    data.input_fields.extend(fields.values())
    for index, join in enumerate(data.joins):
        join.table.CopyFrom(checked_table(join.table, data, join_checks.join_at(index, "table")))
    if (sampler := sampler_of(data)) and sampler.HasField("table"):
        at = ("data_config", data.WhichOneof("sampler") or "", "table")
        sampler.table.CopyFrom(checked_table(sampler.table, data, at))
    join_checks.check_tables(data)
    fields = all_fields(data)
    join_checks.check_keys(data)
    check_row_options(data)
    # Packed files have fixed keys, so their config may declare no fields.
    if fields:
        data_checks.check_field_uses(data, fields)
    data_checks.complete_labels(data)

    features = list(_expanded_features(data, feature_configs))
    for index, feature in features:
        FeatureCheck(feature, fields, ("feature_configs", index), data).run()
        _warn_of_unserved_inputs(feature, data)
    check_precisions(features, fields, data)
    _check_keys(features, data)
    _check_channels(data, {feature.feature_name for _, feature in features})
    join_specs(data, [feature for _, feature in features])
    check_sampling(data, features)
    limits.check_totals(data, features)
    unused.report(unused.in_data_config(data), data)
    return data, features


def checked_table(table: DatasetConfig, data: DatasetConfig, at: ConfigPath) -> DatasetConfig:
    """An expanded and checked copy of a `table` block, which lies at `at` in the config of `data`."""
    table = copy.deepcopy(table)
    with join_checks.in_table(at):
        if not table.input_fields:
            raise ConfigError('the table has no fields. Add input_fields { input_name: "..." } to its table.')
        join_checks.clear_row_options(table, data)
        table, _ = checked(join_checks.standing_alone(table), [])
    for labels in (table.label_fields, table.label_dim, table.label_sep):
        del labels[:]
    return table


def check_pipeline(config: PipelineConfig) -> None:
    has_fixed_keys = config.data_config.input_type == DatasetConfig.PackedTFRecordInput
    if not config.data_config.input_fields and not has_fixed_keys:
        raise ConfigError(
            'no fields are declared. Add input_fields { input_name: "..." } to data_config for each column.',
            ("data_config",),
        )
    data, features = checked(config.data_config, config.feature_configs)
    check_training_sizes(config)
    check_train_sources(config)
    check_catalogue(config, data)
    export = config.export_config
    if export.exporter_type not in _EXPORTERS:
        raise ConfigError(
            f'no exporter_type "{export.exporter_type}". {suggestion(export.exporter_type, _EXPORTERS)}',
            ("export_config", "exporter_type"),
        )
    names = declared_fields(data)
    for index, name in enumerate(export.multi_value_fields.input_name):
        at = ("export_config", "multi_value_fields", "input_name", index)
        require_field(name, names, "multi_value_fields", at)
    check_request_fields(export, data, features)
    unused.report(unused.in_pipeline(config), data)


def check_training_sizes(config: PipelineConfig) -> None:
    for name in ("model_config", "train_config", "eval_config", "export_config"):
        limits.check_options(getattr(config, name), (name,), config.data_config)


def feature_keys(feature: FeatureConfig) -> list[str]:
    """Every key that a checked feature gives in either form."""
    return [key for key, _ in _keys(feature)]


def _expanded_features(
    data: DatasetConfig, features: Iterable[FeatureConfig]
) -> Iterator[tuple[int, FeatureConfig]]:
    expander = Expander(data.auto_expand_input_fields, data.max_expanded_fields)

    def expanded(names: Iterable[str], at: ConfigPath) -> list[str]:
        return [each for name in names for each in expander.expand(name, at)]

    copied_bytes = 0
    for index, original in enumerate(features):
        at = ("feature_configs", index)
        limits.check_options(original, at, data)
        inputs = expanded(original.input_names, (*at, "input_names"))
        shared = expanded(original.shared_names, (*at, "shared_names"))
        if not inputs and not shared:
            raise ConfigError("a feature has no input_names. Name the field that it reads.", at)
        if original.feature_name and not inputs:
            problem = "feature_name has no effect on shared_names, which are their own keys. Use input_names."
            unused.report([unused.Unused((*at, "feature_name"), problem)], data)
        template = FeatureConfig()
        template.CopyFrom(original)
        template.ClearField("shared_names")
        if shared:
            copied_bytes += len(shared) * _copy(template, "", inputs).ByteSize()
            fix = "Share among fewer names, move a vocab_list to a vocab_file"
            limits.check_total(limits.COPIED_BYTES, copied_bytes, (*at, "shared_names"), data, fix)
        if inputs:
            yield index, _copy(template, original.feature_name or inputs[0], inputs)
        for name in shared:
            yield index, _copy(template, name, [name, *inputs[1:]])


def _copy(template: FeatureConfig, key: str, inputs: list[str]) -> FeatureConfig:
    feature = FeatureConfig()
    feature.CopyFrom(template)
    feature.feature_name = key
    feature.input_names[:] = inputs
    return feature


def _warn_of_unserved_inputs(feature: FeatureConfig, data: DatasetConfig) -> None:
    for name in feature.input_names:
        if name in data.label_fields or name == data.sample_weight:
            role = "a label" if name in data.label_fields else "the sample_weight"
            warn_once(
                f'feature "{feature.feature_name}" reads "{name}", which is {role}.'
                " Make sure that this value is known at serving time."
            )


def _check_keys(features: IndexedFeatures, data: DatasetConfig) -> None:
    owners = {SAMPLE_WEIGHT: "the sample weight"} if has_weights(data, is_training=True) else {}
    if data.HasField("candidate_lists"):
        owners[MASK] = "candidate_lists"
    sampler = data.WhichOneof("sampler")
    if sampler and sampler != POINTWISE:
        owners |= dict.fromkeys([SAMPLING_PROBABILITY, HARD_NEG_INDICES], sampler)
    for index, feature in features:
        for key, owner in _keys(feature):
            # Several tag features may take their weights from one field.
            is_shared_weight = owners.get(key) == owner == "a tag's weights"
            if key in owners and not is_shared_weight:
                raise ConfigError(
                    f'the key "{key}" is used twice: by {owners[key]} and by {owner}.'
                    " Give one of the features another feature_name.",
                    ("feature_configs", index, "feature_name"),
                )
            owners[key] = owner


def _keys(feature: FeatureConfig) -> Iterator[tuple[str, str]]:
    """Every key that the feature gives in either form, with words for what it holds."""
    key = feature.feature_name
    inputs = feature.input_names
    yield key, f"the {FeatureConfig.FeatureType.Name(feature.feature_type)} on {', '.join(inputs)}"
    suffixes = []
    if feature.feature_type == FeatureConfig.TagFeature and (feature.kv_separator or len(inputs) == 2):
        suffixes = ["WEIGHT"]
        yield from ((name, "a tag's weights") for name in inputs[1:])
    elif feature.feature_type == FeatureConfig.ComboFeature and not feature.combo_join_sep:
        suffixes = [str(position) for position in range(1, len(inputs))]
    elif holds_numbers(feature) and not feature.boundaries and feature.num_buckets <= 1:
        suffixes = ["raw_proj_id", "raw_proj_val"]
    for suffix in suffixes:
        yield f"{key}_{suffix}", f'a second output of feature "{key}"'


def _check_channels(data: DatasetConfig, keys: set[str]) -> None:
    seen = set()
    outside = keys - {name for channel in data.channels for name in channel.feature_names}
    for index, channel in enumerate(data.channels):
        at = ("data_config", "channels", index)
        if not channel.name or channel.name in seen:
            raise ConfigError(f'each channel needs a name of its own, which "{channel.name}" is not.', at)
        seen.add(channel.name)
        if "/" in channel.name:
            raise ConfigError(f'channel "{channel.name}": a slash parts channel from feature. Remove it.', at)
        paths = {f"{channel.name}/{name}" for name in channel.feature_names}
        taken = ({channel.name} & outside) | (paths & keys)
        if taken:
            raise ConfigError(f'channel "{channel.name}" would hide feature "{min(taken)}". Rename one.', at)
        for position, name in enumerate(channel.feature_names):
            if name not in keys and name not in data.label_fields:
                raise ConfigError(
                    f'channel "{channel.name}": no feature "{name}". {suggestion(name, keys)}',
                    (*at, "feature_names", position),
                )

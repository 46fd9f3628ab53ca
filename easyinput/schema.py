"""A config, expanded and checked once: its fields, features and labels, and the spec of every output."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from easyinput.columns import Block
from easyinput.config import checked, default_value, unused
from easyinput.config.feature_checks import class_name
from easyinput.config.formulas import Formula, Formulas, as_if_stored, stored_behind
from easyinput.config.parallel_histories import ParallelHistories, attended_histories
from easyinput.config.row_checks import downsampled_rows
from easyinput.config.sampler_checks import sampled_fields
from easyinput.config.text_options import trims_spaces
from easyinput.decode.fields import Field, FieldRules, Origin
from easyinput.errors import ConfigError, suggestion
from easyinput.features import Feature, Step
from easyinput.features.base import FeatureError
from easyinput.features.targets import ClassLabel, KeptField, Label, SampleWeight
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import OutputSpec

TRAIN = "train"
EVAL = "eval"
PREDICT = "predict"
_MODES = {TRAIN: TRAIN, EVAL: EVAL, PREDICT: PREDICT, "infer": PREDICT}

DTYPES = {
    DatasetConfig.STRING: "string",
    DatasetConfig.BOOL: "bool",
    DatasetConfig.INT32: "int32",
    DatasetConfig.INT64: "int64",
    DatasetConfig.FLOAT: "float32",
    DatasetConfig.DOUBLE: "float64",
}


def mode_named(name: str) -> str:
    if name not in _MODES:
        raise ConfigError(f'no mode "{name}". {suggestion(str(name), _MODES)}')
    return _MODES[name]


def filter_options(mode: str) -> tuple[str, ...]:
    return () if mode == PREDICT else ("filter", f"{mode}_filter")


@dataclass(frozen=True)
class Schema:
    """The fields, features and labels of a config, with its names expanded and its options checked."""

    data: DatasetConfig
    rules: FieldRules
    feature_configs: Sequence[tuple[int, FeatureConfig]]
    """Each with the index of the config's entry that it came from."""
    features: Sequence[Feature]
    labels: Sequence[Label]
    formulas: Formulas
    attended_histories: Sequence[ParallelHistories] = ()
    """The histories whose steps the config's model pairs."""

    @classmethod
    def of(cls, data_config: DatasetConfig, feature_configs: Iterable[FeatureConfig]) -> Schema:
        """Checks a config. The schema holds copies, so the caller's protos stay as they are."""
        data, configs = checked(data_config, feature_configs)
        # Histories count their ids from 1, since 0 pads them.
        padding = data.HasField("history_split")
        sampled = sampled_fields(data)
        pair_separators = _pair_separators(configs)
        fields = {
            field.input_name: Field(
                field.input_name,
                DTYPES[field.input_type],
                default_value(field),
                field.input_dim,
                field.cardinality and field.cardinality + padding,
                field.iso_time,
                Origin.CANDIDATE if field.input_name in sampled else Origin.ROW,
                null_values=tuple(field.null_values),
                bracketed=_is_bracketed(field, data),
                has_cardinality=field.HasField("cardinality"),
                allow_absent=field.allow_absent,
                pair_separator=pair_separators.get(field.input_name, ""),
                keeps_lone_gap=bool(field.events_by),
            )
            for field in data.input_fields
        }
        formulas = Formulas(data, [name for _, config in configs for name in config.input_names])
        for_drawn = as_if_stored(sampled, formulas.derived)
        for name, formula in formulas.derived.items():
            is_of_item = all(each in sampled for each in stored_behind([name], for_drawn))
            fields[name] = Field(name, formula.dtype, origin=Origin.CANDIDATE if is_of_item else Origin.ROW)
        rules = FieldRules(
            fields,
            trims_spaces(data),
            data.decimal_comma,
            tuple(data.null_values),
            allow_rounded_ids=data.allow_rounded_ids,
            allow_bad_weights=data.allow_bad_weights,
            derived=formulas.derived,
        )
        functions = {field.input_name: field.user_define_fn for field in data.input_fields}
        classes = {field.input_name: _classes(field, rules) for field in data.input_fields}
        labels = [
            ClassLabel(fields[name], classes[name], functions[name])
            if classes.get(name)
            else Label(fields[name], width, separator, functions.get(name, ""))
            for name, width, separator in zip(data.label_fields, data.label_dim, data.label_sep, strict=True)
        ]
        features = _fused(configs, rules, data.unnest.fields)
        _check_brackets(data, configs, features)
        return cls(data, rules, configs, features, labels, formulas)

    def prepare(self) -> None:
        """Read the vocabularies and find the functions, so that a mistake shows before any row is read."""
        entries = {config.feature_name: index for index, config in self.feature_configs}
        for feature in self.features:
            try:
                feature.prepare()
            except ConfigError as error:
                key = error.key if isinstance(error, FeatureError) else feature.key
                at = ("feature_configs", entries[key], *error.at)
                raise ConfigError(f'feature "{key}": {error}', at) from None
        try:
            _ = self.label_specs
        except ConfigError as error:
            raise ConfigError(str(error), ("data_config", "label_fields")) from None

    def steps(self, mode: str, keep_fields: Sequence[str] = ()) -> list[Step]:
        steps: list[Step] = [*self.features, *map(KeptField, keep_fields)]
        if mode == PREDICT:
            return steps
        if self.data.sample_weight:
            steps.append(SampleWeight(self.data.sample_weight))
        return [*self.labels, *steps]

    def filters(self, mode: str) -> list[Formula]:
        """The conditions that the rows of that mode must meet."""
        return [self.formulas.filters[each] for each in filter_options(mode) if each in self.formulas.filters]

    def batch_size(self, mode: str) -> int:
        return self.data.batch_size if mode == TRAIN else self.data.eval_batch_size or self.data.batch_size

    def is_positive(self, block: Block) -> np.ndarray:
        """Marks the rows whose first label is above 0. Without labels, all are positive."""
        if not self.labels:
            return np.ones(block.rows, bool)
        is_above = block.columns[self.labels[0], self.labels[0].name].values > 0
        return is_above.any(axis=1) if is_above.ndim > 1 else is_above

    @cached_property
    def used_fields(self) -> frozenset[str]:
        """The stored fields behind the features, the labels, the weight and the options that choose rows."""
        names = [name for step in self.steps(EVAL) for name in step.inputs]
        names += [name for condition in self.formulas.filters.values() for name in condition.fields]
        if self.data.downsample.where:
            names += downsampled_rows(self.data, self.formulas).fields
        return frozenset(self.rules.behind([*names, *self.data.unnest.fields]))

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The stored fields that serving does without: those behind labels and the weight, and no feature."""
        used = set(self.rules.behind(name for feature in self.features for name in feature.inputs))
        behind = self.rules.behind([*self.data.label_fields, self.data.sample_weight])
        return tuple(name for name in behind if name and name not in used)

    @cached_property
    def specs(self) -> dict[str, OutputSpec]:
        specs = {spec.key: spec for feature in self.features for spec in feature.specs()}
        return {
            config.feature_name: _sized(
                specs[config.feature_name], self.rules.fields[config.input_names[0]].size
            )
            for _, config in self.feature_configs
        }

    @cached_property
    def label_specs(self) -> dict[str, OutputSpec]:
        return {spec.key: spec for label in self.labels for spec in label.specs()}


class SharedFeatureConfigs(list[FeatureConfig]):
    """A config's features, with the schemas that were made of them, so that several `Input`s share one.

    A subclass of `Input` passes on only the arguments that it knows, so the schemas travel with this one.
    """

    def __init__(self, config: PipelineConfig, schemas: dict[Hashable, Schema]) -> None:
        super().__init__(config.feature_configs)
        self.schemas = schemas
        self.attended_histories = attended_histories(config.model_config)


def prepared_schema(data_config: DatasetConfig, feature_configs: Iterable[FeatureConfig]) -> Schema:
    """A schema whose vocabularies have been read and whose functions have been found."""
    schemas = feature_configs.schemas if isinstance(feature_configs, SharedFeatureConfigs) else {}
    configs = list(feature_configs)
    # By content, since a subclass may change the options before it passes them on.
    key = tuple(message.SerializeToString() for message in (data_config, *configs))
    if (schema := schemas.get(key)) is None:
        schema = Schema.of(data_config, configs)
        schema.prepare()
        # One is kept, since a program may change its config before every epoch.
        schemas.clear()
        schemas[key] = schema
    if isinstance(feature_configs, SharedFeatureConfigs):
        schema = replace(schema, attended_histories=feature_configs.attended_histories)
    # With options of its own, which a subclass of `Input` may change.
    return replace(schema, data=copy.deepcopy(schema.data))


def _is_bracketed(field: DatasetConfig.Field, data: DatasetConfig) -> bool | None:
    """As features find the field. `unnest` has taken its lists apart by then."""
    is_stated = field.HasField("bracketed") and field.input_name not in data.unnest.fields
    return field.bracketed if is_stated else None


def _check_brackets(
    data: DatasetConfig, configs: Sequence[tuple[int, FeatureConfig]], features: Sequence[Feature]
) -> None:
    """A `bracketed` field that features read must be a flat list to one of them."""
    entries = {config.feature_name: ("feature_configs", index) for index, config in configs}
    for name in (field.input_name for field in data.input_fields if _is_bracketed(field, data)):
        readers = [feature for feature in features if name in feature.inputs]
        uses = [feature.list_inputs().get(name) for feature in readers]
        for feature, use in zip(readers, uses, strict=True):
            if use and use.vector_width:
                raise ConfigError(
                    f'field "{name}" is a flat list in brackets. Remove bracketed or seq_multi_sep.',
                    (*entries[feature.key], "seq_multi_sep"),
                )
        # Only a user's own class knows what it reads.
        if readers and not any(uses) and not any(feature.config.feature_class for feature in readers):
            message = (
                f'bracketed has no effect on field "{name}", since its features take one value.'
                " Read it with a Tag or Sequence feature, set raw_input_dim, or remove bracketed."
            )
            unused.report([unused.Unused(entries[readers[0].key], message)], data)


def _pair_separators(configs: Sequence[tuple[int, FeatureConfig]]) -> dict[str, str]:
    """For the fields that a feature takes as a map, what stands between a key and its value."""
    separators = {}
    for _, config in configs:
        if config.feature_type == FeatureConfig.LookupFeature:
            separators[config.input_names[-1]] = config.kv_separator or ":"
        elif config.feature_type == FeatureConfig.TagFeature and config.kv_separator:
            separators[config.input_names[0]] = config.kv_separator
    return separators


def _classes(field: DatasetConfig.Field, rules: FieldRules) -> list[str]:
    names = [name.encode() for name in field.label_vocab]
    return [name.decode() for name in rules.as_cells(names)]


def _sized(spec: OutputSpec, size: int | None) -> OutputSpec:
    """Integers that are used as they come are ids, where their field declares how many there are."""
    if size and not spec.size and spec.dtype.startswith("int"):
        return replace(spec, is_id=True, size=size)
    return spec


def _fused(
    configs: Sequence[tuple[int, FeatureConfig]], rules: FieldRules, unnested: Sequence[str]
) -> list[Feature]:
    """The features, fused where they can be.

    A sampler changes whole matrices, so origins are kept apart. So are unnested fields, since the others are
    computed once a record. A derived field is fused with none: it would keep a file from giving its own
    fields as one matrix.
    """
    groups: dict[tuple[type[Feature], Hashable, Origin, bool], list[FeatureConfig]] = {}
    for index, config in configs:
        try:
            kind = Feature.create_class(class_name(config))
        except ConfigError as error:
            raise ConfigError(str(error), ("feature_configs", index, "feature_class")) from None
        name = config.input_names[0]
        fusion = None if name in rules.derived else kind.fusion(config, rules)
        key = (kind, fusion or config.feature_name, rules.fields[name].origin, name in unnested)
        groups.setdefault(key, []).append(config)
    return [kind(members, rules) for (kind, *_), members in groups.items()]

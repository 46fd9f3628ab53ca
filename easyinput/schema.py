"""A config, expanded and checked once: its fields, features and labels, and the spec of every output."""

from __future__ import annotations

import copy
import functools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.columns import Block
from easyinput.config import checked, unused
from easyinput.config.feature_kinds import class_name
from easyinput.config.formulas import Formula, Formulas
from easyinput.config.join_specs import JoinSpec, join_specs
from easyinput.config.joined_fields import declared_fields
from easyinput.config.parallel_histories import ParallelHistories, attended_histories
from easyinput.config.row_checks import downsampled_rows
from easyinput.decode.field_rules import as_looked_up, field_rules, is_bracketed, joined_fields
from easyinput.decode.fields import FieldRules, Origin
from easyinput.decode.join import Join
from easyinput.decode.join_table import JoinTable
from easyinput.errors import ConfigError, suggestion
from easyinput.features import Feature, Step
from easyinput.features.base import FeatureError
from easyinput.features.targets import ClassLabel, KeptField, Label, SampleWeight
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.dataset_pb2 import Join as JoinConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import OutputSpec

TRAIN = "train"
EVAL = "eval"
PREDICT = "predict"
_MODES = {TRAIN: TRAIN, EVAL: EVAL, PREDICT: PREDICT, "infer": PREDICT}


def mode_named(name: str) -> str:
    if name not in _MODES:
        raise ConfigError(f'no mode "{name}". {suggestion(str(name), _MODES)}')
    return _MODES[name]


def filter_options(mode: str) -> tuple[str, ...]:
    return () if mode == PREDICT else ("filter", f"{mode}_filter")


class Tables:
    """Reads the tables that a config names. That takes the formats, so an `Input` brings a subclass."""

    def reader(
        self,
        path: str,
        table: DatasetConfig,
        features: Sequence[FeatureConfig] = (),
        times: Sequence[str] = (),
    ) -> Any:
        """A `Reader` to scan files under a checked `table` block.

        `features` show how they are read, and `times` are the fields that a join compares.
        """
        raise NotImplementedError("only the schema of a Pipeline or an Input reads tables")

    def load(self, spec: JoinSpec) -> JoinTable:
        raise NotImplementedError("only the schema of a Pipeline or an Input reads tables")


_NO_TABLES = Tables()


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
    joins: Sequence[Join] = ()
    """All of them. `rules` lacks those that are for the export alone."""
    tables: Tables = _NO_TABLES
    serves_latest: bool = True
    """Whether `as_exported` takes the latest entries. `at_own_time` turns it off."""

    @classmethod
    def of(
        cls, data_config: DatasetConfig, feature_configs: Iterable[FeatureConfig], tables: Tables = _NO_TABLES
    ) -> Schema:
        """Checks a config. The schema holds copies, so the caller's protos stay as they are."""
        data, configs = checked(data_config, feature_configs)
        formulas = Formulas(data, [name for _, config in configs for name in config.input_names])
        joins = [
            Join(spec, functools.partial(tables.load, spec), spec.options.time)
            for spec in join_specs(data, [config for _, config in configs])
        ]
        rules = field_rules(data, configs, formulas, joins)
        fields = rules.fields
        declared = declared_fields(data)
        functions = {name: field.user_define_fn for name, field in declared.items()}
        classes = {name: _classes(field, rules) for name, field in declared.items()}
        labels = [
            ClassLabel(fields[name], classes[name], functions[name])
            if classes.get(name)
            else Label(fields[name], width, separator, functions.get(name, ""))
            for name, width, separator in zip(data.label_fields, data.label_dim, data.label_sep, strict=True)
        ]
        features = _fused(configs, rules, data.unnest.fields, joins)
        _check_brackets(data, configs, features)
        return cls(data, rules, configs, features, labels, formulas, joins=joins, tables=tables)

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
        stated = [
            self.formulas.filters[each] for each in filter_options(mode) if each in self.formulas.filters
        ]
        dropping = [join for join in self.rules.joins if join.spec.options.on_missing == JoinConfig.DROP]
        return stated if mode == PREDICT else [*(join.filter for join in dropping), *stated]

    def batch_size(self, mode: str) -> int:
        return self.data.batch_size if mode == TRAIN else self.data.eval_batch_size or self.data.batch_size

    def is_positive(self, block: Block) -> np.ndarray:
        """Marks the rows whose first label is above 0. Without labels, all are positive."""
        if not self.labels:
            return np.ones(block.rows, bool)
        is_above = block.columns[self.labels[0], self.labels[0].name].values > 0
        return is_above.any(axis=1) if is_above.ndim > 1 else is_above

    @cached_property
    def as_exported(self) -> Schema:
        """With the joins as an export has them: by the latest entries, and with those of `export_only`."""
        held = [join for join in self.joins if join.spec.options.in_export]
        if not held or not self.serves_latest:
            return self
        fields = dict(self.rules.fields)
        for join in (join for join in held if join.spec.options.export_only):
            of_table = joined_fields(join, self.data, {})
            fields |= {name: as_looked_up(fields.get(name, each), each) for name, each in of_table.items()}
        joined = {**self.rules.joined, **{name: join.latest for join in held for name in join.outputs}}
        return replace(self, rules=replace(self.rules, fields=fields, joined=joined))

    @cached_property
    def at_own_time(self) -> Schema:
        """For `predict`, whose rows may be past ones. They are served with the entries that training had."""
        return replace(self, serves_latest=False)

    @cached_property
    def served(self) -> Schema:
        """As an export reads a request. The stored fields of its rules are those that a client may send."""
        sent = [join for join in self.joins if not join.spec.options.in_export]
        if not sent:
            return self.as_exported
        rules = self.as_exported.rules.supplying({name for join in sent for name in join.outputs})
        flags = {join.has_entry for join in sent}
        fields = {name: field for name, field in rules.fields.items() if name not in flags}
        return replace(self, rules=replace(rules, fields=fields))

    @cached_property
    def features_of_requests(self) -> list[Feature]:
        """Those that follow from what a client sends, without a table that the export holds."""
        return [feature for feature in self.features if not self.served.rules.joins_behind(feature.inputs)]

    @cached_property
    def used_fields(self) -> frozenset[str]:
        """The stored fields behind the features, the labels, the weight and the options that choose rows."""
        names = [name for step in self.steps(EVAL) for name in step.inputs]
        names += [name for condition in self.formulas.filters.values() for name in condition.fields]
        names += [name for join in self.rules.joins for name in join.inputs]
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


def prepared_schema(
    data_config: DatasetConfig, feature_configs: Iterable[FeatureConfig], tables: Tables = _NO_TABLES
) -> Schema:
    """A schema whose vocabularies have been read and whose functions have been found."""
    schemas = feature_configs.schemas if isinstance(feature_configs, SharedFeatureConfigs) else {}
    configs = list(feature_configs)
    # By content, since a subclass may change the options before it passes them on.
    # A seed below 0 stays in the key, so that it is checked and refused.
    options = data_config if data_config.seed < 0 else _with_reading_of(None, data_config)
    key = tuple(message.SerializeToString() for message in (options, *configs))
    if (schema := schemas.get(key)) is None:
        schema = Schema.of(data_config, configs, tables)
        schema.prepare()
        # One is kept, since a program may change its config before every epoch.
        schemas.clear()
        schemas[key] = schema
    if isinstance(feature_configs, SharedFeatureConfigs):
        schema = replace(schema, attended_histories=feature_configs.attended_histories)
    # With options of its own, which a subclass of `Input` may change.
    return replace(schema, data=_with_reading_of(data_config, schema.data))


def _with_reading_of(other: DatasetConfig | None, data: DatasetConfig) -> DatasetConfig:
    """A copy with the other's seed and threads. They change from pass to pass, and no feature reads them."""
    data = copy.deepcopy(data)
    for name in ("seed", "num_parallel_calls"):
        data.ClearField(name)
        if other is not None and other.HasField(name):
            setattr(data, name, getattr(other, name))
    return data


def _check_brackets(
    data: DatasetConfig, configs: Sequence[tuple[int, FeatureConfig]], features: Sequence[Feature]
) -> None:
    """A `bracketed` field that features read must be a flat list to one of them."""
    entries = {config.feature_name: ("feature_configs", index) for index, config in configs}
    for name in (field.input_name for field in data.input_fields if is_bracketed(field, data)):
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


def _classes(field: DatasetConfig.Field, rules: FieldRules) -> list[str]:
    names = [name.encode() for name in field.label_vocab]
    return [name.decode() for name in rules.as_cells(names)]


def _sized(spec: OutputSpec, size: int | None) -> OutputSpec:
    """Integers that are used as they come are ids, where their field declares how many there are."""
    if size and not spec.size and spec.dtype.startswith("int"):
        return replace(spec, is_id=True, size=size)
    return spec


def _fused(
    configs: Sequence[tuple[int, FeatureConfig]],
    rules: FieldRules,
    unnested: Sequence[str],
    joins: Sequence[Join],
) -> list[Feature]:
    """The features, fused where they can be.

    A sampler changes whole matrices, so origins are kept apart. So are unnested fields, since the others are
    computed once a record, and each table's, which are computed once an entry. A derived field is fused with
    none: it would keep a file from giving its own fields as one matrix.
    """
    join_of = {name: join for join in joins for name in join.outputs}
    groups: dict[tuple[type[Feature], Hashable, Origin, bool, Join | None], list[FeatureConfig]] = {}
    for index, config in configs:
        try:
            kind = Feature.create_class(class_name(config))
        except ConfigError as error:
            raise ConfigError(str(error), ("feature_configs", index, "feature_class")) from None
        name = config.input_names[0]
        fusion = None if name in rules.derived else kind.fusion(config, rules)
        key = (
            kind,
            fusion or config.feature_name,
            rules.fields[name].origin,
            name in unnested,
            join_of.get(name),
        )
        groups.setdefault(key, []).append(config)
    return [kind(members, rules) for (kind, *_), members in groups.items()]

"""What the rest of a config says about each join: whether its key is a list, and how its fields are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from easyinput.config.fields import FieldConfig
from easyinput.config.formulas import Formulas, all_fields
from easyinput.config.join_checks import join_at
from easyinput.config.joined_fields import declared_fields, table_fields
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig, Join
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.storage.urls import without_secrets

_LISTS = (FeatureConfig.TagFeature, FeatureConfig.SequenceFeature)
_SINGLES = (FeatureConfig.IdFeature, FeatureConfig.RawFeature, FeatureConfig.ExprFeature)


@dataclass(frozen=True, eq=False)
class JoinSpec:
    """One entry of a checked config's `joins`."""

    options: Join
    index: int
    row_fields: Mapping[str, FieldConfig]
    """The key's fields, and the time's."""
    features: Sequence[FeatureConfig]
    """Those that read a field of the table."""
    singles: Mapping[str, bool]
    """The table's fields that are read as one value and never as a list, each with whether it is an id."""
    later_times: Sequence[str]
    """The table's fields that are the time of a later join."""
    list_key: str = ""
    """The field of the key that is a list."""
    separator: str = ""
    may_be_single: bool = False
    """Nothing reads the key itself. It is taken for a list as its table's fields are, if the table agrees."""
    unread_keys: Sequence[str] = ()
    """The key's fields that a user may mean as lists, since only list features read the table."""
    next_joins: Sequence[JoinSpec] = ()
    """If it `may_be_single`: the later joins that take a field of the table for a list of keys."""

    @cached_property
    def fields(self) -> dict[str, FieldConfig]:
        """The table's own declarations, by the names that the rows have for them."""
        return table_fields(self.options)

    @property
    def path(self) -> str:
        """For messages."""
        return without_secrets(self.options.path)

    @property
    def title(self) -> str:
        return f"the join of {self.path} by {' and '.join(self.options.key)}"

    @property
    def sequences(self) -> list[FeatureConfig]:
        return [each for each in self.features if each.feature_type == FeatureConfig.SequenceFeature]

    @property
    def gives_steps(self) -> bool:
        """Whether a Sequence reads its table, or that of a later join which it gives the keys."""
        return bool(self.sequences) or any(each.gives_steps for each in self.next_joins)


def join_specs(data: DatasetConfig, features: Sequence[FeatureConfig]) -> list[JoinSpec]:
    """Takes the checked copies."""
    if not data.joins:
        return []
    fields = all_fields(data)
    uses = _Uses(data, features)
    bare = []
    for index, join in enumerate(data.joins):
        names = table_fields(join).keys()
        spec = JoinSpec(
            join,
            index,
            {name: fields[name] for name in (*join.key, join.time) if name},
            [feature for feature in features if not names.isdisjoint(feature.input_names)],
            {
                name: is_id
                for name, is_id in uses.singles.items()
                if name in names and name not in uses.others
            },
            [later.time for later in data.joins if later.time in names and not join.export_only],
        )
        bare.append(spec)
    specs = []
    for spec in bare:
        names = spec.fields.keys()
        spec = _with_list_key(spec, bare, uses, data)
        _check_readers(spec, uses, data)
        if spec.list_key and not spec.may_be_single:
            uses.separators |= dict.fromkeys(names - uses.separators.keys(), spec.separator)
        specs.append(spec)
    return specs


class _Uses:
    """How the features, the labels and the expressions read each field."""

    def __init__(self, data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
        formulas = Formulas(data)
        self.singles = {
            name: False
            for formula in (*formulas.derived.values(), *formulas.filters.values())
            for name in formula.names
            if name not in formula.gap_fields
        }
        """The fields that are read as one value, each with whether it is an id."""
        self.others: set[str] = set()
        """Those that may be read in another way."""
        self.separators: dict[str, str] = {}
        """Of those that are known to hold lists of items."""
        for name, width in [*zip(data.label_fields, data.label_dim, strict=True), (data.sample_weight, 1)]:
            if width > 1:
                self.others.add(name)
            else:
                self.singles[name] = False
        for feature in features:
            self._add(feature)

    def _add(self, feature: FeatureConfig) -> None:
        kind = None if feature.feature_class else feature.feature_type
        for name in feature.input_names:
            if kind in _SINGLES and feature.raw_input_dim == 1 and not feature.seq_multi_sep:
                self.singles[name] = self.singles.get(name, False) or kind == FeatureConfig.IdFeature
            else:
                self.others.add(name)
            if kind in _LISTS:
                self.separators.setdefault(name, feature.separator)


def _with_list_key(spec: JoinSpec, every: Sequence[JoinSpec], uses: _Uses, data: DatasetConfig) -> JoinSpec:
    join = spec.options
    if join.HasField("separator") and not join.separator:
        return spec
    keys = [key for key in join.key if key not in data.unnest.fields]
    lists = [key for key in keys if key in uses.separators or spec.row_fields[key].bracketed]
    if join.separator and not lists:
        lists = [key for key in keys if key not in uses.singles] or keys
        lists = [key for key in lists if spec.row_fields[key].events_by] or lists
    if len(lists) > 1:
        raise ConfigError(
            f'{spec.title}: only one field of a key may be a list, and "{lists[0]}" and "{lists[1]}" are.'
            " Make them one field.",
            join_at(spec.index, "key"),
        )
    if lists:
        return replace(
            spec, list_key=lists[0], separator=join.separator or uses.separators.get(lists[0], "|")
        )
    not_derived = declared_fields(data).keys()
    unread = [key for key in keys if key in not_derived - uses.singles.keys() - uses.others]
    later = [each for each in every[spec.index + 1 :] if spec.fields.keys() & each.row_fields.keys()]
    later = [_with_list_key(each, every, uses, data) for each in later]
    separators = [each.separator for each in spec.features] + [each.separator for each in later]
    gives_lists = (
        separators
        and all(each.feature_type in _LISTS for each in spec.features)
        and all(each.list_key in spec.fields for each in later)
    )
    if not gives_lists or join.export_only or not uses.singles.keys().isdisjoint(spec.fields):
        return spec
    spec = replace(spec, separator=separators[0], unread_keys=unread)
    if unread == join.key[:1] == join.key and join.in_export and not spec.row_fields[unread[0]].iso_time:
        return replace(spec, list_key=unread[0], may_be_single=True, next_joins=later)
    return spec


def _check_readers(spec: JoinSpec, uses: _Uses, data: DatasetConfig) -> None:
    if unnested := spec.fields.keys() & set(data.unnest.fields):
        raise ConfigError(
            f'"{min(unnested)}" is unnested, so a request holds it. Take it out of the table.',
            join_at(spec.index, "table"),
        )
    if not spec.list_key:
        return
    if singles := [name for name in spec.fields if name in uses.singles]:
        raise ConfigError(
            f'{spec.title}: the key is a list, so "{singles[0]}" is one too, but it is read as one value.'
            ' Read it with a Tag or Sequence feature, or set separator: "" if the key is one value.',
            join_at(spec.index, "key"),
        )
    if not spec.options.in_export:
        raise ConfigError(
            f"{spec.title}: the key is a list, and a client's list cannot say which of its items had no"
            " entry. Remove in_export.",
            join_at(spec.index, "in_export"),
        )

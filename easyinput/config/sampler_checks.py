"""The rules for samplers and candidate lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from easyinput.config import unused
from easyinput.config.event_fields import refuse_copied_events
from easyinput.config.fields import require_field
from easyinput.config.formulas import Formulas, as_if_stored, stored_behind
from easyinput.config.joined_fields import table_fields
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig, Join
from easyinput.protos.feature_pb2 import FeatureConfig

POINTWISE = "pointwise_sampler"
IN_MEMORY = "negative_sampler_in_memory"
SINGLE_IDS = (FeatureConfig.IdFeature, FeatureConfig.PassThroughFeature)

_ALWAYS_NEEDED = ("item_id_field", "num_sample", "num_hard_sample", "size")


def sampler_of(data: DatasetConfig) -> Any:
    """The options of whichever sampler the config has, or None."""
    option = data.WhichOneof("sampler")
    return getattr(data, option) if option else None


def item_table_path(sampler: Any) -> str:
    return str(sampler.item_input_path if hasattr(sampler, "item_input_path") else sampler.input_path)


def sampled_fields(data: DatasetConfig) -> tuple[str, ...]:
    """The fields that a drawn item brings: its id first, and then its attributes, but for the joined ones."""
    if not (sampler := sampler_of(data)):
        return ()
    joined = _joins_by_field(data)
    return tuple(dict.fromkeys([sampler.item_id_field, *(n for n in sampler.attr_fields if n not in joined)]))


def never_drawn(data: DatasetConfig) -> list[str]:
    """The fields that stay the row's own, even if a table of items has a column of that name."""
    user = getattr(sampler_of(data), "user_id_field", "")
    return [*data.label_fields, data.sample_weight, user, *(join.time for join in data.joins)]


class DrawnFields:
    """How the fields of a row with a drawn item follow from those that the item brings and the row's own."""

    def __init__(self, data: DatasetConfig) -> None:
        self.sampled = sampled_fields(data)
        self._derived = as_if_stored(self.sampled, Formulas(data).derived) if data.derived_fields else {}
        self._joins = {name: join for name, join in _joins_by_field(data).items() if name not in self.sampled}

    def behind(self, names: Iterable[str]) -> list[str]:
        """The names, with what it takes to derive or to join a field in that field's place."""
        found = []
        for name in stored_behind(names, self._derived):
            join = self._joins.get(name)
            found += self.behind(filter(None, [*join.key, join.time])) if join else [name]
        return list(dict.fromkeys(found))

    def are_the_items(self, names: Iterable[str]) -> bool:
        """Whether those fields follow from the item alone."""
        return set(self.behind(names)) <= set(self.sampled)


def row_fields(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> list[str]:
    """The fields that features read, and that a pointwise negative copies from its row."""
    drawn = DrawnFields(data)
    replaced = {*drawn.sampled, *data.label_fields}
    read = [name for _, feature in features for name in feature.input_names if name not in replaced]
    return [name for name in drawn.behind(read) if name not in replaced]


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
    _check_table(data, sampler, option)
    if option == POINTWISE:
        _require(data, option, _ALWAYS_NEEDED)
        _check_pointwise(data, features)
    else:
        tables = [field.name for field in sampler.DESCRIPTOR.fields if field.name.endswith("input_path")]
        _require(data, option, [*_ALWAYS_NEEDED, "user_id_field", *tables])
        _refuse_mixed_features(option, data, features)
    _check_attributes(data, sampler, option)
    refuse_copied_events(data, features, sampled_fields(data), option, at)


def _joins_by_field(data: DatasetConfig) -> dict[str, Join]:
    return {name: join for join in data.joins if not join.export_only for name in table_fields(join)}


def _check_table(data: DatasetConfig, sampler: Any, option: str) -> None:
    """Fills in the `table_key` and the `attr_fields` that a checked `table` block implies."""
    at = ("data_config", option)
    if not sampler.HasField("table"):
        for name in filter(sampler.HasField, ("table_key", "weight_field")):
            problem = f"{name} has no effect, since {option} has no table block. Add one, or remove it."
            unused.report([unused.Unused((*at, name), problem)], data)
        return
    if not item_table_path(sampler):
        raise ConfigError(f"{option} has a table block, but no path. Set its input_path.", (*at, "table"))
    declared = [field.input_name for field in sampler.table.input_fields]
    keys = [sampler.item_id_field, *(key for key, _ in table_keys(data, sampler.item_id_field))]
    sampler.table_key = sampler.table_key or next((key for key in keys if key in declared), keys[0])
    for name in filter(sampler.HasField, ("table_key", "weight_field")):
        require_field(getattr(sampler, name), declared, f"{option}.{name}", (*at, name))
    for index, name in enumerate(sampler.attr_fields):
        if name not in (sampler.item_id_field, *declared, *_joins_by_field(data)):
            problem = f'attr_fields lists "{name}", which the table block lacks. Add it there.'
            raise ConfigError(problem, (*at, "attr_fields", index))
    if not sampler.attr_fields:
        stored = {field.input_name for field in data.input_fields} - {sampler.table_key, *never_drawn(data)}
        sampler.attr_fields.extend(name for name in declared if name in stored)


def table_keys(data: DatasetConfig, name: str) -> list[tuple[str, Join]]:
    """The joins by a field of the rows, each with the name that its table has for that field."""
    joins = [join for join in data.joins if name in join.key]
    return [((join.table_key or join.key)[list(join.key).index(name)], join) for join in joins]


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
    if sampler.num_items and len(sampled_fields(data)) > 1 and not sampler.input_path:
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
    drawn = DrawnFields(data)
    for name in (data.sample_weight, getattr(sampler, "user_id_field", "")):
        if behind := [each for each in drawn.behind([name]) if each in drawn.sampled]:
            raise ConfigError(
                f'{option}: "{name}" is the user or the sample weight, which a drawn item does not change,'
                f" but it is derived from the item's \"{behind[0]}\". Derive it from the row's own fields.",
                at[:2],
            )
    for index, name in enumerate(sampler.attr_fields):
        if name not in drawn.sampled and set(drawn.behind([name])).isdisjoint(drawn.sampled):
            raise ConfigError(
                f'attr_fields lists "{name}", which is joined by "{drawn.behind([name])[0]}".'
                " List that instead.",
                (*at, index),
            )


def _refuse_mixed_features(
    option: str, data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]
) -> None:
    drawn = DrawnFields(data)
    times = drawn.behind(join.time for join in data.joins if join.time)
    for index, feature in features:
        by_side = {name in drawn.sampled: name for name in drawn.behind(feature.input_names)}
        if len(by_side) < 2:
            continue
        fix = "Add that to attr_fields, or drop the feature."
        if by_side[False] in times:
            fix = "The rows of a batch share their negatives, but no time. Use pointwise_sampler instead."
        raise ConfigError(
            f'feature "{feature.feature_name}" mixes "{by_side[True]}", which {option} draws, with'
            f' "{by_side[False]}", which it does not. {fix}',
            ("feature_configs", index, "input_names"),
        )

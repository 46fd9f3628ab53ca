"""The rules for `eval_config.catalogue_path`, and what a config says of the catalogue's item and user."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from easyinput.config import unused
from easyinput.config.fields import require_field
from easyinput.config.formulas import all_fields
from easyinput.config.paths import is_same_path
from easyinput.config.sampler_checks import sampler_of
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig

CATALOGUE = "catalogue_path"
AT = ("eval_config", CATALOGUE)

_OPTIONS = ("catalogue_table", "catalogue_key", "item_id_field", "copy_item_fields")
_ITEM_NAME = re.compile(r"item[_ ]?(id)?|iid", re.IGNORECASE)
_USER_NAME = re.compile(r"user[_ ]?(id)?|uid", re.IGNORECASE)

Features = Sequence[tuple[int, FeatureConfig]]


def check_catalogue(config: PipelineConfig, data: DatasetConfig) -> None:
    """`data` is the checked copy."""
    options = config.eval_config
    if not options.catalogue_path:
        unused.report(_without_a_path(config), data)
        return
    fields = all_fields(data)
    for option in ("item_id_field", "user_id_field"):
        if name := getattr(options, option):
            require_field(name, fields, f"eval_config.{option}", ("eval_config", option))


def named_item(config: PipelineConfig, features: Features, fields: Collection[str]) -> str:
    """The field that the config names as the item's id, or whose own name says so. Otherwise ""."""
    data = config.data_config
    joins = [join for join in data.joins if is_same_path(join.path, config.eval_config.catalogue_path)]
    names = [
        config.eval_config.item_id_field,
        getattr(sampler_of(data), "item_id_field", ""),
        data.candidate_lists.item_id_field,
        _field_of(config.model_config.dssm.item_tower.id, features),
        _called(_ITEM_NAME, fields),
        *(join.key[0] for join in joins if len(join.key) == 1),
    ]
    return next(filter(None, names), "")


def named_user(config: PipelineConfig, features: Features, fields: Collection[str]) -> str | None:
    """As `named_item`, for the user. "" says that no item is left out, and None that nothing names one."""
    options = config.eval_config
    if options.HasField("user_id_field"):
        return options.user_id_field
    names = [
        getattr(sampler_of(config.data_config), "user_id_field", ""),
        _field_of(config.model_config.dssm.user_tower.id, features),
        *(entry.gauc.uid_field for entry in options.metrics_set),
        _called(_USER_NAME, fields),
    ]
    return next((name for name in names if name in fields), None)


def unknown_role(role: str) -> ConfigError:
    way_out = ', or to "" to leave out no training items' if role == "user" else ""
    return ConfigError(
        f"{CATALOGUE}: nothing says which field is the {role}."
        f" Set eval_config.{role}_id_field to it{way_out}.",
        AT,
    )


def _without_a_path(config: PipelineConfig) -> Iterator[unused.Unused]:
    for field, value in config.eval_config.ListFields():
        if field.name in _OPTIONS and value:
            problem = f"eval_config.{field.name} has no effect without {CATALOGUE}. Set that, or remove it."
            yield unused.Unused(("eval_config", field.name), problem)


def _field_of(feature_name: str, features: Features) -> str:
    names = (feature_name, feature_name.partition("/")[2])
    return next((each.input_names[0] for _, each in features if each.feature_name in names), "")


def _called(pattern: re.Pattern[str], fields: Collection[str]) -> str:
    names = [name for name in fields if pattern.fullmatch(name)]
    return names[0] if len(names) == 1 else ""

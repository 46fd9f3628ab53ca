"""`export_config.request_fields`: the fields that a ranking request sends once for all its items."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from easyinput.config.expansion import expand_names
from easyinput.config.fields import require_field
from easyinput.config.formulas import Formulas, all_fields, stored_behind
from easyinput.config.joined_fields import held_keys
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.protos.feature_pb2 import FeatureConfig

AT = ("export_config", "request_fields")


def request_fields(export: ExportConfig, declared: Collection[str]) -> set[str]:
    """Their names, with ranges such as `user[1-9]` expanded."""
    return {name for entry in export.request_fields for name in _expanded(entry, declared)}


def check_request_fields(
    export: ExportConfig, data: DatasetConfig, features: Iterable[tuple[int, FeatureConfig]]
) -> None:
    """`data` and `features` have been checked. Features must read fields of both sides."""
    if not export.request_fields:
        return
    declared = all_fields(data)
    inputs = [name for _, feature in features for name in feature.input_names]
    derived = Formulas(data, inputs).derived
    keys = held_keys(data)

    def sent_for(names: Iterable[str]) -> list[str]:
        read = stored_behind(names, derived)
        return [each for name in read for each in (sent_for(keys[name]) if name in keys else [name])]

    once = request_fields(export, declared)
    for index, entry in enumerate(export.request_fields):
        for name in _expanded(entry, declared):
            require_field(name, declared, "request_fields", (*AT, index))
            if others := [each for each in sent_for([name]) if each not in once]:
                raise ConfigError(
                    f'request_fields: clients do not send "{name}", which comes from "{others[0]}".'
                    " Name the fields that they send.",
                    (*AT, index),
                )
    sent = sent_for(inputs)
    if once.isdisjoint(sent):
        raise ConfigError(
            "request_fields names no field that a feature reads. Name those of the user, or remove it.", AT
        )
    if once.issuperset(sent):
        raise ConfigError(
            "request_fields names every field that features read, so the items have none. Leave theirs out.",
            AT,
        )


def _expanded(entry: str, declared: Collection[str]) -> list[str]:
    return [entry] if entry in declared else expand_names(entry)

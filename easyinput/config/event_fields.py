"""The fields that `prepare` has made of earlier events, and what follows from them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from easyinput.config.formulas import Formulas
from easyinput.config.joined_fields import table_fields
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig


def following(data: DatasetConfig, names: Iterable[str]) -> set[str]:
    """Those fields, and all that are derived from them or joined by them. It takes expanded fields."""
    found = set(names)
    reads = {name: formula.names for name, formula in Formulas(data).derived.items()}
    for join in (join for join in data.joins if not join.export_only):
        reads |= dict.fromkeys(table_fields(join), (*join.key, join.time))
    while more := [name for name in reads.keys() - found if found.intersection(reads[name])]:
        found.update(more)
    return found


def refuse_copied_events(
    data: DatasetConfig,
    features: Sequence[tuple[int, FeatureConfig]],
    item_fields: Collection[str],
    subject: str,
    at: ConfigPath,
) -> None:
    """Raises if a feature reads a history, a count or a gap of the row's item, which `subject` replaces.

    `item_fields` are the fields that another item brings.
    """
    made = [field for field in data.input_fields if field.events_by]
    if not made:
        return
    of_item = following(data, item_fields)
    for field in made:
        keys = [key for key in field.events_by if key in of_item or following(data, [key]) & set(item_fields)]
        changed = following(data, [field.input_name]) if keys else set()
        for _, feature in features:
            if changed.intersection(feature.input_names):
                raise ConfigError(
                    f'feature "{feature.feature_name}" rests on "{field.input_name}", which is made of the'
                    f' earlier events of the row\'s "{keys[0]}". An item of {subject} has no such value for'
                    f" that time, and would carry the positive's. Remove the feature, or {subject}.",
                    at,
                )

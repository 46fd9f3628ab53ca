"""How `prepare` has made a field, in the words that the prepared config and a checkpoint keep."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from easyinput.config.expression import spelling
from easyinput.config.formulas import Formula, Formulas, derived_behind, stored_behind
from easyinput.config.joined_fields import table_fields
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.event_log_pb2 import EventLog

HISTORY = "history"
"""The first rule of a history."""


def event_rules(
    log: EventLog, options: Any, of: str, where: Formula | None, data: DatasetConfig
) -> list[str]:
    """For one field of a history, a count or a gap. `of` is a history's, and `data` has expanded fields.

    The unit of the times is left out, since it is a matter of the files.
    """
    rules = [options.DESCRIPTOR.name.lower(), f"time: {log.time}"]
    stated = {
        "of": of,
        "last": getattr(options, "last", 0),
        "window_seconds": getattr(options, "window_seconds", 0),
        "delay_seconds": log.delay_seconds,
        "order_by": log.order_by,
        "where": where and spelling(where.tree),
    }
    rules += [f"{option}: {value}" for option, value in stated.items() if value]
    read = [log.time, log.order_by, *options.by, of, *(where.names if where else ())]
    return [*rules, *sorted(set(_origins([name for name in read if name], data)))]


def all_rules(field: DatasetConfig.Field) -> list[str]:
    """Of a prepared field, with its `by`."""
    by = [f"by: {', '.join(sorted(set(field.events_by)))}"] if field.events_by else []
    return [*field.event_rules, *by]


def _origins(names: Sequence[str], data: DatasetConfig) -> Iterator[str]:
    """How those of the fields that are derived or joined come about."""
    derived = Formulas(data).derived
    yield from (f"{name} = {spelling(derived[name].tree)}" for name in derived_behind(names, derived))
    for join in (join for join in data.joins if not join.export_only):
        for name in table_fields(join).keys() & stored_behind(names, derived):
            inputs = [*join.key, *filter(None, [join.time])]
            yield f"{name} joined by {', '.join(inputs)}"
            yield from _origins(inputs, data)

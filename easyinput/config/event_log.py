"""The rules for `event_log`, and the fields that it adds."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from easyinput.config import limits, unused
from easyinput.config.event_fields import following
from easyinput.config.event_rules import all_rules, event_rules
from easyinput.config.fields import FieldConfig, expanded_fields, require_field
from easyinput.config.formulas import Formula, Formulas, all_fields
from easyinput.config.join_checks import join_at
from easyinput.config.joined_fields import table_fields
from easyinput.config.validation import checked_table
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.event_log_pb2 import EventLog
from easyinput.protos.pipeline_pb2 import PipelineConfig

OPTION = "event_log"

_TYPES = {"histories": DatasetConfig.STRING, "counts": DatasetConfig.INT64, "gaps": DatasetConfig.DOUBLE}


@dataclass(frozen=True)
class Entry:
    """One of the histories, counts and gaps."""

    options: Any
    at: ConfigPath

    @property
    def names(self) -> list[str]:
        """Of the fields that it adds."""
        if isinstance(self.options, EventLog.History):
            return [f"{self.options.name}_{name}" for name in self.options.of]
        return [self.options.name]

    def condition(self, formulas: Formulas) -> Formula | None:
        if not self.options.where:
            return None
        return formulas.condition(
            self.options.where, f'the where of "{self.options.name}"', (*self.at, "where")
        )


def entries(log: EventLog) -> list[Entry]:
    return [
        Entry(options, (OPTION, kind, index))
        for kind in _TYPES
        for index, options in enumerate(getattr(log, kind))
    ]


def refuse_unprepared(config: PipelineConfig) -> None:
    if config.HasField("event_log"):
        raise ConfigError(
            "a config with an event_log needs prepare first. Run: easyinput prepare CONFIG --output_path DIR."
            " Then use DIR/pipeline.config.",
            (OPTION,),
        )


def with_event_fields(config: PipelineConfig) -> PipelineConfig:
    """A copy that declares the fields of `event_log` in its place. That block is checked on the way."""
    log = config.event_log
    _check_options(log, config.data_config)
    config = copy.deepcopy(config)
    config.ClearField("event_log")
    data = config.data_config
    taken = {*expanded_fields(data), *(field.name for field in data.derived_fields)}
    added: dict[str, FieldConfig] = {}
    for entry in entries(log):
        for name in entry.names:
            if name in taken or name in added:
                message = (
                    f'event_log adds the field "{name}", and there is one already. Rename or remove one.'
                )
                raise ConfigError(message, (*entry.at, "name"))
            kind = _TYPES[str(entry.at[1])]
            added[name] = data.input_fields.add(input_name=name, input_type=kind, events_by=entry.options.by)
    expanded = _expanded(data)
    for name in added:
        if any(name in table_fields(join) for join in expanded.joins if not join.export_only):
            message = f'event_log adds the field "{name}", and so does a join. Rename one.'
            raise ConfigError(message, (OPTION,))
    fields = all_fields(expanded)
    later = following(expanded, added)
    _check_reads(log, expanded, fields, later)
    for history in log.histories:
        for name in history.of:
            _declare_as_list_of(added[f"{history.name}_{name}"], fields[name])
    formulas = Formulas(expanded)
    for entry in entries(log):
        for name, of in zip(entry.names, getattr(entry.options, "of", [""]), strict=True):
            added[name].event_rules[:] = event_rules(
                log, entry.options, of, entry.condition(formulas), expanded
            )
    _state_list_keys(config, [f"{each.name}_{name}" for each in log.histories for name in each.of])
    if log.in_export:
        _join_latest(log, data, fields | added, later)
    return config


def keys_of(log: EventLog) -> dict[frozenset[str], tuple[str, ...]]:
    """Each `by` as it is first written. The order of its fields does not matter."""
    keys: dict[frozenset[str], tuple[str, ...]] = {}
    for options in [*(entry.options for entry in entries(log)), log.hold_out]:
        keys.setdefault(frozenset(options.by), tuple(dict.fromkeys(options.by)))
    return keys


def latest_folder(by: Sequence[str]) -> str:
    """Below the output. A field's name may hold anything, and must stay one folder's."""
    return "latest/" + "+".join(re.sub(r"^\.", "%2E", quote(name, safe="")) for name in by)


def _expanded(data: DatasetConfig) -> DatasetConfig:
    expanded = copy.deepcopy(data)
    expanded.ClearField("input_fields")
    expanded.input_fields.extend(expanded_fields(data).values())
    for index, join in enumerate(expanded.joins):
        join.table.CopyFrom(checked_table(join.table, data, join_at(index, "table")))
    return expanded


def _join_latest(
    log: EventLog, data: DatasetConfig, fields: Mapping[str, FieldConfig], later: set[str]
) -> None:
    """Adds a join that only an export makes, for each key. It goes before the joins that need its fields."""
    needing = [copy.deepcopy(join) for join in data.joins if later.intersection([*join.key, join.time])]
    for join in needing:
        data.joins.remove(join)
    held = [entry for entry in entries(log) if not isinstance(entry.options, EventLog.Gap)]
    for key, by in keys_of(log).items():
        if names := [name for entry in held if set(entry.options.by) == key for name in entry.names]:
            join = data.joins.add(path=latest_folder(by), key=by, export_only=True)
            join.table.input_type = DatasetConfig.ParquetInput
            for name in (*by, *names):
                field = join.table.input_fields.add(input_name=name, input_type=fields[name].input_type)
                field.event_rules[:] = all_rules(fields[name])
    data.joins.extend(needing)


def _state_list_keys(config: PipelineConfig, histories: Sequence[str]) -> None:
    """Where no feature reads a history, nothing else would tell a join by it that its key is a list."""
    unread = set(histories) - {name for feature in config.feature_configs for name in feature.input_names}
    for join in config.data_config.joins:
        if unread.intersection(join.key) and not join.HasField("separator"):
            join.separator = "|"


def _declare_as_list_of(history: FieldConfig, field: FieldConfig) -> None:
    # A list's items are never read as dates, so it holds their seconds.
    history.input_type = DatasetConfig.INT64 if field.iso_time else field.input_type
    if field.HasField("cardinality"):
        history.cardinality = field.cardinality


def _check_options(log: EventLog, data: DatasetConfig) -> None:
    limits.check_options(log, (OPTION,), data)
    _require(log, ("time",), (OPTION,))
    _check_seconds(log, "delay_seconds", (OPTION,))
    if data.input_type == DatasetConfig.PackedTFRecordInput:
        message = (
            "event_log works on rows, and packed files hold blocks. Read the files that they were made from."
        )
        raise ConfigError(message, (OPTION,))
    for entry in entries(log):
        _require(entry.options, ("name", "by", "of", "last"), entry.at)
        if isinstance(entry.options, EventLog.Count) and entry.options.HasField("window_seconds"):
            _check_seconds(entry.options, "window_seconds", entry.at)
            _require(entry.options, ("window_seconds",), entry.at)
    if log.HasField("hold_out"):
        _require(log.hold_out, ("by", "last"), (OPTION, "hold_out"))
    for option, needed, is_there in (
        ("delay_seconds", "histories, counts or gaps", entries(log)),
        ("in_export", "histories or counts", log.histories or log.counts),
    ):
        if getattr(log, option) and not is_there:
            problem = f"{option} has no effect without {needed}. Remove it."
            unused.report([unused.Unused((OPTION, option), problem)], data)


def _require(block: Any, options: tuple[str, ...], at: ConfigPath) -> None:
    owner = ".".join(part for part in at if isinstance(part, str))
    for option in options:
        if option in block.DESCRIPTOR.fields_by_name and not (value := getattr(block, option)):
            problem = f"{option} must be above 0." if value == 0 else f"{owner} has no {option}. Set it."
            raise ConfigError(problem, (*at, option))


def _check_seconds(block: Any, option: str, at: ConfigPath) -> None:
    if not 0 <= (seconds := getattr(block, option)) < math.inf:
        raise ConfigError(f"{option} is a span of time, which {seconds:g} is not.", (*at, option))


def _check_reads(
    log: EventLog, data: DatasetConfig, fields: Mapping[str, FieldConfig], later: set[str]
) -> None:
    """`later` are the fields that rest on those which the log adds."""
    for name, at in named_fields(log, Formulas(data)):
        option = next(part for part in reversed(at) if isinstance(part, str))
        require_field(name, fields, f"event_log: {option}", at)
        if name in later:
            raise ConfigError(
                f'event_log: {option} reads "{name}", which only prepare makes. Name a field of the log.',
                at,
            )
    if fields[log.time].input_type == DatasetConfig.BOOL:
        raise ConfigError(
            f'event_log: the time "{log.time}" is a BOOL. Name a number or a date.', (OPTION, "time")
        )


def named_fields(log: EventLog, formulas: Formulas) -> Iterator[tuple[str, ConfigPath]]:
    """Each field that the block names, and where."""
    for option in ("time", "order_by"):
        if name := getattr(log, option):
            yield name, (OPTION, option)
    for entry in [*entries(log), Entry(log.hold_out, (OPTION, "hold_out"))]:
        for option in ("by", "of"):
            for index, name in enumerate(getattr(entry.options, option, ())):
                yield name, (*entry.at, option, index)
    for entry in entries(log):
        if condition := entry.condition(formulas):
            yield from ((name, (*entry.at, "where")) for name in condition.names)

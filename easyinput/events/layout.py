"""Which columns a log's events have, and which pass adds which."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from easyinput.columns import Column, Text
from easyinput.config.event_log import OPTION, Entry, entries, keys_of, named_fields
from easyinput.config.feature_kinds import holds_numbers
from easyinput.config.iso_times import seconds_of
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.source import Raw
from easyinput.errors import ConfigError
from easyinput.events.columns import EventColumn, EventColumns, arrow_type, holds_one_number
from easyinput.events.lists import ListColumn
from easyinput.events.passes import INPUTS, KeyPass
from easyinput.events.times import Clock, are_iso, order_dtype, required_nanoseconds, required_values
from easyinput.events.windows import Count, Gap, History, Window
from easyinput.formats.field_uses import field_uses
from easyinput.protos.event_log_pb2 import EventLog
from easyinput.schema import Schema
from easyinput.writers.stored_fields import Capacity, StoredField, stored_fields

POSITION = "position"
"""The column with each row's place in the order of the files."""

_TIME = "c0"


@dataclass(frozen=True)
class Forms:
    """What the first rows show of a log, and its config does not."""

    clock: Clock
    order_dtype: str
    is_order_iso: bool
    texts: frozenset[str]
    """The fields that are declared as numbers and hold something else. Nothing reads them, so they may."""
    timestamps: frozenset[str]
    """Those of the fields that were looked at which the files hold as timestamps."""
    with_fractions: frozenset[str]
    """Those, and the ones that have decimals."""

    @staticmethod
    def fields_to_look_at(log: EventLog, schema: Schema) -> list[str]:
        join_times = [name for name in _own_names(schema) if schema.rules.fields[name].keeps_fraction]
        return [*filter(None, (log.time, log.order_by)), *join_times, *_unread_numbers(log, schema)]

    @classmethod
    def of(
        cls, log: EventLog, schema: Schema, cells: Mapping[str, Text], timestamps: frozenset[str]
    ) -> Forms:
        rules = schema.rules
        clock = Clock.of(log, _TIME, rules.fields[log.time].dtype, cells[log.time], log.time in timestamps)
        order = order_dtype(rules.fields[log.order_by].dtype, cells[log.order_by]) if log.order_by else ""
        is_order_iso = bool(order) and are_iso(rules.fields[log.order_by].dtype, cells[log.order_by])
        order = "int64" if is_order_iso or log.order_by in timestamps else order
        unread = _unread_numbers(log, schema)
        texts = frozenset(name for name in unread if not holds_one_number(rules, name, cells[name]))
        decimals = {name for name, each in cells.items() if CompiledBackend().nanoseconds(each).any()}
        return cls(clock, order, is_order_iso, texts, timestamps, timestamps | decimals)


def _own_names(schema: Schema) -> list[str]:
    return [field.input_name for field in schema.data.input_fields if not field.events_by]


def _unread_numbers(log: EventLog, schema: Schema) -> list[str]:
    read = {*schema.used_fields, *schema.rules.behind(name for name, _ in named_fields(log, schema.formulas))}
    declared = _own_names(schema)
    return [name for name in declared if name not in read and schema.rules.fields[name].dtype != "string"]


class Layout:
    """The columns that are read, and the passes that follow. `schema` is that of the prepared rows."""

    def __init__(self, log: EventLog, schema: Schema, forms: Forms, eval_bit: int) -> None:
        self._schema = schema
        self._forms = forms
        self._columns = EventColumns(schema.rules)
        uses = field_uses(schema, list(schema.rules.fields))
        self._lists = {name: use.lists for name, use in uses.items() if use.lists}
        self._by = keys_of(log)
        self._keys = {name for by in self._by for name in by}
        self._ids = {
            name for _, each in schema.feature_configs if not holds_numbers(each) for name in each.input_names
        }
        self._ids.update(name for history in log.histories for name in history.of)

        times = self._times(log)
        self.order = [*times, POSITION]
        """The columns that put the events in the order of time."""
        self.fields = self._own_fields({name for entry in entries(log) for name in entry.names})
        """For each field of the prepared rows, its column."""
        self.histories: list[list[ListColumn]] = []
        self._passes: dict[frozenset[str], KeyPass] = {}
        self._added: dict[str, pa.DataType] = {}
        for entry in entries(log):
            self._add(entry, self._pass(entry, times))
        if log.HasField("hold_out"):
            holding = self._pass(Entry(log.hold_out, (OPTION, "hold_out")), times)
            holding.held_out = log.hold_out.last
            holding.eval_bit = eval_bit

        self.steps = self._columns.steps
        own = [(INPUTS, pa.int64()), (POSITION, pa.int64())]
        self.schema = pa.schema([*((step.name, step.kind) for step in self.steps), *own])
        self.passes = list(self._passes.values())
        before = self.schema
        for each in self.passes:
            before = each.schema = pa.schema([*before, *((name, self._added[name]) for name in each.names)])

    def _times(self, log: EventLog) -> list[str]:
        clock = self._forms.clock
        read_time = functools.partial(clock.read, name=log.time)
        times = [self._columns.add("time", [log.time], arrow_type(clock.dtype), read_time).name]
        if dtype := self._forms.order_dtype:

            def read_order(reader: FieldReader) -> Raw:
                is_iso = self._forms.is_order_iso
                if is_iso or log.order_by in self._forms.timestamps:
                    return Raw(Column(required_nanoseconds(reader, log.order_by, "order_by", is_iso)))
                return Raw(Column(required_values(reader, log.order_by, dtype, "order_by")))

            times.append(self._columns.add("order", [log.order_by], arrow_type(dtype), read_order).name)
        return times

    def _own_fields(self, added: set[str]) -> dict[str, str]:
        """One value keeps its type and its gaps. A list has the form in which `convert` writes it."""
        schema = self._schema
        own = {field.input_name for field in schema.data.input_fields} - added
        capacity = Capacity(has_lists=True, is_example=False)
        columns = {}
        for field in stored_fields(schema, capacity, (), list(schema.formulas.filters.values())):
            if field.name in own:
                columns[field.name] = self._own_column(field).name
        return columns

    def _own_column(self, field: StoredField) -> EventColumn:
        name = field.name
        if name in self._lists or field.width != 1:
            return self._columns.stored(field)
        if self._schema.rules.fields[name].keeps_fraction:
            return self._columns.join_time(name, name in self._forms.with_fractions)
        return self._value(name)

    def _value(self, name: str) -> EventColumn:
        if name in self._lists or name in self._forms.texts:
            return self._columns.cells(name, self._lists.get(name))
        is_integer = self._schema.rules.fields[name].dtype.startswith("int")
        return self._columns.value(name, is_id=name in self._keys or (is_integer and name in self._ids))

    def _pass(self, entry: Entry, times: Sequence[str]) -> KeyPass:
        by = self._by[frozenset(entry.options.by)]
        for name in by:
            if name in self._lists:
                message = f'event_log: by needs one value, and "{name}" is a list. Name another field.'
                raise ConfigError(message, (*entry.at, "by"))
        keys = [self._columns.value(name, is_id=True).name for name in by]
        return self._passes.setdefault(frozenset(by), KeyPass(by, keys, times, pa.schema([])))

    def _add(self, entry: Entry, key_pass: KeyPass) -> None:
        options = entry.options
        condition = entry.condition(self._schema.formulas)
        where = self._columns.condition(condition).name if condition else ""
        clock = self._forms.clock
        columns = [f"new{len(self._added) + index}" for index in range(len(entry.names))]
        lists = []
        kinds = [pa.int64() if isinstance(options, EventLog.Count) else pa.float64()]
        if isinstance(options, EventLog.History):
            places = f"start{len(self.histories)}", f"length{len(self.histories)}"
            lists = [self._list_of(*pair, places) for pair in zip(options.of, columns, strict=True)]
            self.histories.append(lists)
            kinds = [pa.list_(each.item_type) for each in lists]

        def start(spool: Path | None) -> Window:
            if isinstance(options, EventLog.History):
                return History(clock, where, lists, options.last, spool)
            if isinstance(options, EventLog.Count):
                return Count(clock, where, columns[0], options.window_seconds or None)
            return Gap(clock, where, columns[0])

        key_pass.windows.append(start)
        key_pass.names.update(zip(columns, entry.names, strict=True))
        self.fields.update(zip(entry.names, columns, strict=True))
        self._added.update(zip(columns, kinds, strict=True))

    def _list_of(self, name: str, column: str, places: tuple[str, str]) -> ListColumn:
        field = self._schema.rules.fields[name]
        source = self._columns.seconds(name) if field.is_time else self._value(name)
        default: Any = field.default
        if field.is_time:
            default = seconds_of(field.default_text.decode())
        elif source.kind == pa.binary():
            default = field.default_text or None
        return ListColumn(column, source.name, source.kind, default, places)

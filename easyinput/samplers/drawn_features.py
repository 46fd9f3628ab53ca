"""The features of rows whose item was replaced: by the pointwise sampler, or from a catalogue."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from easyinput.columns import Block, Column, take_rows
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fractions import exact_seconds
from easyinput.decode.source import NamedSource, Raw, RecordsInMemory
from easyinput.decode.times import read_times
from easyinput.errors import DataError
from easyinput.features.base import Columns, ListInput
from easyinput.features.join_keys import lists_behind
from easyinput.features.targets import KeptField, KeptWithGaps
from easyinput.reading.decoder import Decoder
from easyinput.reading.plan import Plan
from easyinput.samplers.keys import shown_id
from easyinput.samplers.pool import ItemPool
from easyinput.schema import Schema


class _KeptList(KeptField):
    """A field that is kept as the list which its features read."""

    def __init__(self, name: str, use: ListInput) -> None:
        super().__init__(name)
        self._use = use

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        return {self.key: self._use.read(reader)}

    def list_inputs(self) -> dict[str, ListInput]:
        return {self.inputs[0]: self._use}


class _KeptTime(KeptField):
    """A join's time as `[rows, 3]`: the parts of `Times`. A drawn item is so joined as the row's own is."""

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        [name] = self.inputs
        bare = reader.rules.with_field(replace(reader.rules.fields[name], default=None))
        times = read_times(FieldReader(reader.ops, reader.source, bare), name)
        return {self.key: Column(reader.ops.stack([reader.ops.cast(each, "int64") for each in times]))}


def _as_field(step: KeptField, column: Column) -> Raw:
    if not isinstance(step, _KeptTime):
        return Raw(column)
    seconds, nanoseconds, missing = np.ascontiguousarray(column.values.T)
    return exact_seconds(seconds, nanoseconds, missing > 0)


def _kept(name: str, plan: Plan) -> KeptField:
    """Keeps a field in a form from which the plan's steps can read it again."""
    uses = [
        lists_behind(step, plan.rules).get(name)
        for step in plan.steps
        if name in plan.rules.behind(step.inputs)
    ]
    lists = [use for use in uses if use]
    is_one_list = len(lists) == len(uses) and len({use.separators[0] for use in lists}) == 1
    if is_one_list:
        return _KeptList(name, lists[0])
    if plan.rules.fields[name].keeps_fraction:
        return _KeptTime(name)
    # A missing key or time finds no entry, where 0 might.
    has_gaps = name in plan.gap_fields or any(name in join.inputs for join in plan.joins)
    return KeptWithGaps(name) if has_gaps else KeptField(name)


class DrawnFeatures:
    """The features that change with the item.

    Those of the item alone are computed once for each entry of the pool, if it has entries. The others are
    computed anew for each drawn row, with their joins and derived fields.

    Args:
        item_fields: the fields that an item brings, its id first.
        option: what draws the items, for messages.
    """

    def __init__(
        self, schema: Schema, item_fields: Sequence[str], encoded: bool, option: str, has_entries: bool = True
    ) -> None:
        self._item_field = item_fields[0]
        self._option = option
        self.changed = changed = Plan(
            schema.features, schema.rules.supplying(item_fields), encoded
        ).recompute(item_fields)
        per_item = changed.within(item_fields if has_entries else ())
        per_row = changed.without(per_item)
        self._per_row = per_row
        self.carried = [_kept(name, per_row) for name in per_row.fields if name not in item_fields]
        """The row's own fields that a feature combines with the item."""
        # The id comes along with any other field, for a message.
        needed = {self._item_field, *per_row.fields} if per_row.steps else set()
        self._item_fields = [_kept(name, per_row) for name in item_fields if name in needed]
        self.per_item = replace(per_item, steps=[*per_item.steps, *self._item_fields], rules=schema.rules)
        """What an entry of the pool must hold."""

    def of(self, pool: ItemPool, items: np.ndarray, block: Block, rows: np.ndarray) -> dict[Hashable, Column]:
        """The columns that change when those rows of the block get these items of the pool."""
        columns = pool.entries.take(items).columns if pool.entries else {}
        if not self._per_row.steps:
            return columns
        fields = {
            step.inputs[0]: _as_field(step, take_rows(block.columns[step, step.key], rows))
            for step in self.carried
        }
        for step in self._item_fields:
            own = _as_field(step, columns.pop((step, step.key))) if pool.entries else Raw(Column(items))
            fields[step.inputs[0]] = own
        decoded = self._decoder(RecordsInMemory(NamedSource(fields), len(items), self._option))
        if decoded.bad_rows:
            bad = decoded.bad_rows[0]
            item = shown_id(fields[self._item_field].column.values, bad.record)
            raise DataError(f"{self._option} drew item {item}, which gives a bad row: {bad.message}")
        return columns | decoded.block.columns

    @cached_property
    def _decoder(self) -> Decoder:
        """Made at first use, since it loads the joins' tables, and planning opens no file."""
        return Decoder(self._per_row)

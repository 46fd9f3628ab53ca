"""The features of rows whose item the pointwise sampler drew."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import Block, Column, take_rows
from easyinput.config.sampler_checks import POINTWISE
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.fields import FieldReader, Origin
from easyinput.decode.source import NamedSource, Raw, RecordsInMemory
from easyinput.errors import ConfigError, DataError
from easyinput.features.targets import KeptField
from easyinput.reading.cardinality import measured_cardinalities
from easyinput.reading.decoder import Decoder
from easyinput.reading.plan import Plan
from easyinput.reading.stage import StageContext
from easyinput.samplers.items import ItemTable
from easyinput.schema import Schema

_AT = ("data_config", POINTWISE)


class _ItemAttributes(FieldStep):
    """Gives each row the attributes of its item, from a table with a row for each id."""

    def __init__(self, item_field: str, attributes: Sequence[str]) -> None:
        self.inputs = (item_field,)
        self.outputs = tuple(attributes)
        self.table_steps = [KeptField(name) for name in attributes]
        self.table: dict[str, Column] = {}

    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        items = reader.source.field(self.inputs[0]).column.values
        return {name: Raw(Column(reader.ops.take(each.values, items))) for name, each in self.table.items()}


class DrawnFeatures:
    """The features that change with the item.

    Those of the item alone are computed once for each entry of its table, if it has one. The others are
    computed anew for each drawn row.
    """

    def __init__(self, schema: Schema, encoded: bool) -> None:
        self._schema = schema
        self._options = schema.data.pointwise_sampler
        self._item_field = self._options.item_id_field
        candidate_fields = schema.rules.from_origin(Origin.CANDIDATE)
        changed = Plan(schema.features, schema.rules, encoded).recompute(candidate_fields)
        has_table = bool(self._options.input_path)
        self._per_item = changed.from_origin(Origin.CANDIDATE) if has_table else replace(changed, steps=[])
        per_row = changed.without(self._per_item)
        others = [name for name in per_row.fields if name != self._item_field]
        self._attributes = _ItemAttributes(self._item_field, [n for n in others if n in candidate_fields])
        self._decoder = Decoder(replace(per_row, field_steps=[self._attributes]))
        self.carried = [KeptField(name) for name in others if name not in candidate_fields]
        """The row's own fields that a feature combines with the item."""
        self._table: Block | None = None

    def load(self, reader: StageContext) -> int:
        """Loads the item table, if there is one, and returns the number of items."""
        count = self._count_items(reader)
        if path := self._options.input_path:
            plan = replace(self._per_item, steps=[*self._per_item.steps, *self._attributes.table_steps])
            items = ItemTable(path, self._schema, self._options, plan, "int64")
            reader.depend_on(items.table.files)
            rows = items.index.find(np.arange(min(count, items.rows.rows + 1)))
            if (rows < 0).any():
                raise DataError(
                    f"{items.table.path}: there is no item {np.argmin(rows)}, though items are drawn from"
                    f" [0, {count}). Add it, or change num_items."
                )
            self._table = items.rows.take(rows)
            for step in self._attributes.table_steps:
                self._attributes.table[step.inputs[0]] = self._table.columns.pop((step, step.key))
        return count

    def of(self, items: np.ndarray, block: Block, rows: np.ndarray) -> dict[Hashable, Column]:
        """The columns that change when those rows of the block get these items."""
        columns = self._table.take(items).columns if self._table else {}
        if not self._decoder.plan.steps:
            return columns
        fields = {
            step.inputs[0]: Raw(take_rows(block.columns[step, step.key], rows)) for step in self.carried
        }
        fields[self._item_field] = Raw(Column(items))
        decoded = self._decoder(RecordsInMemory(NamedSource(fields), len(items), POINTWISE))
        if decoded.bad_rows:
            bad = decoded.bad_rows[0]
            raise DataError(
                f"{POINTWISE} drew item {items[bad.record]}, which gives a bad row: {bad.message}"
            )
        return columns | decoded.block.columns

    def _count_items(self, reader: StageContext) -> int:
        name = self._item_field
        count = self._options.num_items
        own = [config for _, config in self._schema.feature_configs if [*config.input_names] == [name]]
        buckets = [c.num_buckets for c in own if c.num_buckets and c.feature_type != c.RawFeature]
        if buckets and count > min(buckets):
            raise ConfigError(
                f'num_items is {count}, but the feature on "{name}" has {min(buckets)} num_buckets,'
                " so higher items would all become 0. Lower the one, or raise the other.",
                (*_AT, "num_items"),
            )
        field = next(field for field in self._schema.data.input_fields if field.input_name == name)
        count = count or min(buckets, default=0) or field.cardinality
        if not count and field.HasField("cardinality"):
            count = measured_cardinalities(reader, self._schema.rules, [name])[name]
        if not count and self._schema.rules.fields[name].dtype != "string":
            count = min((config.hash_bucket_size for config in own if config.hash_bucket_size), default=0)
        if not count:
            raise ConfigError(
                f'{POINTWISE} draws whole numbers from 0 up, but nothing says how many "{name}" has.'
                " Set num_items.",
                _AT,
            )
        return count

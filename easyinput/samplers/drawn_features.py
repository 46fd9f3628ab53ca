"""The features of rows whose item the pointwise sampler drew."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from easyinput.columns import Block, Column, take_rows
from easyinput.config.sampler_checks import POINTWISE, sampled_fields
from easyinput.decode.source import NamedSource, Raw, Records
from easyinput.errors import ConfigError, DataError
from easyinput.features.targets import KeptField
from easyinput.reading.cardinality import measured_cardinalities
from easyinput.reading.decoder import Decoder, Plan
from easyinput.reading.files import DataFile
from easyinput.reading.job import Job
from easyinput.samplers.items import Items
from easyinput.schema import Schema

_AT = ("data_config", POINTWISE)


class _DrawnRows(Records):
    def place(self, record: int) -> str:
        return POINTWISE

    def content(self, record: int) -> bytes:
        return b""


class DrawnFeatures:
    """Those of the item alone are gathered from its table, if it has one. The others are decoded anew."""

    def __init__(self, schema: Schema, encoded: bool) -> None:
        self._schema, self._encoded, self._options = schema, encoded, schema.data.pointwise_sampler
        self._item_field, sampled = self._options.item_id_field, set(sampled_fields(schema.data))
        changed = [feature for feature in schema.features if sampled.intersection(feature.inputs)]
        self._gathered = [
            each for each in changed if self._options.input_path and sampled >= set(each.inputs)
        ]
        self._decoder = Decoder(
            Plan([each for each in changed if each not in self._gathered], schema.rules, encoded)
        )
        others = [KeptField(name) for name in self._decoder.plan.fields if name != self._item_field]
        self._attributes = [step for step in others if step.inputs[0] in sampled]
        self.carried = [step for step in others if step.inputs[0] not in sampled]
        """The row's own fields that a feature combines with the item."""
        self.files: Sequence[DataFile] = ()
        self._table: Block | None = None

    def load(self, job: Job) -> int:
        """Returns the number of items."""
        count = self._count_items(job)
        if path := self._options.input_path:
            steps = [*self._gathered, *self._attributes]
            items = Items(path, self._schema, self._options, steps, self._encoded, "int64")
            rows = items.index.find(np.arange(min(count, items.rows.rows + 1)))
            if (rows < 0).any():
                raise DataError(
                    f"{path}: there is no item {np.argmin(rows)}, though items are drawn from [0, {count})."
                    " Add it, or change num_items."
                )
            self.files, self._table = items.table.files, items.rows.take(rows)
        return count

    def of(self, items: np.ndarray, block: Block, rows: np.ndarray) -> dict[Hashable, Column]:
        """The columns that change when those rows of the block get these items."""
        columns = self._table.take(items).columns if self._table else {}
        if not self._decoder.plan.steps:
            return columns
        fields = {step.inputs[0]: columns.pop((step, step.key)) for step in self._attributes}
        fields |= {step.inputs[0]: take_rows(block.columns[step, step.key], rows) for step in self.carried}
        fields[self._item_field] = Column(items)
        source = NamedSource({name: Raw(column) for name, column in fields.items()})
        decoded = self._decoder(_DrawnRows(source, len(items)))
        if decoded.bad_rows:
            bad = decoded.bad_rows[0]
            raise DataError(
                f"{POINTWISE} drew item {items[bad.record]}, which gives a bad row: {bad.message}"
            )
        return columns | decoded.block.columns

    def _count_items(self, job: Job) -> int:
        name, count = self._item_field, self._options.num_items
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
            count = measured_cardinalities(job, [name])[name]
        if not count and self._schema.rules.fields[name].dtype != "string":
            count = min((config.hash_bucket_size for config in own if config.hash_bucket_size), default=0)
        if not count:
            raise ConfigError(
                f'{POINTWISE} draws whole numbers from 0 up, but nothing says how many "{name}" has.'
                " Set num_items.",
                _AT,
            )
        return count

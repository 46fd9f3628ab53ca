"""A field as it was read."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from easyinput.columns import Array, Column
from easyinput.decode import ragged
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_exactly, read_lists, reject_count
from easyinput.features.base import Columns, Feature, ListInput, output_spec, tf_feature_column, widely_known
from easyinput.features.id_range import IdRange, count_encoded_ids
from easyinput.spec import OutputSpec


class PassThroughFeature(Feature):
    """A field in its declared type, with no encoding. With a `cardinality` it holds ids."""

    @property
    def _shape(self) -> tuple[int, ...]:
        width = self.rules.fields[self.inputs[0]].width
        return (width,) if width > 1 else ()

    @property
    def _dtype(self) -> str:
        return self.rules.fields[self.inputs[0]].dtype

    @cached_property
    def _id_range(self) -> IdRange | None:
        has_ids = self.rules.fields[self.inputs[0]].has_cardinality and self._dtype.startswith("int")
        return IdRange(self.configs, self.rules) if has_ids else None

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if not self._id_range:
            return {self.key: self._values(reader)}
        ops = reader.ops
        ids = self._id_range(ops, *self._ids(reader), encoded)
        values = ops.to_dense(ids, self._shape[0]) if self._shape else ops.reshape(ids.values, [-1])
        return {self.key: Column(ops.cast(values, self._dtype))}

    def own_ids(self) -> dict[str, int]:
        return self._id_range.own_ids if self._id_range else {}

    def specs(self) -> list[OutputSpec]:
        if self._id_range and (size := count_encoded_ids(self.config, self.rules)):
            return [output_spec(self.config, self._dtype, self._shape, is_id=True, size=size)]
        return [output_spec(self.config, self._dtype, self._shape)]

    def list_inputs(self) -> dict[str, ListInput]:
        if not self._shape:
            return {}

        def read(reader: FieldReader) -> Column:
            column = self.read(reader, encoded=False)[self.key] if self.own_ids() else self._values(reader)
            return ragged.flattened(reader.ops, column)

        return {self.inputs[0]: ListInput(widely_known(self._dtype), (self.config.separator,), read)}

    def feature_columns(self) -> list[Any]:
        if self._dtype == "string":
            return [None]
        return [tf_feature_column().numeric_column(self.key, self._shape or (1,))]

    def _values(self, reader: FieldReader) -> Column:
        if not self._shape:
            return Column(reader.scalar(self.inputs[0]))
        return Column(read_exactly(reader, self.inputs[0], self.config.separator, self._shape[0], None))

    def _ids(self, reader: FieldReader) -> tuple[Column, Array]:
        """The ids as int64, and the missing ones. An empty vector is all padding, and lacks none."""
        name = self.inputs[0]
        reader = reader.for_ids()
        if not self._shape:
            values, gaps = reader.scalars_and_gaps([name], "int64")
            return Column(values), gaps
        lists = read_lists(reader, name, self.config.separator, keep_empty=True)
        width = self._shape[0]
        misfit = (lists.lengths > 0) & ~reader.ops.equal(lists.lengths, width)
        reject_count(reader, name, misfit, f"does not have {width} values. Check input_dim.")
        return reader.items_and_gaps(lists, name, "int64")

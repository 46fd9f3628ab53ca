"""A field as it was read."""

from __future__ import annotations

from typing import Any

from easyinput.columns import Column
from easyinput.decode import ragged
from easyinput.decode.fields import FieldReader
from easyinput.decode.lists import read_exactly
from easyinput.decode.problems import Problem, field_subjects
from easyinput.features.base import Columns, Feature, ListInput, output_spec, tf_feature_column, widely_known
from easyinput.spec import OutputSpec


class PassThroughFeature(Feature):
    """A field in its declared type, with no encoding."""

    @property
    def _shape(self) -> tuple[int, ...]:
        width = self.rules.fields[self.inputs[0]].width
        return (width,) if width > 1 else ()

    @property
    def _dtype(self) -> str:
        return self.rules.fields[self.inputs[0]].dtype

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        column = self._values(reader)
        size = self.rules.fields[self.inputs[0]].size
        if size and self._dtype.startswith("int"):
            ids = reader.ops.cast(column.values, "int64")
            problem = Problem("id outside cardinality", field_subjects(self.inputs), _outside, keeps_row=True)
            reader.ops.reject((ids < 0) | (ids >= size), problem, lambda: ids)
        return {self.key: column}

    def specs(self) -> list[OutputSpec]:
        return [output_spec(self.config, self._dtype, self._shape)]

    def list_inputs(self) -> dict[str, ListInput]:
        if not self._shape:
            return {}

        def read(reader: FieldReader) -> Column:
            return ragged.flattened(reader.ops, self._values(reader))

        return {self.inputs[0]: ListInput(widely_known(self._dtype), (self.config.separator,), read)}

    def feature_columns(self) -> list[Any]:
        if self._dtype == "string":
            return [None]
        return [tf_feature_column().numeric_column(self.key, self._shape or (1,))]

    def _values(self, reader: FieldReader) -> Column:
        if not self._shape:
            return Column(reader.scalar(self.inputs[0]))
        return Column(read_exactly(reader, self.inputs[0], self.config.separator, self._shape[0], None))


def _outside(value: str) -> str:
    return f"the id {value} is outside the field's cardinality, so it has no embedding. Raise cardinality."

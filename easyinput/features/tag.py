"""A bag of ids for each row, perhaps with weights."""

from __future__ import annotations

from typing import Any

from easyinput.columns import Column
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists, reject_count
from easyinput.decode.problems import missing_weight
from easyinput.features.base import Columns, ListInput, Tensors, tf_feature_column
from easyinput.features.ids import _IdsFeature
from easyinput.spec import OutputSpec


class TagFeature(_IdsFeature):
    """An unordered list of ids for each row. Weights come from `kv_separator` or a second input."""

    @property
    def weight_key(self) -> str | None:
        return f"{self.key}_WEIGHT" if self.config.kv_separator or len(self.inputs) > 1 else None

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        name = self.inputs[0]
        if self.weight_key is None and (decimals := self.read_decimals(reader)):
            return {self.key: self.encode(ops, decimals, encoded)}
        items = read_lists(reader.for_ids(), name, self.config.separator, keep_empty=False)
        if self.weight_key is None:
            return {self.key: self.read_ids(reader, items, name, encoded)}
        if self.config.kv_separator:
            items, weights = self._cut_pairs(reader, items)
        else:
            weights = self._second_input(reader)
            complaint = (
                f'does not have as many items as its weights in "{self.inputs[1]}". Give each item one.'
            )
            reject_count(reader, name, ~ops.equal(items.lengths, weights.lengths), complaint)
        return {self.key: self.read_ids(reader, items, name, encoded), self.weight_key: weights}

    def present(self, columns: Columns, encoded: bool) -> Tensors:
        tensors = super().present(columns, encoded)
        if not encoded and self.weight_key and len(self.inputs) > 1:
            tensors[self.inputs[1]] = tensors[self.weight_key]
        return tensors

    def specs(self) -> list[OutputSpec]:
        return [self.id_spec(self.config, (None,), weight_key=self.weight_key)]

    def list_inputs(self) -> dict[str, ListInput]:
        weights = ListInput("float32", (self.config.separator,), self._second_input)
        ids = self.list_input(self.inputs[0], keep_empty=False, inner_separator=self.config.kv_separator)
        return dict(zip(self.inputs, (ids, weights), strict=False))

    def feature_columns(self) -> list[Any]:
        [ids] = super().feature_columns()
        if ids and self.weight_key:
            return [tf_feature_column().weighted_categorical_column(ids, self.weight_key)]
        return [ids]

    def _second_input(self, reader: FieldReader) -> Column:
        name = self.inputs[1]
        items = read_lists(reader, name, self.config.separator, keep_empty=False)
        weights, gaps = reader.items_and_gaps(items, name, "float32")
        if not self.rules.allow_bad_weights:
            problem = missing_weight(name, "Give each item one, or set allow_bad_weights to make it 0.")
            reader.ops.reject(gaps, problem, lambda: weights.values, weights.splits)
        return weights

    def _cut_pairs(self, reader: FieldReader, items: Column) -> tuple[Column, Column]:
        ops = reader.ops
        if ops.dtype(items.values) != "string":
            return items, items.with_values(ops.zeros(items.values, "float32") + 1)
        keys, texts = ops.cut_at_last(items.values, self.config.kv_separator)
        weights, absent = reader.item_numbers(
            items.with_values(reader.trimmed(texts)), self.inputs[0], "float32"
        )
        # An absent weight was read as 0, and counts as 1.
        weights = weights + ops.cast(absent, "float32")
        return items.with_values(reader.trimmed(keys)), items.with_values(weights)

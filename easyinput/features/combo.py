"""Ids for combinations of several fields."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from easyinput.columns import Array, Column, splits_of
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists, reject_count
from easyinput.features.base import Columns, ListInput, tf_feature_column
from easyinput.features.ids import _IdsFeature
from easyinput.spec import OutputSpec

# An id, and the positions from which it is made.
_BYTES_OF_A_COMBINATION = 32


class ComboFeature(_IdsFeature):
    """An id for each combination of its inputs' values, from their joined text or TensorFlow's cross."""

    @property
    def _separators(self) -> list[str]:
        return list(self.config.combo_input_seps) or [""] * len(self.inputs)

    @property
    def _parsed_keys(self) -> list[str]:
        return [self.key, *(f"{self.key}_{position}" for position in range(1, len(self.inputs)))]

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        joiner = self.config.combo_join_sep
        inputs = [self._text(reader, *each) for each in zip(self.inputs, self._separators, strict=True)]
        if not joiner and not encoded:
            return dict(zip(self._parsed_keys, inputs, strict=True))
        if not joiner:
            # TensorFlow's cross takes its sparse inputs before its dense ones.
            inputs.sort(key=lambda column: not column.splits)
        parts, splits = self._combinations(reader, inputs)
        if not joiner:
            return {self.key: Column(ops.cross(parts, self.config.hash_bucket_size), splits)}
        with_joiners = [parts[0]]
        for part in parts[1:]:
            with_joiners += [joiner, part]
        joined = ops.join(with_joiners)
        return {self.key: self.encode(ops, Column(joined, splits), encoded)}

    def growth(self, reader: FieldReader) -> Array | int:
        if not any(self._separators):
            return 0
        inputs = [self._text(reader, *each) for each in zip(self.inputs, self._separators, strict=True)]
        lists = [
            column if column.splits else ragged.singletons(reader.ops, column.values) for column in inputs
        ]
        counts = _count_combinations(reader.ops, lists)
        each = _BYTES_OF_A_COMBINATION + 8 * len(lists)
        if self.config.combo_join_sep:
            each += sum(_mean_text_lengths(column) + len(self.config.combo_join_sep) for column in lists)
        return np.where(counts > self.config.max_combinations, 0, counts * each)

    def specs(self) -> list[OutputSpec]:
        return [self.id_spec(self.config, (None,) if any(self._separators) else ())]

    def list_inputs(self) -> dict[str, ListInput]:
        def list_input(name: str, separator: str) -> ListInput:
            read = functools.partial(self._text, name=name, separator=separator)
            return ListInput("string", (separator,), read, is_automatic=False)

        return {
            name: list_input(name, sep)
            for name, sep in zip(self.inputs, self._separators, strict=True)
            if sep
        }

    def feature_columns(self) -> list[Any]:
        if self.config.combo_join_sep:
            return super().feature_columns()
        return [tf_feature_column().crossed_column(self._parsed_keys, self.config.hash_bucket_size)]

    def _text(self, reader: FieldReader, name: str, separator: str) -> Column:
        reader = reader.for_ids()
        if not separator:
            return Column(reader.scalar(name, "string", self.config.precision))
        return reader.items(read_lists(reader, name, separator, False), name, "string", self.config.precision)

    def _combinations(
        self, reader: FieldReader, inputs: list[Column]
    ) -> tuple[list[Array], tuple[Array, ...]]:
        """Each input's item in each combination, the last input changing fastest."""
        if not any(self._separators):
            return [column.values for column in inputs], ()
        ops = reader.ops
        lists = [column if column.splits else ragged.singletons(ops, column.values) for column in inputs]
        counts = _count_combinations(ops, lists)
        most = self.config.max_combinations
        too_many = counts > most
        complaint = (
            f'gives "{self.key}" over {most:,} combinations. Shorten the lists, or raise max_combinations.'
        )
        reject_count(reader, self.inputs[0], too_many, complaint)
        numbered = ops.ranges(ops.zeros(counts, "int64"), ops.cast(ops.zeroed(counts, too_many), "int64"))
        rows = ops.row_ids(numbered.splits[0])
        number = numbered.values
        parts = []
        for column in reversed(lists):
            lengths = ops.take(column.lengths, rows)
            parts.append(ops.take(column.values, ops.take(column.starts, rows) + number % lengths))
            number = number // lengths
        return parts[::-1], numbered.splits


def _count_combinations(ops: Backend, lists: Sequence[Column]) -> Array:
    """For each row, as float64, since the product may be beyond any integer."""
    return functools.reduce(operator.mul, (ops.cast(column.lengths, "float64") for column in lists))


def _mean_text_lengths(lists: Column) -> Array:
    totals = np.diff(splits_of(lists.values.lengths)[lists.splits[0]])
    return totals / np.maximum(lists.lengths, 1)

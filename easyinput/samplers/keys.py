"""Ids of any type as int64 keys, and finding them among many."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Block, Column, Text
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.problems import shown
from easyinput.decode.vocabulary import KEY_SPACE
from easyinput.features.base import Columns
from easyinput.features.targets import KeptField
from easyinput.kernels import joins
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.schema import Schema


class IdKey(KeptField):
    """An id field as int64 keys: an integer as it is, and a text as its 63-bit hash.

    `dtype` takes the place of the field's type. `precision` is for a float that is read as text.
    """

    def __init__(self, name: str, dtype: str = "", precision: int = -1) -> None:
        super().__init__(name)
        self._dtype = dtype
        self._precision = precision

    @classmethod
    def as_features_read(cls, schema: Schema, name: str) -> IdKey:
        """Ids are equal where the field's IdFeature takes them for one, as it may "7" and "07"."""
        for _, config in schema.feature_configs:
            is_plain = config.feature_type == FeatureConfig.IdFeature and not config.feature_class
            if not is_plain or config.input_names[0] != name:
                continue
            if config.num_buckets:
                return cls(name, "int64")
            if config.precision >= 0:
                return cls(name, "string", config.precision)
        return cls(name)

    def on(self, name: str) -> IdKey:
        """Reads another field in the same way."""
        return IdKey(name, self._dtype, self._precision)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if (self._dtype or reader.rules.fields[self.inputs[0]].dtype) != "string":
            return {self.key: Column(reader.scalar(self.inputs[0], "int64"))}
        hashes = reader.ops.hash(reader.scalars(self.inputs, "string", self._precision), [KEY_SPACE])
        return {self.key: Column(reader.ops.reshape(hashes, [-1]))}

    def of(self, block: Block) -> np.ndarray:
        return np.ascontiguousarray(block.columns[self, self.key].values, np.int64)


class HasId(KeptField):
    """Marks the rows that have an id in a field, be it the field's default."""

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        values, gaps = reader.scalars_and_gaps(self.inputs)
        if gaps is None:
            gaps = ops.is_empty(values) if ops.dtype(values) == "string" else ops.zeros(values, "bool")
        return {self.key: Column(~ops.reshape(gaps, [-1]))}

    def of(self, block: Block) -> np.ndarray:
        return np.asarray(block.columns[self, self.key].values)


def shown_id(ids: np.ndarray | Text, row: int) -> str:
    [value] = ids[row : row + 1].tolist()
    return shown(value) if isinstance(value, bytes) else str(value)


class RowIndex:
    """An index from each int64 key to the first row that has it."""

    def __init__(self, keys: np.ndarray) -> None:
        self._count = len(keys)
        self._first = int(keys[0]) if len(keys) else 0
        # Consecutive ids are common, and need no table.
        self._is_range = bool((np.diff(keys) == 1).all()) and abs(self._first) < 2**62
        if not self._is_range:
            # A key lies beside its row, so that finding it takes one cache miss.
            self._slots = np.full((3 * len(keys) // 2 + 1, 2), -1, np.int64)
            joins.index_integers(keys, self._slots, -1)

    def repeats(self) -> np.ndarray:
        """Marks each row whose key an earlier one has."""
        repeated = np.full(self._count + 1, not self._is_range)
        if not self._is_range:
            repeated[self._slots[:, 1]] = False
        return repeated[:-1]

    def keys_of(self, rows: np.ndarray) -> np.ndarray:
        """Of rows that are no repeats."""
        if self._is_range:
            return rows + self._first
        keys = np.empty(self._count + 1, np.int64)
        keys[self._slots[:, 1]] = self._slots[:, 0]
        return keys[rows]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The row of each key, or -1."""
        if self._is_range:
            rows = keys - self._first
            rows[rows.view(np.uint64) >= self._count] = -1
        else:
            rows = np.empty(len(keys), np.int64)
            joins.find_integers(keys, self._slots, -1, rows)
        return rows

"""Ids of any type as int64 keys, and finding them among many."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Block, Column
from easyinput.decode.fields import FieldReader
from easyinput.decode.vocabulary import KEY_SPACE
from easyinput.features.base import Columns
from easyinput.features.targets import KeptField
from easyinput.kernels import sampling


class IdKey(KeptField):
    """An id field as int64 keys: an integer as it is, and a text as its 63-bit hash.

    `dtype` takes the place of the field's type.
    """

    def __init__(self, name: str, dtype: str = "") -> None:
        super().__init__(name)
        self._dtype = dtype

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if (self._dtype or reader.rules.fields[self.inputs[0]].dtype) != "string":
            return {self.key: Column(reader.scalar(self.inputs[0], "int64"))}
        hashes = reader.ops.hash(reader.scalars(self.inputs), [KEY_SPACE])
        return {self.key: Column(reader.ops.reshape(hashes, [-1]))}

    def of(self, block: Block) -> np.ndarray:
        return np.ascontiguousarray(block.columns[self, self.key].values, np.int64)


class KeyIndex:
    """An index from each int64 key to the first row that has it."""

    def __init__(self, keys: np.ndarray) -> None:
        self._count = len(keys)
        self._first = int(keys[0]) if len(keys) else 0
        # Consecutive ids are common, and need no table.
        self._is_range = bool((np.diff(keys) == 1).all()) and abs(self._first) < 2**62
        if not self._is_range:
            self._keys = keys
            self._slots = np.full(2 * len(keys), -1, np.int32)
            sampling.index_keys(keys, self._slots)

    def repeats(self) -> np.ndarray:
        """Marks each row whose key an earlier one has."""
        repeated = np.full(self._count + 1, not self._is_range)
        if not self._is_range:
            repeated[self._slots] = False
        return repeated[:-1]

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The row of each key, or -1."""
        if self._is_range:
            rows = keys - self._first
            rows[rows.view(np.uint64) >= self._count] = -1
        else:
            rows = np.empty(len(keys), np.int64)
            sampling.find_keys(keys, self._keys, self._slots, np.arange(len(keys)), rows)
        return rows

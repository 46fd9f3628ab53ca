"""A join's table in memory, and finding a row's entry in it on either backend."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.columns import Array, Column, Text, take_rows
from easyinput.decode.backend import Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.entries import Entries
from easyinput.decode.integer_index import IntegerIndex
from easyinput.decode.source import Raw, decoded_bytes
from easyinput.decode.vocabulary import Vocabulary

_VALUES = "values"
_MISSING = "missing"
_MOST_SHORT_BYTES = 1024


@dataclass(frozen=True, eq=False)
class KeyIndex:
    """Numbers the distinct keys of a table from 0. Any other key gets their count.

    Each field of a key is numbered alone, and then the pairs of numbers, so two keys never share a number.
    """

    of_fields: Sequence[IntegerIndex | Vocabulary]
    of_pairs: Sequence[IntegerIndex]

    @classmethod
    def of(cls, keys: Sequence[Array]) -> tuple[KeyIndex, np.ndarray]:
        """The index of some keys, which are int64 or text, and the number of each."""
        first, numbers = _numbered(keys[0])
        of_fields = [first]
        of_pairs = []
        for values in keys[1:]:
            index, more = _numbered(values)
            pairs, numbers = _numbered_integers(numbers * (len(index) + 1) + more)
            of_fields.append(index)
            of_pairs.append(pairs)
        return cls(of_fields, of_pairs), numbers

    def __len__(self) -> int:
        return len([*self.of_fields, *self.of_pairs][-1])

    def find(self, ops: Backend, keys: Sequence[Array]) -> Array:
        numbers = _found(ops, keys[0], self.of_fields[0])
        for values, index, pairs in zip(keys[1:], self.of_fields[1:], self.of_pairs, strict=True):
            numbers = ops.find(numbers * (len(index) + 1) + _found(ops, values, index), pairs)
        return numbers


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each entry begins to hold. The entries of a key lie together, the oldest first."""

    times: np.ndarray
    """With one more at the end, which stands for no entry."""
    firsts: np.ndarray
    """Where the entries of each key start and end. An unknown key comes last, and has none."""
    nanoseconds: np.ndarray | None = None
    """Beside integer times, if any has a fraction."""

    @cached_property
    def _halvings(self) -> int:
        return int(np.diff(self.firsts).max()).bit_length()

    def find(self, ops: Backend, keys: Array, times: Array, nanoseconds: Array) -> Array:
        """The latest entry of each key at or before its time, by a binary search of all rows in step."""
        firsts = ops.held(self.firsts)
        first = low = ops.take(firsts, keys)
        high = ops.take(firsts, keys + 1)
        for _ in range(self._halvings):
            middle = (low + high) // 2
            has_begun = self._has_begun(ops, middle, times, nanoseconds) & (low < high)
            low = ops.where(has_begun, middle + 1, low)
            high = ops.where(has_begun, high, middle)
        return ops.where(low > first, low - 1, ops.constant([len(self.times) - 1], "int64"))

    def _has_begun(self, ops: Backend, entries: Array, times: Array, nanoseconds: Array) -> Array:
        starts = ops.take(ops.held(self.times), entries)
        if self.nanoseconds is None:
            return starts <= times
        is_due = ops.take(ops.held(self.nanoseconds), entries) <= nanoseconds
        return (starts < times) | (ops.equal(starts, times) & is_due)


@dataclass(frozen=True, eq=False)
class JoinTable:
    """A table's entries in the order of their keys' numbers, and then one whose fields are all missing."""

    index: KeyIndex
    timeline: Timeline | None
    fields: Mapping[str, Raw]
    """By the names that the rows have for them."""
    example: Sequence[bytes]
    """The cells of one key."""
    is_by_list: bool
    """Whether a row's key is a list."""
    plain_keys: Sequence[str]
    """Of a key that is or may be a list: the rows' fields in which no entry's key holds the separator."""
    is_current: Callable[[], bool]
    """Lists the files again, and says whether they are still those that were read."""
    computed: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """For callers to keep what they have made of the entries."""

    def __len__(self) -> int:
        """Without the last entry, whose number this is."""
        return len(self.timeline.times) - 1 if self.timeline else len(self.index)

    @cached_property
    def latest(self) -> JoinTable:
        """With only the latest entry of each key."""
        if not self.timeline:
            return self
        rows = np.append(self.timeline.firsts[1:-1] - 1, len(self))
        return replace(
            self, timeline=None, fields={name: taken(raw, rows) for name, raw in self.fields.items()}
        )

    @cached_property
    def checksum(self) -> int:
        """Of the keys, the times and the values."""
        indexes = [*self.index.of_fields, *self.index.of_pairs]
        arrays = [each.words if isinstance(each, Vocabulary) else each.keys for each in indexes]
        if timeline := self.timeline:
            arrays += [timeline.times, timeline.firsts]
            arrays += [] if timeline.nanoseconds is None else [timeline.nanoseconds]
        for raw in self.fields.values():
            arrays += [raw.column.values, *raw.column.splits, *([] if raw.missing is None else [raw.missing])]
        checksum = 0
        for array in arrays:
            for part in (array.data, array.spans) if isinstance(array, Text) else (array,):
                checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
        return checksum

    @cached_property
    def long_entries(self) -> np.ndarray | None:
        """About how many bytes the lists of each entry decode to. None if all are short."""
        sizes = np.zeros(len(self) + 1, np.int64)
        for raw in self.fields.values():
            sizes += decoded_bytes(raw)
        return sizes if sizes.max() > _MOST_SHORT_BYTES else None

    def take(self, ops: Backend, name: str, entries: Array) -> Raw:
        """One field of those entries."""
        columns = ops.take_entries(self._entries[name], entries)
        missing = columns[_MISSING].values if _MISSING in columns else None
        return Raw(columns[_VALUES], missing, self.fields[name].joined)

    @cached_property
    def _entries(self) -> dict[str, Entries]:
        return {name: Entries(_columns(raw)) for name, raw in self.fields.items()}


def taken(raw: Raw, rows: np.ndarray) -> Raw:
    """Those rows, with no hold on the text of the others."""
    columns = {key: take_rows(column, rows) for key, column in _columns(raw).items()}
    column = columns[_VALUES]
    if isinstance(column.values, Text):
        column = column.with_values(column.values.packed())
    return Raw(column, columns[_MISSING].values if _MISSING in columns else None, raw.joined)


def _columns(raw: Raw) -> dict[Hashable, Column]:
    if raw.missing is None:
        return {_VALUES: raw.column}
    return {_VALUES: raw.column, _MISSING: raw.column.with_values(raw.missing)}


def _numbered(values: Array) -> tuple[IntegerIndex | Vocabulary, np.ndarray]:
    if not isinstance(values, Text):
        return _numbered_integers(values)
    words = Vocabulary(values.packed())
    firsts = CompiledBackend().look_up(values, words)
    is_first = firsts == np.arange(len(firsts))
    if is_first.all():
        return words, firsts
    return Vocabulary(values[is_first].packed()), (np.cumsum(is_first) - 1)[firsts]


def _numbered_integers(values: np.ndarray) -> tuple[IntegerIndex, np.ndarray]:
    ordered = np.sort(values)
    index = IntegerIndex(ordered[np.append(True, ordered[1:] != ordered[:-1])])
    return index, index.find(values)


def _found(ops: Backend, values: Array, index: IntegerIndex | Vocabulary) -> Array:
    if isinstance(index, Vocabulary):
        return ops.cast(ops.look_up(values, index), "int64")
    return ops.find(values, index)

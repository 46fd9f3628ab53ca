"""Summaries of a stream of numbers or texts in bounded memory. Each is exact up to its capacity."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import datasketches
import numpy as np

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.vocabulary import KEY_SPACE
from easyinput.stats.quantiles import Quantiles

FEW_NUMBERS = 256
_MOST_FREQUENT = 16
_NAMED_PER_BLOCK = 64
_LOG_NAMED = 8
_LONGEST_NAME = 400


class Figure(NamedTuple):
    """A measured number, and whether it is only an estimate."""

    value: float
    is_estimate: bool = False


class NumberSummary:
    """A summary of a stream of numbers. The count, the extremes and the moments are always exact."""

    def __init__(self, capacity: int) -> None:
        self.mean = 0.0
        self.are_whole = True
        self.few: Counter[float] | None = Counter()
        """The count of each number, while they are few."""
        self._quantiles = Quantiles(capacity)
        self._capacity = capacity
        self._squares = 0.0
        self._are_float32 = False

    def add(self, values: np.ndarray) -> None:
        self._are_float32 |= values.dtype == np.float32
        values = values.astype(np.float64).ravel()
        values = values[np.isfinite(values)]
        if not len(values):
            return
        weight = len(values) / (self.count + len(values))
        with np.errstate(over="ignore", invalid="ignore"):
            step = values.mean() - self.mean
            self._squares += float(len(values) * values.var() + step**2 * self.count * weight)
        self.mean += float(step) * weight
        self.are_whole = self.are_whole and bool((values == np.floor(values)).all())
        self._quantiles.add(values)
        if self.few is not None:
            numbers, counts = (part[: FEW_NUMBERS + 1] for part in np.unique(values, return_counts=True))
            self.few.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
            if len(self.few) > FEW_NUMBERS:
                self.few = None

    @property
    def count(self) -> int:
        return self._quantiles.count

    @property
    def low(self) -> float:
        return self._quantiles.low

    @property
    def high(self) -> float:
        return self._quantiles.high

    @property
    def deviation(self) -> float:
        return math.sqrt(self._squares / self.count)

    @property
    def is_estimate(self) -> bool:
        """Whether `quantiles` and `shares_below` give estimates."""
        return self.few is None and self.count >= self._capacity

    def count_of(self, number: float) -> int:
        """How often a number occurs. It is known only while `few` is kept, and is 0 after that."""
        return self.few[number] if self.few else 0

    def points(self) -> np.ndarray:
        """The numbers at which `shares_below` rises."""
        return self._cumulative()[0]

    def quantiles(self, ranks: Sequence[float]) -> np.ndarray:
        """For each rank, the least number with at least that share at or below it."""
        numbers, shares = self._cumulative()
        return numbers[np.searchsorted(shares[1:], ranks)]

    def shares_below(self, edges: np.ndarray) -> np.ndarray:
        numbers, shares = self._cumulative()
        # The 0.7 of a FLOAT field is a little under 0.7, but does not belong below that edge.
        with np.errstate(over="ignore"):
            return shares[np.searchsorted(numbers, edges.astype(np.float32) if self._are_float32 else edges)]

    def _cumulative(self) -> tuple[np.ndarray, np.ndarray]:
        numbers, counts = np.array(sorted(self.few.items())).T if self.few else self._quantiles.sample()
        return numbers, np.append(0, np.cumsum(counts)) / self.count


def distinct(text: Text) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 63-bit hashes of the distinct texts in rising order, where each text is, and its count."""
    keys = CompiledBackend().hash(text, [KEY_SPACE]).ravel()
    order, starts = _grouped(keys)
    return keys[order[starts]], order[starts], np.diff(starts, append=len(keys))


class HashedText(NamedTuple):
    """A text with its hash."""

    key: int
    text: bytes


@dataclass(frozen=True)
class BlockCounts:
    """The distinct values of one block, with counts. Making it is most of the work, and needs no lock."""

    table: np.ndarray
    """A column for each distinct value: its hash, its count and its id."""
    named: list[tuple[HashedText, int]]
    """The most frequent values with their counts. Only they are worth a Python object."""
    most_unnamed: int
    """The highest count among the other values."""

    @classmethod
    def of(cls, text: Text, ids: np.ndarray | None = None) -> BlockCounts:
        keys, places, counts = distinct(text)
        ranked = np.argsort(-counts, kind="stable")
        # A block of very wide rows has few values, and naming most of them would take most of the time.
        cut = min(max(len(keys) // 32, _MOST_FREQUENT), _NAMED_PER_BLOCK)
        top = ranked[:cut]
        rest = ranked[cut:]
        texts = (each[:_LONGEST_NAME] for each in text.reshape([-1])[places[top]].tolist())
        named = list(zip(map(HashedText, keys[top].tolist(), texts), counts[top].tolist(), strict=True))
        table = np.stack([keys, counts, keys if ids is None else ids.ravel()[places]])
        return cls(table, named, int(counts[rest[:1]].sum()))


class ValueCounts:
    """Counts each distinct text. Past `capacity` of them it keeps those with the lowest hashes.

    They are a fair sample, and the same one in every input, so two inputs can still be compared. The sketches
    of `datasketches` that sample so take one Python call a value, and keep no counts.
    """

    def __init__(self, capacity: int) -> None:
        self.total = 0
        self._capacity = capacity
        self._limit = KEY_SPACE
        self._most_missed = 0
        self._tables = [np.zeros((3, 0), np.int64)]
        self._waiting = 0
        self._frequent = datasketches.frequent_items_sketch(_LOG_NAMED)
        self._ranked: list[HashedText] | None = None

    def add(self, counted: BlockCounts) -> None:
        self._ranked = None
        self.total += int(counted.table[1].sum())
        self._most_missed += counted.most_unnamed
        for value, count in counted.named:
            self._frequent.update(value, count)
        self._tables.append(counted.table[:, counted.table[0] < self._limit])
        self._waiting += self._tables[-1].shape[1] + 32
        if self._waiting > self._capacity:
            self._table()

    @property
    def is_estimate(self) -> bool:
        self._table()
        return self._limit < KEY_SPACE

    @property
    def distinct(self) -> Figure:
        sampled = self._table().shape[1]
        return Figure(min(round(sampled * KEY_SPACE / self._limit), self.total), self.is_estimate)

    @property
    def sampled_counts(self) -> np.ndarray:
        return self._table()[1]

    def share_of(self, value: HashedText) -> Figure:
        keys, counts, _ = self._table()
        if value.key >= self._limit:
            return Figure(self._frequent.get_lower_bound(value) / self.total, True)
        at = np.searchsorted(keys, value.key)
        return Figure(int(counts[at]) / self.total if at < len(keys) and keys[at] == value.key else 0)

    def most_frequent(self, wanted: int = _MOST_FREQUENT) -> list[HashedText]:
        """The commonest values, without those whose estimated count could be off by half."""
        if self._ranked is None:
            found = self._frequent.get_frequent_items(
                datasketches.frequent_items_error_type.NO_FALSE_NEGATIVES
            )
            found = sorted(found, key=lambda item: (-item[2], item[0].text))[: 3 * _MOST_FREQUENT]
            ranked = sorted((-self.share_of(value).value, value.text, value) for value, *_ in found)
            least = self._most_missed / self.total if self.is_estimate else 0
            self._ranked = [value for rank, _, value in ranked if -rank > least]
        return self._ranked[:wanted]

    def colliding(self, buckets: int) -> Figure:
        """The share of the distinct values whose id another value has too."""
        if self.is_estimate:
            return Figure(1 - (1 - 1 / buckets) ** (self.distinct.value - 1), True)
        sizes = np.unique(self._table()[2], return_counts=True)[1]
        return Figure(sizes[sizes > 1].sum() / sizes.sum())

    def unseen_in(self, other: ValueCounts) -> Figure:
        """The share of all values, counted as often as they occur, that `other` lacks."""
        keys, counts, _ = self._table()
        known = other._table()[0]
        limit = min(self._limit, other._limit)
        unseen = int(counts[(keys < limit) & ~np.isin(keys, known)].sum())
        return Figure(min(unseen * KEY_SPACE / limit / self.total, 1), limit < KEY_SPACE)

    def _table(self) -> np.ndarray:
        if self._waiting:
            keys, counts, ids = np.concatenate(self._tables, axis=1)
            order, starts = _grouped(keys)
            table = np.stack(
                [keys[order[starts]], np.add.reduceat(counts[order], starts), ids[order[starts]]]
            )
            if len(starts) > self._capacity:
                self._limit = int(table[0, self._capacity])
                table = table[:, : self._capacity].copy()
            self._tables = [table]
            self._waiting = 0
        return self._tables[0]


def _grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts the keys, and where each group of equal ones starts. `np.unique` is slower."""
    order = np.argsort(keys)
    return order, np.flatnonzero(np.diff(keys[order], prepend=-1))

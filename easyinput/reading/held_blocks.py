"""A block as it waits in a shuffle window: small, and in the two shapes that the kernels can gather."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from easyinput import buffers
from easyinput.columns import NARROW_ID, Block, Column, Text, splits_of
from easyinput.kernels import gather
from easyinput.lazy import lazy_property
from easyinput.reading.plan import is_matrix

# Each width of item takes a compiled kernel of its own, which only a wide matrix repays.
_LEAST_SHRUNK_COLUMNS = 32
_HIGHEST_INT32 = 2**31 - 1


@dataclass(frozen=True)
class FlatColumn:
    """Numbers with a row each, or one list of them for each row."""

    values: np.ndarray
    splits: np.ndarray | None = None
    by_columns: bool = False
    """Whether it is a matrix that a batch takes apart into its columns."""
    is_narrow: bool = False
    """Whether its values are int64, held as a smaller integer."""

    def widened(self, dtype: DTypeLike = np.int64) -> FlatColumn:
        if not self.is_narrow or self.values.dtype == dtype:
            return self
        return replace(self, values=self.values.astype(dtype), is_narrow=np.dtype(dtype) != np.int64)


@dataclass(frozen=True)
class Nesting:
    """What it takes to make a column again from its flat columns."""

    depth: int
    is_text: bool

    def column_of(self, flat: Iterator[Column]) -> Column:
        first = next(flat)
        values = first.values
        splits = first.splits
        for _ in range(self.depth - 1):
            splits = (*splits, splits_of(values))
            values = next(flat).values
        return Column(Text.end_to_end(next(flat).values, values) if self.is_text else values, splits)


class TakenBlock(Block):
    """The `kept` rows of a block. A shuffle window picks them in place, and so copies no column twice."""

    def __init__(self, whole: Block, kept: np.ndarray) -> None:
        self.whole = whole
        self.kept = kept

    @property
    def rows(self) -> int:  # type: ignore[override]
        return len(self.kept)

    @lazy_property
    def columns(self) -> dict[Hashable, Column]:  # type: ignore[override]
        return self.whole.take(self.kept).columns


class HeldBlock:
    """The flat columns of one block. Its text is copied out, so that the file's bytes can be freed."""

    def __init__(self, block: Block) -> None:
        self.rows = block.rows
        self.kept: np.ndarray | None = None
        """The rows of the columns that count, unless all do."""
        if isinstance(block, TakenBlock):
            self.kept = block.kept
            block = block.whole
        self.nestings: dict[Hashable, Nesting] = {}
        self.columns: list[FlatColumn] = []
        for slot, column in block.columns.items():
            self.nestings[slot] = Nesting(len(column.splits), isinstance(column.values, Text))
            self.columns += _flat_columns(column, is_matrix(slot))
        self.nbytes = sum(column.values.nbytes for column in self.columns)


def _flat_columns(column: Column, by_columns: bool) -> Iterator[FlatColumn]:
    """The lengths of each inner level of lists, then the values. Text gives its lengths, then its bytes."""
    splits = _narrow_splits(column.splits[0]) if column.splits else None
    for inner in column.splits[1:]:
        yield _compact(np.diff(inner), splits)
        splits = _narrow_splits(inner[splits])
    if not isinstance(column.values, Text):
        yield _compact(column.values, splits, by_columns)
        return
    text = column.values.packed()
    yield _compact(text.lengths, splits)
    first_texts = Text(text.data, text.flat[:: math.prod(text.shape[1:])])
    byte_splits = np.append(first_texts.starts, len(text.data))
    yield FlatColumn(text.data, _narrow_splits(byte_splits if splits is None else byte_splits[splits]))


def _narrow_splits(splits: np.ndarray) -> np.ndarray:
    """A copy, since a format may give views of a much larger array."""
    return splits.astype(np.int32 if splits[-1] <= _HIGHEST_INT32 else np.int64)


def _compact(values: np.ndarray, splits: np.ndarray | None, by_columns: bool = False) -> FlatColumn:
    """Ids mostly fit 32 bits, which halves the memory that a window takes and that mixing reads."""
    values = np.ascontiguousarray(values)
    can_be_narrow = by_columns or values.ndim == 1
    if values.dtype == NARROW_ID:
        ids = values.view(np.int32)
        is_wide = (
            by_columns and values.ndim == 2 and splits is None and values.shape[1] >= _LEAST_SHRUNK_COLUMNS
        )
        held = FlatColumn(_shrunk(ids) if is_wide else ids, splits, by_columns, is_narrow=True)
        return held if can_be_narrow else held.widened()
    if values.dtype == np.int64 and can_be_narrow and (by_columns or splits is not None):
        narrow = buffers.empty(values.size, np.int32)
        if gather.narrow(values.ravel(), narrow):
            return FlatColumn(narrow.reshape(values.shape), splits, by_columns, is_narrow=True)
    return FlatColumn(values, splits, by_columns)


def _shrunk(ids: np.ndarray) -> np.ndarray:
    """In the smallest type that holds them. Buckets and the ids of vocabularies are mostly small."""
    # The first row mostly rules out hashed ids, which saves looking at all.
    if ids[:1].max(initial=0) > np.iinfo(np.int16).max:
        return ids
    highest = ids.max(initial=0)
    for dtype in (np.int8, np.int16):
        if highest <= np.iinfo(dtype).max:
            small = buffers.empty(ids.shape, dtype)
            small[...] = ids
            return small
    return ids

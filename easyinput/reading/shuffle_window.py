"""The rows of several blocks in random order. They are copied once, straight into their batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

import numpy as np

from easyinput import buffers
from easyinput.buffers import Sources
from easyinput.columns import Block, Column, Text, concat_rows, take_rows
from easyinput.kernels import gather
from easyinput.kernels.gather import SOURCES
from easyinput.kernels.lanes import LANES
from easyinput.reading.plan import is_matrix

_Taker = Callable[[np.ndarray], Column]
_LEAST_NARROWED = 1 << 14


class _Narrow(Column):
    """int64 values, held as int32."""


def narrowed(block: Block) -> Block:
    """A block for a ShuffleWindow. Ids mostly fit 32 bits, which halves the memory that mixing reads."""
    return Block(block.rows, {slot: _narrowed(slot, column) for slot, column in block.columns.items()})


def _narrowed(slot: Hashable, column: Column) -> Column:
    values = column.values
    if isinstance(values, Text) or values.dtype != np.int64 or values.size < _LEAST_NARROWED:
        return column
    if not is_matrix(slot) and (len(column.splits), values.ndim) != (1, 1):
        return column
    out = buffers.empty(values.size + LANES, np.int32)[: values.size]
    return _Narrow(out.reshape(values.shape), column.splits) if gather.narrow(values.ravel(), out) else column


def _widened(column: Column) -> Column:
    return Column(column.values.astype(np.int64), column.splits) if isinstance(column, _Narrow) else column


class ShuffleWindow:
    """The blocks that are being mixed. Only a slice of it copies rows."""

    def __init__(self, blocks: Sequence[Block], seed: np.uint64) -> None:
        if len(blocks) > SOURCES:
            blocks = [Block(b.rows, {key: _widened(c) for key, c in b.columns.items()}) for b in blocks]
            edges = [len(blocks) * index // SOURCES for index in range(SOURCES + 1)]
            blocks = [Block.concat(blocks[start:stop]) for start, stop in pairwise(edges)]
        sizes = np.array([block.rows for block in blocks])
        self.rows = int(sizes.sum())
        self._picks = buffers.empty(sizes.sum(), np.int64)
        gather.shuffled_picks(sizes, seed, self._picks)
        self._takers = {
            key: _taker(key, [block.columns[key] for block in blocks]) for key in blocks[0].columns
        }

    def slice(self, start: int, stop: int) -> Block:
        picks = self._picks[start:stop]
        return Block(len(picks), {key: take(picks) for key, take in self._takers.items()})


def _taker(slot: Hashable, columns: Sequence[Column]) -> _Taker:
    if len(columns[0].splits) > 1:
        return _nested_taker(columns)
    # A batch's matrices are taken apart into their columns.
    by_columns = is_matrix(slot)
    if all(isinstance(column, _Narrow) for column in columns):
        return _widening_taker(columns)
    columns = [*map(_widened, columns)]
    if not isinstance(columns[0].values, Text):
        return _number_taker(columns, by_columns)
    texts = Text.sharing_a_buffer([column.values for column in columns])
    take = _number_taker(
        [column.with_values(text.spans) for column, text in zip(columns, texts, strict=True)], by_columns
    )

    def take_text(picks: np.ndarray) -> Column:
        spans = take(picks)
        return spans.with_values(Text(texts[0].data, spans.values))

    return take_text


def _number_taker(columns: Sequence[Column], by_columns: bool) -> _Taker:
    dtype = columns[0].values.dtype
    inner = columns[0].values.shape[1:]
    item_bytes = math.prod(inner) * dtype.itemsize
    word = f"u{dtype.itemsize}"
    sources = Sources([column.values for column in columns])
    splits = Sources([column.splits[0] for column in columns if column.splits])

    def take_dense(picks: np.ndarray) -> Column:
        out = buffers.empty((len(picks), *inner), dtype)
        if item_bytes == dtype.itemsize >= 4:
            gather.gather_words(sources.addresses, picks, out.reshape(-1).view(word))
        else:
            gather.gather_rows(sources.addresses, picks, item_bytes, out.reshape(-1).view(np.uint8))
        return Column(out)

    def take_by_columns(picks: np.ndarray) -> Column:
        out = buffers.empty((*inner, len(picks)), dtype)
        gather.gather_columns(sources.addresses, picks, np.empty((gather.TILE, *inner), word), out.view(word))
        return Column(out.T)

    def take_lists(picks: np.ndarray) -> Column:
        addresses, out_splits = _picked_lists(sources, splits, picks, item_bytes)
        out = buffers.empty((int(out_splits[-1]), *inner), dtype)
        gather.gather_lists(addresses, out_splits, item_bytes, out.reshape(-1).view(np.uint8))
        return Column(out, (out_splits,))

    return take_lists if columns[0].splits else take_by_columns if by_columns else take_dense


def _widening_taker(columns: Sequence[Column]) -> _Taker:
    inner = columns[0].values.shape[1:]
    sources = Sources([column.values for column in columns])
    splits = Sources([column.splits[0] for column in columns if column.splits])

    def take_by_columns(picks: np.ndarray) -> Column:
        out = buffers.empty((*inner, len(picks)), np.int64)
        gather.gather_columns(sources.addresses, picks, np.empty((gather.TILE, *inner), np.int32), out)
        return Column(out.T)

    def take_lists(picks: np.ndarray) -> Column:
        addresses, out_splits = _picked_lists(sources, splits, picks, 4)
        out = buffers.empty(int(out_splits[-1]) + LANES, np.int64)
        gather.widen_lists(addresses, out_splits, out)
        return Column(out[:-LANES], (out_splits,))

    return take_lists if columns[0].splits else take_by_columns


def _picked_lists(
    sources: Sources, splits: Sources, picks: np.ndarray, item_bytes: int
) -> tuple[np.ndarray, np.ndarray]:
    addresses = np.empty_like(picks)
    out_splits = buffers.empty(len(picks) + 1, np.int64)
    gather.gather_splits(splits.addresses, sources.addresses, picks, item_bytes, addresses, out_splits)
    return addresses, out_splits


def _nested_taker(columns: Sequence[Column]) -> _Taker:
    whole = concat_rows(columns)
    firsts = np.cumsum([0, *(len(column.starts) for column in columns)])
    return lambda picks: take_rows(whole, firsts[picks % SOURCES] + picks // SOURCES)

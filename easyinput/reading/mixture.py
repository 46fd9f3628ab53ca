"""The rows of several blocks in random order. They are copied once, straight into their batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from easyinput.columns import Block, Column, Text, concat_rows, take_rows
from easyinput.kernels import gather
from easyinput.kernels.gather import SOURCES, aligned_empty
from easyinput.kernels.shuffle import permutation

_Taker = Callable[[np.ndarray], Column]


class Mixture:
    def __init__(self, blocks: Sequence[Block], seed: np.uint64) -> None:
        if len(blocks) > SOURCES:
            edges = [len(blocks) * index // SOURCES for index in range(SOURCES + 1)]
            blocks = [Block.concat(blocks[start:stop]) for start, stop in pairwise(edges)]
        picks = np.concatenate(
            [np.arange(at, block.rows * SOURCES, SOURCES) for at, block in enumerate(blocks)]
        )
        self.rows, self._picks = len(picks), picks[permutation(len(picks), seed)]
        self._takers = {key: _taker([block.columns[key] for block in blocks]) for key in blocks[0].columns}

    def slice(self, start: int, stop: int) -> Block:
        picks = self._picks[start:stop]
        return Block(len(picks), {key: take(picks) for key, take in self._takers.items()})


def _padded(arrays: Sequence[np.ndarray], dtype: str) -> tuple[np.ndarray, ...]:
    flat = [np.ascontiguousarray(array).reshape(-1).view(dtype) for array in arrays]
    return (*flat, *flat[:1] * (SOURCES - len(flat)))


def _taker(columns: Sequence[Column]) -> _Taker:
    if len(columns[0].splits) > 1:
        return _nested_taker(columns)
    if not isinstance(columns[0].values, Text):
        return _number_taker(columns)
    texts = Text.sharing_a_buffer([column.values for column in columns])
    take = _number_taker(
        [column.with_values(text.spans) for column, text in zip(columns, texts, strict=True)]
    )

    def take_text(picks: np.ndarray) -> Column:
        spans = take(picks)
        return spans.with_values(Text(texts[0].data, spans.values))

    return take_text


def _number_taker(columns: Sequence[Column]) -> _Taker:
    dtype, inner = columns[0].values.dtype, columns[0].values.shape[1:]
    item_bytes = math.prod(inner) * dtype.itemsize
    is_word = item_bytes in (4, 8) and not columns[0].splits
    unit = f"u{item_bytes if is_word else 1}"
    sources = _padded([column.values for column in columns], unit)
    splits = _padded([column.splits[0] for column in columns], "i8") if columns[0].splits else ()

    def take_dense(picks: np.ndarray) -> Column:
        out = aligned_empty((len(picks), *inner), dtype)
        if is_word:
            gather.gather_words(sources, picks, out.reshape(-1).view(unit))
        else:
            gather.gather_rows(sources, picks, item_bytes, out.reshape(-1).view(unit))
        return Column(out)

    def take_lists(picks: np.ndarray) -> Column:
        starts, out_splits = np.empty_like(picks), np.empty(len(picks) + 1, np.int64)
        gather.gather_splits(splits, picks, starts, out_splits)
        out = aligned_empty((int(out_splits[-1]), *inner), dtype)
        gather.gather_lists(sources, picks, starts, out_splits, item_bytes, out.reshape(-1).view(unit))
        return Column(out, (out_splits,))

    return take_lists if splits else take_dense


def _nested_taker(columns: Sequence[Column]) -> _Taker:
    whole = concat_rows(columns)
    firsts = np.cumsum([0, *(len(column.starts) for column in columns)])
    return lambda picks: take_rows(whole, firsts[picks % SOURCES] + picks // SOURCES)

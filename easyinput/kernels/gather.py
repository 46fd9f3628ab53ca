"""Collecting rows from several blocks at once. A pick is a row's index times SOURCES, plus its block's."""

from __future__ import annotations

from typing import Any

from numba import uint64

from easyinput.kernels.jit import kernel
from easyinput.kernels.machine import copy_bytes

# A tuple's length is part of a kernel's type, so it is fixed.
SOURCES = 8
_TILE = 16


@kernel
def gather_words(sources: Any, picks: Any, out: Any) -> None:
    for at in range(len(picks)):
        pick = uint64(picks[at])
        out[at] = sources[pick % uint64(SOURCES)][pick // uint64(SOURCES)]


@kernel
def gather_rows(sources: Any, picks: Any, row_bytes: int, out: Any) -> None:
    for at in range(len(picks)):
        row, source = divmod(picks[at], SOURCES)
        copy_bytes(out, at * row_bytes, sources[source], row * row_bytes, row_bytes)


@kernel
def gather_splits(splits: Any, picks: Any, out: Any) -> None:
    out[0] = 0
    for at in range(len(picks)):
        row, source = divmod(picks[at], SOURCES)
        out[at + 1] = out[at] + splits[source][row + 1] - splits[source][row]


@kernel
def gather_lists(sources: Any, splits: Any, picks: Any, item_bytes: int, out_splits: Any, out: Any) -> None:
    for at in range(len(picks)):
        row, source = divmod(picks[at], SOURCES)
        start, count = splits[source][row] * item_bytes, (out_splits[at + 1] - out_splits[at]) * item_bytes
        copy_bytes(out, out_splits[at] * item_bytes, sources[source], start, count)


@kernel
def transpose(matrix: Any, out: Any) -> None:
    # In tiles, since output rows that lie a power of two apart would push each other out of the cache.
    for first in range(0, len(matrix), _TILE):
        for column in range(matrix.shape[1]):
            for row in range(first, min(first + _TILE, len(matrix))):
                out[column, uint64(row)] = matrix[uint64(row), column]

"""Collecting rows from several blocks at once. A pick is a row's index times SOURCES, plus its block's."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import copy_bytes, prefetch

# A tuple's length is part of a kernel's type, so it is fixed.
SOURCES = 8
_TILE = 16
_AHEAD = 12
_CACHE_LINE = 64
# TensorFlow adopts an array that is aligned so, and copies any other.
_ALIGNMENT = 64


@helper
def _pick(picks: Any, at: int) -> tuple[Any, Any]:
    pick = uint64(picks[uint64(min(at, len(picks) - 1))])
    return pick // uint64(SOURCES), pick % uint64(SOURCES)


@helper
def _fetch_early(data: Any, start: int, count: int) -> None:
    """Rows lie far apart, and waiting for each in turn would take most of the time."""
    for at in range(start, start + min(count, 8 * _CACHE_LINE) + _CACHE_LINE - 1, _CACHE_LINE):
        prefetch(data, at)


@kernel
def gather_words(sources: Any, picks: Any, out: Any) -> None:
    for at in range(len(picks)):
        row, source = _pick(picks, at)
        out[at] = sources[source][row]


@kernel
def gather_rows(sources: Any, picks: Any, row_bytes: int, out: Any) -> None:
    for at in range(len(picks)):
        row, source = _pick(picks, at + _AHEAD)
        _fetch_early(sources[source], int64(row) * row_bytes, row_bytes)
        row, source = _pick(picks, at)
        copy_bytes(out, at * row_bytes, sources[source], int64(row) * row_bytes, row_bytes)


@kernel
def gather_splits(splits: Any, picks: Any, starts: Any, out: Any) -> None:
    """Where each picked list starts in its block, and the splits of the lists once gathered."""
    total = out[0] = 0
    for at in range(len(picks)):
        row, source = _pick(picks, at)
        starts[at] = splits[source][row]
        total += splits[source][row + uint64(1)] - starts[at]
        out[at + 1] = total


@kernel
def gather_lists(sources: Any, picks: Any, starts: Any, splits: Any, item_bytes: int, out: Any) -> None:
    for at in range(len(picks)):
        soon = min(at + _AHEAD, len(picks) - 1)
        count = (splits[soon + 1] - splits[soon]) * item_bytes
        _fetch_early(sources[_pick(picks, soon)[1]], starts[soon] * item_bytes, count)
        source, count = sources[_pick(picks, at)[1]], (splits[at + 1] - splits[at]) * item_bytes
        copy_bytes(out, splits[at] * item_bytes, source, starts[at] * item_bytes, count)


@kernel
def look_up_columns(tables: Any, firsts: Any, codes: Any, out: Any) -> None:
    """`codes` has a row for each column of `out`, whose table starts at its place in `firsts`."""
    for first in range(0, len(out), 4 * _TILE):
        for column in range(len(codes)):
            table = tables[firsts[column] :]
            for row in range(uint64(first), uint64(min(first + 4 * _TILE, len(out)))):
                out[row, column] = table[codes[column, row]]


@kernel
def _transpose(matrix: Any, out: Any) -> None:
    # In tiles, since output rows that lie a power of two apart would push each other out of the cache.
    whole = len(matrix) - len(matrix) % _TILE
    for first in range(0, whole, _TILE):
        for column in range(matrix.shape[1]):
            for row in range(_TILE):
                out[column, uint64(first + row)] = matrix[uint64(first + row), column]
    for column in range(matrix.shape[1]):
        for row in range(whole, len(matrix)):
            out[column, uint64(row)] = matrix[uint64(row), column]


def aligned_empty(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    room = np.empty(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(
        shape, dtype, room, -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % _ALIGNMENT
    )


def transposed(matrix: np.ndarray) -> np.ndarray:
    out, word = aligned_empty(matrix.shape[::-1], matrix.dtype), f"u{matrix.itemsize}"
    _transpose(np.ascontiguousarray(matrix).view(word), out.view(word))
    return out

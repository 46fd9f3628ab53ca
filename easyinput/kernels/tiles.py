"""Texts a tile at a time: first plain loads, so that the arithmetic on them can run on vectors."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from easyinput import buffers
from easyinput.kernels.jit import helper
from easyinput.kernels.machine import VECTOR, copy_between, prefetch
from easyinput.kernels.spans import LENGTH_BITS, LENGTH_MASK
from easyinput.kernels.vector_memory import load, load_two_words, store
from easyinput.kernels.vectors import LANES, bits_of, full

TILE = 256
LOADED_BYTES = 16
TOO_LONG = LOADED_BYTES + 1


class Tile(NamedTuple):
    """Room for TILE texts. The lanes that fill up the last vector hold empty ones."""

    spans: np.ndarray
    lengths: np.ndarray
    """TOO_LONG or more for a text that its two words do not hold."""
    firsts: np.ndarray
    seconds: np.ndarray
    hashes: np.ndarray


class _Room(threading.local):
    """Each thread's tile. Allocating one takes about as long as hashing a small dictionary."""

    def __init__(self) -> None:
        # The rows are padded, since a processor confuses addresses that are 4 KB apart.
        self.rows = buffers.empty((len(Tile._fields), TILE + LANES), np.uint64)


ROOM = _Room()


@helper
def tile_in(rows: Any) -> Tile:
    """That in `ROOM.rows`. Python takes far longer to pass a named tuple than an array."""
    return Tile(rows[0].view(np.int64), rows[1], rows[2], rows[3], rows[4])


@helper
def copy_spans(grid: Any, first: int, out: Any) -> None:
    """Those of a `Text.grid`, from the one at `first` on."""
    cells, width, step = grid
    row, column = divmod(first, width)
    ahead = 8 * (2 * TILE if width == step else step * max(TILE // width, 1))
    done = 0
    while done < len(out):
        count = min(width - column, len(out) - done)
        source = int64(cells.ctypes.data) + (row * step + column) * 8
        for offset in range(0, count * 8, VECTOR):
            prefetch(source + ahead + offset)
        copy_between(int64(out.ctypes.data) + done * 8, source, count * 8)
        row += 1
        column = 0
        done += count


@helper
def _put_starts(count: int, last: int, tile: Tile, starts: Any) -> None:
    """And the lengths. A text that starts after `last` counts as too long, and starts at 0."""
    overshoots = full(0)
    for at in range(0, count, LANES):
        spans = load(tile.spans, at)
        store(starts, at, spans >> LENGTH_BITS)
        store(tile.lengths, at, spans & LENGTH_MASK)
        overshoots |= last - (spans >> LENGTH_BITS)
    for at in range(count if bits_of(overshoots < 0) else 0):
        if int64(starts[at]) > last:
            starts[at] = 0
            tile.lengths[at] = TOO_LONG


@helper
def load_tile(data: Any, grid: Any, first: int, count: int, tile: Tile) -> None:
    """With `count` texts of a `Text.grid`. One that is too near the buffer's end counts as too long."""
    cells, width, step = grid
    copy_spans(grid, first, tile.spans[:count])
    for at in range(count, count + -count % LANES):
        tile.spans[at] = 0
    # Each start is used before its text's second word takes its place.
    starts = tile.seconds
    _put_starts(count, len(data) - LOADED_BYTES, tile, starts)
    extent = int64(starts[uint64(count - 1)]) - int64(starts[0])
    for at in range(0, count if len(data) >= LOADED_BYTES else 0, LANES):
        # A split outgrows the cache, so the next tile's texts are fetched. Those of a matrix are guessed.
        if width == step:
            later = cells[uint64(min(first + TILE + at, len(cells) - 1))] >> LENGTH_BITS
        else:
            later = int64(starts[uint64(at)]) + extent
        prefetch(int64(data.ctypes.data) + later)
        firsts, seconds = load_two_words(data, starts, at)
        store(tile.firsts, at, firsts)
        store(tile.seconds, at, seconds)

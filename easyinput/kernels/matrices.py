"""Between columns and matrices. In tiles, since rows that lie far apart push each other out of the cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import int64, uint64

from easyinput import buffers
from easyinput.buffers import Sources
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.lanes import SQUARE, put_square
from easyinput.kernels.machine import items_at, prefetch

TILE = 16
# A part of the result that stays in the first cache while each of its tables is used in turn.
_LOOKED_UP_ROWS = 128
_LOOKED_UP_ROW_BYTES = 128
_COLUMN_ROWS = 2048


@helper
def _put_transposed(tile: Any, out: Any, first: int) -> None:
    """Up to TILE rows, as the columns of `out` from `first` on."""
    for column in range(len(out)):
        # A processor follows only so many columns by itself.
        later = int64(out.ctypes.data) + column * out.strides[0] + (first + 2 * TILE) * out.itemsize
        prefetch(later)
        prefetch(later + TILE // 2 * out.itemsize)
        # A fixed count lets the compiler unroll the usual case.
        if len(tile) == TILE:
            for row in range(TILE):
                out[column, uint64(first + row)] = tile[row, column]
        else:
            for row in range(len(tile)):
                out[column, uint64(first + row)] = tile[row, column]


@kernel
def _transpose(matrix: Any, out: Any) -> None:
    for first in range(0, len(matrix), TILE):
        _put_transposed(matrix[first : first + TILE], out, first)


def transposed(matrix: np.ndarray) -> np.ndarray:
    if matrix.T.flags.c_contiguous:
        return matrix.T
    if matrix.strides[0] == matrix.itemsize:
        # Some rows of a matrix whose columns lie end to end already.
        out = buffers.empty(matrix.shape[::-1], matrix.dtype)
        out[...] = matrix.T
        return out
    out = buffers.empty(matrix.shape[::-1], matrix.dtype)
    word = f"u{matrix.itemsize}"
    _transpose(np.ascontiguousarray(matrix).view(word), out.view(word))
    return out


@helper
def _look_up_part(
    tables: Any, lasts: Any, codes: Any, columns: Any, rows: Any, out: Any, is_last: Any
) -> None:
    for column in columns:
        table = items_at(tables[column], out)
        places = items_at(codes[column], lasts)
        last = lasts[column]
        # A processor follows only so many columns by itself.
        for row in range(rows.stop, rows.stop + len(rows), 16):
            prefetch(codes[column] + 4 * row)
        for row in range(uint64(rows.start), uint64(rows.stop)):
            out[row, uint64(column)] = table[places[row]]
        for row in range(uint64(rows.start), uint64(min(rows.stop, len(is_last)))):
            is_last[row, uint64(column)] = places[row] == last


@kernel
def _look_up(tables: Any, lasts: Any, codes: Any, out: Any, is_last: Any) -> None:
    width = _LOOKED_UP_ROW_BYTES // out.itemsize
    for first_column in range(0, len(tables), width):
        columns = range(first_column, min(first_column + width, len(tables)))
        for first in range(0, len(out), _LOOKED_UP_ROWS):
            rows = range(first, min(first + _LOOKED_UP_ROWS, len(out)))
            _look_up_part(tables, lasts, codes, columns, rows, out, is_last)


@helper
def _look_up_column(table: int, codes: int, target: int, step: int, out: Any) -> None:
    """It also fetches where every SQUAREth value will go: to the address `target`, and on by `step`."""
    entries = items_at(table, out)
    places = items_at(codes, out)
    for first in range(0, len(out), SQUARE):
        prefetch(codes + 4 * (first + _COLUMN_ROWS))
        prefetch(target + first * step)
        for row in range(SQUARE):
            out[uint64(first + row)] = entries[places[first + row]]


@kernel
def _look_up_squares(tables: Any, codes: Any, room: Any, starts: Any, out: Any) -> None:
    """For uint32, and whole squares of rows. A table stays in the cache for many rows of its column."""
    step = out.strides[0]
    for first in range(0, len(out), _COLUMN_ROWS):
        rows = min(_COLUMN_ROWS, len(out) - first)
        # The last square overlaps another.
        for next_column in range(0, len(tables), SQUARE):
            column = min(next_column, len(tables) - SQUARE)
            target = int64(out.ctypes.data) + first * step + 4 * column
            for lane in range(next_column - column, SQUARE):
                at = column + lane
                _look_up_column(
                    tables[at], codes[at] + 4 * first, target + lane * step, step, room[at % SQUARE, :rows]
                )
            for lane in range(SQUARE):
                starts[lane] = room[(column + lane) % SQUARE].ctypes.data
            for row in range(0, rows, SQUARE):
                put_square(target + row * step, step, starts, row, out, out)


@kernel
def _look_up_one(table: Any, codes: Any, out: Any) -> None:
    for row in range(len(codes)):
        out[row] = table[codes[row]]


def looked_up(
    tables: Sequence[np.ndarray], codes: Sequence[np.ndarray], is_last: np.ndarray | None = None
) -> np.ndarray:
    """A column for each table, from its uint32 codes, which must lie inside it.

    `is_last` is filled with whether each code is its table's last.
    """
    out = buffers.empty((len(codes[0]), len(tables)), tables[0].dtype)
    word = f"u{tables[0].itemsize}"
    if len(tables) == 1 and is_last is None:
        _look_up_one(tables[0].view(word), np.ascontiguousarray(codes[0]), out.view(word).ravel())
        return out
    held = (Sources(tables), Sources(codes))
    lasts = np.array([len(table) - 1 for table in tables], np.uint32)
    done = 0
    if is_last is None and out.itemsize == 4 and len(tables) >= SQUARE and len(out) >= _LOOKED_UP_ROWS:
        done = len(out) // SQUARE * SQUARE
        room = buffers.empty((SQUARE, _COLUMN_ROWS + 2 * SQUARE), word), np.empty(SQUARE, np.int64)
        _look_up_squares(held[0].addresses, held[1].addresses, *room, out[:done].view(word))
    if done < len(out):
        is_last = np.empty((0, 0), bool) if is_last is None else is_last
        _look_up(held[0].addresses, lasts, held[1].addresses + 4 * done, out[done:].view(word), is_last)
    return out


@kernel
def _interleave(columns: Any, shifts: Any, out: Any) -> None:
    for first in range(0, len(out), _LOOKED_UP_ROWS):
        for column in range(len(columns)):
            values = items_at(columns[column], out)
            for row in range(uint64(first), uint64(min(first + _LOOKED_UP_ROWS, len(out)))):
                out[row, uint64(column)] = values[row] + shifts[column]


def interleaved(columns: Sequence[np.ndarray], shifts: np.ndarray | None = None) -> np.ndarray:
    """Vectors of one type and length as the columns of a matrix. Integers may each have a shift added."""
    out = buffers.empty((len(columns[0]), len(columns)), columns[0].dtype)
    word = f"u{out.itemsize}"
    held = Sources(columns)
    added = np.zeros(len(columns), word) if shifts is None else shifts.view(word)
    _interleave(held.addresses, added, out.view(word))
    return out

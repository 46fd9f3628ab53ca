"""Collecting rows from several blocks at once. A pick holds a row's index above that of its block.

The blocks come as addresses, since choosing among a tuple of arrays takes a branch that cannot be guessed.
One call serves many columns, each with a row in the tables of addresses.
"""

from __future__ import annotations

from typing import Any

from numba import int32, int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.lanes import SQUARE, copy_widened, put_square
from easyinput.kernels.machine import copy_between, int32_at, items_at, prefetch, use_wide_vectors
from easyinput.kernels.shuffle import shuffle_in

NARROW = 0
"""In place of an item's size: int32 items that are gathered as int64. Lists need SQUARE items to spare."""

_BLOCK_BITS = 24
_AHEAD = 16
_CACHE_LINE = 64


@kernel
def shuffled_picks(sizes: Any, rows: Any, seed: Any, out: Any) -> None:
    """`rows` has those that each block in turn gives. It is empty if all give all."""
    count = 0
    for block in range(len(sizes)):
        for index in range(sizes[block]):
            shuffle_in(seed, out, count, (rows[count] if len(rows) else index) << _BLOCK_BITS | block)
            count += 1


@helper
def _block_of(pick: int) -> Any:
    return uint64(pick & (1 << _BLOCK_BITS) - 1)


@helper
def _address(sources: Any, pick: int, row_bytes: int) -> int:
    return sources[_block_of(pick)] + (pick >> _BLOCK_BITS) * row_bytes


@helper
def _fetch_early(address: int, size: int) -> None:
    """Rows lie far apart, and waiting for each in turn would take most of the time."""
    for offset in range(0, min(size, 8 * _CACHE_LINE), _CACHE_LINE):
        prefetch(address + offset)
    prefetch(address + size - 1)


@helper
def _soon(picks: Any, at: int) -> Any:
    return uint64(min(at + _AHEAD, len(picks) - 1))


@helper
def _copy_rows(sources: Any, picks: Any, row_bytes: int, target: int) -> None:
    for at in range(len(picks)):
        _fetch_early(_address(sources, picks[_soon(picks, at)], row_bytes), row_bytes)
        copy_between(target + at * row_bytes, _address(sources, picks[at], row_bytes), row_bytes)


@helper
def _copy_words(sources: Any, picks: Any, size: int, target: int) -> None:
    for at in range(len(picks)):
        copy_between(target + at * size, _address(sources, picks[at], size), size)


@helper
def _widen_words(sources: Any, picks: Any, target: int) -> None:
    out = items_at(target, picks)
    for at in range(len(picks)):
        out[at] = int32_at(_address(sources, picks[at], 4))


@kernel
def gather_rows(sources: Any, row_bytes: Any, picks: Any, targets: Any) -> None:
    for column in range(len(sources)):
        # A size that the compiler knows is copied with no call.
        if row_bytes[column] == NARROW:
            _widen_words(sources[column], picks, targets[column])
        elif row_bytes[column] == 8:
            _copy_words(sources[column], picks, 8, targets[column])
        elif row_bytes[column] == 4:
            _copy_words(sources[column], picks, 4, targets[column])
        else:
            _copy_rows(sources[column], picks, row_bytes[column], targets[column])


@helper
def _put_squares(rows: Any, like: Any, first: int, out: Any) -> None:
    """Rows of small items, as the columns of `out` from `first` on. The last square overlaps another."""
    for next_column in range(0, len(out), SQUARE):
        column = min(next_column, len(out) - SQUARE)
        target = int64(out.ctypes.data) + column * out.strides[0] + first * out.itemsize
        # A processor follows only so many columns by itself.
        for lane in range(SQUARE):
            later = target + lane * out.strides[0] + 2 * _AHEAD * out.itemsize
            prefetch(later)
            prefetch(later + SQUARE * out.itemsize)
        for row in range(0, len(rows), SQUARE):
            put_square(target + row * out.itemsize, out.strides[0], rows[row:], column, like, out)


@kernel
def gather_columns(sources: Any, picks: Any, like: Any, room: Any, out: Any) -> None:
    """The picked rows of a matrix of the type of `like`, as the columns of `out`. `room` takes addresses."""
    use_wide_vectors()
    row_bytes = len(out) * like.itemsize
    for first in range(0, len(picks), len(room)):
        rows = room[: len(picks) - first]
        for at in range(len(rows)):
            rows[at] = _address(sources, picks[first + at], row_bytes)
            _fetch_early(_address(sources, picks[_soon(picks, first + at)], row_bytes), row_bytes)
        in_squares = len(rows) // SQUARE * SQUARE if like.itemsize <= 4 and len(out) >= SQUARE else 0
        _put_squares(rows[:in_squares], like, first, out)
        for column in range(len(out) if in_squares < len(rows) else 0):
            for at in range(in_squares, len(rows)):
                out[column, uint64(first + at)] = items_at(rows[uint64(at)], like)[column]


@kernel
def gather_splits(sources: Any, like: Any, picks: Any, starts: Any, out: Any) -> None:
    """Where each picked list starts in its block, and the row splits of the lists once gathered.

    The blocks' own row splits have the type of `like`.
    """
    for column in range(len(sources)):
        splits = sources[column]
        firsts = starts[column]
        totals = out[column]
        total = totals[0] = 0
        for at in range(len(picks)):
            prefetch(_address(splits, picks[_soon(picks, at)], like.itemsize))
            edges = items_at(_address(splits, picks[at], like.itemsize), like)
            firsts[at] = edges[0]
            total += edges[1] - edges[0]
            totals[at + 1] = total


@helper
def _copy_lists(sources: Any, size: int, picks: Any, starts: Any, splits: Any, target: int) -> None:
    held_size = 4 if size == NARROW else size
    for at in range(len(picks)):
        starts[at] = sources[_block_of(picks[at])] + starts[at] * held_size
    # The same for each list, since a loop of any other length would be mispredicted once a row.
    fetched_bytes = 3 * held_size * splits[len(picks)] // (2 * len(picks) + 1) + 4 * SQUARE
    for at in range(len(picks)):
        _fetch_early(starts[_soon(picks, at)], fetched_bytes)
        length = splits[at + 1] - splits[at]
        if size == NARROW:
            # Also for an empty list, since a branch on short lengths is often guessed wrong.
            for first in range(0, max(length, 1), SQUARE):
                copy_widened(target + (splits[at] + first) * 8, starts[at] + first * 4, length - first)
        else:
            copy_between(target + splits[at] * size, starts[at], length * size)


@kernel
def gather_lists(sources: Any, item_bytes: Any, picks: Any, starts: Any, splits: Any, targets: Any) -> None:
    """`starts` and `splits` are those of `gather_splits`. The former are overwritten."""
    use_wide_vectors()
    for at in range(len(sources)):
        _copy_lists(sources[at], item_bytes[at], picks, starts[at], splits[at], targets[at])


@kernel
def narrow(values: Any, out: Any) -> bool:
    """Whether every value came through whole."""
    lost = 0
    for at in range(len(values)):
        out[at] = values[at]
        lost |= values[at] ^ int32(values[at])
    return lost == 0


@kernel
def narrow_below(values: Any, count: int, out: Any) -> bool:
    """Whether all are from 0 to below `count`."""
    signs = 0
    for at in range(len(values)):
        out[at] = values[at]
        signs |= values[at] | (count - 1 - values[at])
    return signs >= 0

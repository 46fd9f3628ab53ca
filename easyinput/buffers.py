"""Uninitialised arrays whose memory is used again once they are dropped.

malloc gives each thread its own heap, and hands large blocks back to the system. Decoding would then spend a
quarter of its time on page faults, and more in a virtual machine.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import mmap
import weakref
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

# TensorFlow adopts an array that is aligned so, and copies any other.
ALIGNMENT = 64
_LEAST_KEPT_BYTES = 64 << 10
_LEAST_MAPPED_BYTES = 128 << 10
_HUGE_PAGE_BYTES = 2 << 20
_MOST_IDLE_BYTES = 256 << 20
_RETURNED_BYTES_PER_CHECK = _MOST_IDLE_BYTES // 16

# No lock, since an array may be dropped in the middle of any call. Single list operations are atomic.
_idle: defaultdict[int, list[memoryview]] = defaultdict(list)
_lent: dict[int, tuple[weakref.ref[np.ndarray], memoryview]] = {}
_returned_bytes = 0


class Sources:
    """The addresses of some arrays, for a kernel. They hold for as long as this object lives."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self._arrays = [np.ascontiguousarray(array) for array in arrays]
        self.addresses = np.array([address(array) for array in self._arrays], np.int64)


def address(array: Any) -> int:
    """Where an array's values start."""
    try:
        # Three times as fast as NumPy's way, but only for writable values that lie end to end.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):
        return int(array.ctypes.data)


def empty(shape: tuple[int, ...] | list[int] | int, dtype: DTypeLike) -> np.ndarray:
    dtype = np.dtype(dtype)
    size = int(math.prod(shape) if isinstance(shape, tuple | list) else shape) * dtype.itemsize
    if size < _LEAST_KEPT_BYTES:
        return np.frombuffer(_aligned(size), dtype).reshape(shape)
    # Four sizes to each doubling, so that blocks of nearly equal length can share.
    step = 1 << size.bit_length() - 3
    capacity = -(-size // step) * step
    try:
        room = _idle[capacity].pop()
    except IndexError:
        _make_way(capacity)
        room = _mapped(capacity) if capacity >= _LEAST_MAPPED_BYTES else _aligned(capacity)
    # Every view keeps this array alive, as the first one over memory that is not NumPy's.
    owner = np.frombuffer(room, dtype, size // dtype.itemsize)
    watcher = weakref.ref(owner, _take_back)
    _lent[id(watcher)] = watcher, room
    return owner.reshape(shape)


def _aligned(size: int) -> memoryview:
    room = np.empty(size + ALIGNMENT, np.uint8).data
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room)) % ALIGNMENT
    return room[start : start + size]


def _mapped(size: int) -> memoryview:
    """Pages of its own. In a heap, arrays that live long would keep the freed ones around them in memory."""
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except (OSError, OverflowError):
        # Readers take an OSError for a fault of their file.
        raise MemoryError(f"no room for an array of {size:,} bytes") from None
    if size >= _HUGE_PAGE_BYTES:
        # A system without huge pages lacks the name, or refuses the advice.
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)


def _take_back(watcher: weakref.ref[np.ndarray]) -> None:
    global _returned_bytes  # noqa: PLW0603
    room = _lent.pop(id(watcher))[1]
    _idle[len(room)].append(room)
    _returned_bytes += len(room)
    if _returned_bytes > _RETURNED_BYTES_PER_CHECK:
        _returned_bytes = 0
        _trim(_MOST_IDLE_BYTES)


def _make_way(size: int) -> None:
    """Once much is held, a new array takes the place of idle ones, so that those do not add to the peak."""
    idle = sum(_idle_bytes().values())
    # A cache may hold too many arrays to add up each time.
    is_much_lent = len(_lent) * _LEAST_KEPT_BYTES > _MOST_IDLE_BYTES
    if is_much_lent or idle + sum(len(room) for _, room in _lent.copy().values()) > _MOST_IDLE_BYTES:
        _trim(max(idle - size, 0))


def _idle_bytes() -> dict[int, int]:
    return {capacity: capacity * len(rooms) for capacity, rooms in _idle.copy().items()}


def _trim(most_bytes: int) -> None:
    """Frees the longest idle arrays of the sizes that hold the most."""
    held = _idle_bytes()
    while sum(held.values()) > most_bytes:
        capacity = max(held, key=held.__getitem__)
        del _idle[capacity][:1]
        held[capacity] -= capacity

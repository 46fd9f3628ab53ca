"""Work on several threads whose results come back in order."""

from __future__ import annotations

import os
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")

# By their number of threads. malloc keeps a heap for each thread, so new ones for every pass would add up.
_resting: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resting.clear)
_MOST_RESTING = 2
_MOST_BYTES_AHEAD = 64 << 20


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Have glibc reuse NumPy's temporary arrays, instead of asking the system for new pages each time.

    It raises its thresholds to the size of the largest block freed so far, up to 32 MB, so freeing one
    untouched block is enough.
    """
    np.empty(31 << 20, np.uint8)


class Pool:
    """Threads for the length of a `with` block. Tasks that have not begun by its end are dropped."""

    def __init__(self, threads: int) -> None:
        keep_freed_memory()
        self.threads = threads
        self._queues: list[deque[Future[Any]]] = []
        try:
            self._executor = _resting[threads].pop()
        except IndexError:
            self._executor = ThreadPoolExecutor(threads, "easyinput")

    def __enter__(self) -> Pool:
        return self

    def __exit__(self, *_: object) -> None:
        pending = [future for queue in self._queues for future in queue]
        busy = [future for future in pending if not future.cancel() and not future.done()]
        if busy or len(_resting[self.threads]) >= _MOST_RESTING:
            self._executor.shutdown(wait=False)
        else:
            _resting[self.threads].append(self._executor)

    def in_order(
        self, tasks: Iterable[Callable[[], T]], ahead: int, size_of: Callable[[T], int] | None = None
    ) -> Iterator[T]:
        """Keeps up to `ahead` tasks under way. An error, also one of `tasks` itself, comes in its turn.

        Args:
            size_of: the bytes of a result. After a large one, fewer tasks are kept under way.
        """
        most = ahead
        pending: deque[Future[T]] = deque()
        self._queues.append(pending)
        waiting = iter(tasks)
        while True:
            try:
                while len(pending) < ahead and (task := next(waiting, None)):
                    pending.append(self._executor.submit(task))
            except Exception as error:
                pending.append(Future())
                pending[-1].set_exception(error)
                waiting = iter(())
            if not pending:
                break
            if size_of and (size := size_of(pending[0].result())):
                ahead = min(max(_MOST_BYTES_AHEAD // size, self.threads + 1), most)
            yield pending.popleft().result()
        self._queues = [queue for queue in self._queues if queue is not pending]


def in_order(tasks: Iterable[Callable[[], T]], threads: int, ahead: int) -> Generator[T, None, None]:
    """`Pool.in_order`, in a pool of its own."""
    with Pool(threads) as pool:
        yield from pool.in_order(tasks, ahead)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the one before is in use.

    A compressed file is read through this, so that several files use several cores.
    """
    pool = ThreadPoolExecutor(1, "easyinput")
    try:
        coming = pool.submit(list, islice(items, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield made[0]
    finally:
        pool.shutdown(wait=False)


class InTurn(Generic[T]):
    """Shares one iterator among threads. Whoever needs an item reads up to it, for the others too."""

    def __init__(self, items: Iterator[T], count: int) -> None:
        self._items = items
        self._left = count
        self._lock = threading.Lock()
        # Weak, so that the items of splits that were skipped are not kept.
        self._unserved: deque[weakref.ref[Ticket[T]]] = deque()
        self._error: Exception | None = None

    def ticket(self) -> Ticket[T]:
        ticket = Ticket(self)
        self._unserved.append(weakref.ref(ticket))
        return ticket

    def serve(self, wanted: Ticket[T]) -> None:
        with self._lock:
            while not wanted.items:
                if self._error:
                    raise self._error
                try:
                    item = next(self._items, None)
                except Exception as error:
                    self._error = error
                    raise
                self._left -= 1
                if not self._left:
                    # A generator that waits after its last item would keep all that it made the items from.
                    self._items = iter(())
                if ticket := self._unserved.popleft()():
                    ticket.items.append(item)


class Ticket(Generic[T]):
    """A claim to the next item of an `InTurn`, which any thread may redeem."""

    def __init__(self, queue: InTurn[T]) -> None:
        self._queue = queue
        self.items: list[T | None] = []

    def redeem(self) -> T | None:
        self._queue.serve(self)
        return self.items.pop()

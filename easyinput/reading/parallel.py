"""Work on several threads whose results come back in order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Have glibc reuse freed buffers of a few MB, instead of asking the system for new pages each time.

    It raises its thresholds to the size of the largest block freed so far, up to 32 MB, so freeing one
    untouched block is enough. Page faults otherwise take a third of the time.
    """
    np.empty(31 << 20, np.uint8)


def in_order(tasks: Iterable[Callable[[], T]], threads: int, ahead: int) -> Generator[T, None, None]:
    """Keeps up to `ahead` tasks under way. An error, also one of `tasks` itself, is raised in its turn."""
    keep_freed_memory()
    pool = ThreadPoolExecutor(threads, "easyinput")
    pending: deque[Future[T]] = deque()
    waiting = iter(tasks)
    try:
        while True:
            try:
                while len(pending) < ahead and (task := next(waiting, None)):
                    pending.append(pool.submit(task))
            except Exception as error:
                pending.append(Future())
                pending[-1].set_exception(error)
                waiting = iter(())
            if not pending:
                return
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

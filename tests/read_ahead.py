"""Waiting for the tasks of readers. They go on while an iterator is open, and for a while after it closes."""

import time
from concurrent.futures import ThreadPoolExecutor

from easyinput.reading import parallel

_unfinished = set()


class _WatchedExecutor(ThreadPoolExecutor):
    """Notes each of its tasks until it has ended or was dropped."""

    def submit(self, *arguments):
        future = super().submit(*arguments)
        _unfinished.add(future)
        future.add_done_callback(_unfinished.discard)
        return future


def watch():
    assert parallel.ThreadPoolExecutor is ThreadPoolExecutor
    parallel.ThreadPoolExecutor = _WatchedExecutor


def wait():
    while _unfinished:
        time.sleep(0.002)

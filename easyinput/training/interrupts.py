"""Ctrl-C, taken between batches where possible.

A KeyboardInterrupt raised under TensorFlow's native code is sometimes lost, and can crash the process.
"""

from __future__ import annotations

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

_requested = threading.Event()


def stop_if_interrupted() -> None:
    """Call this once a batch in any long loop."""
    if _requested.is_set():
        raise KeyboardInterrupt


@contextlib.contextmanager
def orderly_ctrl_c(patience_seconds: float = 1.0) -> Iterator[None]:
    """Leaves Ctrl-C to `stop_if_interrupted`. If that comes too late, interrupts until one gets out."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    finished = threading.Event()

    def insist() -> None:
        while not finished.wait(patience_seconds):
            _thread.interrupt_main()

    insister = threading.Thread(target=insist, daemon=True)

    def on_signal(*_: object) -> None:
        cleaning_up = finished.is_set() or isinstance(sys.exc_info()[1], (KeyboardInterrupt, GeneratorExit))
        if cleaning_up:
            return
        stop_if_interrupted()
        _requested.set()
        insister.start()

    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        finished.set()
        if interrupted := _requested.is_set():
            insister.join()
        _requested.clear()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Also covers an interrupt that a library turned into an error of its own.
        if interrupted:
            raise KeyboardInterrupt

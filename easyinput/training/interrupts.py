"""Ctrl-C and SIGTERM, taken between batches where possible.

A KeyboardInterrupt raised under TensorFlow's native code is sometimes lost, and can crash the process.
"""

from __future__ import annotations

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any


class Terminated(KeyboardInterrupt):
    """SIGTERM, as a scheduler or `docker stop` sends it. It gets the same clean-up as Ctrl-C."""


_DEFAULT_HANDLERS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}
# The interrupt that is waiting to be raised, if any.
_requested: list[type[KeyboardInterrupt]] = []


def stop_if_interrupted() -> None:
    """Call this once a batch in any long loop."""
    if _requested:
        raise _requested[0]


@contextlib.contextmanager
def orderly_ctrl_c(patience_seconds: float = 1.0) -> Iterator[None]:
    """Defers Ctrl-C and SIGTERM to the next `stop_if_interrupted`.

    If none comes within `patience_seconds`, the main thread is interrupted until it stops.
    A signal that is ignored, or has a handler of the caller's, stays as it is.
    """
    ours = [number for number, default in _DEFAULT_HANDLERS.items() if signal.getsignal(number) is default]
    if not ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    finished = threading.Event()

    def insist() -> None:
        while not finished.wait(patience_seconds):
            _thread.interrupt_main(ours[0])

    insister = threading.Thread(target=insist, daemon=True)

    def on_signal(number: int, _: object) -> None:
        cleaning_up = finished.is_set() or isinstance(sys.exc_info()[1], (KeyboardInterrupt, GeneratorExit))
        if cleaning_up:
            return
        stop_if_interrupted()
        _requested.append(Terminated if number == signal.SIGTERM else KeyboardInterrupt)
        insister.start()

    for number in ours:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        finished.set()
        interrupt = _requested.pop() if _requested else None
        if interrupt:
            insister.join()
        for number in ours:
            signal.signal(number, _DEFAULT_HANDLERS[number])
        # Also covers an interrupt that a library turned into an error of its own.
        if interrupt:
            raise interrupt


@contextlib.contextmanager
def keeping_sigterm() -> Iterator[None]:
    """Restores the SIGTERM handler, which TensorFlow's coordination service replaces as it starts."""
    handler = signal.getsignal(signal.SIGTERM)
    yield
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)

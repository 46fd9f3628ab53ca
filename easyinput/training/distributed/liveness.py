"""Noticing that another task has gone. TensorFlow's own calls may wait for it without end."""

from __future__ import annotations

import contextlib
import errno
import functools
import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from easyinput.errors import ConfigError, EasyInputError
from easyinput.storage.urls import without_secrets
from easyinput.training.distributed.addresses import split_address
from easyinput.training.distributed.cluster import Member
from easyinput.training.interrupts import Terminated, stop_if_interrupted

PROBE_SECONDS = 0.5
SILENT_SECONDS = 120
_CONNECT_SECONDS = 5.0
_REMINDER_SECONDS = 30.0
_GRACE_SECONDS = 3.0
_DYING_SECONDS = 2.0
_INTERRUPTED = 130

_log = logging.getLogger(__name__)


class LostTaskError(EasyInputError):
    """Another task of the cluster has gone, or cannot be reached."""

    def __init__(self, who: object) -> None:
        super().__init__(
            f"lost {who}, so this task stops too. Start all tasks again with --continue_train to go on from"
            " the last checkpoint."
        )


class Peer:
    """Another task, judged by whether its TensorFlow server takes connections."""

    def __init__(self, member: Member, was_seen: bool = False) -> None:
        self.member = member
        self.was_seen = was_seen
        self._last_seen = time.monotonic()
        self._last_reminder = self._last_seen

    def is_gone(self) -> bool:
        """Probes the task. One that has not started yet is not gone."""
        try:
            socket.create_connection(split_address(self.member.address), _CONNECT_SECONDS).close()
        except OSError as error:
            now = time.monotonic()
            if self.was_seen:
                return isinstance(error, ConnectionRefusedError) or now > self._last_seen + SILENT_SECONDS
            if now > self._last_reminder + _REMINDER_SECONDS:
                self._last_reminder = now
                _log.info("Waiting for %s to start.", self.member)
        else:
            self.was_seen = True
            self._last_seen = time.monotonic()
        return False

    @contextlib.contextmanager
    def awaited(self) -> Iterator[None]:
        """Probes until it has started, since it may start and fail while this task is busy."""
        ended = threading.Event()

        def probe() -> None:
            while not (self.was_seen or ended.is_set() or self.is_gone()):
                ended.wait(PROBE_SECONDS)

        threading.Thread(target=probe, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


class LivenessMonitor:
    """A thread that probes `members`.

    It ends this process if one of them goes, or Ctrl-C comes, and the main thread does not react.
    `why_gone` gives the error to end with.
    """

    def __init__(self, members: Sequence[Member], why_gone: Callable[[Member], EasyInputError]) -> None:
        self._why_gone = why_gone
        self._peers = [Peer(member) for member in members]
        self._stopped = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def all_have_started(self) -> None:
        for peer in self._peers:
            peer.was_seen = True

    def missing(self) -> Member | None:
        return next((peer.member for peer in self._peers if peer.is_gone()), None)

    def missing_soon(self) -> Member | None:
        """As `missing`, with a short wait: a dying task's connections may break before its port closes."""
        deadline = time.monotonic() + _DYING_SECONDS
        while not (member := self.missing()) and time.monotonic() < deadline:
            time.sleep(PROBE_SECONDS / 10)
        return member

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        try:
            while not self._stopped.wait(PROBE_SECONDS):
                stop_if_interrupted()
                if member := self.missing():
                    self._exit(functools.partial(self._why_gone, member))
        except KeyboardInterrupt as interrupt:
            self._exit(type(interrupt))

    def _exit(self, make_error: Callable[[], BaseException]) -> None:
        # Checkpoints and exports appear whole or not at all, so this harms nothing.
        if not self._stopped.wait(_GRACE_SECONDS):
            _exit_at_once(make_error())


@contextlib.contextmanager
def exiting_on_failure() -> Iterator[None]:
    """Ends the process on any error, since a session never closes once its parameter server has gone."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        _exit_at_once(error)


def _exit_at_once(error: BaseException) -> NoReturn:
    if isinstance(error, Terminated):
        message = "Terminated."
        status = 128 + signal.SIGTERM
    elif isinstance(error, KeyboardInterrupt):
        message = "Interrupted."
        status = _INTERRUPTED
    elif isinstance(error, EasyInputError):
        message = f"error: {error}"
        status = error.exit_status
    else:
        message = "".join(traceback.format_exception(error))
        status = 1
    sys.stderr.write(f"{without_secrets(message)}\n")
    sys.stderr.flush()
    os._exit(status)


@contextlib.contextmanager
def showing_life(me: Member) -> Iterator[None]:
    """A chief that trains alone has no TensorFlow server, so it opens its port for the evaluator's probes."""
    require_free_port(me)
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    ended = threading.Event()
    port = socket.create_server(("", split_address(me.address)[1]), family=family, dualstack_ipv6=both)
    port.settimeout(PROBE_SECONDS)

    def answer() -> None:
        with port:
            while not ended.is_set():
                with contextlib.suppress(OSError):
                    port.accept()[0].close()

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def require_free_port(me: Member) -> None:
    """Refuses a port in use. TensorFlow would bind it too, and an earlier task would get half the calls."""
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("", split_address(me.address)[1]))
        except OSError as error:
            fix = (
                "Stop any task left from an earlier job, or change"
                if error.errno == errno.EADDRINUSE
                else "Change"
            )
            raise ConfigError(f"{me} cannot have its port: {error.strerror}. {fix} TF_CONFIG.") from None

"""A note for each trainer, kept on the first parameter server, and that server's own life."""

from __future__ import annotations

import contextlib
import json
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from easyinput.errors import EasyInputError
from easyinput.training.distributed.cluster import PS, Cluster, Member
from easyinput.training.distributed.coordinator import (
    END,
    LOST_CONTACT,
    Coordinator,
    Note,
    OtherTaskError,
    raise_failure,
)
from easyinput.training.distributed.liveness import (
    PROBE_SECONDS,
    SILENT_SECONDS,
    LostTaskError,
    Peer,
    require_free_port,
)
from easyinput.training.interrupts import stop_if_interrupted

_POLL_SECONDS = 0.05
_HOME = f"/job:{PS}/task:0"
# TensorFlow cannot stop a server, and the others take a closed port for the end of its task.
_servers: list[tf.distribute.Server] = []

_log = logging.getLogger(__name__)


class _Notes:
    """A table on the first parameter server, with one note for each trainer."""

    def __init__(self, cluster: Cluster) -> None:
        require_free_port(cluster.me)
        role, index = cluster.task()
        config = tf.compat.v1.ConfigProto(
            device_filters=[_HOME, f"/job:{role}/task:{index}"], operation_timeout_in_ms=SILENT_SECONDS * 1000
        )
        _servers.append(tf.distribute.Server(cluster.jobs(), role, index, "grpc"))
        self._host = cluster.servers[0]
        with tf.Graph().as_default(), tf.device(_HOME):
            # A table, unlike a variable, needs nobody to initialise it first.
            table = tf.raw_ops.MutableHashTableV2(
                key_dtype=tf.int64, value_dtype=tf.string, shared_name="easyinput_notes"
            )
            self._rank = tf.compat.v1.placeholder(tf.int64, [])
            self._text = tf.compat.v1.placeholder(tf.string, [])
            self._write = tf.raw_ops.LookupTableInsertV2(
                table_handle=table, keys=self._rank, values=self._text
            )
            self._read = tf.raw_ops.LookupTableFindV2(
                table_handle=table, keys=tf.range(len(cluster.trainers), dtype=tf.int64), default_value="{}"
            )
            self._session = tf.compat.v1.Session(_servers[-1].target, config=config)

    def read(self) -> list[Note]:
        return [json.loads(text) for text in self._run(self._read)]

    def write(self, rank: int, note: Note) -> None:
        self._run(self._write, {self._rank: rank, self._text: json.dumps(note)})

    def _run(self, *arguments: Any) -> Any:
        try:
            return self._session.run(*arguments)
        except (*LOST_CONTACT, tf.errors.DeadlineExceededError):
            # Estimator would catch these errors, and start a new session in silence.
            raise LostTaskError(self._host) from None


class PsCoordinator(Coordinator):
    """The coordinator of trainers that have parameter servers. Each posts a note, and polls the others'."""

    def __init__(self, cluster: Cluster) -> None:
        self._notes = _Notes(cluster)
        self._own = dict[str, Any]()
        super().__init__(cluster)
        for server in cluster.servers:
            _wait_for_start(server)

    def post(self, **entries: Any) -> None:
        self._announce(entries)

    def read(self) -> list[Note]:
        notes = self._notes.read()
        raise_failure(self.cluster, notes)
        return notes

    def wait_until(self, holds: Callable[[Sequence[Note]], bool], meanwhile: Callable[[], Any] = bool) -> Any:
        while not holds(notes := self.read()):
            meanwhile()
            _sleep(_POLL_SECONDS)
        return notes

    def all_gather(self, topic: str, value: Any = None) -> list[Any]:
        self._announce({topic: value})
        notes = self.wait_until(lambda notes: all(topic in note for note in notes))
        return [note[topic] for note in notes]

    def _announce(self, note: Note) -> None:
        self._own.update(note)
        self._notes.write(self.cluster.shard[0], self._own)

    def _why_gone(self, member: Member) -> EasyInputError:
        # A trainer that failed has left its message on the first server. A call to a lost server would hang.
        server = Peer(self.cluster.servers[0])
        if not server.is_gone() and server.was_seen:
            try:
                with contextlib.suppress(LostTaskError, tf.errors.OpError):
                    self.read()
            except OtherTaskError as failure:
                return failure
        return super()._why_gone(member)


def serve(cluster: Cluster) -> None:
    """Holds variables until the trainers have gone. Raises if they did not finish."""
    notes = _Notes(cluster)
    others = cluster.servers[1:] if cluster.me == cluster.servers[0] else ()
    _log.info("This is %s. It serves variables until training ends.", cluster.me)
    _wait_for_start(cluster.servers[0])
    chief = Peer(cluster.trainers[0])
    while True:
        is_gone = chief.is_gone()
        found = notes.read()
        if all(END in note for note in found):
            break
        if is_gone:
            raise_failure(cluster, found)
            raise LostTaskError(chief.member)
        chief.was_seen |= bool(found[0])
        _sleep(PROBE_SECONDS)
    # The other tasks may not have read the last notes yet, so the server outlives them.
    for member in (*cluster.trainers, *others):
        peer = Peer(member, was_seen=True)
        while not peer.is_gone():
            _sleep(PROBE_SECONDS)


def _wait_for_start(server: Member) -> None:
    """Calls to a server that is not up yet would fail, or back off for minutes."""
    peer = Peer(server)
    while not peer.is_gone() and not peer.was_seen:
        _sleep(PROBE_SECONDS)


def _sleep(seconds: float) -> None:
    stop_if_interrupted()
    time.sleep(seconds)

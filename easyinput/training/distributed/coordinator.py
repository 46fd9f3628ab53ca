"""The tasks that train one model: they start from the same facts, and end or fail together."""

from __future__ import annotations

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from easyinput.errors import ConfigError, EasyInputError
from easyinput.training.distributed.cluster import Cluster, Member
from easyinput.training.distributed.liveness import LivenessMonitor, LostTaskError

Note = Mapping[str, Any]
"""What one task tells the others, as JSON."""
FAILURE = "failure"
END = "end"
LOST_CONTACT = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)

_log = logging.getLogger(__name__)


class OtherTaskError(EasyInputError):
    """Another task's failure, with its exit status."""


class Coordinator(ABC):
    """One trainer's link to the others, by which they exchange values and stop together."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # The others watch the chief alone, which stops when any of them does.
        watched = (*cluster.trainers[1:], *cluster.servers) if cluster.is_chief else cluster.trainers[:1]
        self._liveness = LivenessMonitor(watched, self._why_gone)
        if cluster.is_spread:
            _log.info("This is %s. Joining the other tasks of TF_CONFIG.", cluster.me)

    @abstractmethod
    def all_gather(self, topic: str, value: Any = None) -> list[Any]:
        """Waits until every trainer has given its value, and returns all in the order of their shards."""

    @abstractmethod
    def _announce(self, note: Note) -> None:
        """Lets the others find `note` when they next listen."""

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Nobody leaves the block before the others, and an error in it stops them all with its message."""
        try:
            yield
            self._end()
        except LostTaskError:
            raise
        except (OtherTaskError, _DisagreementError):
            self._leave()
            raise
        except (Exception, KeyboardInterrupt) as error:
            # A collective op that lost its peer fails in many ways.
            if isinstance(error, tf.errors.OpError) and (member := self._liveness.missing_soon()):
                raise LostTaskError(member) from None
            if isinstance(error, LOST_CONTACT):
                raise LostTaskError("contact with another task") from None
            if not isinstance(error, tf.errors.OpError):
                self._announce_failure(error)
            raise
        finally:
            self._liveness.stop()

    def agree_on(self, facts: Mapping[str, Any]) -> None:
        """Raises unless all trainers have the same facts. A key completes "... and the chief differ in"."""
        everyone = self.all_gather("start", facts)
        self._liveness.all_have_started()
        for member, theirs in zip(self.cluster.trainers, everyone, strict=True):
            for name, value in theirs.items():
                if value != everyone[0][name]:
                    raise _DisagreementError(
                        f"{member} and the chief differ in {name}: {value} against {everyone[0][name]}."
                        " Give all tasks the same command, the same input files and one shared model_dir."
                    )

    def _end(self) -> None:
        self.all_gather(END)
        self._leave()

    def _leave(self) -> None:  # noqa: B027
        """Sees that the last note, of the end or of a failure, reaches everyone before this task exits."""

    def _why_gone(self, member: Member) -> EasyInputError:
        """For the monitor's thread, when the main one is too busy to notice that `member` has gone."""
        return LostTaskError(member)

    def _announce_failure(self, error: BaseException) -> None:
        message = str(error) if isinstance(error, EasyInputError) else repr(error)
        if isinstance(error, KeyboardInterrupt):
            message = "it was interrupted."
        with contextlib.suppress(EasyInputError, tf.errors.OpError):
            self._announce({FAILURE: [message, getattr(error, "exit_status", 1)]})
            self._leave()


class _DisagreementError(ConfigError):
    """The trainers' facts differ. Every task finds this by itself, so it is not announced."""


def raise_failure(cluster: Cluster, notes: Sequence[Note]) -> None:
    """Raises the first failure that a trainer's note tells of, if there is one."""
    for member, note in zip(cluster.trainers, notes, strict=True):
        if FAILURE in note:
            message, status = note[FAILURE]
            error = OtherTaskError(f"{member} stopped: {message}")
            error.exit_status = status
            raise error

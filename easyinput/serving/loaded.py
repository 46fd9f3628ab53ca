"""An export, opened as a server opens it."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef, TensorInfo

from easyinput.adapters.bridge import assertion_message
from easyinput.columns import Block, Column
from easyinput.config.exported import EARLIER_ENTRIES, Manifest
from easyinput.errors import DataError
from easyinput.serving.outputs import reassembled
from easyinput.serving.requests import Request

DEFAULT_SIGNATURE = "serving_default"
FEATURES_SIGNATURE = "features"
EXAMPLES_SIGNATURE = "serve_examples"
EXAMPLE_FEATURES_SIGNATURE = "example_features"
FEATURES_BEHIND = {DEFAULT_SIGNATURE: FEATURES_SIGNATURE, EXAMPLES_SIGNATURE: EXAMPLE_FEATURES_SIGNATURE}
"""For each scoring signature, the one that gives the features of the same request."""
RANK_SIGNATURE = "rank"

_REQUEST_ROWS = 4096


def by_split_lists(signature: str) -> str:
    """Stands for a signature with the same outputs, whose request is one of serving/split_lists.py."""
    return f"{signature} by split lists"


def at_own_time(signature: str) -> str:
    """Stands for a signature with the same outputs, which joins each row as training did."""
    return f"{signature} at own time"


class RefusedRequestError(DataError):
    """The export found a bad value."""


class LoadedExport:
    """An export in a session of its own. Safe to call from several threads."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._directory = Path(directory)
        self.manifest = Manifest.read(self._directory)
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        # Without the notice of deprecation, which users cannot act on.
        load = inspect.unwrap(tf.compat.v1.saved_model.load)
        try:
            with self._session.graph.as_default():
                graph = load(self._session, [tf.saved_model.SERVING], str(directory))
        except (OSError, RuntimeError, ValueError, DecodeError, tf.errors.OpError) as error:
            raise DataError(
                f"{Path(directory)}: the export cannot be loaded ({_first_line(error)}). Export it again."
            ) from None
        self.signatures = dict(graph.signature_def)
        for signature, sides in self.manifest.split_lists.items():
            tensors = {
                side: {key: TensorInfo(name=name) for key, name in names.items()}
                for side, names in sides.items()
            }
            self.signatures[by_split_lists(signature)] = SignatureDef(**tensors)

    def load_earlier_entries(self) -> None:
        """For the signatures `at_own_time`. A server never loads them."""
        if names := self.manifest.earlier_entries:
            try:
                self._session.run(names["restore"], {names["path"]: str(self._directory / EARLIER_ENTRIES)})
            except tf.errors.OpError:
                raise DataError(
                    f"{self._directory / EARLIER_ENTRIES}: the entries for past rows cannot be read. Copy the"
                    " whole export again, or pass --latest_entries."
                ) from None

    def output_names(self, signature: str = DEFAULT_SIGNATURE) -> list[str]:
        return list(reassembled(self.signatures[signature].outputs))

    def tower_with(self, outputs: Collection[str]) -> str:
        """The signature of a tower that gives all those outputs, or ""."""
        towers = self.manifest.tower_features
        return next((name for name in towers if set(outputs).issubset(self.output_names(name))), "")

    def run(self, request: Mapping[str, Any], signature: str = DEFAULT_SIGNATURE) -> dict[str, Column]:
        definition = self.signatures[signature]
        feeds = {info.name: request[key] for key, info in definition.inputs.items()}
        fetches = {key: info.name for key, info in definition.outputs.items()}
        try:
            return reassembled(self._session.run(fetches, feeds))
        except tf.errors.InvalidArgumentError as error:
            # A model may refuse a row too, such as one with an id that its table has no place for.
            raise RefusedRequestError(assertion_message(error) or _reason(error)) from None

    def answers(
        self, request_of: Callable[[Block], Request], block: Block, signature: str = DEFAULT_SIGNATURE
    ) -> Iterator[tuple[range, dict[str, Column] | str]]:
        """In order, some rows and their outputs, or one row and why it is refused.

        The export names a bad value but not its row, so a refused request is halved to find it.
        """
        every = range(block.rows)
        pending = [every[start : start + _REQUEST_ROWS] for start in reversed(every[::_REQUEST_ROWS])]
        while pending:
            rows = pending.pop()
            try:
                yield rows, self.run(request_of(block.slice(rows.start, rows.stop)), signature)
            except RefusedRequestError as error:
                if len(rows) == 1:
                    yield rows, str(error)
                else:
                    pending += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _reason(error: tf.errors.OpError) -> str:
    """TensorFlow puts it between a stack trace and the name of the node."""
    return error.message.split("\n\t [[")[0].rpartition("\n")[2]

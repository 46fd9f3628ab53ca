"""An export, opened as a server opens it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from easyinput.errors import DataError
from easyinput.reading.bridge import assertion_message

DEFAULT_SIGNATURE = "serving_default"


class RefusedRequestError(DataError):
    """The export's own checks found a bad value."""


class LoadedExport:
    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, [tf.saved_model.SERVING], str(directory))
        except (OSError, RuntimeError, DecodeError, tf.errors.OpError) as error:
            reason = str(error).strip().splitlines()[0][:200]
            raise DataError(
                f"{Path(directory)}: the export cannot be loaded ({reason}). Export it again."
            ) from None
        self.signatures = dict(graph.signature_def)

    def output_names(self, signature: str = DEFAULT_SIGNATURE) -> list[str]:
        return sorted(self.signatures[signature].outputs)

    def run(self, request: Mapping[str, np.ndarray], signature: str = DEFAULT_SIGNATURE) -> dict[str, Any]:
        definition = self.signatures[signature]
        feeds = {info.name: request[key] for key, info in definition.inputs.items()}
        try:
            return self._session.run({key: info.name for key, info in definition.outputs.items()}, feeds)
        except tf.errors.InvalidArgumentError as error:
            if message := assertion_message(error):
                raise RefusedRequestError(message) from None
            raise

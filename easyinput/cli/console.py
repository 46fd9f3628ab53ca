"""What reaches the terminal: our own log lines, and none of TensorFlow's."""

from __future__ import annotations

import contextlib
import importlib
import logging
import os
import sys
from collections.abc import Iterator

from tqdm import tqdm

_STDERR_DESCRIPTOR = 2


def import_tensorflow() -> None:
    """Imports TensorFlow in silence, unless the user has chosen a TF_CPP_MIN_LOG_LEVEL."""
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ or "tensorflow" in sys.modules:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Some lines are written while the libraries load, before that level is read.
    with _stderr_discarded():
        importlib.import_module("tensorflow").get_logger().setLevel(logging.ERROR)


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("easyinput"), _AboveProgressBar()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextlib.contextmanager
def _stderr_discarded() -> Iterator[None]:
    sys.stderr.flush()
    original = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, _STDERR_DESCRIPTOR)
        os.close(original)

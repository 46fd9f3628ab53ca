"""Warnings about a config, which is checked on loading and again by each `Input` made from it."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

_given: set[str] = set()


def warn_once(message: str) -> None:
    if message not in _given:
        _given.add(message)
        logging.getLogger("easyinput").warning("%s", message)


def start_afresh() -> None:
    """Lets a newly read file have its own warnings."""
    _given.clear()


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drops easyinput's log lines, for work whose warnings the user has seen or could not act on."""
    logger = logging.getLogger("easyinput")
    nothing = logging.Filter("nothing")
    logger.filters.insert(0, nothing)
    try:
        yield
    finally:
        logger.removeFilter(nothing)

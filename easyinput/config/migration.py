"""Versions of the config format. Nothing outside this file knows what an earlier version meant.

A config in memory always has today's meaning, and so holds no `format_version`. Only its text does.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from easyinput.config.syntax import Entry, Scalar
from easyinput.errors import ConfigError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.ranges import read_bytes
from easyinput.storage.retries import AbsentError

FORMAT_VERSION = 2

# Version 1 had no format_version. It put this comment in every config that it wrote out in full.
_VERSION_1_COMMENT = re.compile(r"^# easyinput config, format version 1\s*$", re.MULTILINE)
_MIGRATED_FROM = re.compile(r"^migrated_from: ([0-9]{1,9})\s*$", re.MULTILINE)


def stated_version(entries: Sequence[Entry], text: str) -> int | None:
    """The version of a parsed file, or None if it was written by hand and names none.

    Asked before any option is read, since a later version may have options that are unknown here.
    """
    for entry in entries:
        if entry.name in ("format_version", "formatVersion"):
            number = entry.value.text if isinstance(entry.value, Scalar) else ""
            if not re.fullmatch("[1-9][0-9]{0,8}", number):
                raise ConfigError(f"{entry.place}: format_version must be from 1 to {FORMAT_VERSION}.")
            _refuse_later(int(number), f"{entry.place}: ")
            return int(number)
    return 1 if _VERSION_1_COMMENT.search(text) else None


def first_version(stored_config: str) -> int:
    """The version that began a run, given the path or URL of the config in its model_dir or export."""
    try:
        text = read_bytes(stored_config).decode(errors="replace")
    except (FileNotFoundError, NotADirectoryError, AbsentError):
        return FORMAT_VERSION
    if migrated := _MIGRATED_FROM.search(text):
        return int(migrated[1])
    return 1 if _VERSION_1_COMMENT.search(text) else FORMAT_VERSION


def migrate(config: PipelineConfig) -> None:
    """Rewrites a config so that it says in today's options what it meant under its `format_version`."""
    _refuse_later(config.format_version)
    if config.format_version == 1:
        for step in _STEPS_FROM_VERSION_1:
            step(config)
        config.migrated_from = 1
    config.ClearField("format_version")


def _refuse_later(version: int, place: str = "") -> None:
    if version > FORMAT_VERSION:
        raise ConfigError(
            f"{place}the config has format_version {version}, and this release reads up to {FORMAT_VERSION}."
            " Upgrade easyinput."
        )


# One step for each default or meaning that has changed. A step leaves alone what the config states itself.
_STEPS_FROM_VERSION_1: tuple[Callable[[PipelineConfig], None], ...] = ()

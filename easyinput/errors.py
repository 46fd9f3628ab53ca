"""The mistakes a user can make. Each message says where, what, and what to do."""

from __future__ import annotations

import contextlib
import difflib
import errno
import os
from collections.abc import Iterable, Iterator

from easyinput.terminal import without_controls

ConfigPath = tuple[str | int, ...]

_WRITE_FIXES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some space, or write to another disk.",
    errno.EFBIG: "Raise the limit on a file's size (ulimit -f), or write to another disk.",
    errno.EACCES: "Choose a folder that you may write to.",
    errno.EROFS: "Choose a folder that you may write to.",
}


class EasyInputError(Exception):
    """A problem that the user can fix. Commands print it without a traceback."""

    exit_status = 1

    def __str__(self) -> str:
        # A message quotes names and values, and may end up on any program's terminal.
        return without_controls(super().__str__())


class DataError(EasyInputError):
    """A missing or broken file, or a bad row."""


class WriteError(DataError, OSError):
    """An output that could not be written. It takes OSError's arguments: errno, reason and file."""

    def __str__(self) -> str:
        fix = _WRITE_FIXES.get(self.errno or 0, "Check the path and the disk.")
        return without_controls(f"{self.filename}: cannot be written: {self.strerror}. {fix}")


class ConfigError(EasyInputError, ValueError):
    """A bad config or call.

    `at` is the option at fault, such as `("feature_configs", 3, "vocab_file")`. Whoever knows the config's
    text turns it into a file and line.
    """

    exit_status = 2

    def __init__(self, message: str, at: ConfigPath = ()) -> None:
        super().__init__(message)
        self.at = at


class MissingExtraError(ConfigError, ImportError):
    """A package that only some users need, and that is not installed."""


@contextlib.contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Around an import. If its package is missing, the error names the extra that `user` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{user} needs the package {error.name}."
            f" Install the extra: `pip install '.[{extra}]'` in easyinput's source folder."
        ) from None


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to end a message about an unknown name: the nearest name, or else the choices."""
    choices = sorted(known)
    if nearest := nearest_name(name, choices):
        return f"Did you mean {nearest}?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else '.'}"


def system_reason(error: Exception) -> str:
    """The system's own words for a failed read or write, out of the many lines that TensorFlow adds."""
    text = (getattr(error, "message", None) or str(error)).strip()
    known = (words for words in map(os.strerror, errno.errorcode) if words in text)
    return max(known, key=len, default=text.partition("\n")[0])

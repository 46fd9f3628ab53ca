"""What the user has told `init`, and how it asks for more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.errors import ConfigError


@dataclass(frozen=True)
class Answers:
    """The flags of `init`. Where one is None, the data decides."""

    labels: Sequence[str] = ()
    task: str | None = None
    separator: str | None = None
    encoding: str | None = None
    quoting: str | None = None
    header: bool | None = None
    decimal_comma: bool | None = None
    columns: Sequence[str] = ()
    ids: Sequence[str] = ()
    amounts: Sequence[str] = ()
    drop: Sequence[str] = ()
    null_values: Sequence[str] = ()
    skip_bad_rows: bool = False
    user: str | None = None
    item: str | None = None
    time: str | None = None
    joins: Sequence[JoinAnswers] = ()

    @property
    def named(self) -> list[str]:
        """The words for the columns that the rows must have."""
        return [*self.labels, *filter(None, (self.user, self.item, self.time))]


@dataclass(frozen=True)
class JoinAnswers:
    """A table of `--join`, with the options that follow it."""

    path: str
    reading: Answers
    """How its files are read."""
    key: Sequence[str] = ()
    table_key: Sequence[str] = ()
    table_time: str | None = None


class Question(ConfigError):
    """The data allows several readings, or none. The message names the flag that settles it."""

"""`f[1-3]` as a short way to write f1, f2 and f3."""

from __future__ import annotations

import re

from easyinput.errors import ConfigError, ConfigPath

MAX_NAMES = 100_000

_RANGE = re.compile(r"([^\[]*)\[([0-9]{1,30})-([0-9]{1,30})\](.*)")


def has_range(name: str) -> bool:
    return _RANGE.fullmatch(name) is not None


def expand_names(name: str, limit: int = MAX_NAMES) -> list[str]:
    """The names that `name` stands for. `f[08-10]` keeps its leading zeros."""
    return Expander(True, limit).expand(name)


class Expander:
    """Expands many names against one limit, which is checked before any name is made."""

    def __init__(self, enabled: bool, limit: int) -> None:
        self._enabled = enabled
        self._limit = limit
        self._count = 0

    def expand(self, name: str, at: ConfigPath = ()) -> list[str]:
        match = _RANGE.fullmatch(name) if self._enabled else None
        if not match:
            return [name]
        prefix, first, last, suffix = match.groups()
        if int(last) < int(first):
            raise ConfigError(f'the range in "{name}" runs backwards. Write [{last}-{first}].', at)
        self._count += int(last) - int(first) + 1
        if self._count > self._limit:
            raise ConfigError(
                f'"{name}" brings the expanded names to more than {self._limit:,}.'
                " Check the range, or raise max_expanded_fields.",
                at,
            )
        width = len(first) if first.startswith("0") else 0
        return [f"{prefix}{number:0{width}}{suffix}" for number in range(int(first), int(last) + 1)]

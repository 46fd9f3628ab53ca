"""Users' text inside a config or a message, where it must stay text."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
_LONGEST_EXAMPLE = 40
_MOST_LISTED = 12
_KEYWORDS = frozenset({"and", "or", "not", "in", "true", "false"})


def quoted(text: str) -> str:
    """A text-proto string on one line, which also makes it safe in a comment."""
    return f'"{"".join(map(_escaped, text))}"'


def example(value: str) -> str:
    return quoted(value if len(value) <= _LONGEST_EXAMPLE else f"{value[:_LONGEST_EXAMPLE]}...")


def listed(values: Iterable[str]) -> str:
    examples = [example(value) for value in values]
    if len(examples) > _MOST_LISTED:
        examples[_MOST_LISTED:] = ["..."]
    return ", ".join(examples)


def as_argument(text: str) -> str:
    """The text quoted for a shell, ready to be pasted after a flag."""
    return shlex.quote("".join(char if char.isprintable() else _escaped(char) for char in text))


def as_name(field: str) -> str:
    """The field as an expression names it."""
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", field, re.ASCII) and field not in _KEYWORDS
    return field if is_plain else f"`{field}`"


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    return "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogateescape"))

"""The layout of a config's text: comments, indented blocks and long lists."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from easyinput.infer.column import Setting
from easyinput.infer.quoting import quoted

_WIDTH = 110


def comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)


def nested(name: str, lines: Iterable[str]) -> list[str]:
    return [f"{name} {{", *(f"  {line}" for line in lines), "}"]


def setting_lines(settings: Iterable[Setting]) -> Iterator[str]:
    for setting in settings:
        yield from comment(setting.reason)
        yield setting.text


def listing(opening: str, names: Sequence[str], closing: str) -> list[str]:
    """A list of one or more names, on as many lines as it needs."""
    lines = [f"{opening} [{quoted(names[0])}"]
    for name in map(quoted, names[1:]):
        lines[-1] += ","
        if len(lines[-1]) + len(name) + 6 > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {name}"
    lines[-1] += f"]{closing}"
    return lines

"""Users' text in columns on a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with line breaks and control characters spelt as escapes."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows as lines, with their cells aligned in columns."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        return "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))

    return [line(row).rstrip() for row in cells]


def _width(text: str) -> int:
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)

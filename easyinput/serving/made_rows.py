"""Rows that come from no file."""

from __future__ import annotations

from collections.abc import Mapping

from easyinput.columns import Column, Text
from easyinput.decode.source import NamedSource, Raw, Records


class MadeRows(Records):
    @classmethod
    def of_cells(cls, cells: Mapping[str, bytes]) -> MadeRows:
        return cls(NamedSource({name: Raw(Column(Text.of([cell]))) for name, cell in cells.items()}), 1)

    def place(self, record: int) -> str:
        return "a row of empty cells"

    def content(self, record: int) -> bytes:
        return b""

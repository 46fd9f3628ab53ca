"""Rows that come from no file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from easyinput.columns import Column, Text
from easyinput.decode.source import NamedSource, Raw, Records


@dataclass
class MadeRows(Records):
    """Records that a message can only describe, since they have no file and line."""

    description: str = "a row of empty cells"

    @classmethod
    def of_cells(cls, cells: Mapping[str, bytes], description: str = description) -> MadeRows:
        source = NamedSource({name: Raw(Column(Text.of([cell]))) for name, cell in cells.items()})
        return cls(source, 1, description=description)

    def place(self, record: int) -> str:
        return self.description

    def content(self, record: int) -> bytes:
        return b""

"""What a file format hands to the decoders: raw values by field, with no rule applied yet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from easyinput.columns import Array, Column, Text

# Decoded bytes for each byte of a text cell, as in a list of short ids.
_GROWTH = 4


@dataclass(frozen=True)
class Raw:
    """One field, or a matrix of fields, in whatever type the file has."""

    column: Column
    missing: Array | None = None
    """Marks absent numbers, which hold 0. Absent text is "", and an absent list is empty."""
    joined: bool = False
    """Whether a list of one text may be a whole list joined by its separator."""
    has_cells: bool = False
    """Whether each item of a row's list is a cell of its own, as a list of keys gives them from a table."""


def decoded_bytes(raw: Raw) -> np.ndarray | int:
    """For each row, about what its text or its list decodes to."""
    values = raw.column.values
    if not raw.column.splits:
        return _GROWTH * values.lengths if isinstance(values, Text) else 0
    bounds = raw.column.splits[0]
    for inner in raw.column.splits[1:]:
        bounds = inner[bounds]
    text_bytes = np.append(0, np.cumsum(values.lengths))[bounds] if isinstance(values, Text) else 0
    return np.diff(8 * bounds + (_GROWTH if raw.joined else 1) * text_bytes)


class Dictionaries(NamedTuple):
    """Some fields as their distinct values."""

    entries: Source
    codes: Sequence[np.ndarray]
    """For each field, the row of `entries` that each row has."""


class Source(ABC):
    """The raw values of some rows, by field."""

    @abstractmethod
    def field(self, name: str) -> Raw: ...

    def matrix(self, names: Sequence[str]) -> Raw | None:
        """Several fields as `[rows, fields]`, if the source holds them in a form that makes this cheap."""
        return None

    def stored(self, name: str) -> Any:
        """The column as an Arrow array of the file's own type, if `field` changes it. Otherwise None."""
        return None

    def decimals(self, names: Sequence[str]) -> Text | None:
        """Integer fields as `[rows, fields]` of text, if the source has each distinct one only once.

        A missing one is "0".
        """
        return None

    def decimal_lists(self, name: str) -> Column | None:
        """As `decimals`, for a field of lists. No item is missing."""
        return None

    def dictionaries(self, names: Sequence[str]) -> Dictionaries | None:
        """For fields of numbers that the source holds so, with far fewer entries than rows."""
        return None

    def has_no_spaces(self, text: Array) -> bool:
        """Whether `text` is known to be parts of this source's cells, and those to hold no white space."""
        return False

    def faulty_rows(self, name: str) -> Array | None:
        """Marks the rows that were rejected on the way to a field, whose value then says nothing."""
        return None


class NamedSource(Source):
    """A source whose fields have all been read already."""

    def __init__(self, fields: Mapping[str, Raw]) -> None:
        self._fields = fields

    def field(self, name: str) -> Raw:
        return self._fields[name]


class ExtendedSource(Source):
    """A source with more fields. One that has the name of an existing field takes its place."""

    def __init__(self, base: Source, added: Mapping[str, Raw]) -> None:
        self._base = base
        self._added = added

    def field(self, name: str) -> Raw:
        return self._added[name] if name in self._added else self._base.field(name)

    def matrix(self, names: Sequence[str]) -> Raw | None:
        return self._base.matrix(names) if self._added.keys().isdisjoint(names) else None

    def stored(self, name: str) -> Any:
        return None if name in self._added else self._base.stored(name)

    def decimals(self, names: Sequence[str]) -> Text | None:
        return self._base.decimals(names) if self._added.keys().isdisjoint(names) else None

    def decimal_lists(self, name: str) -> Column | None:
        return None if name in self._added else self._base.decimal_lists(name)

    def dictionaries(self, names: Sequence[str]) -> Dictionaries | None:
        return self._base.dictionaries(names) if self._added.keys().isdisjoint(names) else None

    def has_no_spaces(self, text: Array) -> bool:
        return self._base.has_no_spaces(text)


@dataclass(frozen=True)
class BadRow:
    """Why a record gives no row. `record` is its index within its split."""

    record: int
    cause: str
    message: str
    rows: int = 1
    """How many rows are lost with it. That is more for a record that `unnest` cannot take apart."""


@dataclass(frozen=True)
class GraphFeed:
    """How the graph decoder gets a block: arrays to feed, and the stock ops that make a Source of them."""

    arrays: dict[Hashable, Column]
    to_source: Callable[[Any, dict[Hashable, Column]], Source]
    """Takes the graph backend and the arrays as tensors."""
    variant: Hashable = None
    """Blocks with equal variants and array types share one graph."""


class AbsentKeys(Protocol):
    """The fields that some record of the input must have, and for which a split has no value."""

    names: Sequence[str]

    def messages(self) -> dict[str, str]:
        """The error for each, should the whole input lack it. A key with an empty list is left out. Slow."""


@dataclass
class Records(ABC):
    """The records of one split of a file. Those that are well formed are the rows of `source`."""

    source: Source
    rows: int
    malformed: list[BadRow] = field(default_factory=list)
    record_of_row: Array | None = None
    """Each row's index among all records, where the two differ."""
    absent_keys: AbsentKeys | None = None
    lacking: Sequence[str] = ()
    """Those of the splitter's `optional_fields` that the split has no column for. `source` is not asked."""

    @property
    def record_count(self) -> int:
        """The number of all records, the malformed ones too."""
        return self.rows + len(self.malformed)

    @abstractmethod
    def place(self, record: int) -> str:
        """`path:line` or `path: record N`. May be slow: only errors need it."""

    @abstractmethod
    def content(self, record: int) -> bytes:
        """The record as the file has it, for the quarantine file."""

    def addresses(self) -> Array | None:
        """For each record, a number that is its own within its file, however the file was cut into splits."""
        return None

    def stored_record(self, record: int) -> int:
        """The same number for all the records that `unnest` has made of one."""
        return record

    def hint(self, record: int) -> str:
        """A likely cause of trouble that only the format can see."""
        return ""

    def graph_feed(self, names: Sequence[str]) -> GraphFeed:
        raws = {name: self.source.field(name) for name in names}
        arrays: dict[Hashable, Column] = {name: raw.column for name, raw in raws.items()}
        for name, raw in raws.items():
            # Numbers always get a mask. Otherwise each mix of columns with gaps would need its own graph.
            values = raw.column.values
            if not isinstance(values, Text):
                arrays[name,] = Column(np.zeros(values.shape, bool) if raw.missing is None else raw.missing)
        joined = {name: raw.joined for name, raw in raws.items()}

        def to_source(_: Any, fed: dict[Hashable, Column]) -> Source:
            missing = {name: fed[name,].values for name in names if (name,) in fed}
            return NamedSource({name: Raw(fed[name], missing.get(name), joined[name]) for name in names})

        return GraphFeed(arrays, to_source, tuple(joined.values()))


class RecordsInMemory(Records):
    """Rows that come from no file. Messages about any of them name `origin`."""

    def __init__(self, source: Source, rows: int, origin: str) -> None:
        super().__init__(source, rows)
        self._origin = origin

    def place(self, record: int) -> str:
        return self._origin

    def content(self, record: int) -> bytes:
        return b""

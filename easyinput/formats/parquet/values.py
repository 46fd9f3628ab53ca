"""The values of a column as its pages hold them: codes into a table, which is the dictionary or a page."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np

from easyinput import buffers
from easyinput.coded_text import ChunkedIntegers, CodedText, Dictionary, IntegerText
from easyinput.columns import Column, Text, concat_values, splits_of
from easyinput.decode.source import Raw
from easyinput.formats.parquet.pages import require
from easyinput.kernels import parquet as kernels
from easyinput.kernels.matrices import looked_up
from easyinput.kernels.spans import LENGTH_BITS


class NumberTable:
    """Some numbers, and after them a 0 that stands for null."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers = numbers

    @cached_property
    def decimals(self) -> Dictionary:
        """Integers as text. It keeps their ids, so that each is hashed once."""
        return Dictionary(IntegerText(self.numbers))


@dataclass(frozen=True)
class CodedNumbers:
    """Numbers as positions in a table."""

    table: NumberTable
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> CodedNumbers:
        return CodedNumbers(self.table, self.codes[rows])

    def decoded(self) -> np.ndarray:
        return looked_up([self.table.numbers], [self.codes])[:, 0]

    def is_null(self) -> np.ndarray:
        return self.codes == len(self.table.numbers) - 1

    def tolist(self) -> list[Any]:
        return np.where(self.is_null(), None, self.decoded()).tolist()  # type: ignore[call-overload]


@dataclass(frozen=True)
class Chunks:
    """The items of several pages. A writer whose dictionary is full goes on with plain ones."""

    parts: Sequence[CodedNumbers | np.ndarray]

    def __getitem__(self, items: slice) -> np.ndarray:
        starts = accumulate(map(len, self.parts), initial=0)
        placed = zip(self.parts, starts, strict=False)
        parts = [part[max(items.start - at, 0) : max(items.stop - at, 0)] for part, at in placed]
        return Chunks(parts).decoded()

    def decoded(self) -> np.ndarray:
        return concat_values([*map(_decoded, self.parts)])

    def tolist(self) -> list[Any]:
        return self.decoded().tolist()


@dataclass(frozen=True)
class Lists:
    """A list for each row. A null list is empty, and no item is null."""

    items: Text | CodedNumbers | Chunks | np.ndarray
    splits: np.ndarray

    def __len__(self) -> int:
        return len(self.splits) - 1

    def __getitem__(self, rows: slice) -> Lists:
        splits = self.splits[rows.start : rows.stop + 1]
        return Lists(self.items[splits[0] : splits[-1]], splits - splits[0])

    def column(self) -> Column:
        return Column(_decoded(self.items), (self.splits,))

    def tolist(self) -> list[list[Any]]:
        items = self.items.tolist()
        return [items[start:stop] for start, stop in pairwise(self.splits.tolist())]


def side_by_side(columns: Sequence[CodedNumbers]) -> Raw:
    """`[rows, columns]`, for columns of one type."""
    tables = [column.table.numbers for column in columns]
    missing = buffers.empty((len(columns[0]), len(columns)), bool)
    return Raw(Column(looked_up(tables, [column.codes for column in columns], missing)), missing)


class ValueType(Protocol):
    """How the pages of one type of column become values."""

    @property
    def width(self) -> int:
        """The bytes of a stored number. 0 for text."""

    def table(self, content: np.ndarray, count: int) -> Any:
        """`count` plainly stored values, and one more for null."""

    def table_over(self, content: np.ndarray, start: int, spans: np.ndarray, count: int) -> Any:
        """The same, where the numbers from `start` on, or the `spans` of the texts, have the one for null."""

    def coded(self, table: Any, codes: np.ndarray) -> Any: ...

    def plain(self, content: np.ndarray, count: int) -> Any:
        """`count` plainly stored values, as the items of lists."""

    def joined(self, parts: Sequence[Any]) -> Any: ...


class Texts:
    """Strings or bytes."""

    width = 0

    def table(self, content: np.ndarray, count: int) -> Dictionary:
        require(0 <= 4 * count <= len(content))
        spans = np.empty(count + 1, np.int64)
        spans[-1] = 0
        require(kernels.plain_spans(content, 0, spans[:-1]))
        return Dictionary(Text(content, spans))

    def table_over(self, content: np.ndarray, start: int, spans: np.ndarray, count: int) -> Dictionary:
        return Dictionary(Text(content, spans[: count + 1]))

    def coded(self, table: Dictionary, codes: np.ndarray) -> Text:
        return CodedText([table], [codes])

    def plain(self, content: np.ndarray, count: int) -> Text:
        return self.table(content, count).entries[:-1]

    def joined(self, parts: Sequence[Any]) -> Text:
        if all(isinstance(part, CodedText) and part.dictionaries == parts[0].dictionaries for part in parts):
            return CodedText(parts[0].dictionaries, [np.concatenate([part.codes[0] for part in parts])])
        # One buffer holds each table once, where copying the rows' texts would repeat the long ones.
        starts = splits_of(np.array([len(part.data) for part in parts]))
        spans = [part.spans + (start << LENGTH_BITS) for part, start in zip(parts, starts, strict=False)]
        return Text(concat_values([part.data for part in parts]), concat_values(spans))


@dataclass(frozen=True)
class Numbers:
    """Numbers of 32 or 64 bits. Integers become int64."""

    stored: np.dtype

    @property
    def width(self) -> int:
        return self.stored.itemsize

    @cached_property
    def _dtype(self) -> np.dtype:
        return np.dtype(np.int64) if self.stored.kind == "i" else self.stored

    def table(self, content: np.ndarray, count: int) -> NumberTable:
        numbers = np.empty(max(count, 0) + 1, self._dtype)
        numbers[:-1] = self._view(content, count)
        numbers[-1] = 0
        return NumberTable(numbers)

    def table_over(self, content: np.ndarray, start: int, spans: np.ndarray, count: int) -> NumberTable:
        numbers = np.frombuffer(content, self.stored, count + 1, start)
        return NumberTable(numbers.astype(self._dtype, copy=False))

    def coded(self, table: NumberTable, codes: np.ndarray) -> CodedNumbers:
        return CodedNumbers(table, codes)

    def plain(self, content: np.ndarray, count: int) -> np.ndarray:
        stored = self._view(content, count)
        # The levels before them mostly leave the numbers of a version 1 page unaligned.
        if stored.flags.aligned and stored.flags.writeable and stored.dtype == self._dtype:
            return stored
        numbers = buffers.empty(count, self._dtype)
        numbers[:] = stored
        return numbers

    def joined(self, parts: Sequence[Any]) -> CodedNumbers | Chunks:
        if any(isinstance(part, np.ndarray) for part in parts):
            return Chunks(parts)
        if all(part.table is parts[0].table for part in parts):
            return CodedNumbers(parts[0].table, np.concatenate([part.codes for part in parts]))
        numbers = np.concatenate([*map(_decoded, parts), np.zeros(1, self._dtype)])
        codes = np.arange(len(numbers) - 1, dtype=np.uint32)
        codes[np.concatenate([part.is_null() for part in parts])] = len(codes)
        return CodedNumbers(NumberTable(numbers), codes)

    def _view(self, content: np.ndarray, count: int) -> np.ndarray:
        require(0 <= count * self.stored.itemsize <= len(content))
        return np.frombuffer(content, self.stored, count)


def as_decimals(items: Any) -> Text | None:
    """The items of lists as text, if they are integers."""
    if isinstance(items, CodedNumbers) and items.table.numbers.dtype == np.int64:
        return CodedText([items.table.decimals], [items.codes])
    if isinstance(items, np.ndarray) and items.dtype == np.int64:
        return IntegerText(items)
    if isinstance(items, Chunks):
        chunks = [text for text in map(as_decimals, items.parts) if text is not None]
        return ChunkedIntegers(chunks, items.decoded) if chunks else None
    return None


def _decoded(values: Text | CodedNumbers | Chunks | np.ndarray) -> Text | np.ndarray:
    return values.decoded() if isinstance(values, CodedNumbers | Chunks) else values

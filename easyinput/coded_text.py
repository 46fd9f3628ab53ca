"""Texts that are held as something cheaper: as integers, or as positions in a dictionary."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from easyinput import buffers
from easyinput.columns import Text, concat_values, take_values
from easyinput.kernels import decimals
from easyinput.kernels.matrices import looked_up
from easyinput.lazy import lazy_property


class IntegerText(Text):
    """Integers in decimal. Hashing needs no text, so that is written only if something else asks for it."""

    def __init__(self, integers: np.ndarray) -> None:
        self.integers = integers

    @lazy_property
    def _written(self) -> Text:
        data = buffers.empty(decimals.SPARE_BYTES + decimals.INTEGER_BYTES * self.integers.size, np.uint8)
        spans = buffers.empty(self.integers.shape, np.int64)
        decimals.format_integers(self.integers.ravel(), data, spans.ravel())
        return Text(data, spans)

    @property
    def data(self) -> np.ndarray:  # type: ignore[override]
        return self._written.data

    @property
    def spans(self) -> np.ndarray:  # type: ignore[override]
        return self._written.spans

    @property
    def shape(self) -> tuple[int, ...]:
        return self.integers.shape

    def __len__(self) -> int:
        return len(self.integers)

    def __getitem__(self, index: Any) -> Text:
        return IntegerText(self.integers[index])

    def reshape(self, shape: Sequence[int]) -> Text:
        return IntegerText(self.integers.reshape(shape))

    def taken(self, rows: np.ndarray) -> Text:
        return IntegerText(take_values(self.integers, rows))


class ChunkedIntegers(IntegerText):
    """Integers in chunks that are each held in their own way, and are hashed without being joined."""

    def __init__(self, chunks: Sequence[Text], join: Callable[[], np.ndarray]) -> None:
        self.chunks = chunks
        self._join = join

    @lazy_property
    def integers(self) -> np.ndarray:  # type: ignore[override]
        return self._join()

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self),)

    def __len__(self) -> int:
        return sum(map(len, self.chunks))


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The distinct texts of a dictionary-encoded column."""

    entries: Text
    ids: dict[Hashable, np.ndarray] = field(default_factory=dict)
    """The entries' ids under each way of encoding them that has been asked for."""


class CodedText(Text):
    """Texts as positions in a dictionary, so that each distinct one is hashed once.

    A matrix has codes and a dictionary for each column. Whatever knows nothing of codes sees an ordinary
    Text.
    """

    def __init__(
        self, dictionaries: Sequence[Dictionary], codes: Sequence[np.ndarray], is_matrix: bool = False
    ) -> None:
        self.dictionaries = dictionaries
        self.codes = codes
        self._is_matrix = is_matrix

    @lazy_property
    def _entries(self) -> list[Text]:
        return Text.sharing_a_buffer([dictionary.entries for dictionary in self.dictionaries])

    @lazy_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        return self._entries[0].data

    @lazy_property
    def spans(self) -> np.ndarray:  # type: ignore[override]
        return self.decoded([entries.spans for entries in self._entries])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), len(self.codes)) if self._is_matrix else (len(self),)

    @property
    def longest(self) -> int:  # type: ignore[override]
        return max(dictionary.entries.longest for dictionary in self.dictionaries)

    def __len__(self) -> int:
        return len(self.codes[0])

    def __getitem__(self, index: Any) -> Text:
        if isinstance(index, slice):
            return CodedText(self.dictionaries, [codes[index] for codes in self.codes], self._is_matrix)
        return super().__getitem__(index)

    def reshape(self, shape: Sequence[int]) -> Text:
        is_one_column = len(self.codes) == 1 and list(shape) == [-1]
        return CodedText(self.dictionaries, self.codes) if is_one_column else super().reshape(shape)

    @classmethod
    def side_by_side(cls, texts: Sequence[Text]) -> Text:
        coded = [text for text in texts if isinstance(text, CodedText)]
        if len(coded) < len(texts):
            return Text.side_by_side(texts)
        return cls([text.dictionaries[0] for text in coded], [text.codes[0] for text in coded], True)

    def taken(self, rows: np.ndarray) -> Text:
        if rows.ndim != 1:
            return super().taken(rows)
        return CodedText(self.dictionaries, [codes.take(rows) for codes in self.codes], self._is_matrix)

    def encoded(self, ways: Sequence[tuple[Any, ...]], encode: Callable[..., np.ndarray]) -> np.ndarray:
        """The id of each text. The columns cycle through `ways`, the further arguments of `encode`."""
        pairs = list(zip(self.dictionaries, itertools.cycle(ways)))
        lacking: dict[tuple[Any, ...], list[Dictionary]] = {}
        for dictionary, way in pairs:
            if way not in dictionary.ids:
                lacking.setdefault(way, []).append(dictionary)
        for way, dictionaries in lacking.items():
            _encode_together(dictionaries, way, encode)
        return self.decoded([dictionary.ids[way] for dictionary, way in pairs])

    def decoded(self, tables: Sequence[np.ndarray]) -> np.ndarray:
        """What each dictionary's table holds for each text."""
        return looked_up(tables, self.codes).reshape(self.shape)


def _encode_together(
    dictionaries: Sequence[Dictionary], way: tuple[Any, ...], encode: Callable[..., np.ndarray]
) -> None:
    """Integers, or the texts of one buffer, take one call: a wide table has hundreds of dictionaries."""
    groups: dict[int, list[Dictionary]] = {}
    for dictionary in dictionaries:
        entries = dictionary.entries
        groups.setdefault(0 if isinstance(entries, IntegerText) else id(entries.data), []).append(dictionary)
    for group in groups.values():
        ids = encode(_joined([dictionary.entries for dictionary in group]), *way)
        start = 0
        for dictionary in group:
            stop = start + len(dictionary.entries)
            dictionary.ids[way] = ids[start:stop]
            start = stop


def _joined(texts: Sequence[Any]) -> Text:
    if len(texts) == 1:
        return texts[0]
    if isinstance(texts[0], IntegerText):
        return IntegerText(concat_values([text.integers for text in texts]))
    return concat_values(texts)

"""The operations on text that run either by themselves, or as instructions of a program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from easyinput import buffers
from easyinput.coded_text import IntegerText
from easyinput.columns import NARROW_ID, Text, are_adjacent, byte_array, take_columns
from easyinput.decode import splitting
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES
from easyinput.kernels import brackets, numbers, programs
from easyinput.kernels.hash_buckets import hash_buckets, integer_buckets
from easyinput.kernels.remainders import divisors_of
from easyinput.kernels.text import cut_at_last
from easyinput.kernels.tiles import ROOM

Shape = tuple[int, ...]


class Instruction(ABC):
    """It gives `text_count` texts, and then an array of each of its `dtypes`."""

    text_count: ClassVar[int] = 0

    @abstractmethod
    def __call__(self, text: Text) -> tuple[Any, ...]: ...

    @property
    @abstractmethod
    def code(self) -> int: ...

    def constants(self) -> np.ndarray:
        return np.empty(0)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return ()

    def shaped(self, output: np.ndarray, shape: Shape, count: int) -> np.ndarray:
        """What a program has put into an output, for `count` texts of that shape."""
        return output[:count].reshape(shape)

    def text_shape(self, arrays: list[np.ndarray], shape: Shape) -> Shape:
        return shape


@dataclass(frozen=True)
class TakeColumns(Instruction):
    """Of the cells of a split."""

    columns: tuple[int, ...]
    text_count = 1

    def __call__(self, text: Text) -> tuple[Text]:
        return (Text(text.data, take_columns(text.spans, self.columns)),)

    @property
    def code(self) -> int:
        return programs.ADJACENT_COLUMNS if are_adjacent(self.columns) else programs.COLUMNS

    def constants(self) -> np.ndarray:
        return np.array(self.columns, np.uint64)

    def text_shape(self, arrays: list[np.ndarray], shape: Shape) -> Shape:
        return shape[0], len(self.columns)


@dataclass(frozen=True)
class Split(Instruction):
    """The items and the row splits, for a separator of one byte."""

    separator: int
    keep_empty: bool
    text_count = 1
    code = programs.SPLIT

    def __call__(self, text: Text) -> tuple[Text, np.ndarray]:
        lists = splitting.split(text, np.array([self.separator], np.uint8), self.keep_empty)
        return lists.values, lists.splits[0]

    def constants(self) -> np.ndarray:
        return np.array([self.separator, self.keep_empty], np.int64)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return (np.int64,)

    def shaped(self, output: np.ndarray, shape: Shape, count: int) -> np.ndarray:
        return output[: count + 1]

    def text_shape(self, arrays: list[np.ndarray], shape: Shape) -> Shape:
        return (int(arrays[0][-1]),)


@dataclass(frozen=True)
class CutAtLast(Instruction):
    """As `Backend.cut_at_last`."""

    separator: bytes
    text_count = 2
    code = programs.CUT

    def __call__(self, text: Text) -> tuple[Text, Text]:
        before, after = buffers.empty((2, *text.shape), np.int64)
        cut_at_last(text.data, text.grid, self.constants(), ROOM.rows, before.ravel(), after.ravel())
        return Text(text.data, before), Text(text.data, after)

    def constants(self) -> np.ndarray:
        return byte_array(self.separator)


@dataclass(frozen=True)
class Spans(Instruction):
    """For any other use of a text."""

    code = programs.SPANS

    def __call__(self, text: Text) -> tuple[np.ndarray]:
        return (text.spans,)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return (np.int64,)


@dataclass(frozen=True)
class MarkOpening(Instruction):
    """Marks the texts that start with a bracket."""

    code = programs.OPENING

    def __call__(self, text: Text) -> tuple[np.ndarray]:
        marks = np.empty(text.shape, bool)
        brackets.mark_opening(text.data, text.flat, marks.ravel())
        return (marks,)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return (bool,)


@dataclass(frozen=True)
class Hash(Instruction):
    """As `Backend.hash`."""

    sizes: tuple[int, ...]
    dtype: type[np.integer]

    def __call__(self, text: Text) -> tuple[np.ndarray]:
        ids = buffers.empty(text.shape, self.dtype)
        if isinstance(text, IntegerText):
            return (integer_buckets(text.integers, self.sizes, ids),)
        return (hash_buckets(text.data, text.grid, self.sizes, ids),)

    @property
    def code(self) -> int:
        return programs.NARROW_HASH if self.dtype is NARROW_ID else programs.HASH

    def constants(self) -> np.ndarray:
        return divisors_of(self.sizes)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return (self.dtype,)


@dataclass(frozen=True)
class Parse(Instruction):
    """The numbers, as int64 or float64, and their states."""

    dtype: str
    flags: int

    def __call__(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        values, states = (buffers.empty(text.shape, dtype) for dtype in self.dtypes())
        given = text.data, text.grid, self.flags
        room = ROOM.rows, np.empty(numbers.SCRATCH_BYTES, np.uint8), values.ravel(), states.ravel()
        if self.code == programs.FLOATS:
            numbers.parse_floats(*given, FLOAT_LIMITS[self.dtype], *room)
        else:
            numbers.parse_integers(*given, *INTEGER_RANGES[self.dtype], *room)
        return values, states

    @property
    def code(self) -> int:
        return programs.FLOATS if self.dtype in FLOAT_LIMITS else programs.INTEGERS

    def constants(self) -> np.ndarray:
        if self.code == programs.FLOATS:
            return np.array([self.flags, FLOAT_LIMITS[self.dtype]], np.float64)
        return np.array([self.flags, *INTEGER_RANGES[self.dtype]], np.int64)

    def dtypes(self) -> tuple[DTypeLike, ...]:
        return np.float64 if self.code == programs.FLOATS else np.int64, np.uint8

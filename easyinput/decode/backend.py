"""The operations that features are written in. The compiled and the graph decoder each implement them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from easyinput.columns import Array, Column
from easyinput.decode.entries import Entries
from easyinput.decode.integer_index import IntegerIndex
from easyinput.decode.problems import Problem
from easyinput.decode.vocabulary import Vocabulary

# The least magnitude that rounds to infinity.
FLOAT_LIMITS = {"float16": 65520.0, "float32": float(2**128 - 2**103), "float64": np.inf}
INTEGER_RANGES = {"bool": (0, 1), "int32": (-(2**31), 2**31 - 1), "int64": (-(2**63), 2**63 - 1)}
CROSS_SEED = 0xDECAFCAFFE


@dataclass(frozen=True)
class Parsed:
    """Numbers read from text. A missing or bad one is 0."""

    values: Array
    missing: Array
    bad: Array


class Backend(ABC):
    """The operations on columns that run both in NumPy and in a TensorFlow graph.

    Types go by their NumPy names, and "string". Arrays also have Python's operators and slicing.
    """

    @abstractmethod
    def reject(
        self, mask: Array, problem: Problem, shown: Callable[[], Array], splits: Sequence[Array] = ()
    ) -> None:
        """Report the rows that `mask` marks. `shown` gives values of the mask's shape, for the message."""

    @abstractmethod
    def dtype(self, values: Array) -> str: ...

    @abstractmethod
    def constant(self, values: Sequence[Any], dtype: str) -> Array: ...

    @abstractmethod
    def length(self, values: Array) -> Array:
        """The size of the first dimension."""

    @abstractmethod
    def zeros(self, like: Array, dtype: str) -> Array: ...

    @abstractmethod
    def reshape(self, values: Array, shape: Sequence[int]) -> Array: ...

    @abstractmethod
    def cast(self, values: Array, dtype: str) -> Array: ...

    @abstractmethod
    def where(self, mask: Array, chosen: Array, other: Array) -> Array: ...

    @abstractmethod
    def equal(self, left: Array, right: Array) -> Array:
        """Marks where two arrays of numbers are equal. It does not take text."""

    @abstractmethod
    def floor(self, values: Array) -> Array: ...

    @abstractmethod
    def math(self, name: str, *args: Array) -> Array:
        """The elementwise `tf.math` function of that name, one of those in `elementwise.FUNCTIONS`."""

    @abstractmethod
    def to_float32(self, numbers: Array) -> Array:
        """Rounded, with subnormal numbers as 0: some of TensorFlow's threads would take them for 0 anyway."""

    @abstractmethod
    def bucketize(self, numbers: Array, boundaries: np.ndarray) -> Array:
        """How many boundaries lie at or below each float32. They have a row for each column, or one row."""

    @abstractmethod
    def combine(self, vectors: Column, combiner: str) -> Array:
        """The "sum", "mean", "min" or "max" of each row's vectors. A row without any is undefined."""

    @abstractmethod
    def arange(self, count: Array) -> Array: ...

    @abstractmethod
    def take(self, values: Array, index: Array) -> Array: ...

    @abstractmethod
    def concat(self, parts: Sequence[Array], axis: int = 0) -> Array: ...

    @abstractmethod
    def stack(self, parts: Sequence[Array]) -> Array:
        """Vectors as the columns of a matrix."""

    @abstractmethod
    def nonzero(self, mask: Array) -> Array: ...

    @abstractmethod
    def splits_of(self, lengths: Array) -> Array: ...

    @abstractmethod
    def row_ids(self, splits: Array) -> Array: ...

    @abstractmethod
    def ranges(self, starts: Array, lengths: Array) -> Column: ...

    @abstractmethod
    def to_dense(self, lists: Column, width: int) -> Array:
        """Each innermost list of numbers, cut or padded with zeros to `width`."""

    @abstractmethod
    def pad(self, lists: Column, lengths: Sequence[int]) -> Any:
        """A dense tensor, in which the lists of each level are filled up to its length. All must fit."""

    @abstractmethod
    def largest(self, counts: Array) -> Array:
        """The largest of some numbers from 0 up, as a vector of one."""

    @abstractmethod
    def text_length(self, text: Array) -> Array: ...

    @abstractmethod
    def strip(self, text: Array) -> Array:
        """Without white space at either end. The result may be `text` itself, if it has none."""

    @abstractmethod
    def split(self, text: Array, separator: str, keep_empty: bool) -> Column:
        """An empty text has no items, even with `keep_empty`."""

    @abstractmethod
    def unbracket(self, text: Array) -> tuple[Column, Array]:
        """The items of printed lists, and which texts are none. A blank text has none; a null is ""."""

    @abstractmethod
    def is_plainly_a_list(self, text: Array) -> Array:
        """Marks the texts that `brackets.PLAINLY_A_LIST` matches."""

    @abstractmethod
    def cut_at_last(self, text: Array, separator: str) -> tuple[Array, Array]:
        """What comes before and after the last separator; with none, the text and ""."""

    @abstractmethod
    def drop_prefixes(self, text: Array, prefixes: Array) -> tuple[Array, Array]:
        """The rest of each text, and whether it began with its prefix."""

    @abstractmethod
    def find_values(self, pairs: Column, keys: Array, separator: str) -> tuple[Column, Array]:
        """The rests of each row's pairs that start with its key and the separator, which either may hold.

        Also marks the pairs that have no separator at all.
        """

    @abstractmethod
    def join(self, parts: Sequence[Array | str]) -> Array: ...

    @abstractmethod
    def parse(self, text: Array, dtype: str, flags: int) -> Parsed:
        """Text as numbers of `dtype`. The flags are those of `kernels.numbers`."""

    @abstractmethod
    def parse_time(self, text: Array) -> Parsed:
        """ISO 8601 dates and times as int64 seconds since 1970."""

    @abstractmethod
    def nanoseconds(self, text: Array) -> Array:
        """The nine digits after each text's first point or comma, as int64. 0 if an exponent follows."""

    @abstractmethod
    def format(self, numbers: Array, precision: int = -1) -> Array:
        """Integers in decimal, or floats with `precision` decimals."""

    @abstractmethod
    def hash(self, text: Array, sizes: Sequence[int]) -> Array:
        """Each text's bucket. `sizes` holds one bucket count, or one for each column of a matrix."""

    @abstractmethod
    def cross(self, parts: Sequence[Array], size: int) -> Array: ...

    @abstractmethod
    def look_up(self, text: Array, vocabulary: Vocabulary) -> Array:
        """Each text's position, or the vocabulary's `unknown_id`."""

    def look_up_columns(self, text: Array, vocabularies: Sequence[Vocabulary]) -> Array:
        """As `look_up`, for a matrix with a vocabulary for each column."""
        return self.stack([self.look_up(text[:, at], each) for at, each in enumerate(vocabularies)])

    @abstractmethod
    def find(self, integers: Array, index: IntegerIndex) -> Array:
        """For a vector of int64, each one's position among the index's keys, or their number."""

    @abstractmethod
    def held(self, numbers: np.ndarray) -> Array:
        """An array that may be large and never changes. A graph holds it once."""

    @abstractmethod
    def take_entries(self, entries: Entries, index: Array) -> dict[Hashable, Column]:
        """Those rows of each of a table's columns."""

    @abstractmethod
    def unstack(self, matrix: Array, count: int) -> list[Array]:
        """The columns of a matrix."""

    @abstractmethod
    def to_tensor(self, column: Column, sparse: bool = False) -> Any:
        """A column as a batch holds it: dense, or with lists ragged or sparse."""

    @abstractmethod
    def to_column(self, tensor: Any) -> Column:
        """The inverse of `to_tensor`, but a sparse tensor gives one flat list for each row."""

    @abstractmethod
    def sparse_matrix(self, indices: Array, values: Array, rows: Array, width: int) -> Any: ...

    @abstractmethod
    def raise_rejections(self, columns: Mapping[Hashable, Column]) -> dict[Hashable, Column]:
        """The same columns, unless `reject` has marked a row. For callers that cannot drop single rows."""

    def rounded_math(self, name: str, values: Array) -> Array:
        """`math` from float32 to float32. By way of float64, so that both backends give the same bits."""
        return self.to_float32(self.math(name, self.cast(values, "float64")))

    def is_empty(self, text: Array) -> Array:
        return self.text_length(text) < 1

    def is_outside(self, ids: Array, counts: Array) -> Array:
        """Marks the int64 ids that are negative, or not below their column's count."""
        return (ids < 0) | (ids >= counts)

    def if_inside(self, ids: Array, count: int) -> Array | None:
        """The int64 ids as a block holds them, if all are known to be from 0 to below `count`."""
        return None

    def is_nan(self, numbers: Array) -> Array:
        return ~self.equal(numbers, numbers)

    def zero(self, dtype: str) -> Array:
        """One 0, false or ""."""
        return self.constant([b"" if dtype == "string" else 0], dtype)

    def zeroed(self, values: Array, mask: Array) -> Array:
        return self.where(mask, self.zero(self.dtype(values)), values)

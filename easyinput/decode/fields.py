"""The rules of fields (types, defaults, null spellings, trimming), for every format and for serving."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import string
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from easyinput.columns import Text
from easyinput.config.formulas import Formula, as_if_stored, stored_behind
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.join import Join
from easyinput.decode.vocabulary import Vocabulary


class Origin(enum.Enum):
    """Where a field's values come from. Features are fused only with those of the same origin."""

    ROW = enum.auto()
    CANDIDATE = enum.auto()
    """The item, which a sampler may replace with one that it draws."""


@dataclass(frozen=True)
class TextOptions:
    """How a joined table writes its cells, which may differ from how the rows do."""

    trim_spaces: bool
    decimal_comma: bool


@dataclass(frozen=True)
class Field:
    """A named, typed value of each row, as `input_fields` declares it."""

    name: str
    dtype: str
    default: bytes | int | float | None = None
    width: int = 1
    size: int = 0
    """Its values are ids below this, if a feature spec says so."""
    is_time: bool = False
    """Its text is dates, which stand for their seconds since 1970."""
    origin: Origin = Origin.ROW
    null_values: tuple[str, ...] = ()
    """The texts that mean no value in this field alone."""
    bracketed: bool | None = None
    """Whether its cells are printed lists. If that is not stated, a list feature rejects such a cell."""
    allow_absent: bool = False
    """Whether a file may lack its column."""
    pair_separator: str = ""
    """If a feature takes it as a map, what stands between a key and its value in a text."""
    keeps_lone_gap: bool = False
    """Whether a native list of one missing item is one step, which a parallel history has too."""
    of_table: TextOptions | None = None
    """Set for a joined field. The rows' options for text, `null_values` too, do not apply to it."""
    keeps_fraction: bool = False
    """Whether it is the time of a join, which compares its fraction too. All else gets an integer floored."""

    def cell_of(self, item: bytes) -> bytes:
        """A cell that holds one bare item."""
        return b"[%s]" % item if self.bracketed else item

    has_cardinality: bool = False
    """Its values are ids, even if their `size` is yet to be counted."""

    @property
    def expression_type(self) -> str:
        if self.is_time or self.dtype in INTEGER_RANGES:
            return "int64"
        return "string" if self.dtype == "string" else "float64"

    @property
    def default_text(self) -> bytes:
        if self.default is None or isinstance(self.default, bytes):
            return self.default or b""
        return repr(self.default + 0).encode()


@dataclass(frozen=True)
class FieldRules:
    """All fields, and the options that apply to the cells of each."""

    fields: Mapping[str, Field]
    trim_spaces: bool = False
    decimal_comma: bool = False
    null_values: tuple[str, ...] = ()
    allow_rounded_ids: bool = False
    allow_bad_weights: bool = False
    derived: Mapping[str, Formula] = dataclasses.field(default_factory=dict)
    """How the derived ones among `fields` are computed. Each comes after those that it reads."""
    joined: Mapping[str, Join] = dataclasses.field(default_factory=dict)
    """The join behind each of the joined ones."""

    @functools.cached_property
    def stored(self) -> Mapping[str, Field]:
        """The fields that files and requests hold."""
        made = self.derived.keys() | self.joined.keys()
        return {name: field for name, field in self.fields.items() if name not in made}

    @property
    def joins(self) -> list[Join]:
        return list(dict.fromkeys(self.joined.values()))

    def read_for(self, names: Iterable[str]) -> tuple[str, ...]:
        """The stored or joined fields whose values make those fields."""
        return stored_behind(names, self.derived)

    def behind(self, names: Iterable[str]) -> tuple[str, ...]:
        """The stored fields that it takes to have those fields. Behind a joined one is its key."""
        read = self.read_for(names)
        if not self.joined:
            return read
        found = (self.behind(self.joined[name].inputs) if name in self.joined else (name,) for name in read)
        return tuple(dict.fromkeys(name for each in found for name in each))

    def joins_behind(self, names: Iterable[str]) -> list[Join]:
        """The joins that it takes to have those fields, each after those that give its key."""
        read = self.read_for(names) if self.joined else ()
        last = dict.fromkeys(self.joined[name] for name in read if name in self.joined)
        return list(dict.fromkeys(each for join in last for each in (*self.joins_behind(join.inputs), join)))

    def supplying(self, names: Collection[str]) -> FieldRules:
        """The rules for rows that hold those fields ready made, even derived or joined ones."""
        joined = {name: join for name, join in self.joined.items() if name not in names}
        return dataclasses.replace(self, derived=as_if_stored(names, self.derived), joined=joined)

    def with_field(self, field: Field) -> FieldRules:
        """The rules for reading just that field, in another way than it is declared."""
        return dataclasses.replace(self, fields={**self.fields, field.name: field})

    def keeping_fractions(self, times: Iterable[str]) -> FieldRules:
        """The rules by which joins can compare those fields. Floats and dates keep theirs anyway."""
        fields = [self.fields[name] for name in times]
        kept = {
            field.name: dataclasses.replace(field, keeps_fraction=True)
            for field in fields
            if field.dtype.startswith("int") or field.expression_type == "string"
        }
        return dataclasses.replace(self, fields={**self.fields, **kept})

    def derived_from(self, stored: Collection[str]) -> list[str]:
        """The derived and joined fields that one of those is behind."""
        return [
            name
            for name in (*self.derived, *self.joined)
            if any(each in stored for each in self.behind([name]))
        ]

    def nulls_of(self, name: str) -> tuple[str, ...]:
        if name in self.derived:
            return ()
        field = self.fields[name]
        nulls = field.null_values if field.of_table else self.null_values + field.null_values
        trims = (field.of_table or self).trim_spaces
        return tuple(text.strip(string.whitespace) for text in nulls) if trims else nulls

    def as_cells(self, words: Sequence[bytes]) -> list[bytes]:
        """Words that cells are compared with, trimmed as those are. Two words never become the same."""
        if not self.trim_spaces:
            return list(words)
        taken = set(words)
        cells = []
        for word in words:
            cells.append(word if word.strip() in taken else word.strip())
            taken.add(word.strip())
        return cells

    def matching_cells(self, vocabulary: Vocabulary) -> Vocabulary:
        """The vocabulary with its words `as_cells`. Each keeps its id."""
        words = vocabulary.words
        if not self.trim_spaces or CompiledBackend().strip(words) is words:
            return vocabulary
        return Vocabulary(Text.of(self.as_cells(words.tolist())), vocabulary.unknown_position)

    def null_numbers(self, name: str, dtype: str) -> list[float]:
        """The field's `null_values` that a typed column or placeholder can hold."""
        found: list[Decimal] = []
        has_comma = (self.fields[name].of_table or self).decimal_comma
        for text in self.nulls_of(name):
            with contextlib.suppress(InvalidOperation):
                found.append(Decimal(text.replace(",", ".") if has_comma else text))
        found = [number for number in found if not number.is_nan()]
        if dtype in FLOAT_LIMITS:
            return [float(n) for n in found if n.is_infinite() or abs(float(n)) < FLOAT_LIMITS[dtype]]
        low, high = INTEGER_RANGES[dtype]
        return [int(number) for number in found if low <= number <= high and number == int(number)]


@functools.cache
def null_texts(nulls: tuple[str, ...]) -> Vocabulary:
    return Vocabulary(Text.of([text.encode() for text in dict.fromkeys(nulls)]))

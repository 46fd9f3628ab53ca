"""The rules of fields (types, defaults, null spellings, trimming), for every format and for serving."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import functools
import string
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from easyinput.columns import Array, Column, Text
from easyinput.config.formulas import Formula, as_if_stored, stored_behind
from easyinput.decode import problems, ragged
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES, Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.convert import Site, reject_rounded, to_numbers, to_seconds, to_text
from easyinput.decode.fractions import split_fractions
from easyinput.decode.join import Join
from easyinput.decode.source import Raw, Source
from easyinput.decode.vocabulary import Vocabulary
from easyinput.kernels.numbers import DECIMAL_COMMA, NULL_WORDS, REFUSE_GROUPING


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
    """Whether it is an integer time of a join, which compares its fraction too. All else gets it floored."""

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
        """The rules by which joins can compare those fields. Only an integer would lose its fraction."""
        integers = [name for name in times if self.fields[name].dtype.startswith("int")]
        kept = {name: dataclasses.replace(self.fields[name], keeps_fraction=True) for name in integers}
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


class FieldReader:
    """Reads the fields of one block. `dtype` is the type that the caller wants; None is the field's own."""

    def __init__(self, ops: Backend, source: Source, rules: FieldRules) -> None:
        self.ops = ops
        self.source = source
        self.rules = rules
        self._is_exact = False
        self._text: FieldRules | TextOptions = rules

    def for_ids(self) -> FieldReader:
        """The same reader, but one that rejects the numbers which a float may have rounded."""
        reader = copy.copy(self)
        reader._is_exact = not self.rules.allow_rounded_ids
        return reader

    def for_field(self, name: str) -> FieldReader:
        """The same reader, but one that trims as that field's own file asks."""
        if not (options := self.rules.fields[name].of_table):
            return self
        reader = copy.copy(self)
        reader._text = options
        return reader

    def scalar(
        self, name: str, dtype: str | None = None, precision: int = -1, is_label: bool = False
    ) -> Array:
        return self.ops.reshape(self.scalars([name], dtype, precision, is_label), [-1])

    def scalars(
        self, names: Sequence[str], dtype: str | None = None, precision: int = -1, is_label: bool = False
    ) -> Array:
        """`[rows, fields]`, for fields of one declared type."""
        return self.scalars_and_gaps(names, dtype, precision, is_label)[0]

    def scalars_and_gaps(
        self, names: Sequence[str], dtype: str | None = None, precision: int = -1, is_label: bool = False
    ) -> tuple[Array, Array | None]:
        """As `scalars`, and for numbers a mask of those that are missing and have no default."""
        if dtype == "string" and not is_label and all(map(self._is_plain_integer, names)):
            decimals = self.source.decimals(names)
            if decimals is not None:
                return decimals, None
        fields = [self.rules.fields[name] for name in names]
        raw = self.source.matrix(names) or self._stacked(names)
        kinds = {(field.is_time, field.keeps_fraction, field.null_values) for field in fields}
        if raw is None or len(kinds) > 1:
            parts = [self.scalars_and_gaps([name], dtype, precision, is_label) for name in names]
            masks = [gaps for _, gaps in parts if gaps is not None]
            joined = self.ops.concat([values for values, _ in parts], axis=1)
            return joined, self.ops.concat(masks, axis=1) if len(masks) == len(parts) else None
        ops = self.ops
        site = Site(tuple(names), is_exact=self._is_exact)
        is_time = fields[0].is_time
        declared = fields[0].dtype
        values = raw.column.values
        dtype = dtype or declared
        if (is_time or declared == dtype == "string") and ops.dtype(values) != "string":
            values = to_text(ops, values, raw.missing, site)
        # Numbers are parsed with any spaces around them.
        if ops.dtype(values) == "string" and (declared == "string" or self.rules.nulls_of(names[0])):
            values = self.clean(values, names[0])
        if declared == "string" == ops.dtype(values):
            values = self._with_default_text(values, fields)
            if is_label:
                ops.reject(ops.is_empty(values), problems.missing_label(names), lambda: values)
            if dtype == "string":
                return values, None
            if is_time:
                return to_seconds(ops, values, dtype, site), ops.is_empty(values)
            return to_numbers(ops, values, dtype, site, self._flags(names[0]))
        numbers, missing = self._cell_numbers(values, raw.missing, site, declared, dtype)
        if is_label and fields[0].default is None:
            ops.reject(missing, problems.missing_label(names), lambda: numbers)
        if any(field.default for field in fields):
            numbers = ops.where(missing, self._default_numbers(fields, missing, site, dtype), numbers)
        lacks_default = [not field.default_text for field in fields]
        if not all(lacks_default):
            missing = missing & ops.constant(lacks_default, "bool")
        return self._as_wanted(numbers, site, dtype, precision), missing

    def floored(self, name: str) -> tuple[Raw, Array]:
        """The one value of each row of an integer field without its fraction, and that in nanoseconds."""
        raw = self.source.field(name)
        while raw.column.splits:
            raw = self.only_items(raw.column, name)
        values, nanoseconds = split_fractions(self.ops, raw.column.values, self._flags(name))
        return Raw(Column(values), raw.missing), nanoseconds

    def decimal_lists(self, name: str) -> Column | None:
        """A field's lists of integers as text, if the source can give them so with no rule left to apply."""
        return self.source.decimal_lists(name) if self._is_plain_integer(name) else None

    def items(self, lists: Column, name: str, dtype: str | None = None, precision: int = -1) -> Column:
        """The items of a field's lists. An empty one is "" or 0: defaults are for whole cells."""
        return self.items_and_gaps(lists, name, dtype, precision)[0]

    def items_and_gaps(
        self, lists: Column, name: str, dtype: str | None = None, precision: int = -1
    ) -> tuple[Column, Array | None]:
        """As `items`, and for numbers a mask of the empty ones."""
        ops = self.ops
        site = Site((name,), lists.splits, self._is_exact)
        values = lists.values
        declared = self.rules.fields[name].dtype
        dtype = dtype or declared
        if declared == dtype == "string":
            if ops.dtype(values) == "string":
                return lists, None
            return lists.with_values(to_text(ops, values, None, site)), None
        numbers, gaps = self.item_numbers(lists, name, dtype if declared == "string" else declared)
        return lists.with_values(self._as_wanted(numbers, site, dtype, precision)), gaps

    def item_numbers(self, lists: Column, name: str, dtype: str) -> tuple[Array, Array]:
        """The items as `dtype`, and which were missing. A spreadsheet groups no digits inside a list."""
        flags = self._flags(name) & ~REFUSE_GROUPING
        return self._numbers(lists.values, dtype, Site((name,), lists.splits, self._is_exact), flags)

    def reject_rounded(self, lists: Column, name: str) -> None:
        """For float ids that are about to be widened, which hides that they were rounded."""
        reject_rounded(self.ops, lists.values, Site((name,), lists.splits, self._is_exact))

    def clean(self, cells: Array, name: str) -> Array:
        """Trimmed under `trim_spaces`, and empty where they spell a null."""
        cells = self.for_field(name).trimmed(cells)
        if not self.rules.nulls_of(name):
            return cells
        nulls = null_texts(self.rules.nulls_of(name))
        return self.ops.zeroed(cells, self.ops.look_up(cells, nulls) < len(nulls))

    def without_nulls(self, numbers: Array, missing: Array | None, name: str) -> tuple[Array, Array]:
        """With the numbers among `null_values` set to 0, and added to `missing`."""
        ops = self.ops
        dtype = self.ops.dtype(numbers)
        for null in self.rules.null_numbers(name, dtype):
            is_null = ops.equal(numbers, ops.constant([null], dtype))
            numbers = ops.zeroed(numbers, is_null)
            missing = is_null if missing is None else missing | is_null
        return numbers, missing

    def trimmed(self, text: Array) -> Array:
        """The result is `text` itself where it is known that nothing changes."""
        if not self._text.trim_spaces or self.source.has_no_spaces(text):
            return text
        return self.ops.strip(text)

    def only_items(self, lists: Column, name: str) -> Raw:
        """Without the innermost level, whose lists must hold at most one value."""
        ops = self.ops
        outer = lists.splits[:-1]
        splits = lists.splits[-1]
        lengths = splits[1:] - splits[:-1]
        ops.reject(lengths > 1, problems.list_for_one_value(name), lambda: lengths, outer)
        values = ragged.first_items(ops, lists.values, splits, lengths > 0)
        return Raw(Column(values, outer), None if ops.dtype(values) == "string" else lengths < 1)

    def _is_plain_integer(self, name: str) -> bool:
        field = self.rules.fields[name]
        is_plain = field.default is None and not field.is_time and not self.rules.nulls_of(name)
        return is_plain and field.dtype == "int64"

    def _stacked(self, names: Sequence[str]) -> Raw | None:
        """The fields' single values side by side, unless the source gives them different types."""
        ops = self.ops
        raws = [self.source.field(name) for name in names]
        if len({ops.dtype(raw.column.values) for raw in raws}) > 1:
            return None
        for index, name in enumerate(names):
            while raws[index].column.splits:
                raws[index] = self.only_items(raws[index].column, name)
        values = ops.stack([raw.column.values for raw in raws])
        if all(raw.missing is None for raw in raws):
            return Raw(Column(values))
        masks = [ops.zeros(raw.column.values, "bool") if raw.missing is None else raw.missing for raw in raws]
        return Raw(Column(values), ops.stack(masks))

    def _flags(self, name: str) -> int:
        field = self.rules.fields[name]
        comma = DECIMAL_COMMA | REFUSE_GROUPING if (field.of_table or self.rules).decimal_comma else 0
        return comma | (0 if field.dtype == "string" else NULL_WORDS)

    def _with_default_text(self, cells: Array, fields: Sequence[Field]) -> Array:
        if not any(field.default for field in fields):
            return cells
        defaults = self.ops.constant([field.default_text for field in fields], "string")
        return self.ops.where(self.ops.is_empty(cells), defaults, cells)

    def _cell_numbers(
        self, values: Array, absent: Array | None, site: Site, declared: str, dtype: str
    ) -> tuple[Array, Array]:
        ops = self.ops
        if site.names[0] in self.rules.derived:
            # They have their type already, and are never missing.
            return values, ops.zeros(values, "bool")
        target = dtype if declared == "string" else declared
        if ops.dtype(values) != "string":
            # In the file's own type too, since the field's may round a null or have no room for it.
            values, absent = self.without_nulls(values, absent, site.names[0])
        numbers, missing = self._numbers(values, target, site, self._flags(site.names[0]))
        return self.without_nulls(numbers, missing if absent is None else missing | absent, site.names[0])

    def _numbers(self, values: Array, dtype: str, site: Site, flags: int) -> tuple[Array, Array]:
        if self.rules.fields[site.names[0]].keeps_fraction and dtype in INTEGER_RANGES:
            values, _ = split_fractions(self.ops, values, flags)
        return to_numbers(self.ops, values, dtype, site, flags)

    def _default_numbers(self, fields: Sequence[Field], missing: Array, site: Site, dtype: str) -> Array:
        ops = self.ops
        if fields[0].dtype != "string":
            return ops.constant([field.default or 0 for field in fields], fields[0].dtype)
        defaults = ops.constant([field.default_text for field in fields], "string")
        return to_numbers(ops, ops.zeroed(defaults, ~missing), dtype, site)[0]

    def _as_wanted(self, numbers: Array, site: Site, dtype: str, precision: int) -> Array:
        if dtype == "string":
            reject_rounded(self.ops, numbers, site)
            return self.ops.format(numbers, precision)
        return numbers if self.ops.dtype(numbers) == dtype else to_numbers(self.ops, numbers, dtype, site)[0]

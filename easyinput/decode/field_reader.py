"""Reading the fields of a block by their rules, for every format and for serving."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from easyinput.columns import Array, Column
from easyinput.decode import problems, ragged
from easyinput.decode.backend import INTEGER_RANGES, Backend
from easyinput.decode.convert import Site, reject_rounded, to_numbers, to_seconds, to_text
from easyinput.decode.fields import Field, FieldRules, TextOptions, null_texts
from easyinput.decode.fractions import split_fractions
from easyinput.decode.source import Raw, Source
from easyinput.kernels.numbers import DECIMAL_COMMA, NULL_WORDS, REFUSE_GROUPING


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
        return self.ops.strip(text) if self.may_need_trimming(text) else text

    def may_need_trimming(self, text: Array) -> bool:
        return self._text.trim_spaces and not self.source.has_no_spaces(text)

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

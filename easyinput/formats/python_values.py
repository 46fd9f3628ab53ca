"""Python's values as raw columns: what its JSON parser gives, and what a caller holds in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from easyinput.columns import Column, Text, splits_of
from easyinput.decode.problems import shown
from easyinput.decode.source import Raw
from easyinput.formats.arrow_columns import DEEPEST_LIST, as_items, as_sent, as_text, is_readable, raw_of
from easyinput.formats.faults import Faults, of_rows
from easyinput.formats.field_uses import NOT_A_MAP, FieldUse
from easyinput.formats.mixed_values import Part, merged
from easyinput.formats.vectors import VECTOR, dense_lists

_LISTS = (list, tuple, np.ndarray)
_TOO_DEEP = f"is nested more than {DEEPEST_LIST} lists deep, or has a list or an object in a map."
_CONVERSION_FAULTS = (pa.ArrowException, TypeError, ValueError, OverflowError)


def member_of(value: Any, name: str) -> Any:
    """A key of exactly that name wins, unless it is null. Otherwise the name steps down at its first dot."""
    if isinstance(value, (dict, Mapping)):
        found = value.get(name)
        if found is not None or "." not in name:
            return found
        head, _, rest = name.partition(".")
        return member_of(value.get(head), rest)
    return [member_of(item, name) for item in value] if isinstance(value, _LISTS) else None


class ValueConverter:
    """Makes a raw column of one field's values, whatever their types.

    Args:
        errors: how text that is not Unicode is encoded, as for `str.encode`.
    """

    def __init__(self, use: FieldUse, errors: str = "strict") -> None:
        self._use = use
        self._errors = errors

    def __call__(self, values: Sequence[Any]) -> tuple[Raw, Faults]:
        parts, faults = self.parts(values)
        raw, more = merged(parts, len(values), self._use)
        return raw, more | faults

    def parts(self, values: Sequence[Any], depth: int = 0) -> tuple[list[Part], Faults]:
        """A part for each type among the values. None is in no part, and nor is a value that is at fault."""
        parts: list[Part] = []
        faults: Faults = {}
        types = list(map(type, values))
        kinds = dict.fromkeys(types)
        for kind in kinds:
            if kind is type(None):
                continue
            if len(kinds) == 1:
                self._add(kind, np.arange(len(values)), values, depth, parts, faults)
            else:
                rows = [row for row, each in enumerate(types) if each is kind]
                self._add(kind, np.array(rows), [values[row] for row in rows], depth, parts, faults)
        return parts, faults

    def _add(
        self,
        kind: type,
        rows: np.ndarray,
        values: Sequence[Any],
        depth: int,
        parts: list[Part],
        faults: Faults,
    ) -> None:
        try:
            raw, found = self._of_one_type(kind, values, depth)
        except _CONVERSION_FAULTS:
            if len(values) == 1:
                faults[int(rows[0])] = _unreadable(values[0])
                return
            middle = len(values) // 2
            self._add(kind, rows[:middle], values[:middle], depth, parts, faults)
            self._add(kind, rows[middle:], values[middle:], depth, parts, faults)
            return
        faults.update((int(rows[at]), fault) for at, fault in found.items())
        if raw:
            parts.append(Part(rows, raw))

    def _of_one_type(self, kind: type, values: Sequence[Any], depth: int) -> tuple[Raw | None, Faults]:
        if issubclass(kind, str):
            return Raw(Column(Text.of([text.encode("utf-8", self._errors) for text in values]))), {}
        if kind in (int, bool):
            return _integers(values), {}
        if kind is float:
            return Raw(Column(np.array(values))), {}
        if not issubclass(kind, (*_LISTS, Mapping)):
            array = pa.array(values, from_pandas=True)
            if not is_readable(array.type):
                raise TypeError(kind)
            return self._use.raw_of(as_sent(array)) if array.null_count < len(array) else None, {}
        if depth >= DEEPEST_LIST:
            return None, dict.fromkeys(range(len(values)), _TOO_DEEP)
        return self._objects(values, depth) if issubclass(kind, Mapping) else self._lists(values, depth)

    def _lists(self, lists: Sequence[Any], depth: int) -> tuple[Raw, Faults]:
        splits = splits_of(np.fromiter(map(len, lists), np.int64, len(lists)))
        if _are_plain_arrays(lists):
            return Raw(self._use.raw_of(pa.array(np.concatenate(lists))).column.grouped(splits)), {}
        parts, faults = self.parts(list(chain.from_iterable(lists)), depth + 1)
        items, _ = merged(parts, int(splits[-1]))
        return Raw(as_items(items).grouped(splits)), of_rows(faults, splits) if faults else faults

    def _objects(self, objects: Sequence[Mapping[Any, Any]], depth: int) -> tuple[Raw | None, Faults]:
        use = self._use
        are_vectors = [not use.field.pair_separator and _looks_like_a_vector(each) for each in objects]
        if all(are_vectors):
            lists, faults = dense_lists(pa.array(objects, VECTOR), use.width)
            return raw_of(lists, wants_fraction=True), faults
        if any(are_vectors):
            raise TypeError("vectors among other objects")
        if depth:
            return None, dict.fromkeys(range(len(objects)), "has a list of objects. Name one of their keys.")
        if not use.takes_maps:
            return None, dict.fromkeys(range(len(objects)), f"is an object. {NOT_A_MAP}")
        raw, faults = self._lists(
            [[pair for pair in each.items() if _is_given(pair[1])] for each in objects], depth
        )
        return Raw(_as_pairs(raw)), faults


def _integers(values: Sequence[int]) -> Raw:
    try:
        return Raw(Column(np.array(values, np.int64)))
    except OverflowError:
        return Raw(Column(Text.of([b"%d" % value for value in values])))


def _are_plain_arrays(lists: Sequence[Any]) -> bool:
    """Whether they are NumPy vectors of one type of number."""
    if type(lists[0]) is not np.ndarray or lists[0].dtype.kind not in "fi":
        return False
    return {(each.dtype, each.ndim) for each in lists} == {(lists[0].dtype, 1)}


def _looks_like_a_vector(value: Mapping[Any, Any]) -> bool:
    return type(value.get("type")) is int and isinstance(value.get("values"), _LISTS)


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and value != value)


def _as_pairs(raw: Raw) -> Column:
    """Lists of lists of text, also where no map has a key."""
    splits = (*raw.column.splits, np.zeros(1, np.int64))[:DEEPEST_LIST]
    return Column(as_text(raw), splits)


def _unreadable(value: Any) -> str:
    if isinstance(value, str):
        text = shown(value.encode("utf-8", "backslashreplace"))
        return f'"{text}" is not UTF-8. Mend it, or set encoding to that of the file.'
    return f"has the type {type(value).__name__}. Give a number, a text, or a list of those."

"""Arrow's JSON reader, told the type of each wanted key.

Left to guess, Arrow would make times of texts and round long integers. It refuses lines of other types.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from easyinput.decode.source import Raw
from easyinput.formats.arrow_columns import DEEPEST_LIST, is_list, is_readable, is_vector, raw_of, regrouped
from easyinput.formats.field_uses import FieldUse
from easyinput.formats.json_lines.exact_numbers import quoted
from easyinput.formats.json_lines.paths import LargeFloat
from easyinput.formats.nesting import take_member
from easyinput.formats.vectors import VECTOR, dense_lists
from easyinput.kernels.json_lines import may_have_dotted_keys
from easyinput.kernels.numbers import EXACT_BELOW

# Arrow's own allocator keeps what each thread has freed.
_MEMORY = pa.system_memory_pool()
_NUMBERS = (int, float, LargeFloat)
# The type of numbers that are put in quotes for Arrow. No other text has it.
_QUOTED = pa.large_string()


class _RefusedError(Exception):
    """Arrow has read the lines, but not all their values as they were written."""


@dataclass
class _Key:
    """A key that is a field, or leads to some."""

    use: FieldUse | None = None
    members: dict[str, _Key] = field(default_factory=dict)

    def add(self, name: str, use: FieldUse) -> None:
        """Both ways of writing a dotted name: as one key, and as a member of an object."""
        self.members.setdefault(name, _Key()).use = use
        head, dot, rest = name.partition(".")
        if dot:
            self.members.setdefault(head, _Key()).add(rest, use)


class ArrowReader:
    """Reads the fields of lines that are like those it has seen. Safe to call from several threads.

    What it has learnt decides only which lines it takes, and never their values.
    """

    def __init__(self, uses: Mapping[str, FieldUse]) -> None:
        self._uses = uses
        self._has_dotted_names = any("." in name for name in uses)
        self._needs_all_digits = any(use.needs_all_digits for use in uses.values())
        self._root = _Key()
        for name, use in uses.items():
            self._root.add(name, use)
        self._types: pa.DataType = pa.null()

    def learn(self, objects: Sequence[dict[str, Any]]) -> None:
        """From now on each key is expected to have the type that most of these objects give it."""
        self._types = _type_of(objects, self._root, self._types, DEEPEST_LIST)

    def read(self, data: np.ndarray, lines: int) -> dict[str, Raw] | None:
        """The fields that have a value in some line. None if any line is broken, or unlike the others."""
        types = self._types
        if pa.types.is_null(types):
            return None
        if self._has_dotted_names and not may_have_dotted_keys(data):
            # Each key that Arrow looks for costs time in every line that lacks it.
            types = _without_dotted_keys(types)
        keys = _keys_to_quote(types) if self._needs_all_digits else ()
        with contextlib.suppress(pa.ArrowException, UnicodeDecodeError, _RefusedError):
            content = quoted(data, keys) if keys else pa.py_buffer(data)
            table = pyarrow.json.read_json(
                content,
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
                pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore"),
                _MEMORY,
            )
            # Arrow takes two objects on one line, and text that is not UTF-8.
            if table.num_rows == lines:
                table.validate(full=True)
                return self._fields_of(table)
        return None

    def _fields_of(self, table: pa.Table) -> dict[str, Raw]:
        [batch] = table.combine_chunks(_MEMORY).to_batches()
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        fields = {}
        for name, use in self._uses.items():
            head, dot, rest = name.partition(".")
            array = _either(columns.get(name), _member(columns[head], rest)) if dot else columns[name]
            if array.null_count < len(array):
                fields[name] = _raw(array, use)
        return fields


def _member(array: pa.Array, name: str) -> pa.Array:
    """As `python_values.member_of`."""
    if is_list(array.type):
        return regrouped(array, _member(array.flatten(), name))
    if not pa.types.is_struct(array.type):
        return pa.nulls(len(array))
    head, dot, rest = name.partition(".")
    exact = take_member(array, [name]) if array.type.get_field_index(name) >= 0 else None
    return _either(exact, _member(take_member(array, [head]), rest)) if dot else exact


def _without_dotted_keys(kind: pa.DataType) -> pa.DataType:
    if is_list(kind):
        return pa.list_(_without_dotted_keys(kind.value_type))
    if not pa.types.is_struct(kind):
        return kind
    return pa.struct((each.name, _without_dotted_keys(each.type)) for each in kind if "." not in each.name)


def _keys_to_quote(kind: pa.DataType) -> set[str]:
    """Not those that hold text in another object, where a number must still be refused."""
    leaves = list(_leaves(kind, ""))
    texts = {key for key, each in leaves if each == pa.string()}
    return {key for key, each in leaves if each == _QUOTED} - texts


def _leaves(kind: pa.DataType, key: str) -> Iterator[tuple[str, pa.DataType]]:
    if is_list(kind):
        yield from _leaves(kind.value_type, key)
    elif pa.types.is_struct(kind):
        for member in kind:
            yield from _leaves(member.type, member.name)
    else:
        yield key, kind


def _either(exact: pa.Array | None, nested: pa.Array) -> pa.Array:
    if exact is None or exact.null_count == len(exact):
        return nested
    if exact.null_count and nested.null_count < len(nested):
        raise _RefusedError
    return exact


def _raw(array: pa.Array, use: FieldUse) -> Raw:
    if not is_readable(array.type):
        raise _RefusedError
    if is_vector(array.type):
        array, faults = dense_lists(array, use.width)
        if faults:
            raise _RefusedError
    raw = raw_of(array, wants_fraction=True)
    values = raw.column.values
    are_floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    if are_floats and (np.abs(values) >= (np.inf if use.is_float else EXACT_BELOW)).any():
        raise _RefusedError
    return raw


def _type_of(values: Sequence[Any], key: _Key, known: pa.DataType, lists: int) -> pa.DataType:
    """The type to ask of Arrow. Null takes no value at all, and so leaves such lines to the caller."""
    counts = Counter(
        float if type(value) in _NUMBERS else type(value) for value in values if value is not None
    )
    kind = max(counts, key=counts.__getitem__, default=None)
    if kind is float:
        return _number_type([value for value in values if type(value) in _NUMBERS], key, known)
    if kind in (str, bool):
        return pa.string() if kind is str else pa.bool_()
    alike: list[Any] = [value for value in values if type(value) is kind]
    if kind is list and lists:
        known_item = known.value_type if is_list(known) else pa.null()
        item = _type_of([item for each in alike for item in each], key, known_item, lists - 1)
        # Some releases of Arrow make broken arrays of lists of nulls.
        return pa.list_(pa.string() if pa.types.is_null(item) else item)
    if kind is dict and not key.use:
        members = {member.name: member.type for member in known} if pa.types.is_struct(known) else {}
        return pa.struct(
            (name, _type_of([each.get(name) for each in alike], member, members.get(name, pa.null()), lists))
            for name, member in key.members.items()
        )
    if kind is dict and key.use and not key.members and not key.use.takes_maps:
        return VECTOR
    return known


def _number_type(numbers: Sequence[Any], key: _Key, known: pa.DataType) -> pa.DataType:
    if key.use and key.use.is_float:
        return pa.float64()
    if key.use and key.use.needs_all_digits:
        return _QUOTED if known == _QUOTED or set(map(type, numbers)) != {int} else pa.int64()
    if any(type(number) is int and abs(number) >= EXACT_BELOW for number in numbers):
        return pa.int64()
    return pa.float64() if known == pa.float64() or float in map(type, numbers) else pa.int64()

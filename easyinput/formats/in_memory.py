"""Rows that a caller holds: a dict of lists or arrays, a pandas frame or an Arrow table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from easyinput.columns import Column
from easyinput.decode.source import NamedSource, Raw, Records, RecordsInMemory
from easyinput.errors import ConfigError, DataError, suggestion
from easyinput.formats.arrow_columns import as_sent, is_vector
from easyinput.formats.column_names import matching_columns
from easyinput.formats.faults import Faults, row_messages, set_aside
from easyinput.formats.field_uses import FieldUse, field_uses
from easyinput.formats.mixed_values import merged
from easyinput.formats.nesting import cuts, find_members, take_member
from easyinput.formats.python_values import ValueConverter, member_of
from easyinput.formats.vectors import dense_lists
from easyinput.schema import Schema

_NATIVE_DTYPES = {np.dtype(name) for name in ("int64", "float32", "float64")}

_Values: TypeAlias = Sequence[Any] | np.ndarray | pa.Array


class MemoryFormat:
    """Finds some fields in a caller's rows, by the rules of the typed formats. It keeps no state.

    `place` is the call that messages name.
    """

    def __init__(self, schema: Schema, fields: Sequence[str], place: str = "transform") -> None:
        self._place = place
        self._uses = field_uses(schema, fields)
        self._ids_as_stored = schema.data.ids_as_stored

    def records(self, rows: Any) -> Records:
        columns = _columns_of(rows, self._place)
        count = _count_rows(rows, columns, self._place)
        raws = {}
        faults = {}
        for name, use in self._uses.items():
            found = self._find(columns, use)
            if found is None and not use.field.allow_absent:
                others = {str(key) for key in columns} - set(self._uses)
                fix = suggestion(name, others) if others else "Add it."
                raise DataError(
                    f'{self._place}: there is no column "{name}". {fix}'
                    " If rows may lack it, give the field allow_absent: true."
                )
            raws[name], faults[name] = found or merged([], count)
        records = RecordsInMemory(NamedSource(raws), count, self._place)
        set_aside(records, {"bad value": row_messages(faults)})
        return records

    def absent_fields(self, rows: Any) -> set[str]:
        columns = _columns_of(rows, self._place)
        return {name for name, use in self._uses.items() if self._find(columns, use) is None}

    def _find(self, columns: Mapping[Any, Any], use: FieldUse) -> tuple[Raw, Faults] | None:
        """The field's column, whose name may be spelt a little otherwise, or a member of a column."""
        if use.name in columns:
            return self._read(columns[use.name], None, use)
        for head, rest in [(use.name, None), *reversed(cuts(use.name))]:
            names = (
                [head]
                if head in columns
                else [name for name in columns if isinstance(name, str) and name not in self._uses]
            )
            positions = matching_columns(names, [head])[head]
            if len(positions) == 1 and (found := self._read(columns[names[positions[0]]], rest, use)):
                return found
        return None

    def _read(self, column: Any, member: str | None, use: FieldUse) -> tuple[Raw, Faults] | None:
        values = _values_of(column)
        if isinstance(values, pa.Array):
            return self._read_arrow(values, member, use)
        if not isinstance(values, np.ndarray):
            # A column of texts or numbers has no members, so the field's own column is missing.
            if member and len(values) and all(isinstance(each, (str, bytes, int)) for each in values):
                return None
            return ValueConverter(use)([member_of(each, member) for each in values] if member else values)
        if member:
            return None
        splits = (
            np.arange(np.prod(values.shape[:axis]) + 1) * values.shape[axis] for axis in range(1, values.ndim)
        )
        # A copy, since results may be views of it, and the kernels take no read-only array.
        return Raw(Column(values.flatten(), tuple(splits))), {}

    def _read_arrow(self, array: pa.Array, member: str | None, use: FieldUse) -> tuple[Raw, Faults] | None:
        if member or array.type.num_fields or isinstance(array, pa.ExtensionArray):
            column = use.name.removesuffix(f".{member}") if member else use.name
            if not (found := find_members(pa.schema({column: array.type}), [use.name], self._place)):
                return None
            array = take_member(array, found[use.name].path[1:])
            use.check_type(array.type, self._place)
        faults: Faults = {}
        if is_vector(array.type):
            array, faults = dense_lists(array, use.width)
        return use.raw_of(array if self._ids_as_stored or use.is_float else as_sent(array)), faults


class _Frame(Mapping[Any, Any]):
    """The columns of a pandas frame or an Arrow table, each taken only when it is asked for."""

    def __init__(self, table: Any, names: Sequence[Any], place: str) -> None:
        self._place = place
        self._table = table
        self._names = Counter(names)

    def __getitem__(self, name: Any) -> Any:
        if self._names[name] > 1:
            raise DataError(f'{self._place}: there is more than one column "{name}". Rename one.')
        return self._table[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _columns_of(rows: Any, place: str) -> Mapping[Any, Any]:
    if isinstance(rows, Mapping):
        return rows
    if isinstance(rows, (pa.Table, pa.RecordBatch)):
        return _Frame(rows, rows.schema.names, place)
    if hasattr(rows, "iloc") and hasattr(rows, "columns"):
        return _Frame(rows, rows.columns, place)
    raise ConfigError(
        f"{place} takes a dict of lists or arrays, a pandas frame or an Arrow table, and got a"
        f' {type(rows).__name__}. Pass the rows by column, as in {{"user": [7, 8]}}.'
    )


def _count_rows(rows: Any, columns: Mapping[Any, Any], place: str) -> int:
    if isinstance(columns, _Frame):
        return len(rows)
    names_by_count: dict[int, str] = {}
    for name, column in columns.items():
        if not isinstance(column, (list, tuple, range, pa.Array, pa.ChunkedArray)) and not _has_rows(column):
            raise ConfigError(f'{place}: "{name}" needs a list or an array, with a value for each row.')
        names_by_count.setdefault(len(column), name)
    if len(names_by_count) > 1:
        counts = " and ".join(f'"{name}" has {count}' for count, name in islice(names_by_count.items(), 2))
        raise ConfigError(f"{place}: each column needs a value for each row, but {counts}.")
    return next(iter(names_by_count), 0)


def _has_rows(column: Any) -> bool:
    return len(getattr(column, "shape", ())) > 0


def _values_of(column: Any) -> _Values:
    """Python's values, an Arrow array, or NumPy's numbers of a type that the decoders take."""
    if isinstance(column, (list, tuple, range, pa.Array)):
        return column
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if hasattr(column, "iloc") and not isinstance(column.dtype, np.dtype):
        # pandas' own types, such as integers with nulls and categories.
        return _values_of(pa.array(column))
    array = np.asanyarray(column)
    if array.dtype.kind not in "biufmM" or array.ndim > 3:
        return array.tolist()
    if type(array) is np.ndarray and array.dtype in _NATIVE_DTYPES:
        return array
    values = pa.array(array.ravel())
    for axis in reversed(range(1, array.ndim)):
        values = pa.LargeListArray.from_arrays(
            np.arange(np.prod(array.shape[:axis]) + 1) * array.shape[axis], values
        )
    return values

"""The file that `predict` writes, as Parquet: typed columns, and vectors as lists."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from easyinput.columns import Column, Text
from easyinput.config.text_options import KEEP_BYTES
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.source import Source
from easyinput.errors import DataError
from easyinput.features.base import Columns, Step
from easyinput.formats.arrow_columns import is_list, is_vector
from easyinput.formats.field_uses import FieldUse, field_uses
from easyinput.formats.nesting import find_members
from easyinput.formats.parquet.footer import Footer
from easyinput.reading.files import DataFile
from easyinput.schema import Schema
from easyinput.writers import cells

_GROUP_BYTES = 32 << 20
_MOST_GROUP_ROWS = 1 << 20
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


class _TypedCopy(Step):
    """A field as a number or a flat list of its declared type. As a step, it rejects what is neither."""

    def __init__(self, use: FieldUse) -> None:
        self.inputs = (use.name,)
        self._use = use
        # A copy shows what the input has, and so takes no default.
        self._rules = use.rules_without_default

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        self._values(FieldReader(reader.ops, reader.source, self._rules))
        return {}

    def array(self, source: Source) -> pa.Array:
        """Null where a value is missing or bad."""
        ops = CompiledBackend()
        column, missing = self._values(FieldReader(ops, source, self._rules))
        array = cells.arrow_array(column, missing)
        if not ops.findings:
            return array
        rows = np.arange(len(array))
        return array.take(
            pa.array(rows, mask=np.isin(rows, np.concatenate([each.rows for each in ops.findings])))
        )

    def _values(self, reader: FieldReader) -> tuple[Column, np.ndarray | None]:
        use = self._use
        if use.lists:
            return reader.items_and_gaps(
                read_lists(reader, use.name, use.lists.separators[0], True), use.name
            )
        numbers, missing = reader.scalars_and_gaps([use.name])
        return Column(numbers.ravel()), None if missing is None else missing.ravel()


class ParquetScores:
    """A column that is copied from Parquet keeps its type, and any other has that of its field.

    Args:
        copied_types: `stored_types` of the input, if that is Parquet.
        has_lists: whether the input's format stores lists as such.
    """

    def __init__(
        self, schema: Schema, copied: Sequence[str], copied_types: Mapping[str, pa.DataType], has_lists: bool
    ) -> None:
        self._text_type = pa.binary() if schema.data.encoding == KEEP_BYTES else pa.string()
        self._stored_types = copied_types
        self._typed = {
            name: _TypedCopy(use)
            for name, use in field_uses(schema, copied).items()
            if name not in self._stored_types and _is_typed(use, has_lists)
        }
        self.checks: Sequence[Step] = list(self._typed.values())

    def copied(self, source: Source, name: str) -> pa.Array:
        if name in self._stored_types:
            return _as_stored(source, name, self._stored_types[name])
        array = self._typed[name].array(source) if name in self._typed else cells.copied_cells(source, name)
        return self._with_text(array, f'the column "{name}"')

    def output(self, column: Column) -> pa.Array:
        return self._with_text(cells.output_array(column), "an output")

    def causes(self, causes: Sequence[str]) -> pa.Array:
        return pa.array([cause or None for cause in causes], pa.string())

    def spread(self, parts: Sequence[pa.Array], has_value: np.ndarray) -> pa.Array:
        if not parts:
            return pa.nulls(len(has_value))
        values = pa.concat_arrays(parts)
        return values if has_value.all() else values.take(pa.array(np.cumsum(has_value) - 1, mask=~has_value))

    def rows(self, columns: Sequence[pa.Array]) -> Sequence[pa.Array]:
        return columns

    @contextlib.contextmanager
    def opened(self, path: Path, names: Sequence[str]) -> Iterator[Callable[[Any], object]]:
        with path.open("wb") as file, contextlib.closing(_RowGroups(file, names)) as groups:
            yield groups.add
            groups.flush()

    def _with_text(self, array: pa.Array, subject: str) -> pa.Array:
        try:
            return array.cast(_plain(array.type, self._text_type))
        except pa.ArrowInvalid:
            raise DataError(
                f"{subject} holds bytes that are not UTF-8."
                " Pass --data_config.encoding=bytes to write them as such."
            ) from None


class _RowGroups:
    """Gathers batches into row groups. An output's type is known only once some row has been scored."""

    def __init__(self, file: BinaryIO, names: Sequence[str]) -> None:
        self._file = file
        self._names = list(names)
        self._types = [pa.null()] * len(names)
        self._writer: pq.ParquetWriter | None = None
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def add(self, columns: Sequence[pa.Array]) -> None:
        self._types = [
            new.type if old == pa.null() else old for old, new in zip(self._types, columns, strict=True)
        ]
        self._held.append(pa.table(columns, self._names))
        self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= _GROUP_BYTES and pa.null() not in self._types:
            self.flush()

    def flush(self) -> None:
        schema = pa.schema(zip(self._names, self._types, strict=True))
        self._writer = self._writer or pq.ParquetWriter(self._file, schema, write_page_checksum=True)
        if self._held:
            self._writer.write_table(
                pa.concat_tables([each.cast(schema) for each in self._held]), _MOST_GROUP_ROWS
            )
        self._held = []
        self._held_bytes = 0

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _is_typed(use: FieldUse, has_lists: bool) -> bool:
    """The others are written as the text that a delimited file would get."""
    if use.lists:
        return has_lists and not any(use.lists.separators[1:])
    return use.field.dtype != "string"


def _plain(kind: pa.DataType, text_type: pa.DataType | None = None) -> pa.DataType:
    """The type without its variants of layout. With `text_type`, bytes take that."""
    if is_list(kind):
        return pa.list_(_plain(kind.value_type, text_type))
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type, text_type)
    if is_vector(kind):
        return pa.list_(pa.float64())
    if pa.types.is_null(kind):
        return pa.string()
    return text_type if text_type and pa.types.is_large_binary(kind) else kind


def stored_types(files: Sequence[DataFile], names: Sequence[str]) -> dict[str, pa.DataType]:
    """For the columns that some file has, a type that holds the values of all."""
    types: dict[str, pa.DataType] = {}
    for file in files:
        for name, member in find_members(Footer(file).schema, names, file.path).items() if file.size else ():
            if pa.types.is_null(member.kind):
                continue
            kind = _plain(member.kind)
            schemas = [pa.schema({name: each}) for each in (types.get(name, kind), kind)]
            try:
                types[name] = pa.unify_schemas(schemas, promote_options="permissive").types[0]
            except pa.ArrowException:
                raise _no_one_type(f'{file.path}: the column "{name}" is {kind}', types[name]) from None
    return types


def _as_stored(source: Source, name: str, kind: pa.DataType) -> pa.Array:
    array = source.stored(name)
    if array is None:
        raw = source.field(name)
        values = raw.column.values
        is_blank = isinstance(values, Text) and not raw.column.splits and not values.lengths.any()
        # The file may lack the column, and its blanks be of another type.
        if (is_blank and kind not in _TEXT_TYPES) or (raw.missing is not None and raw.missing.all()):
            return pa.nulls(len(values), kind)
        array = cells.arrow_array(raw.column, raw.missing)
        if pa.types.is_temporal(kind) and array.type == pa.int64():
            # A partition folder gives its date in seconds, whatever unit the other files have.
            array = array.cast(pa.timestamp("s"))
    try:
        return array.cast(kind)
    except pa.ArrowException:
        raise _no_one_type(f'the column "{name}" has a value of another type', kind) from None


def _no_one_type(finding: str, kind: pa.DataType) -> DataError:
    return DataError(
        f"{finding}, and its copy is {kind}. Score such files apart, or end --output_path in .csv."
    )

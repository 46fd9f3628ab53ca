"""From the rows of a file to the request that a client would send for them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from easyinput.columns import Array, Block, Column, Text
from easyinput.decode import ragged
from easyinput.decode.fields import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.source import Raw
from easyinput.features.base import Columns, Step
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.schema import Schema
from easyinput.serving.inputs import LINES, ServedField, served_fields

_PADDING = {"string": b"", "bool": False, "int32": -1, "int64": -1, "float32": np.nan, "float64": np.nan}


def spelt(raw: Raw, separators: Sequence[str] = ()) -> Text:
    """Each row's value as one text: as the file has it, or else as a CSV file would."""
    values, splits = raw.column.values, raw.column.splits
    if not isinstance(values, Text):
        absent = values != values if raw.missing is None else raw.missing | (values != values)
        texts = values.astype(np.int64 if values.dtype == bool else values.dtype).astype("S").tolist()
        values = Text.of([b"" if gone else text for text, gone in zip(texts, absent.tolist(), strict=True)])
    joiners = [separator for separator in separators if separator] or ["|"]
    for depth, level in reversed(list(enumerate(splits))):
        items, joiner = values.tolist(), joiners[min(depth, len(joiners) - 1)].encode()
        values = Text.of([joiner.join(items[start:stop]) for start, stop in pairwise(level.tolist())])
    return values


class _Field(Step):
    """One field in the form of its placeholder."""

    def __init__(self, field: ServedField, in_a_line: bool) -> None:
        self.inputs, self._field, self._in_a_line = (field.name,), field, in_a_line

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        field = self._field
        if self._in_a_line or (field.shape == (None,) and field.dtype == "string"):
            return {field.name: Column(self._text(reader))}
        if field.lists and field.lists.dtype == field.dtype:
            return {field.name: field.lists.read(reader)}
        if field.lists:
            items = read_lists(reader, field.name, field.lists.separators[0], keep_empty=True)
            is_text = isinstance(items.values, Text) and field.dtype == "string"
            return {field.name: items if is_text else reader.items(items, field.name, field.dtype)}
        values = reader.scalar(field.name, field.dtype)
        return {
            field.name: Column(values) if field.shape == (None,) else ragged.singletons(reader.ops, values)
        }

    def _text(self, reader: FieldReader) -> Text:
        field, raw = self._field, reader.source.field(self._field.name)
        while raw.column.splits and field.lists is None:
            raw = reader.only_items(raw.column, field.name)
        column, separators = raw.column, field.lists.separators if field.lists else ()
        if not isinstance(column.values, Text):
            if field.lists and field.lists.vector_width and len(column.splits) == 1:
                column = ragged.chunks(reader.ops, column, field.lists.vector_width)
            if column.values.dtype.kind == "f":
                # The shortest spelling of a float32 would read back as another float64.
                column = column.with_values(column.values.astype(np.float64))
        return spelt(Raw(column, raw.missing), separators)


class Requests:
    """Decode rows with `steps`, and `of` makes a request of the block."""

    def __init__(self, schema: Schema, export: ExportConfig, line_separator: str) -> None:
        self._fields, self._as_lines = served_fields(schema, export), not export.multi_placeholder
        self._separator = line_separator.encode()
        used = {name for feature in schema.features for name in feature.inputs}
        self._steps = {
            field.name: _Field(field, self._as_lines) for field in self._fields if field.name in used
        }
        self.steps: list[Step] = list(self._steps.values())

    def of(self, block: Block) -> dict[str, np.ndarray]:
        request = {field.name: self._array(field, block) for field in self._fields}
        if not self._as_lines:
            return request
        lines = [
            self._separator.join(map(self._quoted, cells)) for cells in zip(*request.values(), strict=True)
        ]
        return {LINES: np.array(lines, object)}

    def _array(self, field: ServedField, block: Block) -> np.ndarray:
        if field.name not in self._steps:
            dtype = "string" if self._as_lines else field.dtype
            shape = [block.rows, 1][: 1 if self._as_lines else len(field.shape or [None])]
            return np.full(shape, b"", object) if dtype == "string" else np.zeros(shape, dtype)
        column = block.columns[self._steps[field.name], field.name]
        values = _objects(column.values)
        if not column.splits:
            return values
        filled = np.arange(column.lengths.max(initial=0)) < column.lengths[:, None]
        padded = np.full(
            filled.shape, _PADDING[field.dtype], object if field.dtype == "string" else field.dtype
        )
        padded[filled] = values
        return padded

    def _quoted(self, cell: bytes) -> bytes:
        needs_quotes = any(byte in cell for byte in (*self._separator, *b'"\r\n'))
        return b'"' + cell.replace(b'"', b'""') + b'"' if needs_quotes else cell


def _objects(values: Array) -> np.ndarray:
    return np.array(values.tolist(), object) if isinstance(values, Text) else values

"""From the rows of a file to the request that a client would send for them.

Values go as the file has them wherever a placeholder can hold that, so that the export's own rules apply.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np
import tensorflow as tf

from easyinput.columns import Block, Column, Text, splits_of
from easyinput.config.exported import Manifest
from easyinput.config.request_fields import request_fields
from easyinput.decode import ragged
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.quotes import quoted
from easyinput.decode.source import NamedSource, Raw, Source
from easyinput.decode.spelling import printed, spelt
from easyinput.decode.values import as_array
from easyinput.features.base import Columns, ListInput, Step
from easyinput.features.targets import KeptWithGaps
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.reading.plan import Plan
from easyinput.schema import Schema
from easyinput.serving.inputs import EXAMPLES, LINES, ServedField, has_structured_items, served_fields

Request = dict[str, np.ndarray]

_PADDING = {"string": b"", "int32": -1, "int64": -1, "float32": np.nan, "float64": np.nan}
_FEATURE_KINDS = {"string": "bytes_list", "int64": "int64_list", "float32": "float_list"}


class FieldValues(Step):
    """The step that reads one field in the form of its placeholder, or as joined text."""

    def __init__(self, field: ServedField, as_text: bool) -> None:
        self.inputs = (field.name,)
        self._field = field
        self._as_text = as_text

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        field = self._field
        if self._as_text or (field.shape == (None,) and field.dtype == "string"):
            return {field.name: Column(self._text(reader))}
        if field.lists:
            return {field.name: self._items(reader, field.lists)}
        values = _keeping_gaps(reader, field).scalar(field.name, field.dtype)
        return {
            field.name: Column(values) if field.shape == (None,) else ragged.singletons(reader.ops, values)
        }

    def _text(self, reader: FieldReader) -> Text:
        field = self._field
        if field.lists and reader.rules.fields[field.name].bracketed:
            return printed(reader, field.name, field.lists.separators[0])
        raw = reader.source.field(field.name)
        while raw.column.splits and field.lists is None:
            raw = reader.only_items(raw.column, field.name)
        column = raw.column
        width = field.lists.vector_width if field.lists else 0
        if width and len(column.splits) == 1 and not isinstance(column.values, Text):
            column = ragged.chunks(reader.ops, column, width)
        return spelt(Raw(column, raw.missing), field.lists.separators if field.lists else ())

    def _items(self, reader: FieldReader, lists: ListInput) -> Column:
        name = self._field.name
        dtype = self._field.dtype
        stored = reader.source.field(name).column
        # In a flat list of texts, each item is spelt already.
        spelt_levels = 1 if isinstance(stored.values, Text) else 0
        if has_structured_items(lists) and len(stored.splits) > spelt_levels:
            return Column(spelt(Raw(stored.inner), lists.separators[1:]), stored.splits[:1])
        if lists.dtype == dtype:
            return lists.read(reader)
        if dtype in INTEGER_RANGES and lists.dtype not in FLOAT_LIMITS:
            return reader.items(lists.read(reader), name, dtype)
        # The feature's own reading would round, or lose what another feature of the field needs.
        items = read_lists(reader, name, lists.separators[0], keep_empty=True)
        if dtype == "string" and isinstance(items.values, Text):
            return items
        return reader.items(items, name, dtype)


def _keeping_gaps(reader: FieldReader, served: ServedField) -> FieldReader:
    """A missing float goes as NaN. For an integer its client must send the default, or the id of OWN_ID."""
    field = reader.rules.fields[served.name]
    if field.dtype in FLOAT_LIMITS:
        field = replace(field, default=np.nan)
    elif field.default is None and field.dtype.startswith("int"):
        field = replace(field, default=served.missing_id)
    rules = replace(reader.rules, fields={field.name: field})
    return FieldReader(reader.ops, reader.source, rules)


class Requests:
    """Makes requests with one input for each field. Decode rows with `plan`, and pass the block to `of`.

    A tower's requests hold `only` its own fields.
    """

    _in_lines = False

    def __init__(
        self, schema: Schema, export: ExportConfig, manifest: Manifest, only: Collection[str] | None = None
    ) -> None:
        self._manifest = manifest
        self._fields = [
            field for field in served_fields(schema, export) if only is None or field.name in only
        ]
        self._once = request_fields(export, schema.rules.fields)
        used = [field for field in self._fields if field.is_used]
        self._steps = {field: self._step(field, schema) for field in used}
        self.plan = Plan(list(self._steps.values()), schema.rules, encoded=False)
        self.rules_once_sent = schema.served.rules

    def of(self, block: Block) -> Request:
        request = {self._key(field): self._array(field, block) for field in self._fields}
        for field in self._led_by_padding():
            padding = np.full([block.rows, 1], _PADDING[field.dtype], request[self._key(field)].dtype)
            request[self._key(field)] = np.hstack([padding, request[self._key(field)]])
        return request

    def for_rank(self, block: Block) -> Request:
        """The request for rows that are alike in the `request_fields`."""
        request = self.of(block)
        once = [self._key(field) for field in self._fields if field.name in self._once]
        return request | {key: request[key][:1] for key in once}

    def list_keys(self) -> set[str]:
        """The inputs whose rows start with the padding value."""
        return {self._key(field) for field in self._led_by_padding()}

    def carried(self, block: Block) -> Source:
        """What is left of the rows in their request."""
        return NamedSource({field.name: self._carried(field, block) for field in self._steps})

    def _step(self, field: ServedField, schema: Schema) -> Step:
        return FieldValues(field, as_text=self._in_lines)

    def _key(self, field: ServedField) -> str:
        return self._manifest.input_keys.get(field.name, field.name)

    def _led_by_padding(self) -> list[ServedField]:
        if self._in_lines or not self._manifest.drops_leading_padding:
            return []
        return [field for field in self._steps if field.shape != (None,) and not field.width]

    def _column(self, field: ServedField, block: Block) -> Column:
        return block.columns[self._steps[field], field.name]

    def _carried(self, field: ServedField, block: Block) -> Raw:
        column = self._column(field, block)
        if not column.splits:
            return Raw(column)
        padded = self._array(field, block)
        filled = (padded == padded) & (padded != _PADDING[field.dtype])
        kept = np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1]
        values = Text.of(padded[kept].tolist()) if field.dtype == "string" else padded[kept]
        return Raw(Column(values, (splits_of(kept.sum(axis=1)),)))

    def _array(self, field: ServedField, block: Block) -> np.ndarray:
        dtype = object if self._in_lines or field.dtype == "string" else field.dtype
        if not field.is_used:
            is_matrix = field.shape == (None, None) and not self._in_lines
            shape = [block.rows, 1] if is_matrix else [block.rows]
            return np.full(shape, b"" if dtype is object else 0, dtype)
        column = self._column(field, block)
        if not column.splits:
            return as_array(column.values)
        filled = np.arange(column.lengths.max(initial=field.width)) < column.lengths[:, None]
        padded = np.full(filled.shape, _PADDING[field.dtype], dtype)
        with np.errstate(over="ignore"):
            padded[filled] = as_array(column.values)
        return padded


class LineRequests(Requests):
    """Makes requests for the one placeholder that takes lines."""

    _in_lines = True

    def __init__(self, schema: Schema, export: ExportConfig, manifest: Manifest, separator: str) -> None:
        super().__init__(schema, export, manifest)
        self._separator = separator.encode()
        self._quoting = schema.data.quoting

    def of(self, block: Block) -> Request:
        rows = zip(*super().of(block).values(), strict=True)
        return {LINES: np.array([self._separator.join(map(self._quoted, cells)) for cells in rows], object)}

    def _quoted(self, cell: bytes) -> bytes:
        return quoted(cell, self._separator, self._quoting)


class ExampleRequests(Requests):
    """Makes requests for the signatures that take serialized Examples."""

    def of(self, block: Block) -> Request:
        examples = [tf.train.Example() for _ in range(block.rows)]
        for field in self._steps:
            column = self._carried(field, block).column
            values = column.values.tolist()
            kind = _FEATURE_KINDS[field.example_dtype]
            for example, (start, stop) in zip(examples, pairwise(column.splits[0].tolist()), strict=True):
                if start < stop:
                    getattr(example.features.feature[field.name], kind).value.extend(values[start:stop])
        return {EXAMPLES: np.array([example.SerializeToString() for example in examples], object)}

    def _step(self, field: ServedField, schema: Schema) -> Step:
        if field.is_integer_as_text:
            return KeptWithGaps(field.name, key=field.name)
        # In an Example, a lone text is a whole cell, which for a bracketed field no bare item is.
        is_bracketed = bool(schema.rules.fields[field.name].bracketed)
        return FieldValues(field, as_text=field.example_dtype == "string" and is_bracketed)

    def _carried(self, field: ServedField, block: Block) -> Raw:
        column = self._column(field, block)
        values = column.values
        if not isinstance(values, Text):
            with np.errstate(over="ignore"):
                values = values.astype(field.example_dtype)
        if column.splits:
            return Raw(column.with_values(values), joined=True)
        present = values.lengths > 0 if isinstance(values, Text) else values == values
        return Raw(Column(values[present], (splits_of(present),)), joined=True)


def default_requests(schema: Schema, export: ExportConfig, manifest: Manifest, separator: str) -> Requests:
    """The maker of requests for the default signature."""
    if export.multi_placeholder:
        return Requests(schema, export, manifest)
    return LineRequests(schema, export, manifest, separator)

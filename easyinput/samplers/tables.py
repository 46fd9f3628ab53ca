"""Loading a sampler's table into memory, through the same reader as any other input."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from easyinput.columns import Block, Column, Text, concat_rows, take_rows
from easyinput.config.formulas import all_fields
from easyinput.decode import ragged
from easyinput.decode.faults import with_reject
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field, FieldRules, TextOptions
from easyinput.decode.formulas import is_missing
from easyinput.decode.problems import Problem
from easyinput.decode.source import ExtendedSource, Raw
from easyinput.features.base import Columns, Step
from easyinput.formats.sampler_table import TableSplitter
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.input_files import InputFiles, NoRowsError
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.samplers.keys import shown_id
from easyinput.schema import PREDICT, Schema
from easyinput.storage.urls import without_secrets

# The table's own columns, under names that no field of a config is likely to have.
_WEIGHT = "weight (table column)"
_ATTRIBUTES = "attributes (table column)"


class Attributes(Step):
    """Cuts a table's attributes into a field for each, but for those in `skipped`."""

    inputs = (_ATTRIBUTES,)

    def __init__(self, fields: Sequence[str], delimiter: str, skipped: Collection[str]) -> None:
        self.outputs = tuple(name for name in fields if name not in skipped)
        self._fields = list(fields)
        self._delimiter = delimiter
        complaint = (
            f'does not have {len(fields)} attribute(s), for {", ".join(fields)}, between "{delimiter}".'
            " Mend the line, or attr_fields and attr_delimiter."
        )
        self._problem = _line_problem(complaint)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        joined = reader.source.field(_ATTRIBUTES).column.values
        items = ops.split(joined, self._delimiter, keep_empty=True)
        lengths = items.lengths
        # An empty cell is one empty attribute.
        counts = lengths + ops.cast(lengths < 1, "int64")
        ops.reject(~ops.equal(counts, len(self._fields)), self._problem, lambda: counts)
        values = ragged.after_a_zero(ops, items.values)
        return {
            name: Column(ops.take(values, ops.zeroed(items.starts + at + 1, lengths <= at)))
            for at, name in enumerate(self._fields)
            if name in self.outputs
        }


class _Weights(Step):
    """The weight of each line, whose ids must also be filled in. Without a `column`, it is 1."""

    def __init__(self, id_columns: Sequence[str], column: str) -> None:
        self._id_columns = id_columns
        self._column = column
        self.inputs = (*id_columns, column) if column else tuple(id_columns)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        for name in self._id_columns:
            is_empty = is_missing(reader, name)
            ops.reject(is_empty, _line_problem("has an empty id. Fill it in."), is_empty.copy)
        if not self._column:
            return {_WEIGHT: Column(np.ones(len(is_empty), np.float32))}
        no_number = _line_problem("has no number as its weight. Give one, such as 1.")
        rejecting = with_reject(ops, lambda mask, _, *more: ops.reject(mask, no_number, *more))
        weights, gaps = FieldReader(rejecting, reader.source, reader.rules).scalars_and_gaps(
            [self._column], "float32"
        )
        ops.reject(gaps, no_number, lambda: weights)
        ops.reject(weights < 0, _line_problem("has a negative weight. Give 0 or more."), lambda: weights)
        return {_WEIGHT: Column(weights.reshape([-1]))}


class SamplerTable:
    """A table of items, users or edges, whose lines stand in for some fields of the rows.

    The table's own rules choose its lines and give their weights. Then a plan of the rows runs on them.

    Args:
        reader: of the files. Its plan has the table's own rules.
        ids: for each of the rows' fields that holds an id, its column.
        rules: those of the rows, for the cells of this table.
        columns: those that are fields of the rows as they stand.
        attributes: for a table that has them in one column.
    """

    def __init__(
        self,
        path: str,
        reader: Reader,
        ids: Mapping[str, str],
        weight_column: str,
        rules: FieldRules,
        columns: Sequence[str] = (),
        attributes: Sequence[Attributes] = (),
    ) -> None:
        self.path = without_secrets(path)
        self.files = reader.files
        self._reader = reader
        self._ids = ids
        self._weights = _Weights(list(ids.values()), weight_column)
        self._rules = rules
        self._attributes = attributes
        self._own = replace(reader.plan.rows, steps=[self._weights, *attributes], raw_fields=columns)

    @classmethod
    def in_easyrec_form(
        cls, path: str, schema: Schema, id_fields: Sequence[str], attributes: Attributes | None = None
    ) -> SamplerTable:
        """Its first columns hold `id_fields`. A weight follows them, and then the attributes."""
        header = ["id:int64"] if len(id_fields) == 1 else ["user:int64", "item:int64"]
        header.append("weight:float")
        columns = [*id_fields, _WEIGHT]
        steps = [attributes] if attributes and attributes.outputs else []
        if steps:
            header.append("attributes:string")
            columns.append(_ATTRIBUTES)
        splitter = TableSplitter(schema.data, columns, header)
        own_rules = FieldRules({name: Field(name, "string") for name in columns})
        plan = Plan([], own_rules, encoded=True)
        # In predict mode no filter applies. No bad line is skipped either, since that would bias the draws.
        strict = replace(schema, data=DatasetConfig(num_parallel_calls=schema.data.num_parallel_calls))
        files = InputFiles.find(path, schema.data.plain_listing)
        reader = Reader(strict, files, lambda *_: splitter, plan, PREDICT)
        rules = schema.rules.supplying([*id_fields, *(name for step in steps for name in step.outputs)])
        return cls(path, reader, {name: name for name in id_fields}, _WEIGHT, rules, attributes=steps)

    @classmethod
    def of_block(cls, path: str, schema: Schema, options: Any) -> SamplerTable:
        """The items under a sampler's checked `table` block."""
        item = options.item_id_field
        held = [name for name in options.attr_fields if name != item and name not in schema.rules.joined]
        columns = {item: options.table_key} | {name: name for name in held}
        table = copy.deepcopy(options.table)
        declared = all_fields(schema.data)
        types = {column: declared[name].input_type for name, column in columns.items()}
        for field in table.input_fields:
            field.input_type = types.get(field.input_name, field.input_type)
        # Formats go by how a field is read.
        configs = [config for _, config in schema.feature_configs if set(config.input_names) <= set(held)]
        reader = schema.tables.reader(path, table, configs)
        fields = {
            name: _as_in_table(schema.rules.fields[name], reader.schema.rules, column)
            for name, column in columns.items()
        }
        rules = replace(schema.rules.supplying(columns), fields={**schema.rules.fields, **fields})
        return cls(path, reader, {item: options.table_key}, options.weight_field, rules, held)

    def scan(self, plan: Plan) -> Iterator[Decoded]:
        """The plan's columns for the lines of each split, with their weights. Bad lines are only listed."""
        decoder = Decoder(self._of_lines(plan))
        # A table of edges may well be empty.
        with contextlib.suppress(NoRowsError):
            for decoded in self._reader.scan(self._own, observe=functools.partial(self._decoded, decoder)):
                yield decoded.observation

    def load(self, plan: Plan) -> tuple[Block, np.ndarray]:
        """The plan's columns for all lines, and the lines' weights."""
        self._loaded = plan
        tracker = BadRowTracker(self._reader.schema.data)
        empty = Decoder(self._of_lines(plan)).empty_block()
        blocks = [compact(Block(0, {**empty.columns, _WEIGHT: Column(np.empty(0, np.float32))}))]
        for decoded in self.scan(plan):
            tracker.add(decoded)
            blocks.append(compact(decoded.block))
        tracker.close()
        # A column at a time, so that the table is never held twice.
        slots = list(blocks[0].columns)
        columns = {slot: concat_rows([block.columns.pop(slot) for block in blocks]) for slot in slots}
        weights = columns.pop(_WEIGHT).values
        return Block(len(weights), columns), weights

    def place(self, row: int) -> str:
        """The file and line of a row that was loaded. Only a message needs it, so the table is read again."""
        for decoded in self.scan(self._loaded):
            if row < decoded.block.rows:
                return decoded.place(row)
            row -= decoded.block.rows
        return self.path

    def first_ids(self) -> list[str]:
        """The id cells of the first line, for a message. An empty table has none."""
        for decoded in self.scan(self._loaded):
            if decoded.block.rows:
                ids = [decoded.records.source.field(name).column.values for name in self._ids]
                return [shown_id(each, decoded.source_rows[0]) for each in ids]
        return []

    def _of_lines(self, plan: Plan) -> Plan:
        rules = replace(self._rules, fields={**plan.rules.fields, **self._rules.fields})
        return replace(plan, rules=rules)

    def _decoded(self, decoder: Decoder, own: Decoded) -> Decoded:
        if self._attributes and own.bad_rows:
            # The attributes no longer line up with the records, and no such line is ever skipped.
            return own
        records = copy.copy(own.records)
        added = {name: records.source.field(column) for name, column in self._ids.items() if name != column}
        for step in self._attributes:
            added |= {name: Raw(own.block.columns[step, name]) for name in step.outputs}
        records.source = ExtendedSource(records.source, added)
        chosen = np.zeros(records.record_count, bool)
        chosen[own.record_of_row] = True
        decoded = decoder(records, chosen)
        weights = own.block.columns[self._weights, _WEIGHT]
        if decoded.block.rows < own.block.rows:
            weights = take_rows(weights, np.searchsorted(own.source_rows, decoded.source_rows))
        block = Block(decoded.block.rows, {**decoded.block.columns, _WEIGHT: weights})
        bad_rows = sorted([*own.bad_rows, *decoded.bad_rows], key=lambda row: row.record)
        return replace(decoded, block=block, bad_rows=bad_rows)


def _as_in_table(field: Field, table: FieldRules, column: str) -> Field:
    """A field of the rows, with the spellings and any default of the table's column."""
    own = table.fields[column]
    if own.default is not None:
        field = replace(field, default=own.default)
    options = TextOptions(table.trim_spaces, table.decimal_comma)
    nulls = (*table.nulls_of(column), *field.null_values)
    return replace(field, null_values=nulls, bracketed=own.bracketed, of_table=options)


def _line_problem(complaint: str) -> Problem:
    return Problem("bad line", ("sampler table",), lambda _: f"the line {complaint}")


def compact(block: Block) -> Block:
    """The same rows in little memory, with no hold on a file's bytes."""
    columns = {slot: column.with_values(_small(column.values)) for slot, column in block.columns.items()}
    return Block(block.rows, columns)


def _small(values: np.ndarray | Text) -> np.ndarray | Text:
    """The values in less memory. Integers that were narrowed widen again when they join a batch."""
    if isinstance(values, Text):
        return values.packed()
    if values.dtype != np.int64:
        return values
    narrow = values.astype(np.int32)
    return narrow if (narrow == values).all() else values

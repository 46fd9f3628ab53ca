"""The way by which `predict` sends lists into an export: as items and row splits.

A client's forms each lose something: joined text an item that holds the separator, and a padded list its
last empty step or a float64's digits. This way is no signature, since a server could not batch it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import tensorflow as tf

from easyinput.columns import Block, Column
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.lists import read_lists, read_nested
from easyinput.decode.source import NamedSource, Raw, Source
from easyinput.decode.spelling import spelt
from easyinput.decode.values import as_array
from easyinput.features.base import Columns, Feature, ListInput, Step
from easyinput.features.join_keys import lists_behind
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.reading.plan import Plan
from easyinput.schema import Schema
from easyinput.serving.inputs import ServedField, served_fields
from easyinput.serving.placeholders import Served, features_of
from easyinput.serving.requests import FieldValues, Request


@dataclass(frozen=True)
class _FieldInput:
    """One field's values, with `levels` of row splits around them."""

    name: str
    dtype: str
    levels: int
    step: Step

    def key(self, level: int | None = None) -> str:
        return f"values:{self.name}" if level is None else f"row_splits_{level}:{self.name}"


class _Items(Step):
    """A field's flat list, as its one feature reads it."""

    def __init__(self, name: str, lists: ListInput, dtype: str) -> None:
        self.inputs = (name,)
        self._lists = lists
        self._dtype = dtype

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        items = self._lists.read(reader)
        if self._dtype != "string":
            items = items.with_values(items.values.astype(self._dtype))
        return {self.inputs[0]: items}


class _Texts(Step):
    """A field's items as text, with the empty ones, which each feature keeps or drops for itself."""

    def __init__(self, name: str, lists: ListInput, levels: int) -> None:
        self.inputs = (name,)
        self._separators = lists.separators
        self._levels = levels

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        [name] = self.inputs
        if self._levels == 1:
            items = read_lists(reader, name, self._separators[0], keep_empty=True)
        else:
            items = read_nested(reader, name, (self._separators[0], self._separators[1]), (True, True))
        return {name: items.with_values(spelt(Raw(Column(items.values))))}


def _inputs(schema: Schema) -> list[_FieldInput]:
    schema = schema.served
    readers: dict[str, list[Feature]] = {}
    for feature in schema.features:
        for name in schema.rules.behind(feature.inputs):
            readers.setdefault(name, []).append(feature)
    fields = served_fields(schema, ExportConfig(), keys_as_text=True)
    return [_input(field, readers[field.name], schema.rules) for field in fields]


def _input(field: ServedField, readers: Sequence[Feature], rules: FieldRules) -> _FieldInput:
    name = field.name
    if field.lists is None:
        return _FieldInput(name, field.dtype, 0, FieldValues(field, as_text=False))
    uses = [lists_behind(feature, rules).get(name) for feature in readers]
    own = [feature for feature in readers if name in feature.inputs]
    depths = {max(spec.shape.count(None), 1) for feature in own for spec in feature.specs()}
    if len(own) < len(readers):
        depths.add(1)
    if len(uses) == len(own) == 1 and depths == {1}:
        dtype = "float64" if field.lists.dtype == "float32" else field.lists.dtype
        return _FieldInput(name, dtype, 1, _Items(name, field.lists, dtype))
    may_be_single = any(join.spec.may_be_single for join in rules.joins if name in join.keys)
    if len(depths) == 1 and _are_split_alike(uses) and not may_be_single:
        [levels] = depths
        return _FieldInput(name, "string", levels, _Texts(name, field.lists, levels))
    # Only the joined text serves features that read the field in different ways.
    return _FieldInput(name, "string", 0, FieldValues(field, as_text=True))


def _rules_once_sent(rules: FieldRules, inputs: Sequence[_FieldInput]) -> FieldRules:
    """A list has its default already. The export must not give it again to one that was left empty."""
    bare = {each.name: replace(rules.fields[each.name], default=None) for each in inputs if each.levels}
    return replace(rules, fields={**rules.fields, **bare})


def _are_split_alike(uses: Sequence[ListInput | None]) -> bool:
    separators = {use.separators[0] if use and not use.vector_width else None for use in uses}
    return len(separators) == 1 and None not in separators


def split_list_placeholders(schema: Schema, ops: GraphBackend) -> Served:
    """The placeholders that `SplitListRequests` fills, and the encoded features."""
    placeholders = {}
    raws = {}
    inputs = _inputs(schema)
    for each in inputs:
        values = tf.compat.v1.placeholder(each.dtype, [None], "split_lists/values")
        splits = [
            tf.compat.v1.placeholder(tf.int64, [None], "split_lists/splits") for _ in range(each.levels)
        ]
        placeholders[each.key()] = values
        placeholders |= {each.key(level): tensor for level, tensor in enumerate(splits)}
        raws[each.name] = Raw(Column(values, tuple(splits)))
    schema = replace(schema, rules=_rules_once_sent(schema.served.rules, inputs))
    return placeholders, features_of(schema, True, ops, NamedSource(raws))


class SplitListRequests:
    """Makes requests of items and row splits. Decode rows with `plan`, and pass the block to `of`."""

    def __init__(self, schema: Schema) -> None:
        self._inputs = _inputs(schema)
        self.plan = Plan([each.step for each in self._inputs], schema.rules, encoded=False)
        self.rules_once_sent = _rules_once_sent(schema.served.rules, self._inputs)

    def of(self, block: Block) -> Request:
        request = {}
        for each in self._inputs:
            column = block.columns[each.step, each.name]
            request[each.key()] = as_array(column.values)
            request |= {each.key(level): splits for level, splits in enumerate(column.splits)}
        return request

    def carried(self, block: Block) -> Source:
        """The rows as the export gets them."""
        return NamedSource({each.name: Raw(block.columns[each.step, each.name]) for each in self._inputs})

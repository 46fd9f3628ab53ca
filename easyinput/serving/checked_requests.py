"""Decoding rows for requests, and rejecting those that a request would not carry as training reads them."""

from __future__ import annotations

from typing import Any

import numpy as np

from easyinput.columns import Block, Text, dtype_name
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import with_derived
from easyinput.decode.problems import Problem, field_subjects
from easyinput.features.base import Feature, Step
from easyinput.reading.plan import by_step
from easyinput.schema import Schema
from easyinput.serving.comparing import differing_rows
from easyinput.serving.requests import Request, Requests
from easyinput.serving.split_lists import SplitListRequests

_ADVICE = (
    "would reach the export as another list than training reads, as when an item holds the separator."
    " Change that item, or export the model again if it is from an earlier release."
)


class CheckedRequests(Step):
    """The step that decodes rows for requests.

    Where a list changes form on its way, it reads the features of both forms, and rejects rows that differ.
    """

    def __init__(self, schema: Schema, requests: Requests | SplitListRequests) -> None:
        sent = (name for step in requests.plan.steps for name in step.inputs)
        self.inputs = tuple(dict.fromkeys([*requests.plan.fields, *sent]))
        self._features = schema.features_of_requests
        self._requests = requests
        self._with_own_ids = {name for feature in schema.features for name in feature.own_ids()}

    def read(self, reader: FieldReader, encoded: bool) -> Any:
        columns = self._requests.plan.read(reader.ops, reader.source)
        some = next(iter(columns.values()))
        rows = len(some.lengths if some.splits else some.values)
        carried = self._requests.carried(Block(rows, columns))
        sent = FieldReader(CompiledBackend(), carried, self._requests.rules_once_sent)
        inputs = [name for feature in self._features for name in feature.inputs]
        # A row for which a derived field has no value is rejected here, where its line is known.
        reader = with_derived(reader, inputs)
        sent = with_derived(sent, inputs)
        for feature in self._features:
            changed = [name for name in feature.list_inputs() if not _stays_text(name, reader, sent)]
            marked = [name for name in feature.inputs if name in self._with_own_ids]
            if changed:
                _reject_differing(feature, _unsendable_list(changed[0]), reader, sent, rows)
            elif marked:
                _reject_differing(feature, _unsendable_gap(marked[0]), reader, sent, rows)
            elif any(
                _is_more_than_text(name, reader) or _is_typed_id(name, feature) for name in feature.inputs
            ):
                # Training rejects a list, 2.5 or a gap as an id, which a request would make a text or a 0.
                feature.read(reader, encoded=False)
        return columns

    def of(self, block: Block) -> Request:
        columns: Any = by_step(block.columns)[self]
        return self._requests.of(Block(block.rows, columns))


def _stays_text(name: str, *readers: FieldReader) -> bool:
    columns = (reader.source.field(name).column for reader in readers)
    return all(isinstance(column.values, Text) and not column.splits for column in columns)


def _is_more_than_text(name: str, reader: FieldReader) -> bool:
    """Whether the file holds lists or floats for a field that is declared as text."""
    if reader.rules.fields[name].dtype != "string":
        return False
    column = reader.source.field(name).column
    return bool(column.splits) or dtype_name(column.values).startswith("float")


def _is_typed_id(name: str, feature: Feature) -> bool:
    return not feature.computes and feature.rules.fields[name].dtype != "string"


def _reject_differing(
    feature: Feature, problem: Problem, stored: FieldReader, sent: FieldReader, rows: int
) -> None:
    served = feature.read(sent, encoded=False)
    differs = np.zeros(rows, bool)
    for key, column in feature.read(stored, encoded=False).items():
        differs[differing_rows(column, served[key])] = True
    stored.ops.reject(differs, problem, lambda: differs)


def _unsendable_list(name: str) -> Problem:
    return Problem("list cannot be sent", field_subjects([name]), lambda _: _ADVICE)


def _unsendable_gap(name: str) -> Problem:
    advice = "is missing, and no integer in a request means that to all its features. Declare it STRING."
    return Problem("gap cannot be sent", field_subjects([name]), lambda _: advice)

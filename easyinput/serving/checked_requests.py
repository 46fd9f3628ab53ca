"""Decoding rows for requests, and rejecting those that a request would not carry as training reads them."""

from __future__ import annotations

from typing import Any

import numpy as np

from easyinput.columns import Block, Text, dtype_name
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.fields import FieldReader
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.source import Raw
from easyinput.features.base import Feature, Step
from easyinput.reading.decoder import by_step
from easyinput.schema import Schema
from easyinput.serving.comparing import differing_rows
from easyinput.serving.requests import Request, Requests
from easyinput.serving.split_lists import SplitListRequests

_ADVICE = (
    "would reach the export as another list than training reads, as when an item holds the separator."
    " Change that item, or export the model again if it is from an earlier release."
)


class CheckedRequests(Step):
    """The one step of a plan. Where a field changes form on its way, it reads the features of both forms."""

    def __init__(self, schema: Schema, requests: Requests | SplitListRequests) -> None:
        self.inputs = requests.plan.fields
        self._features = schema.features
        self._requests = requests

    def read(self, reader: FieldReader, encoded: bool) -> Any:
        columns = self._requests.plan.read(reader.ops, reader.source)
        some = next(iter(columns.values()))
        rows = len(some.lengths if some.splits else some.values)
        sent = FieldReader(CompiledBackend(), self._requests.carried(Block(rows, columns)), reader.rules)
        for feature in self._features:
            if changed := _changed_fields(feature, reader, sent):
                _reject_differing(feature, changed[0], reader, sent, rows)
        return columns

    def of(self, block: Block) -> Request:
        columns: Any = by_step(block.columns)[self]
        return self._requests.of(Block(block.rows, columns))


def _changed_fields(feature: Feature, stored: FieldReader, sent: FieldReader) -> list[str]:
    """Those that are split or joined on their way, and floats that go as text."""
    lists = feature.list_inputs()
    changed = []
    for name in feature.inputs:
        if name in lists:
            if not (_is_cell(stored.source.field(name)) and _is_cell(sent.source.field(name))):
                changed.append(name)
        elif stored.rules.fields[name].dtype == "string":
            values = stored.source.field(name).column.values
            if dtype_name(values).startswith("float"):
                changed.append(name)
    return changed


def _is_cell(raw: Raw) -> bool:
    return isinstance(raw.column.values, Text) and not raw.column.splits


def _reject_differing(feature: Feature, name: str, stored: FieldReader, sent: FieldReader, rows: int) -> None:
    served = feature.read(sent, encoded=False)
    differs = np.zeros(rows, bool)
    for key, column in feature.read(stored, encoded=False).items():
        differs[differing_rows(column, served[key])] = True
    problem = Problem("list cannot be sent", field_subjects([name]), lambda _: _ADVICE)
    stored.ops.reject(differs, problem, lambda: differs)

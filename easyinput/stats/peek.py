"""The first rows of an input, each from its raw cells to its parsed and its encoded values."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyinput.columns import Column, Text, slice_rows
from easyinput.config.formulas import derived_behind
from easyinput.decode.field_steps import derived_cells
from easyinput.decode.joined_source import joined_cells
from easyinput.decode.source import BadRow, Raw, Records
from easyinput.errors import ConfigError
from easyinput.features import Step
from easyinput.features.targets import Label
from easyinput.pipeline import Pipeline
from easyinput.planning import row_plan
from easyinput.reading.decoder import Decoded
from easyinput.reading.plan import Plan, by_step
from easyinput.stats.forms import ParsedStep
from easyinput.stats.observing import by_key


@dataclass(frozen=True)
class Row:
    """A good row in each of its forms. Its values are plain Python, as JSON takes them."""

    place: str
    raw: Mapping[str, Any]
    """By field. None is a null or an absent number."""
    parsed: Mapping[str, Any]
    encoded: Mapping[str, Any]
    labels: Mapping[str, Any]


@dataclass(frozen=True)
class Rejected:
    """A bad row, with its cause."""

    place: str
    error: str
    cause: str


def first_rows(pipe: Pipeline, mode: str, count: int) -> list[Row | Rejected]:
    """The first `count` rows in file order, good or bad, before any sampler or layout."""
    if own := pipe.own_dataset(mode):
        raise ConfigError(
            f"{own.name} builds its own dataset, which has no raw cells to show."
            " Look at its batches with Pipeline.dataset()."
        )
    schema = pipe.schema
    if not (steps := schema.steps(mode)) and not schema.rules.fields:
        raise ConfigError("packed files hold blocks, and no rows to show. Use Pipeline.batches().")
    parsed = [ParsedStep(step) for step in steps if not isinstance(step, Label)]
    # A config without features shows all its cells.
    raw_fields = () if steps else tuple(schema.rules.stored)
    plan = replace(row_plan(schema, [*steps, *parsed], encoded=True), raw_fields=raw_fields)
    plan = replace(plan, filters=schema.filters(mode))
    with contextlib.closing(pipe.reader(mode, plan=plan).scan(ahead=1)) as blocks:
        return list(itertools.islice((row for decoded in blocks for row in _rows(decoded, plan)), count))


def _rows(decoded: Decoded, plan: Plan) -> Iterator[Row | Rejected]:
    records = decoded.records
    raws = {name: records.source.field(name) for name in plan.fields}
    read = [name for step in plan.steps for name in step.inputs]
    read += [name for join in plan.joins for name in join.inputs]
    raws |= joined_cells(records.source, plan.rules, plan.rules.read_for(read))
    for name in derived_behind(read, plan.rules.derived):
        raws[name] = derived_cells(records.source, plan.rules, name)
    steps = {step: by_key(columns) for step, columns in by_step(decoded.block.columns).items()}
    bad_rows = list(reversed(decoded.bad_rows))
    for row, record in enumerate(decoded.record_of_row):
        while bad_rows and bad_rows[-1].record < record:
            yield _rejected(bad_rows.pop(), records)
        forms: dict[str, dict[str, Any]] = {"parsed": {}, "encoded": {}, "labels": {}}
        for step, columns in steps.items():
            forms[_form(step)] |= {key: _value(column, row) for key, column in columns.items()}
        cells = {name: _cell(raw, int(decoded.source_rows[row])) for name, raw in raws.items()}
        yield Row(decoded.place(row), cells, **forms)
    yield from (_rejected(bad, records) for bad in reversed(bad_rows))


def _form(step: Step) -> str:
    if isinstance(step, Label):
        return "labels"
    return "parsed" if isinstance(step, ParsedStep) else "encoded"


def _rejected(bad: BadRow, records: Records) -> Rejected:
    error = f"{bad.message} {records.hint(bad.record)}".rstrip()
    return Rejected(records.place(bad.record), error, bad.cause)


def _cell(raw: Raw, row: int) -> Any:
    def blanked(value: Any, is_missing: Any) -> Any:
        if isinstance(value, list):
            return list(map(blanked, value, is_missing))
        return None if is_missing else value

    value = _value(raw.column, row)
    return value if raw.missing is None else blanked(value, _value(raw.column.with_values(raw.missing), row))


def _value(column: Column, row: int) -> Any:
    column = slice_rows(column, row, row + 1)
    if isinstance(values := column.values, Text):
        items = [text.decode(errors="backslashreplace") for text in values.tolist()]
    else:
        items = [_number(value) for value in values.ravel()]
    nested = np.array(items, object).reshape(values.shape).tolist()
    for splits in reversed(column.splits):
        nested = [nested[start:stop] for start, stop in itertools.pairwise(splits.tolist())]
    return nested[0]


def _number(value: np.generic) -> Any:
    if not isinstance(value, np.floating):
        return value.item()
    # By way of text, so that a float32 keeps its short spelling. JSON has no NaN or infinity.
    return float(str(value)) if math.isfinite(value) else str(value)

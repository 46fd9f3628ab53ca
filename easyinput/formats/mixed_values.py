"""One field from parts whose values differ in type or shape. A row reads as it would among its own kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from easyinput.columns import Column, Text, concat_rows, dtype_name, take_rows
from easyinput.decode import ragged
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists, read_nested
from easyinput.decode.source import NamedSource, Raw
from easyinput.formats.arrow_columns import as_items, as_text
from easyinput.formats.faults import Faults
from easyinput.formats.field_uses import FieldUse
from easyinput.kernels.numbers import EXACT_BELOW


class Part(NamedTuple):
    """The values of some rows, which are all of one type."""

    rows: np.ndarray
    """Rising positions among all the rows."""
    raw: Raw


def merged(parts: Sequence[Part], count: int, use: FieldUse | None = None) -> tuple[Raw, Faults]:
    """`count` rows, of which those in no part are missing. Without `use`, they are the items of lists."""
    faults: Faults = {}
    if not parts:
        return _all_missing(count, use), faults
    if use and use.is_float:
        parts = [Part(part.rows, _as_floats(part.raw)) for part in parts]
    depth = max(len(part.raw.column.splits) for part in parts)
    if depth and use and use.lists and use.lists.vector_width:
        # A flat list of numbers is cut into vectors, and must be so before it can become text.
        depth = 2
    raws = [_deepened(part, depth, use, faults) for part in parts]
    if len(parts) == 1 and len(parts[0].rows) == count:
        return raws[0], faults
    raws = _in_one_type(raws)
    column = concat_rows([*(raw.column for raw in raws), _one_missing(raws[0].column)])
    rows = np.concatenate([part.rows for part in parts])
    order = np.full(count, len(rows))
    order[rows] = np.arange(len(rows))
    if depth or isinstance(column.values, Text):
        return Raw(take_rows(column, order)), faults
    masks = [np.zeros(len(raw.column.values), bool) if raw.missing is None else raw.missing for raw in raws]
    return Raw(take_rows(column, order), np.concatenate([*masks, [True]])[order]), faults


def _all_missing(count: int, use: FieldUse | None) -> Raw:
    """In the type that values would have, since only fields of one type are decoded together."""
    if use and use.field.dtype != "string" and not use.lists:
        return Raw(Column(np.zeros(count, np.float64 if use.is_float else np.int64)), np.ones(count, bool))
    return Raw(Column(Text(np.empty(0, np.uint8), np.zeros(count, np.int64))))


def _as_floats(raw: Raw) -> Raw:
    """So that 1 is read as 1.0 is, whatever the other rows hold."""
    values = raw.column.values
    if isinstance(values, Text) or values.dtype.kind == "f":
        return raw
    return Raw(raw.column.with_values(values.astype(np.float64)), raw.missing)


def _deepened(part: Part, depth: int, use: FieldUse | None, faults: Faults) -> Raw:
    """In lists `depth` deep. A cell is split as the field's features would split it."""
    raw = part.raw
    if len(raw.column.splits) == depth:
        return raw
    ops = CompiledBackend()
    if use and use.lists:
        reader = FieldReader(ops, NamedSource({use.name: raw}), use.rules_without_default)
        separator, inner = (*use.lists.separators, "")[:2]
        if depth > 1 and inner and not use.field.pair_separator:
            keep_empty = True, use.lists.dtype != "string"
            column = read_nested(
                reader, use.name, (separator, inner), keep_empty, use.lists.vector_width or 1
            )
        else:
            column = read_lists(reader, use.name, separator, keep_empty=not use.field.pair_separator)
        for finding in ops.findings:
            messages = (
                finding.message(at).removeprefix(f"{finding.subject(at)}: ")
                for at in range(len(finding.rows))
            )
            faults.update(zip(part.rows[finding.rows].tolist(), messages, strict=True))
    else:
        column = as_items(raw)
    while len(column.splits) < depth:
        column = Column(column.values, (*column.splits, *ragged.singletons(ops, column.values).splits))
    return Raw(column)


def _in_one_type(raws: list[Raw]) -> list[Raw]:
    """float64 if that holds all the values, and else text. Lists without items fit any type."""
    filled = [raw.column.values for raw in raws if len(raw.column.values)] or [raws[0].column.values]
    dtypes = {dtype_name(values) for values in filled}
    if len(dtypes) > 1:
        dtypes = {"float64" if all(map(_fits_a_float, filled)) else "string"}
    if dtypes == {"string"}:
        return [Raw(raw.column.with_values(as_text(raw))) for raw in raws]
    [dtype] = dtypes
    numbers = [raw.column.values if len(raw.column.values) else np.empty(0) for raw in raws]
    return [
        Raw(raw.column.with_values(values.astype(dtype, copy=False)), raw.missing)
        for raw, values in zip(raws, numbers, strict=True)
    ]


def _fits_a_float(values: np.ndarray | Text) -> bool:
    if isinstance(values, Text):
        return False
    return values.dtype.kind == "f" or bool(((values > -EXACT_BELOW) & (values < EXACT_BELOW)).all())


def _one_missing(like: Column) -> Column:
    """A row with no value."""
    values = like.values
    if like.splits:
        return Column(values[:0], (np.zeros(2, np.int64), *(np.zeros(1, np.int64) for _ in like.splits[1:])))
    return Column(
        Text(values.data, np.zeros(1, np.int64)) if isinstance(values, Text) else np.zeros(1, values.dtype)
    )

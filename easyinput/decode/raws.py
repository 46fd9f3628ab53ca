"""Putting the raw values of several blocks together, as a table in memory needs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput.columns import Column, Text, concat_rows, concat_values, dtype_name, slice_rows
from easyinput.decode import ragged
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import Raw
from easyinput.decode.spelling import spelt


def bytes_of(raw: Raw) -> int:
    values = raw.column.values
    arrays = (values.data, values.spans) if isinstance(values, Text) else (values,)
    return sum(array.nbytes for array in (*arrays, *raw.column.splits))


def with_a_blank(raws: list[Raw]) -> list[Raw]:
    """With one more row, whose value is missing."""
    like = raws[0].column
    if like.splits:
        return [
            *raws,
            Raw(slice_rows(like.inner, 0, 0).grouped(np.zeros(2, np.int64)), joined=raws[0].joined),
        ]
    is_text = isinstance(like.values, Text)
    return [
        *raws,
        Raw(Column(CompiledBackend().zero(dtype_name(like.values))), None if is_text else np.ones(1, bool)),
    ]


def concatenated(raws: Sequence[Raw]) -> Raw:
    """Files may store a field in different types, or as lists in one and as joined text in another."""
    depth = max(len(raw.column.splits) for raw in raws)
    if len({dtype_name(raw.column.values) for raw in raws}) > 1:
        raws = [
            Raw(raw.column.with_values(spelt(Raw(Column(raw.column.values), raw.missing))), None, raw.joined)
            for raw in raws
        ]
    columns = [raw.column for raw in raws]
    is_joined = any(raw.joined or (len(raw.column.splits) < depth and len(raw.column.values)) for raw in raws)
    for at, column in enumerate(columns):
        while len(column.splits) < depth:
            column = Column(column.values, (*column.splits, np.arange(len(column.values) + 1)))
            if isinstance(column.values, Text):
                column = ragged.select(CompiledBackend(), column, column.values.lengths > 0)
        columns[at] = column
    if all(raw.missing is None for raw in raws):
        return Raw(concat_rows(columns), None, bool(is_joined))
    masks = [np.zeros(len(raw.column.values), bool) if raw.missing is None else raw.missing for raw in raws]
    return Raw(concat_rows(columns), concat_values(masks), bool(is_joined))

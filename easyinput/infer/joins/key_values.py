"""Passes over a table that compare its possible keys with the rows' values, and with each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field
from easyinput.decode.source import Records
from easyinput.decode.vocabulary import KEY_SPACE
from easyinput.infer.column import Draft
from easyinput.infer.profile import ColumnProfile
from easyinput.infer.survey import Survey
from easyinput.infer.table import record_of

_NO_KEY = -1


@dataclass(frozen=True, eq=False)
class RowField:
    """A field that the rows have when a table is joined."""

    name: str
    column: str
    """Its name in its own files, which lacks a join's prefix. It is "" if those give it none."""
    as_id: Draft
    """How it is declared if it is a key."""
    profile: ColumnProfile
    is_id: bool
    role: str = ""
    """`user` or `item`, if a flag says so."""
    number: int = 0
    """Its column in the rows' own files, from 1."""


@dataclass(frozen=True)
class Pair:
    """A field of the rows, and the table's column that it may equal."""

    field: RowField
    column: str

    def are_integers(self, survey: Survey) -> bool:
        """Whether both hold integers alone. They are then matched as such, so that 007 is 7."""
        profile = survey.profiles[self.column]
        numbers = profile.with_point
        return self.field.as_id.input_type == "INT64" and numbers.are_whole and not numbers.odd_count


def shares_found(survey: Survey, pairs: Sequence[Pair]) -> dict[Pair, float]:
    """For each pair, the share of the field's sampled distinct values that the column has."""
    wanted = {pair: _sampled_keys(pair.field.profile, pair.are_integers(survey)) for pair in pairs}
    found = {pair: np.zeros(len(keys), bool) for pair, keys in wanted.items()}
    for records in survey.again(list({pair.column: None for pair in pairs})) if pairs else ():
        for pair, keys in wanted.items():
            found[pair] |= np.isin(keys, _keys(records, survey, pair.column, pair.are_integers(survey)))
    return {pair: float(marks.mean()) if len(marks) else 0.0 for pair, marks in found.items()}


def first_repeat(survey: Survey, pairs: Sequence[Pair], time: str | None) -> list[str]:
    """The places of the first two rows with one key and time, or none."""
    columns = {pair.column: pair.are_integers(survey) for pair in pairs}
    is_typed_time = time is not None and not survey.profiles[time].is_text
    parts = []
    for records in survey.again([*columns, *filter(None, [time])]):
        keys = [_keys(records, survey, name, are_integers) for name, are_integers in columns.items()]
        if time:
            keys.append(_keys(records, survey, time, False, is_typed_time))
        parts.append(np.column_stack(keys))
    table = np.concatenate(parts)
    rows = np.flatnonzero((table != _NO_KEY).all(axis=1))
    rows = rows[np.lexsort(table[rows].T)]
    repeats = np.flatnonzero((table[rows[1:]] == table[rows[:-1]]).all(axis=1))
    if not len(repeats):
        return []
    at = repeats[rows[repeats + 1].argmin()]
    return _places(survey, rows[at : at + 2].tolist())


def _places(survey: Survey, rows: Sequence[int]) -> list[str]:
    places = []
    start = 0
    for records in survey.again([]):
        within = [row - start for row in rows if 0 <= row - start < records.rows]
        places += [records.place(record_of(records, row)) for row in within]
        start += records.rows
    return places


def _keys(
    records: Records, survey: Survey, name: str, are_integers: bool, are_floats: bool = False
) -> np.ndarray:
    """A hash of each row's value, or `_NO_KEY`."""
    ops = CompiledBackend()
    dtype = "float64" if are_floats else "int64" if are_integers else "string"
    reader = FieldReader(ops, records.source, survey.table.rules(Field(name, dtype)))
    texts, gaps = reader.scalars_and_gaps([name], "string", precision=9 if are_floats else -1)
    is_missing = texts.lengths == 0 if gaps is None else gaps
    return np.where(is_missing, _NO_KEY, ops.hash(texts, [KEY_SPACE])).reshape(-1)


def _sampled_keys(profile: ColumnProfile, are_integers: bool) -> np.ndarray:
    ops = CompiledBackend()
    texts = Text.of([text.encode() for text in profile.distinct.sample])
    if are_integers:
        parsed = ops.parse(texts, "int64", 0)
        texts = ops.format(parsed.values[~parsed.bad])
    return ops.hash(texts, [KEY_SPACE])

"""A field as one text for each row: the form that every format can hold and every feature can read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput.columns import Array, Column, Text, splits_of
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.spelling import printed
from easyinput.features.base import ListInput
from easyinput.protos.feature_pb2 import FeatureConfig

_SEPARATOR = FeatureConfig().separator


def as_cells(reader: FieldReader, name: str, uses: Sequence[ListInput]) -> Column:
    """Text stays as the file has it. Numbers are spelt out, and lists joined as `uses` will split them."""
    if uses and reader.rules.fields[name].bracketed:
        return Column(printed(reader, name, uses[0].separators[0]))
    ops = reader.ops
    raw = reader.source.field(name)
    column = raw.column
    missing = raw.missing
    separators = [separator for use in uses[:1] for separator in use.separators if separator] or [_SEPARATOR]
    if uses and len(column.splits) > len(separators):
        column = uses[0].read(reader)
        missing = None
    elif uses and uses[0].vector_width and len(column.splits) == 1 and not isinstance(column.values, Text):
        column = ragged.chunks(ops, column, uses[0].vector_width)
    column = column.with_values(as_text(reader, column.values, missing))
    if uses and column.splits:
        _reject_unjoinable(reader, name, column, uses, raw.joined or raw.has_cells)
    while column.splits:
        column = _joined(ops, column, separators[min(len(column.splits), len(separators)) - 1])
    return column


def as_text(reader: FieldReader, values: Array, missing: Array | None = None) -> Text:
    """Spellings that read back as the same float64, and whole numbers as the ids that they may be."""
    if isinstance(values, Text):
        return values
    ops = reader.ops
    is_float = values.dtype.kind == "f"
    is_whole = (
        (np.floor(values) == values) & (abs(values) < 2.0**63) if is_float else np.ones(len(values), bool)
    )
    text = ops.format(np.where(is_whole, values, 0).astype(np.int64))
    if not is_whole.all():
        spellings = [_spelling(value, reader.rules.decimal_comma) for value in values[~is_whole].tolist()]
        text = ops.where(is_whole, text, Text.of(spellings)[np.cumsum(~is_whole) - 1])
    return text if missing is None else ops.zeroed(text, missing)


def reject_separators(reader: FieldReader, name: str, lists: Column, separator: str, among: Array) -> None:
    """Rejects the rows in which an item that `among` marks would be read back as several."""
    fix = f'holds "{separator}", so it would be read back as several. Give the feature another separator.'
    problem = Problem(
        "item holds the separator", field_subjects([name]), lambda item: f'the item "{item}" {fix}'
    )
    is_split = reader.ops.split(lists.values, separator, keep_empty=True).lengths > 1
    reader.ops.reject(is_split & among, problem, lambda: lists.values, lists.splits)


def _spelling(number: float, decimal_comma: bool) -> bytes:
    text = "" if number != number else repr(number)
    # Under decimal_comma, 1.234 might be a thousand and more, and is refused.
    if decimal_comma and len(text.partition(".")[2]) == 3 and "e" not in text:
        text += "0"
    return text.encode()


def _reject_unjoinable(
    reader: FieldReader, name: str, lists: Column, uses: Sequence[ListInput], may_be_joined: bool
) -> None:
    separators = uses[0].separators
    is_nested = len(lists.splits) > 1
    is_cell = np.repeat(lists.lengths == 1, lists.lengths) if may_be_joined and not is_nested else np.False_
    reject_separators(reader, name, lists, separators[0], ~is_cell)
    if is_nested and not may_be_joined:
        reject_separators(reader, name, lists, separators[1], np.True_)

    def reject(rows: Array, why: str) -> None:
        problem = Problem(
            "list has no text", field_subjects([name]), lambda _: f"the list has no text: {why}"
        )
        reader.ops.reject(rows, problem, lambda: lists.lengths)

    if len({use.separators[0] for use in uses}) > 1:
        reject(lists.lengths > 1, "its features split it in different ways. Give them one separator.")
    if is_nested:
        is_hollow = (lists.lengths == 1) & (np.diff(lists.splits[1][lists.splits[0]]) == 0)
        reject(is_hollow, "its only step is empty. Write it as an empty list.")


def _joined(ops: Backend, lists: Column, separator: str) -> Column:
    """The same column, with each innermost list as one text."""
    splits = lists.splits[-1]
    is_last = np.zeros(len(lists.values), bool)
    is_last[splits[1:][np.diff(splits) > 0] - 1] = True
    glued = ops.join([lists.values, Text.of([separator.encode(), b""])[is_last.astype(np.int64)]])
    return Column(Text.end_to_end(glued.data, np.diff(splits_of(glued.lengths)[splits])), lists.splits[:-1])

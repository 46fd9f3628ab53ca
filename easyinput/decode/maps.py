"""A map that a file stores natively. It comes as a list of [key, value] texts for each row."""

from __future__ import annotations

from easyinput.columns import Array, Column
from easyinput.decode import ragged
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.source import Raw


def is_map(reader: FieldReader, name: str, raw: Raw) -> bool:
    if len(raw.column.splits) != 2 or raw.joined or not reader.rules.fields[name].pair_separator:
        return False
    return reader.ops.dtype(raw.column.values) == "string"


def joined_pairs(
    reader: FieldReader, name: str, pairs: Column, separator: str, row_keys: Array | None = None
) -> Column:
    """Each pair as the item that a text cell would hold. A list of one text is such an item already.

    With `row_keys`, pairs of other keys are left out: once joined, "a:b" and "c" look like "a" and "b:c".
    """
    ops = reader.ops
    rows, splits = pairs.splits
    lengths = pairs.inner.lengths
    problem = Problem("bad map", field_subjects([name]), _no_pair)
    ops.reject(lengths > 2, problem, lambda: lengths, (rows,))
    keys = ragged.first_items(ops, pairs.values, splits, lengths > 0)
    values = ragged.first_items(ops, pairs.values, splits + 1, lengths > 1)
    joined = ops.join([keys, separator, values])
    items = Column(ops.where(lengths < 2, keys, joined), (rows,))
    if row_keys is None:
        return items
    # The caller matches by prefix, so equal lengths make that exact.
    wanted_lengths = ops.take(ops.text_length(row_keys), ops.row_ids(rows))
    is_wanted = ops.equal(ops.text_length(reader.trimmed(keys)), wanted_lengths) | (lengths < 2)
    return ragged.select(ops, items, is_wanted & (lengths > 0))


def _no_pair(count: str) -> str:
    return f"has an item of {count} values, where a key and its value are due."

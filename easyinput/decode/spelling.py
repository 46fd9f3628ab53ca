"""Typed values and stored lists as the text that a cell of a CSV file would hold."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.source import Raw


def spelt(raw: Raw, separators: Sequence[str] = ()) -> Text:
    """Each row's value as one text: as the file has it, or else as a CSV file would."""
    values = raw.column.values
    splits = raw.column.splits
    if not isinstance(values, Text):
        values = _spelt_numbers(values, raw.missing)
    joiners = [separator for separator in separators if separator] or ["|"]
    for depth, level in reversed(list(enumerate(splits))):
        items = values.tolist()
        joiner = joiners[min(depth, len(joiners) - 1)].encode()
        values = Text.of([joiner.join(items[start:stop]) for start, stop in pairwise(level.tolist())])
    return values


def _spelt_numbers(numbers: np.ndarray, missing: np.ndarray | None) -> Text:
    if numbers.dtype.kind == "f":
        # The shortest spelling of a float32 would read back as another float64.
        numbers = numbers.astype(np.float64)
        texts = numbers.astype("S32")
        # Training takes the id 3.0 as "3".
        is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        texts[is_whole] = numbers[is_whole].astype(np.int64)
        texts[np.isnan(numbers)] = b""
    else:
        texts = numbers.astype(np.int64).astype("S")
    if missing is not None:
        texts[missing] = b""
    return Text.of(texts.tolist())


def printed(reader: FieldReader, name: str, separator: str) -> Text:
    """Each row's list in brackets, for a `bracketed` field. Text cells stay as the file has them."""
    stored = reader.source.field(name).column
    if isinstance(stored.values, Text) and not stored.splits:
        return stored.values
    lists = read_lists(reader, name, separator, keep_empty=True)
    items = spelt(Raw(Column(lists.values))).tolist()
    quoted = [b'"%s"' % item.replace(b"\\", b"\\\\").replace(b'"', b'\\"') for item in items]
    rows = pairwise(lists.splits[0].tolist())
    return Text.of([b"[%s]" % b", ".join(quoted[start:stop]) for start, stop in rows])

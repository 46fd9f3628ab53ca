"""Finds the fields that belong to the item, which another item must not copy from the row."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence

import numpy as np

from easyinput.columns import Block, Column, Text
from easyinput.config.sampler_checks import POINTWISE, row_fields
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fingerprints import fingerprints
from easyinput.decode.source import Raw
from easyinput.errors import ConfigError
from easyinput.features.base import Columns, Step
from easyinput.reading.plan import Plan
from easyinput.reading.stage import StageContext
from easyinput.samplers.keys import IdKey
from easyinput.schema import Schema

# The first rows of the input are enough to judge by.
_MOST_ROWS = 1 << 18
_MOST_CELLS = 1 << 23
# A field follows an id if, between rows that share the id, it changes at most this share as often as
# between any rows; and if chance alone would have changed it this many times.
_MOST_CHANGES = 0.1
_LEAST_EXPECTED_CHANGES = 12
_PRINTS = "fingerprints"


class _Fingerprints(Step):
    """A number for each cell of some fields, which is equal for equal cells of any form."""

    def __init__(self, names: Sequence[str]) -> None:
        self.inputs = tuple(names)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        return {_PRINTS: Column(np.stack([self._of(reader, name) for name in self.inputs], axis=1))}

    def _of(self, reader: FieldReader, name: str) -> np.ndarray:
        column = reader.source.field(name).column
        if isinstance(column.values, Text):
            column = column.with_values(reader.trimmed(column.values))
        return fingerprints(Raw(column)).view(np.int64)


def refuse_copied_item_fields(reader: StageContext, schema: Schema, item: IdKey, user: IdKey | None) -> None:
    """Raises if a feature reads a field that follows the item, and not the user, but is not drawn with it."""
    names = fields_of_the_item(reader, schema, item, user, row_fields(schema.data, schema.feature_configs))
    if listed := ", ".join(f'"{name}"' for name in names):
        raise ConfigError(
            f"{POINTWISE}: in the training rows, the item decides {listed}. A negative would keep the value"
            f" of the row's own item. Add {listed} to attr_fields, or set copy_item_fields: true if that"
            " is meant.",
            ("data_config", POINTWISE),
        )


def fields_of_the_item(
    reader: StageContext, schema: Schema, item: IdKey, user: IdKey | None, names: Sequence[str]
) -> list[str]:
    """Those of the fields, and of the keys of their events, that follow the item and not the user."""
    keys = [key for field in schema.data.input_fields if field.input_name in names for key in field.events_by]
    ids = (*item.inputs, *(user.inputs if user else ()))
    names = [name for name in dict.fromkeys([*names, *schema.rules.behind(keys)]) if name not in ids]
    if not names:
        return []
    items, users, prints = _first_rows(reader, schema, item, user, names)
    follows = _follows(prints, items, users)
    if user:
        follows &= ~_follows(prints, users, items)
    return list(itertools.compress(names, follows))


def _first_rows(
    reader: StageContext, schema: Schema, item: IdKey, user: IdKey | None, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The items, the users and the fields' fingerprints."""
    fields = _Fingerprints(names)
    plan = Plan([item, fields, *([user] if user else [])], schema.rules, encoded=True)
    wanted = min(_MOST_ROWS, _MOST_CELLS // len(names))
    blocks = []
    with contextlib.closing(reader.scan(plan, all_shards=True)) as scan:
        for decoded in scan:
            blocks.append(decoded.block.slice(0, wanted))
            wanted -= blocks[-1].rows
            if not wanted:
                break
    rows = Block.concat(blocks)
    # Without a user field, each row stands for a user of its own.
    users = user.of(rows) if user else np.arange(rows.rows)
    return item.of(rows), users, rows.columns[fields, _PRINTS].values


def _follows(prints: np.ndarray, ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Marks the fields that stay the same between rows with one of `ids` and different `others`."""
    # At random, since neighbours in a file also share their time.
    random = np.random.RandomState(0)
    order = random.permutation(len(ids))
    order = order[np.argsort(ids[order], kind="stable")]
    is_pair = (np.diff(ids[order]) == 0) & (np.diff(others[order]) != 0)
    left = order[:-1][is_pair]
    right = order[1:][is_pair]
    changes = (prints[left] != prints[right]).sum(axis=0)
    expected = (prints[left] != prints[random.permutation(right)]).sum(axis=0)
    return (expected >= _LEAST_EXPECTED_CHANGES) & (changes <= _MOST_CHANGES * expected)

"""An item table with its features finished once, and the edges that point into it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from easyinput.columns import Block, Column, splits_of, take_rows
from easyinput.errors import DataError
from easyinput.features import Step
from easyinput.samplers.keys import IdKey, KeyIndex
from easyinput.samplers.tables import WEIGHT, Attributes, Table
from easyinput.schema import Schema


class Items:
    """`rows` holds the columns of `steps`. `id_dtype` reads the ids as another type than their field's."""

    def __init__(
        self,
        path: str,
        schema: Schema,
        options: Any,
        steps: Sequence[Step],
        encoded: bool,
        id_dtype: str = "",
    ) -> None:
        name = options.item_id_field
        # The id may also be an attribute, so its own column goes by another name.
        column = f"{name} (first column)" if name in options.attr_fields else name
        field = schema.rules.fields[name]
        rules = replace(schema.rules, fields={**schema.rules.fields, column: replace(field, name=column)})
        ids = [IdKey(each, id_dtype) for each in dict.fromkeys([column, name])]
        self.table = Table(
            path, schema.data, [column], Attributes(options.attr_fields, options.attr_delimiter)
        )
        block = self.table.load([*ids, *steps], rules, encoded)
        if not block.rows:
            raise DataError(f"{path}: the table has no items. Write one on each line below the header.")
        self.weights: np.ndarray = block.columns[WEIGHT].values
        self.rows = Block(block.rows, {s: c for s, c in block.columns.items() if _step_of(s) in steps})
        keys = ids[0].of(block)
        self._refuse(
            keys != ids[-1].of(block), f'the id differs from the attribute "{name}". Check attr_fields.'
        )
        del block
        self.index = KeyIndex(keys)
        self._refuse(self.index.repeats(), "an earlier line has this id too. Keep one.")

    def _refuse(self, bad: np.ndarray, problem: str) -> None:
        if bad.any():
            raise DataError(f"{self.table.place(int(np.argmax(bad)))}: {problem}")


def _step_of(slot: Any) -> Any:
    return slot[0] if isinstance(slot, tuple) else None


class UserLists:
    """A list of items for each user. `users` must be sorted; unknown users share one empty list."""

    def __init__(self, users: np.ndarray, items: np.ndarray) -> None:
        self.keys, counts = np.unique(users, return_counts=True)
        self.lists = Column(items, (splits_of(np.append(counts, 0)),))
        self._index = KeyIndex(self.keys)

    def find(self, users: np.ndarray) -> np.ndarray:
        rows = self._index.find(users)
        rows[rows < 0] = len(self.keys)
        return rows

    def of(self, users: np.ndarray) -> Column:
        return take_rows(self.lists, self.find(users))


def positions(lists: Column) -> np.ndarray:
    """Of each item within its list."""
    return np.arange(len(lists.values)) - np.repeat(lists.starts, lists.lengths)


def distinct_pairs(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The index of the first of each pair, ordered by user and item."""
    order = np.lexsort((items, users))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(users[order]) != 0) | (np.diff(items[order]) != 0)
    return order[is_new]


class Edges:
    """A table of user, item and weight, with each item as its row among `items`, or -1."""

    def __init__(self, path: str, schema: Schema, options: Any, items: Items) -> None:
        user, item = IdKey(options.user_id_field), IdKey(options.item_id_field)
        self.table = Table(path, schema.data, [*user.inputs, *item.inputs])
        block = self.table.load([user, item], schema.rules)
        self._users, self._rows = user.of(block), items.index.find(item.of(block))
        self._weights, self._items_path = block.columns[WEIGHT].values, items.table.path

    def all(self) -> UserLists:
        kept = distinct_pairs(self._users, self._rows)
        return UserLists(self._users[kept], self._rows[kept])

    def heaviest(self, count: int) -> UserLists:
        """Equal weights keep the file's order."""
        if (self._rows < 0).any():
            raise DataError(
                f"{self.table.place(int(np.argmin(self._rows)))}: this edge's item is not in"
                f" {self._items_path}, so it has no features. Add the item, or remove the edge."
            )
        order = np.lexsort((-self._weights, self._users))
        order = order[np.sort(distinct_pairs(self._users[order], self._rows[order]))]
        order = order[positions(UserLists(self._users[order], order).lists) < count]
        return UserLists(self._users[order], self._rows[order])

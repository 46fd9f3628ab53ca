"""An item table with its features finished once, and the edges that point into it."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Column, splits_of, take_rows
from easyinput.config import limits
from easyinput.decode.fields import FieldRules
from easyinput.decode.join import Join
from easyinput.errors import DataError
from easyinput.protos.dataset_pb2 import Join as JoinConfig
from easyinput.reading.plan import Plan
from easyinput.samplers.keys import IdKey, RowIndex
from easyinput.samplers.tables import Attributes, SamplerTable
from easyinput.schema import Schema


class ItemTable:
    """A table of items in memory. `rows` holds the columns of `plan`, with a row for each item.

    Args:
        options: a sampler's.
        key: reads the item's id.
        may_repeat: whether several lines may have one id. `index` then finds the first.
    """

    def __init__(
        self, path: str, schema: Schema, options: Any, plan: Plan, key: IdKey, may_repeat: bool = False
    ) -> None:
        name = options.item_id_field
        column = _id_column(options)
        ids = [key.on(each) for each in dict.fromkeys([column, name])]
        brought = {name, *(each for each in options.attr_fields if each not in schema.rules.joined)}
        filters = [join.filter for join in _dropping_joins(schema.rules, brought)]
        rules = schema.rules.with_field(replace(schema.rules.fields[name], name=column))
        self.table = item_table(path, schema, options)
        if options.HasField("table"):
            total = limits.TABLE_BYTES._replace(what=f"the bytes of the table {self.table.path}")
            limits.check_total(
                total, self.table.files.size, ("data_config",), schema.data, "Give it fewer rows"
            )
        plan = replace(plan, steps=[*ids, *plan.steps], rules=rules, filters=filters)
        self.rows, self.weights = self.table.load(plan)
        if not self.rows.rows:
            kept = f" that {filters[0].subject} keeps" if filters else ""
            raise DataError(f"{self.table.path}: the table has no items{kept}. Write one on each line.")
        keys = ids[0].of(self.rows)
        self._refuse(
            keys != ids[-1].of(self.rows), f'the id differs from the attribute "{name}". Check attr_fields.'
        )
        for step in ids:
            del self.rows.columns[step, step.key]
        self.index = RowIndex(keys)
        if not may_repeat:
            self._refuse(self.index.repeats(), "an earlier line has this id too. Keep one.")

    def _refuse(self, bad: np.ndarray, problem: str) -> None:
        if bad.any():
            raise DataError(f"{self.table.place(int(np.argmax(bad)))}: {problem}")


def item_table(path: str, schema: Schema, options: Any) -> SamplerTable:
    if options.HasField("table"):
        return SamplerTable.of_block(path, schema, options)
    joined = schema.rules.joined.keys() - {options.item_id_field}
    attributes = Attributes(options.attr_fields, options.attr_delimiter, joined)
    return SamplerTable.in_easyrec_form(path, schema, [_id_column(options)], attributes)


def _id_column(options: Any) -> str:
    """In EasyRec's form the id may also be an attribute, so its own column goes by another name."""
    name = str(options.item_id_field)
    return f"{name} (first column)" if name in options.attr_fields and not options.HasField("table") else name


def _dropping_joins(rules: FieldRules, item_fields: Set[str]) -> list[Join]:
    """The joins that drop a row for its item alone."""
    behind = rules.supplying(item_fields).behind
    dropping = [join for join in rules.joins if join.spec.options.on_missing == JoinConfig.DROP]
    return [join for join in dropping if item_fields >= set(behind(join.inputs))]


class Pairs(NamedTuple):
    """Users' keys, each with the number of an item."""

    users: np.ndarray
    items: np.ndarray

    @classmethod
    def concat(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(*np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1))

    def firsts(self) -> np.ndarray:
        """The index of the first of each pair, ordered by user and item."""
        order = np.lexsort((self.items, self.users))
        is_new = np.ones(len(order), bool)
        is_new[1:] = (np.diff(self.users[order]) != 0) | (np.diff(self.items[order]) != 0)
        return order[is_new]


class UserLists:
    """A list of items for each user. `users` must be sorted; unknown users share one empty list."""

    def __init__(self, users: np.ndarray, items: np.ndarray) -> None:
        self.keys, counts = np.unique(users, return_counts=True)
        self.lists = Column(items, (splits_of(np.append(counts, 0)),))
        self._index = RowIndex(self.keys)

    @classmethod
    def of_pairs(cls, pairs: Pairs) -> UserLists:
        """Each user's items in ascending order, each once."""
        kept = pairs.firsts()
        return cls(pairs.users[kept], pairs.items[kept])

    def find(self, users: np.ndarray) -> np.ndarray:
        rows = self._index.find(users)
        rows[rows < 0] = len(self.keys)
        return rows

    def of(self, users: np.ndarray) -> Column:
        return take_rows(self.lists, self.find(users))


def positions(lists: Column) -> np.ndarray:
    """The position of each item within its list."""
    return np.arange(len(lists.values)) - np.repeat(lists.starts, lists.lengths)


class Edges:
    """A table of user, item and weight. `pairs` has each item as its row among `items`, or -1."""

    def __init__(self, path: str, schema: Schema, user: IdKey, item: IdKey, items: ItemTable) -> None:
        plan = Plan([user, item], schema.rules, encoded=True)
        self.table = SamplerTable.in_easyrec_form(path, schema, [*user.inputs, *item.inputs])
        block, self._weights = self.table.load(plan)
        self.pairs = Pairs(user.of(block), items.index.find(item.of(block)))
        self._items_path = items.table.path

    def users_with_items(self) -> RowIndex:
        """The users who have an edge to an item of the item table."""
        return RowIndex(self.pairs.users[self.pairs.items >= 0])

    def heaviest(self, count: int, excluded: Pairs) -> UserLists:
        """Each user's `count` heaviest items that are not excluded. Equal weights keep the file's order."""
        users, items = self.pairs
        if (items < 0).any():
            raise DataError(
                f"{self.table.place(int(np.argmin(items)))}: this edge's item is not in"
                f" {self._items_path}, so it has no features. Add the item, or remove the edge."
            )
        order = np.lexsort((-self._weights, users))
        # The excluded pairs go first, so that an edge which is among them counts as a repeat.
        firsts = Pairs.concat([excluded, Pairs(users[order], items[order])]).firsts() - len(excluded.users)
        order = order[np.sort(firsts[firsts >= 0])]
        order = order[positions(UserLists(users[order], order).lists) < count]
        return UserLists(users[order], items[order])

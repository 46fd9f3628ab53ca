"""Each user's own items, from one pass over all shards of the training files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from easyinput.columns import Block, Text
from easyinput.decode.problems import shown
from easyinput.errors import DataError
from easyinput.features import Step
from easyinput.features.targets import KeptField
from easyinput.kernels import sampling
from easyinput.reading.decoder import Decoded
from easyinput.reading.plan import Plan
from easyinput.reading.stage import StageContext
from easyinput.samplers.items import UserLists, distinct_pairs, positions
from easyinput.samplers.keys import IdKey
from easyinput.schema import Schema


class OwnedItems:
    """The items that each user has a positive row with, which must not be drawn for that user."""

    def __init__(self, reader: StageContext, schema: Schema, num_items: int) -> None:
        self._reader = reader
        self._schema = schema
        self._num_items = num_items
        self._user = IdKey(schema.data.pointwise_sampler.user_id_field)
        self._item = IdKey(schema.data.pointwise_sampler.item_id_field, "int64")
        pairs = [self._pairs(decoded.block) for decoded in self._scan([self._item, *schema.labels])]
        users, items = np.concatenate([np.empty((2, 0), np.int64), *pairs], axis=1)
        kept = distinct_pairs(users, items)
        self._lists = UserLists(users[kept], items[kept])
        self._gaps = self._lists.lists.values - positions(self._lists.lists)
        with_all_items = np.flatnonzero(self._lists.lists.lengths == num_items)
        if len(with_all_items):
            self._refuse(self._lists.keys[with_all_items[0]])

    def draw_others(self, seed: np.uint64, first: int, places: np.ndarray, users: np.ndarray) -> np.ndarray:
        items = np.empty_like(places)
        lists = self._lists.find(users)
        splits = self._lists.lists.splits[0]
        sampling.draw_unowned(seed, first, places, self._num_items, lists, splits, self._gaps, items)
        return items

    def _scan(self, steps: Sequence[Step]) -> Iterator[Decoded]:
        plan = Plan([self._user, *steps], self._schema.rules, encoded=True)
        return self._reader.scan(plan, all_shards=True)

    def _pairs(self, block: Block) -> np.ndarray:
        items = self._item.of(block)
        is_owned = (items >= 0) & (items < self._num_items) & self._schema.is_positive(block)
        return np.stack([self._user.of(block)[is_owned], items[is_owned]])

    def _refuse(self, key: int) -> None:
        user = KeptField(self._user.inputs[0])
        for decoded in self._scan([user]):
            rows = np.flatnonzero(self._user.of(decoded.block) == key)
            if len(rows):
                values = decoded.block.columns[user, user.key].values[rows[:1]]
                name = shown(values.tolist()[0]) if isinstance(values, Text) else values[0]
                raise DataError(
                    f'{decoded.place(rows[0])}: user "{name}" has all'
                    f" {self._num_items:,} items, so pointwise_sampler has none to draw."
                    " Raise num_items, remove the user, or turn exclude_positives off."
                )

"""Each user's own items, from one pass over all shards of the input."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from easyinput.columns import Block
from easyinput.errors import DataError
from easyinput.features.targets import KeptField
from easyinput.kernels import sampling
from easyinput.reading.plan import Plan
from easyinput.reading.stage import StageContext
from easyinput.samplers.items import Pairs, UserLists, positions
from easyinput.samplers.keys import HasId, IdKey, shown_id
from easyinput.samplers.pool import ItemPool
from easyinput.schema import Schema


def positive_pairs(
    reader: StageContext, schema: Schema, user: IdKey, item: IdKey, find: Callable[[np.ndarray], np.ndarray]
) -> Pairs:
    """The user and the item of each positive row. `find` numbers the items, and gives -1 for one to omit."""
    plan = Plan([user, item, *schema.labels], schema.rules, encoded=True)
    return _pairs(reader, plan, user, item, find, schema.is_positive)


def seen_pairs(reader: StageContext, schema: Schema, user: IdKey, pool: ItemPool) -> Pairs:
    """Of the rows of any label. Rows without a user are not those of one user, and are left out."""
    has_user = HasId(user.inputs[0])
    plan = Plan([user, pool.key, has_user], schema.rules, encoded=True)
    return _pairs(reader, plan, user, pool.key, pool.find, has_user.of)


def _pairs(
    reader: StageContext,
    plan: Plan,
    user: IdKey,
    item: IdKey,
    find: Callable[[np.ndarray], np.ndarray],
    is_wanted: Callable[[Block], np.ndarray],
) -> Pairs:
    parts = []
    for decoded in reader.scan(plan, all_shards=True):
        items = find(item.of(decoded.block))
        is_kept = (items >= 0) & is_wanted(decoded.block)
        parts.append(Pairs(user.of(decoded.block)[is_kept], items[is_kept]))
    return Pairs.concat(parts)


class OwnedItems:
    """The items that each user has a positive row with, which the pointwise sampler must not draw."""

    def __init__(self, reader: StageContext, schema: Schema, user: IdKey, pool: ItemPool) -> None:
        self.user = user
        self._num_items = pool.count
        self._lists = UserLists.of_pairs(positive_pairs(reader, schema, user, pool.key, pool.find))
        self._gaps = self._lists.lists.values - positions(self._lists.lists)
        with_all_items = np.flatnonzero(self._lists.lists.lengths == pool.count)
        if len(with_all_items):
            _refuse(reader, schema, user, self._lists.keys[with_all_items[0]], pool.count)

    def draw_others(self, seed: np.uint64, first: int, places: np.ndarray, users: np.ndarray) -> np.ndarray:
        items = np.empty_like(places)
        lists = self._lists.find(users)
        splits = self._lists.lists.splits[0]
        sampling.draw_unowned(seed, first, places, self._num_items, lists, splits, self._gaps, items)
        return items


def _refuse(reader: StageContext, schema: Schema, user: IdKey, key: int, num_items: int) -> None:
    name = KeptField(user.inputs[0])
    for decoded in reader.scan(Plan([user, name], schema.rules, encoded=True), all_shards=True):
        rows = np.flatnonzero(user.of(decoded.block) == key)
        if len(rows):
            shown = shown_id(decoded.block.columns[name, name.key].values, rows[0])
            raise DataError(
                f'{decoded.place(rows[0])}: user "{shown}" has all {num_items:,} items, so pointwise_sampler'
                " has none to draw. Add items, remove the user, or set exclude_positives: false."
            )

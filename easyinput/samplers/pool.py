"""The items that the pointwise sampler draws from: a range of ids, a table, or those of the training rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import Block
from easyinput.config.sampler_checks import POINTWISE
from easyinput.errors import ConfigError, DataError
from easyinput.features.base import Step
from easyinput.reading.bad_rows import describe
from easyinput.reading.cardinality import measured_cardinalities
from easyinput.reading.decoder import Decoded
from easyinput.reading.plan import Plan
from easyinput.reading.stage import StageContext
from easyinput.samplers.items import ItemTable
from easyinput.samplers.keys import HasId, IdKey, RowIndex
from easyinput.samplers.matching import WAY_OUT, require_match, unmatched_row
from easyinput.samplers.tables import compact
from easyinput.schema import TRAIN, Schema


class ItemPool:
    """Items that are numbered from 0. Without `entries`, each number is the item's id.

    Args:
        key: reads the id of a row's item.
        entries: a row for each item, with what depends on the item alone.
        index: finds an entry by its id.
    """

    def __init__(
        self, key: IdKey, count: int, entries: Block | None = None, index: RowIndex | None = None
    ) -> None:
        self.key = key
        self.count = count
        self.entries = entries
        self._index = index

    @classmethod
    def of_table(cls, items: ItemTable, key: IdKey, rows: np.ndarray) -> ItemPool:
        """Of those rows of the table."""
        return cls(key, len(rows), items.rows.take(rows), RowIndex(items.index.keys_of(rows)))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each item, or -1."""
        if self._index:
            return self._index.find(keys)
        return np.where((keys >= 0) & (keys < self.count), keys, -1)


def has_entries(schema: Schema) -> bool:
    """Whether the items come with their fields, and are not bare numbers."""
    return bool(schema.data.pointwise_sampler.input_path) or not _draws_from_range(schema)


def load_pool(reader: StageContext, schema: Schema, per_item: Plan) -> ItemPool:
    """`per_item` makes the entries, where there are any."""
    options = schema.data.pointwise_sampler
    if not _draws_from_range(schema):
        key = IdKey.as_features_read(schema, options.item_id_field)
        if options.input_path:
            return _of_table(reader, schema, per_item, key)
        # All of a row's steps run, so that a bad row gives no item.
        scan = functools.partial(reader.scan, all_shards=True)
        return pool_of_rows(scan, per_item, key, POINTWISE, schema.steps(TRAIN))
    key = IdKey(options.item_id_field, "int64")
    count = _range_size(reader, schema)
    if options.input_path:
        return _of_table(reader, schema, per_item, key, count)
    pool = ItemPool(key, count)
    if not options.allow_unmatched and (row := unmatched_row(reader, schema, key, pool.find, key.inputs)):
        raise DataError(
            f"{POINTWISE} draws from [0, {count}), which holds the item of no training row: {row}."
            f" Remove num_items, to draw from the rows' items. {WAY_OUT}"
        )
    return pool


def _draws_from_range(schema: Schema) -> bool:
    data = schema.data
    options = data.pointwise_sampler
    if options.num_items:
        return True
    field = schema.rules.fields[options.item_id_field]
    needs_rows = bool(options.attr_fields) and not options.input_path
    # Under history_split a cardinality counts the ids from 1, and 0 is no item.
    return field.has_cardinality and not needs_rows and not data.HasField("history_split")


def _range_size(reader: StageContext, schema: Schema) -> int:
    options = schema.data.pointwise_sampler
    name = options.item_id_field
    count = options.num_items or schema.rules.fields[name].size
    count = count or measured_cardinalities(reader, schema.rules, [name])[name]
    own = [config for _, config in schema.feature_configs if [*config.input_names] == [name]]
    buckets = [c.num_buckets for c in own if c.num_buckets and c.feature_type != c.RawFeature]
    if buckets and count > min(buckets):
        option = "num_items" if options.num_items else "the cardinality"
        raise ConfigError(
            f'{option} is {count}, but the feature on "{name}" has {min(buckets)} num_buckets,'
            " so higher items would have no id of their own. Lower the one, or raise the other.",
            ("data_config", POINTWISE, "num_items"),
        )
    return count


def _of_table(reader: StageContext, schema: Schema, per_item: Plan, key: IdKey, count: int = 0) -> ItemPool:
    """With `count`, only the table's ids below that, of which it must have all."""
    options = schema.data.pointwise_sampler
    items = ItemTable(options.input_path, schema, options, per_item, key)
    reader.depend_on(items.table.files)
    if not options.allow_unmatched:
        require_match(reader, schema, items.table, [key], items.index.find)
    rows = np.arange(items.rows.rows)
    if count:
        rows = items.index.find(np.arange(min(count, items.rows.rows + 1)))
        if (rows < 0).any():
            raise DataError(
                f"{items.table.path}: there is no item {np.argmin(rows)}, though items are drawn from"
                f" [0, {count}). Add it, or change num_items."
            )
    if not options.ignore_weights:
        rows = rows[items.weights[rows] > 0]
    if not len(rows):
        raise DataError(
            f"{items.table.path}: every item has weight 0, so none can be drawn."
            " Give weights of 1, or set ignore_weights: true."
        )
    return ItemPool.of_table(items, key, rows)


def pool_of_rows(
    scan: Callable[[Plan], Iterable[Decoded]],
    per_item: Plan,
    key: IdKey,
    option: str,
    checks: Sequence[Step] = (),
) -> ItemPool:
    """Each item as its first good row has it, in the order of their keys. `checks` may make a row bad too."""
    has_id = HasId(key.inputs[0])
    steps = dict.fromkeys([*checks, *per_item.steps, key, has_id])
    kept_steps = {key, *per_item.steps}
    parts: list[Block] = []
    unmerged_rows = 0
    first_bad_row = ""

    def distinct(block: Block) -> Block:
        return compact(block.take(np.unique(key.of(block), return_index=True)[1]))

    for decoded in scan(replace(per_item, steps=list(steps))):
        block = decoded.block
        if decoded.bad_rows and not first_bad_row:
            first_bad_row = describe(decoded.bad_rows[0], decoded.records)
        columns = {slot: each for slot, each in block.columns.items() if slot[0] in kept_steps}  # type: ignore[index]
        filled = np.flatnonzero(has_id.of(block))
        parts.append(distinct(Block(block.rows, columns).take(filled)))
        unmerged_rows += parts[-1].rows
        # Merge only when the rows have doubled, so that the time stays linear.
        if unmerged_rows > 2 * parts[0].rows:
            parts = [distinct(Block.concat(parts))]
            unmerged_rows = parts[0].rows
    entries = distinct(Block.concat(parts))
    if not entries.rows:
        raise DataError(
            first_bad_row or f'{option}: "{key.inputs[0]}" is empty in every row. Check item_id_field.'
        )
    keys = key.of(entries)
    del entries.columns[key, key.key]
    return ItemPool(key, entries.rows, entries, RowIndex(keys))

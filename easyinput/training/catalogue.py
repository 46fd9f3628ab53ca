"""The catalogue's items, and the features of an eval row with each of them. No TensorFlow here."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from easyinput.columns import Block, Column
from easyinput.config import feature_groups
from easyinput.config.catalogue_checks import AT, CATALOGUE
from easyinput.config.event_fields import refuse_copied_events
from easyinput.config.sampler_checks import sampled_fields
from easyinput.config.train_sources import train_paths
from easyinput.config.validation import feature_keys
from easyinput.errors import ConfigError, DataError
from easyinput.features.base import Feature, Step
from easyinput.features.targets import SampleWeight
from easyinput.pipeline import Pipeline
from easyinput.planning import row_plan, serving_plan
from easyinput.reading.decoder import Decoder
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.stage import is_row_plugin, name_of
from easyinput.samplers.drawn_features import DrawnFeatures
from easyinput.samplers.item_fields import fields_of_the_item
from easyinput.samplers.items import UserLists
from easyinput.samplers.keys import IdKey
from easyinput.samplers.matching import unmatched_row
from easyinput.samplers.positives import seen_pairs
from easyinput.schema import EVAL, TRAIN, Schema
from easyinput.serving.feature_subsets import cut_histories, is_separable
from easyinput.training.catalogue_source import CatalogueSource

_log = logging.getLogger(__name__)


class Catalogue:
    """The items of `catalogue_path`, numbered from 0, and those of them that each user has in training.

    `used` names the features that the model reads.
    """

    def __init__(self, pipe: Pipeline, used: Collection[str]) -> None:
        self._pipe = pipe
        _refuse_own_rows(pipe)
        source = CatalogueSource(pipe)
        self.files = source.files.files
        self._item = IdKey.as_features_read(pipe.schema, source.item)
        self._user = IdKey.as_features_read(pipe.schema, source.user) if source.user else None
        known_rows = self._known_rows()
        item_fields = self._item_fields(source, known_rows, used)
        self._schema = schema = _fused_by_side(pipe.schema, item_fields)
        self._drawn = DrawnFeatures(schema, item_fields, True, CATALOGUE)
        self.plan = serving_plan(schema, encoded=True)
        """It presents what `pairs` gives."""
        self._item_keys = _keys_of(schema, self._drawn.per_item.steps)
        self._changed_keys = _keys_of(schema, self._drawn.changed.steps)
        self.has_sides = is_separable(schema) and self._changed_keys.isdisjoint(cut_histories(schema))
        """Whether `is_of_item` and `is_of_row` hold for what a model gets, after the stages."""
        self._copied = [step for step in schema.features if step not in self._drawn.changed.steps]
        self._empty = Decoder(Plan(schema.features, schema.rules, encoded=True)).empty_block()
        self._pool = source.load(item_fields, self._drawn.per_item, self._item)
        self.count = self._pool.count
        self._require_match(source.path)
        self._seen = None
        if self._user:
            self._seen = UserLists.of_pairs(seen_pairs(known_rows, schema, self._user, self._pool))
        less = f', less those that its "{source.user}" has in training' if source.user else ""
        fields = ", ".join(f'"{name}"' for name in item_fields)
        _log.info(
            "Each eval positive is ranked among %s items%s. %s gives their %s.",
            *(f"{self.count:,}", less, source.path, fields),
        )

    def is_of_item(self, key: str) -> bool:
        """Whether the feature under a flat key depends on the item alone."""
        return _is_among(key, self._item_keys)

    def is_of_row(self, key: str) -> bool:
        """Whether it is the same with every item."""
        return not _is_among(key, self._changed_keys)

    def positives(self, row_limit: int, at_once: int) -> Iterator[Block]:
        """Those of the first `row_limit` good eval rows that may have a label above 0."""
        schema = self._schema
        keys = [self._item, self._user] if self._user else [self._item]
        # All of a row's steps run, so that a bad row is left out as in the other metrics.
        plan = row_plan(schema, [*schema.steps(EVAL), *self._drawn.carried, *keys], encoded=True)
        with contextlib.closing(self._pipe.reader(EVAL, plan=plan).scan()) as scan:
            for decoded in scan:
                block = decoded.block.slice(0, row_limit)
                rows = np.flatnonzero(self._may_be_positive(block))
                for start in range(0, len(rows), at_once):
                    yield block.take(rows[start : start + at_once])
                if not (row_limit := row_limit - block.rows):
                    return

    def pairs(self, block: Block, rows: np.ndarray, items: np.ndarray) -> Block:
        """The features of those rows of a block of `positives`, each with its one of `items`."""
        copied = {slot: column for slot, column in block.columns.items() if slot[0] in self._copied}  # type: ignore[index]
        columns = Block(block.rows, copied).take(rows).columns | self._drawn.of(
            self._pool, items, block, rows
        )
        # The pool holds its integers in 32 bits where they fit.
        return Block(
            len(rows), {slot: _like(each, columns[slot]) for slot, each in self._empty.columns.items()}
        )

    def empty_pairs(self) -> Block:
        return self._empty

    def items_of(self, block: Block) -> np.ndarray:
        """The number of each row's own item, or -1."""
        return self._pool.find(self._item.of(block))

    def training_items(self, block: Block) -> Column:
        """For each row, the numbers of the items that its user has in training."""
        if self._seen and self._user:
            return self._seen.of(self._user.of(block))
        return Column(np.empty(0, np.int64), (np.zeros(block.rows + 1, np.int64),))

    def labels_of(self, block: Block) -> dict[str, np.ndarray]:
        return {label.name: block.columns[label, label.name].values for label in self._schema.labels}

    def weights_of(self, block: Block) -> np.ndarray:
        for step, column in ((slot[0], column) for slot, column in block.columns.items()):  # type: ignore[index]
            if isinstance(step, SampleWeight):
                return np.asarray(column.values, np.float64)
        return np.ones(block.rows)

    def _may_be_positive(self, block: Block) -> np.ndarray:
        # A label's function may change its sign, and only the model knows the inverse.
        is_wanted = np.full(block.rows, any(label.computes for label in self._schema.labels))
        for values in self.labels_of(block).values():
            if values.ndim == 1:
                is_wanted |= values > 0
        return is_wanted

    def _known_rows(self) -> Reader:
        """The training rows. If no item is left out they need not be at hand, and the eval rows do."""
        if self._user and not train_paths(self._pipe.config):
            raise ConfigError(
                f"{CATALOGUE} leaves out each user's training items, but there is no train_input_path."
                ' Set it, or set eval_config.user_id_field: "" to leave out none.',
                AT,
            )
        return self._pipe.reader(TRAIN if self._user else EVAL)

    def _item_fields(self, source: CatalogueSource, rows: Reader, used: Collection[str]) -> tuple[str, ...]:
        """The item's id, and the fields that come with it. Raises if the model reads more of the item."""
        config = self._pipe.config
        schema = self._pipe.schema
        features = [feature for _, feature in schema.feature_configs if feature.feature_name in used]
        rules = schema.rules.supplying(source.fields)
        read = rules.behind(name for feature in features for name in feature.input_names)
        others = [name for name in read if name not in (*source.fields, *source.row_fields)]
        lacked = []
        if not config.eval_config.copy_item_fields:
            lacked = fields_of_the_item(rows, schema, self._item, self._user, others)
            groups = [each for each in config.model_config.feature_groups if each.group_name == "item"]
            in_group = feature_groups.names_in(groups)
            for feature in (each for each in features if each.feature_name in in_group):
                if set(behind := rules.behind(feature.input_names)).isdisjoint(source.fields):
                    lacked += behind
            lacked += [name for name in others if name in sampled_fields(schema.data)]
        fields = (*source.fields, *(name for name in dict.fromkeys(lacked) if name in source.log_fields))
        in_use = [(index, each) for index, each in schema.feature_configs if each.feature_name in used]
        refuse_copied_events(schema.data, in_use, [*fields, *lacked], CATALOGUE, AT)
        if listed := ", ".join(f'"{name}"' for name in dict.fromkeys(lacked) if name not in fields):
            raise ConfigError(
                f"{CATALOGUE}: the model reads the item's {listed}, which {source.path} lacks. Every item"
                " would get the value of the eval row's own. Add that to the catalogue or join it, or set"
                " eval_config.copy_item_fields: true if it does not belong to the item.",
                AT,
            )
        return fields

    def _require_match(self, path: str) -> None:
        item = self._item
        if row := unmatched_row(self._pipe.reader(EVAL), self._schema, item, self._pool.find, item.inputs):
            raise DataError(
                f"{path}: the catalogue has the item of no eval row, though {row}."
                " Spell the ids as the rows do, and check eval_config.item_id_field and catalogue_key."
            )


def _refuse_own_rows(pipe: Pipeline) -> None:
    if own := pipe.own_dataset(EVAL):
        culprits = [own.name]
    else:
        culprits = [name_of(stage) for stage in pipe.reader(EVAL).plan.stages if is_row_plugin(stage)]
    if culprits:
        raise ConfigError(
            f"{CATALOGUE} ranks the rows of the eval files, but {culprits[0]} makes eval rows of its own."
            " Remove one of them.",
            AT,
        )


def _fused_by_side(schema: Schema, item_fields: Collection[str]) -> Schema:
    """With no feature of the item fused with one of the row, since each side is computed once."""
    rules = schema.rules.supplying(item_fields)
    features: list[Feature] = []
    for fused in schema.features:
        sides: dict[frozenset[bool], list[str]] = {}
        for config in fused.configs:
            side = frozenset(name in item_fields for name in rules.behind(config.input_names))
            sides.setdefault(side, []).append(config.feature_name)
        features += map(fused.subset, sides.values())
    return replace(schema, features=features)


def _keys_of(schema: Schema, steps: Collection[Step]) -> set[str]:
    features = [feature for feature in schema.features if feature in steps]
    return {key for feature in features for config in feature.configs for key in feature_keys(config)}


def _is_among(flat_key: str, keys: Collection[str]) -> bool:
    return flat_key in keys or flat_key.partition("/")[2] in keys


def _like(empty: Column, column: Column) -> Column:
    values = empty.values
    return (
        column.with_values(column.values.astype(values.dtype, copy=False))
        if isinstance(values, np.ndarray)
        else column
    )

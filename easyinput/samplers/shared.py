"""Negatives that a whole batch shares, and each row's hard ones: all five of EasyRec's samplers."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Block, Column, concat_rows
from easyinput.config.sampler_checks import POINTWISE
from easyinput.decode.fields import Origin
from easyinput.errors import DataError
from easyinput.kernels.shuffle import seed_of
from easyinput.reading.plan import Plan
from easyinput.reading.stage import Stage, StageContext
from easyinput.samplers.items import Edges, ItemTable, UserLists, positions
from easyinput.samplers.keys import IdKey
from easyinput.samplers.tables import SamplerTable
from easyinput.samplers.weighted import WeightedRows
from easyinput.schema import EVAL, PREDICT, Schema
from easyinput.spec import HARD_NEG_INDICES, SAMPLING_PROBABILITY

_TRAIN_DRAWS = 10
_EVAL_DRAWS = 11


class SharedNegatives(Stage):
    """Lengthens the item's features in each batch with items drawn from a table."""

    def __init__(self, schema: Schema, mode: str, encoded: bool) -> None:
        super().__init__(schema, mode, encoded)
        self.option = schema.data.WhichOneof("sampler") or ""
        self._options = options = getattr(schema.data, self.option)
        has_own_count = mode == EVAL and options.HasField("num_eval_sample")
        self._count = options.num_eval_sample if has_own_count else options.num_sample
        self._item = IdKey(options.item_id_field)
        self._user = IdKey(options.user_id_field) if hasattr(options, "user_id_field") else None
        self._positives: UserLists | None = None
        self._hard: UserLists | None = None
        self.steps = [self._item, self._user] if self._user else [self._item]
        """What it needs from each row, beside the features."""

    @classmethod
    def applies(cls, schema: Schema, mode: str) -> bool:
        return mode != PREDICT and schema.data.WhichOneof("sampler") not in (None, POINTWISE)

    def start(self, job: StageContext) -> None:
        schema = self.schema
        options = self._options
        features = Plan(schema.features, schema.rules, self.encoded).from_origin(Origin.CANDIDATE)
        items = ItemTable(
            options.item_input_path if self._user else options.input_path, schema, options, features
        )
        job.depend_on(items.table.files)
        self._path = items.table.path
        self._rows = items.rows
        self._index = items.index
        self._weighted = WeightedRows(items.weights)
        purpose = _EVAL_DRAWS if self.mode == EVAL else _TRAIN_DRAWS
        self._seed = seed_of(schema.data.seed, purpose, job.shard[0])
        if self._user:
            # The edges name their users themselves, so this table is only checked.
            users = Plan([self._user], schema.rules, encoded=True)
            SamplerTable(options.user_input_path, schema, users.fields, users).load()
        if hasattr(options, "pos_edge_input_path"):
            self._positives = self._edges(job, options.pos_edge_input_path, items).all()
        if hasattr(options, "hard_neg_edge_input_path"):
            edges = self._edges(job, options.hard_neg_edge_input_path, items)
            self._hard = edges.heaviest(options.num_hard_sample)

    def complete(self, batch: Block, place: tuple[int, ...]) -> Block:
        own = self._index.find(self._item.of(batch))
        excluded = self._positives.of(self._users(batch)).values if self._positives else own
        if not batch.rows:
            return self._with_items(batch, own, own)
        drawn = self._weighted.draw(self._count, excluded, self._seed, place[-1])
        if drawn is None:
            reason = "has a positive edge to a user of" if self._positives else "is in"
            raise DataError(
                f"{self._path}: no item is left to draw, since each has weight 0 or {reason} the batch."
                " Add items, or lower batch_size."
            )
        return self._with_items(batch, own, drawn)

    def _edges(self, reader: StageContext, path: str, items: ItemTable) -> Edges:
        edges = Edges(path, self.schema, self._options, items)
        reader.depend_on(edges.table.files)
        return edges

    def _users(self, batch: Block) -> np.ndarray:
        return self._user.of(batch) if self._user else np.empty(0, np.int64)

    def _with_items(self, batch: Block, own: np.ndarray, drawn: np.ndarray) -> Block:
        columns = dict(batch.columns)
        for step in self.steps:
            del columns[step, step.key]
        if self._hard:
            hard = self._hard.of(self._users(batch))
            owners = np.repeat(np.arange(batch.rows), hard.lengths)
            columns[self._item, HARD_NEG_INDICES] = Column(np.stack([owners, positions(hard)], axis=1))
            drawn = np.concatenate([drawn, hard.values])
        for slot, column in self._rows.take(drawn).columns.items():
            columns[slot] = concat_rows([columns[slot], column])
        probabilities = self._weighted.probabilities.take(np.concatenate([own, drawn]))
        columns[self._item, SAMPLING_PROBABILITY] = Column(probabilities)
        return Block(batch.rows, columns)

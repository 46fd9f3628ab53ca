"""Negatives that a whole batch shares, and each row's hard ones: all five of EasyRec's samplers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput.columns import Block, Column, concat_rows
from easyinput.config.sampler_checks import POINTWISE, sampled_fields
from easyinput.errors import DataError
from easyinput.features import Step
from easyinput.kernels.shuffle import seed_of
from easyinput.reading.files import DataFile
from easyinput.reading.job import Job
from easyinput.reading.stage import Stage
from easyinput.samplers.items import Edges, Items, UserLists, positions
from easyinput.samplers.keys import IdKey
from easyinput.samplers.tables import Table
from easyinput.samplers.weighted import WeightedRows
from easyinput.schema import EVAL, PREDICT, Schema
from easyinput.spec import HARD_NEG_INDICES, SAMPLING_PROBABILITY

_TRAIN_DRAWS, _EVAL_DRAWS = 10, 11


class SharedNegatives(Stage):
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
        self._files: list[DataFile] = []

    @classmethod
    def applies(cls, schema: Schema, mode: str) -> bool:
        return mode != PREDICT and schema.data.WhichOneof("sampler") not in (None, POINTWISE)

    def steps(self) -> Sequence[Step]:
        return [self._item, *filter(None, [self._user])]

    def start(self, job: Job) -> None:
        schema, options = self.schema, self._options
        features = [
            feature for feature in schema.features if feature.inputs[0] in sampled_fields(schema.data)
        ]
        path = options.item_input_path if self._user else options.input_path
        items = Items(path, schema, options, features, self.encoded)
        self._path, self._rows, self._index = path, items.rows, items.index
        self._weighted = WeightedRows(items.weights)
        self._seed = seed_of(
            schema.data.seed, _EVAL_DRAWS if self.mode == EVAL else _TRAIN_DRAWS, job.shard[0]
        )
        self._files = [*items.table.files]
        if self._user:
            # The edges name their users themselves, so this table is only checked.
            Table(options.user_input_path, schema.data, self._user.inputs).load([self._user], schema.rules)
        if hasattr(options, "pos_edge_input_path"):
            self._positives = self._edges(options.pos_edge_input_path, items).all()
        if hasattr(options, "hard_neg_edge_input_path"):
            self._hard = self._edges(options.hard_neg_edge_input_path, items).heaviest(
                options.num_hard_sample
            )

    def files(self) -> Sequence[DataFile]:
        return self._files

    def complete(self, batch: Block, place: tuple[int, ...]) -> Block:
        own = self._index.find(self._item.of(batch))
        excluded = self._positives.of(self._users(batch)).values if self._positives else own
        drawn = self._weighted.draw(self._count, excluded, self._seed, place[-1])
        if drawn is None:
            reason = "has a positive edge to a user of" if self._positives else "is in"
            raise DataError(
                f"{self._path}: no item is left to draw, since each has weight 0 or {reason} the batch."
                " Add items, or lower batch_size."
            )
        return self._with_items(batch, own, drawn)

    def no_rows(self, batch: Block) -> Block:
        return self._with_items(batch, np.empty(0, np.int64), np.empty(0, np.int64))

    def _edges(self, path: str, items: Items) -> Edges:
        edges = Edges(path, self.schema, self._options, items)
        self._files += edges.table.files
        return edges

    def _users(self, batch: Block) -> np.ndarray:
        return self._user.of(batch) if self._user else np.empty(0, np.int64)

    def _with_items(self, batch: Block, own: np.ndarray, drawn: np.ndarray) -> Block:
        columns = dict(batch.columns)
        for step in filter(None, (self._item, self._user)):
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

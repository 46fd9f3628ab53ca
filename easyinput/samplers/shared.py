"""Negatives that a whole batch shares, and each row's hard ones: all five of EasyRec's samplers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput import buffers
from easyinput.columns import Block, Column, Text, concat_rows, take_rows
from easyinput.config.sampler_checks import IN_MEMORY, POINTWISE, item_table_path, sampled_fields
from easyinput.errors import DataError
from easyinput.kernels import sampling
from easyinput.kernels.shuffle import seed_of
from easyinput.reading.plan import Plan
from easyinput.reading.stage import Stage, StageContext
from easyinput.samplers.items import Edges, ItemTable, Pairs, UserLists, positions
from easyinput.samplers.keys import IdKey, RowIndex
from easyinput.samplers.matching import require_match
from easyinput.samplers.positives import positive_pairs
from easyinput.samplers.tables import SamplerTable
from easyinput.samplers.weighted import WeightedRows
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema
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
        self._item = IdKey.as_features_read(schema, options.item_id_field)
        has_users = hasattr(options, "user_id_field")
        self._user = IdKey.as_features_read(schema, options.user_id_field) if has_users else None
        self._is_uniform = self.option == IN_MEMORY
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
        features = Plan(schema.features, schema.rules, self.encoded).within(sampled_fields(schema.data))
        items = ItemTable(item_table_path(options), schema, options, features, self._item)
        job.depend_on(items.table.files)
        self._require_match(job, items.table, [self._item], items.index)
        self._path = items.table.path
        self._rows = items.rows
        self._index = items.index
        self._weighted = WeightedRows(items.weights > 0 if self._is_uniform else items.weights)
        purpose = _EVAL_DRAWS if self.mode == EVAL else _TRAIN_DRAWS
        self._seed = seed_of(schema.data.seed, purpose, job.shard[0])
        if self._user:
            self._load_edges(job, self._user, items)

    def complete(self, batch: Block, place: tuple[int, ...]) -> Block:
        own = self._index.find(self._item.of(batch))
        excluded = self._positives.of(self._users(batch)).values if self._positives else own
        if not batch.rows:
            return self._with_items(batch, own, own)
        draw = self._weighted.draw_distinct if self._is_uniform else self._weighted.draw
        drawn = draw(self._count, excluded, self._seed, place[-1])
        if drawn is None:
            raise DataError(f"{self._path}: {self._why_no_draw()}")
        return self._with_items(batch, own, drawn)

    def _why_no_draw(self) -> str:
        if self._is_uniform:
            return (
                f"{self.option} draws {self._count:,} different items, but fewer have a weight and are"
                " outside the batch. Lower num_sample, or use negative_sampler, which draws with replacement."
            )
        reason = "is a positive of a user of" if self._positives else "is in"
        return (
            f"no item is left to draw, since each has weight 0 or {reason} the batch."
            " Add items, or lower batch_size."
        )

    def _load_edges(self, reader: StageContext, user: IdKey, items: ItemTable) -> None:
        schema = self.schema
        options = self._options
        # The edges name their users themselves, so this table is only checked.
        users = SamplerTable.in_easyrec_form(options.user_input_path, schema, user.inputs)
        block, _ = users.load(Plan([user], schema.rules, encoded=True))
        self._require_match(reader, users, [user], RowIndex(user.of(block)))

        def edges_in(path: str) -> Edges:
            edges = Edges(path, schema, user, self._item, items)
            reader.depend_on(edges.table.files)
            self._require_match(reader, edges.table, [user, self._item], edges.users_with_items())
            return edges

        has_positive_edges = hasattr(options, "pos_edge_input_path")
        parts = [edges_in(options.pos_edge_input_path).pairs] if has_positive_edges else []
        if options.exclude_positives:
            parts.append(positive_pairs(reader, schema, user, self._item, items.index.find))
        positives = Pairs.concat(parts)
        if has_positive_edges:
            self._positives = UserLists.of_pairs(positives)
        if hasattr(options, "hard_neg_edge_input_path"):
            excluded = positives if options.exclude_positives else Pairs.concat([])
            self._hard = edges_in(options.hard_neg_edge_input_path).heaviest(
                options.num_hard_sample, excluded
            )

    def _require_match(
        self, reader: StageContext, table: SamplerTable, keys: Sequence[IdKey], index: RowIndex
    ) -> None:
        # All users and items of an eval input may be new.
        if self.mode == TRAIN and not self._options.allow_unmatched:
            require_match(reader, self.schema, table, keys, index.find)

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
        for slot, entries in self._rows.columns.items():
            columns[slot] = _with_entries(columns[slot], entries, drawn)
        probabilities = buffers.empty(len(own) + len(drawn), np.float32)
        sampling.take_probabilities(self._weighted.probabilities, own, drawn, probabilities)
        columns[self._item, SAMPLING_PROBABILITY] = Column(probabilities)
        return Block(batch.rows, columns)


def _with_entries(batch: Column, entries: Column, rows: np.ndarray) -> Column:
    """A shuffled batch's matrix takes one call, since each waits for the GIL about as long as it runs."""
    values = batch.values
    is_matrix = not batch.splits and not isinstance(values, Text) and values.ndim == 2
    if not (is_matrix and values.flags.f_contiguous and not values.flags.c_contiguous):
        return concat_rows([batch, take_rows(entries, rows)])
    out = buffers.empty((values.shape[1], len(values) + len(rows)), np.result_type(values, entries.values))
    sampling.append_entries(values.T, entries.values, rows, out)
    return Column(out.T)

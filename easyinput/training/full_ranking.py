"""Ranks each eval positive among all the items of the catalogue, by a model's scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.columns import Block, Column
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.graph import wire
from easyinput.models import Model
from easyinput.models.heads import Head
from easyinput.models.label_units import in_label_units
from easyinput.serving.rank_features import RankFeatures
from easyinput.training.catalogue import Catalogue
from easyinput.training.evaluation import require_finite
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.ranked_lists import NOT_LISTED, RankedLists
from easyinput.training.ranking import FullMetric

_SCORES_AT_ONCE = 1 << 23
_LEAST_BATCH_ROWS = 2048
# With fewer items, a batch for each eval row would cost more in calls than it saves.
_LEAST_ITEMS_BY_ROW = 1024
# Equal inputs may give scores that differ in their last bits, by their place in a batch.
_TIE = 1e-6

Features = Mapping[str, Any]


class FullRanking:
    """One model against one catalogue. It runs eagerly, on the model's variables as they are at each call."""

    def __init__(self, catalogue: Catalogue, model: Model) -> None:
        self._catalogue = catalogue
        self._model = model
        self._heads = [head for head in model.heads if FullMetric.can_rank(head)]
        self._batch_rows = max(
            model.data_config.eval_batch_size or model.data_config.batch_size, _LEAST_BATCH_ROWS
        )
        # Only a reference model is known to work once on what a batch's rows share.
        can_share = catalogue.has_sides and not is_plugin(type(model))
        self._is_by_row = can_share and catalogue.count >= _LEAST_ITEMS_BY_ROW
        self._score = _Traced(catalogue, self._head_scores)
        self._towers = _towers_apart(catalogue, model)

    def lists(self, row_limit: int) -> Iterator[tuple[Head, RankedLists]]:
        """The ranks of the positives among the first `row_limit` eval rows, some rows at a time."""
        catalogue = self._catalogue
        item_embeddings = None
        at_once = min(max(_SCORES_AT_ONCE // catalogue.count, 1), self._batch_rows)
        for rows in catalogue.positives(row_limit, at_once):
            if self._towers:
                if item_embeddings is None:
                    item_embeddings = self._of_pairs(self._towers[1], rows.slice(0, 1))
                each_row = np.arange(rows.rows)
                users = self._towers[0](catalogue.pairs(rows, each_row, np.zeros_like(each_row)))
                scores = (users @ item_embeddings.T)[:, :, None]
            else:
                scores = self._of_pairs(self._score, rows).reshape(rows.rows, catalogue.count, -1)
            require_finite(scores, "score")
            yield from self._ranked(rows, scores)

    def _of_pairs(self, function: _Traced, rows: Block) -> np.ndarray:
        """The function's result for each row with each item, row by row."""
        count = self._catalogue.count
        pairs = rows.rows * count
        span = count if self._is_by_row else pairs
        results = []
        for first in range(0, pairs, span):
            for start in range(first, first + span, self._batch_rows):
                stop_if_interrupted()
                at, items = np.divmod(np.arange(start, min(start + self._batch_rows, first + span)), count)
                results.append(function(self._catalogue.pairs(rows, at, items)))
        return np.concatenate(results)

    def _ranked(self, rows: Block, scores: np.ndarray) -> Iterator[tuple[Head, RankedLists]]:
        catalogue = self._catalogue
        own = catalogue.items_of(rows)
        competes = _competitors(own, catalogue.training_items(rows), catalogue.count)
        sizes = np.count_nonzero(competes, axis=1) + 1
        weights = catalogue.weights_of(rows)
        for index, head in enumerate(self._heads):
            own_scores = scores[np.arange(rows.rows), own, index]
            tied = own_scores - _TIE * np.maximum(np.abs(own_scores), 1)
            ranks = np.count_nonzero((scores[:, :, index] >= tied[:, None]) & competes, axis=1)
            ranks[own < 0] = NOT_LISTED
            inverse = self._model.inverse_label_functions.get(head.label, np.asarray)
            kept = (np.ravel(inverse(catalogue.labels_of(rows)[head.label])) > 0) & (weights > 0)
            yield head, RankedLists(np.ones((kept.sum(), 1)), ranks[kept, None], sizes[kept], weights[kept])

    def _head_scores(self, features: Features) -> tf.Tensor:
        """`[rows, heads]`."""
        model = self._model
        if self._is_by_row:
            features = _of_one_row(features, self._catalogue)
        outputs = in_label_units(model(features, training=False), model.heads, model.inverse_label_functions)
        columns = []
        for head in self._heads:
            scores = outputs.get(head.score_key, outputs.get(head.prediction_key))
            scores = tf.reshape(tf.cast(scores, tf.float32), [-1, head.width])
            columns.append(scores[:, 0] if head.width == 1 else scores[:, 1] - scores[:, 0])
        return tf.stack(columns, axis=1)


class _Traced:
    """A function of a batch's features, as a graph that takes the batch's NumPy columns."""

    def __init__(self, catalogue: Catalogue, function: Callable[[Features], tf.Tensor]) -> None:
        types = wire.types_of(catalogue.empty_pairs().columns)

        def of_columns(*tensors: tf.Tensor) -> tf.Tensor:
            return function(catalogue.plan.present(wire.from_tensors(types, tensors))[0])

        self._call = tf.function(of_columns, wire.tensor_specs(types), autograph=False)

    def __call__(self, pairs: Block) -> np.ndarray:
        return self._call(*wire.to_arrays(pairs.columns)).numpy()


def _towers_apart(catalogue: Catalogue, model: Model) -> tuple[_Traced, _Traced] | None:
    """The user's and the item's embedding, if the model has towers and each reads its own side alone."""
    towers = model.separate_towers()
    if towers.keys() != {"user_tower", "item_tower"} or not catalogue.has_sides:
        return None
    user = towers["user_tower"]
    item = towers["item_tower"]
    if not all(map(catalogue.is_of_row, user.keys)) or not all(map(catalogue.is_of_item, item.keys)):
        return None
    return (
        _Traced(catalogue, lambda features: user.embed(features)["user_emb"]),
        _Traced(catalogue, lambda features: item.embed(features)["item_emb"]),
    )


def _of_one_row(features: Features, catalogue: Catalogue) -> RankFeatures:
    shared = {key: values[:1] for key, values in features.items() if catalogue.is_of_row(key)}
    own = {key: values for key, values in features.items() if key not in shared}
    values = next(iter(features.values()))
    rows = values.nrows() if isinstance(values, tf.RaggedTensor) else tf.shape(values)[0]
    return RankFeatures(shared, own, tf.zeros([rows], tf.int64))


def _competitors(own: np.ndarray, left_out: Column, count: int) -> np.ndarray:
    """`[rows, items]`: marks the items that each row's own is ranked against."""
    rows = np.arange(len(own))
    competes = np.ones((len(own), count), bool)
    competes[np.repeat(rows, left_out.lengths), left_out.values] = False
    competes[rows[own >= 0], own[own >= 0]] = False
    return competes

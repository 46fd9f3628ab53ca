"""The lists that ranking metrics judge: candidate lists, or each row's item among those of its batch."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from easyinput.training.metrics import HeadRows, UndefinedError

MOST_LEFT_OUT = 0.25
"""The share of the lists that a figure may leave out and still stand for the eval input."""
NOT_LISTED = 2**62
"""The rank of a positive that is not in its list, and so is never among the first k."""
_LEAST_ITEMS = 2 / 3
"""The share of the distinct items of a full batch in random order that a batch needs to be ranked."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RankedLists:
    """Lists that each have a positive. Items that have no gain need no column."""

    gains: np.ndarray
    """`[lists, columns]`: each item's label, and 0 for a negative."""
    ranks: np.ndarray
    """`[lists, columns]`: each item's place, from 0."""
    sizes: np.ndarray
    """The distinct items of each list."""
    weights: np.ndarray

    @property
    def positives(self) -> np.ndarray:
        return np.count_nonzero(self.gains, axis=1)


def rank_candidates(rows: HeadRows, repeats: np.ndarray, size: int) -> RankedLists:
    """Ranks each list of `size` rows by score.

    `repeats` marks each row whose item is that of the row before it. Such an item has its best label.
    """
    labels = rows.labels.ravel().astype(np.float64)
    order = np.lexsort((-rows.weights, -labels, rows.weights == 0, np.cumsum(~repeats)))
    weights = rows.weights[order].reshape(-1, size)
    scores = rows.scores.ravel()[order].reshape(-1, size)
    is_counted = ~repeats.reshape(-1, size) & (weights > 0)
    gains = np.where(is_counted, np.maximum(labels[order], 0).reshape(-1, size), 0)
    # Among equal scores the lowest gain comes first, so that a tie never helps a model.
    ranks = np.argsort(np.lexsort((gains, -scores, ~is_counted)), axis=1)
    positives = np.count_nonzero(gains, axis=1)
    kept = positives > 0
    mean_weights = np.sum(weights * (gains > 0), axis=1)[kept] / positives[kept]
    return RankedLists(gains[kept], ranks[kept], is_counted.sum(axis=1)[kept], mean_weights)


@dataclass(frozen=True)
class _RankedBatch:
    """The ranks and weights of a batch's positive rows, and what they were ranked among."""

    ranks: np.ndarray
    weights: np.ndarray
    rows: int
    own_items: int
    """The distinct items of the rows."""
    items: int
    """The distinct items of the rows and of the sampler."""


class BatchLists:
    """The rank of each row's item within its batch, for a whole evaluation.

    A batch with few distinct items is too easy. What is few is known only once all batches are in.
    """

    def __init__(self) -> None:
        self._batches: list[_RankedBatch] = []
        self._rows_by_item: Counter[object] = Counter()
        self._all_items: set[object] = set()

    def add(self, rows: HeadRows, ranks: np.ndarray, own_items: np.ndarray, drawn_items: np.ndarray) -> None:
        own = own_items.tolist()
        items = {*own, *drawn_items.tolist()}
        self._rows_by_item.update(own)
        self._all_items |= items
        kept = (rows.labels.ravel() > 0) & (rows.weights > 0)
        self._batches.append(
            _RankedBatch(ranks[kept], rows.weights[kept], len(own), len(set(own)), len(items))
        )

    def finish(self) -> Iterator[RankedLists]:
        """The lists of the batches that have about as many items as a full one of rows in random order."""
        total = sum(batch.weights.sum() for batch in self._batches)
        if not total:
            raise UndefinedError("no eval row has a label above 0, so no item is ranked. Add such rows.")
        full_rows = max(batch.rows for batch in self._batches)
        counts = np.array(list(self._rows_by_item.values()))
        expected = float(np.sum(1 - (1 - full_rows / counts.sum()) ** counts))
        kept: list[_RankedBatch] = []
        easy: list[_RankedBatch] = []
        for batch in self._batches:
            usual = min(expected + batch.items - batch.own_items, len(self._all_items))
            if batch.items >= _LEAST_ITEMS * usual:
                kept.append(batch)
            else:
                easy.append(batch)
        _explain_easy_batches(easy, full_rows, total)
        if all(batch.items == 1 for batch in kept):
            raise UndefinedError(
                "each eval batch holds one distinct item, which has none to be ranked against."
                " Raise eval_batch_size, or add a negative_sampler."
            )
        for batch in kept:
            ranks = batch.ranks[:, None]
            yield RankedLists(np.ones(ranks.shape), ranks, np.full(len(ranks), batch.items), batch.weights)


def _explain_easy_batches(easy: list[_RankedBatch], full_rows: int, total_weight: float) -> None:
    share = sum(batch.weights.sum() for batch in easy if batch.rows == full_rows) / total_weight
    problem = (
        f"{share:.1%} of the positive eval rows lie in batches that hold few distinct items, as in a file"
        " that is sorted by item, and are too easy to rank there. Shuffle the eval rows."
    )
    if share > MOST_LEFT_OUT:
        raise UndefinedError(problem)
    if share:
        _log.warning("ranking metrics leave out some rows: %s", problem)
    if short := sum(batch.rows for batch in easy if batch.rows < full_rows):
        _log.info("Ranking metrics leave out the %d rows of a short last batch, which has few items.", short)

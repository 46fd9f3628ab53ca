"""Metrics of where the positives come in their lists."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from easyinput.errors import ConfigError
from easyinput.models.heads import Head
from easyinput.training.metrics import Columns, Metric

UNRANKED = -1


def ranks_in_lists(scores: np.ndarray, positive: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """For `[lists, size]` arrays: the place of each positive from 0, behind any negative that it ties."""
    order = np.lexsort((positive, -scores, repeats))
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(order.shape[1]), axis=1)
    return np.where(positive & ~repeats, ranks, UNRANKED)


class _RankingMetric(Metric):
    """A mean over lists. Its predictions are ranks, with a row for each list."""

    ranks_lists = True
    _short_name: str

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(head.width == 1, "one score for each row")
        if not options.topk:
            raise ConfigError(f"{self._aliases[0]} has topk: 0. Set it to 1 or more.")
        self.name, self._k = f"{self._short_name}@{options.topk}{head.suffix}", options.topk
        self._total, self._lists = 0.0, 0

    def update(self, predictions: np.ndarray, labels: np.ndarray, columns: Columns) -> None:
        ranks = predictions[(predictions != UNRANKED).any(axis=1)]
        is_ranked = ranks != UNRANKED
        self._total += float(self._values(ranks, is_ranked & (ranks < self._k), is_ranked.sum(axis=1)).sum())
        self._lists += len(ranks)

    def result(self) -> float | None:
        return self._total / self._lists if self._lists else None

    @abstractmethod
    def _values(self, ranks: np.ndarray, hits: np.ndarray, positives: np.ndarray) -> np.ndarray: ...


class HitRate(_RankingMetric):
    _aliases, _short_name = ("hit_rate_at_topk",), "hr"

    def _values(self, ranks: np.ndarray, hits: np.ndarray, positives: np.ndarray) -> np.ndarray:
        return hits.max(axis=1)


class Recall(_RankingMetric):
    _aliases, _short_name = ("recall_at_topk",), "recall"

    def _values(self, ranks: np.ndarray, hits: np.ndarray, positives: np.ndarray) -> np.ndarray:
        return hits.sum(axis=1) / positives


class NDCG(_RankingMetric):
    _aliases, _short_name = ("ndcg_at_topk",), "ndcg"

    def _values(self, ranks: np.ndarray, hits: np.ndarray, positives: np.ndarray) -> np.ndarray:
        best = np.cumsum(1 / np.log2(np.arange(ranks.shape[1]) + 2))[np.minimum(positives, self._k) - 1]
        return (hits / np.log2(np.maximum(ranks, 0) + 2)).sum(axis=1) / best

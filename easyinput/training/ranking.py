"""Metrics of where the positives come in their lists."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections import Counter
from typing import Any

import numpy as np

from easyinput.errors import ConfigError
from easyinput.models.heads import Head, MultiClassHead
from easyinput.training.metrics import Metric, UndefinedError
from easyinput.training.ranked_lists import MOST_LEFT_OUT, NOT_LISTED, RankedLists

SAMPLED = "sampled_"
"""Starts the name of a recall within lists, which are a sample of the items. It also goes by the rest."""

_log = logging.getLogger(__name__)


class RankingMetric(Metric):
    """A weighted mean over lists. It leaves out those that cannot tell a good model from a bad one."""

    _short_name: str
    _LONGER_LISTS = (
        "make the lists longer: by more candidates, or under a softmax by a larger eval_batch_size"
    )

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(self.can_rank(head), "one score for each row")
        if not options.topk:
            raise ConfigError(f"{self._aliases[0]} has topk: 0. Set it to 1 or more.")
        self.name = f"{self._short_name}@{options.topk}{head.suffix}"
        self.k = options.topk
        self._total = 0.0
        self._weight = 0.0
        self._left_out: Counter[str] = Counter()

    @staticmethod
    def can_rank(head: Head) -> bool:
        return head.width == 1

    def update(self, lists: RankedLists) -> None:
        too_short = (
            f"have {self.k} distinct items or fewer, so that all are in the top {self.k}. Lower topk, or"
            f" {self._LONGER_LISTS}."
        )
        weights = lists.weights
        problems = {too_short: lists.sizes <= self.k, **self._problems(lists)}
        for problem, has_problem in problems.items():
            self._left_out[problem] += weights[has_problem].sum()
            weights = np.where(has_problem, 0, weights)
        top_gains = np.where(lists.ranks < self.k, lists.gains, 0)
        self._total += float(weights @ self._values(lists, top_gains))
        self._weight += float(weights.sum())

    def result(self) -> float:
        left_out = self._left_out.total()
        if not left_out + self._weight:
            raise UndefinedError(f'no list has a row whose "{self.head.label}" is above 0. Add such rows.')
        problems = " ".join(
            f"{weight / (left_out + self._weight):.1%} of the lists {problem}"
            for problem, weight in self._left_out.most_common()
            if weight
        )
        if left_out > MOST_LEFT_OUT * (left_out + self._weight):
            raise UndefinedError(problems)
        if left_out:
            _log.warning("%s leaves out some lists: %s", self.name, problems)
        return self._total / self._weight

    def _problems(self, lists: RankedLists) -> dict[str, np.ndarray]:
        """Marks, by cause, the lists for which every order gives the same value."""
        return {
            "have no negative, since every label is above 0. Add negatives with the label 0, or use"
            " ndcg_at_topk for grades.": lists.positives == lists.sizes
        }

    @abstractmethod
    def _values(self, lists: RankedLists, top_gains: np.ndarray) -> np.ndarray:
        """Each list's value. `top_gains` is 0 for the items outside the first k."""


class HitRate(RankingMetric):
    """Whether a positive is among the first k."""

    _aliases = ("hit_rate_at_topk",)
    _short_name = "hr"

    def _problems(self, lists: RankedLists) -> dict[str, np.ndarray]:
        return super()._problems(lists) | {
            f"have fewer than {self.k} negatives, so that any order has a hit. Lower topk, add negatives,"
            " or use recall_at_topk.": lists.sizes - lists.positives < self.k
        }

    def _values(self, lists: RankedLists, top_gains: np.ndarray) -> np.ndarray:
        return np.count_nonzero(top_gains, axis=1) > 0


class Recall(RankingMetric):
    """The share of the positives that are among the first k."""

    _aliases = ("recall_at_topk",)
    _short_name = f"{SAMPLED}recall"

    def _values(self, lists: RankedLists, top_gains: np.ndarray) -> np.ndarray:
        return np.count_nonzero(top_gains, axis=1) / lists.positives


class NDCG(RankingMetric):
    """The discounted gain of the first k, as a share of the best order's."""

    _aliases = ("ndcg_at_topk",)
    _short_name = "ndcg"

    def _problems(self, lists: RankedLists) -> dict[str, np.ndarray]:
        best_items = np.sum(lists.gains == lists.gains.max(axis=1, keepdims=True), axis=1)
        return {
            "have the same label for every item, so that any order is the best. Add negatives with the"
            " label 0.": best_items == lists.sizes
        }

    def _values(self, lists: RankedLists, top_gains: np.ndarray) -> np.ndarray:
        best_gains = -np.sort(-lists.gains, axis=1)[:, : self.k]
        best = best_gains @ _discounts(np.arange(best_gains.shape[1]))
        return np.sum(top_gains * _discounts(lists.ranks), axis=1) / best


class FullMetric(RankingMetric):
    """A metric over lists that each hold one positive, and the catalogue's items that its user lacks."""

    _LONGER_LISTS = "give the catalogue more items"
    _listed = 0
    _not_listed = 0

    @staticmethod
    def can_rank(head: Head) -> bool:
        return head.width == (2 if isinstance(head, MultiClassHead) else 1)

    def update(self, lists: RankedLists) -> None:
        super().update(lists)
        not_listed = int(np.count_nonzero(lists.ranks == NOT_LISTED))
        self._not_listed += not_listed
        self._listed += len(lists.ranks) - not_listed

    def result(self) -> float:
        if self._not_listed and not self._listed:
            raise UndefinedError(
                "the catalogue has the item of no eval positive. Add them to catalogue_path."
            )
        if self._not_listed:
            _log.warning(
                "%s counts %s of %s eval positives as misses, since the catalogue lacks their items.",
                self.name,
                f"{self._not_listed:,}",
                f"{self._not_listed + self._listed:,}",
            )
        return super().result()


class FullRecall(FullMetric, Recall):
    """Whether the positive is among the first k of the catalogue."""

    _short_name = "full_recall"


class FullNDCG(FullMetric, NDCG):
    """The discount of the positive's place, if it is among the first k of the catalogue."""

    _short_name = "full_ndcg"


def _discounts(ranks: np.ndarray) -> np.ndarray:
    return 1 / np.log2(ranks + 2)

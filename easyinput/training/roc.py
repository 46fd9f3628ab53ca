"""Weighted counts of positives and negatives by score, from which AUC and F1 follow."""

from __future__ import annotations

import numpy as np


class ScoreCounts:
    """The weight of the positive and the negative rows at each score.

    It is exact up to `capacity` distinct scores. Beyond that, neighbours merge, so that memory stays bounded.
    """

    def __init__(self, capacity: int = 1 << 19) -> None:
        self._capacity = capacity
        self._parts = [np.zeros((3, 0))]
        self._pending = 0

    def add(self, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> None:
        counts = np.array([scores, weights * positive, weights * ~positive], np.float64)
        self._parts.append(counts[:, weights > 0])
        self._pending += len(scores)
        if self._pending > self._capacity:
            self._merged()

    def totals(self) -> tuple[float, float]:
        """The weight of the positives and of the negatives. The figures below need both."""
        _, positives, negatives = self._merged()
        return positives.sum(), negatives.sum()

    def auc(self) -> float:
        _, positives, negatives = self._merged()
        pairs = positives.sum() * negatives.sum()
        return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs)

    def max_f1(self) -> float:
        _, positives, negatives = self._merged()
        hits = np.cumsum(positives[::-1])
        false_alarms = np.cumsum(negatives[::-1])
        return float(np.max(2 * hits / (hits + false_alarms + positives.sum())))

    def _merged(self) -> np.ndarray:
        scores, positives, negatives = np.concatenate(self._parts, axis=1)
        scores, bins = np.unique(scores, return_inverse=True)
        positives = np.bincount(bins, positives)
        negatives = np.bincount(bins, negatives)
        if len(scores) > self._capacity:
            # Bins of equal mass leave the fewest pairs tied, however the scores are spread.
            rows = positives + negatives
            quantiles = np.floor((np.cumsum(rows) - rows / 2) * (self._capacity / rows.sum()))
            bins = np.unique(quantiles, return_inverse=True)[1]
            scores = np.bincount(bins, scores * rows) / np.bincount(bins, rows)
            positives = np.bincount(bins, positives)
            negatives = np.bincount(bins, negatives)
        self._parts = [np.array([scores, positives, negatives])]
        self._pending = 0
        return self._parts[0]


def auc_by_group(
    groups: np.ndarray, scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The AUC, and the weight of the positives and the negatives, of each group that has both."""
    order = np.lexsort((scores, groups))
    groups, scores, positive, weights = (values[order] for values in (groups, scores, positive, weights))
    starts_tie = np.r_[True, (groups[1:] != groups[:-1]) | (scores[1:] != scores[:-1])]
    ties = np.cumsum(starts_tie) - 1
    tie_groups = groups[starts_tie]
    tie_positives = np.bincount(ties, weights * positive)
    tie_negatives = np.bincount(ties, weights * ~positive)
    positives = np.bincount(tie_groups, tie_positives)
    negatives = np.bincount(tie_groups, tie_negatives)
    in_earlier_groups = (np.cumsum(negatives) - negatives)[tie_groups]
    beaten = np.cumsum(tie_negatives) - tie_negatives / 2 - in_earlier_groups
    wins = np.bincount(tie_groups, tie_positives * beaten)
    mixed = (positives > 0) & (negatives > 0)
    return wins[mixed] / (positives * negatives)[mixed], positives[mixed], negatives[mixed]

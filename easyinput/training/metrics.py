"""Metrics, in NumPy, so that they are the same under every engine."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import six

from easyinput.errors import ConfigError, suggestion
from easyinput.models.heads import BinaryHead, Head, MultiClassHead, RegressionHead
from easyinput.registry import RegistryMeta
from easyinput.training.roc import ScoreCounts, auc_by_group


class UndefinedError(Exception):
    """The eval rows cannot support a figure. The text gives the cause and the fix."""


@dataclass(frozen=True)
class HeadRows:
    """One head's predictions for one batch, with the rows' labels, weights and grouping columns."""

    predictions: np.ndarray
    scores: np.ndarray
    """What rows are ranked by: the logits, where there are any."""
    labels: np.ndarray
    weights: np.ndarray
    columns: Mapping[str, np.ndarray]


class Metric(six.with_metaclass(RegistryMeta)):  # type: ignore[misc]
    """One figure for one head. A subclass's first alias is its option in `metrics_set` and its name."""

    _aliases: tuple[str, ...]
    higher_is_better = True
    columns: tuple[str, ...] = ()
    """The fields or features that it needs."""

    def __init__(self, options: Any, head: Head) -> None:
        self.head = head
        self.name = self._aliases[0] + head.suffix

    @abstractmethod
    def result(self) -> float:
        """Raises UndefinedError where the rows cannot support the figure."""

    def _require(self, suits_head: bool, needed: str) -> None:
        if not suits_head:
            raise ConfigError(
                f'{self._aliases[0]} needs {needed}, which model_config does not make of "{self.head.label}".'
                " Choose another metric, or change loss_type or num_class."
            )


class RowMetric(Metric):
    """A metric in which a row of weight 9 counts as 9 such rows."""

    @abstractmethod
    def update(self, rows: HeadRows) -> None: ...


class _BinaryMetric(RowMetric):
    """A metric of the order of the positive and the negative rows."""

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        two_classes = (type(head), head.width) in [(BinaryHead, 1), (MultiClassHead, 2)]
        self._require(two_classes, "a label with two classes")

    def update(self, rows: HeadRows) -> None:
        logits = rows.scores.reshape(-1, self.head.width)
        scores = logits[:, 0] if self.head.width == 1 else logits[:, 1].astype(np.float64) - logits[:, 0]
        self._add(scores, rows.labels.ravel() >= 0.5, rows)

    @abstractmethod
    def _add(self, scores: np.ndarray, positive: np.ndarray, rows: HeadRows) -> None: ...


class _CurveMetric(_BinaryMetric):
    """A metric over all thresholds of the score."""

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._counts = ScoreCounts()

    def _add(self, scores: np.ndarray, positive: np.ndarray, rows: HeadRows) -> None:
        self._counts.add(scores, positive, rows.weights)

    def result(self) -> float:
        positives, negatives = self._counts.totals()
        if not positives or not negatives:
            raise UndefinedError(
                f'no eval row is a {"negative" if positives else "positive"} of "{self.head.label}", or those'
                " that are have weight 0. Evaluate on rows of both labels: drawn negatives do not count."
            )
        return self._value()

    @abstractmethod
    def _value(self) -> float: ...


class AUC(_CurveMetric):
    """The area under the ROC curve."""

    _aliases = ("auc",)

    def _value(self) -> float:
        return self._counts.auc()


class MaxF1(_CurveMetric):
    """The F1 score at the best threshold."""

    _aliases = ("max_f1",)

    def _value(self) -> float:
        return self._counts.max_f1()


class GAUC(_BinaryMetric):
    """The mean AUC of the users that have both labels."""

    _aliases = ("gauc",)
    _group_option = "uid_field"
    _REDUCTIONS = ("mean", "mean_by_sample_num", "mean_by_positive_num")

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self.columns = (getattr(options, self._group_option),)
        if not self.columns[0]:
            raise ConfigError(f"{self._aliases[0]} has no {self._group_option}. Name a field or a feature.")
        self._reduction = options.reduction
        if self._reduction not in self._REDUCTIONS:
            raise ConfigError(
                f'no reduction "{self._reduction}". {suggestion(self._reduction, self._REDUCTIONS)}'
            )
        self._group_numbers: dict[object, int] = {}
        self._batches: list[tuple[np.ndarray, ...]] = []

    def _add(self, scores: np.ndarray, positive: np.ndarray, rows: HeadRows) -> None:
        numbers = self._group_numbers
        keys = rows.columns[self.columns[0]].ravel().tolist()
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        self._batches.append((groups, scores, positive, rows.weights))

    def result(self) -> float:
        aucs, positives, negatives = auc_by_group(*map(np.concatenate, zip(*self._batches, strict=True)))
        if not len(aucs):
            raise UndefinedError(
                f'no "{self.columns[0]}" has both a positive and a negative eval row.'
                f" Check {self._group_option}, or use auc."
            )
        weights = {"mean_by_sample_num": positives + negatives, "mean_by_positive_num": positives}
        return float(np.average(aucs, weights=weights.get(self._reduction)))


class SessionAUC(GAUC):
    """The mean AUC of the sessions that have both labels."""

    _aliases = ("session_auc",)
    _group_option = "session_id_field"


class _MeanMetric(RowMetric):
    """A weighted mean over rows."""

    _total = 0.0
    _weight = 0.0

    def update(self, rows: HeadRows) -> None:
        values = self._values(rows.predictions, rows.labels).reshape(len(rows.weights), -1)
        self._total += float(rows.weights @ values.mean(axis=1))
        self._weight += float(rows.weights.sum())

    def result(self) -> float:
        return self._total / self._weight

    @abstractmethod
    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray: ...


class Accuracy(_MeanMetric):
    """The share of rows whose likeliest class is right."""

    _aliases = ("accuracy",)

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(not isinstance(head, RegressionHead), "a label with classes")

    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if isinstance(self.head, MultiClassHead):
            return predictions.argmax(axis=1) == labels.ravel()
        return (predictions.ravel() > 0.5) == (labels.ravel() >= 0.5)


class _ErrorMetric(_MeanMetric):
    """The mean of a power of the distance between prediction and label."""

    higher_is_better = False
    _power: int

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(not isinstance(head, MultiClassHead), "a number or a binary label")

    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(predictions.ravel().astype(np.float64) - labels.ravel()) ** self._power


class MeanAbsoluteError(_ErrorMetric):
    """The mean distance."""

    _aliases = ("mean_absolute_error",)
    _power = 1


class MeanSquaredError(_ErrorMetric):
    """The mean squared distance."""

    _aliases = ("mean_squared_error",)
    _power = 2


class RootMeanSquaredError(_ErrorMetric):
    """The root of the mean squared distance."""

    _aliases = ("root_mean_squared_error",)
    _power = 2

    def result(self) -> float:
        return math.sqrt(super().result())


def default_metric(head: Head) -> Metric:
    if isinstance(head, RegressionHead):
        return MeanSquaredError(None, head)
    return AUC(None, head) if head.width == 1 else Accuracy(None, head)

"""Metrics, in NumPy, so that they are the same under every engine."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import six

from easyinput.errors import ConfigError, suggestion
from easyinput.models.heads import BinaryHead, Head, MultiClassHead, RegressionHead
from easyinput.registry import RegistryMeta
from easyinput.training.roc import ScoreCounts, auc_by_group

Columns = Mapping[str, np.ndarray]


class Metric(six.with_metaclass(RegistryMeta)):  # type: ignore[misc]
    """One figure for one head. A subclass's first alias is its option in `metrics_set` and its name."""

    _aliases: tuple[str, ...]
    higher_is_better = True
    ranks_lists = False
    """Whether `update` takes ranks as its predictions."""
    columns: tuple[str, ...] = ()
    """The fields or features that `update` needs."""

    def __init__(self, options: Any, head: Head) -> None:
        self.head = head
        self.name = self._aliases[0] + head.suffix

    @abstractmethod
    def update(self, predictions: np.ndarray, labels: np.ndarray, columns: Columns) -> None: ...

    @abstractmethod
    def result(self) -> float | None:
        """None where the rows leave the figure undefined."""

    def _require(self, suits_head: bool, needed: str) -> None:
        if not suits_head:
            raise ConfigError(
                f'{self._aliases[0]} needs {needed}, which model_config does not make of "{self.head.label}".'
                " Choose another metric, or change loss_type or num_class."
            )


class _BinaryMetric(Metric):
    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        two_classes = (type(head), head.width) in [(BinaryHead, 1), (MultiClassHead, 2)]
        self._require(two_classes, "a label with two classes")

    def update(self, predictions: np.ndarray, labels: np.ndarray, columns: Columns) -> None:
        self._add(predictions.reshape(-1, self.head.width)[:, -1], labels.ravel() >= 0.5, columns)

    @abstractmethod
    def _add(self, scores: np.ndarray, positive: np.ndarray, columns: Columns) -> None: ...


class _CurveMetric(_BinaryMetric):
    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._counts = ScoreCounts()

    def _add(self, scores: np.ndarray, positive: np.ndarray, columns: Columns) -> None:
        self._counts.add(scores, positive)


class AUC(_CurveMetric):
    _aliases = ("auc",)

    def result(self) -> float | None:
        return self._counts.auc()


class MaxF1(_CurveMetric):
    _aliases = ("max_f1",)

    def result(self) -> float | None:
        return self._counts.max_f1()


class GAUC(_BinaryMetric):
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
        self._batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def _add(self, scores: np.ndarray, positive: np.ndarray, columns: Columns) -> None:
        numbers, keys = self._group_numbers, columns[self.columns[0]].ravel().tolist()
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        self._batches.append((groups, scores, positive))

    def result(self) -> float | None:
        aucs, positives, negatives = auc_by_group(*map(np.concatenate, zip(*self._batches, strict=True)))
        weights = {"mean_by_sample_num": positives + negatives, "mean_by_positive_num": positives}
        return float(np.average(aucs, weights=weights.get(self._reduction))) if len(aucs) else None


class SessionAUC(GAUC):
    _aliases = ("session_auc",)
    _group_option = "session_id_field"


class _MeanMetric(Metric):
    _total, _count = 0.0, 0

    def update(self, predictions: np.ndarray, labels: np.ndarray, columns: Columns) -> None:
        values = self._values(predictions, labels)
        self._total += float(values.sum(dtype=np.float64))
        self._count += values.size

    def result(self) -> float:
        return self._total / self._count

    @abstractmethod
    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray: ...


class Accuracy(_MeanMetric):
    _aliases = ("accuracy",)

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(not isinstance(head, RegressionHead), "a label with classes")

    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if isinstance(self.head, MultiClassHead):
            return predictions.argmax(axis=1) == labels.ravel()
        return (predictions.ravel() > 0.5) == (labels.ravel() >= 0.5)


class _ErrorMetric(_MeanMetric):
    higher_is_better = False
    _power: int

    def __init__(self, options: Any, head: Head) -> None:
        super().__init__(options, head)
        self._require(not isinstance(head, MultiClassHead), "a number or a binary label")

    def _values(self, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.abs(predictions.ravel().astype(np.float64) - labels.ravel()) ** self._power


class MeanAbsoluteError(_ErrorMetric):
    _aliases = ("mean_absolute_error",)
    _power = 1


class MeanSquaredError(_ErrorMetric):
    _aliases = ("mean_squared_error",)
    _power = 2


class RootMeanSquaredError(_ErrorMetric):
    _aliases = ("root_mean_squared_error",)
    _power = 2

    def result(self) -> float:
        return math.sqrt(super().result())


def default_metric(head: Head) -> Metric:
    if isinstance(head, RegressionHead):
        return MeanSquaredError(None, head)
    return AUC(None, head) if head.width == 1 else Accuracy(None, head)

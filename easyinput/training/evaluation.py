"""Sums the batches of one pass over the eval input into the config's metrics."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from easyinput.errors import ConfigError, ConfigPath, DataError
from easyinput.models.heads import Head
from easyinput.protos.eval_pb2 import EvalConfig, TopK
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.list_users import UserCheck
from easyinput.training.metrics import HeadRows, Metric, RowMetric, UndefinedError, default_metric
from easyinput.training.ranked_lists import BatchLists, RankedLists, rank_candidates
from easyinput.training.ranking import NDCG, SAMPLED, FullMetric, FullNDCG, FullRecall, HitRate, RankingMetric

Results = dict[str, float | None]
T = TypeVar("T")
_DEFAULT_K = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ListLayout:
    """Where the lists come from that an evaluation ranks."""

    size: int
    """The most items that a list can have."""
    in_batch: bool = False
    """Whether the model ranks each row's item among those of its batch. Otherwise rows are candidates."""
    user_columns: Sequence[str] = ()
    id_columns: Sequence[str] = ()
    """Ids that may be the user's or the item's."""


class Evaluation:
    """One pass over what `EvalPlan.step` gives for each batch."""

    def __init__(self, config: EvalConfig, heads: Sequence[Head], lists: ListLayout | None = None) -> None:
        self._heads = heads
        metrics = _create_metrics(config, heads, lists)
        self._full = [metric for metric in metrics if isinstance(metric, FullMetric)]
        self._metrics = [metric for metric in metrics if metric not in self._full]
        self._ranking = [metric for metric in self._metrics if isinstance(metric, RankingMetric)]
        self._candidates = lists.size if lists and not lists.in_batch else 0
        # The limit is rounded up to whole candidate lists.
        list_size = self._candidates or 1
        self._row_limit = math.ceil(config.num_examples / list_size) * list_size
        self._batch_lists = BatchLists() if lists and lists.in_batch else None
        self._user_check = None
        if lists and self._candidates and self._ranking:
            self._user_check = UserCheck(lists.size, lists.user_columns, lists.id_columns)
        self._rows = 0
        self._weight = 0.0
        self._total_loss = 0.0
        self.rows_checksum = 0
        """Tells the rows of one pass from those of another, in any order, if the batches have checksums."""
        self.columns = sorted({name for metric in self._metrics for name in metric.columns})
        self.higher_is_better = _by_all_names({"loss": False} | {m.name: m.higher_is_better for m in metrics})
        always_null = {
            metric.name: f"a list has at most {lists.size} items, so all are in the top {metric.k}."
            for metric in self._ranking
            if lists and lists.size <= metric.k
        }
        self.always_null = _by_all_names(always_null)

    def run(self, batches: Iterable[Mapping[str, np.ndarray]]) -> Results:
        for batch in batches:
            stop_if_interrupted()
            self._update(batch)
            if 0 < self._row_limit <= self._rows:
                break
        if not self._rows:
            raise DataError("the eval input gave no rows. Check eval_input_path.")
        if not self._weight:
            raise DataError("every eval row has weight 0. Check sample_weight, and that field's values.")
        return _by_all_names(self._results())

    def run_on_catalogue(self, rank: Callable[[int], Iterable[tuple[Head, RankedLists]]]) -> Results:
        """After `run`. `rank` takes the number of rows that were evaluated."""
        for head, lists in rank(self._rows):
            _rank(self._full, head, lists)
        return _results_of(self._full)

    def _update(self, whole: Mapping[str, np.ndarray]) -> None:
        count = len(whole["losses"])
        taken = min(count, self._row_limit - self._rows) if self._row_limit else count
        # This also drops a shared sampler's items, which follow the rows' own in each item feature.
        batch = {key: values[:taken] for key, values in whole.items()}
        weights = _checked_weights(batch)
        columns = _under("column/", batch)
        rows = {head: _rows_of(head, batch, weights, columns) for head in self._heads}
        self._rows += taken
        self._weight += float(weights.sum())
        self._total_loss += float(weights @ require_finite(batch["losses"], "loss"))
        if "checksums" in batch:
            self.rows_checksum = (self.rows_checksum + int(batch["checksums"].sum())) % 2**64
        for metric in self._metrics:
            if isinstance(metric, RowMetric):
                metric.update(rows[metric.head])
        if self._batch_lists:
            own_items, drawn_items = np.split(whole["items"], [count])
            self._batch_lists.add(rows[self._heads[0]], batch["ranks"], own_items, drawn_items)
        elif self._user_check:
            self._user_check.add(_under("watched/", batch), batch["items"])
            for head in self._heads:
                _rank(self._ranking, head, rank_candidates(rows[head], batch["repeats"], self._candidates))

    def _results(self) -> Results:
        results: Results = {metric.name: None for metric in self._metrics}
        results["loss"] = self._total_loss / self._weight
        results["rows"] = self._rows
        metrics = self._metrics
        try:
            if self._user_check:
                self._user_check.finish()
            if self._batch_lists:
                for lists in self._batch_lists.finish():
                    _rank(self._ranking, self._heads[0], lists)
        except UndefinedError as error:
            metrics = [metric for metric in metrics if metric not in self._ranking]
            names = [metric.name for metric in self._ranking]
            if self._batch_lists:
                # The softmax is over the same lists.
                names.append("loss")
                results["loss"] = None
            _log.warning("%s %s null: %s", ", ".join(names), "are" if len(names) > 1 else "is", error)
        return results | _results_of(metrics)


def _rank(metrics: Sequence[RankingMetric], head: Head, lists: RankedLists) -> None:
    for metric in metrics:
        if metric.head.key == head.key:
            metric.update(lists)


def _results_of(metrics: Sequence[Metric]) -> Results:
    results: Results = {}
    for metric in metrics:
        try:
            results[metric.name] = metric.result()
        except UndefinedError as error:
            results[metric.name] = None
            _log.warning("%s is null: %s", metric.name, error)
    return results


def _by_all_names(values: dict[str, T]) -> dict[str, T]:
    """With `sampled_recall@k` also under `recall@k`, which is its name in EasyRec."""
    return values | {name.removeprefix(SAMPLED): value for name, value in values.items()}


def _under(prefix: str, batch: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {key.removeprefix(prefix): values for key, values in batch.items() if key.startswith(prefix)}


def _checked_weights(batch: Mapping[str, np.ndarray]) -> np.ndarray:
    if "weights" not in batch:
        return np.ones(len(batch["losses"]))
    weights = batch["weights"].ravel().astype(np.float64)
    bad = weights[~(np.isfinite(weights) & (weights >= 0))]
    if bad.size:
        raise DataError(f"an eval row has the sample_weight {bad[0]:g}. Give each a weight of 0 or more.")
    return weights


def _rows_of(
    head: Head, batch: Mapping[str, np.ndarray], weights: np.ndarray, columns: Mapping[str, np.ndarray]
) -> HeadRows:
    labels = batch[f"label/{head.label}"]
    head.check_labels(labels)
    predictions = require_finite(batch[f"prediction/{head.key}"], "prediction")
    return HeadRows(
        predictions, require_finite(batch[f"score/{head.key}"], "score"), labels, weights, columns
    )


def require_finite(values: np.ndarray, what: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise DataError(
            f"the {what} of an eval row is not finite. Lower the learning rate,"
            " or scale large numbers with min_val and max_val or a normalizer_fn."
        )
    return values


def _create_metrics(config: EvalConfig, heads: Sequence[Head], lists: ListLayout | None) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    stated: dict[str, object] = {}
    common = {("eval_config", "metrics_set", index): entry for index, entry in enumerate(config.metrics_set)}
    plain_heads = [head for head in heads if not head.metrics]
    requests = [(place, entry, [head]) for head in heads for place, entry in head.metrics.items()]
    requests += [(place, entry, plain_heads) for place, entry in common.items()]
    for place, entry, its_heads in requests:
        for option, options in entry.ListFields():
            at = (*place, option.name)
            for head in its_heads:
                values = [getattr(options, name) for name in options.DESCRIPTOR.fields_by_name]
                for kind in _kinds_of(option.name, bool(lists), bool(config.catalogue_path), at):
                    metric = _create_metric(kind, options, head, at)
                    if stated.setdefault(metric.name, values) != values:
                        problem = f"{option.name} is listed twice, with different options. Keep one."
                        raise ConfigError(problem, at)
                    metrics[metric.name] = metric
    judged = {metric.head for metric in metrics.values()}
    created = [*metrics.values(), *_default_metrics([head for head in heads if head not in judged], lists)]
    return created + _default_full_metrics(heads, created) if config.catalogue_path else created


def _kinds_of(option: str, has_lists: bool, has_catalogue: bool, at: ConfigPath) -> list[type[Metric]]:
    """The metrics that an option of `metrics_set` asks for."""
    kind = Metric.create_class(option)
    if not issubclass(kind, RankingMetric):
        return [kind]
    if not has_lists and not has_catalogue:
        raise ConfigError(
            f"{option} needs lists to rank. Add candidate_lists to data_config or catalogue_path to"
            " eval_config, or use DSSM with loss_type: SOFTMAX_CROSS_ENTROPY.",
            at,
        )
    kinds: list[type[Metric]] = [kind] if has_lists else []
    if has_catalogue:
        # A list of the catalogue has one positive, so its hit rate is its recall.
        kinds += [FullRecall, FullNDCG] if kind is NDCG else [FullRecall]
    return kinds


def _create_metric(kind: type[Metric], options: object, head: Head, at: ConfigPath) -> Metric:
    try:
        return kind(options, head)
    except ConfigError as error:
        raise ConfigError(str(error), at) from None


def _default_full_metrics(heads: Sequence[Head], stated: Sequence[Metric]) -> list[Metric]:
    if not (ranked := [head for head in heads if FullMetric.can_rank(head)]):
        raise ConfigError(
            "catalogue_path needs one score for each row, which model_config makes of no label."
            " Remove it, or change num_class.",
            ("eval_config", "catalogue_path"),
        )
    judged = {metric.head for metric in stated if isinstance(metric, FullMetric)}
    return [FullRecall(TopK(topk=_DEFAULT_K), head) for head in ranked if head not in judged]


def _default_metrics(heads: Sequence[Head], lists: ListLayout | None) -> list[Metric]:
    if not lists or any(head.width > 1 for head in heads):
        return [default_metric(head) for head in heads]
    cutoffs = [_DEFAULT_K]
    if 1 < lists.size <= _DEFAULT_K:
        cutoffs.append(lists.size // 2)
    return [kind(TopK(topk=k), head) for head in heads for k in cutoffs for kind in (HitRate, NDCG)]

"""Sums the batches of one pass over the eval input into the config's metrics."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from easyinput.errors import ConfigError, DataError
from easyinput.models.heads import Head
from easyinput.protos.eval_pb2 import EvalConfig, TopK
from easyinput.training import ranking
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.metrics import Metric, default_metric

Results = dict[str, float | None]
REPEATS = "_repeats"
"""The name under which an Evaluation asks for the mask of candidate lists."""

_log = logging.getLogger(__name__)


class Evaluation:
    def __init__(
        self, config: EvalConfig, heads: Sequence[Head], list_size: int = 0, has_ranks: bool = False
    ) -> None:
        """`list_size` is that of the candidate lists, if any. `has_ranks` says that the model ranks."""
        self._heads, self._list_size = heads, list_size
        self._row_limit = config.num_examples + -config.num_examples % (list_size or 1)
        self._metrics = _create_metrics(config, heads, bool(list_size or has_ranks))
        self.columns = sorted({name for metric in self._metrics for name in metric.columns})
        self.higher_is_better = {"loss": False} | {m.name: m.higher_is_better for m in self._metrics}

    def run(self, batches: Iterable[Mapping[str, np.ndarray]]) -> Results:
        """Takes what `EvalPlan.step` gives for each batch. An Evaluation runs once."""
        rows, total_loss = 0, 0.0
        for batch in batches:
            stop_if_interrupted()
            if self._row_limit:
                batch = {key: values[: self._row_limit - rows] for key, values in batch.items()}
            self._update(batch)
            rows += len(batch["losses"])
            total_loss += float(batch["losses"].sum(dtype=np.float64))
            if 0 < self._row_limit <= rows:
                break
        if not rows:
            raise DataError("the eval input gave no rows. Check eval_input_path.")
        results = {metric.name: metric.result() for metric in self._metrics}
        for name in (name for name, value in results.items() if value is None):
            _log.warning("%s is undefined: there are no positive and negative eval rows to compare.", name)
        return {**results, "loss": total_loss / rows, "rows": rows}

    def _update(self, batch: Mapping[str, np.ndarray]) -> None:
        for head in self._heads:
            head.check_labels(batch[f"label/{head.label}"])
        if not np.isfinite(batch["losses"]).all():
            raise DataError(
                "the loss of an eval row is not finite. Lower the learning rate,"
                " or scale large numbers with min_val and max_val or a normalizer_fn."
            )
        columns = {name: batch[f"column/{name}"] for name in self.columns}
        ranks = {head: self._ranks(batch, head) for head in {m.head for m in self._metrics if m.ranks_lists}}
        for metric in self._metrics:
            head = metric.head
            predictions = ranks[head] if metric.ranks_lists else batch[f"output/{head.prediction_key}"]
            metric.update(predictions, batch[f"label/{head.label}"], columns)

    def _ranks(self, batch: Mapping[str, np.ndarray], head: Head) -> np.ndarray:
        positive = batch[f"label/{head.label}"].ravel() > 0
        if not self._list_size:
            return np.where(positive, batch["ranks"], ranking.UNRANKED)[:, None]
        rows = batch[f"output/{head.score_key}"], positive, batch[f"column/{REPEATS}"]
        return ranking.ranks_in_lists(*(values.reshape(-1, self._list_size) for values in rows))


def _create_metrics(config: EvalConfig, heads: Sequence[Head], has_lists: bool) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for index, block in enumerate(config.metrics_set):
        for field, options in block.ListFields():
            at = ("eval_config", "metrics_set", index, field.name)
            for head in heads:
                try:
                    metric = Metric.create_class(field.name)(options, head)
                except ConfigError as error:
                    raise ConfigError(str(error), at) from None
                if metric.ranks_lists and not has_lists:
                    raise ConfigError(
                        f"{field.name} needs lists to rank. Add candidate_lists to data_config, or use DSSM"
                        " with loss_type: SOFTMAX_CROSS_ENTROPY.",
                        at,
                    )
                if metrics.setdefault(metric.name, metric).columns != metric.columns:
                    raise ConfigError(f"{field.name} is listed twice, with different fields. Keep one.", at)
    if has_lists and not metrics and all(head.width == 1 for head in heads):
        return [kind(TopK(topk=10), head) for head in heads for kind in (ranking.HitRate, ranking.NDCG)]
    return list(metrics.values()) or [default_metric(head) for head in heads]

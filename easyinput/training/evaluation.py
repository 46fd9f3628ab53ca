"""Sums the batches of one pass over the eval input into the config's metrics."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from easyinput.errors import ConfigError, DataError
from easyinput.models.heads import Head
from easyinput.protos.eval_pb2 import EvalConfig
from easyinput.training.interrupts import stop_if_interrupted
from easyinput.training.metrics import Metric, default_metric

Results = dict[str, float | None]

_log = logging.getLogger(__name__)


class Evaluation:
    def __init__(self, config: EvalConfig, heads: Sequence[Head]) -> None:
        self._heads = heads
        self._row_limit = config.num_examples
        self._metrics = _create_metrics(config, heads)
        self.columns = sorted({name for metric in self._metrics for name in metric.columns})
        self.higher_is_better = {"loss": False} | {m.name: m.higher_is_better for m in self._metrics}

    def run(self, batches: Iterable[Mapping[str, np.ndarray]]) -> Results:
        """Takes what `steps.eval_step` gives for each batch. An Evaluation runs once."""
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
        for metric in self._metrics:
            metric.update(
                batch[f"output/{metric.head.prediction_key}"], batch[f"label/{metric.head.label}"], columns
            )


def _create_metrics(config: EvalConfig, heads: Sequence[Head]) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for index, block in enumerate(config.metrics_set):
        for field, options in block.ListFields():
            at = ("eval_config", "metrics_set", index, field.name)
            for head in heads:
                try:
                    metric = Metric.create_class(field.name)(options, head)
                except ConfigError as error:
                    raise ConfigError(str(error), at) from None
                if metrics.setdefault(metric.name, metric).columns != metric.columns:
                    raise ConfigError(f"{field.name} is listed twice, with different fields. Keep one.", at)
    return list(metrics.values()) or [default_metric(head) for head in heads]

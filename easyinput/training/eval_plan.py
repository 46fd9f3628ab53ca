"""What an evaluation reads, and what it asks of the model for each batch. Both engines follow it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from easyinput.errors import ConfigError, suggestion
from easyinput.models import Model
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import MASK, MASK_CHANNEL
from easyinput.training.evaluation import REPEATS, Evaluation

_FIELD_PREFIX = "_field/"


class EvalPlan:
    """The metrics of a config for one kind of model, and the fields and tensors that they need."""

    def __init__(self, config: PipelineConfig, blueprint: Model, fields: Collection[str]) -> None:
        self._config = config
        self._blueprint = blueprint
        self._fields = fields

    def create_evaluation(self) -> Evaluation:
        model = self._blueprint
        list_size = self._config.data_config.candidate_lists.size
        return Evaluation(self._config.eval_config, model.heads, list_size, model.has_softmax)

    def kept_fields(self) -> tuple[str, ...]:
        """The raw fields that the eval feed must carry beside the features."""
        keys = self._columns.values()
        return tuple(key.removeprefix(_FIELD_PREFIX) for key in keys if key.startswith(_FIELD_PREFIX))

    def step(self, model: Model, features: Mapping[str, Any], labels: Mapping[str, Any]) -> dict[str, Any]:
        """The tensors that the metrics need from one batch."""
        outputs = model(features, training=False)
        keys = {key for head in model.heads for key in (head.prediction_key, head.score_key)}
        return {
            "losses": model.row_losses(outputs, features, labels),
            **({"ranks": model.ranks(outputs, features)} if model.has_softmax else {}),
            **{f"output/{key}": outputs[key] for key in keys if key in outputs},
            **{f"label/{name}": values for name, values in labels.items()},
            **{f"column/{name}": features[key] for name, key in self._columns.items()},
        }

    @cached_property
    def _columns(self) -> dict[str, str]:
        """For each name that a metric asks for, its key among the eval feed's features."""
        # A field wins over a feature of its name, whose hashing may put two users in one group.
        keys = {key: key for key, spec in self._blueprint.specs.items() if not spec.shape}
        keys |= {name: _FIELD_PREFIX + name for name in self._fields}
        wanted = self.create_evaluation().columns
        for name in wanted:
            if name not in keys:
                raise ConfigError(
                    f'a metric groups rows by "{name}", which is no field or single-valued feature.'
                    f" {suggestion(name, keys)}",
                    ("eval_config", "metrics_set"),
                )
        data = self._config.data_config
        mask = {REPEATS: f"{MASK_CHANNEL}/{MASK}" if data.channels else MASK}
        return {name: keys[name] for name in wanted} | (mask if data.HasField("candidate_lists") else {})

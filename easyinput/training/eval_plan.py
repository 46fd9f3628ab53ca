"""What an evaluation reads, and what it asks of the model for each batch. Both engines follow it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import tensorflow as tf

from easyinput.config import checked
from easyinput.config.sampler_checks import POINTWISE, SINGLE_IDS, sampler_of
from easyinput.errors import ConfigError, ConfigPath, suggestion
from easyinput.models import Model
from easyinput.models.fingerprints import combine, fingerprint_features, fingerprint_rows
from easyinput.models.label_units import in_label_units
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import MASK, MASK_CHANNEL, SAMPLE_WEIGHT
from easyinput.training.evaluation import Evaluation, ListLayout

_FIELD_PREFIX = "_field/"

Tensors = Mapping[str, Any]


class EvalPlan:
    """The metrics of a config for one kind of model, and the fields and tensors that they need."""

    def __init__(self, config: PipelineConfig, blueprint: Model, fields: Collection[str]) -> None:
        self._config = config
        self._data = config.data_config
        self._blueprint = blueprint
        self._fields = fields
        self._has_candidates = self._data.HasField("candidate_lists")
        self._sampler = sampler_of(self._data)

    def create_evaluation(self) -> Evaluation:
        return Evaluation(self._config.eval_config, self._blueprint.heads, self._lists)

    def kept_fields(self) -> tuple[str, ...]:
        """The raw fields that the eval feed must carry beside the features."""
        keys = dict.fromkeys([*self._columns.values(), *self._list_columns.values(), *self._raw_item_ids])
        return tuple(key.removeprefix(_FIELD_PREFIX) for key in keys if key.startswith(_FIELD_PREFIX))

    def step(self, model: Model, features: Tensors, labels: Tensors) -> dict[str, Any]:
        """The tensors that the metrics need from one batch."""
        outputs = model(features, training=False)
        tensors = {f"column/{name}": features[key] for name, key in self._columns.items()}
        tensors |= {name: features[key] for name, key in self._list_columns.items()}
        unweighted = dict(features)
        if SAMPLE_WEIGHT in features:
            # The evaluation weighs the losses itself, whether or not a model's own loss does.
            tensors["weights"] = features[SAMPLE_WEIGHT]
            unweighted[SAMPLE_WEIGHT] = tf.ones_like(features[SAMPLE_WEIGHT])
        tensors["losses"] = model.row_losses(outputs, unweighted, labels)
        inverses = model.inverse_label_functions
        served = in_label_units(outputs, model.heads, inverses)
        for head in model.heads:
            predictions = served.get(head.prediction_key, served.get(head.score_key))
            if predictions is None:
                raise ConfigError(
                    f'{type(model).__name__} has no output "{head.prediction_key}" for the metrics. Add it.',
                    ("model_config", "model_class"),
                )
            tensors[f"prediction/{head.key}"] = predictions
            tensors[f"score/{head.key}"] = served.get(head.score_key, predictions)
            tensors[f"label/{head.label}"] = inverses.get(head.label, tf.identity)(labels[head.label])
        if self._lists and self._lists.in_batch:
            softmax = model.sampled_softmax(outputs, features)
            tensors["items"] = softmax.items([features[key] for key in self._raw_item_ids if key in features])
            tensors["ranks"] = softmax.ranks(tensors["items"])
        if self._has_candidates and self._user is None:
            tensors |= {
                f"watched/{key}": fingerprint_features(features, [spec]) for key, spec in model.specs.items()
            }
        if self._config.export_config.exporter_type == "best":
            inputs = [*labels.values(), *(features[key] for key in model.specs)]
            inputs += [values for key, values in tensors.items() if key.startswith(("weights", "column/"))]
            rows = tf.size(tensors["losses"])
            tensors["checksums"] = combine([fingerprint_rows(values)[:rows] for values in inputs])
        return tensors

    @cached_property
    def _lists(self) -> ListLayout | None:
        if self._has_candidates:
            size = self._data.candidate_lists.size
            if self._user is None:
                return ListLayout(size, False, *self._possible_users())
            return ListLayout(size, user_columns=[self._user])
        if self._config.eval_config.HasField("user_id_field") and not self._config.eval_config.catalogue_path:
            raise ConfigError(
                "eval_config.user_id_field says whose a list is, but there are no candidate_lists and no"
                " catalogue_path. Add one of them, or remove it.",
                ("eval_config", "user_id_field"),
            )
        if not self._blueprint.has_softmax or type(self._blueprint).sampled_softmax is Model.sampled_softmax:
            return None
        size = self._data.eval_batch_size or self._data.batch_size
        if self._sampler and not self._data.HasField(POINTWISE):
            has_own_count = self._sampler.HasField("num_eval_sample")
            size += self._sampler.num_eval_sample if has_own_count else self._sampler.num_sample
        return ListLayout(size, in_batch=True)

    @cached_property
    def _user(self) -> str | None:
        """The field or feature that the config names as the user. "" asks for no check of the lists."""
        options = self._config.eval_config
        if options.HasField("user_id_field"):
            return options.user_id_field
        names = [getattr(self._sampler, "user_id_field", "")]
        names += [entry.gauc.uid_field for entry in options.metrics_set]
        return next(filter(None, names), None)

    def _possible_users(self) -> tuple[list[str], list[str]]:
        """The keys of the single ids in the group "user", and of all single ids but the item's."""
        model = self._blueprint
        item = self._data.candidate_lists.item_id_field
        ids = [key for key, field in self._id_fields.items() if field != item]
        if not any(group.group_name == "user" for group in model.config.feature_groups):
            return [], ids
        return [spec.key for spec in model.group("user") if spec.key in ids], ids

    @cached_property
    def _raw_item_ids(self) -> list[str]:
        """The keys of the fields behind the ids by which a model's softmax tells items apart."""
        if not self._lists or not self._lists.in_batch:
            return []
        item_keys = self._blueprint.item_keys
        return [_FIELD_PREFIX + field for key, field in self._id_fields.items() if key in item_keys]

    @cached_property
    def _id_fields(self) -> dict[str, str]:
        """For the key of each feature that is one id, its field."""
        fields = {
            self._blueprint.spec_of(feature.feature_name): feature.input_names[0]
            for _, feature in checked(self._data, self._config.feature_configs)[1]
            if feature.feature_type in SINGLE_IDS and not feature.feature_class
        }
        return {spec.key: field for spec, field in fields.items() if spec.is_id and not spec.shape}

    @cached_property
    def _columns(self) -> dict[str, str]:
        """For each name that a metric groups rows by, its key among the eval feed's features."""
        at = ("eval_config", "metrics_set")
        return {name: self._key_of(name, at) for name in self.create_evaluation().columns}

    @cached_property
    def _list_columns(self) -> dict[str, str]:
        """For each column that describes candidate lists, its key among the eval feed's features."""
        if not self._has_candidates:
            return {}
        keys = {
            "repeats": f"{MASK_CHANNEL}/{MASK}" if self._data.channels else MASK,
            "items": _FIELD_PREFIX + self._data.candidate_lists.item_id_field,
        }
        if self._user:
            keys[f"watched/{self._user}"] = self._key_of(self._user, ("eval_config", "user_id_field"))
        return keys

    def _key_of(self, name: str, at: ConfigPath) -> str:
        single = [key for key, spec in self._blueprint.specs.items() if not spec.shape]
        keys = {key.partition("/")[2]: key for key in single if "/" in key} | {key: key for key in single}
        # A field wins over a feature of its name, whose hashing may put two users in one group.
        keys |= {field: _FIELD_PREFIX + field for field in self._fields}
        if name not in keys:
            raise ConfigError(
                f'a metric groups rows by "{name}", which is no field or single-valued feature.'
                f" {suggestion(name, keys)}",
                at,
            )
        return keys[name]

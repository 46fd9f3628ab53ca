"""What a config must have for any model to train on it. No TensorFlow here."""

from __future__ import annotations

from collections.abc import Collection

from easyinput.config.model_options import is_reference_model
from easyinput.errors import ConfigError
from easyinput.protos.model_pb2 import ModelConfig
from easyinput.schema import Schema


def require_rows_and_labels(schema: Schema) -> None:
    if schema.data.HasField("dense_packing"):
        raise ConfigError(
            "the reference models take rows. Train on blocks with Pipeline.dataset, as samples/als does.",
            ("data_config", "dense_packing"),
        )
    if not schema.labels:
        raise ConfigError("a model needs a label. Name one in label_fields.", ("data_config",))


def refuse_label_inputs(options: ModelConfig, schema: Schema, used: Collection[str]) -> None:
    """Only of a reference model is it known which features it reads. `used` names them."""
    if options.allow_label_inputs or not is_reference_model(options):
        return
    rules = schema.rules
    # A constant label gives nothing away.
    known = [
        name for name in schema.data.label_fields if name not in rules.derived or rules.derived[name].names
    ]
    for index, feature in schema.feature_configs:
        read = set(rules.read_for(feature.input_names))
        labels = [name for name in known if read.issuperset(rules.read_for([name]))]
        if labels and feature.feature_name in used:
            raise ConfigError(
                f'feature "{feature.feature_name}" gives the model the label "{labels[0]}".'
                " Take the feature out of its groups, or set model_config.allow_label_inputs.",
                ("feature_configs", index, "input_names"),
            )

"""What goes beside converted files: a config that reads them, and NVIDIA's feature spec."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from easyinput.config.feature_kinds import holds_numbers
from easyinput.config.formulas import FILTERS
from easyinput.config.paths import change_paths
from easyinput.config.secrets import mask_secrets, warn_of_masks
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.schema import EVAL, TRAIN, Schema
from easyinput.storage.urls import is_url
from easyinput.writers.stored_fields import StoredField

_log = logging.getLogger("easyinput")

_FILE_OPTIONS = (
    "input_class", "with_header", "multiline", "skip_above_header", "data_compression_type", "selected_cols",
    "rtp_separator", "n_data_batch_tfrecord",
)  # fmt: skip
_SOURCES = {TRAIN: "train", EVAL: "test"}


def reading_config(
    config: PipelineConfig,
    schema: Schema,
    input_type: DatasetConfig.InputType,
    paths: Mapping[str, Sequence[str]],
) -> PipelineConfig:
    """The same fields, features and model over the new files. `paths` has the input paths of each mode."""
    copy = PipelineConfig()
    copy.CopyFrom(config)
    data = copy.data_config
    data.CopyFrom(schema.data)
    # The new files hold only the rows that the filters keep.
    for option in FILTERS:
        data.ClearField(option)  # type: ignore[arg-type]
    point_at_files(copy, schema, input_type, paths)
    return copy


def point_at_files(
    config: PipelineConfig,
    schema: Schema,
    input_type: DatasetConfig.InputType,
    paths: Mapping[str, Sequence[str]],
) -> None:
    """Changes a config so that, from their folder, it reads the files that its rows were written to."""
    data = config.data_config
    for field in data.input_fields:
        if field.input_name in data.unnest.fields:
            field.ClearField("bracketed")
    # The new files hold unnested rows.
    for option in (*_FILE_OPTIONS, "unnest"):
        data.ClearField(option)  # type: ignore[arg-type]
    # A sampler's tables are not converted, so they keep their encoding.
    if not data.WhichOneof("sampler"):
        data.ClearField("encoding")
    # Served lines keep their quoting.
    if config.export_config.multi_placeholder:
        data.ClearField("quoting")
    # The default differs by format. Text is stored as it was, and requests must be trimmed as before.
    if schema.rules.trim_spaces:
        data.trim_spaces = True
    for field in data.input_fields:
        field.ClearField("input_shape")
    data.input_type = input_type
    # Vocabularies, tables and assets stay where they are, while the config moves.
    change_paths(config, lambda path: path if is_url(path) else os.path.abspath(os.path.expanduser(path)))
    for mode, folders in paths.items():
        if mode == TRAIN and config.train_sources:
            for source, folder in zip(config.train_sources, folders, strict=True):
                source.path = folder
        else:
            setattr(config, f"{mode}_input_path", folders[0])
    warn_of_masks(mask_secrets(config))


def feature_spec_text(
    schema: Schema, fields: Sequence[StoredField], files: Mapping[str, Sequence[str]]
) -> str:
    """The feature_spec.yaml for `files`, by mode. It can describe only fields that are stored as numbers."""
    numbers = {field.name: field for field in fields if field.dtype != "string"}
    if texts := [field.name for field in fields if field.name not in numbers]:
        _log.warning(
            "feature_spec.yaml cannot describe fields that are stored as text, and leaves out %s."
            " pipeline.config reads them all.",
            ", ".join(texts),
        )
    field_of = {config.feature_name: config.input_names[0] for _, config in schema.feature_configs}
    members = {
        c.name: [field_of[key] for key in c.feature_names if key in field_of] for c in schema.data.channels
    }
    members["label"] = [*members.get("label", ()), *schema.data.label_fields]
    channels = {name: [n for n in dict.fromkeys(names) if n in numbers] for name, names in members.items()}
    lists = schema.data.candidate_lists
    has_lists = channels.get("item_ch", [])[:1] == [lists.item_id_field]
    sizes = _cardinalities(schema)
    document = {
        "feature_spec": {name: _entry(field, sizes.get(name)) for name, field in numbers.items()},
        "metadata": {"test_samples_per_series": lists.size} if has_lists else {},
        "source_spec": {
            _SOURCES[mode]: [{"type": "tfrecord", "features": list(numbers), "files": list(names)}]
            for mode, names in files.items()
        },
        "channel_spec": {name: names for name, names in channels.items() if names},
    }
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _cardinalities(schema: Schema) -> dict[str, int]:
    """The cardinality of each field of plain ids. With histories they start at 1, and 0 is not counted."""
    padding = 1 if schema.data.HasField("history_split") else 0
    configs = [config for _, config in schema.feature_configs if not holds_numbers(config)]
    sizes = {config.input_names[0]: config.num_buckets - padding for config in configs if config.num_buckets}
    sizes |= {field.input_name: field.cardinality for field in schema.data.input_fields if field.cardinality}
    return {name: size for name, size in sizes.items() if size > 0}


def _entry(field: StoredField, cardinality: int | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"dtype": field.dtype}
    if cardinality and field.dtype.startswith("int"):
        entry["cardinality"] = cardinality
    if field.width != 1:
        entry["dimensions"] = [field.width]
    return entry

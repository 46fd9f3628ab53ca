"""The config that reads a log as its files hold it, and the first cells that it finds there."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable, Sequence
from typing import Any

from easyinput.columns import Text
from easyinput.config.event_fields import following
from easyinput.config.formulas import FILTERS
from easyinput.decode.times import holds_timestamps
from easyinput.events.columns import EventColumns
from easyinput.events.inputs import Part
from easyinput.pipeline import Pipeline
from easyinput.planning import row_plan
from easyinput.protos.dataset_pb2 import DatasetConfig, Join
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.schema import Schema

# These choose or reshape rows for a model, and do so when the prepared files are read.
_LATER_OPTIONS = (
    *FILTERS, "downsample", "sampler", "candidate_lists", "channels", "history_split", "dense_packing",
    "sample_weight", "chief_redundant",
)  # fmt: skip


def raw_config(schema: Schema, added: Iterable[str]) -> PipelineConfig:
    """`schema` is the prepared rows', and `added` are the fields that only those have.

    The features stay, since they tell the formats which fields are lists. None of them runs.
    """
    later = following(schema.data, added)
    config = PipelineConfig(data_config=schema.data)
    data = config.data_config
    for option in _LATER_OPTIONS:
        data.ClearField(option)  # type: ignore[arg-type]
    _remove(data.input_fields, [field.input_name in later for field in data.input_fields])
    _remove(data.derived_fields, [field.name in later for field in data.derived_fields])
    _remove(
        data.joins, [join.export_only or not later.isdisjoint([*join.key, join.time]) for join in data.joins]
    )
    is_later_label = [name in later for name in data.label_fields]
    for values in (data.label_fields, data.label_dim, data.label_sep):
        _remove(values, is_later_label)
    for join in data.joins:
        join.on_missing = Join.DEFAULTS
    data.decoder = DatasetConfig.COMPILED
    for _, feature in schema.feature_configs:
        if later.isdisjoint(feature.input_names):
            config.feature_configs.append(_without_vocabulary_file(feature))
    return config


def first_cells(pipe: Pipeline, part: Part, names: Sequence[str]) -> tuple[dict[str, Text], frozenset[str]]:
    """Those fields as text in the first block that has a row, and the ones that it holds as timestamps."""
    columns = EventColumns(pipe.schema.rules)
    steps = {name: columns.cells(name) for name in names}
    reader = part.reader(pipe, row_plan(pipe.schema, columns.steps, encoded=False))
    with contextlib.closing(reader.scan(ahead=1)) as scan:
        first = next((decoded for decoded in scan if decoded.block.rows), None)
    if not first:
        return dict.fromkeys(names, Text.of([])), frozenset()
    stored = pipe.schema.rules.stored.keys() & set(names)
    timestamps = frozenset(name for name in stored if holds_timestamps(first.records.source, name))
    return {name: step.column_in(first.block).values for name, step in steps.items()}, timestamps


def _remove(values: Any, marks: Sequence[bool]) -> None:
    for index in reversed(range(len(marks))):
        if marks[index]:
            del values[index]


def _without_vocabulary_file(feature: Any) -> Any:
    """A hash reads the same text, and needs no file."""
    if not feature.vocab_file:
        return feature
    feature = copy.deepcopy(feature)
    for option in ("vocab_file", "unknown_id", "allow_no_match"):
        feature.ClearField(option)
    feature.hash_bucket_size = 2
    return feature

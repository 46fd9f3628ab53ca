"""From a schema to all that a mode does with its rows: which steps, stages and batcher, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from easyinput.decode.dispatch import is_plugin
from easyinput.errors import ConfigError
from easyinput.features.base import Step
from easyinput.layouts.candidate_lists import CandidateLists
from easyinput.layouts.channels import Channels
from easyinput.layouts.dense_packing import DensePackingBatcher, is_packed, packs
from easyinput.layouts.history_split import HistorySplitStage
from easyinput.layouts.parallel_histories import history_checks
from easyinput.protos.dataset_pb2 import Join
from easyinput.reading.batching import Batcher, BatchPlan
from easyinput.reading.downsampling import Downsampler
from easyinput.reading.join_matches import RequireEntry
from easyinput.reading.plan import Plan
from easyinput.reading.stage import Stage, name_of
from easyinput.samplers.pointwise import PointwiseNegatives
from easyinput.samplers.shared import SharedNegatives
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema

_SAMPLERS = (PointwiseNegatives, SharedNegatives)
_LAYOUTS = (Channels, HistorySplitStage)


def batch_plan(schema: Schema, mode: str, encoded: bool, keep_fields: Sequence[str] = ()) -> BatchPlan:
    """How that mode makes batches of a file's rows.

    Args:
        encoded: ids and buckets, in place of the parsed form.
        keep_fields: fields to add to the features as they are, under `_field/<name>`.
    """
    data = schema.data
    stages = _stages(schema, mode, encoded)
    if packs(data):
        return _packing_plan(schema, mode, encoded, stages)
    steps = schema.steps(mode, keep_fields)
    for stage in stages:
        if isinstance(stage, _SAMPLERS):
            steps += stage.steps
    batcher = Batcher(schema.batch_size(mode), drop_remainder=mode == TRAIN and data.drop_remainder)
    if mode == EVAL and data.HasField("candidate_lists"):
        batcher = CandidateLists(schema)
        steps += batcher.steps
    steps += _downsampling(schema, mode)
    return BatchPlan(_with_required_entries(row_plan(schema, steps, encoded), mode), batcher, stages)


def row_plan(schema: Schema, steps: Sequence[Step], encoded: bool) -> Plan:
    """Those steps, after the checks that concern several of a row's fields."""
    return Plan(steps, schema.rules, encoded, history_checks(schema))


def serving_plan(schema: Schema, encoded: bool) -> BatchPlan:
    """What a request goes through. It has rows and not blocks, even under `dense_packing`."""
    rows = row_plan(schema, schema.steps(PREDICT), encoded)
    return BatchPlan(rows, Batcher(schema.batch_size(PREDICT)), _stages(schema, PREDICT, encoded))


def _with_required_entries(plan: Plan, mode: str) -> Plan:
    """Predict mode may lack the key of a join that no feature needs."""
    strict = [join for join in plan.rules.joins if join.spec.options.on_missing == Join.BAD_ROW]
    if mode == PREDICT or not strict:
        return plan
    return replace(plan, field_steps=[*plan.field_steps, *map(RequireEntry, strict)])


def _downsampling(schema: Schema, mode: str) -> list[Step]:
    return [Downsampler(schema)] if mode == TRAIN and schema.data.HasField("downsample") else []


def _stages(schema: Schema, mode: str, encoded: bool) -> list[Stage]:
    """The plugins in the order in which they were imported, then the sampler, and then the layouts.

    Plugins go first because shared negatives lengthen only some columns, so that a batch is no longer rows.
    """
    plugins = [kind for kind in Stage.registered_classes() if kind not in (*_SAMPLERS, *_LAYOUTS)]
    kinds = [*plugins, *_SAMPLERS, *_LAYOUTS]
    return [kind(schema, mode, encoded) for kind in kinds if kind.applies(schema, mode)]


def _packing_plan(schema: Schema, mode: str, encoded: bool, stages: Sequence[Stage]) -> BatchPlan:
    batcher = DensePackingBatcher(schema, mode)
    steps: list[Step] = [batcher.step, *_downsampling(schema, mode)]
    expanding = [name_of(stage) for stage in stages if is_plugin(stage.expand)]
    if expanding and is_packed(schema.data):
        raise ConfigError(
            f"{expanding[0]} works on rows, and packed files hold blocks. Read the files that they were made"
            " from, with dense_packing.",
            ("data_config", "input_type"),
        )
    if expanding and mode != PREDICT:
        # Blocks hold no labels, but a plugin may choose its rows by them.
        steps += schema.labels
    return BatchPlan(_with_required_entries(Plan(steps, schema.rules, encoded), mode), batcher, stages)

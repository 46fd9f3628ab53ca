"""Takes the measures of all features and labels from the blocks that `check` decodes."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.columns import Column
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import with_derived
from easyinput.decode.joined_source import with_joins
from easyinput.decode.missing import MissingCells
from easyinput.decode.source import Source
from easyinput.decode.taken_source import TakenSource
from easyinput.drift.figures import CALENDAR, Figures
from easyinput.drift.observing import FigureTaker, Keys, by_keys, parses_to_values
from easyinput.features.base import Columns, Feature
from easyinput.features.targets import Label, SampleWeight
from easyinput.layouts.channels import Channels
from easyinput.layouts.dense_packing import packs
from easyinput.layouts.history_split import HistorySplitStage
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.batching import BatchPlan
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.files import DataFile
from easyinput.reading.plan import Plan, by_step
from easyinput.reading.stage import Stage
from easyinput.schema import Schema
from easyinput.spec import SAMPLE_WEIGHT, OutputSpec
from easyinput.stats.report.label_leaks import LabelLeaks
from easyinput.stats.report.measures import Measures, Subject
from easyinput.stats.report.measuring import Measurer, Observation, Update

_COMBO_JOINER = " × "
_NO_LIMIT = 2**32 - 1


class InputProfile:
    """The statistics of all features and labels of one input.

    `add_to_period` is given each block's file, its figures, and its number of records.
    """

    def __init__(
        self,
        schema: Schema,
        batch_plan: BatchPlan,
        add_to_period: Callable[[DataFile, Figures, int], object],
        files: Sequence[DataFile] = (),
    ) -> None:
        plan = batch_plan.rows
        stages = batch_plan.stages
        self._rules = schema.rules
        self._channels = [stage for stage in stages if isinstance(stage, Channels)]
        self._features = schema.features
        self._decoder = None
        if packs(schema.data):
            # Packing keeps no columns by feature, so the features of its fields are decoded again.
            alone = (
                type(each)([config], schema.rules) for each in schema.features for config in each.configs
            )
            packed = {name for step in plan.steps for name in step.inputs}
            self._features = [feature for feature in alone if packed.issuperset(feature.inputs)]
            self._decoder = Decoder(Plan(self._features, schema.rules, encoded=True))
        read = {key for feature in self._features for key in feature.keys}
        configs = [config for _, config in schema.feature_configs if config.feature_name in read]
        self._targets = [step for step in plan.steps if isinstance(step, (Label, SampleWeight))]
        subjects = [_target(step, schema) for step in self._targets]
        self._of_labels = {subject.spec.key: Measurer([subject], len(subjects)) for subject in subjects}
        self._labels = [step.name for step in self._targets if isinstance(step, Label)]
        self._taker = FigureTaker(schema, self._features, self._labels, files)
        self.figures = self._taker.empty()
        self.leaks = LabelLeaks(list(self.figures.kinds), self._labels)
        self._add_to_period = add_to_period
        self._subjects = {
            config.feature_name: _subject(config, schema, stages, self.figures.kinds[config.feature_name])
            for config in configs
        }
        self._kinds = {key: _kind(subject) for key, subject in self._subjects.items()}
        self._stored = {key: self._rules.read_for(each.inputs) for key, each in self._subjects.items()}
        self._of_features: dict[Keys, Measurer] = {}
        self._parsers = [_joining(_unmapped(each)) for each in self._features if parses_to_values(each)]
        self._uncut = [_uncut(each) for each in self._features if self._subjects[each.key].limit]

    @cached_property
    def features(self) -> dict[str, Measures]:
        """Once all rows have been added. One of which no row was seen is left out."""
        measurers = list(self._of_features.values())
        found = {each.subject.spec.key: each for measurer in measurers for each in measurer.measures()}
        return {key: found[key] for key in self._subjects if key in found}

    @cached_property
    def labels(self) -> dict[str, Measures]:
        """With the sample weight."""
        return {key: measurer.measures()[0] for key, measurer in self._of_labels.items()}

    def observe(self, decoded: Decoded) -> Update:
        """A `checking.Observer`: summarises a block on its own thread, and returns the call that adds it."""
        records = decoded.records
        rows = decoded.source_rows
        block = decoded.block
        if self._decoder:
            again = self._decoder(records)
            is_shared = np.isin(again.source_rows, rows)
            rows = again.source_rows[is_shared]
            block = again.block.take(np.flatnonzero(is_shared))
        updates: list[Update] = []
        figures = self._taker.empty()
        if len(rows):
            steps = by_step(block.columns)
            targets = _merged(steps[step] for step in self._targets if step in steps)
            for key, column in targets.items():
                updates += self._of_labels[key].updates(Observation(len(rows), column))
            source = records.source if len(rows) == records.rows else TakenSource(records.source, rows)
            with np.errstate(all="ignore"):
                updates += self._feature_updates(source, len(rows), _merged(map(steps.get, self._features)))
            labels = [targets[name].values for name in self._labels]
            sample = self._taker.sample(records.source, rows, labels)
            figures = sample.figures
            updates.append(functools.partial(self.figures.add, figures))
            updates.append(functools.partial(self.leaks.add, sample.bins, [v[sample.rows] for v in labels]))
        if decoded.file:
            updates.append(
                functools.partial(self._add_to_period, decoded.file, figures, records.record_count)
            )
        return lambda: [update() for update in updates]

    def add_batch(self, features: Mapping[str, Column], labels: Mapping[str, Column]) -> None:
        """Adds a batch of a user's own dataset, which shows no raw cells."""
        for key, subject in self._subjects.items():
            _add_columns(self._measurer((key,)), subject.spec, features, self._channels)
        for key, measurer in self._of_labels.items():
            _add_columns(measurer, OutputSpec(key, ""), {**features, **labels}, [])

    def _feature_updates(self, source: Source, rows: int, outputs: Columns) -> Iterator[Update]:
        # What this reader finds wrong has been reported already, or lies past the cut of a list.
        reader = with_joins(FieldReader(CompiledBackend(), source, self._rules))
        cells = MissingCells(reader, (name for names in self._stored.values() for name in names))
        reader = with_derived(reader, (name for each in self._features for name in each.inputs))
        parsed = dict(by_keys(_merged(each.read(reader, False) for each in self._parsers), self._kinds))
        uncut = _merged(each.read(reader, False) for each in self._uncut)
        for keys, output in by_keys(outputs, self._kinds):
            weights = outputs.get(self._subjects[keys[0]].spec.weight_key or "")
            missing = cells.of([self._stored[key] for key in keys])
            whole = uncut.get(keys[0])
            lengths = whole.lengths if whole and whole.splits else None
            observation = Observation(rows, output, weights, parsed.get(keys), missing, lengths)
            yield from self._measurer(keys).updates(observation)

    def _measurer(self, keys: Keys) -> Measurer:
        """Only a block shows which features come as one matrix."""
        if keys not in self._of_features:
            subjects = [self._subjects[key] for key in keys]
            # Of two threads that get here at once, the first decides.
            self._of_features.setdefault(keys, Measurer(subjects, len(self._subjects)))
        return self._of_features[keys]


def _merged(columns: Iterable[Any]) -> dict[Any, Column]:
    return {key: column for each in columns for key, column in each.items()}


def _kind(subject: Subject) -> Hashable:
    """What the features of one `Measurer` must share."""
    return subject.is_numeric, subject.can_be_unknown, subject.has_unknown_id, bool(subject.spec.size)


def _subject(config: FeatureConfig, schema: Schema, stages: Sequence[Stage], kind: str) -> Subject:
    spec = schema.specs[config.feature_name]
    limits = {"max_seq_len": config.max_seq_len}
    if spec.is_sequence:
        limits["sequence_length"] = spec.shape[0] or 0
    if config.feature_type == FeatureConfig.LookupFeature:
        limits["lookup_max_sel_elem_num"] = config.lookup_max_sel_elem_num
    for stage in stages:
        if isinstance(stage, HistorySplitStage) and any(key == spec.key for _, key in stage.histories):
            limits["history_split"] = stage.length if spec.shape[0] is None else 0
    limit, option = min(((limit, option) for option, limit in limits.items() if limit), default=(0, ""))
    return Subject(spec, config.input_names, config, limit, option, is_calendar=kind == CALENDAR)


def _target(step: Label | SampleWeight, schema: Schema) -> Subject:
    if isinstance(step, SampleWeight):
        return Subject(OutputSpec(SAMPLE_WEIGHT, "float32"), step.inputs)
    classes = {field.input_name: field.label_vocab for field in schema.data.input_fields}
    return Subject(schema.label_specs[step.name], step.inputs, classes=classes.get(step.name, ()))


def _joining(feature: Feature) -> Feature:
    """The feature itself or, for a cross, which has no text, a twin that joins its inputs as text."""
    config = copy.deepcopy(feature.config)
    if config.feature_type != FeatureConfig.ComboFeature or config.combo_join_sep:
        return feature
    config.combo_join_sep = _COMBO_JOINER
    if config.combo_input_seps:
        pairs = sorted(zip(config.input_names, config.combo_input_seps, strict=True), key=lambda p: not p[1])
        config.input_names[:], config.combo_input_seps[:] = zip(*pairs, strict=True)
    return type(feature)([config], feature.rules)


def _unmapped(feature: Feature) -> Feature:
    """The feature itself, or a twin whose parsed form has the ids before `out_of_range` changes them."""
    if feature.config.out_of_range not in (FeatureConfig.OWN_ID, FeatureConfig.MODULO):
        return feature
    configs = copy.deepcopy(feature.configs)
    for config in configs:
        config.out_of_range = FeatureConfig.ZERO
    return type(feature)(configs, feature.rules)


def _uncut(feature: Feature) -> Feature:
    config = copy.deepcopy(feature.config)
    config.max_seq_len = 0
    config.sequence_length = 0
    config.lookup_max_sel_elem_num = _NO_LIMIT
    return type(feature)([config], feature.rules)


def _add_columns(
    measurer: Measurer, spec: OutputSpec, columns: Mapping[str, Column], channels: Sequence[Channels]
) -> None:
    def column(key: str) -> Column | None:
        return columns.get(channels[0].flat_keys(key)[0] if channels else key)

    if output := column(spec.key):
        rows = len(output.lengths if output.splits else output.values)
        for update in measurer.updates(Observation(rows, output, column(spec.weight_key or ""))):
            update()

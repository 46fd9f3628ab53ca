"""Takes the figures of decoded blocks, from a sample of their rows and on the fused matrices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from easyinput.columns import Column, Text
from easyinput.config.feature_kinds import holds_numbers
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import with_derived
from easyinput.decode.joined_source import with_joins
from easyinput.decode.missing import MissingCells, for_each_value
from easyinput.decode.source import Source
from easyinput.decode.taken_source import TakenSource
from easyinput.drift import bins
from easyinput.drift.figures import CALENDAR, IDS, NUMBERS, Figures
from easyinput.drift.times import calendar_fields
from easyinput.features.base import Columns, Feature
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.files import DataFile
from easyinput.schema import Schema
from easyinput.spec import OutputSpec

_SAMPLED_ROWS = 768

Keys = tuple[str, ...]


def is_numeric(spec: OutputSpec, config: FeatureConfig | None) -> bool:
    """Whether the values of a feature or label are amounts, and not ids."""
    holds_ids = spec.is_id or spec.dtype == "string"
    return not holds_ids or (config is not None and holds_numbers(config))


def parses_to_values(feature: Feature) -> bool:
    """Whether the parsed form has the feature's own values. That of an expression has only its inputs."""
    return not feature.computes or holds_numbers(feature.config)


def by_keys(columns: Columns, kinds: Mapping[str, object]) -> Iterator[tuple[Keys, Column]]:
    """Those of a step's columns whose keys are in `kinds`. A matrix of several kinds is taken apart."""
    for key, column in columns.items():
        keys = (key,) if isinstance(key, str) else key
        if not all(each in kinds for each in keys):
            continue
        if len({kinds[each] for each in keys}) == 1:
            yield keys, column
        else:
            yield from (((each,), Column(column.values[:, at])) for at, each in enumerate(keys))


@dataclass(frozen=True)
class Sample:
    """What some of one block's rows show."""

    figures: Figures
    rows: np.ndarray
    """Their places in the block."""
    bins: np.ndarray
    """`[rows, features]`: the bin of each value, or of a list's length. A missing one has `VALUES.stop`."""


class FigureTaker:
    """Takes the figures of some features. They are of the parsed form, and so need no vocabulary.

    Of `files` it needs the partition keys, whose values are meant to differ from file to file.
    """

    def __init__(
        self,
        schema: Schema,
        features: Sequence[Feature],
        labels: Sequence[str] = (),
        files: Sequence[DataFile] = (),
    ) -> None:
        self._rules = schema.rules
        self._features = features
        self._labels = labels
        configs = {config.feature_name: config for feature in features for config in feature.configs}
        self._stored = {key: self._rules.read_for(config.input_names) for key, config in configs.items()}
        self._are_numeric = {key: is_numeric(schema.specs[key], config) for key, config in configs.items()}
        self._lines = {key: line for line, key in enumerate(configs)}
        self._kinds = {key: NUMBERS if self._are_numeric[key] else IDS for key in configs}
        changing = calendar_fields(schema).union(key for file in files for key in file.partition)
        self._kinds |= {key: CALENDAR for key in configs if changing.intersection(self._stored[key])}

    def empty(self) -> Figures:
        return Figures.empty(self._kinds, self._labels)

    def sample(self, source: Source, good_rows: np.ndarray, labels: Sequence[np.ndarray] = ()) -> Sample:
        """Safe on any thread. `labels` has the values of each label, in all good rows."""
        rows = np.arange(len(good_rows))
        if len(rows) > _SAMPLED_ROWS:
            rows = np.sort(np.random.default_rng(len(rows)).choice(len(rows), _SAMPLED_ROWS, replace=False))
        sample = Sample(self.empty(), rows, np.zeros((len(rows), len(self._kinds)), np.int16))
        sample.figures.rows = len(good_rows)
        if not len(rows):
            return sample
        with np.errstate(all="ignore"):
            for sums, values in zip(sample.figures.label_sums, labels, strict=True):
                sums[:] = values.size, values.sum(dtype=float), np.square(values, dtype=float).sum()
            if self._kinds:
                self._count_features(sample, TakenSource(source, good_rows[rows]))
        return sample

    def _count_features(self, sample: Sample, source: Source) -> None:
        # What this reader finds wrong lies past the cut of a list, since the rows are good.
        reader = with_joins(FieldReader(CompiledBackend(), source, self._rules))
        stored = list(self._stored.values())
        missing = MissingCells(reader, (name for names in stored for name in names)).of(stored)
        sample.figures.counts[:, bins.PRESENCE] = np.column_stack([(~missing).sum(1), missing.sum(1)])
        reader = with_derived(reader, (name for each in self._features for name in each.inputs))
        for feature in self._features:
            if feature.computes_in_tensorflow and not parses_to_values(feature):
                continue
            columns = feature.read(reader, False)
            if not parses_to_values(feature):
                columns = feature.compute(columns, reader.ops, False)
            for keys, column in by_keys(columns, self._are_numeric):
                lines = [self._lines[key] for key in keys]
                _count_column(sample, lines, column, missing[lines], self._are_numeric[keys[0]])
        sample.bins[missing.T] = bins.VALUES.stop


def _count_column(
    sample: Sample, lines: list[int], column: Column, missing: np.ndarray, are_numbers: bool
) -> None:
    """`lines` are those of the features that the column holds."""
    figures = sample.figures

    def count(part: slice, found: np.ndarray, is_counted: np.ndarray) -> None:
        width = part.stop - part.start
        places = (found + width * np.arange(len(lines)))[is_counted]
        figures.counts[lines, part] = np.bincount(places, minlength=width * len(lines)).reshape(-1, width)

    is_given = ~for_each_value(missing, column).T
    values = column.values.reshape([-1, len(lines)])
    if are_numbers and not isinstance(values, Text):
        is_given &= np.isfinite(values)
        numbers = np.where(is_given, values, 0).astype(np.float64)
        figures.sums[lines, 0] = numbers.sum(axis=0)
        found = bins.of_numbers(numbers)
    else:
        text = values if isinstance(values, Text) else CompiledBackend().format(values)
        found = bins.of_ids(text)
        count(bins.SPELLINGS, bins.of_spellings(text), is_given)
        count(bins.TEXT_LENGTHS, bins.of_text_lengths(text), is_given)
    count(bins.VALUES, found, is_given)
    if column.splits:
        found = bins.of_list_lengths(column.lengths)[:, None]
        count(bins.LIST_LENGTHS, found, ~missing.T)
        figures.sums[lines, 1] = column.lengths[~missing[0]].sum()
    if len(found) == len(sample.rows):
        sample.bins[:, lines] = found

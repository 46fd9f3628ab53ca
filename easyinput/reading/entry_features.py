"""Features that read one table's fields alone: computed once for each entry, and then only gathered."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from easyinput.columns import Column, Text, take_values
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.entries import Entries
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import with_derived
from easyinput.decode.fields import FieldRules
from easyinput.decode.join import Join
from easyinput.decode.joined_source import as_cells
from easyinput.decode.problems import Finding, Problem
from easyinput.decode.source import NamedSource
from easyinput.features.base import Columns, Feature, Step
from easyinput.features.sequence import SequenceFeature
from easyinput.features.tag import TagFeature
from easyinput.protos.feature_pb2 import FeatureConfig

_IS_BAD = "is bad"
_SHOWN = "shown"


@dataclass(frozen=True)
class _Computed:
    """One feature's columns for all entries."""

    columns: Columns
    faults: Mapping[Problem, Entries]
    """An entry that the feature rejects spoils only the rows that use it, as if they held its cells."""


class EntryFeatures:
    """Some features of one join, which all take the same entries of a row.

    Args:
        limit: how many items of a list of keys they keep, and whether those are the last. 0 is all.
    """

    def __init__(
        self, join: Join, steps: Sequence[Step], limit: tuple[int, bool], rules: FieldRules, encoded: bool
    ) -> None:
        self.join = join
        self.steps = steps
        self._limit = limit
        kept = join.table.computed
        for step in steps:
            if (step, encoded) not in kept:
                kept[step, encoded] = _computed(join, step, rules, encoded)
        computed = {step: kept[step, encoded] for step in steps}
        self._faults = [fault for each in computed.values() for fault in each.faults.items()]
        columns = {
            (step, key): column for step, each in computed.items() for key, column in each.columns.items()
        }
        # Where each entry gives one item, a row's list is as long as its list of keys.
        self._single = {
            key for key, each in columns.items() if join.table.is_by_list and (each.lengths == 1).all()
        }
        columns |= {key: columns[key].inner for key in self._single}
        self._entries = kept.setdefault((tuple(steps), encoded), Entries(columns))  # type: ignore[arg-type]

    def of(self, ops: Backend, entries: Column) -> dict[Any, Column]:
        """The finished columns of rows with those entries, by step and key."""
        if self._limit[0]:
            entries = ragged.truncate(ops, entries, *self._limit)
        for problem, fault in self._faults:
            _reject(ops, problem, fault, entries)
        columns = ops.take_entries(self._entries, entries.values)
        if not entries.splits:
            return columns
        [rows] = entries.splits
        return {
            key: each.grouped(rows)
            if key in self._single
            else each.inner.grouped(ops.take(each.splits[0], rows))
            for key, each in columns.items()
        }


def entry_features(steps: Sequence[Step], rules: FieldRules, encoded: bool) -> list[EntryFeatures]:
    """Of those among the steps that can be computed for each entry. It loads their tables."""
    groups: dict[tuple[Join, tuple[int, bool]], list[Step]] = {}
    for step in steps if rules.joined else ():
        # A user's own code may give another result each time.
        if not isinstance(step, Feature) or is_plugin(type(step)) or step.computes_in_tensorflow:
            continue
        join, *others = {rules.joined.get(name) for name in rules.read_for(step.inputs)}
        if join and not others and (limit := _limit(step) if join.table.is_by_list else (0, False)):
            groups.setdefault((join, limit), []).append(step)
    return [EntryFeatures(join, members, limit, rules, encoded) for (join, limit), members in groups.items()]


def _reject(ops: Backend, problem: Problem, fault: Entries, entries: Column) -> None:
    found = ops.take_entries(fault, entries.values)
    ops.reject(found[_IS_BAD].values, problem, lambda: found[_SHOWN].values, entries.splits)


def _limit(feature: Feature) -> tuple[int, bool] | None:
    """For a feature whose list is those of its entries end to end, how it cuts that."""
    if isinstance(feature, TagFeature):
        return 0, False
    if isinstance(feature, SequenceFeature) and feature.specs()[0].shape[0] is None:
        return feature.config.max_seq_len, feature.config.truncate == FeatureConfig.KEEP_LAST
    return None


def _computed(join: Join, step: Step, rules: FieldRules, encoded: bool) -> _Computed:
    table = join.table
    count = len(table) + 1
    fields = table.fields
    if table.is_by_list:
        fields = {name: as_cells(raw, np.arange(count + 1)) for name, raw in fields.items()}
    ops = CompiledBackend(narrow_ids=True)
    with np.errstate(all="ignore"):
        reader = with_derived(FieldReader(ops, NamedSource(fields), replace(rules, joined={})), step.inputs)
        columns = step.read(reader, encoded)
        columns = step.compute(columns, ops, encoded) if step.computes else columns
    faults: dict[Problem, Entries] = {}
    for finding in ops.findings:
        for column in np.unique(finding.columns).tolist():
            subject = f"{finding.problem.subjects[column]}, joined from {join.spec.path}"
            faults[replace(finding.problem, subjects=(subject,))] = _fault(finding, column, count)
    return _Computed({key: _compact(column) for key, column in columns.items()}, faults)


def _fault(finding: Finding, column: int, count: int) -> Entries:
    found = np.flatnonzero(finding.columns == column)[::-1]
    is_bad = np.zeros(count, bool)
    is_bad[finding.rows[found]] = True
    places = np.zeros(count, np.int64)
    places[finding.rows[found]] = found
    values = _compact(Column(finding.values)).values
    columns: dict[Hashable, Column] = {_IS_BAD: Column(is_bad), _SHOWN: Column(take_values(values, places))}
    return Entries(columns)


def _compact(column: Column) -> Column:
    return column.with_values(column.values.packed()) if isinstance(column.values, Text) else column

"""What to make of each row: filters first, then joins and derived fields, then features and targets."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Array, Column
from easyinput.config.formulas import Formula, gap_fields
from easyinput.decode.backend import Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import FieldStep, with_derived
from easyinput.decode.fields import FieldRules
from easyinput.decode.formulas import Evaluator
from easyinput.decode.join import Join
from easyinput.decode.joined_source import joined_bytes, joined_source, with_joins
from easyinput.decode.source import ExtendedSource, Source
from easyinput.features.base import Columns, Key, Step, Tensors
from easyinput.features.targets import Label, SampleWeight
from easyinput.reading.entry_features import EntryFeatures, entry_features


class Slot(NamedTuple):
    """The key of a column in a block: the step that made it, and that step's own key for it."""

    step: Step
    key: Key


Slots = dict[Hashable, Column]
"""Columns by `Slot`. A batcher may add others for its own use."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Some steps in one form. Each pass over them runs on either backend, in training and in serving."""

    steps: Sequence[Step]
    rules: FieldRules
    encoded: bool
    field_steps: Sequence[FieldStep] = ()
    raw_fields: Sequence[str] = ()
    """More fields for the format to find, for a caller that looks at the records themselves."""
    filters: Sequence[Formula] = ()
    """The conditions that a row must meet. A `Reader` puts in those of its mode."""

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """What the records must hold."""
        made = {name for step in self.field_steps for name in step.outputs}
        return tuple(name for name in self.rules.behind(self._wanted) if name not in made)

    @cached_property
    def joins(self) -> list[Join]:
        """Those whose fields it needs."""
        return self.rules.joins_behind(self._wanted)

    @cached_property
    def gap_fields(self) -> set[str]:
        """The fields whose missing values must stay apart from their default, since `is_missing` is asked."""
        asked = {name for step in self.steps for name in step.gap_inputs()}
        return asked | gap_fields(self._derived_inputs, self.rules.derived)

    @cached_property
    def row_bytes(self) -> int:
        """What every row takes once decoded, however short its cells: 8 bytes a value, padding included."""
        shapes = [spec.shape for step in self.steps for spec in step.specs()]
        values = sum(math.prod(size or 1 for size in shape) for shape in shapes)
        return 8 * max(values, len(self.fields))

    def bytes_of_rows(self, source: Source) -> np.ndarray | int:
        """`row_bytes`, and for each row what its crosses, padded steps and joined lists add."""
        # What this reader finds wrong is found again when the rows are decoded.
        reader = FieldReader(CompiledBackend(), source, self.rules)
        stored = set(self.fields)
        growths = [step.growth(reader) for step in self.steps if stored.issuperset(step.inputs)]
        joins = [join for join in self.joins if stored.issuperset(self.rules.behind(join.inputs))]
        return self.row_bytes + sum(growths) + sum(joined_bytes(source, self.rules, join) for join in joins)

    def recompute(self, changed_fields: Collection[str]) -> Plan:
        """The part of the plan that must run again once those fields have other values."""
        changed = set(changed_fields)
        for field_step in self.field_steps:
            if changed.intersection(self.rules.behind(field_step.inputs)):
                changed.update(field_step.outputs)
        changed.update(self.rules.derived_from(changed))
        return self.restricted([step for step in self.steps if changed.intersection(step.inputs)])

    def within(self, fields: Collection[str]) -> Plan:
        """The part that needs those fields alone, and so can run once for each item that brings them."""
        behind = self.rules.supplying(fields).behind
        return self.restricted([step for step in self.steps if set(behind(step.inputs)) <= set(fields)])

    def without(self, other: Plan) -> Plan:
        return self.restricted([step for step in self.steps if step not in other.steps])

    def passing(self, ops: Backend, source: Source) -> list[Array]:
        """For each filter, the rows that it keeps. One for which it has no answer is kept, and rejected."""
        evaluator = Evaluator(with_joins(FieldReader(ops, source, self.rules)))
        return [evaluator.may_hold(condition) for condition in self.filters]

    def load_tables(self) -> None:
        """Reads the joins' tables now, so that their errors are not taken for those of the rows."""
        for join in self.joins:
            _ = join.table
        _ = self._of_entries

    def read(self, ops: Backend, source: Source, without: Collection[Step] = ()) -> Slots:
        """The field steps, the joins and the derived fields, and then each step's work on text."""
        reader = with_joins(FieldReader(ops, source, self.rules))
        for field_step in self.field_steps:
            if added := field_step.apply(with_derived(reader, field_step.inputs)):
                reader = with_joins(FieldReader(ops, ExtendedSource(reader.source, added), self.rules))
        gathered: dict[Step, Columns] = {}
        for features in self._of_entries:
            gathered |= by_step(features.of(ops, joined_source(reader).lookup(features.join).entries))
        names = [name for step in self.steps if step not in gathered for name in step.inputs]
        reader = with_derived(reader, names, self._targets)
        slots: Slots = {}
        for step in self.steps:
            if step not in without:
                slots.update(slots_of(step, gathered.get(step) or step.read(reader, self.encoded)))
        return slots

    def compute(self, ops: Backend, slots: Slots) -> Slots:
        """The work on numbers, of the steps that have columns in `slots`."""
        finished = {step for features in self._of_entries for step in features.steps}
        computed: Slots = {}
        for step, columns in by_step(slots).items():
            is_due = step.computes and step not in finished
            computed.update(slots_of(step, step.compute(columns, ops, self.encoded) if is_due else columns))
        return computed

    def present(self, slots: Slots) -> tuple[Tensors, Tensors]:
        """The features and the labels of a finished batch."""
        features: Tensors = {}
        labels: Tensors = {}
        for step, columns in by_step(slots).items():
            (labels if isinstance(step, Label) else features).update(step.present(columns, self.encoded))
        return features, labels

    def restricted(self, steps: Sequence[Step]) -> Plan:
        """With those steps, and only the field steps behind them."""
        needed = set(self.rules.behind(name for step in steps for name in step.inputs))
        field_steps: list[FieldStep] = []
        for field_step in reversed(self.field_steps):
            if needed.intersection(field_step.outputs):
                needed.update(self.rules.behind(field_step.inputs))
                field_steps.insert(0, field_step)
        return replace(self, steps=steps, field_steps=field_steps)

    @cached_property
    def _wanted(self) -> list[str]:
        wanted = [name for step in self.steps for name in step.inputs]
        wanted += [name for step in self.field_steps for name in step.inputs]
        wanted += [name for condition in self.filters for name in condition.fields]
        return [*wanted, *self.raw_fields]

    @cached_property
    def _of_entries(self) -> list[EntryFeatures]:
        return entry_features(self.steps, self.rules, self.encoded)

    @cached_property
    def _derived_inputs(self) -> list[str]:
        names = [name for step in self.steps for name in step.inputs]
        names += [name for join in self.joins for name in join.inputs]
        return [name for name in names if name in self.rules.derived]

    @cached_property
    def _targets(self) -> dict[str, str]:
        """The fields that may not be missing, each with its role."""
        roles = {Label: "label"} if self.rules.allow_bad_weights else {Label: "label", SampleWeight: "weight"}
        return {
            step.inputs[0]: role
            for step in self.steps
            for kind, role in roles.items()
            if isinstance(step, kind)
        }


def is_matrix(slot: Any) -> bool:
    """Whether a slot holds the values of several fused features, a column each."""
    return isinstance(slot, tuple) and isinstance(slot[1], tuple)


def by_step(slots: Mapping[Any, Column]) -> dict[Step, Columns]:
    grouped: dict[Step, Columns] = {}
    for (step, key), column in slots.items():
        grouped.setdefault(step, {})[key] = column
    return grouped


def slots_of(step: Step, columns: Columns) -> Slots:
    return {Slot(step, key): column for key, column in columns.items()}

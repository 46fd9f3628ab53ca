"""The form in which each field is written, such that its features read it back as they read the original.

Fields are stored, and not features, so that the converted config still serves raw requests.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from easyinput.columns import Column, Text
from easyinput.config.formulas import Formula, derived_behind
from easyinput.config.row_checks import downsampled_rows
from easyinput.decode import ragged
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field
from easyinput.decode.lists import reject_count
from easyinput.features import Feature, Step
from easyinput.features.base import Columns, ListInput
from easyinput.features.join_keys import list_keys
from easyinput.features.passthrough import PassThroughFeature
from easyinput.features.raw import RawFeature
from easyinput.features.sequence import SequenceFeature
from easyinput.features.targets import Label
from easyinput.layouts.history_split import HistorySplitStage
from easyinput.planning import batch_plan
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.schema import EVAL, TRAIN, Schema
from easyinput.writers import joining

_Read = Callable[[FieldReader], Column]


@dataclass(frozen=True)
class Capacity:
    """What a format can hold."""

    has_lists: bool
    """Lists whose length differs from row to row."""
    is_example: bool
    """An Example has no float64, and a list of one text in it passes for a joined list."""


class StoredField(Step):
    """The step that reads one field in the form in which it is written.

    `width` is the number of values in each row, or None if it varies. Only a width of 1 gives no row splits.
    """

    def __init__(self, name: str, dtype: str, width: int | None, read: _Read) -> None:
        self.name = name
        self.dtype = dtype
        self.width = width
        self._read = read
        self.inputs = (name,)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        column = self._read(reader)
        values = column.values
        stored = joining.as_text(reader, values) if self.dtype == "string" else values.astype(self.dtype)
        return {self.name: column.with_values(stored)}


def stored_fields(
    schema: Schema, capacity: Capacity, inputs: Iterable[Reader], filters: Sequence[Formula] = ()
) -> list[StoredField]:
    """`filters` are those that will be applied to the written rows."""
    readers: dict[str, list[Step]] = {name: [] for name in schema.rules.fields}
    for step in schema.steps(EVAL):
        for name in dict.fromkeys(step.inputs):
            readers[name].append(step)
    # A sampler or a layout may read a field that no feature does.
    for mode in (TRAIN, EVAL):
        for step in batch_plan(schema, mode, encoded=False).rows.steps:
            for name in readers.keys() & set(step.inputs):
                readers[name] = readers[name] or [step]
    used = [name for name, steps in readers.items() if steps]
    conditions = [downsampled_rows(schema.data, schema.formulas)] if schema.data.downsample.where else []
    conditions += filters
    exact = _exact_fields(schema, used, conditions)
    # A key must stay as the file spells it, and a missing one must not become 0.
    exact.update(schema.rules.behind(name for join in schema.joins for name in join.inputs))
    computed_with = set(schema.rules.read_for(name for name in used if name in schema.rules.derived))
    computed_with.update(name for condition in conditions for name in condition.fields)
    padded = {} if capacity.has_lists else _padded_lengths(schema, inputs)
    return [
        _FormChooser(schema, field, readers[name], capacity).stored(
            padded.get(name), name in exact, name in computed_with
        )
        for name, field in schema.rules.stored.items()
    ]


def _exact_fields(schema: Schema, used: Sequence[str], conditions: Sequence[Formula]) -> set[str]:
    """The fields that expressions must find as the file has them.

    `is_missing` sees a gap, and a condition may pass over a cell that is no number.
    """
    derived = schema.rules.derived
    exact = {name for feature in schema.features for name in feature.gap_inputs()}
    named = [*used, *(name for condition in conditions for name in condition.names)]
    for formula in (*conditions, *(derived[name] for name in derived_behind(named, derived))):
        exact.update(formula.fields if formula.has_guards else formula.gap_fields)
    return exact


class _FormChooser:
    """Chooses the form of one field, by the steps that read it and what the format can hold."""

    def __init__(self, schema: Schema, field: Field, steps: list[Step], capacity: Capacity) -> None:
        self._schema = schema
        self._field = field
        self._steps = steps
        self._capacity = capacity
        self._uses = [use for step in steps if (use := self._list_input(step))]
        if key := list_keys(schema.joins, schema.rules).get(field.name):
            self._uses.append(key)

    def stored(self, padded_length: int | None, is_exact: bool, is_computed_with: bool) -> StoredField:
        """`is_computed_with` says that a derived field reads it, as one value."""
        field = self._field
        uses = self._uses
        as_text = self._as("string", 1, functools.partial(joining.as_cells, name=field.name, uses=uses))
        if (
            is_exact
            or (is_computed_with and uses)
            or any(field.name in step.own_ids() for step in self._steps)
        ):
            # Only text tells a missing id from 0 in every format.
            return as_text
        if (self._steps or is_computed_with) and not uses and field.dtype not in ("string", self._spelt_out):
            return self._as(field.dtype, 1, lambda reader: Column(reader.scalar(field.name)))
        for step in self._steps:
            if isinstance(step, (Label, PassThroughFeature)) and (use := self._list_input(step)):
                dtype = use.dtype if isinstance(step, Label) else field.dtype
                return self._as(dtype, self._fixed_width(step), use.read)
        return self._as_list(padded_length) or as_text

    @property
    def _spelt_out(self) -> str | None:
        return "float64" if self._capacity.is_example else None

    def _as(self, dtype: str, width: int | None, read: _Read) -> StoredField:
        return StoredField(self._field.name, "string" if dtype == self._spelt_out else dtype, width, read)

    def _as_list(self, padded_length: int | None) -> StoredField | None:
        """As a native list, if all its readers see the same items in it."""
        field = self._field
        uses = self._uses
        if not uses or len(uses) < len(self._steps) or any(uses[0].separators[1:]):
            return None
        ways = zip(self._steps, uses, strict=True)
        if len({(type(step), use.dtype, use.separators, self._fixed_width(step)) for step, use in ways}) > 1:
            return None
        if not (dtype := self._item_dtype()):
            return None
        if width := self._fixed_width(self._steps[0]):
            return self._as(dtype, width, uses[0].read)
        if padded_length and uses[0].dtype == "int64":
            return self._as(
                dtype, padded_length, lambda reader: _left_padded(uses[0].read(reader), padded_length)
            )
        # A list that ends up empty, or with one item, would be taken for a cell that is missing.
        if field.default_text or self._schema.rules.nulls_of(field.name):
            return None
        # In an Example, a lone item would be taken for a cell, and so need its brackets.
        if field.bracketed and dtype == "string" and self._capacity.is_example:
            return None
        if self._capacity.has_lists:
            return self._as(dtype, None, self._items)
        was_flat = self._schema.data.input_type == DatasetConfig.PrebatchedTFRecordInput and field.width > 1
        return self._as(dtype, field.width, self._as_many_items) if was_flat else None

    def _item_dtype(self) -> str | None:
        declared = self._field.dtype
        wanted = self._uses[0].dtype
        if wanted == "string":
            return declared if declared in ("string", "int32", "int64") else None
        if wanted == "int64":
            return wanted
        # Numbers are scaled in float64, before they are rounded.
        configs = [step.config for step in self._steps if isinstance(step, Feature)]
        is_scaled = any(config.max_val > config.min_val for config in configs)
        is_exact = declared == "float32" or (declared in ("string", "float64") and not is_scaled)
        return wanted if is_exact else None

    def _items(self, reader: FieldReader) -> Column:
        use = self._uses[0]
        name = self._field.name
        lists = reader.items(use.read(reader), name) if use.dtype == "string" else use.read(reader)
        if isinstance(lists.values, Text) and self._capacity.is_example:
            is_alone = np.repeat(lists.lengths == 1, lists.lengths)
            joining.reject_separators(reader, name, lists, use.separators[0], is_alone)
        return lists

    def _as_many_items(self, reader: FieldReader) -> Column:
        lists = self._items(reader)
        field = self._field
        complaint = f"does not have the {field.width} items of its input_dim. Convert to another format."
        reject_count(reader, field.name, lists.lengths != field.width, complaint)
        return lists

    def _list_input(self, step: Step) -> ListInput | None:
        if isinstance(step, Label) and self._fixed_width(step):
            dtype = self._field.dtype
            data = self._schema.data
            return ListInput(
                "float32" if dtype == "string" else dtype,
                (data.label_sep[list(data.label_fields).index(step.name)],),
                lambda reader: ragged.flattened(reader.ops, step.read(reader, False)[step.name]),
            )
        return step.list_inputs().get(self._field.name)

    def _fixed_width(self, step: Step) -> int | None:
        if not isinstance(step, (Label, PassThroughFeature, RawFeature)):
            return None
        return next(iter(step.specs()[0].shape), None)


def _padded_lengths(schema: Schema, inputs: Iterable[Reader]) -> dict[str, int]:
    """The fields that only `history_split` sees: padded as it pads them, they give the same batches."""
    if not HistorySplitStage.applies(schema, EVAL):
        return {}
    split = HistorySplitStage(schema, EVAL, encoded=False)
    elsewhere = {(c.name, key) for c in schema.data.channels for key in c.feature_names} - set(
        split.histories
    )
    keys = {key for _, key in split.histories} - {key for _, key in elsewhere}
    histories = [
        feature
        for feature in schema.features
        if isinstance(feature, SequenceFeature) and feature.key in keys and not feature.config.max_seq_len
    ]
    others = {name for feature in schema.features if feature not in histories for name in feature.inputs}
    names = {feature.inputs[0] for feature in histories} - others
    if split.masks_by_length:
        first = [feature for feature in histories if feature.key == split.histories[0][1]]
        names -= {feature.inputs[0] for feature in first if _has_step_like_padding(feature, inputs)}
    return dict.fromkeys(names, split.length) if split.length > 1 else {}


def _has_step_like_padding(history: SequenceFeature, inputs: Iterable[Reader]) -> bool:
    """Whether any row has a step that the mask of a padded vector would hide."""
    name = history.inputs[0]
    use = history.list_inputs()[name]
    if use.dtype != "int64":
        return False
    steps = StoredField(name, use.dtype, None, use.read)
    plan = Plan([steps], history.rules, encoded=False)
    blocks = (decoded.block for reader in inputs for decoded in reader.scan(plan))
    return any((block.columns[steps, name].values <= 0).any() for block in blocks)


def _left_padded(lists: Column, length: int) -> Column:
    positions = lists.splits[0][1:, None] + np.arange(1 - length, 1)
    steps = np.append(0, lists.values)[np.where(positions > lists.starts[:, None], positions, 0)]
    return Column(steps.ravel(), (np.arange(len(steps) + 1) * length,))

"""The fields of serialized `tf.train.Example`s, with stock ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode import problems, ragged
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.source import Raw, Source
from easyinput.serving.inputs import ServedField


class ParsedExamples(Source):
    """A source of Examples. Each field is parsed as a list, since a fixed length refuses an empty one."""

    def __init__(self, ops: GraphBackend, examples: tf.Tensor, fields: Sequence[ServedField]) -> None:
        specs = {
            field.name: tf.io.RaggedFeature(field.example_dtype, row_splits_dtype=tf.int64)
            for field in fields
        }
        self._ops = ops
        self._lists = tf.io.parse_example(examples, specs)
        if listed := {field.name: specs[field.name] for field in fields if field.lists}:
            _refuse_feature_lists(ops, examples, listed)

    def field(self, name: str) -> Raw:
        return Raw(Column(self._lists[name].values, (self._lists[name].row_splits,)), joined=True)

    def matrix(self, names: Sequence[str]) -> Raw | None:
        ops = self._ops
        lists = [self._lists[name] for name in names]
        if len({each.dtype for each in lists}) > 1:
            return None
        splits = ops.stack([each.row_splits for each in lists])
        lengths = splits[1:] - splits[:-1]
        problem = replace(problems.list_for_one_value(names[0]), subjects=problems.field_subjects(names))
        ops.reject(lengths > 1, problem, lambda: lengths)
        items = ragged.after_a_zero(ops, ops.concat([each.values for each in lists]))
        absent = lengths < 1
        values = ops.take(items, ops.zeroed(splits[1:] + tf.cumsum(splits[-1], exclusive=True), absent))
        return Raw(Column(values), None if values.dtype == tf.string else absent)


def _refuse_feature_lists(
    ops: GraphBackend, examples: tf.Tensor, specs: dict[str, tf.io.RaggedFeature]
) -> None:
    """`parse_example` takes a SequenceExample too, and would pass over its sequences in silence."""
    sequences = tf.io.parse_sequence_example(examples, sequence_features=specs)[1]
    steps = ops.stack([sequences[name].row_lengths() for name in specs])
    complaint = (
        "is a feature list of a SequenceExample. Send a tf.train.Example with its steps in one feature."
    )
    problem = problems.Problem("feature list", problems.field_subjects(list(specs)), lambda _: complaint)
    ops.reject(steps > 0, problem, lambda: steps)

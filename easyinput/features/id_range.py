"""Integers that are taken as ids as they come, and what `out_of_range` makes of those that are none."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.columns import Array, Column
from easyinput.decode.backend import Backend
from easyinput.decode.faults import is_known_clear
from easyinput.decode.fields import FieldRules
from easyinput.decode.problems import Problem
from easyinput.protos.feature_pb2 import FeatureConfig


def count_ids(config: FeatureConfig, rules: FieldRules) -> int:
    """How many ids the feature's range has, without the one of OWN_ID. 0 if the config does not say."""
    return config.num_buckets or rules.fields[config.input_names[0]].size


def count_encoded_ids(config: FeatureConfig, rules: FieldRules) -> int:
    """How many ids the feature can give."""
    count = count_ids(config, rules)
    return count + 1 if config.out_of_range == FeatureConfig.OWN_ID else count


class IdRange:
    """The valid ids of one feature, or of fused ones with a matrix column each."""

    def __init__(self, configs: Sequence[FeatureConfig], rules: FieldRules) -> None:
        self._config = configs[0]
        self._counts = [count_ids(config, rules) for config in configs]
        self._refuses_negatives = rules.fields[self._config.input_names[0]].has_cardinality
        self._subjects = tuple(f'feature "{config.feature_name}"' for config in configs)
        self.own_ids: dict[str, int] = {}
        """By field, the id of a missing value, where that is one of its own."""
        for config, count in zip(configs, self._counts, strict=True):
            if config.out_of_range == FeatureConfig.OWN_ID:
                self.own_ids[config.input_names[0]] = max(count, self.own_ids.get(config.input_names[0], 0))

    def with_gaps_marked(self, ops: Backend, ids: Column, gaps: Array) -> Column:
        """For a request of integers, which has no other way to say that an id is missing."""
        if not self.own_ids:
            return ids
        return ids.with_values(ops.where(gaps, ops.constant(self._counts, "int64"), ids.values))

    def __call__(self, ops: Backend, ids: Column, gaps: Array, encoded: bool) -> Column:
        """`ids` holds int64, with 0 where `gaps` marks a missing one."""
        values = ids.values
        is_one_range = len(self._counts) == 1 and self._counts[0]
        if is_one_range and is_known_clear(gaps):
            inside = ops.if_inside(values, self._counts[0])
            if inside is not None:
                return ids.with_values(inside)
        policy = self._config.out_of_range
        counts = ops.constant(self._counts, "int64")
        if policy == FeatureConfig.MODULO:
            return ids.with_values(values % counts)
        outside = self._outside(ops, values, counts)
        if policy == FeatureConfig.OWN_ID:
            return ids.with_values(ops.where(outside | gaps, counts, values))
        if policy == FeatureConfig.ZERO:
            # In the parsed form the feature column does it, which takes -1 for no id at all.
            return ids.with_values(ops.zeroed(values, outside)) if encoded and outside is not None else ids
        ops.reject(gaps, self._gap_problem(is_item=bool(ids.splits)), lambda: values, ids.splits)
        if outside is not None:
            ops.reject(outside, self._range_problem(), lambda: values, ids.splits)
        return ids

    def _outside(self, ops: Backend, values: Array, counts: Array) -> Array | None:
        if self._counts[0]:
            return ops.is_outside(values, counts)
        return values < 0 if self._refuses_negatives else None

    def _range_problem(self) -> Problem:
        option = "num_buckets" if self._config.num_buckets else "cardinality"
        fix = f"Raise {option}, or set out_of_range: OWN_ID to give all such ids one of their own."
        if not self._counts[0]:
            fix = "Renumber the ids, or set out_of_range: ZERO."
        return Problem(
            f"id outside {option}",
            self._subjects,
            lambda value: f"the id {value} is outside [0, {option}). {fix}",
        )

    def _gap_problem(self, is_item: bool) -> Problem:
        option = "out_of_range: OWN_ID" if self._counts[0] else "num_buckets and out_of_range: OWN_ID"
        message = f"the id is missing. Give the field a default_val, or set {option}."
        if is_item:
            message = f"an item of the list is empty. Remove it, or set {option}."
        return Problem("missing id", self._subjects, lambda _: message)

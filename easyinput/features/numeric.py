"""From numbers to model inputs: scaling, a normalizer, and buckets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from easyinput.columns import Array, Column
from easyinput.config.easyrec import refuse_ambiguous_numbers
from easyinput.decode.backend import Backend
from easyinput.decode.dispatch import backend_of
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists, reject_count
from easyinput.decode.problems import Problem, field_subjects
from easyinput.features.base import Feature, Tensors, output_spec, tf_feature_column
from easyinput.features.functions import find_function, is_registered
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


def count_boundaries(config: FeatureConfig) -> int:
    return len(config.boundaries) or (config.num_buckets if config.num_buckets > 1 else 0)


def boundaries(config: FeatureConfig) -> np.ndarray:
    count = count_boundaries(config)
    return np.array(config.boundaries or np.arange(count) / max(count, 1), np.float32)


def numeric_spec(config: FeatureConfig, shape: tuple[int | None, ...], **more: Any) -> OutputSpec:
    if count := count_boundaries(config):
        return output_spec(config, "int64", shape, is_id=True, size=count + 1, **more)
    return output_spec(config, "float32", shape, **more)


def number_dtype(reader: FieldReader, name: str) -> str | None:
    """Text is read as float64, and a numeric field in its own type."""
    return "float64" if reader.rules.fields[name].dtype == "string" else None


def to_vectors(reader: FieldReader, lists: Column, name: str, width: int) -> Column:
    """The innermost lists as vectors of `width`."""
    numbers = reader.items(lists, name, "float64")
    splits = lists.splits[-1]
    complaint = f"has a vector of more than {width} values. Raise raw_input_dim, or check separator."
    reject_count(reader, name, splits[1:] - splits[:-1] > width, complaint, lists.splits[:-1])
    return Column(reader.ops.to_dense(numbers, width), lists.splits[:-1])


def vector_bytes(reader: FieldReader, name: str, separator: str, width: int) -> Array:
    """For each row, the bytes of a float64 vector for each item of its list, however short the item."""
    stored = reader.source.field(name).column
    if len(stored.splits) > 1:
        return 8 * width * stored.lengths
    if reader.ops.dtype(stored.values) != "string":
        # A flat list of numbers is cut into vectors, and none is padded.
        return 0
    return 8 * width * read_lists(reader, name, separator, keep_empty=True).lengths


class Transform:
    """The scaling, normalizer and boundaries of one feature, or of fused ones with a matrix column each."""

    def __init__(self, configs: Sequence[FeatureConfig]) -> None:
        self._function_name = configs[0].normalizer_fn
        ranges = [_range_of(config) for config in configs]
        self._is_scaled = set(ranges) != {(0.0, 1.0)}
        self._lows = [low for low, _ in ranges]
        self._spans = [span for _, span in ranges]
        # Features with fewer boundaries than others are filled up with ones that no number reaches.
        self._boundaries = np.full((len(configs), max(map(count_boundaries, configs))), np.inf, np.float32)
        for row, config in zip(self._boundaries, configs, strict=True):
            row[: count_boundaries(config)] = boundaries(config)
        subjects = field_subjects([config.input_names[0] for config in configs])
        self._problem = Problem("result not finite", subjects, self._not_finite)

    def __call__(self, ops: Backend, numbers: Column, encoded: bool) -> Column:
        values = ops.to_float32(self._scaled(ops, numbers.values))
        if self._function_name:
            values = find_function(self._function_name, "normalizer_fn").normalize(ops, values)
        ops.reject(~ops.math("is_finite", values), self._problem, lambda: numbers.values, numbers.splits)
        if encoded and self._boundaries.size:
            values = ops.bucketize(values, self._boundaries)
        return numbers.with_values(values)

    def _scaled(self, ops: Backend, values: Array) -> Array:
        if not self._is_scaled:
            return values
        # Scale in float64: epoch seconds lose their last digits in float32.
        shifted = ops.math("subtract", ops.cast(values, "float64"), ops.constant(self._lows, "float64"))
        return ops.math("divide_no_nan", shifted, ops.constant(self._spans, "float64"))

    def _not_finite(self, value: str) -> str:
        fix = "Scale it down."
        if self._function_name:
            fix = f'Check normalizer_fn "{self._function_name}": signed_log1p takes any number.'
        return f"{value} gives no finite float32. {fix}"


class _NumbersFeature(Feature):
    """The base of the kinds that scale, normalize and bucket numbers."""

    @cached_property
    def _transform(self) -> Transform:
        return Transform(self.configs)

    @property
    def computes_in_tensorflow(self) -> bool:
        return super().computes_in_tensorflow or is_registered(self.config.normalizer_fn)

    def prepare(self) -> None:
        super().prepare()
        refuse_ambiguous_numbers(self.config)
        if self.config.normalizer_fn:
            find_function(self.config.normalizer_fn, "normalizer_fn")


def _range_of(config: FeatureConfig) -> tuple[float, float]:
    """The number that is scaled to 0, and how far above it the one lies that is scaled to 1."""
    if config.max_val > config.min_val:
        return config.min_val, config.max_val - config.min_val
    return 0.0, 1.0


def projections(keys: Sequence[str], dense: Sequence[Array]) -> Tensors:
    """Equally shaped tensors as weighted ids, which is how feature columns embed numbers."""
    ops = backend_of(dense[0])
    rows = ops.length(dense[0])
    width = math.prod(dense[0].shape[1:])
    cells = ops.arange(rows * width)
    positions = cells % width
    indices = ops.stack([cells // width, positions])
    ids = ops.sparse_matrix(indices, positions, rows, width)
    tensors = {f"{key}_raw_proj_id": ids for key in keys}
    for key, values in zip(keys, dense, strict=True):
        flat = ops.reshape(values, [-1]) if len(values.shape) > 1 else values
        tensors[f"{key}_raw_proj_val"] = ops.sparse_matrix(indices, flat, rows, width)
    return tensors


def numeric_column(config: FeatureConfig, shape: tuple[int, ...]) -> Any:
    key = config.feature_name
    make = tf_feature_column()
    numbers = make.numeric_column(key, shape or (1,))
    if count_boundaries(config):
        return make.bucketized_column(numbers, np.unique(boundaries(config)).tolist())
    if not config.embedding_dim:
        return numbers
    ids = make.categorical_column_with_identity(f"{key}_raw_proj_id", math.prod(shape))
    return make.weighted_categorical_column(ids, f"{key}_raw_proj_val")

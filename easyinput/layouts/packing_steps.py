"""What `dense_packing` reads from a row: a history, or a block that was packed earlier."""

from __future__ import annotations

import functools
import math

from easyinput.columns import Array, Column
from easyinput.config.feature_kinds import class_name
from easyinput.decode.backend import INTEGER_RANGES
from easyinput.decode.dispatch import backend_of
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field, FieldRules
from easyinput.decode.lists import read_lists, reject_count
from easyinput.decode.problems import Problem, field_subjects
from easyinput.errors import ConfigError
from easyinput.features import Feature
from easyinput.features.base import Columns, ListInput, Step, Tensors
from easyinput.kernels.packing import PADDING
from easyinput.layouts.blocks import HISTORY, ROW_ID, TRUTH, BlockShape
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.layout_pb2 import DensePacking
from easyinput.schema import Schema

_OPTIONS = {ROW_ID: "row_id_field", HISTORY: "history_field", TRUTH: "ground_truth_field"}
_SEPARATOR = FeatureConfig().separator
_SIZED_BY = {
    "batched_history": "batch_size and seq_len",
    "batch_ids": "batch_size",
    "row_ids": "num_rows_per_batch",
    "item_lengths": "num_rows_per_batch",
    "batched_ground_truths": "ground_truth_batch_size and seq_len",
    "ground_truth_batch_ids": "ground_truth_batch_size",
}


class HistoryStep(Step):
    """Reads a row's id, history and ground truth.

    Ids are read through the field's feature, so that hashing applies. A field with none holds integers.
    """

    def __init__(self, schema: Schema, shape: BlockShape) -> None:
        options = schema.data.dense_packing
        names = {part: getattr(options, option) for part, option in _OPTIONS.items()}
        self._fields = {part: name for part, name in names.items() if name}
        self._features = {part: _feature_on(schema, name, part) for part, name in self._fields.items()}
        self._shape = shape
        self._is_narrow = options.int32
        self.inputs = tuple(self._fields.values())
        self.feature_keys = [feature.key for feature in self._features.values() if feature]

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        columns: Columns = {part: self._ids(reader, part) for part in self._fields}
        self._reject_too_long(reader, columns, HISTORY, "batch_size", self._shape.dense_rows)
        if TRUTH in columns:
            self._reject_too_long(reader, columns, TRUTH, "ground_truth_batch_size", self._shape.truth_rows)
        for part, name in self._fields.items():
            _reject_padding(reader, name, columns[part])
            if self._is_narrow:
                _reject_wide(reader, name, columns[part])
        return columns

    def list_inputs(self) -> dict[str, ListInput]:
        lists = [name for part, name in self._fields.items() if part != ROW_ID]
        return {
            name: ListInput("int64", (_SEPARATOR,), functools.partial(_integers, name=name)) for name in lists
        }

    def _ids(self, reader: FieldReader, part: str) -> Column:
        name = self._fields[part]
        feature = self._features[part]
        if feature:
            ids = next(iter(feature.read(reader, True).values()))
            return ids.with_values(reader.ops.cast(reader.ops.reshape(ids.values, [-1]), "int64"))
        return Column(reader.scalar(name, "int64")) if part == ROW_ID else _integers(reader, name)

    def _reject_too_long(
        self, reader: FieldReader, columns: Columns, part: str, option: str, dense_rows: int
    ) -> None:
        ops = reader.ops
        lengths = columns[part].lengths
        seq_len = self._shape.seq_len

        def explain(which: str) -> str:
            return (
                f"the {part} of row id {which} items, but a block holds {dense_rows * seq_len:,}"
                f" ({option} {dense_rows} times seq_len {seq_len}). Raise either, or set max_seq_len."
            )

        def shown() -> Array:
            row_id = reader.scalar(self._fields[ROW_ID])
            text = row_id if ops.dtype(row_id) == "string" else ops.format(row_id, 0)
            return ops.join([text, " has ", ops.format(lengths)])

        problem = Problem("fits no block", field_subjects([self._fields[part]]), explain)
        ops.reject(lengths > dense_rows * seq_len, problem, shown)


class BlockStep(Step):
    """Reads a block from a record of a packed file, and presents blocks wherever they were packed."""

    def __init__(self, options: DensePacking, shape: BlockShape) -> None:
        self.inputs = tuple(shape.keys)
        self._shapes = shape.keys
        self._is_narrow = options.int32
        self._devices = (options.num_devices,) if options.num_devices else ()
        self._rules = FieldRules({key: Field(key, "int64") for key in shape.keys})

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        reader = FieldReader(reader.ops, reader.source, self._rules)
        columns: Columns = {}
        for key, shape in self._shapes.items():
            lists = _integers(reader, key)
            width = math.prod(shape)
            complaint = f"does not have {width} values. Set {_SIZED_BY[key]} as when the file was packed."
            reject_count(reader, key, ~reader.ops.equal(lists.lengths, width), complaint)
            columns[key] = Column(reader.ops.to_dense(lists, width))
            if self._is_narrow:
                _reject_wide(reader, key, columns[key])
        return columns

    def present(self, columns: Columns, encoded: bool) -> Tensors:
        dtype = "int32" if self._is_narrow else "int64"
        tensors: Tensors = {}
        for key, shape in self._shapes.items():
            ops = backend_of(columns[key].values)
            tensors[key] = ops.cast(ops.reshape(columns[key].values, [*self._devices, *shape]), dtype)
        return tensors


def _integers(reader: FieldReader, name: str) -> Column:
    return reader.items(read_lists(reader, name, _SEPARATOR, keep_empty=False), name, "int64")


def _feature_on(schema: Schema, name: str, part: str) -> Feature | None:
    """The first feature that makes ids of the field."""
    for index, config in schema.feature_configs:
        if config.input_names[0] != name:
            continue
        spec = schema.specs[config.feature_name]
        kind = class_name(config)
        is_plain = config.feature_type == FeatureConfig.PassThroughFeature and spec.dtype.startswith("int")
        if is_plain and not spec.shape:
            return None
        fits = spec.shape == (() if part == ROW_ID else (None,)) and len(config.input_names) == 1
        feature = Feature.create_class(kind)([config], schema.rules)
        if not (spec.is_id and fits) or feature.computes:
            wanted = "an IdFeature" if part == ROW_ID else "a SequenceFeature or TagFeature of plain ids"
            raise ConfigError(
                f'dense_packing cannot take the {part} from feature "{config.feature_name}".'
                f" Make it {wanted}, or remove it if the field holds integers.",
                ("feature_configs", index),
            )
        return feature
    return None


def _reject_padding(reader: FieldReader, name: str, ids: Column) -> None:
    fix = "marks padding in a block, so it cannot be an id. Renumber the ids, or hash them."
    problem = Problem("id is the padding", field_subjects([name]), lambda value: f"{value} {fix}")
    reader.ops.reject(reader.ops.equal(ids.values, PADDING), problem, lambda: ids.values, ids.splits)


def _reject_wide(reader: FieldReader, name: str, ids: Column) -> None:
    low, high = INTEGER_RANGES["int32"]
    fix = "does not fit int32. Turn dense_packing.int32 off, or hash the ids."
    problem = Problem("too large for int32", field_subjects([name]), lambda value: f"{value} {fix}")
    reader.ops.reject((ids.values < low) | (ids.values > high), problem, lambda: ids.values, ids.splits)

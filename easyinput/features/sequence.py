"""An ordered list for each row: of ids, or with `sub_feature_type: RawFeature` of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from easyinput.columns import Array, Column
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.lists import read_lists, read_nested
from easyinput.features import numeric
from easyinput.features.base import Columns, ListInput, Tensors
from easyinput.features.ids import _IdsFeature
from easyinput.features.numeric import _NumbersFeature
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


class SequenceFeature(_NumbersFeature, _IdsFeature):
    """An ordered list of steps for each row. A step is an id, a list of ids, a number or a vector."""

    def __init__(self, configs: Sequence[FeatureConfig], rules: FieldRules) -> None:
        super().__init__(configs, rules)
        config = self.config
        self.computes = config.sub_feature_type == FeatureConfig.RawFeature
        is_dense = self.computes and not numeric.count_boundaries(config)
        self._dense_length = config.sequence_length if is_dense else 0
        self._limit = min(filter(None, (config.max_seq_len, self._dense_length)), default=0)
        self._has_vectors = config.raw_input_dim > 1 or bool(self._dense_length and config.seq_multi_sep)
        self._step_shape: tuple[int | None, ...] = (None,) if config.seq_multi_sep else ()
        if self._has_vectors:
            self._step_shape = (config.raw_input_dim,) if config.raw_input_dim > 1 else ()

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if not self.computes and not self._step_shape and (decimals := self.read_decimals(reader)):
            return {self.key: self.encode(reader.ops, self._truncated(reader, decimals), encoded)}
        steps = self._truncated(reader, self._steps(reader if self.computes else reader.for_ids()))
        if self.computes:
            return {self.key: self._numbers(reader, steps)}
        return {self.key: self.read_ids(reader, steps, self.inputs[0], encoded)}

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        steps = self._transform(ops, columns[self.key], encoded)
        return {self.key: Column(ops.to_dense(steps, self._dense_length)) if self._dense_length else steps}

    def present(self, columns: Columns, encoded: bool) -> Tensors:
        tensors = super().present(columns, encoded)
        if self._dense_length and not encoded:
            tensors |= numeric.projections(self.keys, [tensors[self.key]])
        return tensors

    def growth(self, reader: FieldReader) -> Array | int:
        if self.config.raw_input_dim == 1:
            return 0
        return numeric.vector_bytes(reader, self.inputs[0], self.config.separator, self.config.raw_input_dim)

    def specs(self) -> list[OutputSpec]:
        describe = numeric.numeric_spec if self.computes else self.id_spec
        return [describe(self.config, (self._dense_length or None, *self._step_shape), is_sequence=True)]

    def list_inputs(self) -> dict[str, ListInput]:
        config = self.config
        name = self.inputs[0]
        if not self.computes or self._step_shape == (None,):
            return {name: self.list_input(name, keep_empty=True, inner_separator=config.seq_multi_sep)}

        def read(reader: FieldReader) -> Column:
            return ragged.flattened(reader.ops, self._numbers(reader, self._steps(reader)))

        separators = (config.separator, config.seq_multi_sep)
        width = config.raw_input_dim
        return {
            name: ListInput("float32", separators, read, vector_width=width if config.seq_multi_sep else 0)
        }

    def feature_columns(self) -> list[Any]:
        if self._dense_length:
            return [
                numeric.numeric_column(self.config, (self._dense_length, *filter(None, self._step_shape)))
            ]
        return [None] if self.computes or self.config.seq_multi_sep else super().feature_columns()

    def _steps(self, reader: FieldReader) -> Column:
        config = self.config
        name = self.inputs[0]
        if not self._has_vectors and not config.seq_multi_sep:
            return read_lists(reader, name, config.separator, keep_empty=True)
        separators = (config.separator, config.seq_multi_sep)
        return read_nested(reader, name, separators, (True, self.computes), config.raw_input_dim)

    def _truncated(self, reader: FieldReader, steps: Column) -> Column:
        keeps_last = self.config.truncate == FeatureConfig.KEEP_LAST
        return ragged.truncate(reader.ops, steps, self._limit, keeps_last) if self._limit else steps

    def _numbers(self, reader: FieldReader, steps: Column) -> Column:
        if not self._has_vectors:
            return reader.items(steps, self.inputs[0], "float64")
        vectors = numeric.to_vectors(reader, steps, self.inputs[0], self.config.raw_input_dim)
        return vectors if self._step_shape else vectors.with_values(reader.ops.reshape(vectors.values, [-1]))

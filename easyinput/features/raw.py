"""A number or a vector of numbers for each row."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from easyinput.columns import Array, Column
from easyinput.config.easyrec import ignored_number_options
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.lists import read_lists, read_nested
from easyinput.features import functions, numeric
from easyinput.features.base import Columns, ListInput, Tensors
from easyinput.features.numeric import _NumbersFeature
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


def _is_scalar(config: FeatureConfig) -> bool:
    return config.raw_input_dim == 1 and not config.seq_multi_sep


class RawFeature(_NumbersFeature):
    """A number or a vector for each row, which may be scaled, normalized and put into buckets."""

    computes = True

    @classmethod
    def fusion(cls, config: FeatureConfig, rules: FieldRules) -> Hashable | None:
        if not _is_scalar(config) or functions.is_registered(config.normalizer_fn):
            return None
        if ignored_number_options(config) and not config.HasField("easyrec_numbers"):
            # Alone, so that its refusal names it.
            return None
        dtype = rules.fields[config.input_names[0]].dtype
        return dtype, config.normalizer_fn, numeric.count_boundaries(config).bit_length()

    @property
    def is_scalar(self) -> bool:
        return _is_scalar(self.config)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self.config.raw_input_dim,) if self.config.raw_input_dim > 1 else ()

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if not self.is_scalar:
            return {self.key: self._vectors(reader)}
        dtype = numeric.number_dtype(reader, self.inputs[0])
        if len(self.keys) == 1:
            return {self.key: Column(reader.scalar(self.inputs[0], dtype))}
        return {self.keys: Column(reader.scalars(self.inputs, dtype))}

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        [(key, numbers)] = columns.items()
        if numbers.splits:
            combined = ops.zeroed(ops.combine(numbers, self.config.combiner), numbers.lengths[:, None] < 1)
            numbers = Column(ops.reshape(combined, [-1, *self._shape]))
        return {key: self._transform(ops, numbers, encoded)}

    def present(self, columns: Columns, encoded: bool) -> Tensors:
        tensors = super().present(columns, encoded)
        if encoded or numeric.count_boundaries(self.config):
            return tensors
        return tensors | numeric.projections(self.keys, list(tensors.values()))

    def growth(self, reader: FieldReader) -> Array | int:
        config = self.config
        if config.raw_input_dim == 1 or not config.seq_multi_sep:
            return 0
        return numeric.vector_bytes(reader, self.inputs[0], config.seq_multi_sep, config.raw_input_dim)

    def specs(self) -> list[OutputSpec]:
        return [numeric.numeric_spec(config, self._shape) for config in self.configs]

    def list_inputs(self) -> dict[str, ListInput]:
        if self.is_scalar:
            return {}
        separators = tuple(filter(None, (self.config.seq_multi_sep, self.config.separator)))
        width = self.config.raw_input_dim if self.config.seq_multi_sep else 0

        def read(reader: FieldReader) -> Column:
            return ragged.flattened(reader.ops, self._vectors(reader))

        return {self.inputs[0]: ListInput("float32", separators, read, vector_width=width)}

    def feature_columns(self) -> list[Any]:
        return [numeric.numeric_column(config, self._shape) for config in self.configs]

    def _vectors(self, reader: FieldReader) -> Column:
        config = self.config
        name = self.inputs[0]
        if config.seq_multi_sep:
            separators = (config.seq_multi_sep, config.separator)
            lists = read_nested(reader, name, separators, (False, True), config.raw_input_dim)
        else:
            lists = read_lists(reader, name, config.separator, keep_empty=True)
        return numeric.to_vectors(reader, lists, name, config.raw_input_dim)

"""One id for each row."""

from __future__ import annotations

from collections.abc import Hashable

from easyinput.columns import Column
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.features.base import Columns
from easyinput.features.ids import _IdsFeature, has_vocabulary
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


class IdFeature(_IdsFeature):
    """One id for each row. Features that make their ids in the same way are fused into a matrix."""

    @classmethod
    def fusion(cls, config: FeatureConfig, rules: FieldRules) -> Hashable | None:
        field = rules.fields[config.input_names[0]]
        if has_vocabulary(config):
            # A user's subclass may expect to have just one.
            return ("vocabulary", field.dtype, config.precision) if cls is IdFeature else None
        if config.hash_bucket_size:
            return field.dtype, config.precision
        has_range = (bool(config.num_buckets), bool(field.size), field.has_cardinality)
        return field.dtype, has_range, config.out_of_range

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        values, gaps = reader.for_ids().scalars_and_gaps(
            self.inputs, self.parsed_dtype, self.config.precision
        )
        return {self.keys: self.encode(reader.ops, Column(values), encoded, gaps)}

    def specs(self) -> list[OutputSpec]:
        return [self.id_spec(config) for config in self.configs]

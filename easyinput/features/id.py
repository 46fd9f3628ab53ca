"""One id for each row."""

from __future__ import annotations

from collections.abc import Hashable

from easyinput.columns import Column
from easyinput.decode.fields import FieldReader, FieldRules
from easyinput.features.base import Columns
from easyinput.features.ids import _IdsFeature, has_vocabulary
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


class IdFeature(_IdsFeature):
    """One id for each row. Features without a vocabulary are fused into a matrix."""

    @classmethod
    def fusion(cls, config: FeatureConfig, rules: FieldRules) -> Hashable | None:
        if has_vocabulary(config):
            return None
        dtype = rules.fields[config.input_names[0]].dtype
        return dtype, bool(config.hash_bucket_size), bool(config.num_buckets), config.precision

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        values = reader.scalars(self.inputs, self.parsed_dtype, self.config.precision)
        return {self.keys: self.encode(reader.ops, Column(values), encoded)}

    def specs(self) -> list[OutputSpec]:
        return [self.id_spec(config) for config in self.configs]

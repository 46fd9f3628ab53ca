"""From values to ids: by hash, by vocabulary, or as they are."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from easyinput.columns import Array, Column
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.lists import read_lists
from easyinput.decode.vocabulary import Vocabulary
from easyinput.errors import ConfigError
from easyinput.features.base import Feature, FeatureError, ListInput, output_spec, tf_feature_column
from easyinput.features.id_range import IdRange, count_encoded_ids
from easyinput.features.vocabularies import vocabulary_of
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.spec import OutputSpec


def has_vocabulary(config: FeatureConfig) -> bool:
    return bool(config.vocab_list or config.vocab_file)


class _IdsFeature(Feature):
    """The base of the kinds that turn values into ids."""

    def __init__(self, configs: Sequence[FeatureConfig], rules: FieldRules) -> None:
        super().__init__(configs, rules)
        by_text = self.config.hash_bucket_size or has_vocabulary(self.config)
        self.parsed_dtype = "string" if by_text else "int64"
        self.id_range = IdRange(configs, rules)

    @cached_property
    def vocabulary_by_key(self) -> dict[str, Vocabulary]:
        """Empty for features that have none."""
        found = {}
        for config in filter(has_vocabulary, self.configs):
            try:
                found[config.feature_name] = self.rules.matching_cells(vocabulary_of(config))
            except ConfigError as error:
                raise FeatureError(config.feature_name, error) from None
        return found

    def subset(self, keys: Collection[str]) -> Feature:
        subset: Any = super().subset(keys)
        # The words are not read again, since their file may have changed.
        subset.vocabulary_by_key = {key: each for key, each in self.vocabulary_by_key.items() if key in keys}
        return subset

    def prepare(self) -> None:
        _ = self.vocabulary_by_key

    def checksums(self) -> dict[str, int]:
        # The buffer of a file's words holds them with one line feed between each two.
        keys = [config.feature_name for config in self.configs if config.vocab_file]
        return {key: zlib.crc32(self.vocabulary_by_key[key].words.data.data) for key in keys}

    def vocabularies(self) -> dict[str, Vocabulary]:
        exempt = {config.feature_name for config in self.configs if config.allow_no_match}
        return {key: each for key, each in self.vocabulary_by_key.items() if key not in exempt}

    def encode(self, ops: Backend, parsed: Column, encoded: bool, gaps: Array | None = None) -> Column:
        """`gaps` marks the missing ones among integers."""
        if self.parsed_dtype != "string":
            return self.id_range(ops, parsed, gaps, encoded)
        if not encoded:
            return parsed
        if self.config.hash_bucket_size:
            return parsed.with_values(ops.hash(parsed.values, [c.hash_bucket_size for c in self.configs]))
        vocabularies = list(self.vocabulary_by_key.values())
        if len(vocabularies) == 1:
            return parsed.with_values(ops.look_up(parsed.values, vocabularies[0]))
        return parsed.with_values(ops.look_up_columns(parsed.values, vocabularies))

    def read_decimals(self, reader: FieldReader) -> Column | None:
        """The first input's lists as the text to encode, where each distinct integer is hashed only once."""
        return reader.decimal_lists(self.inputs[0]) if self.parsed_dtype == "string" else None

    def read_ids(self, reader: FieldReader, items: Column, name: str, encoded: bool) -> Column:
        parsed, gaps = reader.for_ids().items_and_gaps(items, name, self.parsed_dtype, self.config.precision)
        return self.encode(reader.ops, parsed, encoded, gaps)

    def own_ids(self) -> dict[str, int]:
        return self.id_range.own_ids

    def list_input(self, name: str, keep_empty: bool, inner_separator: str = "") -> ListInput:
        """How a client sends the field already split. Items that hold `inner_separator` stay text."""
        separator = self.config.separator

        def read(reader: FieldReader) -> Column:
            items = read_lists(reader, name, separator, keep_empty)
            if inner_separator and reader.ops.dtype(items.values) == "string":
                return items
            ids, gaps = reader.items_and_gaps(items, name, dtype, self.config.precision)
            return self.id_range.with_gaps_marked(reader.ops, ids, gaps) if dtype == "int64" else ids

        dtype = "string" if inner_separator else self.parsed_dtype
        return ListInput(dtype, (separator, inner_separator), read)

    def id_spec(self, config: FeatureConfig, shape: tuple[int | None, ...] = (), **more: Any) -> OutputSpec:
        size = config.hash_bucket_size or count_encoded_ids(config, self.rules)
        if has_vocabulary(config):
            size = self.vocabulary_by_key[config.feature_name].id_count
        return output_spec(config, "int64", shape, is_id=True, size=size or None, **more)

    def feature_columns(self) -> list[Any]:
        return [self._categorical_column(config) for config in self.configs]

    def _categorical_column(self, config: FeatureConfig) -> Any:
        key = config.feature_name
        make = tf_feature_column()
        if config.hash_bucket_size:
            return make.categorical_column_with_hash_bucket(key, config.hash_bucket_size)
        if has_vocabulary(config):
            vocabulary = self.vocabulary_by_key[key]
            return make.categorical_column_with_vocabulary_list(
                key,
                vocabulary.words.tolist(),
                default_value=vocabulary.unknown_position,
                num_oov_buckets=vocabulary.id_count - len(vocabulary),
            )
        if config.num_buckets:
            return make.categorical_column_with_identity(key, count_encoded_ids(config, self.rules), 0)
        return None

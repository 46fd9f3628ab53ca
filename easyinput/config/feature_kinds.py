"""The kinds of feature: which options and inputs each takes, and what its values are."""

from __future__ import annotations

import math
from typing import NamedTuple

from easyinput.config.fields import FieldConfig
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig


class FeatureKind(NamedTuple):
    """The options and the number of inputs that one `feature_type` takes."""

    options: tuple[str, ...]
    least_inputs: int = 1
    most_inputs: float = 1
    inputs_wanted: str = "one input. To apply it to more fields, list them in shared_names"


_NAMES = ("feature_name", "input_names", "feature_type", "feature_class")
COMMON_OPTIONS = (*_NAMES, "combiner", "embedding_dim", "embedding_name", "sequence_combiner")
# In order of precedence.
TEXT_ID_SOURCES = ("hash_bucket_size", "vocab_list", "vocab_file")
ID_SOURCES = (*TEXT_ID_SOURCES, "num_buckets")
ID_OPTIONS = (*ID_SOURCES, "precision", "out_of_range", "allow_no_match", "unknown_id")
_NUMBERS = (
    "boundaries",
    "num_buckets",
    "min_val",
    "max_val",
    "normalizer_fn",
    "raw_input_dim",
    "easyrec_numbers",
)
_STEPS = ("separator", "seq_multi_sep", "sub_feature_type", "max_seq_len", "truncate")
NUMBER_SEQUENCE = FeatureKind((*_NUMBERS, *_STEPS, "sequence_length"))
_KINDS = {
    FeatureConfig.IdFeature: FeatureKind(ID_OPTIONS),
    FeatureConfig.RawFeature: FeatureKind((*_NUMBERS, "separator", "seq_multi_sep")),
    FeatureConfig.TagFeature: FeatureKind(
        (*ID_OPTIONS, "separator", "kv_separator"), 1, 2, "the ids and perhaps their weights"
    ),
    FeatureConfig.SequenceFeature: FeatureKind((*ID_OPTIONS, *_STEPS)),
    FeatureConfig.LookupFeature: FeatureKind(
        (*ID_OPTIONS, "separator", "kv_separator", "lookup_max_sel_elem_num", "skip_unpaired"),
        2,
        2,
        "two inputs, a key and a map",
    ),
    FeatureConfig.ExprFeature: FeatureKind(("expression",), 1, math.inf, "one input or more"),
    FeatureConfig.ComboFeature: FeatureKind(
        (
            *TEXT_ID_SOURCES,
            "precision",
            "allow_no_match",
            "unknown_id",
            "combo_join_sep",
            "combo_input_seps",
            "max_combinations",
        ),
        2,
        math.inf,
        "two inputs or more",
    ),
    FeatureConfig.PassThroughFeature: FeatureKind(("out_of_range",)),
}
LIST_TYPES = (FeatureConfig.TagFeature, FeatureConfig.SequenceFeature, FeatureConfig.LookupFeature)


def kind_of(feature: FeatureConfig) -> FeatureKind:
    is_number_sequence = feature.feature_type == FeatureConfig.SequenceFeature and holds_numbers(feature)
    return NUMBER_SEQUENCE if is_number_sequence else _KINDS[feature.feature_type]


def class_name(feature: FeatureConfig) -> str:
    return feature.feature_class or FeatureConfig.FeatureType.Name(feature.feature_type)


def holds_numbers(feature: FeatureConfig) -> bool:
    """Whether the feature is a RawFeature, or a sequence of them."""
    is_sequence = feature.feature_type == FeatureConfig.SequenceFeature
    return (feature.sub_feature_type if is_sequence else feature.feature_type) == FeatureConfig.RawFeature


def takes_ids_as_they_come(feature: FeatureConfig, field: FieldConfig) -> bool:
    """Whether the feature's ids are integers of the file, so that `out_of_range` applies to it."""
    if feature.feature_type == FeatureConfig.PassThroughFeature:
        return field.HasField("cardinality") and field.input_type in (
            DatasetConfig.INT32,
            DatasetConfig.INT64,
        )
    has_ids = feature.feature_type in (FeatureConfig.IdFeature, *LIST_TYPES) and not holds_numbers(feature)
    return has_ids and not any(getattr(feature, option) for option in TEXT_ID_SOURCES)

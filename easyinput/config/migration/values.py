"""What version 1 made of missing and odd values."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.config.easyrec import ignored_number_options
from easyinput.config.feature_kinds import takes_ids_as_they_come
from easyinput.config.migration.steps import Step
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig


def _keep_id_zero(config: PipelineConfig) -> None:
    """An id that was out of range or missing, and an empty step, became id 0."""
    if config.HasField("feature_spec") and not config.feature_spec.HasField("out_of_range"):
        config.feature_spec.out_of_range = FeatureConfig.ZERO
    data = config.data_config
    for feature in config.feature_configs:
        names = {*feature.input_names[:1], *feature.shared_names}
        # A name such as f[1-3] is not expanded yet, and may stand for any field.
        fields = [each for each in data.input_fields if each.input_name in names] or data.input_fields
        if any(takes_ids_as_they_come(feature, each) for each in fields) and not feature.HasField(
            "out_of_range"
        ):
            feature.out_of_range = FeatureConfig.ZERO


def _keep_bad_weights(config: PipelineConfig) -> None:
    """A missing weight was 0, and a negative one was taken as it was."""
    data = config.data_config
    tags = [each for each in config.feature_configs if each.feature_type == FeatureConfig.TagFeature]
    has_weights = data.sample_weight or any(len(each.input_names) > 1 for each in tags)
    if has_weights and not data.HasField("allow_bad_weights"):
        data.allow_bad_weights = True


def _keep_rounded_ids(config: PipelineConfig) -> None:
    """An id in a float was taken as exact, however large."""
    has_features = config.feature_configs or config.HasField("feature_spec")
    if has_features and not config.data_config.HasField("allow_rounded_ids"):
        config.data_config.allow_rounded_ids = True


def _keep_absent_keys(config: PipelineConfig) -> None:
    """A key that no TFRecord had gave the default."""
    data = config.data_config
    if "TFRecord" in DatasetConfig.InputType.Name(data.input_type) or data.input_class:
        for field in data.input_fields:
            if not field.HasField("default_val") and not field.HasField("allow_absent"):
                field.allow_absent = True
        # It did so below a `key=value` folder too.
        if not data.HasField("ignore_partitions"):
            data.ignore_partitions = True


def _keep_stored_ids(config: PipelineConfig) -> None:
    """A UUID in Parquet was its 16 bytes, and a decimal had all its places."""
    data = config.data_config
    may_be_parquet = "Parquet" in DatasetConfig.InputType.Name(data.input_type) or data.input_class
    if may_be_parquet and not data.HasField("ids_as_stored"):
        data.ids_as_stored = True


def _keep_vocabularies(config: PipelineConfig) -> None:
    """A vocabulary need not match any row."""
    for feature in config.feature_configs:
        looks_up = (feature.vocab_list or feature.vocab_file) and not feature.hash_bucket_size
        if looks_up and not feature.HasField("allow_no_match"):
            feature.allow_no_match = True


def _keep_number_options(config: PipelineConfig) -> None:
    """The options of numbers that EasyRec ignores were applied."""
    for feature in config.feature_configs:
        if ignored_number_options(feature) and not feature.HasField("easyrec_numbers"):
            feature.easyrec_numbers = False


def _keep_unpaired_items(config: PipelineConfig) -> None:
    """A Lookup passed over the items of its map that had no `kv_separator`."""
    for feature in config.feature_configs:
        if feature.feature_type == FeatureConfig.LookupFeature and not feature.HasField("skip_unpaired"):
            feature.skip_unpaired = True


def _without_new_options(data: DatasetConfig, features: Sequence[FeatureConfig]) -> None:
    """Undoes all the steps here at once, since version 1 had none of the options that they write."""
    data.ClearField("allow_bad_weights")
    data.ClearField("allow_rounded_ids")
    data.ClearField("ids_as_stored")
    data.ClearField("ignore_partitions")
    for field in data.input_fields:
        field.ClearField("allow_absent")
    for feature in features:
        for option in ("out_of_range", "allow_no_match", "easyrec_numbers", "skip_unpaired"):
            feature.ClearField(option)


STEPS = (
    Step(_keep_id_zero, _without_new_options),
    Step(_keep_bad_weights),
    Step(_keep_rounded_ids),
    Step(_keep_absent_keys),
    Step(_keep_stored_ids),
    Step(_keep_vocabularies),
    Step(_keep_number_options),
    Step(_keep_unpaired_items),
)

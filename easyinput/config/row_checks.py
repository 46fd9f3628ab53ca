"""The rules for `unnest` and `downsample`."""

from __future__ import annotations

from easyinput.config.fields import require_field
from easyinput.config.formulas import Formula, Formulas
from easyinput.config.joined_fields import declared_fields
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig

UNNEST = "unnest"
DOWNSAMPLE = "downsample"


def check_row_options(data: DatasetConfig) -> None:
    """Takes a config whose `input_fields` have been expanded."""
    for option, check in ((UNNEST, _check_unnest), (DOWNSAMPLE, _check_downsample)):
        if not data.HasField(option):  # type: ignore[arg-type]
            continue
        if data.input_type == DatasetConfig.PackedTFRecordInput:
            raise ConfigError(
                f"{option} works on rows, and packed files hold blocks. Read the files that they were made"
                " from, with dense_packing.",
                ("data_config", option),
            )
        check(data)


def downsampled_rows(data: DatasetConfig, formulas: Formulas) -> Formula:
    """The condition of `downsample`. Without one, all rows match."""
    at = ("data_config", DOWNSAMPLE, "where")
    return formulas.condition(data.downsample.where or "1 == 1", "downsample.where", at)


def has_weights(data: DatasetConfig, is_training: bool) -> bool:
    """Whether batches with labels hold SAMPLE_WEIGHT."""
    return bool(data.sample_weight) or (
        is_training and data.HasField("downsample") and data.downsample.reweight
    )


def _check_unnest(data: DatasetConfig) -> None:
    options = data.unnest
    at = ("data_config", UNNEST)
    if not options.fields:
        raise ConfigError("unnest needs fields. Name those that hold a list, with an item for each row.", at)
    derived = {field.name for field in data.derived_fields}
    stored = {field.input_name for field in data.input_fields}
    for index, name in enumerate(options.fields):
        place = (*at, "fields", index)
        if name in derived:
            raise ConfigError(
                f'"{name}" is derived, which comes after unnest. Name the fields behind it.', place
            )
        if name in declared_fields(data).keys() - stored:
            raise ConfigError(f'"{name}" is joined, which comes after unnest. Unnest its key instead.', place)
        require_field(name, stored, "unnest.fields", place)
        if name in options.fields[:index]:
            raise ConfigError(f'unnest lists "{name}" twice. Remove one.', place)
    if not options.separator:
        raise ConfigError('separator is empty. Give the text between items, such as "|".', (*at, "separator"))
    if not options.max_rows:
        raise ConfigError("max_rows must be 1 or more, not 0.", (*at, "max_rows"))


def _check_downsample(data: DatasetConfig) -> None:
    options = data.downsample
    at = ("data_config", DOWNSAMPLE)
    if not options.HasField("keep"):
        raise ConfigError("downsample needs keep, the share of the rows to keep. For 25%, write 0.25.", at)
    if not 0 < options.keep <= 1:
        raise ConfigError(
            f"keep must be above 0 and at most 1, not {options.keep:g}. For 25%, write 0.25."
            " To drop all such rows, use train_filter.",
            (*at, "keep"),
        )
    if options.reweight and data.HasField("dense_packing"):
        raise ConfigError(
            "downsample reweights rows, and dense_packing gives no weights. Set reweight: false.",
            at,
        )
    downsampled_rows(data, Formulas(data))

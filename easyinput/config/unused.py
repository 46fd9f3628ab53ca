"""Options that a config states, but that cannot take effect beside its other options.

Those of a feature are in `feature_checks`, and those of a model in `model_options`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from easyinput.config.notices import warn_once
from easyinput.config.text_options import KEEP_BYTES, RTP_TYPES
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import BadRows, DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig

_AT = ("data_config",)
# The input types that read each option, by the start of their names. A feature spec may hold CSV.
_FORMATS_THAT_READ = {
    "with_header": ("CSV", "FeatureSpec"),
    "multiline": ("CSV", "FeatureSpec"),
    "quoting": ("CSV", "FeatureSpec"),
    "encoding": ("CSV", "RTP", "JSON", "FeatureSpec"),
    "selected_cols": ("RTP",),
    "rtp_separator": ("RTP",),
    "n_data_batch_tfrecord": ("BatchTFRecord",),
}


class Unused(NamedTuple):
    """An option without effect, and a message that says why and what to do."""

    at: ConfigPath
    message: str


class UnusedOptionError(ConfigError):
    """An error that `ignore_unused_options` turns into a warning."""


def report(options: Iterable[Unused], data: DatasetConfig) -> None:
    """Raises for the first unused option or, under `ignore_unused_options`, warns of each."""
    for option in options:
        if not data.ignore_unused_options:
            raise UnusedOptionError(option.message, option.at)
        warn_once(option.message)


def is_stated(block: Any, option: str) -> bool:
    """Whether a single value differs from its default, which tools that write configs often spell out."""
    return getattr(block, option) != block.DESCRIPTOR.fields_by_name[option].default_value


def clear(config: PipelineConfig, at: ConfigPath) -> None:
    block: Any = config
    for step in at[:-1]:
        block = block[step] if isinstance(step, int) else getattr(block, step)
    if isinstance(at[-1], int):
        del block[at[-1]]
    else:
        block.ClearField(at[-1])


def in_pipeline(config: PipelineConfig) -> Iterator[Unused]:
    """The unused options of a config, except those of its features and its model."""
    yield from in_data_config(config.data_config)
    yield from _of_other_formats(config)
    yield from _in_export_config(config)


def in_data_config(data: DatasetConfig) -> Iterator[Unused]:
    """The unused options that do not depend on `input_type`, which a directly built `Input` ignores."""
    yield from _in_bad_rows(data)
    yield from _in_sampler(data)
    if set(data.label_sep) - {"|", ""} and max(data.label_dim, default=1) == 1:
        yield Unused(
            (*_AT, "label_sep"),
            "label_sep has no effect, since each label has one value. Set label_dim, or remove it.",
        )
    if data.multiline and data.quoting == DatasetConfig.NONE:
        yield Unused(
            (*_AT, "multiline"),
            "multiline has no effect, since under quoting: NONE each line is a row. Remove it.",
        )
    if data.sample_weight and data.HasField("dense_packing"):
        yield Unused(
            (*_AT, "sample_weight"),
            "sample_weight has no effect, since the blocks of dense_packing hold no weights. Remove it.",
        )


def _in_bad_rows(data: DatasetConfig) -> Iterator[Unused]:
    policy = data.bad_rows
    if policy.HasField("action"):
        if policy.action == BadRows.FAIL and data.ignore_error:
            yield Unused(
                (*_AT, "bad_rows", "action"),
                "action: FAIL has no effect, since ignore_error skips bad rows. Keep one.",
            )
    elif not data.ignore_error:
        for field, _ in policy.ListFields():
            yield Unused(
                (*_AT, "bad_rows", field.name),
                f"{field.name} has no effect, since a bad row stops the job. Add action: SKIP, or remove it.",
            )


def _in_sampler(data: DatasetConfig) -> Iterator[Unused]:
    if not (name := data.WhichOneof("sampler")):
        return
    sampler = getattr(data, name)
    if is_stated(sampler, "attr_delimiter") and sampler.HasField("table"):
        yield Unused(
            (*_AT, name, "attr_delimiter"),
            "attr_delimiter has no effect, since each field of a table block has its own column. Remove it.",
        )
    elif is_stated(sampler, "attr_delimiter") and not sampler.attr_fields:
        yield Unused(
            (*_AT, name, "attr_delimiter"),
            f"attr_delimiter has no effect, since {name} has no attr_fields. List them, or remove it.",
        )
    if getattr(sampler, "field_delimiter", "") not in ("", "\t", "\x01"):
        yield Unused(
            (*_AT, name, "field_delimiter"),
            "field_delimiter has no effect: tables are tab-separated. Write them so, and remove it.",
        )


def _of_other_formats(config: PipelineConfig) -> Iterator[Unused]:
    """The options that only another `input_type` reads."""
    data = config.data_config
    if data.input_class:
        # Only the user's own class knows what it reads.
        return
    input_type = DatasetConfig.InputType.Name(data.input_type)

    def unused(*at: str | int) -> Unused:
        return Unused(
            (*_AT, *at), f"{at[-1]} has no effect on {input_type}. Remove it, or change input_type."
        )

    # Tables and served lines are text beside any format, and some values only say what a format does anyway.
    is_unquoted_rtp = data.input_type in RTP_TYPES and data.quoting == DatasetConfig.NONE
    holds_anyway = {
        "encoding": data.WhichOneof("sampler") or data.encoding == KEEP_BYTES,
        "quoting": is_unquoted_rtp or not config.export_config.multi_placeholder,
    }
    for option, formats in _FORMATS_THAT_READ.items():
        if is_stated(data, option) and not input_type.startswith(formats) and not holds_anyway.get(option):
            yield unused(option)
    if data.data_compression_type and input_type.startswith("Parquet"):
        yield unused("data_compression_type")
    for index, field in enumerate(data.input_fields):
        if is_stated(field, "input_shape") and data.input_type != DatasetConfig.BatchTFRecordInput:
            yield unused("input_fields", index, "input_shape")


def _in_export_config(config: PipelineConfig) -> Iterator[Unused]:
    export = config.export_config
    # "none" switches exporting off for a while, and the other options may wait for it to come back.
    compares = export.enable_early_stop or export.exporter_type in ("best", "none")
    if is_stated(export, "best_exporter_metric") and not compares:
        yield Unused(
            ("export_config", "best_exporter_metric"),
            'best_exporter_metric has no effect without exporter_type: "best". Set that, or remove it.',
        )
    if export.placeholder_named_by_input and not export.multi_placeholder:
        yield Unused(
            ("export_config", "placeholder_named_by_input"),
            "placeholder_named_by_input has no effect, since multi_placeholder is false. Remove one.",
        )

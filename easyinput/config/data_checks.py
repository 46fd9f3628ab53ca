"""The rules for `data_config`."""

from __future__ import annotations

import codecs
from collections.abc import Collection
from typing import Any

from easyinput.config.fields import require_field
from easyinput.config.scalars import is_repeated
from easyinput.config.text_options import CSV_TYPES, KEEP_BYTES, RTP_TYPES
from easyinput.errors import ConfigError, ConfigPath, suggestion
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.storage.urls import is_url, shown

_AT = ("data_config",)
_SIZES = ("batch_size", "eval_batch_size", "max_row_bytes", "max_expression_depth", "n_data_batch_tfrecord")
_COMPRESSIONS = ("GZIP", "ZLIB", "ZSTD")
_LAYOUTS = ("candidate_lists", "history_split", "dense_packing")
_LAYOUT_SIZES = ("size", "long_length", "seq_len", "num_rows_per_batch", "num_items")


def check_options(data: DatasetConfig) -> None:
    _check_sizes(data, _SIZES, _AT)
    if data.seed < 0:
        raise ConfigError(f"seed must be 0 or more, not {data.seed}.", (*_AT, "seed"))
    if not 0 <= data.bad_rows.max_fraction <= 1:
        raise ConfigError(
            f"max_fraction must lie between 0 and 1, not {data.bad_rows.max_fraction:g}. For 1%, write 0.01.",
            (*_AT, "bad_rows", "max_fraction"),
        )
    if is_url(data.bad_rows.quarantine_path):
        raise ConfigError(
            f'quarantine_path "{shown(data.bad_rows.quarantine_path)}" is a URL, and an object cannot be'
            " appended to. Name a local file.",
            (*_AT, "bad_rows", "quarantine_path"),
        )
    compression = data.data_compression_type
    if compression and compression.upper() not in _COMPRESSIONS:
        raise ConfigError(
            f'data_compression_type "{compression}" is unknown. {suggestion(compression, _COMPRESSIONS)}',
            (*_AT, "data_compression_type"),
        )
    _check_separators(data)
    _check_encoding(data.encoding)
    _check_defaults_of_plain_split(data)


def _check_sizes(message: Any, options: Collection[str], at: ConfigPath) -> None:
    for field, value in message.ListFields():
        if field.name in options and value < 1:
            raise ConfigError(f"{field.name} must be 1 or more, not {value}.", (*at, field.name))


def _check_separators(data: DatasetConfig) -> None:
    has_quotes = data.input_type in CSV_TYPES and not data.input_class and data.quoting != DatasetConfig.NONE
    if has_quotes and '"' in data.separator:
        raise ConfigError("separator cannot hold a double quote, which encloses cells.", (*_AT, "separator"))
    options = ["separator"] if data.input_type in CSV_TYPES + RTP_TYPES and not data.input_class else []
    if data.input_type in RTP_TYPES:
        options.append("rtp_separator")
    for option in options:
        separator = getattr(data, option)
        if not separator:
            raise ConfigError(
                f'{option} is empty. Give the text between columns, such as "\\t".', (*_AT, option)
            )
        if "\n" in separator or "\r" in separator:
            raise ConfigError(f"{option} cannot hold a line break, which ends a row.", (*_AT, option))


def _check_encoding(encoding: str) -> None:
    if encoding in ("", KEEP_BYTES):
        return
    try:
        # Encoding some text also refuses codecs that are not for text, such as base64.
        "a".encode(codecs.lookup(encoding).name)
    except (LookupError, ValueError):
        common = ("utf-8", "utf-16", "latin-1", "cp1252", "gbk", "shift_jis", KEEP_BYTES)
        raise ConfigError(
            f'encoding "{encoding}" is unknown. {suggestion(encoding, common)}', (*_AT, "encoding")
        ) from None


def _check_defaults_of_plain_split(data: DatasetConfig) -> None:
    """An empty number stops EasyRec's CSVInputEx, so only a default for text could give another value."""
    if data.input_type != DatasetConfig.CSVInputEx or data.input_class:
        return
    for index, field in enumerate(data.input_fields):
        if field.input_type == DatasetConfig.STRING and field.default_val:
            raise ConfigError(
                f'field "{field.input_name}": EasyRec\'s CSVInputEx leaves an empty cell empty, whatever its'
                " default_val. Remove default_val for that result, or set input_type: CSVInput to apply it.",
                (*_AT, "input_fields", index, "default_val"),
            )


def check_field_uses(data: DatasetConfig, fields: Collection[str]) -> None:
    """Checks the options that name fields."""
    for index, label in enumerate(data.label_fields):
        at = (*_AT, "label_fields", index)
        require_field(label, fields, "label_fields", at)
        if label in data.label_fields[:index]:
            raise ConfigError(f'label_fields lists "{label}" twice. Remove one.', at)
    if data.sample_weight:
        require_field(data.sample_weight, fields, "sample_weight", (*_AT, "sample_weight"))
    for field, block in data.ListFields():
        if field.containing_oneof or field.name in _LAYOUTS:
            _check_block(block, fields, (*_AT, field.name))


def _check_block(block: Any, fields: Collection[str], at: ConfigPath) -> None:
    _check_sizes(block, _LAYOUT_SIZES, at)
    for option, value in block.ListFields():
        # A weight_field is a field of the sampler's table.
        is_of_rows = option.name.endswith("_field") and option.name != "weight_field"
        if option.name != "attr_fields" and not is_of_rows:
            continue
        for name in value if is_repeated(option) else [value]:
            require_field(name, fields, f"{at[-1]}.{option.name}", (*at, option.name))


def complete_labels(data: DatasetConfig) -> None:
    """Gives each label its `label_dim` and `label_sep`."""
    count = len(data.label_fields)
    for option, default in (("label_dim", 1), ("label_sep", "|")):
        values = getattr(data, option)
        if len(values) > count:
            raise ConfigError(
                f"{option} has {len(values)} values for {count} label_fields. Give one per label.",
                (*_AT, option),
            )
        values.extend([default] * (count - len(values)))
    for index, (label, dim) in enumerate(zip(data.label_fields, data.label_dim, strict=True)):
        if dim < 1:
            raise ConfigError(f'label "{label}": label_dim must be 1 or more.', (*_AT, "label_dim", index))
        if dim > 1 and not data.label_sep[index]:
            raise ConfigError(
                f'label "{label}" has {dim} values, so its label_sep cannot be empty.',
                (*_AT, "label_sep", index),
            )

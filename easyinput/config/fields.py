"""The input fields: their names and default values."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from easyinput.config.expansion import Expander, has_range
from easyinput.config.scalars import exact_number, whole_number
from easyinput.errors import ConfigError, ConfigPath, suggestion
from easyinput.protos.dataset_pb2 import DatasetConfig

FieldConfig = DatasetConfig.Field

# The least magnitude that rounds to infinity in float32.
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103

_BOOLS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_INTEGER_RANGES = {DatasetConfig.INT32: range(-(2**31), 2**31), DatasetConfig.INT64: range(-(2**63), 2**63)}


def default_value(field: FieldConfig) -> bytes | int | float | bool | None:
    """The field's `default_val` in the field's type, or None if it has none."""
    if field.input_type == DatasetConfig.STRING:
        return field.default_val.encode() if field.HasField("default_val") else None
    text = field.default_val.strip()
    if not text:
        return None
    value = _typed(text, field.input_type)
    if value is None:
        raise ConfigError(
            f'field "{field.input_name}": default_val "{field.default_val}" does not fit'
            f" {DatasetConfig.FieldType.Name(field.input_type)}. Change the value or the input_type."
        )
    return value


def _typed(text: str, field_type: DatasetConfig.FieldType) -> int | float | bool | None:
    if field_type == DatasetConfig.BOOL:
        return _BOOLS.get(text.lower())
    if field_type in _INTEGER_RANGES:
        return whole_number(text, _INTEGER_RANGES[field_type])
    overflow = FLOAT32_OVERFLOW if field_type == DatasetConfig.FLOAT else float("inf")
    return float(text) if exact_number(text) is not None and abs(float(text)) < overflow else None


def expanded_fields(data: DatasetConfig) -> dict[str, FieldConfig]:
    """Checked copies of the fields, by name and in order."""
    fields: dict[str, FieldConfig] = {}
    expander = Expander(data.auto_expand_input_fields, data.max_expanded_fields)
    for index, field in enumerate(data.input_fields):
        at = ("data_config", "input_fields", index)
        _check_field(field, data, at)
        for name in expander.expand(field.input_name, (*at, "input_name")):
            if name in fields:
                raise ConfigError(
                    f'field "{name}" is declared twice. Rename or remove one.', (*at, "input_name")
                )
            fields[name] = FieldConfig()
            fields[name].CopyFrom(field)
            fields[name].input_name = name
    if data.input_type == DatasetConfig.BatchTFRecordInput:
        take_dims_from_shapes(fields.values())
    return fields


def take_dims_from_shapes(fields: Iterable[FieldConfig]) -> None:
    """In a BatchTFRecordInput a step of `input_shape` values is one row's field."""
    for field in fields:
        if field.input_shape > 1 and not field.HasField("input_dim"):
            field.input_dim = field.input_shape


def _check_field(field: FieldConfig, data: DatasetConfig, at: ConfigPath) -> None:
    name = field.input_name
    if not name:
        raise ConfigError("an input field has no input_name. Give it one.", at)
    for option in ("input_dim", "input_shape"):
        if getattr(field, option) < 1:
            raise ConfigError(f'field "{name}": {option} must be 1 or more.', (*at, option))
    if field.user_define_fn and name not in data.label_fields:
        raise ConfigError(
            f'field "{name}": user_define_fn applies to labels only. On a feature, use normalizer_fn.',
            (*at, "user_define_fn"),
        )
    if field.iso_time and field.input_type != DatasetConfig.STRING:
        raise ConfigError(
            f'field "{field.input_name}": iso_time is for text. Declare it STRING.', (*at, "iso_time")
        )
    if field.label_vocab:
        _check_classes(field, data, (*at, "label_vocab"))
    try:
        default_value(field)
    except ConfigError as error:
        error.at = (*at, "default_val")
        raise


def _check_classes(field: FieldConfig, data: DatasetConfig, at: ConfigPath) -> None:
    name = field.input_name
    classes = field.label_vocab
    widths = dict(zip(data.label_fields, data.label_dim, strict=False))
    if name not in data.label_fields:
        problem = "applies to labels only. On a feature, use vocab_list."
    elif field.input_type != DatasetConfig.STRING or widths.get(name, 1) != 1:
        problem = "needs one text in each row. Declare the field STRING, with no label_dim."
    elif len(set(classes) - {""}) < len(classes):
        problem = "lists a class twice, or an empty one. Give each class once."
    else:
        return
    raise ConfigError(f'field "{name}": label_vocab {problem}', at)


def require_field(name: str, fields: Collection[str], user: str, at: ConfigPath) -> None:
    """Raises unless `name` is a field. `user` is the option or feature that names it."""
    if name in fields:
        return
    fix = suggestion(name, fields)
    if has_range(name) or any(has_range(field) for field in fields):
        fix += " Ranges such as [1-3] need auto_expand_input_fields: true."
    raise ConfigError(f'{user}: "{name}" is not among the input_fields. {fix}', at)

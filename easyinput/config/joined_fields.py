"""The fields that `joins` add to the rows."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.config.fields import FieldConfig
from easyinput.protos.dataset_pb2 import DatasetConfig, Join


def table_fields(join: Join) -> dict[str, FieldConfig]:
    """The table's fields but for the key and the time, each under the name that it has in the rows."""
    matched = {*(join.table_key or join.key), join.table_time}
    declared = join.table.input_fields
    return {join.prefix + field.input_name: field for field in declared if field.input_name not in matched}


def declared_fields(data: DatasetConfig) -> dict[str, FieldConfig]:
    """The `input_fields` and then the joined fields, by name. All must have been expanded."""
    fields = {field.input_name: field for field in data.input_fields}
    for join in data.joins:
        for name, field in table_fields(join).items():
            if name not in fields:
                fields[name] = FieldConfig()
                fields[name].CopyFrom(field)
                fields[name].input_name = name
    return fields


def held_keys(data: DatasetConfig) -> dict[str, Sequence[str]]:
    """For each field that an export looks up, the key by which it does."""
    return {name: join.key for join in data.joins if join.in_export for name in table_fields(join)}

"""The rules for `joins`, and for a `table` block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from easyinput.config import unused
from easyinput.config.expression_types import FLOAT, TEXT
from easyinput.config.fields import FieldConfig, require_field
from easyinput.config.formulas import Formulas, all_fields, expression_type, stored_behind
from easyinput.config.joined_fields import table_fields
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import DatasetConfig, Join
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.urls import without_secrets

_TABLE_OPTIONS = {
    "input_type", "input_class", "input_fields", "auto_expand_input_fields", "filter", "separator",
    "with_header", "multiline", "skip_above_header", "quoting", "encoding", "trim_spaces", "decimal_comma",
    "null_values", "allow_rounded_ids", "ids_as_stored", "data_compression_type", "ignore_error", "bad_rows",
    "max_row_bytes", "max_expanded_fields", "max_expression_depth", "ignore_unused_options",
    "ignore_size_limits", "plain_listing", "ignore_partitions", "selected_cols", "rtp_separator",
    "n_data_batch_tfrecord", "num_parallel_calls",
}  # fmt: skip


@contextlib.contextmanager
def in_table(at: ConfigPath) -> Iterator[None]:
    """Points an error about a `data_config` at the `table` block that stands for it."""
    try:
        yield
    except ConfigError as error:
        error.at = (*at, *error.at[1:]) if error.at[:1] == ("data_config",) else at
        raise


def clear_row_options(table: DatasetConfig, data: DatasetConfig) -> None:
    """Reports and removes the options of a table that say nothing of its format or its fields."""
    for option in [field.name for field, _ in table.ListFields() if field.name not in _TABLE_OPTIONS]:
        problem = f"{option} has no effect in a table. Move it up to data_config, or remove it."
        unused.report([unused.Unused(("data_config", option), problem)], data)
        table.ClearField(option)  # type: ignore[arg-type]
    for option in ("ignore_unused_options", "ignore_size_limits", "allow_rounded_ids"):
        if getattr(data, option):
            setattr(table, option, True)
    unused.report(unused.in_pipeline(PipelineConfig(data_config=table)), table)


def standing_alone(table: DatasetConfig) -> DatasetConfig:
    """The table as a `data_config` of its own. Fields with a label's options must be among its labels."""
    labels = [field.input_name for field in table.input_fields if field.label_vocab or field.user_define_fn]
    alone = DatasetConfig(label_fields=labels)
    alone.MergeFrom(table)
    return alone


def join_at(index: int, *more: str | int) -> ConfigPath:
    return ("data_config", "joins", index, *more)


def check_tables(data: DatasetConfig) -> None:
    """Checks all that needs no derived field. The fields of the rows and the tables have been expanded."""
    stored = {field.input_name for field in data.input_fields}
    taken = dict.fromkeys(stored, "among the input_fields")
    taken |= {field.name: "a derived field" for field in data.derived_fields}
    looked_up: set[str] = set()
    for index, join in enumerate(data.joins):
        if data.input_type == DatasetConfig.PackedTFRecordInput:
            raise ConfigError(
                "a join works on rows, and packed files hold blocks. Remove it.", join_at(index)
            )
        _check_options(join, index)
        for name, field in table_fields(join).items():
            if (field.label_vocab or field.user_define_fn) and name not in data.label_fields:
                raise ConfigError(
                    f'"{name}" has the options of a label. Add it to label_fields, or remove them.',
                    join_at(index, "table"),
                )
            if join.export_only:
                require_field(name, stored - looked_up, "export_only", join_at(index, "table"))
                looked_up.add(name)
            elif name in taken:
                raise ConfigError(
                    f'the table\'s field "{name}" is {taken[name]} too.'
                    ' Give the join a prefix, such as "item_".',
                    join_at(index, "table"),
                )
            taken[name] = "a field of an earlier join"


def check_keys(data: DatasetConfig) -> None:
    """Checks the fields of the rows by which each join finds its entry."""
    if not data.joins:
        return
    fields = all_fields(data)
    derived = Formulas(data).derived
    later = {name for join in data.joins for name in table_fields(join)}
    for index, join in enumerate(data.joins):
        for option, name in [*(("key", key) for key in join.key), *([("time", join.time)] * bool(join.time))]:
            at = join_at(index, option)
            require_field(name, fields, f"the join's {option}", at)
            if early := later.intersection(stored_behind([name], derived)):
                raise ConfigError(
                    f'the join needs "{min(early)}", which it adds itself or a later join does.'
                    " Put the join that adds it first.",
                    at,
                )
        _check_types(join, index, fields)
        later -= table_fields(join).keys()


def _check_options(join: Join, index: int) -> None:
    for option in ("path", "key"):
        if not getattr(join, option):
            raise ConfigError(f"a join has no {option}. Set it.", join_at(index))
    if len(set(join.key)) < len(join.key):
        raise ConfigError("the join lists a key twice. Remove one.", join_at(index, "key"))
    if join.table_key and len(join.table_key) != len(join.key):
        raise ConfigError(
            f"the join has {len(join.table_key)} table_key for {len(join.key)} key. Give one for each.",
            join_at(index, "table_key"),
        )
    if bool(join.time) != bool(join.table_time):
        raise ConfigError(
            "a join as of a time needs both time and table_time. Set the other.", join_at(index)
        )
    declared = [field.input_name for field in join.table.input_fields]
    for name in join.table_key or join.key:
        require_field(name, declared, "table_key", join_at(index, "table_key"))
    if join.table_time:
        require_field(join.table_time, declared, "table_time", join_at(index, "table_time"))
    if join.export_only and (join.time or not join.in_export):
        rival = "time" if join.time else "in_export"
        raise ConfigError(f"{rival} does not go with export_only. Remove one.", join_at(index, rival))


def _check_types(join: Join, index: int, fields: Mapping[str, FieldConfig]) -> None:
    of_table = {field.input_name: field for field in join.table.input_fields}
    for name, table_name in zip(join.key, join.table_key or join.key, strict=True):
        for field, at in ((fields[name], "key"), (of_table[table_name], "table_key")):
            if expression_type(field) == FLOAT:
                raise ConfigError(
                    f'the join of {without_secrets(join.path)} has the float "{field.input_name}" as its'
                    f" {at}, and floats cannot be matched exactly. Declare it INT64 or STRING.",
                    join_at(index, at),
                )
    if join.time and expression_type(fields[join.time]) == TEXT:
        raise ConfigError(
            f'the join\'s time "{join.time}" is text. Declare it a number, or set iso_time on it.',
            join_at(index, "time"),
        )

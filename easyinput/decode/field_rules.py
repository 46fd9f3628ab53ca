"""From a checked config to the rules by which each of its fields is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from easyinput.config import default_value
from easyinput.config.formulas import Formulas
from easyinput.config.sampler_checks import sampled_fields
from easyinput.config.text_options import trims_spaces
from easyinput.decode.fields import Field, FieldRules, Origin, TextOptions
from easyinput.decode.join import Join
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig

DTYPES = {
    DatasetConfig.STRING: "string",
    DatasetConfig.BOOL: "bool",
    DatasetConfig.INT32: "int32",
    DatasetConfig.INT64: "int64",
    DatasetConfig.FLOAT: "float32",
    DatasetConfig.DOUBLE: "float64",
}


def field_rules(
    data: DatasetConfig,
    configs: Sequence[tuple[int, FeatureConfig]],
    formulas: Formulas,
    joins: Sequence[Join],
) -> FieldRules:
    """Of the stored, the joined and the derived fields. A join of `export_only` gives none."""
    pair_separators = _pair_separators(configs)
    fields = {
        each.input_name: _field(each.input_name, each, data, pair_separators) for each in data.input_fields
    }
    joins = [join for join in joins if not join.spec.options.export_only]
    for join in joins:
        fields |= joined_fields(join, data, pair_separators)
    fields |= {name: Field(name, formula.dtype) for name, formula in formulas.derived.items()}
    rules = FieldRules(
        fields,
        trims_spaces(data),
        data.decimal_comma,
        tuple(data.null_values),
        allow_rounded_ids=data.allow_rounded_ids,
        allow_bad_weights=data.allow_bad_weights,
        derived=formulas.derived,
        joined={name: join for join in joins for name in join.outputs},
    )
    rules = rules.keeping_fractions(join.time for join in joins if join.time not in ("", *formulas.derived))
    fields = dict(rules.fields)
    if not (sampled := set(sampled_fields(data))):
        return rules
    for_drawn = rules.supplying(sampled)
    of_item = [name for name in fields if sampled.issuperset(for_drawn.behind([name]))]
    return replace(
        rules, fields=fields | {name: replace(fields[name], origin=Origin.CANDIDATE) for name in of_item}
    )


def _field(
    name: str, field: DatasetConfig.Field, data: DatasetConfig, pair_separators: dict[str, str]
) -> Field:
    # Histories count their ids from 1, since 0 pads them.
    padding = data.HasField("history_split")
    return Field(
        name,
        DTYPES[field.input_type],
        default_value(field),
        field.input_dim,
        field.cardinality and field.cardinality + padding,
        field.iso_time,
        null_values=tuple(field.null_values),
        bracketed=is_bracketed(field, data),
        has_cardinality=field.HasField("cardinality"),
        allow_absent=field.allow_absent,
        pair_separator=pair_separators.get(name, ""),
        keeps_lone_gap=bool(field.events_by),
    )


def joined_fields(join: Join, data: DatasetConfig, pair_separators: dict[str, str]) -> dict[str, Field]:
    table = join.spec.options.table
    options = TextOptions(trims_spaces(table), table.decimal_comma)
    fields = {join.has_entry: Field(join.has_entry, "int64", of_table=options)}
    for name, declared in join.spec.fields.items():
        field = _field(name, declared, data, pair_separators)
        fields[name] = replace(field, null_values=(*table.null_values, *field.null_values), of_table=options)
    return fields


def as_looked_up(of_rows: Field, of_table: Field) -> Field:
    """A field of `export_only` has the type and the default that training had, and the table's spellings."""
    return replace(
        of_rows, null_values=of_table.null_values, bracketed=of_table.bracketed, of_table=of_table.of_table
    )


def is_bracketed(field: DatasetConfig.Field, data: DatasetConfig) -> bool | None:
    """As features find the field. `unnest` has taken its lists apart by then."""
    is_stated = field.HasField("bracketed") and field.input_name not in data.unnest.fields
    return field.bracketed if is_stated else None


def _pair_separators(configs: Sequence[tuple[int, FeatureConfig]]) -> dict[str, str]:
    """For the fields that a feature takes as a map, what stands between a key and its value."""
    separators = {}
    for _, config in configs:
        if config.feature_type == FeatureConfig.LookupFeature:
            separators[config.input_names[-1]] = config.kv_separator or ":"
        elif config.feature_type == FeatureConfig.TagFeature and config.kv_separator:
            separators[config.input_names[0]] = config.kv_separator
    return separators

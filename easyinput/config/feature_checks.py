"""The rules for one feature."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from easyinput.config import unused
from easyinput.config.easyrec import ignored_number_options
from easyinput.config.feature_kinds import (
    COMMON_OPTIONS,
    ID_OPTIONS,
    ID_SOURCES,
    LIST_TYPES,
    NUMBER_SEQUENCE,
    TEXT_ID_SOURCES,
    holds_numbers,
    kind_of,
    takes_ids_as_they_come,
)
from easyinput.config.fields import FLOAT32_OVERFLOW, FieldConfig, require_field
from easyinput.config.formulas import expression_type, feature_formula
from easyinput.config.notices import warn_once
from easyinput.config.scalars import is_repeated
from easyinput.errors import ConfigError, ConfigPath, suggestion
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig

_VECTOR_COMBINERS = ("sum", "mean", "min", "max")
_SIZES = ("raw_input_dim", "lookup_max_sel_elem_num", "max_combinations", "hash_bucket_size", "num_buckets")
_MAX_PRECISION = 100


def check_precisions(
    features: Sequence[tuple[int, FeatureConfig]], fields: Mapping[str, FieldConfig], data: DatasetConfig
) -> None:
    """Reports a `precision` that meets no float, in any of the features that its entry gives."""
    with_floats = {index for index, each in features if any(_is_float(fields[n]) for n in each.input_names)}
    for index, feature in features:
        if feature.precision >= 0 and index not in with_floats and not feature.feature_class:
            problem = (
                f'feature "{feature.feature_name}": precision has no effect, since "{feature.input_names[0]}"'
                " is no float. Declare the field FLOAT or DOUBLE, or remove it."
            )
            unused.report([unused.Unused(("feature_configs", index, "precision"), problem)], data)


def _is_float(field: FieldConfig) -> bool:
    return field.input_type in (DatasetConfig.FLOAT, DatasetConfig.DOUBLE)


class FeatureCheck:
    """Checks an expanded copy of a feature, and clears from it the options that its kind does not read."""

    def __init__(
        self, feature: FeatureConfig, fields: Mapping[str, FieldConfig], at: ConfigPath, data: DatasetConfig
    ) -> None:
        self._feature = feature
        self._fields = fields
        self._at = at
        self._data = data
        self._type_name = FeatureConfig.FeatureType.Name(feature.feature_type)
        self._kind = kind_of(feature)

    def run(self) -> None:
        if self._feature.feature_class and not self._feature.HasField("feature_type"):
            # Only the user's own class knows what it takes.
            self._require_fields()
            return
        self._check_inputs()
        self._check_sizes()
        self._clear_options_of_other_kinds()
        self._check_separators()
        self._check_combiner()
        if holds_numbers(self._feature):
            self._check_numbers()
        elif "hash_bucket_size" in self._kind.options:
            self._check_ids()
        if self._feature.out_of_range:
            self._check_out_of_range()
        own_rules = {
            FeatureConfig.TagFeature: self._check_tag,
            FeatureConfig.SequenceFeature: self._check_sequence,
            FeatureConfig.LookupFeature: self._check_lookup,
            FeatureConfig.ExprFeature: self._check_expression,
            FeatureConfig.ComboFeature: self._check_combo,
        }
        if check := own_rules.get(self._feature.feature_type):
            check()

    def _check_inputs(self) -> None:
        names = self._feature.input_names
        if not self._kind.least_inputs <= len(names) <= self._kind.most_inputs:
            problem = f"input_names has {len(names)}, but {self._type_name} takes {self._kind.inputs_wanted}."
            raise self._error("input_names", problem)
        self._require_fields()

    def _require_fields(self) -> None:
        for index, name in enumerate(self._feature.input_names):
            require_field(name, self._fields, self._title, (*self._at, "input_names", index))

    def _check_sizes(self) -> None:
        feature: Any = self._feature
        for option in _SIZES:
            value = getattr(feature, option)
            # In EasyRec a bucket count of 0 means that the ids come by another option.
            is_unset = value == 0 and option in ID_SOURCES and (holds_numbers(feature) or self._id_sources())
            if feature.HasField(option) and option in self._kind.options and value < 1 and not is_unset:
                raise self._error(option, f"{option} must be 1 or more, not {value}.")

    def _clear_options_of_other_kinds(self) -> None:
        for field, value in self._feature.ListFields():
            # Stated as false, easyrec_numbers says more than its default does.
            if field.name in COMMON_OPTIONS or (
                field.name == "easyrec_numbers" and holds_numbers(self._feature)
            ):
                continue
            if not is_repeated(field) and not value and value == field.default_value:
                self._clear(field.name)
            elif field.name not in self._kind.options:
                self._clear(field.name)
                if value not in ("", field.default_value):
                    self._report_other_kind(field.name)

    def _report_other_kind(self, option: str) -> None:
        feature = self._feature
        kind = self._type_name
        fix = "Change feature_type, or remove it."
        if not feature.HasField("feature_type"):
            kind += ", the default feature_type"
        if feature.feature_type == FeatureConfig.SequenceFeature:
            kind += f" of sub_feature_type {FeatureConfig.FeatureType.Name(feature.sub_feature_type)}"
            if option in NUMBER_SEQUENCE.options or option in ID_OPTIONS:
                fix = "Change sub_feature_type, or remove it."
        problem = f"{option} has no effect on {kind}. {fix}"
        if option == "hash_bucket_size" and feature.feature_type == FeatureConfig.RawFeature:
            self._warn(problem)
        else:
            self._unused(option, problem)

    def _check_separators(self) -> None:
        feature = self._feature
        if feature.feature_type not in LIST_TYPES and feature.raw_input_dim == 1:
            if not feature.separator:
                self._clear("separator")
            elif unused.is_stated(feature, "separator") and not feature.seq_multi_sep:
                self._warn(
                    "separator has no effect on a single number. Set raw_input_dim, or remove it.",
                )
            return
        if not feature.separator:
            raise self._error("separator", 'separator is empty. Give the text between values, such as "|".')
        is_lookup = feature.feature_type == FeatureConfig.LookupFeature
        inner = {
            "kv_separator": feature.kv_separator or (":" if is_lookup else ""),
            "seq_multi_sep": feature.seq_multi_sep,
        }
        for option, separator in inner.items():
            if separator == feature.separator:
                raise self._error(option, f"{option} and separator are both {separator!r}. They must differ.")

    def _check_combiner(self) -> None:
        feature = self._feature
        reduces_vectors = feature.feature_type == FeatureConfig.RawFeature and feature.seq_multi_sep
        known = _VECTOR_COMBINERS if reduces_vectors else (*_VECTOR_COMBINERS, "sqrtn")
        if feature.combiner not in known:
            raise self._error(
                "combiner", f'no combiner "{feature.combiner}". {suggestion(feature.combiner, known)}'
            )

    def _check_numbers(self) -> None:
        feature = self._feature
        for option in ("min_val", "max_val"):
            if not math.isfinite(getattr(feature, option)):
                raise self._error(option, f"{option} must be a finite number.")
        if feature.max_val <= feature.min_val and (feature.min_val or feature.max_val):
            self._unused(
                "min_val" if feature.min_val else "max_val",
                f"min_val and max_val scale nothing, since max_val, {feature.max_val:g}, is not above"
                f" min_val, {feature.min_val:g}. Correct them, or remove both.",
            )
        if not all(abs(edge) < FLOAT32_OVERFLOW for edge in feature.boundaries):
            raise self._error(
                "boundaries", "boundaries must be finite in float32. The outer buckets are open."
            )
        for low, high in pairwise(feature.boundaries):
            if high <= low:
                raise self._error("boundaries", f"boundaries must rise, but {high:g} follows {low:g}.")
        self._keep_first_of([name for name in ("boundaries", "num_buckets") if getattr(feature, name)])
        if feature.num_buckets == 1:
            self._unused("num_buckets", "num_buckets: 1 buckets nothing. Raise it, or remove it.")
        if feature.easyrec_numbers:
            for option in ignored_number_options(feature):
                self._clear(option)
        if feature.sequence_length and (feature.boundaries or feature.num_buckets > 1):
            self._warn("sequence_length has no effect on bucketed numbers. Use max_seq_len.")

    def _check_ids(self) -> None:
        feature = self._feature
        self._keep_first_of(self._id_sources())
        for value, count in Counter(feature.vocab_list).most_common(1):
            if count > 1:
                raise self._error("vocab_list", f'vocab_list holds "{value}" {count} times. Keep one.')
        if feature.allow_no_match and not feature.vocab_list and not feature.vocab_file:
            self._unused("allow_no_match", "allow_no_match has no effect without a vocabulary. Remove it.")
        if feature.unknown_id < -1:
            raise self._error("unknown_id", "unknown_id is a position in the vocabulary. Count from 0.")
        if feature.unknown_id >= 0 and not feature.vocab_list and not feature.vocab_file:
            self._unused("unknown_id", "unknown_id has no effect without a vocabulary. Remove it.")
        if not -1 <= feature.precision <= _MAX_PRECISION:
            raise self._error("precision", f"precision must be from 0 to {_MAX_PRECISION} decimal places.")
        if feature.precision >= 0 and feature.num_buckets and not self._inputs_made_text():
            self._unused(
                "precision", "precision has no effect on the whole numbers of num_buckets. Remove it."
            )
        for name in self._inputs_made_text():
            if _is_float(self._fields[name]) and feature.precision < 0:
                raise self._error(
                    "input_names",
                    f'field "{name}" is a float, which has no one spelling to hash or look up.'
                    " Set precision to the decimal places to keep, or declare the field as STRING.",
                )

    def _check_out_of_range(self) -> None:
        feature = self._feature
        field = self._fields[feature.input_names[0]]
        policy = FeatureConfig.OutOfRange.Name(feature.out_of_range)
        if not takes_ids_as_they_come(feature, field):
            self._clear("out_of_range")
            reason = "without a cardinality on an integer field"
            if sources := self._id_sources():
                reason = f"with {sources[0]}, which gives every value an id"
            self._unused("out_of_range", f"out_of_range has no effect {reason}. Remove it.")
        elif feature.out_of_range != FeatureConfig.ZERO and not feature.num_buckets and not field.cardinality:
            option = "num_buckets" if "num_buckets" in self._kind.options else "the field's cardinality"
            raise self._error(
                "out_of_range", f"out_of_range: {policy} needs the number of ids. Set {option}."
            )

    def _inputs_made_text(self) -> list[str]:
        feature = self._feature
        if feature.feature_type == FeatureConfig.ComboFeature:
            return list(feature.input_names)
        by_text = any(getattr(feature, option) for option in TEXT_ID_SOURCES)
        return (
            feature.input_names[:1] if by_text or feature.feature_type == FeatureConfig.LookupFeature else []
        )

    def _check_tag(self) -> None:
        if self._feature.kv_separator and len(self._feature.input_names) == 2:
            raise self._error("kv_separator", "weights come from kv_separator or a second input. Keep one.")

    def _check_sequence(self) -> None:
        if self._feature.sub_feature_type not in (FeatureConfig.IdFeature, FeatureConfig.RawFeature):
            raise self._error(
                "sub_feature_type",
                "sub_feature_type must be IdFeature or RawFeature. For lists as steps, set seq_multi_sep.",
            )
        if self._feature.truncate and not self._feature.max_seq_len and not self._feature.sequence_length:
            self._unused(
                "truncate", "truncate has no effect, since nothing is cut. Set max_seq_len, or remove it."
            )

    def _check_lookup(self) -> None:
        name = self._feature.input_names[1]
        if self._fields[name].input_type != DatasetConfig.STRING:
            raise self._error(
                "input_names", f'the map, "{name}", must be a STRING field. The key comes first.'
            )

    def _check_expression(self) -> None:
        feature = self._feature
        if not feature.expression.strip():
            raise self._error("expression", 'ExprFeature needs an expression, such as "clicks / views".')
        types = {name: expression_type(self._fields[name]) for name in feature.input_names}
        derived = {each.name for each in self._data.derived_fields}
        try:
            feature_formula(
                feature.feature_name, feature.expression, types, derived, self._data.max_expression_depth
            )
        except ConfigError as error:
            raise self._error("expression", str(error)) from None

    def _check_combo(self) -> None:
        feature = self._feature
        if not feature.hash_bucket_size and not (feature.combo_join_sep and self._id_sources()):
            problem = "ComboFeature needs hash_bucket_size or, with combo_join_sep, a vocabulary."
            raise self._error("hash_bucket_size", problem)
        if feature.HasField("max_combinations") and not any(feature.combo_input_seps):
            problem = "max_combinations has no effect, since combo_input_seps splits no input. Remove it."
            self._unused("max_combinations", problem)
        separators = len(feature.combo_input_seps)
        inputs = len(feature.input_names)
        if separators not in (0, inputs):
            raise self._error(
                "combo_input_seps",
                f"combo_input_seps has {separators} values for {inputs} inputs."
                ' Give "" for an input to leave whole.',
            )

    def _id_sources(self) -> list[str]:
        return [option for option in ID_SOURCES if getattr(self._feature, option)]

    def _keep_first_of(self, options: list[str]) -> None:
        for option in options[1:]:
            self._clear(option)
            self._unused(option, f"{option} has no effect, since {options[0]} is set. Keep one.")

    def _clear(self, option: Any) -> None:
        self._feature.ClearField(option)

    @property
    def _title(self) -> str:
        return f'feature "{self._feature.feature_name}"'

    def _warn(self, problem: str) -> None:
        """Warns of an unused option that is no error, since EasyRec's own samples state it to no effect."""
        warn_once(f"{self._title}: {problem}")

    def _unused(self, option: str, problem: str) -> None:
        unused.report([unused.Unused((*self._at, option), f"{self._title}: {problem}")], self._data)

    def _error(self, option: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._title}: {problem}", (*self._at, option))

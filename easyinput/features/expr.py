"""A formula over a row's fields."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from easyinput.columns import Column
from easyinput.config.expression import names_in
from easyinput.config.formulas import FeatureFormula, feature_formula
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.expressions import ExpressionValue, evaluate, spelt_inputs, value_of
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.formulas import Evaluator
from easyinput.decode.problems import Problem
from easyinput.features.base import Columns, Feature, output_spec, tf_feature_column
from easyinput.spec import OutputSpec


class ExprFeature(Feature):
    """A number or a condition, computed from fields by `expression`."""

    computes = True

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        columns: Columns = {}
        for index, part in enumerate(self._formula.parts):
            columns[str(index), "part"] = Column(Evaluator(reader).values(part))
        for name in self._numbers:
            is_text = self.rules.fields[name].dtype == "string"
            columns[name] = Column(reader.scalar(name, "float64" if is_text else None))
            if is_text and reader.ops.dtype(reader.source.field(name).column.values) not in FLOAT_LIMITS:
                whole = reader.ops.parse(reader.scalar(name), "int64", 0)
                columns[name, "whole"] = Column(whole.values)
                columns[name, "exact"] = Column(~whole.bad)
            elif is_text:
                nothing = reader.ops.zeros(columns[name].values, "int64")
                columns[name, "whole"] = Column(nothing)
                columns[name, "exact"] = Column(nothing > 0)
        return columns

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        parts = {
            id(part.tree): value_of(ops, columns[str(index), "part"].values)
            for index, part in enumerate(self._formula.parts)
        }
        fields = {name: _value(ops, columns, name) for name in self._numbers}
        result = evaluate(ops, self._formula.tree, fields, parts)
        if id(self._formula.tree) in parts and self._formula.parts[0].is_condition:
            result = result > 0
        result = ops.to_float32(result) if encoded else result
        if ops.dtype(result) in FLOAT_LIMITS:
            problem = Problem("result not finite", (f'feature "{self.key}"',), self._not_finite)
            failed = ~ops.math("is_finite", result)
            shown = {name: columns[name].values for name in self._numbers} or {self.key: result}
            ops.reject(failed, problem, lambda: spelt_inputs(ops, shown, failed))
        return {self.key: Column(result)}

    def specs(self) -> list[OutputSpec]:
        return [output_spec(self.config, "float32")]

    def feature_columns(self) -> list[Any]:
        return [tf_feature_column().numeric_column(self.key)]

    def gap_inputs(self) -> tuple[str, ...]:
        return tuple(name for part in self._formula.parts for name in part.gap_fields)

    @cached_property
    def _formula(self) -> FeatureFormula:
        # The config's own limit on depth has been applied already.
        text = self.config.expression
        types = {name: self.rules.fields[name].expression_type for name in self.inputs}
        return feature_formula(self.key, text, types, self.rules.derived, len(text))

    @cached_property
    def _numbers(self) -> list[str]:
        """The inputs to read as numbers: all but those that only the parts read."""
        parts = {id(part.tree) for part in self._formula.parts}
        outside = names_in(self._formula.tree, lambda call: id(call) in parts)
        inside = {name for part in self._formula.parts for name in part.names}
        return [name for name in dict.fromkeys(self.inputs) if name in outside or name not in inside]

    def _not_finite(self, inputs: str) -> str:
        return (
            f"{self.config.expression} is not finite for {inputs}. Guard it with div_no_nan, clip or where."
        )


def _value(ops: Backend, columns: Columns, name: str) -> ExpressionValue:
    value = value_of(ops, columns[name].values)
    if (name, "whole") in columns:
        return ExpressionValue(value.real, columns[name, "whole"].values, columns[name, "exact"].values)
    return value

"""A formula over a row's fields."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from easyinput.columns import Array, Column
from easyinput.config.expression import Node, parse_expression
from easyinput.decode import ragged
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.expressions import ExpressionValue, evaluate, value_of
from easyinput.decode.fields import FieldReader
from easyinput.decode.problems import Problem
from easyinput.features.base import Columns, Feature, output_spec, tf_feature_column
from easyinput.spec import OutputSpec

_SHOWN_DECIMALS = 6


class ExprFeature(Feature):
    """A number or a condition, computed from fields by `expression`."""

    computes = True

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        columns: Columns = {}
        for name in dict.fromkeys(self.inputs):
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
        result = evaluate(ops, self._tree, {name: _value(ops, columns, name) for name in self.inputs})
        result = ops.to_float32(result) if encoded else result
        if ops.dtype(result) in FLOAT_LIMITS:
            problem = Problem("result not finite", (f'feature "{self.key}"',), self._not_finite)
            failed = ~ops.math("is_finite", result)
            ops.reject(failed, problem, lambda: self._spelt_inputs(ops, columns, failed))
        return {self.key: Column(result)}

    def specs(self) -> list[OutputSpec]:
        return [output_spec(self.config, "float32")]

    def feature_columns(self) -> list[Any]:
        return [tf_feature_column().numeric_column(self.key)]

    @cached_property
    def _tree(self) -> Node:
        # The config's own limit on depth has been applied already.
        return parse_expression(self.config.expression, set(self.inputs), len(self.config.expression))

    def _spelt_inputs(self, ops: Backend, columns: Columns, wanted: Array) -> Array:
        """`a = 1, b = 0` for each wanted row. Spelling every row would cost far more than the formula."""
        rows = ops.nonzero(wanted)
        parts: list[Array | str] = []
        for name in dict.fromkeys(self.inputs):
            parts += [", ", f"{name} = ", ops.format(ops.take(columns[name].values, rows), _SHOWN_DECIMALS)]
        counts_so_far = ops.splits_of(ops.cast(wanted, "int64"))[1:]
        return ops.take(ragged.after_a_zero(ops, ops.join(parts[1:])), counts_so_far)

    def _not_finite(self, inputs: str) -> str:
        return (
            f"{self.config.expression} is not finite for {inputs}. Guard it with div_no_nan, clip or where."
        )


def _value(ops: Backend, columns: Columns, name: str) -> ExpressionValue:
    value = value_of(ops, columns[name].values)
    if (name, "whole") in columns:
        return ExpressionValue(value.real, columns[name, "whole"].values, columns[name, "exact"].values)
    return value

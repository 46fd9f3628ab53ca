"""A formula over a row's fields."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from easyinput.columns import Column
from easyinput.config.expression import Call, Name, Node, parse_expression
from easyinput.decode import ragged
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.fields import FieldReader
from easyinput.decode.problems import Problem
from easyinput.features.base import Columns, Feature, output_spec
from easyinput.spec import OutputSpec

_Op = Callable[..., tf.Tensor]


def _clip(value: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    return tf.minimum(tf.maximum(value, low), high)


def _modulo(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    if right.dtype.is_integer:
        # Dividing by 0 would fail the whole batch, and by -1 may trap. The float's NaN marks the row instead.
        right = tf.where((right >= -1) & (right <= 0), tf.ones_like(right), right)
    return left % right


_COMPARISONS: dict[str, _Op] = {
    "<": tf.less,
    "<=": tf.less_equal,
    ">": tf.greater,
    ">=": tf.greater_equal,
    "==": tf.equal,
    "!=": tf.not_equal,
}
_LOGIC: dict[str, _Op] = {"and": tf.logical_and, "or": tf.logical_or, "not": tf.logical_not}
_CLOSED_OVER_INTEGERS: dict[str, _Op] = {
    "+": tf.add,
    "-": tf.subtract,
    "*": tf.multiply,
    "%": _modulo,
    "neg": tf.negative,
    "abs": tf.abs,
    "clip": _clip,
    "min": lambda *values: functools.reduce(tf.minimum, values),
    "max": lambda *values: functools.reduce(tf.maximum, values),
}
_REAL: dict[str, _Op] = {
    "/": tf.divide,
    "**": tf.pow,
    "div_no_nan": tf.math.divide_no_nan,
    "log": tf.math.log,
    "log1p": tf.math.log1p,
    "exp": tf.exp,
    "sqrt": tf.sqrt,
    "floor": tf.floor,
    "ceil": tf.math.ceil,
}


@dataclass(frozen=True)
class _Value:
    """A float64 or a condition. Float64 cannot tell large ids apart, so integers also carry their int64."""

    real: tf.Tensor
    whole: tf.Tensor | None = None
    exact: Any = True
    """The rows in which `whole` is the value."""

    @property
    def as_number(self) -> _Value:
        return _integer(self.real) if self.real.dtype == tf.bool else self

    @property
    def as_condition(self) -> tf.Tensor:
        return self.real if self.real.dtype == tf.bool else tf.not_equal(self.real, 0)


def _integer(values: tf.Tensor) -> _Value:
    return _Value(tf.cast(values, tf.float64), tf.cast(values, tf.int64))


def _apply(op: str, args: Sequence[_Value]) -> _Value:
    if op in _LOGIC:
        return _Value(_LOGIC[op](*(arg.as_condition for arg in args)))
    if op == "where":
        function: _Op = functools.partial(tf.where, args[0].as_condition)
        args = args[1:]
    else:
        function = (_COMPARISONS | _CLOSED_OVER_INTEGERS | _REAL)[op]
    args = [arg.as_number for arg in args]
    # A server's graph optimizer would turn x / 49 into x * (1 / 49) and regroup sums, which rounds unlike
    # training. It sees neither through this op nor that a filled vector is a constant.
    real = function(*(tf.ensure_shape(arg.real, [None]) for arg in args))
    if op in _REAL or any(arg.whole is None for arg in args):
        return _Value(real)
    whole, exact = (
        function(*(arg.whole for arg in args)),
        functools.reduce(tf.logical_and, (a.exact for a in args)),
    )
    if op in _COMPARISONS:
        return _Value(tf.where(exact, whole, real))
    # An integer that overflowed is at least 2**63 away from its float. A remainder cannot overflow.
    holds = args[1].as_condition if op == "%" else tf.abs(real - tf.cast(whole, tf.float64)) < 2.0**63
    exact = tf.logical_and(exact, holds)
    return _Value(tf.where(exact, tf.cast(whole, tf.float64), real), whole, exact)


def _evaluate(root: Node, fields: dict[str, _Value]) -> _Value:
    """Without recursion, so that a config may raise the limit on depth."""
    done: dict[int, _Value] = {}
    pending, shape = [root], tf.shape(next(iter(fields.values())).real)
    while pending:
        node = pending.pop()
        if isinstance(node, Name):
            done[id(node)] = fields[node.name]
        elif not isinstance(node, Call):
            is_integer = isinstance(node.value, int) and abs(node.value) < 2**63
            constant = (
                tf.constant(node.value, tf.int64)
                if is_integer
                else tf.constant(float(node.value), tf.float64)
            )
            constant = tf.fill(shape, constant)
            done[id(node)] = _integer(constant) if is_integer else _Value(constant)
        elif waiting := [arg for arg in node.args if id(arg) not in done]:
            pending += [node, *waiting]
        else:
            done[id(node)] = _apply(node.op, [done[id(arg)] for arg in node.args])
    return done[id(root)]


def _spelt(ops: Backend, fields: dict[str, Column], wanted: tf.Tensor) -> tf.Tensor:
    """`a = 1, b = 0` for each wanted row. Spelling every row would cost far more than the formula."""
    rows = ops.nonzero(wanted)
    parts = [
        f"{name} = " + tf.strings.as_string(ops.take(column.values, rows)) for name, column in fields.items()
    ]
    return ops.take(
        ragged.after_a_zero(ops, tf.strings.join(parts, ", ")), tf.cumsum(ops.cast(wanted, "int64"))
    )


class ExprFeature(Feature):
    computes = True

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        columns: Columns = {}
        for name in dict.fromkeys(self.inputs):
            is_text = self.rules.fields[name].dtype == "string"
            columns[name] = Column(reader.scalar(name, "float64" if is_text else None))
            if is_text and reader.ops.dtype(reader.source.field(name).column.values) not in FLOAT_LIMITS:
                whole = reader.ops.parse(reader.scalar(name), "int64", 0)
                columns[name, "whole"], columns[name, "exact"] = Column(whole.values), Column(~whole.bad)
            elif is_text:
                nothing = reader.ops.zeros(columns[name].values, "int64")
                columns[name, "whole"], columns[name, "exact"] = Column(nothing), Column(nothing > 0)
        return columns

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        fields = {name: self._value(columns, name) for name in self.inputs}
        # The config's own limit on depth has been applied already.
        tree = parse_expression(self.config.expression, set(fields), len(self.config.expression))
        result = _evaluate(tree, fields).real
        result = tf.cast(result, tf.float32) if encoded else result
        if result.dtype.name in FLOAT_LIMITS:
            problem = Problem("result not finite", (f'feature "{self.key}"',), self._not_finite)
            failed = ~tf.math.is_finite(result)
            ops.reject(failed, problem, lambda: _spelt(ops, {name: columns[name] for name in fields}, failed))
        return {self.key: Column(result)}

    def specs(self) -> list[OutputSpec]:
        return [output_spec(self.config, "float32")]

    def feature_columns(self) -> list[Any]:
        return [tf.feature_column.numeric_column(self.key)]

    def _value(self, columns: Columns, name: str) -> _Value:
        values = columns[name].values
        if (name, "whole") in columns:
            return _Value(values, columns[name, "whole"].values, columns[name, "exact"].values)
        return _Value(tf.cast(values, tf.float64)) if values.dtype.is_floating else _integer(values)

    def _not_finite(self, inputs: str) -> str:
        return (
            f"{self.config.expression} is not finite for {inputs}. Guard it with div_no_nan, clip or where."
        )

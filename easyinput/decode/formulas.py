"""Evaluating derived fields and filters on the fields of one block, on either backend."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from easyinput.columns import Array
from easyinput.config.expression import Call, Name, Node, Number, Quoted, literal_number, names_in
from easyinput.config.expression_types import EQUALITIES, fixed_exponent
from easyinput.config.formulas import Formula, derived_behind, takes_a_field
from easyinput.decode import operations, problems
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES
from easyinput.decode.expressions import spelt_inputs, without_subnormals
from easyinput.decode.faults import Faults, with_reject
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.operations import Operations, Value
from easyinput.decode.problems import Problem

HASH_SIZE = 2**63 - 1

_EXPLANATIONS = {
    operations.OVERFLOW: "does not fit a 64-bit integer for {}. Multiply by 1.0 first, to compute in floats.",
    operations.DIVISION_BY_ZERO: "divides by zero for {}. Guard it with div_no_nan or where.",
    operations.NOT_FINITE: "is not finite for {}. Guard it with div_no_nan, clip or where.",
    operations.NO_TIME: "has a time outside the years 1 to 9999 for {}. Divide milliseconds by 1000.",
}
_UNKNOWN = Problem("unknown field", ("a field",), lambda _: "is not known yet.")


class Evaluator:
    """Evaluates formulas on a reader's rows. Each field is read or derived once.

    Args:
        known: the stored fields that the source has, if it lacks some. The others are unknown in every row.
        if_missing: the problem with a missing number of that field. By default it counts as 0.
    """

    def __init__(
        self,
        reader: FieldReader,
        known: Collection[str] | None = None,
        if_missing: Callable[[str], Problem] | None = None,
    ) -> None:
        self._reader = reader
        self._ops = reader.ops
        self._known = known
        self._if_missing = if_missing
        self._faults = Faults(reader.ops)
        self._operations = Operations(reader.ops)
        self._fields: dict[str, Value] = {}
        self._ids: dict[str, Value] = {}
        self._found: list[Array | None] = []
        """The faults of the node that is being evaluated."""
        self._collecting = FieldReader(self._faults.collecting(self._found), reader.source, reader.rules)
        self._formula: Formula

    def values(self, formula: Formula) -> Array:
        """An int64, a float64 or a text for each row. The rows that have none are rejected."""
        value = self._operations.settled(self._result(formula))
        self._faults.reject(value.faults)
        return self._as_field(value)

    def derived(self, names: Sequence[str]) -> dict[str, Array]:
        """The `values` of those derived fields."""
        self._derive(names)
        self._faults.reject(self._faults.first([self._fields[name].faults for name in names]))
        return {name: self._as_field(self._fields[name]) for name in names}

    def may_hold(self, condition: Formula) -> Array:
        """Marks the rows for which it is not false. Those for which it is not true either are rejected."""
        value = self._result(condition)
        self._faults.reject(value.faults)
        holds = self._operations.truth(value)
        return holds if value.faults is None else holds | (value.faults > 0)

    def _as_field(self, value: Value) -> Array:
        if value.faults is not None and self._operations.is_float(value):
            # Features count on finite numbers, even in the rows that are rejected.
            return self._ops.zeroed(value.values, value.faults > 0)
        is_condition = self._ops.dtype(value.values) == "bool"
        return self._operations.integers(value) if is_condition else value.values

    def _result(self, formula: Formula) -> Value:
        self._derive(formula.names)
        return self._evaluated(formula)

    def _derive(self, names: Sequence[str]) -> None:
        derived = self._reader.rules.derived
        for name in derived_behind(names, derived):
            if name not in self._fields:
                self._fields[name] = self._operations.settled(self._evaluated(derived[name]))

    def _evaluated(self, formula: Formula) -> Value:
        self._formula = formula
        done: dict[int, Value] = {}
        for node in formula.nodes:
            done[id(node)] = self._node(node, done)
        return self._spread(done[id(formula.tree)])

    def _node(self, node: Node, done: dict[int, Value]) -> Value:
        if isinstance(node, Name):
            return self._field(node.name)
        if isinstance(node, (Number, Quoted)):
            return self._operations.literal(node.value if isinstance(node, Number) else node.text)
        if (number := literal_number(node)) is not None:
            return self._operations.literal(number)
        if takes_a_field(node):
            [name] = names_in(node)
            return self._is_missing(name) if node.op == "is_missing" else self._hash(self._id(name))
        args = [done[id(arg)] for arg in node.args]
        if node.op in ("and", "or"):
            return self._joined(node.op, *args)
        if node.op == "where":
            return self._chosen(*args)
        self._found[:] = [arg.faults for arg in args]
        result = self._applied(node, args)
        for mask, cause in self._operations.failures:
            self._fail(mask, cause)
        self._operations.failures.clear()
        is_constant = all(arg.is_constant for arg in args)
        return result._replace(faults=self._faults.first(self._found), is_constant=is_constant)

    def _applied(self, call: Call, args: Sequence[Value]) -> Value:
        if call.op == "not":
            return Value(~self._operations.truth(args[0]), 1)
        if call.op == "hash":
            return self._hash(args[0])
        if call.op == "time":
            return self._time(args[0])
        if call.op in EQUALITIES and self._ops.dtype(args[0].values) == "string":
            found = self._among_texts(*(args[::-1] if len(args) == 2 and args[0].is_constant else args))
            return Value(~found if call.op == "!=" else found, 1)
        if exponent := fixed_exponent(call):
            return self._operations.power(args[0], exponent)
        return self._operations.apply(call.op, args)

    def _joined(self, op: str, left: Value, right: Value) -> Value:
        """One side that is false settles an `and`, and one that is true an `or`, whichever stands first."""
        truths = [self._operations.truth(side) for side in (left, right)]
        is_constant = left.is_constant and right.is_constant
        faults = self._faults.first([left.faults, right.faults])
        if faults is not None:
            for side, truth in zip((left, right), truths, strict=True):
                is_open = truth if op == "and" else ~truth
                faults = self._faults.only(
                    faults, is_open if side.faults is None else is_open | (side.faults > 0)
                )
        result = truths[0] & truths[1] if op == "and" else truths[0] | truths[1]
        return Value(result, 1, is_constant=is_constant, faults=faults)

    def _chosen(self, condition: Value, chosen: Value, other: Value) -> Value:
        mask = self._operations.truth(self._spread(condition))
        faults = [
            condition.faults,
            self._faults.only(chosen.faults, mask),
            self._faults.only(other.faults, ~mask),
        ]
        return self._operations.choose(mask, chosen, other)._replace(faults=self._faults.first(faults))

    def _among_texts(self, text: Value, *items: Value) -> Array:
        ops = self._ops
        words = [item.literal for item in items if isinstance(item.literal, str)]
        matches = [self._operations.is_among_texts(text.values, words)] if words else []
        for item in items:
            if item.literal is None:
                rest, found = ops.drop_prefixes(self._spread(text).values, item.values)
                matches.append(found & ops.is_empty(rest))
        return functools.reduce(operator.or_, matches)

    def _hash(self, value: Value) -> Value:
        ops = self._ops
        text = value.values if ops.dtype(value.values) == "string" else ops.format(value.values)
        return Value(ops.hash(text, [HASH_SIZE]), HASH_SIZE, faults=value.faults)

    def _time(self, text: Value) -> Value:
        parsed = self._ops.parse_time(text.values)
        problem = replace(problems.bad_time([""]), subjects=(self._formula.subject,))
        self._collecting.ops.reject(parsed.bad, problem, lambda: text.values)
        return Value(parsed.values)

    def _field(self, name: str) -> Value:
        if name not in self._fields:
            self._fields[name] = self._read(name, is_id=False)
        return self._fields[name]

    def _id(self, name: str) -> Value:
        """As a feature reads an id, which refuses one that a float may have rounded."""
        if name in self._reader.rules.derived:
            return self._fields[name]
        if name not in self._ids:
            self._ids[name] = self._read(name, is_id=True)
        return self._ids[name]

    def _read(self, name: str, is_id: bool) -> Value:
        ops = self._ops
        field = self._reader.rules.fields[name]
        if self._known is not None and name not in self._known:
            return self._unknown(field.expression_type)
        self._found.clear()
        reader = self._collecting.for_ids() if is_id else self._collecting
        matrix, gaps = reader.scalars_and_gaps([name], "int64" if field.is_time else None)
        if (is_faulty := reader.source.faulty_rows(name)) is not None:
            reader.ops.reject(is_faulty, _UNKNOWN, lambda: is_faulty)
        if self._if_missing and gaps is not None:
            reader.ops.reject(gaps, self._if_missing(name), lambda: gaps)
        values = ops.reshape(matrix, [-1])
        dtype = ops.dtype(values)
        value = Value(values, faults=self._faults.first(self._found))
        if dtype in FLOAT_LIMITS:
            values = without_subnormals(ops, ops.cast(values, "float64"), dtype)
            return value._replace(values=values, is_single=dtype == "float32")
        if dtype == "string":
            return value
        return value._replace(values=ops.cast(values, "int64"), bound=max(map(abs, INTEGER_RANGES[dtype])))

    def _is_missing(self, name: str) -> Value:
        ops = self._ops
        rules = self._reader.rules
        if name in rules.derived:
            return Value(ops.is_empty(self._fields[name].values), 1, faults=self._fields[name].faults)
        if self._known is not None and name not in self._known:
            return self._unknown("bool")
        return Value(is_missing(self._reader, name), 1)

    def _unknown(self, dtype: str) -> Value:
        value = self._spread(Value(self._ops.zero(dtype), is_constant=True))
        everywhere = self._zeros() < 1
        return value._replace(faults=self._faults.marks(everywhere, _UNKNOWN, _UNKNOWN, lambda mask: mask))

    def _fail(self, mask: Array, cause: str) -> None:
        ops = self._ops
        formula = self._formula
        read = {name: self._fields.get(name) or self._ids.get(name) for name in formula.names}
        inputs = {name: value.values for name, value in read.items() if value}

        def explain(inputs: str) -> str:
            return f"{formula.text} {_EXPLANATIONS[cause].format(inputs)}"

        def shown(wanted: Array) -> Array:
            if inputs:
                return spelt_inputs(ops, inputs, wanted)
            return ops.take(ops.constant([b"this row"], "string"), ops.zeros(wanted, "int64"))

        problem = Problem(cause, (formula.subject,), explain)
        self._found.append(self._faults.marks(mask, (formula, cause), problem, shown))

    def _spread(self, value: Value) -> Value:
        """With an item for each row."""
        if not value.is_constant:
            return value
        index = self._zeros()
        faults = None if value.faults is None else self._ops.take(value.faults, index)
        return value._replace(values=self._ops.take(value.values, index), is_constant=False, faults=faults)

    def _zeros(self) -> Array:
        name = self._formula.fields[0] if self._known is None else next(iter(self._known))
        column = self._reader.source.field(name).column
        return self._ops.zeros(column.lengths if column.splits else column.values, "int64")


def is_missing(reader: FieldReader, name: str) -> Array:
    """Marks the rows in which a stored field has no value of its own, whether or not it has a default."""
    ops = reader.ops
    bare = replace(reader.rules, fields={name: replace(reader.rules.fields[name], default=None)})
    # A cell that cannot be read as one value is there all the same.
    values, gaps = FieldReader(with_reject(ops, lambda *_: None), reader.source, bare).scalars_and_gaps(
        [name]
    )
    missing = ops.reshape(ops.is_empty(values) if gaps is None else gaps, [-1])
    column = reader.source.field(name).column
    return missing & (column.lengths < 2) if column.splits else missing

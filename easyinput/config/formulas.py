"""Derived fields and filters: expressions that are checked against a config's fields."""

from __future__ import annotations

import contextlib
import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from easyinput.config.expression import (
    TIME_PARTS,
    Call,
    Name,
    Node,
    Quoted,
    bottom_up,
    expression_error,
    names_in,
    parse_expression,
)
from easyinput.config.expression_types import CONDITIONS, EQUALITIES, FLOAT, INTEGER, TEXT, type_of
from easyinput.config.fields import FieldConfig
from easyinput.config.joined_fields import declared_fields
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import DatasetConfig

FILTERS = ("filter", "train_filter", "eval_filter")

_TYPES = {DatasetConfig.STRING: TEXT, DatasetConfig.FLOAT: FLOAT, DatasetConfig.DOUBLE: FLOAT}
_FIELD_TYPES = {INTEGER: DatasetConfig.INT64, FLOAT: DatasetConfig.DOUBLE, TEXT: DatasetConfig.STRING}
_READ_FIELDS_THEMSELVES = ("is_missing", "hash", "time", *TIME_PARTS)


@dataclass(frozen=True, eq=False)
class Formula:
    """An expression whose names and types have been checked."""

    subject: str
    """What messages call it, such as `train_filter` or `derived field "liked"`."""
    text: str
    tree: Node
    dtype: str
    fields: tuple[str, ...]
    """The stored or joined fields behind it. One that reads none still has one, to count the rows by."""

    @cached_property
    def nodes(self) -> list[Node]:
        """In the order in which they are evaluated."""
        return list(bottom_up(self.tree, takes_a_field))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The fields that it names, stored or derived."""
        return names_in(self.tree)

    @cached_property
    def gap_fields(self) -> tuple[str, ...]:
        """The fields that it gives to `is_missing`."""
        calls = (node for node in bottom_up(self.tree) if isinstance(node, Call) and node.op == "is_missing")
        return tuple(name for call in calls for name in names_in(call))

    @property
    def has_guards(self) -> bool:
        """Whether some part of it matters to some rows only."""
        return any(
            isinstance(node, Call) and node.op in ("and", "or", "where") for node in bottom_up(self.tree)
        )

    @property
    def is_condition(self) -> bool:
        return isinstance(self.tree, Call) and self.tree.op in CONDITIONS


def takes_a_field(call: Call) -> bool:
    """Whether it reads a field in its own way, and so has no use for the field's value."""
    return call.op in ("is_missing", "hash") and isinstance(call.args[0], Name)


def expression_type(field: FieldConfig) -> str:
    return INTEGER if field.iso_time else _TYPES.get(field.input_type, INTEGER)


def stored_behind(names: Iterable[str], derived: Mapping[str, Formula]) -> tuple[str, ...]:
    """The names, with the stored fields behind each derived one in its place."""
    found = (derived[name].fields if name in derived else (name,) for name in names)
    return tuple(dict.fromkeys(name for names in found for name in names))


def derived_behind(names: Iterable[str], derived: Mapping[str, Formula]) -> list[str]:
    """The derived fields that it takes to compute those fields, each after those that it reads."""
    needed = set(names)
    for name in reversed(list(derived)):
        if name in needed:
            needed.update(derived[name].names)
    return [name for name in derived if name in needed]


def gap_fields(names: Iterable[str], derived: Mapping[str, Formula]) -> set[str]:
    """The fields that `is_missing` is asked about on the way to those fields."""
    return {each for name in derived_behind(names, derived) for each in derived[name].gap_fields}


def as_if_stored(names: Collection[str], derived: Mapping[str, Formula]) -> dict[str, Formula]:
    """The derived fields of rows that bring those fields ready made, as a sampler's table does."""
    rest: dict[str, Formula] = {}
    for name, formula in derived.items():
        if name not in names:
            rest[name] = replace(formula, fields=stored_behind(formula.names or formula.fields, rest))
    return rest


class Formulas:
    """The derived fields and the filters of a config whose `input_fields` have been expanded.

    `feature_inputs` are the names that features read. A constant counts its rows by one of them, since every
    request has those.
    """

    def __init__(self, data: DatasetConfig, feature_inputs: Iterable[str] = ()) -> None:
        self._max_depth = data.max_expression_depth
        self._types = {name: expression_type(field) for name, field in declared_fields(data).items()}
        self._any_field = next((name for name in (*feature_inputs, *self._types) if name in self._types), "")
        self.derived: dict[str, Formula] = {}
        """By name, each after those that it reads."""
        self._derive(data.derived_fields)
        self.filters = {
            option: self.condition(getattr(data, option), option, ("data_config", option))
            for option in FILTERS
            if getattr(data, option)
        }
        """By option."""
        if self.filters and data.input_type == DatasetConfig.PackedTFRecordInput:
            option = next(iter(self.filters))
            raise ConfigError(
                f"{option} works on rows, and packed files hold blocks. Filter when you convert.",
                ("data_config", option),
            )

    def compile(self, text: str, subject: str, at: ConfigPath) -> Formula:
        """An expression over all the fields. Errors name `subject`, and have the line of `at`."""
        with _located(subject, at):
            return self._checked(subject, text, self._parsed(text, self._types))

    def condition(self, text: str, subject: str, at: ConfigPath) -> Formula:
        """As `compile`, for an expression that is true or false."""
        formula = self.compile(text, subject, at)
        if formula.dtype == TEXT:
            with _located(subject, at):
                raise expression_error(text, "gives text, not true or false. Compare it, as in a == 'b'.")
        return formula

    def _derive(self, entries: Sequence[DatasetConfig.DerivedField]) -> None:
        indices: dict[str, int] = {}
        for index, entry in enumerate(entries):
            at = ("data_config", "derived_fields", index)
            if not entry.name or not entry.expression.strip():
                raise ConfigError("a derived field needs a name and an expression. Give it both.", at)
            if entry.name in self._types or entry.name in indices:
                other = "among the input_fields" if entry.name in self._types else "derived already"
                raise ConfigError(f'derived field "{entry.name}" is {other}. Rename one.', (*at, "name"))
            indices[entry.name] = index

        def locating(name: str) -> contextlib.AbstractContextManager[None]:
            return _located(_subject(name), ("data_config", "derived_fields", indices[name], "expression"))

        known = {**self._types, **indices}
        trees = {}
        for entry in entries:
            with locating(entry.name):
                trees[entry.name] = self._parsed(entry.expression, known)
        reads = {name: [each for each in names_in(tree) if each in trees] for name, tree in trees.items()}
        try:
            order = list(graphlib.TopologicalSorter(reads).static_order())
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            with locating(circle[0]):
                raise ConfigError(f"it needs itself: {' reads '.join(circle)}. Break the circle.") from None
        for name in order:
            with locating(name):
                formula = self._checked(_subject(name), entries[indices[name]].expression, trees[name])
            self.derived[name] = formula
            self._types[name] = formula.dtype

    def _parsed(self, text: str, names: Mapping[str, object]) -> Node:
        return parse_expression(text, names, self._max_depth, "input_fields or derived_fields")

    def _checked(self, subject: str, text: str, tree: Node) -> Formula:
        if not self._any_field:
            raise ConfigError("there are no input_fields to compute it from. Declare them, or remove it.")
        fields = stored_behind(names_in(tree) or [self._any_field], self.derived)
        return Formula(subject, text, tree, _type(text, tree, self._types, self.derived), fields)


def all_fields(data: DatasetConfig) -> dict[str, FieldConfig]:
    """The expanded `input_fields` by name, and each joined or derived field as they would declare it."""
    fields = declared_fields(data)
    for name, formula in Formulas(data).derived.items():
        fields[name] = FieldConfig(input_name=name, input_type=_FIELD_TYPES[formula.dtype])
    return fields


@dataclass(frozen=True)
class FeatureFormula:
    """The expression of an ExprFeature, which reads its inputs as numbers, even those declared as text."""

    tree: Node
    parts: Sequence[Formula]
    """The subtrees that work on text, times or missing values. They follow a derived field's rules.

    The `fields` of each are the feature's inputs.
    """


def feature_formula(
    key: str, text: str, types: Mapping[str, str], derived: Collection[str], max_depth: int
) -> FeatureFormula:
    """`types` has the type of each of the feature's inputs."""
    tree = parse_expression(text, types, max_depth)
    texts: set[int] = set()
    parts: set[int] = set()
    for node in bottom_up(tree):
        if isinstance(node, Quoted):
            texts.add(id(node))
        elif isinstance(node, Call):
            has_text = any(id(arg) in texts for arg in node.args)
            if has_text or node.op in _READ_FIELDS_THEMSELVES:
                parts.add(id(node))
            if has_text and node.op not in (*EQUALITIES, *_READ_FIELDS_THEMSELVES):
                texts.add(id(node))
    outermost = [node for node in bottom_up(tree, lambda call: id(call) in parts) if id(node) in parts]
    subject = f'feature "{key}"'
    formulas = [
        Formula(subject, text, node, _type(text, node, types, derived), tuple(types)) for node in outermost
    ]
    if id(tree) in texts:
        raise expression_error(text, "gives text, and an ExprFeature is a number. Make it a derived field.")
    return FeatureFormula(tree, formulas)


def _type(text: str, tree: Node, types: Mapping[str, str], derived: Collection[str]) -> str:
    for node in bottom_up(tree):
        match node:
            case Call("is_missing", (Name(name),)) if name in derived and types[name] != TEXT:
                problem = f'"{name}" is a derived number, which is never missing. Name a field behind it.'
                raise expression_error(text, problem)
    return type_of(text, tree, types)


def _subject(name: str) -> str:
    return f'derived field "{name}"'


@contextlib.contextmanager
def _located(subject: str, at: ConfigPath) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{subject}: {error}", at) from None

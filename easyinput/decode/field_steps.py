"""Steps between a file's records and the features, which make fields out of other fields."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.formulas import Evaluator
from easyinput.decode.joined_source import with_joins
from easyinput.decode.problems import missing_behind
from easyinput.decode.source import ExtendedSource, Raw, Source


class FieldStep(ABC):
    """Adds fields to each row. Later field steps and all features read them like any other field."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @abstractmethod
    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        """The raw values of `outputs`, made with `reader.ops`, which also rejects the rows that give none."""


def with_derived(
    reader: FieldReader, names: Iterable[str], targets: Mapping[str, str] | None = None
) -> FieldReader:
    """A reader that also has the joined fields, and the derived fields among `names`.

    `targets` gives the role, "label" or "weight", of those that must not rest on a missing number.
    """
    reader = with_joins(reader)
    derived = reader.rules.derived
    wanted = [name for name in dict.fromkeys(names) if name in derived]
    if not wanted:
        return reader
    roles = targets or {}
    values = Evaluator(reader).derived([name for name in wanted if name not in roles])
    for name in (name for name in wanted if name in roles):
        if_missing = functools.partial(missing_behind, name, roles[name])
        values |= Evaluator(reader, if_missing=if_missing).derived([name])
    added = {name: Raw(Column(values[name])) for name in wanted}
    return FieldReader(reader.ops, ExtendedSource(reader.source, added), reader.rules)


def derived_cells(source: Source, rules: FieldRules, name: str, is_target: bool = False) -> Raw:
    """A derived field for showing or copying. A row that has no value for it is missing, and not bad."""
    ops = CompiledBackend()
    with np.errstate(all="ignore"):
        reader = with_derived(FieldReader(ops, source, rules), [name], {name: "label"} if is_target else None)
    values = reader.source.field(name).column.values
    missing = np.zeros(len(values), bool)
    for finding in ops.findings:
        missing[finding.rows] = True
    return Raw(Column(ops.zeroed(values, missing)), None if isinstance(values, Text) else missing)

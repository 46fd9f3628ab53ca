"""A join's key that is a list, described as the lists that features read are."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from easyinput.columns import Column
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.join import Join
from easyinput.decode.lists import read_lists
from easyinput.features.base import ListInput, Step, widely_known


def list_keys(joins: Iterable[Join], rules: FieldRules) -> dict[str, ListInput]:
    """By field. `auto_multi_value` passes over a key that may be one value."""
    keys = {}
    for spec in (join.spec for join in joins if join.spec.list_key):
        field = rules.fields[spec.list_key]
        dtype = "string" if field.pair_separator else widely_known(field.dtype)
        separators = (spec.separator, *filter(None, [field.pair_separator]))
        read = functools.partial(_items, name=spec.list_key, separator=spec.separator, dtype=dtype)
        keys[spec.list_key] = ListInput(dtype, separators, read, not spec.may_be_single)
    return keys


def lists_behind(step: Step, rules: FieldRules) -> dict[str, ListInput]:
    """The lists that a step reads, and those by which its joins look up."""
    return list_keys(rules.joins_behind(step.inputs), rules) | step.list_inputs()


def _items(reader: FieldReader, name: str, separator: str, dtype: str) -> Column:
    return reader.items(read_lists(reader, name, separator, keep_empty=True), name, dtype)

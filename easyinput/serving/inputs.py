"""Which fields a request holds, and in what form."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from easyinput.decode.backend import INTEGER_RANGES
from easyinput.errors import ConfigError
from easyinput.features.base import Feature, ListInput, widely_known
from easyinput.features.join_keys import lists_behind
from easyinput.features.passthrough import PassThroughFeature
from easyinput.features.raw import RawFeature
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.reading.plan import Plan
from easyinput.schema import Schema

LINES = "features"
EXAMPLES = "examples"
"""The keys of the inputs that hold whole rows."""


@dataclass(frozen=True)
class ServedField:
    """A field as one input of a request."""

    name: str
    index: int
    """Its position among all declared fields."""
    dtype: str
    shape: tuple[None, ...] | None
    """`(None,)` or `(None, None)`. None takes both: a numeric field has no other way to carry a list."""
    lists: ListInput | None
    """How its features take it, if as a list."""
    is_used: bool
    width: int
    """How many values a row has, or 0 for a list whose length varies."""
    missing_id: int | None = None
    """The integer that a client sends for a missing id, under `out_of_range: OWN_ID`."""
    is_integer_as_text: bool = False
    """Whether an integer goes as text, so that "" can say that it is missing. An Example leaves it out."""

    @property
    def example_dtype(self) -> str:
        return "int64" if self.is_integer_as_text else widely_known(self.dtype)


def served_fields(schema: Schema, export: ExportConfig, keys_as_text: bool = False) -> list[ServedField]:
    """The fields that a request holds, in declared order. `keys_as_text` lets `integer_keys` be missing."""
    schema = schema.served
    rules = schema.rules
    uses: dict[str, list[ListInput | None]] = {}
    widths: dict[str, list[int]] = {}
    own_ids: dict[str, int] = {}
    for feature in schema.features:
        own_ids |= feature.own_ids()
        lists = lists_behind(feature, rules)
        for name in rules.behind(feature.inputs):
            uses.setdefault(name, []).append(lists.get(name))
            widths.setdefault(name, []).append(
                _width(feature, lists.get(name)) if name in feature.inputs else int(name not in lists)
            )
    derived_inputs = [name for feature in schema.features for name in feature.inputs if name in rules.derived]
    # An expression would take the id that stands for a gap for a value.
    with_gaps = Plan(schema.features, rules, False).gap_fields | own_ids.keys() & rules.behind(derived_inputs)
    with_gaps |= integer_keys(schema) if keys_as_text else set()
    served = []
    shape: tuple[None, ...] | None
    for index, (name, field) in enumerate(rules.fields.items()):
        if name not in rules.stored or name in schema.targets or (export.filter_inputs and name not in uses):
            continue
        as_lists = [use for use in uses.get(name, []) if use]
        is_listed = name in export.multi_value_fields.input_name
        is_automatic = export.auto_multi_value and len(as_lists) == len(uses.get(name, [])) > 0
        is_as_text = name in with_gaps and field.dtype in INTEGER_RANGES and not as_lists and not is_listed
        if is_listed or (is_automatic and any(use.is_automatic for use in as_lists)):
            dtype = _list_dtype(name, field.dtype, as_lists)
            shape = (None, None)
        elif is_as_text or any(map(has_structured_items, as_lists)):
            dtype = "string"
            shape = (None,)
        elif as_lists and field.dtype != "string":
            # A bool has no third value to pad with.
            dtype = "int64" if field.dtype == "bool" else field.dtype
            shape = None
        else:
            dtype = field.dtype
            shape = (None,)
        width = _common_width(widths.get(name, [1]))
        first_use = next(iter(as_lists), None)
        served.append(
            ServedField(
                name, index, dtype, shape, first_use, name in uses, width, own_ids.get(name), is_as_text
            )
        )
    return served


def integer_keys(schema: Schema) -> set[str]:
    """The integers by which an export looks up. A client has no number for one that is missing."""
    rules = schema.served.rules
    joins = rules.joins_behind(name for feature in schema.features for name in feature.inputs)
    keys = (name for join in joins for name in join.inputs if name in rules.stored)
    return {name for name in keys if rules.fields[name].dtype in INTEGER_RANGES}


def renamed_inputs(names: Iterable[str]) -> dict[str, str]:
    """A key for each name that `tf.saved_model.load` cannot make a Python parameter of."""
    # The loaded signature is called as a method.
    taken = {"self", *keyword.kwlist}
    unfit = []
    # Of two names that give one parameter, the one that is spelt like it keeps its key.
    for name in sorted(names, key=lambda name: _parameter(name) != name):
        if _parameter(name) in taken or not _parameter(name).isidentifier():
            unfit.append(name)
        else:
            taken.add(_parameter(name))
    keys = {}
    for name in unfit:
        key = name if _parameter(name).isidentifier() else re.sub(r"[^ -~]", "_", name)
        while _parameter(key) in taken:
            key += "_"
        taken.add(_parameter(key))
        keys[name] = key
    return keys


def has_structured_items(lists: ListInput) -> bool:
    """Whether an item is itself a list or a pair, which only text can hold, whatever the field's type."""
    return lists.dtype == "string" and any(lists.separators[1:])


def _parameter(key: str) -> str:
    """The name that TensorFlow gives to the parameter for a signature's key."""
    name = "".join(char if char.isalnum() else "_" for char in key)
    return name if name[0].isalpha() else f"arg_{name}"


def _width(feature: Feature, lists: ListInput | None) -> int:
    if lists is None:
        return 1
    is_one_vector = isinstance(feature, (RawFeature, PassThroughFeature)) and not lists.vector_width
    return (feature.specs()[0].shape[0] or 0) if is_one_vector else 0


def _common_width(widths: Sequence[int]) -> int:
    return max(widths) if all(widths) else 0


def _list_dtype(name: str, declared: str, uses: list[ListInput]) -> str:
    if len({tuple(filter(None, use.separators)) for use in uses}) > 1:
        raise ConfigError(
            f'field "{name}" cannot be served already split, since its features split it in different ways.'
            " Leave it out of multi_value_fields and turn auto_multi_value off.",
            ("export_config",),
        )
    dtypes = {use.dtype for use in uses} or {widely_known(declared)}
    return dtypes.pop() if len(dtypes) == 1 else "string"

"""How the features take each field, for formats whose values may have any shape."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from easyinput.decode.fields import Field, FieldRules
from easyinput.decode.lists import read_lists
from easyinput.decode.source import Raw
from easyinput.errors import DataError
from easyinput.features.base import ListInput
from easyinput.features.join_keys import list_keys
from easyinput.formats.arrow_columns import raw_of
from easyinput.schema import Schema

# Of a sparse vector that no option gives a size, since its zeros are all written out.
_DEFAULT_WIDTH = 1024
NOT_A_MAP = "Read it with a Tag feature that has a kv_separator, or with a Lookup, or name one of its keys."


@dataclass(frozen=True)
class FieldUse:
    """One field, with what its features expect of it."""

    name: str
    rules: FieldRules
    lists: ListInput | None
    """How a feature takes it, if as a list."""
    width: int
    """The most values that a vector in it may have."""
    is_read: bool
    """Whether a feature, a label or the weight reads it."""

    @property
    def field(self) -> Field:
        return self.rules.fields[self.name]

    @property
    def rules_without_default(self) -> FieldRules:
        return replace(self.rules, fields={self.name: replace(self.field, default=None)})

    @property
    def is_float(self) -> bool:
        return self.field.dtype.startswith("float")

    @functools.cached_property
    def needs_all_digits(self) -> bool:
        """Whether it is a join's time, or an integer behind one, which a float could round up to an entry."""
        behind_times = self.rules.read_for(join.time for join in self.rules.joins if join.time)
        return self.field.keeps_fraction or (self.field.dtype.startswith("int") and self.name in behind_times)

    @property
    def takes_maps(self) -> bool:
        return bool(self.field.pair_separator) or not self.is_read

    def raw_of(self, array: pa.Array) -> Raw:
        return raw_of(array, self.is_float, self.field.keeps_fraction)

    def check_type(self, kind: pa.DataType, place: str) -> None:
        if pa.types.is_map(kind) and not self.takes_maps:
            raise DataError(f'{place}: the column "{self.name}" is a map. {NOT_A_MAP}')


def field_uses(schema: Schema, names: Sequence[str], unnests: bool = False) -> dict[str, FieldUse]:
    """`unnests` says that the fields of `unnest` come as lists, as they do outside predict mode."""
    lists = list_keys(schema.rules.joins, schema.rules)
    lists |= {name: use for feature in schema.features for name, use in feature.list_inputs().items()}
    data = schema.data
    for name, width, separator in zip(data.label_fields, data.label_dim, data.label_sep, strict=True):
        if width > 1:
            lists[name] = _flat_lists(name, separator)
    if unnests:
        lists |= {name: _flat_lists(name, data.unnest.separator) for name in data.unnest.fields}
    widths = {name: field.width for name, field in schema.rules.fields.items()}
    sized = [(config.input_names[0], config.raw_input_dim) for _, config in schema.feature_configs]
    for name, width in [*sized, *zip(data.label_fields, data.label_dim, strict=True)]:
        widths[name] = max(widths.get(name, 1), width)
    return {
        name: FieldUse(
            name,
            schema.rules,
            lists.get(name),
            widths[name] if widths[name] > 1 else _DEFAULT_WIDTH,
            name in schema.used_fields,
        )
        for name in names
    }


def _flat_lists(name: str, separator: str) -> ListInput:
    read = functools.partial(read_lists, name=name, separator=separator, keep_empty=True)
    return ListInput("string", (separator,), read)

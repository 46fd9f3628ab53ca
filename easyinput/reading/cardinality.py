"""How many ids a field has, for `cardinality: auto`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.lists import read_lists
from easyinput.features.base import Columns, Step
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.input_files import NoRowsError
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.stage import StageContext


class _Ids(Step):
    """A field's integers, whether each row has one or a list."""

    def __init__(self, name: str) -> None:
        self.inputs = (name,)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        name = self.inputs[0]
        return {name: reader.items(read_lists(reader, name, "|", keep_empty=False), name, "int64")}


def measured_cardinalities(reader: StageContext, rules: FieldRules, names: Sequence[str]) -> dict[str, int]:
    """For each field, one more than its highest id in all shards."""
    counts = dict.fromkeys(names, 1)
    steps = {name: _Ids(name) for name in names}
    # An empty input is refused when it is read for its rows.
    with contextlib.suppress(NoRowsError):
        for decoded in reader.scan(Plan(list(steps.values()), rules, encoded=True), all_shards=True):
            for name, step in steps.items():
                highest = decoded.block.columns[step, name].values.max(initial=0)
                counts[name] = max(counts[name], int(highest) + 1)
    return counts


def uncounted_fields(data: DatasetConfig) -> list[str]:
    fields = data.input_fields
    return [field.input_name for field in fields if field.HasField("cardinality") and not field.cardinality]


def fill_cardinalities(data: DatasetConfig, checked: DatasetConfig, readers: Iterable[Reader]) -> None:
    """Gives `data` the fields of its checked copy, with each cardinality of 0 counted by the readers."""
    if not (names := uncounted_fields(checked)):
        return
    found = [measured_cardinalities(reader, reader.schema.rules, names) for reader in readers]
    data.ClearField("input_fields")
    data.input_fields.extend(checked.input_fields)
    for field in data.input_fields:
        if field.input_name in names:
            field.cardinality = max((counts[field.input_name] for counts in found), default=0)

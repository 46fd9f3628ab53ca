"""A request to try an export with, for TensorFlow Serving's REST API. It holds none of the user's rows."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.source import NamedSource, Raw, Records, RecordsInMemory
from easyinput.protos.dataset_pb2 import Join
from easyinput.reading.decoder import Decoder
from easyinput.reading.plan import Plan
from easyinput.schema import PREDICT, Schema
from easyinput.serving.requests import Request


def row_of(cells: Mapping[str, bytes], description: str) -> Records:
    """One made-up row. Messages give the description in place of a file and line."""
    source = NamedSource({name: Raw(Column(Text.of([cell]))) for name, cell in cells.items()})
    return RecordsInMemory(source, 1, description)


def row_of_defaults(schema: Schema) -> Records:
    return row_of(default_cells(schema), "a row of defaults")


def default_cells(schema: Schema) -> dict[str, bytes]:
    """Each field's default. A field without one gets a 1 where a feature, such as a logarithm, refuses 0."""
    fields = schema.rules.stored
    # The default of a bracketed field need not be in brackets. An empty cell stands for it.
    cells = {name: b"" if field.bracketed else field.default_text for name, field in fields.items()}
    schema = schema.as_exported
    for join in schema.rules.joins_behind(name for feature in schema.features for name in feature.inputs):
        if join.spec.options.on_missing == Join.BAD_ROW:
            known = zip(join.keys, join.table.example, strict=True)
            cells |= {name: fields[name].cell_of(cell) for name, cell in known if name in fields}

    def is_refused(plan: Plan) -> bool:
        return bool(Decoder(plan)(row_of(cells, "a row of defaults")).bad_rows)

    if is_refused(Plan(schema.steps(PREDICT), schema.rules, encoded=True)):
        for feature in schema.features:
            if is_refused(Plan([feature], schema.rules, encoded=True)):
                names = schema.rules.behind(feature.inputs)
                cells |= {name: cells[name] or fields[name].cell_of(b"1") for name in names}
    return cells


def request_json(signature: str, request: Request, list_keys: set[str]) -> str:
    """The request as JSON in the columnar form, since the row form cannot return the parts of a list.

    Only the inputs in `list_keys` show NaN, their padding. Any other missing number is shown as its 0.
    """
    inputs = []
    for key, rows in request.items():
        shown = rows if key in list_keys else np.nan_to_num(rows)
        inputs.append(f"    {json.dumps(key)}: {json.dumps(_plain(shown))}")
    return f'{{\n  "signature_name": "{signature}",\n  "inputs": {{\n' + ",\n".join(inputs) + "\n  }\n}\n"


def _plain(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return [_plain(value) for value in values]
    if isinstance(values, np.floating):
        # By its shortest spelling, so that the float32 0.1 does not show as 0.10000000149.
        return float(str(values))
    return values.decode(errors="replace") if isinstance(values, bytes) else values.item()

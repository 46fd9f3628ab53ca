"""Under `unnest`, predict mode takes one candidate a row. These find the rows that still hold a list."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from easyinput.config.notices import warn_once
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.source import Raw
from easyinput.reading.decoder import Decoded
from easyinput.schema import Schema


class OneCandidate(FieldStep):
    """Rejects a text that unnest would have split, which a model would take for one unknown id."""

    outputs = ()

    def __init__(self, schema: Schema, among: Collection[str]) -> None:
        data = schema.data
        self.inputs = tuple(name for name in data.unnest.fields if name in among)
        self._rules = schema.rules
        self._separator = data.unnest.separator
        self._bracketed = {field.input_name for field in data.input_fields if field.bracketed}

    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        ops = reader.ops
        for name in self.inputs:
            raw = reader.source.field(name)
            cells = raw.column.values
            # The items of a native list are whole, and features refuse a list of several.
            if ops.dtype(cells) != "string" or (raw.column.splits and not raw.joined):
                continue
            if name in self._bracketed:
                is_list = ops.is_plainly_a_list(cells)
            else:
                is_list = ops.split(cells, self._separator, keep_empty=True).lengths > 1
            problem = Problem("several candidates", field_subjects([name]), _explain)
            ops.reject(is_list, problem, lambda cells=cells: cells, raw.column.splits)  # type: ignore[misc]
        return {}

    def warn(self, decoded: Decoded) -> None:
        """For batches in predict mode, which take each cell as it is, just as an export does."""
        ops = CompiledBackend()
        self.apply(FieldReader(ops, decoded.records.source, self._rules))
        for finding in ops.findings:
            warn_once(
                f"{finding.subject(0)} holds lists, but predict mode does not unnest. Each is one value."
            )


def _explain(cell: str) -> str:
    return (
        f'"{cell}" is a list, but only train and eval mode unnest. Write a row for each candidate.'
        " If it is one value, pass another --data_config.unnest.separator."
    )

"""Whether a line could be a row of data, where it could also be a title or part of a quoted cell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.formats.text.lines import CellSource
from easyinput.schema import EVAL, Schema

# Only text of the wrong kind shows that a line is no row. A row may well lack a value.
_CAUSES = ("bad number", "bad time", "unknown class")


@dataclass(frozen=True)
class RowCheck:
    """Judges lines by what the config's features and labels make of them."""

    schema: Schema

    def could_be_rows(self, cells: Text, positions: Mapping[str, int]) -> np.ndarray:
        """Marks the rows of a matrix of cells. `positions` gives the columns of the fields that it has."""
        ops = CompiledBackend()
        reader = FieldReader(ops, CellSource(cells, positions), self.schema.rules)
        single = positions.keys() - set(self.schema.data.unnest.fields)
        for step in self.schema.steps(EVAL):
            if all(name in single for name in step.inputs):
                step.read(reader, encoded=False)
        rules = self.schema.rules
        for name in positions.keys() & rules.behind(rules.derived):
            if name in self.schema.used_fields:
                reader.scalar(name, "int64" if rules.fields[name].is_time else None)
        could_be = np.ones(len(cells), bool)
        for finding in ops.findings:
            if finding.problem.cause in _CAUSES:
                could_be[finding.rows] = False
        return could_be

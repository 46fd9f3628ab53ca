"""A step that always gives the parsed form, so that one pass can give parsed and encoded values together."""

from __future__ import annotations

from easyinput.columns import Array
from easyinput.decode.backend import Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.features.base import Columns, Step
from easyinput.spec import OutputSpec


class ParsedStep(Step):
    """A step in the parsed form, whatever the plan's. Without `computes`, numbers stay as they were read."""

    def __init__(self, step: Step, computes: bool = True) -> None:
        self._step = step
        self.inputs = step.inputs
        self.computes = computes and step.computes

    @property
    def computes_in_tensorflow(self) -> bool:
        return self.computes and self._step.computes_in_tensorflow

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        return self._step.read(reader, False)

    def specs(self) -> list[OutputSpec]:
        return self._step.specs()

    def growth(self, reader: FieldReader) -> Array | int:
        return self._step.growth(reader)

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        return self._step.compute(columns, ops, False)

"""Steps between a file's records and the features, which make fields out of other fields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from easyinput.decode.fields import FieldReader
from easyinput.decode.source import Raw


class FieldStep(ABC):
    """Adds fields to each row. Later field steps and all features read them like any other field."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @abstractmethod
    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        """The raw values of `outputs`, made with `reader.ops`, which also rejects the rows that give none."""

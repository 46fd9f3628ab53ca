"""Made-up values for the fields that a request must hold, but on which the wanted outputs do not depend."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from easyinput.config.exported import Manifest
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.source import Raw
from easyinput.decode.taken_source import TakenSource
from easyinput.schema import Schema
from easyinput.serving.feature_subsets import fields_behind, with_features
from easyinput.serving.request_example import row_of


class StandIns(FieldStep):
    """Gives each row the export's stand-ins, but for the fields behind `features` and the `copied` ones."""

    def __init__(
        self, schema: Schema, features: list[str], manifest: Manifest, copied: Collection[str]
    ) -> None:
        cells = {name: cell.encode("latin-1") for name, cell in manifest.stand_ins.items()}
        needed = schema.rules.behind(sorted(fields_behind(with_features(schema, features))))
        read = {*needed, *schema.rules.behind(copied)}
        self.features = features
        self.unaffected = [key for key, names in manifest.output_features.items() if {*names} <= {*features}]
        """The export's outputs that no stand-in reaches."""
        self.row = row_of(cells, "a row of defaults")
        self.inputs = needed[:1]
        self.outputs = tuple(name for name in cells if name not in read)

    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        column = reader.source.field(self.inputs[0]).column
        first = reader.ops.zeros(column.lengths if column.splits else column.values, "int64")
        repeated = TakenSource(self.row.source, first)
        return {name: repeated.field(name) for name in self.outputs}

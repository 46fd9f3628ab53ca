"""How many ids a field has, for `cardinality: auto`."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.decode.fields import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.features.base import Columns, Step
from easyinput.reading.decoder import Plan
from easyinput.reading.job import Job


class _Ids(Step):
    def __init__(self, name: str) -> None:
        self.inputs = (name,)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        name = self.inputs[0]
        return {name: reader.items(read_lists(reader, name, "|", keep_empty=False), name, "int64")}


def measured_cardinalities(job: Job, names: Sequence[str]) -> dict[str, int]:
    """One more than the highest id in all the job's files."""
    counts, steps = dict.fromkeys(names, 1), [_Ids(name) for name in names]
    for decoded in job.scan(Plan(steps, job.schema.rules, encoded=True)):
        for name, step in zip(names, steps, strict=True):
            counts[name] = max(counts[name], int(decoded.block.columns[step, name].values.max(initial=0)) + 1)
    return counts

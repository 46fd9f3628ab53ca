"""Raw features of dictionary-encoded columns: computed once for each entry, and then only looked up."""

from __future__ import annotations

from easyinput.columns import Column
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.source import Source
from easyinput.features.base import Columns, Step
from easyinput.features.raw import RawFeature
from easyinput.kernels.matrices import looked_up, transposed
from easyinput.reading.plan import Plan


def codable_steps(plan: Plan) -> list[Step]:
    """Those whose every output is a function of one stored number. A user's own code may not be."""
    changed = {name for step in plan.field_steps for name in step.outputs}
    stored = plan.rules.stored.keys() - changed
    return [
        step
        for step in plan.steps
        if type(step) is RawFeature
        and step.is_scalar
        and not step.computes_in_tensorflow
        and stored.issuperset(step.inputs)
    ]


def by_dictionaries(plan: Plan, step: Step, source: Source, narrow_ids: bool) -> Columns | None:
    """The step's finished columns. None if the rows must be computed, as they must to find the bad ones."""
    if not (coded := source.dictionaries(step.inputs)):
        return None
    ops = CompiledBackend(narrow_ids)
    read = step.read(FieldReader(ops, coded.entries, plan.rules), plan.encoded)
    [(key, column)] = step.compute(read, ops, plan.encoded).items()
    if ops.findings:
        return None
    tables = transposed(column.values.reshape(-1, len(coded.codes)))
    return {key: Column(looked_up(list(tables), coded.codes).reshape(-1, *column.values.shape[1:]))}

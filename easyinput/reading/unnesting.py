"""Decoding under `unnest`: what a request's candidates share is computed once, and then repeated."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from easyinput.columns import Block
from easyinput.config.row_checks import UNNEST
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import Records, Source, decoded_bytes
from easyinput.reading.candidates import Candidates, Unnest
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.plan import Plan, Slots, by_step, slots_of


class UnnestingDecoder(Decoder):
    """Takes a file's records, and gives a block whose records are their candidates."""

    def __init__(self, plan: Plan, unnest: Unnest, use_graph: bool, is_shuffled: bool) -> None:
        super().__init__(replace(plan, raw_fields=[*plan.raw_fields, *unnest.fields]))
        self._unnest = unnest
        unnested = set(unnest.fields)
        plan = replace(plan, raw_fields=())
        own = plan.recompute(unnested)
        shared_steps = [step for step in plan.steps if step not in own.steps]
        checks = [step for step in plan.field_steps if unnested.isdisjoint(plan.rules.behind(step.inputs))]
        own = replace(
            own, field_steps=[s for s in plan.field_steps if s in own.field_steps or s not in checks]
        )
        shared = replace(plan, steps=shared_steps, field_steps=checks, filters=())
        self._own = Decoder(own, use_graph and bool(own.steps), is_shuffled)
        self._shared = Decoder(shared, use_graph and bool(shared.steps), is_shuffled)
        self._request_filters = replace(
            plan, filters=[f for f in plan.filters if unnested.isdisjoint(plan.rules.behind(f.fields))]
        )
        self._long_fields = [name for name in _fields_of_any_length(plan) if name not in unnested]

    def __call__(self, records: Records, chosen: np.ndarray | None = None) -> Decoded:
        candidates = self._unnest.candidates(records)
        own = self._own(candidates, None if chosen is None else np.repeat(chosen, candidates.sizes))
        is_empty = candidates.sizes == 0
        empty = Counter({UNNEST: int(np.count_nonzero(is_empty if chosen is None else is_empty & chosen))})
        own = replace(own, dropped={**+empty, **own.dropped})
        return self._with_shared(self._without_dropped_faults(own, candidates), candidates)

    def bytes_of_rows(self, source: Source) -> np.ndarray | int:
        lengths = sum(decoded_bytes(source.field(name)) for name in self._long_fields)
        return (super().bytes_of_rows(source) + lengths) * self._unnest.rough_counts(source)

    def _without_dropped_faults(self, own: Decoded, candidates: Candidates) -> Decoded:
        """A request that a filter drops by its other fields is not checked for its lists."""
        plan = self._request_filters
        if not candidates.fault_rows or not plan.filters:
            return own
        with np.errstate(all="ignore"):
            passing = plan.passing(CompiledBackend(), candidates.requests.source)
        dropped = Counter(own.dropped)
        bad_rows = []
        for bad in own.bad_rows:
            row = candidates.fault_rows.get(bad.record)
            failed = [
                f
                for f, passes in zip(plan.filters, passing, strict=True)
                if row is not None and not passes[row]
            ]
            if failed:
                dropped[failed[0].subject] += 1
            else:
                bad_rows.append(bad)
        return replace(own, bad_rows=bad_rows, dropped=dropped)

    def _with_shared(self, own: Decoded, candidates: Candidates) -> Decoded:
        requests = candidates.requests
        request_rows = candidates.request_rows[own.source_rows]
        request_records = (
            request_rows if requests.record_of_row is None else requests.record_of_row[request_rows]
        )
        is_needed = np.zeros(requests.record_count, bool)
        is_needed[request_records] = True
        shared = self._shared(requests, is_needed)
        if shared.bad_rows:
            faults = {bad.record: bad for bad in shared.bad_rows}
            is_bad = np.isin(request_records, list(faults))
            pairs = zip(request_records[is_bad].tolist(), own.record_of_row[is_bad].tolist(), strict=True)
            bad_rows = [
                *own.bad_rows,
                *(replace(faults[request], record=record) for request, record in pairs),
            ]
            good = np.flatnonzero(~is_bad)
            request_rows = request_rows[good]
            own = replace(
                own,
                block=own.block.take(good),
                bad_rows=sorted(bad_rows, key=lambda bad: bad.record),
                kept_rows=own.source_rows[good],
            )
        places = np.empty(requests.rows, np.int64)
        places[shared.source_rows] = np.arange(shared.block.rows)
        columns = by_step(shared.block.take(places[request_rows]).columns | own.block.columns)
        slots: Slots = {}
        for step in self.plan.steps:
            slots.update(slots_of(step, columns.get(step, {})))
        return replace(own, block=Block(own.block.rows, slots))


def _fields_of_any_length(plan: Plan) -> set[str]:
    """The stored fields that become lists or text, so that repeating them may take much memory."""
    names = {name for step in plan.steps for name in step.list_inputs()}
    for step in plan.steps:
        if not plan.encoded or any(spec.dtype == "string" for spec in step.specs()):
            names.update(name for name in step.inputs if plan.rules.fields[name].dtype == "string")
    return set(plan.rules.behind(names))

"""How many rows find an entry in a join's table, and the error for a table that none does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np

from easyinput.columns import take_rows
from easyinput.decode import ragged
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.fields import FieldRules
from easyinput.decode.join import Join
from easyinput.decode.joined_source import Lookup, looked_up
from easyinput.decode.problems import shown
from easyinput.decode.source import Raw
from easyinput.protos.dataset_pb2 import Join as JoinConfig
from easyinput.reading.decoder import Decoded
from easyinput.reading.matching import Scan
from easyinput.reading.plan import Plan

# Smaller times may be counts of days or versions. Epoch seconds are 80 times a date such as 20260109.
_LEAST_DATE = 10**7
_LEAST_RATIO_OF_UNITS = 40


class RequireEntry(FieldStep):
    """Has a join look its keys up, so that `on_missing: BAD_ROW` holds even if nothing reads its fields."""

    outputs = ()

    def __init__(self, join: Join) -> None:
        self.inputs = (join.has_entry,)

    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        reader.source.field(self.inputs[0])
        return {}


class Misses:
    """Counts the keys that a join looks up, and those that find no entry."""

    def __init__(self, join: Join, rules: FieldRules) -> None:
        self._join = join
        self._rules = rules
        self.keys = 0
        self.missed = 0

    def add(self, decoded: Decoded) -> None:
        lookup = looked_up(decoded.records.source, self._rules, self._join)
        ops = CompiledBackend()
        entries = lookup.entries
        if lookup.is_empty is not None:
            entries = ragged.select(ops, entries, lookup.counted(ops))
        # Otherwise the rows without an entry are not in the block.
        if self._join.spec.options.on_missing == JoinConfig.DEFAULTS:
            entries = take_rows(entries, decoded.source_rows)
        self.keys += len(entries.values)
        self.missed += int(np.count_nonzero(entries.values >= len(self._join.table)))

    def __str__(self) -> str:
        share = f"{self.missed:,} of {self.keys:,} keys ({self.missed / self.keys:.1%})"
        return f"{self._join.spec.title}: {share} miss, since the table has no entry for them"


def unmatched_tables(plan: Plan, scan: Scan) -> Iterator[str]:
    """A message for each of the plan's tables in which no row finds its entry, though some row has a key."""
    examples = {join: "" for join in plan.joins if not join.spec.options.allow_no_match}
    if not examples:
        return
    inputs = [name for join in examples for name in join.inputs]
    with contextlib.closing(scan(Plan([], plan.rules, encoded=False, raw_fields=inputs))) as blocks:
        for decoded in blocks:
            for join in list(examples):
                lookup = looked_up(decoded.records.source, plan.rules, join)
                if (lookup.entries.values < len(join.table)).any():
                    yield from _other_units(join, lookup)
                    del examples[join]
                elif not examples[join] and not lookup.is_missing.all():
                    [key] = lookup.spelt_keys(CompiledBackend())[
                        np.flatnonzero(~lookup.is_missing)[:1]
                    ].tolist()
                    examples[join] = shown(key)
            if not examples:
                return
    for join, key in examples.items():
        if key:
            times = ", and that time and table_time are in one unit" if join.time else ""
            yield (
                f'{join.spec.title}: no row finds an entry. The rows have keys such as "{key}", and the table'
                f' has "{shown(b", ".join(join.table.example))}". Check key and table_key{times}, or set'
                " allow_no_match on the join."
            )


def _other_units(join: Join, lookup: Lookup) -> Iterator[str]:
    """Rows in a finer unit than the table would all get the latest entry, even one from their future."""
    if lookup.times is None or not join.table.timeline:
        return
    earliest = lookup.times[~lookup.is_missing].min().item()
    latest = join.table.timeline.times.max().item()
    if latest > _LEAST_DATE and earliest > _LEAST_RATIO_OF_UNITS * latest:
        yield (
            f"{join.spec.title}: the rows have times from {earliest} on, and the table's end at {latest}, so"
            " their units differ. Give the join a derived field as its time, such as ts // 1000."
        )

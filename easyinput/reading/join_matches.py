"""How many rows find an entry in a join's table, and the error for a table that none does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np

from easyinput.columns import take_rows
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.fields import FieldReader, FieldRules
from easyinput.decode.join import Join
from easyinput.decode.joined_source import Lookup, find_entries, with_joins
from easyinput.decode.problems import shown
from easyinput.decode.source import Raw, Source
from easyinput.protos.dataset_pb2 import Join as JoinConfig
from easyinput.reading.decoder import Decoded
from easyinput.reading.matching import Scan
from easyinput.reading.plan import Plan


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
        entries = _looked_up(decoded.records.source, self._rules, self._join).entries
        # Otherwise the rows without an entry are not in the block.
        if self._join.spec.options.on_missing == JoinConfig.DEFAULTS:
            entries = take_rows(entries, decoded.source_rows)
        self.keys += len(entries.values)
        self.missed += int(np.count_nonzero(entries.values >= len(self._join.table)))

    def __str__(self) -> str:
        share = f"{self.missed:,} of {self.keys:,} keys ({self.missed / self.keys:.1%})"
        return f"{self._join.spec.title}: {share} miss, since the table has no entry for them"


def _looked_up(source: Source, rules: FieldRules, join: Join) -> Lookup:
    """For all the rows of a source. A key that cannot be read is some other key here, and no error."""
    with np.errstate(all="ignore"):
        return find_entries(with_joins(FieldReader(CompiledBackend(), source, rules)), join)


def unmatched_tables(plan: Plan, scan: Scan) -> Iterator[str]:
    """A message for each of the plan's tables in which no row finds an entry, though some row has a key."""
    examples = {join: "" for join in plan.joins if not join.spec.options.allow_no_match}
    if not examples:
        return
    inputs = [name for join in examples for name in join.inputs]
    with contextlib.closing(scan(Plan([], plan.rules, encoded=False, raw_fields=inputs))) as blocks:
        for decoded in blocks:
            for join in list(examples):
                lookup = _looked_up(decoded.records.source, plan.rules, join)
                if (lookup.entries.values < len(join.table)).any():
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

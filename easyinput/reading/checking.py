"""Reading an input whole to list all that is wrong with it, instead of stopping at the first fault."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from easyinput.decode.source import BadRow, Records
from easyinput.errors import DataError
from easyinput.protos.dataset_pb2 import BadRows
from easyinput.reading.bad_rows import MISSING_LABEL, Policy, describe
from easyinput.reading.decoder import Decoded
from easyinput.reading.input_files import NoRowsError
from easyinput.reading.join_matches import Misses
from easyinput.reading.reader import Reader

_SHOWN_PLACES = 3
_SHOWN_FAULTS = 50
_SUBJECT = re.compile(r'\w+ ".*?"(?=: )')

Observer = Callable[[Decoded], Callable[[], object]]
"""Looks at a block on any thread. What it returns is called in the order of the blocks."""


@dataclass
class Kind:
    """Problems with one cause in one field."""

    count: int = 0
    places: list[str] = field(default_factory=list)


@dataclass
class Report:
    """All that is wrong with one input."""

    files: int = 0
    rows: int = 0
    bad_rows: dict[str, Kind] = field(default_factory=dict)
    """A row counts once, under its first problem."""
    faults: list[str] = field(default_factory=list)
    """What no policy can skip: a broken file, table or layout."""
    warnings: list[str] = field(default_factory=list)
    bad_rows_are_expected: bool = False
    dropped: Counter[str] = field(default_factory=Counter)
    """By option, the rows that filters dropped. They are not among `rows`."""
    left_out: int = 0
    """The number of files that were not opened."""
    downsampled: int = 0
    """The rows that `downsample` matches."""
    keep: float | None = None
    """The share of those that it keeps, where it applies."""
    absent: Mapping[str, int] = field(default_factory=dict)
    """By field, the number of files without its column."""
    misses: Sequence[Misses] = ()
    """For each join."""

    @property
    def bad_row_count(self) -> int:
        return sum(kind.count for kind in self.bad_rows.values())

    @property
    def causes(self) -> set[str]:
        return {name.partition(" in ")[0] for name in self.bad_rows}

    @property
    def has_problems(self) -> bool:
        return bool(self.faults or (self.bad_rows and not self.bad_rows_are_expected))

    def expect_unlabelled(self, policy: BadRows) -> None:
        """A row without a label is not damaged, so a config that says how many it skips may have them."""
        is_stated = policy.action == BadRows.SKIP and policy.HasField("max_fraction")
        are_unlabelled = self.causes == {MISSING_LABEL}
        count = self.bad_row_count
        are_few = count < self.rows and Policy(True, policy.max_fraction).tolerates(count, self.rows)
        self.bad_rows_are_expected = is_stated and are_unlabelled and are_few

    def add(self, decoded: Decoded) -> None:
        self.rows += decoded.rows_read
        self.dropped.update(decoded.dropped)
        for row in decoded.bad_rows:
            _count(self.bad_rows, row, decoded.records)

    def add_fault(self, fault: object) -> None:
        if str(fault) not in self.faults:
            self.faults.append(str(fault))

    def __str__(self) -> str:
        files = f" in {counted(self.files, 'file')}" if self.files else ""
        found = [
            counted(count, noun)
            for count, noun in ((self.bad_row_count, "bad row"), (len(self.faults), "error"))
            if count
        ]
        lines = [f"{counted(self.rows, 'row')}{files}, {', '.join(found) or 'no problems'}"]
        if self.bad_rows_are_expected:
            lines[0] += ", skipped as bad_rows allows"
        lines += [f"  dropped by {option}: {counted(count, 'row')}" for option, count in self.dropped.items()]
        lines += [f"  {misses}" for misses in self.misses if misses.keys]
        if self.keep is not None:
            lines.append(
                f"  downsample: it matches {counted(self.downsampled, 'row')}, of which each epoch"
                f" drops about {round(self.downsampled * (1 - self.keep)):,}"
            )
        lines += [f"  error: {fault}" for fault in self.faults[:_SHOWN_FAULTS]]
        if len(self.faults) > _SHOWN_FAULTS:
            lines.append(f"  and {counted(len(self.faults) - _SHOWN_FAULTS, 'more error')}")
        lines += _listed(self.bad_rows)
        if self.left_out:
            lines.append(
                f"  note: left out {counted(self.left_out, 'file')} in partitions that the filters rule out"
            )
        lines += [
            f'  note: "{name}" is absent from {count:,} of {counted(self.files, "file")}'
            for name, count in sorted(self.absent.items())
        ]
        return "\n".join([*lines, *(f"  warning: {warning}" for warning in self.warnings)])


def check_input(
    reader: Reader, progress: Callable[[int], object] = int, observe: Observer | None = None
) -> Report:
    """Decodes every row, whatever the bad-row policy. A broken file is read as far as its first fault."""
    downsampler = reader.plan.downsampler
    report = Report(len(reader.files.files), keep=downsampler.keep if downsampler else None)
    report.misses = [Misses(join, reader.schema.rules) for join in reader.joins]
    for join in reader.schema.joins:
        _ = join.table
    try:
        for decoded in reader.scan(all_shards=True, observe=observe, on_broken_file=report.add_fault):
            report.add(decoded)
            for misses in report.misses:
                misses.add(decoded)
            if downsampler:
                report.downsampled += int(downsampler.matches(decoded.block).sum())
            reader.vocabulary_matches.observe(decoded)
            if observe:
                decoded.observation()
            progress(decoded.rows_read + sum(decoded.dropped.values()))
    except NoRowsError as error:
        report.add_fault(error)
    report.absent = Counter(name for names in reader.lacked.values() for name in names)
    report.left_out = reader.files.left_out
    if not report.faults and report.bad_row_count < report.rows:
        report.faults += reader.unmatched_vocabularies()
    return report


def require_readable(reader: Reader) -> None:
    """Raises the whole report, unless a job would get past all that is in it."""
    report = check_input(reader)
    policy = Policy.of(reader.schema.data)
    stops = any(map(policy.stops_at, report.causes))
    if report.faults or stops or not policy.tolerates(report.bad_row_count, report.rows):
        raise DataError(f"check_mode read {report}")


def _count(kinds: dict[str, Kind], row: BadRow, records: Records) -> None:
    subject = _SUBJECT.match(row.message)
    kind = kinds.setdefault(f"{row.cause} in {subject[0]}" if subject else row.cause, Kind())
    kind.count += 1
    if len(kind.places) < _SHOWN_PLACES and (place := describe(row, records)) not in kind.places:
        kind.places.append(place)


def _listed(kinds: dict[str, Kind]) -> Iterator[str]:
    for name, kind in sorted(kinds.items(), key=lambda item: -item[1].count):
        yield f"  {name}: {counted(kind.count, 'row')}"
        yield from (f"    {place}" for place in kind.places)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"

"""What becomes of bad rows: they stop the job, or are counted, reported and set aside."""

from __future__ import annotations

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from easyinput.decode.source import BadRow, Records
from easyinput.errors import DataError
from easyinput.protos.dataset_pb2 import BadRows, DatasetConfig
from easyinput.reading.decoder import Decoded
from easyinput.reading.quarantine import Quarantine

_log = logging.getLogger("easyinput")

_WARNED_ROWS = 5
_JUDGED_FROM_ROWS = 1000
MISSING_LABEL = "missing label"


@dataclass
class Counts:
    """The rows that one pass has read so far, and the bad ones among them by cause."""

    rows: int = 0
    """Good and bad."""
    skipped: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    """By option, the rows that filters dropped. They are not among `rows`."""

    def __add__(self, other: Counts) -> Counts:
        return Counts(**{name: value + vars(other)[name] for name, value in vars(self).items()})

    def copy(self) -> Counts:
        return Counts(self.rows, self.skipped.copy(), self.dropped.copy())

    def causes(self) -> str:
        return ", ".join(f"{cause}: {count:,}" for cause, count in self.skipped.most_common())

    def drops(self) -> str:
        """A sentence about the filters' work, or "" if they dropped nothing."""
        by_filter = ", ".join(f"{option}: {count:,}" for option, count in self.dropped.items())
        total = self.dropped.total()
        return f"Dropped {total:,} of {self.rows + total:,} rows ({by_filter})." if total else ""


@dataclass(frozen=True)
class Policy:
    """Whether a config skips bad rows, and up to which fraction of all rows."""

    skips: bool
    max_fraction: float
    only_unlabelled: bool = False

    @classmethod
    def of(cls, data: DatasetConfig) -> Policy:
        options = data.bad_rows
        is_capped = options.action == BadRows.SKIP or options.HasField("max_fraction")
        skips = data.ignore_error or options.action == BadRows.SKIP
        only_unlabelled = options.only_unlabelled and not data.ignore_error
        return cls(skips, options.max_fraction if is_capped else 1.0, only_unlabelled)

    @property
    def skips_any_cause(self) -> bool:
        return self.skips and not self.only_unlabelled

    def stops_at(self, cause: str) -> bool:
        return not self.skips or (self.only_unlabelled and cause != MISSING_LABEL)

    def tolerates(self, bad_rows: int, rows: int) -> bool:
        if not self.skips:
            return not bad_rows
        return rows < _JUDGED_FROM_ROWS or bad_rows <= self.max_fraction * rows


@dataclass(frozen=True)
class ShardReport:
    """What one shard's tracker saw. `examples` describes its first bad rows."""

    counts: Counts
    uncounted_rows: int
    examples: Sequence[str]


def describe(row: BadRow, records: Records) -> str:
    return f"{records.place(row.record)}: {row.message} {records.hint(row.record)}".rstrip()


class BadRowTracker:
    """Sees the blocks of one pass over the data in order, so its verdict does not depend on threads.

    `check_first` gets the first block that has records, before its bad rows are judged.
    """

    def __init__(
        self,
        data: DatasetConfig,
        counts: Counts | None = None,
        check_first: Callable[[Decoded], None] | None = None,
    ) -> None:
        self._check_first = check_first
        self._is_counting = True
        self.counts = counts or Counts()
        self._policy = Policy.of(data)
        self._uncounted_rows = 0
        """Those that were lost with a bad row, beyond the one that it counts as."""
        path = data.bad_rows.quarantine_path
        self._quarantine = Quarantine(path) if path else None

    def without_counting(self) -> BadRowTracker:
        """For blocks whose rows another worker counts."""
        tracker = copy.copy(self)
        tracker._is_counting = False
        return tracker

    def add(self, decoded: Decoded) -> None:
        if not self._is_counting:
            self.refuse_if_strict(decoded)
            return
        if self._check_first and decoded.rows_read:
            self._check_first(decoded)
            self._check_first = None
        counts = self.counts
        counts.rows += decoded.rows_read
        counts.dropped.update(decoded.dropped)
        self._report(decoded, decoded.records)
        self._uncounted_rows += sum(row.rows - 1 for row in decoded.bad_rows)
        self._judge(describe(row, decoded.records) for row in decoded.bad_rows)

    def add_shards(self, reports: Sequence[ShardReport]) -> None:
        """Judges a whole job by what its `ShardTracker`s saw, in the order of the shards."""
        examples = [example for report in reports for example in report.examples]
        self._warn(examples[:_WARNED_ROWS])
        self.counts = sum((report.counts for report in reports), self.counts)
        self._uncounted_rows += sum(report.uncounted_rows for report in reports)
        self._judge(iter(examples))

    def refuse_if_strict(self, decoded: Decoded) -> None:
        for row in decoded.bad_rows:
            if self._policy.stops_at(row.cause):
                raise DataError(describe(row, decoded.records))

    def close(self) -> None:
        if skipped := self.counts.skipped.total():
            where = f" They are in {self._quarantine.path}." if self._quarantine else ""
            _log.warning(f"Skipped {skipped:,} of {self.counts.rows:,} rows ({self.counts.causes()}).{where}")

    def _report(self, decoded: Decoded, records: Records) -> None:
        self.refuse_if_strict(decoded)
        shown = decoded.bad_rows[: max(_WARNED_ROWS - self.counts.skipped.total(), 0)]
        self._warn([describe(row, records) for row in shown])
        self.counts.skipped.update(row.cause for row in decoded.bad_rows)
        if self._quarantine and decoded.bad_rows:
            self._quarantine.add(decoded.bad_rows, records)

    def _warn(self, descriptions: Sequence[str]) -> None:
        for description in dict.fromkeys(descriptions):
            _log.warning("Skipping %s", description)

    def _judge(self, examples: Iterator[str]) -> None:
        skipped = self.counts.skipped.total() + self._uncounted_rows
        rows = self.counts.rows + self._uncounted_rows
        if self._policy.skips and not self._policy.tolerates(skipped, rows):
            example = next((f" For example, {each}" for each in examples), "")
            raise DataError(
                f"{skipped:,} of {rows:,} rows are bad ({self.counts.causes()}), which is over"
                f" bad_rows.max_fraction ({self._policy.max_fraction:g})."
                f" Mend the data, or raise the limit.{example}"
            )


class ShardTracker(BadRowTracker):
    """For one shard of a job. It leaves the warnings and `max_fraction` to the tracker of the whole job."""

    def __init__(self, data: DatasetConfig) -> None:
        super().__init__(data)
        self._examples: list[str] = []

    def report(self) -> ShardReport:
        return ShardReport(self.counts, self._uncounted_rows, self._examples)

    def _warn(self, descriptions: Sequence[str]) -> None:
        self._examples += descriptions

    def _judge(self, examples: Iterator[str]) -> None:
        pass

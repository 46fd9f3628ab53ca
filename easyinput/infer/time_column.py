"""A column of times, in a log or in a join's table, and the time from which on events are held out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from easyinput.config.iso_times import seconds_of
from easyinput.config.time_units import DAY
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field
from easyinput.infer import numeric, spellings
from easyinput.infer.answers import Question
from easyinput.infer.column import Draft, number
from easyinput.infer.last_days import DATE_NUMBER
from easyinput.infer.profile import NumericProfile
from easyinput.infer.quoting import as_name, example
from easyinput.infer.survey import Survey

_ROUND_TIMES = (DAY, 3600, 60, 1)


@dataclass(frozen=True)
class TimeSplit:
    """The filters that part the training rows from the later ones."""

    train_filter: str
    eval_filter: str
    share: float
    """About how much of the log is held out."""

    @property
    def about(self) -> str:
        return (
            f"About the last {self.share:.0%} of the events are held out, since a model will meet later ones."
        )


class TimeColumn:
    """A column of times, or of numbers that only give an order."""

    def __init__(self, name: str, survey: Survey, flag: str) -> None:
        """`flag` is what has named the column."""
        self.name = name
        self._survey = survey
        self._profile = survey.profiles[name]
        numbers = self._profile.numbers(survey.table.data.decimal_comma)
        self._is_iso = self._profile.as_times.count > numbers.count
        self._numbers: NumericProfile = self._profile.as_times if self._is_iso else numbers
        self._require_times(flag)
        self.ticks = self._ticks_a_second()
        """None if the numbers are no times since 1970."""

    @property
    def seconds(self) -> float:
        """The length of the period, or 0 if it is not known."""
        return (self._numbers.high - self._numbers.low) / self.ticks if self.ticks else 0

    @property
    def missing(self) -> int:
        return self._profile.rows - self._numbers.count

    def draft(self) -> Draft:
        role = f"time over {self.seconds / DAY:,.0f} days" if self.ticks else "the order of the events"
        draft = Draft(self.name, role, null_values=list(self._numbers.odd.sample), is_key=True)
        if self._is_iso:
            draft.field_options["iso_time"] = "true"
        else:
            is_whole = self._numbers.are_whole and self.name not in self._survey.table.times
            draft.input_type = "INT64" if is_whole else "DOUBLE"
        return draft

    def starts_anew(self, users: int) -> bool:
        """Whether it counts each user's events from one start, and so does not order those of two users."""
        if self.ticks or self._is_date_number:
            return False
        rules = self._survey.table.rules(Field(self.name, "float64"))
        starts = 0
        for records in self._survey.again([self.name]):
            values = FieldReader(CompiledBackend(), records.source, rules).scalar(self.name)
            starts += int((values == self._numbers.low).sum())
        return 2 * starts >= users

    def split(self, percent: float) -> TimeSplit | None:
        """The roundest time that holds out about that share. None if it would leave nothing to train on."""
        times, counts = self._sample()
        later = np.cumsum(counts) / counts.sum()
        exact = times[np.searchsorted(later, percent / 100)]
        cuts = [exact // step * step for step in _ROUND_TIMES] if self.ticks else [exact]
        shares = {cut: counts[times >= cut].sum() / counts.sum() for cut in cuts}
        cut = next((cut for cut, share in shares.items() if share <= 1.5 * percent / 100), cuts[-1])
        if shares[cut] > 0.5 and times[0] > cut:
            cut = times[times > cut].min()
        share = counts[times >= cut].sum() / counts.sum()
        if share == 1:
            return None
        name = as_name(self.name)
        return TimeSplit(f"{name} < {self._spelt(cut)}", f"{name} >= {self._spelt(cut)}", share)

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Some of the times, the latest first, and the rows of each. They are whole seconds if `ticks`."""
        sample = {
            text: count
            for text, count in self._profile.distinct.sample.items()
            if not spellings.is_null(text)
        }
        parse = seconds_of if self._is_iso else lambda text: float(text.replace(",", "."))
        times = np.array([parse(text) for text in sample], float)
        order = np.argsort(-times)
        return (times // self.ticks if self.ticks else times)[order], np.array(list(sample.values()))[order]

    def _spelt(self, time: float) -> str:
        if not self.ticks:
            return number(time, 17)
        text = str(np.datetime64(int(time), "s")).removesuffix(":00").removesuffix("T00:00")
        return f"time('{text}')" + (f" * {self.ticks}" if self.ticks > 1 else "")

    @property
    def _is_date_number(self) -> bool:
        """Whether it is written as 20240301, perhaps with a time of day after that."""
        return self._profile.fraction(lambda text: DATE_NUMBER.fullmatch(text[:10])) > 0.95

    def _ticks_a_second(self) -> int | None:
        if self._is_iso or self.name in self._survey.table.times:
            return 1
        # 2024030112 is also a second of the year 2034.
        if self._is_date_number and self._numbers.low >= 2e9:
            return None
        return numeric.ticks_a_second(self._numbers, True)

    def _require_times(self, flag: str) -> None:
        subject = f"{flag}: the column {example(self.name)}"
        odd = [text for text in self._numbers.odd.sample if not spellings.is_null(text)]
        if self._profile.has_lists:
            raise Question(f"{subject} holds lists. A log has one row for each event.")
        if odd or not self._numbers.odd.is_complete:
            raise Question(
                f"{subject} has {example([*odd, *self._numbers.odd.sample][0])}, which is neither a number"
                " nor a time like 2024-03-01 12:30. Write it so, or else pass it as --null_values."
            )
        if not self._numbers.low < self._numbers.high:
            state = "always the same" if self._numbers.count else "always missing"
            raise Question(f"{subject} is {state}, so it cannot order the events. Is it the right one?")

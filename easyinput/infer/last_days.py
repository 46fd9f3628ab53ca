"""A hold-out by time: the last days of a table that is partitioned by date."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from easyinput.config.iso_times import seconds_of
from easyinput.config.time_units import DAY
from easyinput.infer.quoting import as_name
from easyinput.infer.survey import Survey
from easyinput.reading.files import DataFile

DATE_NUMBER = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])?")
_DAY_NAMES = ("day", "date", "dt", "ds")
_PARTS_OF_A_DATE = (("year", "yyyy", "y"), ("month", "mm", "m"), ("day", "dd", "d"))


@dataclass(frozen=True)
class LastDays:
    """The filters that part the training rows from the later ones."""

    keys: Sequence[str]
    are_iso: bool
    train_filter: str
    eval_filter: str
    rows: int
    """The number of rows that are held out."""
    first: int
    """The table's first day. If the keys are ISO dates, it is counted from 1970."""

    @property
    def about(self) -> str:
        return f"The last days, with {self.rows:,} rows, are held out for evaluation."


@dataclass(frozen=True)
class _Calendar:
    """One way in which partition keys give a date."""

    keys: Sequence[str]
    day_of: Callable[[Sequence[str]], int | None]
    """From the keys' values, a number that grows with the date. None if they are no date."""
    expression: str
    are_iso: bool = False

    def spelt(self, day: int) -> str:
        return f"time('{date_of(day)}')" if self.are_iso else str(day)


def date_of(day: int) -> datetime.date:
    return datetime.date(1970, 1, 1) + datetime.timedelta(day)


def last_days(
    survey: Survey, files: Sequence[DataFile], keys: Sequence[str], percent: float
) -> LastDays | None:
    """The fewest last days that have that share of the rows. None unless the files span two dates."""
    for calendar in _calendars([key for key in keys if "`" not in key]):
        if not all(_fits(survey, key, calendar) for key in calendar.keys):
            continue
        days = _files_by_day(files, calendar)
        first_held_out = None
        held_out = 0
        for day in sorted(days, reverse=True)[:-1]:
            rows = sum(records.rows for records in survey.again([], days[day]))
            if held_out + rows == survey.rows or (held_out and held_out + rows > survey.rows / 2):
                break
            first_held_out = day
            held_out += rows
            if 100 * held_out >= percent * survey.rows:
                break
        if held_out and first_held_out is not None:
            sides = (f"{calendar.expression} {sign} {calendar.spelt(first_held_out)}" for sign in ("<", ">="))
            return LastDays(calendar.keys, calendar.are_iso, next(sides), next(sides), held_out, min(days))
    return None


def _fits(survey: Survey, key: str, calendar: _Calendar) -> bool:
    """The files may have a column of that name too, which is then the one that a filter reads."""
    profile = survey.profiles[key]
    if key in survey.table.times:
        return calendar.are_iso
    return (profile.as_times if calendar.are_iso else profile.with_point).whole == profile.filled


def _files_by_day(files: Sequence[DataFile], calendar: _Calendar) -> Mapping[int, list[DataFile]]:
    """Nothing if some partition is no date. Files without a date are left to training."""
    days: dict[int, list[DataFile]] = {}
    for file in files:
        values = [file.partition.get(key, b"").decode(errors="replace") for key in calendar.keys]
        if all(values):
            if (day := calendar.day_of(values)) is None:
                return {}
            days.setdefault(day, []).append(file)
    return days


def _calendars(keys: Sequence[str]) -> Iterator[_Calendar]:
    """The surest first."""
    for key in keys:
        yield _Calendar([key], _iso_day, as_name(key), are_iso=True)
    for key in keys:
        yield _Calendar([key], _date_number, as_name(key))
    year, month, day = (
        next((key for key in keys if key.lower() in names), None) for names in _PARTS_OF_A_DATE
    )
    if year and month and day:
        yield _Calendar([year, month, day], _joined_number, f"{year} * 10000 + {month} * 100 + {day}")
    elif year and month:
        yield _Calendar([year, month], _joined_number, f"{year} * 100 + {month}")
    elif month and day:
        yield _Calendar([month, day], _joined_number, f"{month} * 100 + {day}")
    else:
        yield from (_Calendar([key], _joined_number, key) for key in keys if key.lower() in _DAY_NAMES)


def _iso_day(values: Sequence[str]) -> int | None:
    seconds = seconds_of(values[0])
    return None if seconds is None else seconds // DAY


def _date_number(values: Sequence[str]) -> int | None:
    return int(values[0]) if DATE_NUMBER.fullmatch(values[0]) else None


def _joined_number(values: Sequence[str]) -> int | None:
    if not all(re.fullmatch(r"[0-9]{1,12}", value) for value in values):
        return None
    return sum(int(value) * 100**place for place, value in enumerate(reversed(values)))

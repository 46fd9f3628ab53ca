"""The time of an event, and its order among events of one time."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from easyinput.columns import Array, Column, Text
from easyinput.config.time_units import NANOSECONDS, TICKS_A_SECOND, unit_name
from easyinput.decode.backend import FLOAT_LIMITS
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.formulas import Evaluator
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.source import Raw
from easyinput.decode.times import read_times
from easyinput.errors import ConfigError
from easyinput.protos.event_log_pb2 import EventLog

# From 1973 to 2286. No number is such a date in two units.
_FIRST_SECOND = 10**8
_LAST_SECOND = 10**10
_INT64 = np.iinfo(np.int64)


@dataclass(frozen=True)
class Clock:
    """How the log's times are read. They stay in their own unit, so that integers compare exactly."""

    column: str
    dtype: str
    per_second: int
    delay: float
    is_iso: bool = False
    has_dates: bool = False
    """Whether the times are ISO text or timestamps, which count as nanoseconds."""
    is_unit_found: bool = False
    """Whether the unit comes from the size of the first times, which the others must then share."""

    @classmethod
    def of(cls, log: EventLog, column: str, declared: str, cells: Text, are_timestamps: bool) -> Clock:
        """`cells` are the first times of the log, and `declared` is their field's type."""
        ops = CompiledBackend()
        is_iso = are_iso(declared, cells)
        if is_iso or are_timestamps:
            if log.time_unit != EventLog.SECONDS:
                message = f'time_unit is for numbers, and "{log.time}" holds dates. Remove it.'
                raise ConfigError(message, ("event_log", "time_unit"))
            return cls(column, "int64", NANOSECONDS, log.delay_seconds, is_iso, has_dates=True)
        dtype = "float64" if declared in (*FLOAT_LIMITS, "string") else "int64"
        clock = cls(column, dtype, TICKS_A_SECOND[log.time_unit], log.delay_seconds)
        parsed = ops.parse(cells, "float64", 0)
        numbers = parsed.values[~(parsed.bad | parsed.missing)]
        if log.HasField("time_unit") or not len(numbers):
            return clock
        _refuse_digits_of_dates(log, numbers)
        middle = np.median(numbers)
        found = [each for each in TICKS_A_SECOND.values() if _is_date(middle, each)]
        return replace(clock, per_second=found[0], is_unit_found=True) if found else clock

    @property
    def unit(self) -> str:
        return unit_name(self.per_second).lower()

    def earlier(self, times: np.ndarray, *seconds: float) -> np.ndarray:
        """The times less each of the spans. Among integers, the least one that is not below that."""
        if self.dtype == "float64":
            return functools.reduce(np.subtract, [span * self.per_second for span in seconds], times)
        # By way of the text, since 0.3 as a float is a little less than 300 milliseconds.
        ticks = min(int(sum(Fraction(repr(span)) for span in seconds) * self.per_second), _INT64.max)
        return np.maximum(times, _INT64.min + ticks) - ticks

    def read(self, reader: FieldReader, name: str) -> Raw:
        field = reader.rules.fields[name]
        # A float32 would round today's seconds to two minutes.
        declared = "string" if field.dtype == "string" else self.dtype
        field = replace(field, dtype=declared, default=None, is_time=False, keeps_fraction=False)
        reader = FieldReader(reader.ops, reader.source, reader.rules.with_field(field))
        if self.has_dates:
            return Raw(Column(required_nanoseconds(reader, name, "time", self.is_iso)))
        times = required_values(reader, name, self.dtype, "time")
        if self.is_unit_found:
            others = [_is_date(times, each) for each in TICKS_A_SECOND.values() if each != self.per_second]
            problem = Problem("time in another unit", field_subjects([name]), self._other_unit)
            reader.ops.reject(np.logical_or.reduce(others), problem, lambda: times)
        return Raw(Column(times))

    def _other_unit(self, value: str) -> str:
        return (
            f"{value} is no time in {self.unit}, as the log's first times are."
            " Write all in one unit, or set event_log.time_unit if they are."
        )


def are_iso(declared: str, cells: Text) -> bool:
    """Whether a field holds dates as text, given its first cells."""
    dates = CompiledBackend().parse_time(cells)
    return declared == "string" and not (dates.bad | dates.missing).all()


def order_dtype(declared: str, cells: Text) -> str:
    """The type in which `order_by` is compared, given its first cells. As text, 10 would come before 9."""
    if declared != "string":
        return declared
    ops = CompiledBackend()
    return next(
        (dtype for dtype in ("int64", "float64") if not ops.parse(cells, dtype, 0).bad.any()), declared
    )


def required_values(reader: FieldReader, name: str, dtype: str, role: str) -> Array:
    """One value for each row. A row that lacks it has no place in the log's order, and is rejected."""
    ops = reader.ops
    _reject_missing_inputs(reader, name, role)
    values, gaps = reader.scalars_and_gaps([name], dtype)
    ops.reject(ops.is_empty(values) if gaps is None else gaps, _missing(role, name), lambda: values)
    return ops.reshape(values, [-1])


def required_nanoseconds(reader: FieldReader, name: str, role: str, is_iso: bool) -> np.ndarray:
    """As `required_values`, for ISO text or timestamps."""
    field = replace(reader.rules.fields[name], is_time=is_iso)
    reader = FieldReader(reader.ops, reader.source, reader.rules.with_field(field))
    _reject_missing_inputs(reader, name, role)
    seconds, nanoseconds, gaps = read_times(reader, name)
    reader.ops.reject(gaps, _missing(role, name), lambda: seconds)
    problem = Problem("date out of range", field_subjects([name]), _out_of_range)
    reader.ops.reject(abs(seconds) >= _INT64.max // NANOSECONDS, problem, lambda: seconds)
    return seconds * NANOSECONDS + nanoseconds


def _out_of_range(_: str) -> str:
    return (
        "the date is not between 1678 and 2262. Correct it, or skip such rows with bad_rows { action: SKIP }."
    )


def _reject_missing_inputs(reader: FieldReader, name: str, role: str) -> None:
    if name in reader.rules.derived:
        Evaluator(reader, if_missing=functools.partial(_missing, role)).derived([name])


def _missing(role: str, name: str) -> Problem:
    fix = "Fill it in, or leave such rows out with bad_rows { action: SKIP }."
    return Problem(f"missing {role}", field_subjects([name]), lambda _: f"the event has no {role}. {fix}")


def _is_date(times: Array, per_second: int) -> Array:
    return (times >= float(_FIRST_SECOND * per_second)) & (times < float(_LAST_SECOND * per_second))


def _refuse_digits_of_dates(log: EventLog, numbers: np.ndarray) -> None:
    """20240301 sorts as a time does, but the difference of two such numbers is no span of time."""
    if not (log.delay_seconds or log.gaps or any(count.window_seconds for count in log.counts)):
        return
    for digits_of_time in (0, 6):
        dates = numbers // 10**digits_of_time
        limits = ((dates // 10_000, 1990, 2099), (dates // 100 % 100, 1, 12), (dates % 100, 1, 31))
        if all(((least <= part) & (part <= most)).all() for part, least, most in limits):
            raise ConfigError(
                f'"{log.time}" holds the digits of dates, such as {numbers[0]:.0f}, and no seconds.'
                " Write them as 2024-03-01 or 2024-03-01T12:30:00, or set time_unit if they do count time.",
                ("event_log", "time"),
            )

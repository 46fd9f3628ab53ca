"""ISO 8601 dates and times as seconds since 1970."""

from __future__ import annotations

from typing import Any

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import byte_at
from easyinput.kernels.numbers import BAD, GOOD, MISSING
from easyinput.kernels.spans import bounds, stripped

_ZERO, _PLUS, _COMMA, _MINUS, _DOT, _SLASH, _COLON, _SPACE, _T, _Z, _U, _C = b"0+,-./: TZUC"
_LOWER_E, _UPPER_E = b"eE"
# Far outside the range of any part, so that the one check of ranges refuses it.
_NO_NUMBER = 10**6


def calendar_seconds(year: Any, month: Any, day: Any, hour: Any, minute: Any, second: Any) -> tuple[Any, Any]:
    """Whether there is such a time, and its seconds. For integers and for tensors alike."""
    # Counted from March, so that a leap day comes last.
    since_march = (month + 9) % 12
    years = year + (month + 9) // 12 - 1
    start = 365 * years + years // 4 - years // 100 + years // 400
    next_start = 365 * (years + 1) + (years + 1) // 4 - (years + 1) // 100 + (years + 1) // 400
    days = start + (153 * since_march + 2) // 5 + day - 1
    is_day = (day > 0) & (days < start + (153 * since_march + 155) // 5) & (days < next_start)
    is_time = (
        (year > 0)
        & (year < 10_000)
        & (month > 0)
        & (month < 13)
        & (hour < 24)
        & (minute < 60)
        & (second < 60)
    )
    return is_day & is_time, (((days - 719_468) * 24 + hour) * 60 + minute) * 60 + second


_calendar_seconds = helper(calendar_seconds)


@helper
def _byte(data: Any, at: int, stop: int) -> int:
    return byte_at(data, at) if at < stop else -1


@helper
def _two_digits(data: Any, at: int, stop: int) -> int:
    tens = _byte(data, at, stop) - _ZERO
    units = _byte(data, at + 1, stop) - _ZERO
    return 10 * tens + units if 0 <= tens <= 9 and 0 <= units <= 9 else _NO_NUMBER


@helper
def _seconds_part(data: Any, at: int, stop: int) -> tuple[int, int]:
    """The whole seconds after the minutes, and where their fraction ends."""
    if _byte(data, at, stop) != _COLON:
        return 0, at
    end = at + 3
    if _byte(data, end, stop) in (_DOT, _COMMA) and 0 <= _byte(data, end + 1, stop) - _ZERO <= 9:
        end += 2
        while 0 <= _byte(data, end, stop) - _ZERO <= 9:
            end += 1
    return _two_digits(data, at + 1, stop), end


@helper
def _zone(data: Any, at: int, stop: int) -> tuple[bool, int]:
    """Whether the rest is a zone or nothing, and its seconds ahead of UTC."""
    at += _byte(data, at, stop) == _SPACE
    first = _byte(data, at, stop)
    size = stop - at
    if first not in (_PLUS, _MINUS):
        is_utc = size == 3 and first == _U and byte_at(data, at + 1) == _T and byte_at(data, at + 2) == _C
        return size == 0 or (size == 1 and first == _Z) or is_utc, 0
    hours = _two_digits(data, at + 1, stop)
    minutes = _two_digits(data, stop - 2, stop) if size > 3 else 0
    is_whole = size in (3, 5) or (size == 6 and byte_at(data, at + 3) == _COLON)
    return is_whole and hours < 24 and minutes < 60, (hours * 60 + minutes) * (60 if first == _PLUS else -60)


@helper
def _time(data: Any, start: int, stop: int) -> tuple[bool, int]:
    year = 100 * _two_digits(data, start, stop) + _two_digits(data, start + 2, stop)
    month = _two_digits(data, start + 5, stop)
    day = _two_digits(data, start + 8, stop)
    is_read = _byte(data, start + 4, stop) in (_MINUS, _SLASH) and _byte(data, start + 7, stop) in (
        _MINUS,
        _SLASH,
    )
    hour = minute = second = ahead = 0
    if stop > start + 10:
        hour = _two_digits(data, start + 11, stop)
        minute = _two_digits(data, start + 14, stop)
        second, end = _seconds_part(data, start + 16, stop)
        is_zone, ahead = _zone(data, end, stop)
        is_read &= (
            is_zone and byte_at(data, start + 10) in (_T, _SPACE) and _byte(data, start + 13, stop) == _COLON
        )
    exists, seconds = _calendar_seconds(year, month, day, hour, minute, second)
    return is_read and exists, seconds - ahead


@kernel
def parse_times(data: Any, spans: Any, out: Any, states: Any) -> None:
    for at in range(len(spans)):
        start, stop = bounds(spans[at])
        start, stop = stripped(data, start, stop)
        is_read, seconds = _time(data, start, stop)
        out[at], states[at] = (seconds, GOOD) if is_read else (0, MISSING if start == stop else BAD)


@kernel
def read_nanoseconds(data: Any, spans: Any, out: Any) -> None:
    for row in range(len(spans)):
        at, stop = bounds(spans[row])
        while at < stop and byte_at(data, at) not in (_DOT, _COMMA):
            at += 1
        at += 1
        place = 10**9
        total = 0
        while 0 <= _byte(data, at, stop) - _ZERO <= 9:
            place //= 10
            total += place * (_byte(data, at, stop) - _ZERO)
            at += 1
        out[row] = 0 if _byte(data, at, stop) in (_LOWER_E, _UPPER_E) else total

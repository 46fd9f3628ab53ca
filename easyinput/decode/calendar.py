"""The parts of a time in UTC, from int64 seconds since 1970. For NumPy arrays and tensors alike."""

from __future__ import annotations

from easyinput.columns import Array
from easyinput.config.time_units import DAY

# A zone's offset may take the first and the last day of the years 1 to 9999 a day further.
FIRST_SECOND = -62_135_596_800 - DAY
LAST_SECOND = 253_402_300_799 + DAY
LARGEST_PART = 31

_THURSDAY = 3
_DAYS_FROM_MARCH_OF_YEAR_0 = 719_468
_DAYS_IN_400_YEARS = 146_097
_DAYS_IN_4_YEARS = 1461


def part_of(part: str, seconds: Array) -> Array:
    """The "hour", the "weekday" from 0 on Monday, or the "day" or "month" from 1."""
    if part == "hour":
        return _remainder(seconds // 3600, 24)
    days = seconds // DAY
    if part == "weekday":
        return _remainder(days + _THURSDAY, 7)
    # Years are counted from March, so that a leap day comes last.
    day_of_century = _remainder(4 * (days + _DAYS_FROM_MARCH_OF_YEAR_0) + 3, _DAYS_IN_400_YEARS) // 4
    day_of_year = _remainder(4 * day_of_century + 3, _DAYS_IN_4_YEARS) // 4
    since_march = (5 * day_of_year + 2) // 153
    if part == "month":
        return _remainder(since_march + 2, 12) + 1
    return day_of_year - (153 * since_march + 2) // 5 + 1


def _remainder(numbers: Array, divisor: int) -> Array:
    # NumPy divides by a constant several times as fast as it takes a remainder.
    return numbers - numbers // divisor * divisor

"""Columns of numbers and of times, scaled so that a model can learn from them."""

from __future__ import annotations

import math
import re
from decimal import Decimal

import numpy as np

from easyinput.config.time_units import DAY, TICKS_A_SECOND
from easyinput.infer import spellings
from easyinput.infer.column import BAD_CELL, Draft, OptionTexts, left_out, number
from easyinput.infer.profile import ColumnProfile, NumericProfile
from easyinput.infer.quoting import as_argument

RAW = {"feature_type": "RawFeature"}
LOG = {"normalizer_fn": '"signed_log1p"'}
_EXACT_IN_FLOAT32 = 2**24
_LARGEST_FLOAT32 = 3e38
_MOST_ODD_FRACTION = 0.02
_TIMES_TO_BE_A_MARK = 5
# Texts that stand for no value: a short word such as "n.d." or "refused", signs, or a date of zeros.
_MARK = re.compile(r"[^@\d]{1,8}|\W+|00[-0:/. T]+")
# Seconds since 1970: from 1973 for a column named like a time, else from 1990; up to 2040.
_NAMED_EPOCH = 1e8
_UNNAMED_EPOCH = 6.3e8
_LAST_EPOCH = 2.2e9


def odd_as_nulls(numbers: NumericProfile, rows: int) -> list[str] | None:
    """The values that are no numbers, if they can pass for missing: known marks, or a few strays."""
    odd = numbers.odd.sample
    strays = sum(count for text, count in odd.items() if not spellings.is_null(text))
    is_one_word = len(odd) == 1 and strays < numbers.count and not any(map(str.isdigit, "".join(odd)))
    is_few = strays <= max(_MOST_ODD_FRACTION * rows, 1) or is_one_word
    return list(odd) if numbers.odd.is_complete and is_few and numbers.count else None


def amount_draft(name: str, profile: ColumnProfile, numbers: NumericProfile, reason: str = "") -> Draft:
    """The draft of a column whose numbers are quantities, not ids. `reason` goes into its comment."""
    nulls = odd_as_nulls(numbers, profile.rows)
    if nulls is None:
        return left_out(
            name,
            "it has amounts that are not plain numbers",
            f"{BAD_CELL} is no number. Write them without units or grouping,"
            f" or pass --ids {as_argument(name)}.",
            next(iter(numbers.odd.sample), ""),
        )
    strays = [text for text in nulls if not spellings.is_null(text)]
    others = [text for text in strays if not _is_mark(text, numbers.odd.sample[text])]
    if others:
        return left_out(
            name,
            "it has other text among its numbers",
            f"{BAD_CELL} is no number. Correct it, or pass it as --null_values.",
            others[0],
        )
    options = scaling(numbers)
    role = f"amount{reason}"
    if numbers.low < numbers.high:
        low, high = round_range(numbers)
        role += f", {number(low, 6)} to {number(high, 6)}"
    draft = Draft(name, role, _float_type(numbers), features={"": RAW | options}, null_values=nulls)
    is_far_from_zero = numbers.largest_size > 2 * (numbers.high - numbers.low)
    # Far outside the range, a 0 for a missing value would swamp the other inputs.
    if "min_val" in options and (numbers.count < profile.rows or is_far_from_zero):
        draft.field_options["default_val"] = f'"{number(numbers.mean)}"'
    if strays:
        draft.bad_cell = strays[0]
        draft.warning = (
            f"{BAD_CELL} is no number, and counts as missing, like all in the field's null_values."
            f" If these are ids, pass --ids {as_argument(name)}."
        )
    return draft


def scaling(numbers: NumericProfile) -> OptionTexts:
    """The options that scale a column: a logarithm if it has a long tail, and else its range."""
    low = numbers.low
    high = numbers.high
    largest = numbers.largest_size
    if low == high or max(10 * numbers.usual_size, 10) < largest < _LARGEST_FLOAT32:
        return LOG
    if largest <= 1 and high - low > 0.1:
        return {}
    low, high = round_range(numbers)
    return {"min_val": number(low, 15), "max_val": number(high, 15)}


def round_range(numbers: NumericProfile) -> tuple[float, float]:
    """The range, widened to three digits of its width, since its exact ends are the values of two cells."""
    low = Decimal(str(numbers.low))
    high = Decimal(str(numbers.high))
    step = Decimal(10) ** ((high - low).adjusted() - 2)
    return float(math.floor(low / step) * step), float(math.ceil(high / step) * step)


def _is_mark(text: str, times: int) -> bool:
    """Whether a text among numbers may go into `null_values`.

    One with digits, such as "<0.1" or "12 kg", has a value. A long, rare one may be private data, misplaced.
    """
    is_common_word = times >= _TIMES_TO_BE_A_MARK and not any(map(str.isdigit, text))
    return is_common_word or _MARK.fullmatch(text) is not None


def ticks_a_second(numbers: NumericProfile, is_named: bool) -> int | None:
    """The unit, as 1, 10**3, 10**6 or 10**9, in which the numbers could be times since 1970, or None."""
    first = _NAMED_EPOCH if is_named else _UNNAMED_EPOCH
    units = TICKS_A_SECOND.values()
    return next(
        (unit for unit in units if first * unit < numbers.low < numbers.high < _LAST_EPOCH * unit), None
    )


def time_draft(name: str, profile: ColumnProfile, numbers: NumericProfile, unit: int) -> Draft:
    """The draft of a time: its trend, and the time of day and of week as points on a circle."""
    draft = amount_draft(name, profile, numbers)
    if not draft.features:
        return draft
    if "min_val" in draft.features[""]:
        # The trend runs from 0 to 1 over just the period that the data covers.
        draft.features[""] |= {"min_val": number(numbers.low, 15), "max_val": number(numbers.high, 15)}
    days = (numbers.high - numbers.low) / (DAY * unit)
    has_hours = profile.fraction(lambda text: _has_hours(text, unit))
    cycles = {"day": DAY} if has_hours and days > 1 else {}
    if days > 7:
        cycles["week"] = 7 * DAY
    for cycle, seconds in cycles.items():
        # Measure the angle from the middle of the data, to keep it small: it is rounded to float32.
        start = numbers.mean - numbers.mean % (seconds * unit)
        radians = {"min_val": number(start, 15), "max_val": number(start + seconds * unit / math.tau, 15)}
        for function in ("sin", "cos"):
            draft.features[f"_{cycle}_{function}"] = (
                RAW | radians | {"normalizer_fn": f'"tf.math.{function}"'}
            )
    draft.role = f"time over {days:,.0f} days"
    if cycles:
        draft.role += f", with the time of {' and '.join(cycles)}"
    draft.input_type = "DOUBLE"
    return draft


def iso_time_draft(name: str, profile: ColumnProfile) -> Draft:
    draft = time_draft(name, profile, profile.as_times, 1)
    draft.input_type = "STRING"
    draft.field_options["iso_time"] = "true"
    if "default_val" in draft.field_options:
        draft.field_options["default_val"] = f'"{np.datetime64(round(profile.as_times.mean), "s")}"'
    return draft


def _has_hours(text: str, unit: int) -> bool:
    if spellings.is_number(text):
        return bool(float(text.replace(",", ".")) % (DAY * unit))
    return re.match(r".{10}[T ](?!00:00)", text) is not None


def _float_type(numbers: NumericProfile) -> str:
    is_narrow = numbers.largest_size > 10_000 * (numbers.high - numbers.low)
    return "DOUBLE" if numbers.largest_size > _EXACT_IN_FLOAT32 or is_narrow else "FLOAT"

"""Columns of ids, and the size of their tables."""

from __future__ import annotations

import re
from collections import defaultdict
from decimal import Decimal

import numpy as np

from easyinput.infer import spellings
from easyinput.infer.column import Draft, OptionTexts, left_out
from easyinput.infer.profile import ColumnProfile, NumericProfile

_FEWEST_BUCKETS = 1000
_MOST_BUCKETS = 2_000_000
# About one id in ten then shares its bucket.
_BUCKETS_PER_ID = 10
_LARGEST_VOCABULARY = 50_000
MOST_SMALL_CODES = 32
_USUAL_PRECISION = 6
_FULL_PRECISION = 17
# How NumPy and R write a number. A code such as 12E3 has no sign before its exponent.
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?e[+-][0-9]{2}")
_CODE_WITH_E = re.compile(r"[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+")


def id_draft(
    name: str, profile: ColumnProfile, numbers: NumericProfile, is_typed: bool, reason: str = ""
) -> Draft:
    """`is_typed` says that the files have types, so that digits are text by the writer's choice."""
    if are_rounded(profile):
        return rounded_draft(name)
    draft = hashed(name, f"id{reason}, {how_many(profile)}", profile, {})
    if not (is_typed and profile.is_text) and _are_integers(profile, numbers):
        draft.input_type = "INT64"
        if -(2**53) < numbers.low <= 0 <= numbers.high:
            # Without a default, a missing id would be the id 0.
            draft.field_options["default_val"] = f'"{int(numbers.low) - 1}"'
    elif not profile.is_text and not numbers.are_whole:
        draft.input_type = "FLOAT" if profile.float_type == np.float32 else "DOUBLE"
        draft.features[""]["precision"] = str(_precision(profile))
    return draft


def _are_integers(profile: ColumnProfile, numbers: NumericProfile) -> bool:
    """Whether to read the ids as integers, so that 8.0 is the id 8. No two ids may then become one."""
    if not numbers.count or not numbers.are_whole or numbers.odd_count:
        return False
    if not profile.is_text:
        return True
    # Later files may have ids that are a little longer, and past an integer's range.
    if numbers.largest_size >= 2**53:
        return False
    respelt = numbers.respelt.sample
    decimals = {re.sub(r"^-?(0|[1-9][0-9]*)(?=[.,]0+$)", "", text) for text in respelt}
    has_fixed_decimals = not numbers.plain and len(decimals) == 1
    return has_fixed_decimals or all(map(_SCIENTIFIC.fullmatch, respelt))


def _precision(profile: ColumnProfile) -> int:
    """The decimals that keep stored fractions apart."""
    sample = profile.distinct.sample
    texts = {f"{float(text):.{_USUAL_PRECISION}f}" for text in sample}
    return _USUAL_PRECISION if profile.distinct.is_complete and len(texts) == len(sample) else _FULL_PRECISION


def are_rounded(profile: ColumnProfile) -> bool:
    """Whether whole numbers are stored as floats that are too narrow for all their digits."""
    if profile.float_type is None:
        return False
    return profile.with_point.largest_size >= 2 ** (np.finfo(profile.float_type).nmant + 1)


def rounded_draft(name: str) -> Draft:
    return left_out(
        name,
        "its ids are stored as floats, which have lost their last digits",
        "Write them as integers or as text.",
    )


def are_spelt_like_codes(profile: ColumnProfile, numbers: NumericProfile, is_named_id: bool) -> bool:
    """Whether the way in which numbers are written tells them apart: 12E3 and 12000, or 1.1 and 1.10."""
    respelt = numbers.respelt.sample
    if not profile.is_text or not respelt:
        return False
    if not any("." in text or "," in text for text in respelt):
        has_plus = numbers.low >= 0 and any(text.startswith("+") for text in respelt)
        return has_plus or any(map(_CODE_WITH_E.fullmatch, respelt))
    texts = [text.replace(",", ".") for text in profile.distinct.sample if spellings.is_number(text)]
    # The second part of a version has no leading zero, while one in ten amounts with two decimals has.
    are_versions = all(re.fullmatch(r"[0-9]+(\.(0|[1-9][0-9]*))?", text) for text in texts)
    if not profile.distinct.is_complete and are_versions:
        return any(re.search(r"\.[0-9]+0$", text) for text in texts)
    return (are_versions or is_named_id or len(texts) <= MOST_SMALL_CODES) and _has_two_spellings(texts)


def _has_two_spellings(texts: list[str]) -> bool:
    """Whether some number is written in two ways, other than as 8 and 8.0, or as 0.0 and -0.0."""
    spelt = defaultdict(set)
    for text in texts:
        spelt[Decimal(text)].add(text.removesuffix(".0"))
    return any(len(ways) > 1 for value, ways in spelt.items() if value)


def hashed(name: str, role: str, profile: ColumnProfile, options: OptionTexts) -> Draft:
    """A draft with one hashed feature, whose table is sized for the profile's distinct values."""
    wanted = max(_BUCKETS_PER_ID * profile.distinct.count, _FEWEST_BUCKETS)
    step = 10 ** (len(str(wanted)) - 1)
    size = min(-(-wanted // step) * step, _MOST_BUCKETS)
    fit = "vocabulary" if profile.distinct.count <= _LARGEST_VOCABULARY else ""
    return Draft(
        name,
        role,
        features={"": options | {"hash_bucket_size": str(size)}},
        ids=profile.distinct.count,
        fit=fit,
    )


def how_many(profile: ColumnProfile) -> str:
    count = profile.distinct.count
    if profile.distinct.is_complete:
        return "1 value" if count == 1 else f"{count:,} values"
    return f"about {round(count, 2 - len(str(count))):,} values"


def seldom_repeats(profile: ColumnProfile) -> bool:
    counts = profile.distinct.sample.values()
    return len(counts) >= 0.9 * sum(counts)


def never_repeats(profile: ColumnProfile) -> bool:
    counts = profile.distinct.sample.values()
    return len(counts) >= 0.99 * sum(counts)

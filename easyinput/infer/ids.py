"""Columns of ids, and the size of their tables."""

from __future__ import annotations

from easyinput.infer.column import Draft, OptionTexts
from easyinput.infer.profile import ColumnProfile, NumericProfile

_FEWEST_BUCKETS = 1000
_MOST_BUCKETS = 2_000_000
# About one id in ten then shares its bucket.
_BUCKETS_PER_ID = 10
_LARGEST_VOCABULARY = 50_000


def id_draft(name: str, profile: ColumnProfile, numbers: NumericProfile, reason: str = "") -> Draft:
    draft = hashed(name, f"id{reason}, {how_many(profile)}", profile, {})
    # As an integer, 8.0 is the id 8, which matters where a tool wrote some rows as floats.
    if numbers.count and numbers.are_whole and not numbers.odd_count and not profile.zero_led:
        draft.input_type = "INT64"
        if numbers.count < profile.rows and -(2**53) < numbers.low <= 0 <= numbers.high:
            draft.field_options["default_val"] = f'"{int(numbers.low) - 1}"'
    elif not profile.is_text and not numbers.are_whole and numbers.largest_size < 2**53:
        draft.input_type = "DOUBLE"
        draft.features[""]["precision"] = "6"
    return draft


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


def never_repeats(profile: ColumnProfile) -> bool:
    counts = profile.distinct.sample.values()
    return len(counts) >= 0.99 * sum(counts)

"""Columns with several values in a cell: tags, weighted tags, histories and vectors."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import Raw
from easyinput.infer import ids, numeric, spellings
from easyinput.infer.column import BAD_CELL, Draft, OptionTexts, left_out
from easyinput.infer.profile import ColumnProfile
from easyinput.infer.quoting import as_argument, quoted
from easyinput.kernels.numbers import NULL_WORDS

_SEPARATORS = ("\x02", "|", ";", ",", " ")
_KV_SEPARATORS = (":", "=", "\x03")
_FEWEST_PHRASES = 100
_MEAN = {"combiner": '"mean"'}


class ListProfile:
    """The separators of a column of lists, with profiles of its items and of their keys and weights."""

    def __init__(self, separator: str, kv_separator: str) -> None:
        self.separator = separator
        self.kv_separator = kv_separator
        self.whole = ColumnProfile(of_items=True)
        self.keys = ColumnProfile(of_items=True)
        self.weights = ColumnProfile(of_items=True)

    @classmethod
    def within(cls, profile: ColumnProfile) -> ListProfile | None:
        """An empty one for a column whose sampled cells look like lists, or else None. `add` fills it."""
        cells = list(profile.distinct.sample)
        separator = "" if profile.has_lists else next((s for s in _SEPARATORS if _divides(profile, s)), None)
        if separator is None:
            return None
        items = _items(cells, separator) if separator else cells
        weighted = (mark for mark in _KV_SEPARATORS if 2 * sum(_is_pair(i, mark) for i in items) > len(items))
        return cls(separator, next(weighted, "") if profile.longest[1] < 2 else "")

    def add(self, raw: Raw) -> None:
        ops = CompiledBackend()
        column = raw.column
        if self.separator and isinstance(column.values, Text):
            cells = ops.zeroed(column.values, ops.parse(column.values, "int64", NULL_WORDS).missing)
            # Empty items are kept, since they hold a place in a vector.
            raw = Raw(ops.split(cells, self.separator, keep_empty=True))
        self.whole.add(raw)
        if self.kv_separator and isinstance(raw.column.values, Text):
            keys, weights = ops.cut_at_last(raw.column.values, self.kv_separator)
            self.keys.add(Raw(raw.column.with_values(keys)))
            self.weights.add(Raw(raw.column.with_values(weights)))


def list_draft(name: str, items: ListProfile, decimal_comma: bool, wanted: str | None) -> Draft:
    """`wanted` is "id" or "amount" if the user has said which the items are."""
    profile = items.whole
    numbers = items.whole.numbers(decimal_comma)
    options = {"separator": quoted(items.separator)} if items.separator not in ("", "|") else {}
    # Stored fractions have no text to hash.
    are_stored_fractions = not profile.is_text and not numbers.are_whole
    if not (wanted == "amount" or are_stored_fractions or (not wanted and _are_amounts(name, profile))):
        return _ids_draft(name, items, options, decimal_comma)
    if numbers.odd_count or not numbers.count:
        fix = f"Correct that, or pass --ids {as_argument(name)}."
        if not numbers.odd.sample:
            return left_out(name, "a list that should hold numbers and has none", fix)
        odd = next(iter(numbers.odd.sample))
        return left_out(name, "a list that should hold numbers", f"{BAD_CELL} is no number. {fix}", odd)
    return _numbers_draft(name, profile, options | numeric.scaling(numbers))


def _are_amounts(name: str, profile: ColumnProfile) -> bool:
    numbers = max(profile.with_point, profile.with_comma, key=lambda numbers: numbers.count)
    if numbers.count <= 10 * numbers.odd_count or numbers.largest_size > 2**53:
        return False
    is_mask = len(profile.lengths) == 1 and numbers.high <= 1
    return not numbers.are_whole or is_mask or not spellings.VECTOR_WORDS.isdisjoint(spellings.words_of(name))


def _ids_draft(name: str, items: ListProfile, options: OptionTexts, decimal_comma: bool) -> Draft:
    profile = items.whole
    odd_weights = list(items.weights.numbers(decimal_comma).odd.sample)
    are_words = items.separator == " " and 2 * profile.with_point.count < profile.filled
    role = "words" if are_words else "tags"
    kind = "Tag"
    if items.kv_separator and not odd_weights:
        role = "weighted tags"
        profile = items.keys
        options = options | {"kv_separator": quoted(items.kv_separator)}
    elif profile.longest[1] or not spellings.HISTORY_WORDS.isdisjoint(spellings.words_of(name)):
        role = "sequence of ids"
        kind = "Sequence"
        options = options | ({"seq_multi_sep": '";"'} if profile.longest[1] > 1 else {})
    role = f"{role}, up to {max(profile.longest):,} a row, {ids.how_many(profile)}"
    draft = ids.hashed(name, role, profile, {"feature_type": f"{kind}Feature"} | options | _MEAN)
    if odd_weights:
        draft.bad_cell = odd_weights[0]
        draft.warning = f"{BAD_CELL} is no weight, so items are read whole, without weights."
    return draft


def _numbers_draft(name: str, profile: ColumnProfile, options: OptionTexts) -> Draft:
    steps, width = profile.longest
    sequence = {"feature_type": "SequenceFeature", "sub_feature_type": "RawFeature"}
    if width > 1:
        role = f"sequence of up to {steps:,} vectors of {width:,} numbers"
        options = sequence | {"raw_input_dim": str(width)} | options | _MEAN
    elif len(profile.lengths) == 1:
        role = f"vector of {steps:,} numbers"
        options = {"feature_type": "RawFeature", "raw_input_dim": str(steps)} | options
    else:
        role = f"sequence of up to {steps:,} numbers"
        options = sequence | options | _MEAN
    return Draft(name, role, "DOUBLE", features={"": options})


def _items(cells: Sequence[str], separator: str) -> list[str]:
    return [item.strip() for cell in cells for item in cell.split(separator) if item.strip()]


def _divides(profile: ColumnProfile, separator: str) -> bool:
    """Whether the separator makes lists of the cells.

    Names and phrases have commas and spaces too, but their parts seldom come again.
    """
    # Binary data has every byte somewhere.
    is_binary = profile.fraction(lambda cell: "\ufffd" in cell) > 0.5
    fraction = 0 if is_binary else profile.fraction(lambda cell: separator in cell)
    if separator in "\x02|" or fraction < 0.1:
        return fraction >= 0.1
    cells = list(profile.distinct.sample)
    items = _items(cells, separator)
    coded = sum(
        spellings.is_number(item) or any(_is_pair(item, mark) for mark in _KV_SEPARATORS) for item in items
    )
    if coded > 0.9 * len(items):
        return True
    if separator == " ":
        return len(cells) >= _FEWEST_PHRASES and len(items) >= 1.5 * len(set(items))
    return len(items) >= 2 * len(set(items))


def _is_pair(item: str, mark: str) -> bool:
    key, _, weight = item.rpartition(mark)
    return bool(key) and spellings.is_number(weight)

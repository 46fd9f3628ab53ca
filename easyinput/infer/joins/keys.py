"""Which column of a table holds which field of the rows: by their names, or else by their values."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.errors import nearest_name
from easyinput.infer import spellings
from easyinput.infer.answers import Question
from easyinput.infer.ids import seldom_repeats
from easyinput.infer.joins.key_values import Pair, RowField, first_repeat, shares_found
from easyinput.infer.joins.side_table import SideTable
from easyinput.infer.quoting import as_argument, example, listed
from easyinput.infer.survey import Survey

_ID_ENDINGS = ("id", "key", "no")
# With no name to go by, a column must hold this much of a field's values, and this much more than others.
_LEAST_SHARE = 0.5
_LEAST_LEAD = 0.2
# The ids 1 to n hold every field of a few small integers.
_LEAST_FILL = 0.1
_MOST_CHOICES = 4
_KEY_OPTIONS = "key=FIELD table_key=COLUMN"


@dataclass(frozen=True)
class Key:
    """What a table is joined by."""

    pairs: Sequence[Pair]
    reason: str
    share: float
    """The share of the field's distinct values that the table has. Of several fields, the least."""


class KeyFinder:
    """Finds the key of one table among the fields that the rows have before it is joined."""

    def __init__(self, side: SideTable, survey: Survey, fields: Sequence[RowField], time: str | None) -> None:
        """`time` is the table's column that tells the versions of an entry apart."""
        self._side = side
        self._survey = survey
        self._fields = fields
        self._time = time
        self._columns = [
            name for name, profile in survey.profiles.items() if profile.filled and not profile.has_lists
        ]

    def find(self) -> Key:
        key = self._stated() or self._by_names() or self._by_values(self._fields_in_file_name())
        if not key.share:
            raise self._no_match(min(key.pairs, key=shares_found(self._survey, key.pairs).__getitem__))
        if places := first_repeat(self._survey, key.pairs, self._time):
            columns = listed([*(pair.column for pair in key.pairs), *filter(None, [self._time])])
            raise self._side.question(
                f"{places[0]} and {places[1]} have the same {columns}, so a row would have two entries."
                " Remove one. If they are versions, each from a time on, pass table_time=COLUMN."
                f" For another key, pass {_KEY_OPTIONS}."
            )
        return key

    def _stated(self) -> Key | None:
        """If only columns are stated, it narrows the search to those."""
        options = self._side.options
        fields = [self._field(name) for name in options.key]
        columns = [self._side.column(name, "table_key") for name in options.table_key]
        if fields and columns:
            if len(fields) != len(columns):
                raise self._side.question("name a column for each field, as in key=a,b table_key=x,y.")
            return self._key(list(map(Pair, fields, columns)), "as stated")
        self._columns = columns or self._columns
        pairs = [(self._named([field]) or self._by_values([field]).pairs)[0] for field in fields]
        return self._key(pairs, "as stated") if pairs else None

    def _by_names(self) -> Key | None:
        named = self._named([field for field in self._fields if field.is_id])
        # A category may be in the rows and in the table of the items too, but it is not that table's key.
        unique = [pair for pair in named if self._is_unique(pair.column)]
        unique = [pair for pair in unique if pair.field.role] or unique
        if len(unique) > 1 and not self._time:
            raise self._choice(unique)
        if not unique and any(not _stem(name) and self._is_unique(name) for name in self._own_names()):
            return None
        pairs = unique or [pair for pair in named if pair.field.role] or named
        return self._key(pairs, "by its name") if pairs else None

    def _by_values(self, likely: Sequence[RowField]) -> Key:
        """`likely` has the fields that a name points to. Without any, all ids are tried."""
        fields = likely or self._ids()
        columns = [name for name in self._columns if name != self._time and self._is_unique(name)]
        columns = [name for name in columns if not _stem(name)] or columns or self._columns[:1]
        shares = shares_found(self._survey, [Pair(field, name) for field in fields for name in columns])
        best = max(shares.values(), default=0)
        if not best or (best < _LEAST_SHARE and not likely):
            names = listed(field.name for field in fields or self._fields)
            raise self._side.question(
                f"no column holds most values of {names}. Which column is the key, and for which field of"
                f" the rows? Pass {_KEY_OPTIONS}."
            )
        near = [pair for pair, share in shares.items() if share and share > best - _LEAST_LEAD]
        if len(near) > 1:
            raise self._choice(near)
        return Key(near, "by its values", best)

    def _own_names(self) -> Sequence[str]:
        """The columns whose names say something."""
        return () if self._survey.table.named_by_position else self._columns

    def _named(self, fields: Sequence[RowField]) -> list[Pair]:
        """For each field, the column of its name, or else one such as `movie_id` for `movie`."""
        pairs = []
        for field in fields:
            # An `id` of the rows and one of the table are the ids of different things.
            alike = [name for name in self._own_names() if _stem(name) and _stem(name) in _stems(field)]
            same = [name for name in alike if name.casefold() == field.column.casefold()]
            alike.sort(key=lambda name: spellings.last_word(name) not in _ID_ENDINGS)
            pairs += [Pair(field, name) for name in (same or alike)[:1]]
        return pairs

    def _fields_in_file_name(self) -> list[RowField]:
        name = os.path.basename(self._side.place.rstrip("/"))
        words = {word.removesuffix("s") for word in spellings.words_of(name)}
        return [field for field in self._fields if field.is_id and words & _stems(field)]

    def _ids(self) -> list[RowField]:
        """The fields whose values alone could show them to be the key."""
        return [
            field
            for field in self._fields
            if field.is_id
            and (
                field.role
                or field.profile.with_point.odd_count
                or field.profile.distinct.count >= _LEAST_FILL * self._survey.rows
            )
        ]

    def _is_unique(self, column: str) -> bool:
        """By a sample, so a few repeats pass here and are reported later."""
        return bool(self._time) or seldom_repeats(self._survey.profiles[column])

    def _key(self, pairs: Sequence[Pair], reason: str) -> Key:
        return Key(pairs, reason, min(shares_found(self._survey, pairs).values()))

    def _field(self, name: str) -> RowField:
        fields = {field.name: field for field in self._fields}
        fields |= {str(field.number): field for field in self._fields if field.number and name not in fields}
        if name in fields:
            return fields[name]
        nearest = nearest_name(name, list(fields))
        names = listed(field.name for field in self._fields)
        fix = f"Did you mean {example(nearest)}?" if nearest else f"Choose from {names}."
        raise self._side.question(f"the rows have no key {example(name)}. {fix}")

    def _choice(self, pairs: Sequence[Pair]) -> Question:
        choices = [
            f"key={as_argument(pair.field.name)} table_key={as_argument(pair.column)}"
            for pair in pairs[:_MOST_CHOICES]
        ]
        return self._side.question("several keys fit. Which is meant? Pass " + ", or ".join(choices) + ".")

    def _no_match(self, pair: Pair) -> Question:
        ours = next(iter(pair.field.profile.distinct.sample), "")
        theirs = next(iter(self._survey.profiles[pair.column].distinct.sample), "")
        return self._side.question(
            f"its {example(pair.column)} has values such as {example(theirs)}, and none of the rows'"
            f" {example(pair.field.name)}, such as {example(ours)}. Write them alike, or pass {_KEY_OPTIONS}."
        )


def stem_of(field: RowField) -> str:
    """A word for what the field stands for."""
    return field.role or _stem(field.name) or "table"


def _stems(field: RowField) -> set[str]:
    return {_stem(field.column), field.role} - {""}


def _stem(name: str) -> str:
    """`movie` for `movieId`, `movie_id` and `movies`, and "" for `id`."""
    text = "".join(filter(str.isalnum, name.casefold()))
    ending = spellings.last_word(name)
    return text.removesuffix(ending if ending in _ID_ENDINGS else "id").removesuffix("s")

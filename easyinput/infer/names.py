"""From the names in the flags to the table's columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from easyinput.config import expand_names
from easyinput.errors import nearest_name
from easyinput.formats.column_names import matching_columns
from easyinput.infer.answers import Answers, Question
from easyinput.infer.ids import how_many
from easyinput.infer.profile import ColumnProfile
from easyinput.infer.quoting import example, listed
from easyinput.infer.spellings import words_of
from easyinput.infer.survey import Survey
from easyinput.infer.table import Table

COLUMN_FLAGS = ("ids", "amounts", "drop")
_SHOWN_COLUMNS = 6
_RATING_WORDS = frozenset({"rating", "ratings", "stars", "overall", "score"})


def with_exact_names(answers: Answers, table: Table) -> Answers:
    """The answers with the table's own column names. This reads no row, so a slip is reported at once."""
    labels = answers.labels if _is_open(answers.labels, table) else _columns(answers.labels, "label", table)
    chosen = {flag: _columns(getattr(answers, flag), flag, table) for flag in COLUMN_FLAGS}
    if twice := _first_repeat([*labels, *(name for names in chosen.values() for name in names)]):
        raise Question(f"{example(twice)} is in more than one of --label, --ids, --amounts and --drop.")
    user, item, time = (
        word and column(word, f"--{flag}", table)
        for flag, word in (("user", answers.user), ("item", answers.item), ("time", answers.time))
    )
    answers = replace(with_columns(answers, chosen), labels=labels, user=user, item=item, time=time)
    if twice := _first_repeat(answers.named):
        raise Question(f"{example(twice)} is in more than one of --label, --user, --item and --time.")
    return _with_role_names(answers, table) if table.named_by_position and answers.time else answers


def _with_role_names(answers: Answers, table: Table) -> Answers:
    """Names the columns of a log without a header after their flags."""
    roles = {answers.user: "user", answers.item: "item", answers.time: "time"}
    if not set(roles.values()).isdisjoint(answers.labels):
        return answers
    table.names = [roles.get(name, name) for name in table.names]
    chosen = {flag: [roles.get(name, name) for name in getattr(answers, flag)] for flag in COLUMN_FLAGS}
    return replace(with_columns(answers, chosen), user="user", item="item", time="time")


def with_columns(answers: Answers, chosen: Mapping[str, Sequence[str]]) -> Answers:
    """`chosen` has the new columns of some of the COLUMN_FLAGS."""
    ids, amounts, drop = (chosen.get(flag, getattr(answers, flag)) for flag in COLUMN_FLAGS)
    return replace(answers, ids=ids, amounts=amounts, drop=drop)


def named_in(table: Table, words: Sequence[str]) -> list[str]:
    """The names in a flag's words. Commas and ranges stand for several, unless a column is called so."""
    parts = (part for word in words for part in ([word] if find(word, table) else word.split(",")))
    return [name for part in parts for name in ([part] if find(part, table) else expand_names(part))]


def possible_names(words: Sequence[str]) -> list[str]:
    """All that the words of a flag may name, before the columns are known."""
    parts = [part for word in words for part in word.split(",")]
    return list(dict.fromkeys([*words, *parts, *(name for part in parts for name in expand_names(part))]))


def adopt_label(label: str, path: str, survey: Survey) -> None:
    """Gives the label's name to a column of a file without a header.

    That must be the only column of star ratings, or the only one of 0 and 1 and at an end of the row.
    """
    names = survey.table.names
    profiles = survey.profiles
    is_rating = not _RATING_WORDS.isdisjoint(words_of(label))
    kind, fits = ("1 to 5", _holds_stars) if is_rating else ("0 and 1", _holds_bits)
    found = [name for name in names if fits(profiles[name])]
    # Features have gaps more often than labels do.
    found = [name for name in found if profiles[name].filled == profiles[name].rows] or found
    if len(found) != 1 or not (is_rating or found[0] in (names[0], names[-1])):
        seen = "; ".join(
            f"{at} has {how_many(profiles[name])}" for at, name in enumerate(names[:_SHOWN_COLUMNS], 1)
        )
        raise Question(
            f"{path} has no header, so which column is {example(label)}? Pass its number as --label,"
            f" from 1 to {len(names)}, or name them all with --columns a,b,... Column {seen}."
        )
    at = names.index(found[0])
    names[at] = label
    profiles[label] = profiles.pop(found[0])
    survey.table.remarks.append(
        f"There is no header. Column {at + 1}, the only one of {kind}, is taken for {example(label)};"
        " for another, pass its number as --label."
    )


def _holds_bits(profile: ColumnProfile) -> bool:
    return set(profile.distinct.sample) == {"0", "1"}


def _holds_stars(profile: ColumnProfile) -> bool:
    numbers = profile.with_point
    return not numbers.odd_count and 2 < profile.distinct.count <= 11 and 0 <= numbers.low < numbers.high == 5


def _is_open(labels: Sequence[str], table: Table) -> bool:
    """Whether the label is a new name for a column that its values must show."""
    is_one_name = len(possible_names(labels)) == 1 and not labels[0].isdecimal()
    return is_one_name and table.named_by_position and not find(labels[0], table)


def _first_repeat(names: Sequence[str]) -> str | None:
    return next((name for name in names if names.count(name) > 1), None)


def _columns(words: Sequence[str], flag: str, table: Table) -> list[str]:
    return list(dict.fromkeys(column(name, f"--{flag}", table) for name in named_in(table, words)))


def find(name: str, table: Table) -> str | None:
    found = matching_columns(table.names, [name])[name]
    return table.names[found[0]] if len(found) == 1 else None


def column(name: str, flag: str, table: Table) -> str:
    if found := find(name, table):
        return found
    if name.isdecimal() and not table.unreadable:
        if 1 <= int(name) <= len(table.names):
            return table.names[int(name) - 1]
        raise Question(f"{flag} {name}: the columns are counted from 1 to {len(table.names)}.")
    nearest = nearest_name(name, table.names)
    fix = f"Did you mean {example(nearest)}?" if nearest else f"Choose from {listed(table.names)}."
    if table.named_by_position:
        fix += " The file has no header: give a column's number, or name them all with --columns a,b,..."
    unreadable = f" Not readable: {'; '.join(table.unreadable[:3])}." if table.unreadable else ""
    raise Question(f"{flag}: there is no column {example(name)}. {fix}{unreadable}")

"""What the config will say about each table of `--join`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from easyinput.infer import ids
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, OptionTexts, left_out, texts
from easyinput.infer.fields import complete_fields
from easyinput.infer.joins.key_values import RowField
from easyinput.infer.joins.keys import Key, KeyFinder, stem_of
from easyinput.infer.joins.side_table import SideTable
from easyinput.infer.quoting import example, listed, quoted
from easyinput.infer.roles import draft_columns
from easyinput.infer.survey import OnProgress, Survey
from easyinput.infer.table import Table
from easyinput.infer.time_column import TimeColumn

_SHARE_TO_WARN_BELOW = 0.8
_ENTRIES_TO_SEE_REPEATS = 20


@dataclass
class JoinDraft:
    """One entry of `joins`."""

    path: str
    place: str
    """The path without its secrets."""
    table: Table
    key: Key
    time_options: OptionTexts
    key_drafts: Sequence[Draft]
    """Those of the table's key and time."""
    drafts: Sequence[Draft]
    """Those of its other columns, by their names in the table."""
    prefix: str = ""

    @property
    def keys(self) -> list[str]:
        return [pair.field.name for pair in self.key.pairs]

    @property
    def role(self) -> str:
        columns = listed(pair.column for pair in self.key.pairs)
        return f"its {columns} is the rows' {listed(self.keys)} ({self.key.reason})"

    @property
    def options(self) -> OptionTexts:
        columns = [pair.column for pair in self.key.pairs]
        options = {"key": texts(self.keys)}
        if columns != self.keys:
            options["table_key"] = texts(columns)
        return options | self.time_options | ({"prefix": quoted(self.prefix)} if self.prefix else {})

    @property
    def declared(self) -> list[Draft]:
        """In the order of the columns. Where those are found by name, the unused ones are not declared."""
        by_name = self.table.is_typed or self.table.data.with_header
        drafts = [*self.key_drafts, *(each for each in self.drafts if each.is_used or not by_name)]
        return sorted(drafts, key=lambda draft: self.table.names.index(draft.name))

    @property
    def joined(self) -> list[Draft]:
        """The drafts under the names that the rows know them by."""
        return [replace(draft, name=self.prefix + draft.name) for draft in self.drafts]

    def warnings(self) -> Iterator[str]:
        yield from (f"Left out of {self.place}: {column}." for column in self.table.unreadable)
        if self.key.share < _SHARE_TO_WARN_BELOW:
            yield (
                f"{self.place} has about {self.key.share:.0%} of the values of {listed(self.keys)}."
                " Rows with the others get its fields' defaults."
            )


def draft_joins(
    sides: Sequence[SideTable],
    survey: Survey,
    drafts: Sequence[Draft],
    answers: Answers,
    clock: TimeColumn | None,
    progress: OnProgress,
) -> list[JoinDraft]:
    """`drafts` are those of the rows' columns but the labels. One that becomes a key is declared as an id."""
    roles = {answers.user: "user", answers.item: "item"}
    fields = [
        replace(field, role=roles.get(field.name, ""), number=survey.table.names.index(field.name) + 1)
        for field in (_row_fields(survey, drafts, "") if sides else ())
    ]
    known = {draft.name: draft for draft in drafts}
    taken = {name.casefold() for name in survey.table.names}
    joins = []
    for side in sides:
        own = side.survey(progress)
        join = _draft_join(side, own, fields, known, clock)
        join.prefix = _prefix(join, taken)
        taken |= {(join.prefix + name).casefold() for name in side.table.names}
        known |= {join.prefix + draft.name: draft for draft in join.drafts}
        fields += _row_fields(own, join.drafts, join.prefix)
        joins.append(join)
    return joins


def _row_fields(survey: Survey, drafts: Sequence[Draft], prefix: str) -> list[RowField]:
    fields = []
    for draft in drafts:
        profile = survey.profiles[draft.name]
        if profile.filled and not profile.has_lists:
            is_id = _is_id(draft) or (not draft.is_used and ids.seldom_repeats(profile))
            numbers = profile.numbers(survey.table.data.decimal_comma)
            as_id = ids.id_draft(draft.name, profile, numbers, survey.table.is_typed)
            column = "" if survey.table.named_by_position else draft.name
            fields.append(RowField(prefix + draft.name, column, as_id, profile, is_id))
    return fields


def _is_id(draft: Draft) -> bool:
    return any("feature_type" not in options for options in draft.features.values())


def _unless_second_key(draft: Draft, survey: Survey, answers: Answers) -> Draft:
    is_own = survey.rows >= _ENTRIES_TO_SEE_REPEATS and ids.seldom_repeats(survey.profiles[draft.name])
    if is_own and _is_id(draft) and draft.name not in answers.ids:
        return left_out(draft.name, "nearly every entry has its own, so it tells no more than the key")
    return draft


def _draft_join(
    side: SideTable,
    survey: Survey,
    fields: Sequence[RowField],
    known: Mapping[str, Draft],
    clock: TimeColumn | None,
) -> JoinDraft:
    time = side.column(side.options.table_time, "table_time") if side.options.table_time else None
    key = KeyFinder(side, survey, fields, time).find()
    key_drafts = []
    for pair in key.pairs:
        input_type = "INT64" if pair.are_integers(survey) else "STRING"
        _declare_as_key(known[pair.field.name], input_type)
        key_drafts.append(Draft(pair.column, "key", input_type, is_key=True))
    time_options = {}
    if time:
        own_clock = TimeColumn(time, survey, f"{side.place}: table_time")
        if not clock or clock.ticks != own_clock.ticks:
            raise Question(
                f"{side.place}: to join by {example(time)}, the rows need a --time in the same unit."
            )
        key_drafts.append(own_clock.draft())
        time_options = {"time": quoted(clock.name), "table_time": quoted(time)}
    others = [name for name in side.table.names if name not in {draft.name for draft in key_drafts}]
    drafts = draft_columns(survey, others, side.answers, side.table.data.decimal_comma)
    drafts = [_unless_second_key(draft, survey, side.answers) for draft in drafts]
    complete_fields([*key_drafts, *drafts], survey)
    return JoinDraft(side.options.path, side.place, side.table, key, time_options, key_drafts, drafts)


def _declare_as_key(draft: Draft, input_type: str) -> None:
    draft.is_key = True
    if draft.input_type != input_type and "iso_time" not in draft.field_options:
        draft.input_type = input_type
        draft.field_options.pop("default_val", None)


def _prefix(join: JoinDraft, taken: Collection[str]) -> str:
    """Needed where a column has the name of another field, and helpful where it has only a number."""
    names = [draft.name.casefold() for draft in join.drafts]
    stem = stem_of(join.key.pairs[0].field)
    choices = ["", f"{stem}_", *(f"{stem}{number}_" for number in range(2, len(taken) + 3))]
    return next(
        prefix
        for prefix in choices[join.table.named_by_position :]
        if not any(prefix + name in taken for name in names)
    )

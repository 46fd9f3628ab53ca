"""What a first config makes of an event log: its keys, their past, and what a request shares."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from easyinput.config.time_units import unit_name
from easyinput.infer import ids
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, Setting, block, left_out
from easyinput.infer.events.owners import owners_of
from easyinput.infer.events.past import Past
from easyinput.infer.joins.drafts import JoinDraft
from easyinput.infer.labels import Target
from easyinput.infer.quoting import as_name, example, quoted
from easyinput.infer.survey import Survey
from easyinput.infer.time_column import TimeColumn

_IN_EXPORT = "A client sends the histories and counts. If true, the export holds those of the log's end."
_NO_OWNER = "it differs from event to event, so it cannot be known for an item that was not chosen"


@dataclass(frozen=True)
class Events:
    """The parts of a config that only an event log has."""

    user: Draft
    item: Draft
    settings: Sequence[Setting]
    """The lines of `event_log`."""
    data_settings: Sequence[Setting]
    """Further lines of `data_config`."""
    drafts: Sequence[Draft]
    """Those of the fields that `prepare` makes."""
    of_item: Collection[str]
    """The drafts that describe the item alone, by name."""
    request_fields: Sequence[str]


class LogDrafter:
    """Takes its part in each step of an outline, in the order of its methods."""

    def __init__(self, survey: Survey, answers: Answers, targets: Sequence[Target]) -> None:
        self._survey = survey
        self._answers = answers
        self._target = targets[0] if targets else None
        if answers.time in (*answers.ids, *answers.amounts):
            raise Question(
                "--time orders the events, and is no feature. Take it out of --ids and --amounts. For the"
                " time of day, add a derived field such as hour(time) to the config."
            )
        self.clock = TimeColumn(answers.time or "", survey, "--time")
        self.user = self._key_draft("user", answers.user or "")
        self.item = self._key_draft("item", answers.item or "")
        self.is_shared_time = not self.clock.starts_anew(self.user.ids)
        """Whether the time orders the events of different users too."""

    def own_drafts(self) -> list[Draft]:
        return [self.user, self.item, self.clock.draft()]

    def warnings(self) -> Iterator[str]:
        if ids.never_repeats(self._survey.profiles[self.user.name]):
            name = example(self.user.name)
            yield f"Hardly any {name} comes twice, so histories are empty. Is it the right --user?"

    def events(self, drafts: Sequence[Draft], joins: Sequence[JoinDraft], holds_out: bool) -> Events:
        """`drafts` are those of the log's columns. `holds_out` asks to hold out each user's last event."""
        owners = self._owners(drafts, joins)
        if not self._target:
            self._leave_out_unowned(owners, drafts, "")
            for join in joins:
                self._leave_out_unowned(owners, join.drafts, join.prefix)
        joined = [draft for join in joins for draft in join.joined]
        past = self._past([draft.name for draft in (*drafts, *joined)])
        for key in (self.user, self.item):
            if key.name in self._answers.drop:
                key.features.clear()
        looked_up = {key for join in joins for key in join.keys}
        sent = [draft.name for draft in drafts if draft.features or draft.name in looked_up]
        shared = [name for name in sent if owners.get(name) == self.user.name] + past.user_fields
        return Events(
            self.user,
            self.item,
            [*self._time_settings(), *past.settings, *([self._hold_out()] if holds_out else [])],
            [] if self._target else list(self._positives(past.free_name("label"))),
            past.drafts,
            {name for name, owner in owners.items() if owner == self.item.name},
            shared,
        )

    def _key_draft(self, role: str, name: str) -> Draft:
        table = self._survey.table
        profile = self._survey.profiles[name]
        subject = f"--{role}: the column {example(name)}"
        if profile.has_lists:
            raise Question(f"{subject} holds lists. A log has one row for each event.")
        if profile.distinct.count < (2 if role == "item" else 1):
            state = "always the same" if profile.filled else "always missing"
            raise Question(f"{subject} is {state}. Is it the right one?")
        if role == "item" and name in self._answers.drop and not self._target:
            raise Question(f"{subject} is what a log without a label predicts, so it cannot be in --drop.")
        if name in self._answers.amounts:
            raise Question(f"{subject} holds ids, so it cannot be in --amounts.")
        draft = ids.id_draft(name, profile, profile.numbers(table.data.decimal_comma), table.is_typed)
        if not draft.features:
            raise Question(f"--{role}: {draft.doubt}")
        draft.role = f"the {role}, {ids.how_many(profile)}"
        draft.is_key = True
        return draft

    def _owners(self, drafts: Sequence[Draft], joins: Sequence[JoinDraft]) -> dict[str, str]:
        """For each field that follows from the user or from the item, which of the two that is."""
        keys = [self.item.name, self.user.name]
        others = [each.name for each in drafts if each.is_used and each.name not in self._answers.named]
        owners = owners_of(self._survey, others, keys) | {key: key for key in keys}
        for join in joins:
            [owner, *more] = {owners.get(key) for key in join.keys}
            if owner and not more:
                owners |= {draft.name: owner for draft in join.joined}
        return owners

    def _leave_out_unowned(self, owners: dict[str, str], drafts: Sequence[Draft], prefix: str) -> None:
        """Without a label such a column is most often an outcome, like a rating, or a price at that time."""
        for draft in drafts:
            is_wanted = draft.name in (*self._answers.ids, *self._answers.amounts)
            if draft.features and prefix + draft.name not in owners and not is_wanted:
                draft.features = {}
                draft.role = left_out(draft.name, _NO_OWNER).role
                draft.warning = ""

    def _past(self, taken: Sequence[str]) -> Past:
        past = Past(self.user, self.item, self._survey.profiles[self.item.name].distinct.sample, taken)
        past.add_history(self._target)
        past.add_count("user", self._target)
        # A row has the counts of its own item, and not of the negatives that the item is ranked against.
        if self._target and self.is_shared_time:
            past.add_count("item", self._target)
            past.add_trend(self.clock)
        if self.clock.ticks:
            past.add_gap()
        return past

    def _time_settings(self) -> Iterator[Setting]:
        yield Setting(f"time: {quoted(self.clock.name)}")
        if self.clock.ticks and self.clock.ticks > 1:
            yield Setting(f"time_unit: {unit_name(self.clock.ticks)}")
        yield Setting("in_export: false", _IN_EXPORT)
        if self.clock.ticks:
            yield Setting("delay_seconds: 0", "If events reach your server late, say by how much.")

    def _hold_out(self) -> Setting:
        reason = "Each user's last event is held out for evaluation, since no one time parts the log."
        return Setting(block("hold_out", {"by": quoted(self.user.name), "last": "1"}), reason)

    def _positives(self, label: str) -> Iterator[Setting]:
        reason = (
            "The log has no label, so each event is a positive. The other items of a batch are its negatives."
        )
        yield Setting(block("derived_fields", {"name": quoted(label), "expression": '"1"'}), reason)
        yield Setting(f"label_fields: {quoted(label)}")
        profile = self._survey.profiles[self.item.name]
        if profile.filled < profile.rows:
            condition = f"not is_missing({as_name(self.item.name)})"
            yield Setting(f"filter: {quoted(condition)}", "An event without an item is no positive.")

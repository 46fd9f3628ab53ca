"""Every decision that goes into a first config."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.config import split_paths
from easyinput.config.subsets import Subset
from easyinput.config.time_units import DAY
from easyinput.errors import DataError
from easyinput.infer import names, skipping
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, OptionTexts, left_out
from easyinput.infer.decimals import has_decimal_comma
from easyinput.infer.events.log import Events, LogDrafter
from easyinput.infer.fields import complete_fields
from easyinput.infer.formats import open_table
from easyinput.infer.joins.drafts import JoinDraft, draft_joins
from easyinput.infer.joins.side_table import open_side_tables
from easyinput.infer.labels import Target, shared_model_options, target_of
from easyinput.infer.last_days import LastDays, date_of, last_days
from easyinput.infer.quoting import example
from easyinput.infer.roles import draft_columns
from easyinput.infer.survey import OnProgress, Survey
from easyinput.infer.table import Table
from easyinput.infer.time_column import TimeSplit
from easyinput.reading.files import find_files
from easyinput.storage.urls import without_secrets

_ROWS_TO_HOLD_OUT = 100
# From so many rows on: the percentage held out, the batch size and the epochs.
_SIZES = ((10**7, 1, 4096, 1), (10**6, 5, 1024, 1), (30_000, 10, 256, 3), (3000, 20, 128, 5), (0, 20, 32, 10))


@dataclass(frozen=True)
class Outline:
    """All that `init` has inferred, from which the config's text is written."""

    table: Table
    """Its `data` has every option of `data_config` but the fields."""
    targets: Sequence[Target]
    model_options: OptionTexts
    drafts: Sequence[Draft]
    """In the order of the columns, the labels' among them."""
    rows: int
    held_out: Subset | LastDays | TimeSplit | None
    warnings: Sequence[str]
    joins: Sequence[JoinDraft]
    events: Events | None

    @property
    def sources(self) -> list[Draft]:
        """All that may give features: the columns but the labels, the tables' fields, and the events'."""
        labels = {target.draft.name for target in self.targets}
        drafts = [draft for draft in self.drafts if draft.name not in labels]
        drafts += [draft for join in self.joins for draft in join.joined]
        return [*drafts, *(self.events.drafts if self.events else ())]


def outline_of(train_path: str, eval_path: str, answers: Answers, progress: OnProgress = int) -> Outline:
    """Reads every row of both inputs. `eval_path` may be empty, and `progress` takes counts of rows."""
    train, evaluation = (find_files(split_paths(path)) for path in (train_path, eval_path))
    place = without_secrets(train_path)
    inputs = {place: train}
    if eval_path:
        inputs[f"--eval_input_path {without_secrets(eval_path)}"] = evaluation
    table = open_table([*train, *evaluation], answers)
    data = table.data
    data.null_values.extend(answers.null_values)
    answers, sides = open_side_tables(answers, table)
    answers = names.with_exact_names(answers, table)
    survey = Survey(table, inputs, progress)
    skipping.require_well_formed(survey, answers)
    for subject, rows in zip(inputs, survey.rows_of_inputs, strict=True):
        if not rows:
            raise DataError(f"{subject}: no rows to read. Check the path.")
    if answers.labels and answers.labels[0] not in table.names:
        names.adopt_label(answers.labels[0], place, survey)
    data.decimal_comma = has_decimal_comma(survey, answers)

    targets = [target_of(name, survey.profiles[name], answers, data.decimal_comma) for name in answers.labels]
    model_options = shared_model_options(targets) if targets else {}
    log = LogDrafter(survey, answers, targets) if answers.time else None
    rows = survey.rows_of_inputs[0]
    percent, data.batch_size, data.num_epochs = next(sizes for least, *sizes in _SIZES if rows >= least)
    keys = [key for key in table.partition_keys if key not in answers.named]
    days = None if eval_path and not log else last_days(survey, train, keys, percent)
    drafts = _drafts(survey, answers, days) + (log.own_drafts() if log else [])
    joins = draft_joins(sides, survey, drafts, answers, log.clock if log else None, progress)
    drafts += [target.draft for target in targets]
    places = {name: at for at, name in enumerate(table.names)}
    drafts.sort(key=lambda draft: places[draft.name])

    holds_out = not eval_path and rows >= _ROWS_TO_HOLD_OUT
    held_out: Subset | LastDays | TimeSplit | None = days or (
        Subset(100 - percent, 100) if holds_out else None
    )
    events = None
    if log:
        held_out = log.clock.split(percent) if holds_out and log.is_shared_time else None
        events = log.events(drafts, joins, holds_out and not held_out)
    for join in joins:
        _require_use(join.place, join.drafts, "ids= or amounts= after its path, or leave it out of --join")
    if not joins and not log:
        _require_use(
            place, [draft for draft in drafts if draft.name not in answers.labels], "--ids or --amounts"
        )
    complete_fields(drafts, survey, answers.labels)

    warnings = [*table.remarks, *(f"Left out: {column}." for column in table.unreadable)]
    warnings += [warning for join in joins for warning in join.warnings()]
    warnings += log.warnings() if log else ()
    warnings += skipping.set_bad_row_policy(survey, targets, answers, log.clock.missing if log else 0)
    if not (eval_path or holds_out or held_out):
        warnings.append(
            f"{rows} rows are too few to hold any out, so the metrics are of the training rows."
            " For real ones, pass --eval_input_path."
        )
    return Outline(table, targets, model_options, drafts, rows, held_out, warnings, joins, events)


def _drafts(survey: Survey, answers: Answers, days: LastDays | None) -> list[Draft]:
    """A draft for each column that no flag has given a part of its own."""
    table = survey.table
    others = [name for name in table.names if name not in answers.named]
    drafts = draft_columns(survey, others, answers, table.data.decimal_comma)
    for at, draft in enumerate(drafts):
        if days and draft.name in days.keys:
            is_spare = answers.time and draft.name not in (*answers.ids, *answers.amounts)
            spare = left_out(draft.name, "it is the date, which --time tells too")
            drafts[at] = spare if is_spare else _as_date(draft, days, table, answers)
    return drafts


def _require_use(place: str, drafts: Sequence[Draft], fix: str) -> None:
    if not any(draft.is_used for draft in drafts):
        reasons = "".join(f" {example(draft.name)} is {draft.role}." for draft in drafts[:5])
        raise Question(f"{place}: no column is left to learn from.{reasons} Keep one with {fix}.")


def _as_date(draft: Draft, days: LastDays, table: Table, answers: Answers) -> Draft:
    """The draft of a key that the filters read. As an id, each day to come would be an unknown one."""
    is_wanted = draft.name in (*answers.ids, *answers.amounts)
    is_typed_time = draft.name in table.times
    if not is_wanted and not is_typed_time and "iso_time" not in draft.field_options:
        draft = left_out(draft.name, "it is the date that parts training from evaluation")
    # With the mean as their default, rows without a date might count as late ones.
    if draft.field_options.pop("default_val", None) and days.are_iso:
        draft.field_options["default_val"] = f'"{days.first * DAY if is_typed_time else date_of(days.first)}"'
    if is_typed_time:
        draft.input_type = "DOUBLE"
    elif days.are_iso:
        draft.input_type = "STRING"
        draft.field_options["iso_time"] = "true"
    else:
        draft.input_type = "INT64"
    return draft

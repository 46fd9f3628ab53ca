"""Every decision that goes into a first config."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.config import split_paths
from easyinput.config.subsets import Subset
from easyinput.errors import DataError
from easyinput.infer import names
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, left_out
from easyinput.infer.decimals import has_decimal_comma
from easyinput.infer.formats import open_table
from easyinput.infer.labels import Target, target_of
from easyinput.infer.quoting import as_argument, example
from easyinput.infer.roles import draft_columns
from easyinput.infer.survey import OnProgress, Survey
from easyinput.infer.table import Table
from easyinput.reading.files import find_files
from easyinput.storage.urls import without_secrets

_MOST_MALFORMED = 0.2
_ROWS_TO_HOLD_OUT = 100
# From so many rows on: the percentage held out, the batch size and the epochs.
_SIZES = ((10**7, 1, 4096, 1), (10**6, 5, 1024, 1), (30_000, 10, 256, 3), (3000, 20, 128, 5), (0, 20, 32, 10))


@dataclass(frozen=True)
class Outline:
    """All that `init` has inferred, from which the config's text is written."""

    table: Table
    """Its `data` has every option of `data_config` but the fields."""
    target: Target
    drafts: Sequence[Draft]
    """In the order of the columns, the label's among them."""
    rows: int
    held_out: Subset | None
    warnings: Sequence[str]


def outline_of(train_path: str, eval_path: str, answers: Answers, progress: OnProgress = int) -> Outline:
    """Reads every row of both inputs. `eval_path` may be empty, and `progress` takes counts of rows."""
    train, evaluation = (find_files(split_paths(path)) for path in (train_path, eval_path))
    place = without_secrets(train_path)
    table = open_table([*train, *evaluation], answers)
    table.data.null_values.extend(answers.null_values)
    answers = names.with_exact_names(answers, table)
    survey = Survey(table, train, evaluation, progress)
    _require_rows(place, survey)
    if answers.label not in table.names:
        names.adopt_label(answers.label, place, survey)
    decimal_comma = has_decimal_comma(survey, answers)
    target = target_of(answers.label, survey.profiles[answers.label], answers, decimal_comma)
    others = [name for name in table.names if name != answers.label]
    classes = set(survey.profiles[answers.label].distinct.sample) - set(target.draft.null_values)
    drafts = [
        _unless_nulls_are_classes(classes, draft)
        for draft in draft_columns(survey, others, answers, decimal_comma)
    ]
    if not any(draft.features for draft in drafts):
        reasons = "".join(f" {example(draft.name)} is {draft.role}." for draft in drafts[:5])
        raise Question(
            f"{place}: no column is left to learn from.{reasons} Keep one with --ids or --amounts."
        )
    drafts.insert(table.names.index(answers.label), target.draft)

    data = table.data
    rows = survey.train_rows
    data.decimal_comma = decimal_comma
    data.multiline = survey.has_line_breaks
    data.null_values[:] = dict.fromkeys(
        [*data.null_values, *(t for draft in drafts for t in draft.null_values)]
    )
    data.trim_spaces |= any(_needs_trimming(draft, survey) for draft in drafts)
    percent, data.batch_size, data.num_epochs = next(sizes for least, *sizes in _SIZES if rows >= least)
    warnings = [*table.remarks, *(f"Left out: {column}." for column in table.unreadable)]
    warnings += _skip_bad_rows(survey, target)
    held_out = None if eval_path or rows < _ROWS_TO_HOLD_OUT else Subset(100 - percent, 100)
    if not eval_path and not held_out:
        warnings.append(
            f"{rows} rows are too few to hold any out, so the metrics are of the training rows."
            " For real ones, pass --eval_input_path."
        )
    return Outline(table, target, drafts, rows, held_out, warnings)


def _require_rows(path: str, survey: Survey) -> None:
    if survey.malformed > max(_MOST_MALFORMED * (survey.rows + survey.malformed), 1):
        raise Question(
            f"{survey.malformed:,} of {survey.rows + survey.malformed:,} rows do not fit the first ones."
            f" Is the --separator right, and do all files have the same columns? {survey.first_malformed}"
        )
    if not survey.train_rows:
        raise DataError(f"{path}: no rows to read. Check the path.")


def _unless_nulls_are_classes(classes: set[str], draft: Draft) -> Draft:
    """The draft, left out if one of its null values is also a class: `null_values` holds for every field."""
    text = next((text for text in draft.null_values if text in classes), None)
    if text:
        reason = f"it has {example(text)} among its numbers, which is also a label"
        return left_out(draft.name, reason, f"Empty those cells, or pass --ids {as_argument(draft.name)}.")
    return draft


def _needs_trimming(draft: Draft, survey: Survey) -> bool:
    """Whether a column needs `trim_spaces`, since its values were profiled without their outer spaces."""
    profile = survey.profiles[draft.name]
    is_listed = "label_vocab" in draft.field_options or bool(draft.null_values)
    return profile.padded > 0 and (is_listed or (draft.input_type == "STRING" and bool(draft.features)))


def _skip_bad_rows(survey: Survey, target: Target) -> list[str]:
    warnings = []
    if survey.malformed:
        warnings.append(
            f"{survey.malformed:,} malformed row(s) will be skipped. The first: {survey.first_malformed}"
            " Until they are mended, easyinput check fails."
        )
    if target.missing:
        warnings.append(
            f"{target.missing:,} row(s) have no label and will be skipped; easyinput check lists them."
        )
    if warnings:
        policy = survey.table.data.bad_rows
        # The limit is judged as rows are read, and the first split read may hold all the bad ones.
        worst = (survey.malformed + target.missing) / survey.largest_split
        policy.action = policy.SKIP
        policy.max_fraction = min(math.ceil(200 * worst + 1) / 100, 1)
    return warnings

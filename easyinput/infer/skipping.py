"""Which rows the config may skip: those without any label and, if the user asks, all bad ones."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_rules import DTYPES
from easyinput.decode.fields import Field, FieldRules
from easyinput.decode.source import Records
from easyinput.infer.answers import Answers, Question
from easyinput.infer.labels import Target
from easyinput.infer.quoting import example
from easyinput.infer.survey import Survey
from easyinput.infer.table import record_of
from easyinput.protos.dataset_pb2 import BadRows, DatasetConfig
from easyinput.reading.bad_rows import MISSING_LABEL

_MOST_MALFORMED = 0.2
_MOST_UNLABELLED = 0.5
_OR_SKIP = "or pass --skip_bad_rows to train without"


def require_well_formed(survey: Survey, answers: Answers, may_skip: bool = True) -> None:
    count = f"{survey.malformed:,} of {survey.rows + survey.malformed:,} rows"
    if survey.malformed > max(_MOST_MALFORMED * (survey.rows + survey.malformed), 1):
        raise Question(
            f"{count} do not fit the first ones, which is too many to skip."
            f" Is the --separator right, and do all files have the same columns? {survey.first_malformed}"
        )
    if survey.malformed and not answers.skip_bad_rows:
        other_way = f", {_OR_SKIP} them" if may_skip else ""
        raise Question(f"{survey.first_malformed} Mend the malformed rows ({count}){other_way}.")


def set_bad_row_policy(
    survey: Survey, targets: Sequence[Target], answers: Answers, timeless: int
) -> list[str]:
    """Sets the table's `bad_rows`, and returns a sentence on each kind of row that it skips."""
    unlabelled = _count_unlabelled(survey, targets, answers)
    remarks = []
    if timeless and not answers.skip_bad_rows:
        raise Question(
            f"{timeless:,} of {survey.rows:,} rows have no {example(answers.time or '')}, so they have no"
            f" place among the events. Fill it in, {_OR_SKIP} them."
        )
    if timeless:
        remarks.append(f"As --skip_bad_rows asks, {timeless:,} row(s) without a time will be skipped.")
    if survey.malformed:
        remarks.append(
            f"As --skip_bad_rows asks, {survey.malformed:,} malformed row(s) will be skipped."
            " Until they are mended, easyinput check lists them and fails."
        )
    if unlabelled:
        remarks.append(
            f"{unlabelled:,} row(s) have no label and will be skipped; easyinput check lists them."
        )
    if remarks or answers.skip_bad_rows:
        policy = survey.table.data.bad_rows
        policy.action = BadRows.SKIP
        policy.only_unlabelled = not answers.skip_bad_rows
        # The limit is judged as rows are read, and the first split read may hold all the bad ones.
        worst = (survey.malformed + unlabelled + timeless) / survey.largest_split
        policy.max_fraction = min(math.ceil(200 * worst + 1) / 100, 1)
    return remarks


def _count_unlabelled(survey: Survey, targets: Sequence[Target], answers: Answers) -> int:
    """The rows that lack a label. Raises if dropping them would lose something that the model could learn."""
    if not any(target.missing for target in targets):
        return 0
    names = [target.draft.name for target in targets]
    counts = []
    for subject, files in survey.inputs.items():
        rows = 0
        count = 0
        for records in survey.again(names, files):
            lacking = np.array([_lacks(records, survey.table.data, each, each.strays) for each in targets])
            if not answers.skip_bad_rows:
                _refuse_strays(records, survey.table.data, targets, lacking)
                _refuse_partly_labelled(records, names, lacking)
            rows += records.rows
            count += int(lacking.any(axis=0).sum())
        if count == rows:
            raise Question(f"{subject}: no row has a label. Is it the right file, and the right --label?")
        if count > _MOST_UNLABELLED * rows and not answers.skip_bad_rows:
            raise Question(
                f"{subject}: {count:,} of {rows:,} rows have no {example(names[0])}. If an empty cell stands"
                f" for a value, such as 0, write that value, {_OR_SKIP} those rows."
            )
        counts.append(count)
    return sum(counts)


def _lacks(records: Records, data: DatasetConfig, target: Target, strays: Sequence[str] = ()) -> np.ndarray:
    """Marks the rows whose label is missing, or is one of `strays`."""
    draft = target.draft
    dtype = DTYPES[getattr(DatasetConfig, draft.input_type)]
    field = Field(draft.name, dtype, null_values=(*draft.null_values, *strays))
    rules = FieldRules({draft.name: field}, True, data.decimal_comma, tuple(data.null_values))
    ops = CompiledBackend()
    FieldReader(ops, records.source, rules).scalar(draft.name, is_label=True)
    lacks = np.zeros(records.rows, bool)
    for finding in ops.findings:
        lacks[finding.rows] |= finding.problem.cause == MISSING_LABEL
    return lacks


def _refuse_strays(
    records: Records, data: DatasetConfig, targets: Sequence[Target], lacking: np.ndarray
) -> None:
    for target, lacks in zip(targets, lacking, strict=True):
        is_stray = lacks & ~_lacks(records, data, target)
        if not is_stray.any():
            continue
        place = records.place(record_of(records, int(is_stray.argmax())))
        name = target.draft.name
        raise Question(
            f"{place}: the label {example(name)} is no number here, as it is in most rows. Correct it."
            " If the text means no label, pass it as --null_values, and if it is a class, pass"
            " --task classification. To train without such rows, pass --skip_bad_rows."
        )


def _refuse_partly_labelled(records: Records, names: Sequence[str], lacking: np.ndarray) -> None:
    is_partial = (lacking != lacking[0]).sum(axis=0) > 0
    if is_partial.any():
        row = int(is_partial.argmax())
        place = records.place(record_of(records, row))
        lacks = lacking[:, row].tolist()
        present = example(names[lacks.index(False)])
        absent = example(names[lacks.index(True)])
        raise Question(
            f"{place}: the row has the label {present} and no {absent},"
            " and a model needs all its labels in each row."
            f" Fill the gaps in, perhaps with 0, {_OR_SKIP} such rows."
        )

"""The options that let a field read its column as `init` has seen it."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.infer import spellings
from easyinput.infer.column import Draft
from easyinput.infer.survey import Survey

_RARE_KEY = 0.05


def complete_fields(drafts: Sequence[Draft], survey: Survey, labels: Sequence[str] = ()) -> None:
    """Adds to the drafts of one input's columns, and turns on its `trim_spaces` if one needs that."""
    for draft in drafts:
        if draft.features:
            _allow_for_gaps(draft, survey)
        if draft.is_used or draft.name in labels:
            _match_profile(draft, survey)
        if draft.name in survey.table.absent:
            draft.field_options["allow_absent"] = "true"
    if any(draft.needs_trimming for draft in drafts):
        survey.table.data.trim_spaces = True


def _allow_for_gaps(draft: Draft, survey: Survey) -> None:
    """A rare key may be in none of the eval records, or in none of a later file."""
    profile = survey.profiles[draft.name]
    is_rare = draft.name in survey.absent or profile.filled < _RARE_KEY * profile.rows
    if is_rare and survey.table.keys_vary:
        draft.field_options["allow_absent"] = "true"


def _match_profile(draft: Draft, survey: Survey) -> None:
    """Has the config read the cells as they were profiled: without outer spaces, and without Hive's nulls."""
    profile = survey.profiles[draft.name]
    is_text = draft.input_type == "STRING"
    if profile.has_hive_nulls and is_text:
        draft.null_values = [*draft.null_values, spellings.HIVE_NULL]
    # In a typed file, ids that differ by a space are different ids.
    if profile.padded and (draft.null_values or (is_text and not survey.table.is_typed)):
        draft.needs_trimming = True

"""The columns that `predict` writes: which they are, their names, and the copies of the input's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from easyinput.columns import Column
from easyinput.decode.field_steps import derived_cells
from easyinput.decode.joined_source import joined_cells
from easyinput.decode.source import Raw, Source
from easyinput.decode.spelling import spelt
from easyinput.decode.values import as_array
from easyinput.errors import ConfigError, suggestion
from easyinput.schema import Schema
from easyinput.writers.score_files import ScoreFile

SKIPPED_COLUMN = "skipped"
_ALL = "ALL_COLUMNS"


def chosen_copies(asked: Sequence[str], schema: Schema) -> list[str]:
    if [*asked] == [_ALL]:
        return [name for name in schema.rules.stored if name not in schema.targets]
    return list(dict.fromkeys(asked))


def chosen_outputs(asked: Sequence[str], known: list[str]) -> list[str]:
    if not asked or [*asked] == [_ALL]:
        return known
    chosen = []
    for name in asked:
        # EasyRec writes an output with its type, as "probs float".
        bare = name if name in known else name.rsplit(None, 1)[0]
        if bare not in known:
            raise ConfigError(f'--output_cols: the export has no output "{name}". {suggestion(bare, known)}')
        chosen.append(bare)
    return list(dict.fromkeys(chosen))


def free_name(name: str, prefix: str, taken: Sequence[str]) -> str:
    while name in taken:
        name = prefix + name
    return name


def header_of(reserved: Sequence[str], outputs: Sequence[str], skips: bool) -> list[str]:
    """Distinct names. An output keeps its own, and a copied column of that name gets a prefix."""
    results = list(outputs)
    if skips:
        results.append(free_name(SKIPPED_COLUMN, "row_", results))
    copies: list[str] = []
    for name in reserved:
        others = [other for other in reserved if other != name]
        copies.append(free_name(name, "input_", [*results, *others, *copies]))
    return [*copies, *results]


def copied_column(
    schema: Schema, source: Source, name: str, is_well_formed: np.ndarray, form: ScoreFile
) -> pa.Array:
    """A field's value for each record, with a null for those that are not well formed."""
    rules = schema.rules
    if name in rules.stored:
        return form.spread([form.copied(source, name)], is_well_formed)
    if name in rules.derived:
        raw = derived_cells(source, rules, name, is_target=name in schema.data.label_fields)
    elif (raw := joined_cells(source, rules, [name])[name]).column.splits:
        raw = Raw(Column(spelt(raw)))
    values = as_array(raw.column.values)
    has_value = is_well_formed.copy()
    if raw.missing is not None:
        values = values[~raw.missing]
        has_value[is_well_formed] = ~raw.missing
    return form.spread([form.output(Column(values))], has_value)

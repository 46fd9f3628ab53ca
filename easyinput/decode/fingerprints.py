"""Numbers that stand for cells of any form, to see whether a field changes from row to row."""

from __future__ import annotations

import numpy as np

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import Raw
from easyinput.decode.vocabulary import KEY_SPACE

_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(raw: Raw) -> np.ndarray:
    """An evenly spread number for each row's value or list, and 0 for a missing one."""
    values = raw.column.values
    if isinstance(values, Text):
        numbers = CompiledBackend().hash(values, [KEY_SPACE]).astype(np.uint64)
        is_filled = values.lengths > 0
    else:
        numbers = values.astype(np.float64 if values.dtype.kind == "f" else np.int64).view(np.uint64)
        is_filled = np.ones(len(values), bool) if raw.missing is None else ~raw.missing
    numbers = (numbers + np.uint64(1)) * _SCATTER * is_filled
    for splits in reversed(raw.column.splits):
        numbers = np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(numbers)])[splits])
    return numbers

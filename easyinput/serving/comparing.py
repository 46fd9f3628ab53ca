"""Comparing features row by row, up to the rounding in which training and serving may differ."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.values import as_array

# A vectorised op may round the last bit of a float32 by the value's place in its batch.
_TOLERANCE = 1e-6
# A server's threads flush subnormal numbers to zero.
_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


def listed(column: Column) -> list[Any]:
    """Each row as a plain value or nested lists."""
    rows = as_array(column.values).tolist()
    for splits in reversed(column.splits):
        rows = [rows[start:stop] for start, stop in pairwise(splits.tolist())]
    return rows


def same(left: Any, right: Any) -> bool:
    if left == right:
        return True
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=_TOLERANCE, abs_tol=_SMALLEST_NORMAL)
    return False


def differing_rows(left: Column, right: Column) -> list[int]:
    if all(map(np.array_equal, _arrays(left), _arrays(right))):
        return []
    pairs = zip(listed(left), listed(right), strict=True)
    return [row for row, pair in enumerate(pairs) if not same(*pair)]


def _arrays(column: Column) -> list[np.ndarray]:
    if isinstance(column.values, Text):
        return [*column.splits, column.values.lengths, column.values.packed().data]
    return [*column.splits, column.values]

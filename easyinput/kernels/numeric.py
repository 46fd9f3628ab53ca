"""Arithmetic on features for which NumPy has no vectorised loop."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import int32, int64, uint64

from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import VECTOR, prefetch, use_wide_vectors

LEAST_NORMAL_FLOAT32 = float(np.finfo(np.float32).tiny)
_LEAST_NORMAL_FLOAT64 = float(np.finfo(np.float64).tiny)
_MANTISSA_BITS = np.uint64(52)
_EXPONENT_BIAS = 1023
_ONE_BITS = np.float64(1).view(np.uint64)
_ROOT_OF_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_TWO_TO_52_BITS = np.float64(2**52).view(np.uint64)
# log(2) in two parts, so that the first times any exponent is exact.
_LOG_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LOG_2_LOW = 1.9082149292705877e-10
_ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))
_MOST_COUNTED_BOUNDARIES = 32
_TILE = 256
_ROWS_AHEAD = 16


@helper
def _rounded(value: float) -> Any:
    rounded = np.float32(value)
    return np.float32(0) if abs(rounded) < LEAST_NORMAL_FLOAT32 else rounded


@kernel
def round_to_float32(values: Any, out: Any) -> None:
    use_wide_vectors()
    for at in range(len(values)):
        out[at] = _rounded(values[at])


@kernel
def are_normal(values: Any) -> bool:
    """Whether `round_to_float32` would leave these float32 as they are, to the bit."""
    use_wide_vectors()
    changed = False
    for at in range(len(values)):
        value = np.float32(values[at])
        changed |= (abs(value) < np.float32(LEAST_NORMAL_FLOAT32)) & (value.view(np.uint32) != 0)
    return not changed


@kernel
def round_rows_to_float32(values: Any, out: Any) -> None:
    """For some columns of a wider matrix, which would otherwise be copied first."""
    for row in range(len(values)):
        later = int64(values.ctypes.data) + (row + _ROWS_AHEAD) * values.strides[0]
        for offset in range(0, (values.shape[1] + 7) * values.itemsize, VECTOR):
            prefetch(later + offset)
        for column in range(values.shape[1]):
            out[row, column] = _rounded(values[row, column])


@helper
def _log(value: float, correction: float) -> float:
    """log(value) + correction, to within the last bit. Without branches or calls, so that it vectorises."""
    # value = 2**exponent * (1 + fraction), with 1 + fraction between the roots of 1/2 and 2.
    bits = np.float64(value).view(np.uint64)
    biased = (bits + (_ONE_BITS - _ROOT_OF_HALF_BITS)) >> _MANTISSA_BITS
    fraction = np.uint64(bits + _ONE_BITS - (biased << _MANTISSA_BITS)).view(np.float64) - 1.0
    # AVX2 cannot convert an integer to a float64, so the exponent is written into one's mantissa.
    exponent = np.uint64(biased | _TWO_TO_52_BITS).view(np.float64) - (2.0**52 + _EXPONENT_BIAS)
    # log(1 + fraction) = 2 * atanh(ratio).
    ratio = fraction / (2.0 + fraction)
    square = ratio * ratio
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = (series + coefficient) * square
    small_terms = exponent * _LOG_2_LOW + correction - ratio * (fraction - series)
    result: float = exponent * _LOG_2_HIGH + (fraction + small_terms)
    result = result if value >= _LEAST_NORMAL_FLOAT64 else -np.inf
    result = result if value < np.inf else value
    return result if value >= 0 else np.nan


@kernel
def log(values: Any, out: Any) -> None:
    for at in range(len(values)):
        out[at] = _log(values[at], 0.0)


@helper
def _log1p(value: float) -> float:
    total = 1.0 + value
    lost_in_the_sum = value - (total - 1.0)
    return _log(total, lost_in_the_sum / total)


@kernel
def log1p(values: Any, out: Any) -> None:
    for at in range(len(values)):
        out[at] = _log1p(values[at])


@kernel
def log1p_of_counts(values: Any, table: Any, out: Any) -> None:
    """As `log1p` for float32, rounded to float32. `table` holds its results for the first whole numbers."""
    use_wide_vectors()
    for first in range(0, len(values), _TILE):
        numbers = values[first : first + _TILE]
        results = out[first : first + _TILE]
        places = results.view(np.uint32)
        others = _put_places(numbers, len(table), places)
        if others > len(numbers) // 8:
            for at in range(len(numbers)):
                results[at] = _rounded(_log1p(np.float64(numbers[at])))
            continue
        for at in range(len(numbers)):
            results[at] = table[places[at]]
        for at in range(len(numbers) if others else 0):
            if _place_of(numbers[at], len(table)) != numbers[at]:
                results[at] = _rounded(_log1p(np.float64(numbers[at])))


@helper
def _place_of(number: Any, count: int) -> Any:
    """A whole number below `count`, which is the number itself if it can be. NaN gives 0."""
    above_zero = number if number > np.float32(0) else np.float32(0)
    return int32(above_zero if above_zero < np.float32(count - 1) else np.float32(count - 1))


@helper
def _put_places(numbers: Any, count: int, places: Any) -> int:
    """Returns how many of the numbers are not their own place."""
    others = int32(0)
    for at in range(len(numbers)):
        place = _place_of(numbers[at], count)
        places[at] = place
        others = int32(others + int32(np.float32(place) != numbers[at]))
    return others


@kernel
def bucketize(values: Any, boundaries: Any, out: Any) -> None:
    """The number of boundaries at or below each value. Both matrices have a column for each feature."""
    use_wide_vectors()
    count = len(boundaries)
    for row in range(len(values)):
        numbers = values[row]
        buckets = out[row]
        if count <= _MOST_COUNTED_BOUNDARIES and len(numbers) >= 8:
            # Many features with few boundaries are compared side by side, in vectors.
            for column in range(len(numbers)):
                buckets[column] = 0
            for index in range(count):
                edges = boundaries[index]
                for column in range(len(numbers)):
                    buckets[column] += edges[column] <= numbers[column]
        else:
            for column in range(len(numbers)):
                buckets[column] = _upper_bound(boundaries, column, numbers[column])


@helper
def _upper_bound(boundaries: Any, column: int, value: float) -> int:
    """A binary search whose steps do not depend on the value, so that no branch is mispredicted."""
    low = 0
    left = len(boundaries)
    while left > 1:
        half = left >> 1
        low += half * (boundaries[uint64(low + half - 1), column] <= value)
        left -= half
    return low + (boundaries[uint64(low), column] <= value)

"""Changing the type of values exactly, or rejecting their rows."""

from __future__ import annotations

from dataclasses import dataclass

from easyinput.columns import Array
from easyinput.decode import problems
from easyinput.decode.backend import FLOAT_LIMITS, INTEGER_RANGES, Backend
from easyinput.decode.faults import is_known_clear
from easyinput.kernels.numbers import DECIMAL_COMMA, EXACT_BELOW, REFUSE_ROUNDED

_MAGNITUDE = ["bool", "int32", "int64", "float32", "float64"]
_EXACT_BELOW = {"float16": 2**11, "float32": 2**24, "float64": EXACT_BELOW}


@dataclass(frozen=True)
class Site:
    """Whose values these are: one field, or one for each column; and how items group into rows."""

    names: tuple[str, ...]
    splits: tuple[Array, ...] = ()
    is_exact: bool = False
    """The values are ids, so none may have been rounded."""


def to_numbers(ops: Backend, values: Array, dtype: str, site: Site, flags: int = 0) -> tuple[Array, Array]:
    """Text or numbers as `dtype`, and which were missing. Floats may round; integers must be exact."""
    source = ops.dtype(values)
    problem = problems.bad_number(site.names, dtype, bool(flags & DECIMAL_COMMA))
    if source == "string":
        parsed = ops.parse(values, dtype, flags | REFUSE_ROUNDED if site.is_exact else flags)
        ops.reject(parsed.bad, problem, lambda: values, site.splits)
        return parsed.values, parsed.missing
    if source not in FLOAT_LIMITS and _MAGNITUDE.index(source) <= _MAGNITUDE.index(dtype):
        return ops.cast(values, dtype), ops.zeros(values, "bool")
    reject_rounded(ops, values, site)
    misfits = ~_fits(ops, values, dtype)
    if is_known_clear(misfits):
        return ops.cast(values, dtype), misfits
    missing = ops.is_nan(values)
    ops.reject(misfits & ~missing, problem, lambda: values, site.splits)
    return ops.cast(ops.zeroed(values, misfits), dtype), missing


def to_seconds(ops: Backend, times: Array, dtype: str, site: Site) -> Array:
    parsed = ops.parse_time(times)
    ops.reject(parsed.bad, problems.bad_time(site.names), lambda: times, site.splits)
    return to_numbers(ops, parsed.values, dtype, site)[0]


def to_text(ops: Backend, numbers: Array, missing: Array | None, site: Site) -> Array:
    """Whole numbers in decimal. Tools that lack nullable integers store ids as floats."""
    if ops.dtype(numbers) in FLOAT_LIMITS:
        reject_rounded(ops, numbers, site)
        fits = _fits(ops, numbers, "int64")
        absent = ops.is_nan(numbers)
        floats = numbers
        ops.reject(~(fits | absent), problems.fraction_for_text(site.names), lambda: floats, site.splits)
        numbers = ops.cast(ops.zeroed(floats, ~fits), "int64")
        missing = absent if missing is None else missing | absent
    text = ops.format(numbers)
    return text if missing is None else ops.zeroed(text, missing)


def reject_rounded(ops: Backend, numbers: Array, site: Site) -> None:
    """Rejects the ids in floats that are too large to have kept their last digits."""
    dtype = ops.dtype(numbers)
    if site.is_exact and dtype in FLOAT_LIMITS:
        problem = problems.rounded_id(site.names, dtype, _EXACT_BELOW[dtype])
        ops.reject(abs(numbers) >= float(_EXACT_BELOW[dtype]), problem, lambda: numbers, site.splits)


def _fits(ops: Backend, numbers: Array, dtype: str) -> Array:
    if ops.dtype(numbers) not in FLOAT_LIMITS:
        low, high = INTEGER_RANGES[dtype]
        return (numbers >= low) & (numbers <= high)
    if ops.dtype(numbers) == dtype:
        return ops.math("is_finite", numbers)
    wide = ops.cast(numbers, "float64")
    if dtype in FLOAT_LIMITS:
        return abs(wide) < ops.constant([FLOAT_LIMITS[dtype]], "float64")
    low, high = INTEGER_RANGES[dtype]
    return (wide >= float(low)) & (wide < float(high + 1)) & ops.equal(ops.floor(wide), wide)

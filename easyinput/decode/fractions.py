"""Seconds with a fraction, as the time of a join holds them.

They travel as float64 where that tells them apart, and otherwise as decimal text. Both are read back as
whole seconds and nanoseconds, so that a time compares alike whatever form it came in.
"""

from __future__ import annotations

import numpy as np

from easyinput.columns import Array, Column, Text
from easyinput.config.time_units import MICROSECONDS, NANOSECONDS
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.faults import is_known_clear
from easyinput.decode.source import Raw

IN_A_MICROSECOND = NANOSECONDS // MICROSECONDS
# Below these, a float64 keeps the microseconds of a time, or its halves of a second.
_WITH_MICROSECONDS = 2**32
_WITH_HALVES = 2**50


def exact_seconds(seconds: np.ndarray, nanoseconds: np.ndarray, missing: np.ndarray | None) -> Raw:
    """In the cheapest form that loses nothing."""
    ops = CompiledBackend()
    if not nanoseconds.any():
        return Raw(Column(seconds), missing)
    if not (nanoseconds % IN_A_MICROSECOND).any() and abs(seconds).max() < _WITH_MICROSECONDS:
        return Raw(Column(as_floats(ops, seconds, nanoseconds)), missing)
    text = decimal_seconds(seconds, nanoseconds)
    return Raw(Column(text if missing is None else ops.zeroed(text, missing)))


def decimal_seconds(seconds: np.ndarray, nanoseconds: np.ndarray) -> Text:
    """With nine decimals."""
    ops = CompiledBackend()
    is_negative = (seconds < 0) & (nanoseconds > 0)
    # A leading 1 keeps the zeros after the point.
    digits = ops.format(np.where(is_negative, NANOSECONDS - nanoseconds, nanoseconds) + NANOSECONDS)
    digits, _ = ops.drop_prefixes(digits, ops.take(ops.constant([b"1"], "string"), np.zeros_like(seconds)))
    signs = ops.take(ops.constant([b"", b"-"], "string"), (seconds < 0).astype(np.int64))
    return ops.join([signs, ops.format(abs(seconds + is_negative)), ".", digits])


def as_floats(ops: Backend, seconds: Array, nanoseconds: Array) -> Array:
    """Floored to the microsecond, since a float64 would round finer times, some of them up."""
    wholes = ops.cast(seconds, "float64")
    microseconds = ops.cast(nanoseconds // IN_A_MICROSECOND, "float64")
    return ops.where(microseconds > 0, (wholes * MICROSECONDS + microseconds) / MICROSECONDS, wholes)


def split_fractions(ops: Backend, values: Array, flags: int) -> tuple[Array, Array]:
    """The values floored, in their own type, and the nanoseconds that this took off.

    One whose fraction cannot be read exactly stays as it is, and so is no integer to its reader.
    """
    if ops.dtype(values) == "string":
        return _split_text(ops, values, flags)
    if ops.dtype(values) not in FLOAT_LIMITS:
        return values, ops.zeros(values, "int64")
    floats = ops.cast(values, "float64")
    floats = ops.where(abs(floats) < float(_WITH_MICROSECONDS), floats, ops.zero("float64"))
    wholes = ops.floor(floats)
    nanoseconds = ops.cast(ops.floor((floats - wholes) * MICROSECONDS + 0.5), "int64") * IN_A_MICROSECOND
    is_split = ops.equal(as_floats(ops, wholes, nanoseconds), floats) & (nanoseconds > 0)
    return ops.where(is_split, ops.floor(values), values), ops.zeroed(nanoseconds, ~is_split)


def _split_text(ops: Backend, text: Array, flags: int) -> tuple[Array, Array]:
    digits = ops.nanoseconds(text)
    if is_known_clear(digits > 0):
        return text, digits
    parsed = ops.parse(text, "float64", flags)
    is_split = (digits > 0) & ~parsed.bad & (abs(parsed.values) < float(_WITH_HALVES))
    nanoseconds = ops.zeroed(ops.where(parsed.values < 0, NANOSECONDS - digits, digits), ~is_split)
    floats = ops.zeroed(parsed.values, ~is_split)
    wholes = ops.floor(floats - ops.cast(nanoseconds, "float64") / NANOSECONDS + 0.5)
    return ops.where(is_split, ops.format(ops.cast(wholes, "int64")), text), nanoseconds

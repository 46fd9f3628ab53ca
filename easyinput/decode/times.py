"""Reading a time with the fraction of its second, by which it is compared. Features get whole seconds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Array
from easyinput.config.time_units import NANOSECONDS, TICKS_OF_ARROW
from easyinput.decode.convert import Site, to_seconds
from easyinput.decode.fields import FieldReader
from easyinput.decode.fractions import exact_seconds
from easyinput.decode.source import NamedSource, Source


class Times(NamedTuple):
    """A time for each row. An integer in another unit than seconds is all in `seconds`."""

    seconds: Array
    nanoseconds: Array
    missing: Array


def holds_timestamps(source: Source, name: str) -> bool:
    """Whether the file's own type for the field is a timestamp or a date."""
    array = source.stored(name)
    return array is not None and str(array.type).startswith(("timestamp", "date"))


def read_times(reader: FieldReader, name: str) -> Times:
    """Of an integer or an `iso_time` field."""
    ops = reader.ops
    if reader.rules.fields[name].is_time:
        texts = reader.scalar(name, "string")
        return Times(
            to_seconds(ops, texts, "int64", Site((name,))), ops.nanoseconds(texts), ops.is_empty(texts)
        )
    seconds, gaps = reader.scalars_and_gaps([name], "int64")
    return Times(ops.reshape(seconds, [-1]), reader.nanoseconds(name), ops.reshape(gaps, [-1]))


def read_stored_times(reader: FieldReader, name: str) -> Times:
    """As `read_times`, but also of timestamps whose field is declared otherwise, or drops their fraction."""
    if not holds_timestamps(reader.source, name):
        return read_times(reader, name)
    field = replace(reader.rules.fields[name], dtype="int64", is_time=False, keeps_fraction=True)
    raw = exact_seconds(*_split(reader.source.stored(name)))
    default = field.default if isinstance(field.default, int) else None
    rules = reader.rules.with_field(replace(field, default=default))
    return read_times(FieldReader(reader.ops, NamedSource({name: raw}), rules), name)


def _split(timestamps: Any) -> Times:
    times = timestamps.to_numpy(zero_copy_only=False)
    missing = np.isnat(times)
    times = np.where(missing, np.zeros(1, times.dtype), times)
    unit = getattr(timestamps.type, "unit", "s")
    seconds, ticks = np.divmod(times.astype(f"datetime64[{unit}]").view(np.int64), TICKS_OF_ARROW[unit])
    return Times(seconds, ticks * (NANOSECONDS // TICKS_OF_ARROW[unit]), missing)

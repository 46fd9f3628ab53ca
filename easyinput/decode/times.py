"""Reading a time with the fraction of its second, by which it is compared. Features get whole seconds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from easyinput.columns import Array, Column
from easyinput.config.time_units import NANOSECONDS, TICKS_OF_ARROW
from easyinput.decode.convert import Site, to_seconds
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field
from easyinput.decode.source import NamedSource, Raw, Source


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
    """Of an integer or an `iso_time` field. Timestamps keep their fraction however they are declared."""
    ops = reader.ops
    field = reader.rules.fields[name]
    if holds_timestamps(reader.source, name):
        times = _split(reader.source.stored(name))
        default = field.default if isinstance(field.default, int) else None
        field = replace(
            field, dtype="int32" if field.dtype == "int32" else "int64", default=default, is_time=False
        )
        return _with_rules(reader, field, Raw(Column(times.seconds), times.missing), times.nanoseconds)
    if field.is_time:
        texts = reader.scalar(name, "string")
        seconds = to_seconds(ops, texts, "int64", Site((name,)))
        return Times(seconds, ops.nanoseconds(texts), ops.is_empty(texts))
    if field.keeps_fraction:
        return _with_rules(reader, field, *reader.floored(name))
    seconds, gaps = reader.scalars_and_gaps([name], "int64")
    seconds = ops.reshape(seconds, [-1])
    return Times(seconds, ops.zeros(seconds, "int64"), ops.reshape(gaps, [-1]))


def _with_rules(reader: FieldReader, field: Field, seconds: Raw, nanoseconds: Array) -> Times:
    """The field's type, nulls and default apply to the whole seconds."""
    rules = reader.rules.with_field(replace(field, keeps_fraction=False))
    whole = read_times(FieldReader(reader.ops, NamedSource({field.name: seconds}), rules), field.name)
    return whole._replace(nanoseconds=nanoseconds)


def _split(timestamps: Any) -> Times:
    times = timestamps.to_numpy(zero_copy_only=False)
    missing = np.isnat(times)
    times = np.where(missing, np.zeros(1, times.dtype), times)
    unit = getattr(timestamps.type, "unit", "s")
    seconds, ticks = np.divmod(times.astype(f"datetime64[{unit}]").view(np.int64), TICKS_OF_ARROW[unit])
    return Times(seconds, ticks * (NANOSECONDS // TICKS_OF_ARROW[unit]), missing)

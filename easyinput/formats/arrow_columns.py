"""Arrow arrays as raw columns, straight from their buffers."""

from __future__ import annotations

from decimal import Decimal

import numpy as np
import pyarrow as pa

from easyinput.columns import Column, Text, concat_values, ranges, splits_of, take_values
from easyinput.config.time_units import DAY, MICROSECONDS, NANOSECONDS, TICKS_OF_ARROW
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.fractions import exact_seconds
from easyinput.decode.source import Raw
from easyinput.kernels.arrow import text_spans
from easyinput.kernels.numbers import EXACT_BELOW
from easyinput.kernels.parquet import clear_nulls

DEEPEST_LIST = 2
_UUID_HYPHENS = (8, 12, 16, 20)
VECTOR_MEMBERS = frozenset({"type", "size", "indices", "values"})


def is_readable(kind: pa.DataType, depth: int = 0) -> bool:
    if is_list(kind):
        return depth < DEEPEST_LIST and is_readable(kind.value_type, depth + 1)
    if pa.types.is_map(kind):
        return not depth and all(is_readable(part, DEEPEST_LIST) for part in (kind.key_type, kind.item_type))
    if is_vector(kind):
        return depth < DEEPEST_LIST
    return not pa.types.is_nested(getattr(kind, "storage_type", kind))


def is_vector(kind: pa.DataType) -> bool:
    """Whether it is the struct in which Spark ML stores a vector, or a list of those."""
    while is_list(kind):
        kind = kind.value_type
    if not pa.types.is_struct(kind) or sorted(member.name for member in kind) != sorted(VECTOR_MEMBERS):
        return False
    if not (is_list(kind["indices"].type) and is_list(kind["values"].type)):
        return False
    integers = kind["type"].type, kind["size"].type, kind["indices"].type.value_type
    return all(map(_is_whole_or_null, integers)) and pa.types.is_floating(kind["values"].type.value_type)


def _is_whole_or_null(kind: pa.DataType) -> bool:
    return pa.types.is_signed_integer(kind) or pa.types.is_null(kind)


def raw_of(array: pa.Array, wants_fraction: bool, is_exact: bool = False) -> Raw:
    """Dates and times become epoch seconds, whatever the file's unit: floored, or with their fraction.

    `is_exact` asks for the form of `decode.fractions`, which rounds nothing.
    """
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return raw_of(array.storage, wants_fraction, is_exact)
    if pa.types.is_dictionary(kind):
        return _decoded(array, wants_fraction, is_exact)
    if is_list(kind):
        items = raw_of(array.flatten(), wants_fraction, is_exact)
        return Raw(as_items(items).grouped(splits_of(list_lengths(array))))
    if pa.types.is_map(kind):
        return _pairs(array)
    if pa.types.is_boolean(kind):
        array = array.cast(pa.int8())
    if pa.types.is_temporal(kind):
        return _seconds(array, wants_fraction, is_exact)
    if pa.types.is_float16(kind) and not wants_fraction:
        # It may hold ids, and only its own type shows from where on those were rounded.
        raw = _numbers(array)
        return Raw(Column(raw.column.values.astype(np.float16)), raw.missing)
    if pa.types.is_floating(kind) or pa.types.is_signed_integer(array.type):
        return _numbers(array)
    if pa.types.is_unsigned_integer(kind):
        raw = _numbers(array)
        # Past int64 a number wraps around, and only text can hold it.
        if raw.column.values.min(initial=0) >= 0:
            return raw
    return Raw(Column(_text(array)))


def as_sent(array: pa.Array) -> pa.Array:
    """With UUIDs and decimals as the text that a client would send, also in lists and dictionaries."""
    kind = array.type
    if getattr(kind, "extension_name", "") == "arrow.uuid":
        return _uuid_texts(array.storage)
    if pa.types.is_decimal(kind):
        return _decimal_texts(array)
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(array.indices, as_sent(array.dictionary), safe=False)
    if is_list(kind) and any(name in str(kind) for name in ("arrow.uuid", "decimal")):
        return regrouped(array, as_sent(array.flatten()))
    return array


def as_items(raw: Raw) -> Column:
    """As the items of lists. A null item is "" or NaN, so integers with nulls among them become text."""
    column = raw.column
    if raw.missing is None:
        return column
    is_float = column.values.dtype.kind == "f"
    return column.with_values(np.where(raw.missing, np.nan, column.values) if is_float else as_text(raw))


def as_text(raw: Raw) -> Text:
    """Whole numbers as the ids that they may be, other floats in their shortest spelling, and NaN as ""."""
    values = raw.column.values
    if isinstance(values, Text):
        return values
    ops = CompiledBackend()
    if values.dtype.kind == "f":
        values = values.astype(np.promote_types(values.dtype, np.float32), copy=False)
        is_whole = (np.floor(values) == values) & (np.abs(values) < EXACT_BELOW)
        fractions = _text(pa.array(values, mask=is_whole | np.isnan(values)))
        text = ops.where(is_whole, ops.format(np.where(is_whole, values, 0).astype(np.int64)), fractions)
    else:
        text = ops.format(values)
    return Text(text.data, text.spans if raw.missing is None else text.spans * ~raw.missing)


def regrouped(lists: pa.Array, items: pa.Array) -> pa.Array:
    """`items` in lists as long as those of `lists`."""
    nulls = lists.is_null() if lists.null_count else None
    return pa.LargeListArray.from_arrays(splits_of(list_lengths(lists)), items, mask=nulls)


def _uuid_texts(array: pa.FixedSizeBinaryArray) -> pa.Array:
    octets = _view(array.buffers()[1], np.uint8, 16 * array.offset, 16 * len(array))
    digits = np.frombuffer(octets.data.hex().encode(), np.uint8).reshape(-1, 32)
    characters = np.insert(digits, _UUID_HYPHENS, ord("-"), axis=1)
    texts = pa.Array.from_buffers(pa.binary(36), len(array), [None, pa.py_buffer(characters.tobytes())])
    if not array.null_count:
        return texts
    return texts.take(pa.array(np.arange(len(array)), mask=array.is_null().to_numpy(zero_copy_only=False)))


def _decimal_texts(array: pa.Array) -> pa.Array:
    """Without an exponent, and without zeros at the end of the fraction."""
    import pyarrow.compute as pc

    texts = array.cast(pa.large_string())
    if array.type.scale <= 0:
        return texts
    plain = pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")
    # Arrow spells a number below 0.000001 with an exponent, 0 included.
    is_tiny = pc.match_substring(texts, "E").fill_null(False)
    tiny = texts.filter(is_tiny).dictionary_encode()
    spelt = [f"{Decimal(text):f}".rstrip("0").rstrip(".") for text in tiny.dictionary.to_pylist()]
    return pc.replace_with_mask(plain, is_tiny, pa.array(spelt, pa.large_string()).take(tiny.indices))


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _view(
    buffer: pa.Buffer | None, dtype: np.typing.DTypeLike, start: int = 0, count: int = -1
) -> np.ndarray:
    if not buffer:
        return np.zeros(max(count, 0), dtype)
    values = np.frombuffer(buffer, dtype, count, start * np.dtype(dtype).itemsize)
    return values if values.flags.writeable else values.copy()


def _numbers(array: pa.Array) -> Raw:
    kind = array.type
    size = array.type.bit_width // 8
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    values = _view(array.buffers()[1], f"{letter}{size}", array.offset, len(array))
    values = values.astype(np.int64 if letter != "f" else f"f{max(size, 4)}", copy=False)
    if not array.null_count:
        return Raw(Column(values))
    cleared = np.empty_like(values)
    missing = np.empty(len(values), bool)
    clear_nulls(values, _view(array.buffers()[0], np.uint8), array.offset, cleared, missing)
    return Raw(Column(cleared), missing)


def _seconds(array: pa.Array, wants_fraction: bool, is_exact: bool) -> Raw:
    raw = _numbers(array)
    ticks = raw.column.values
    if pa.types.is_date32(array.type):
        return Raw(Column(ticks * DAY), raw.missing)
    per_second = TICKS_OF_ARROW[getattr(array.type, "unit", "ms")]
    if is_exact:
        seconds = ticks // per_second
        return exact_seconds(
            seconds, (ticks - seconds * per_second) * (NANOSECONDS // per_second), raw.missing
        )
    if wants_fraction and per_second > MICROSECONDS and pa.types.is_timestamp(array.type):
        # A float would round nanoseconds, some of them up into a later entry of a join.
        ticks = ticks // (per_second // MICROSECONDS)
        per_second = MICROSECONDS
    return Raw(Column(ticks / per_second if wants_fraction else ticks // per_second), raw.missing)


def _text(array: pa.Array) -> Text:
    kind = array.type
    if not (pa.types.is_string(kind) or pa.types.is_binary(kind)):
        array = array.cast(pa.large_binary() if "binary" in str(kind) else pa.large_string())
    validity, offsets, data = array.buffers()
    is_large = array.type in (pa.large_binary(), pa.large_string())
    edges = _view(offsets, np.int64 if is_large else np.int32, array.offset, len(array) + 1)
    spans = np.empty(len(array), np.int64)
    text_spans(edges, _view(validity if array.null_count else None, np.uint8), array.offset, spans)
    return Text(_view(data, np.uint8)[edges[0] : edges[-1]], spans)


def _decoded(array: pa.DictionaryArray, wants_fraction: bool, is_exact: bool) -> Raw:
    entries = raw_of(array.dictionary, wants_fraction, is_exact).column.values
    codes = _numbers(array.indices)
    if not isinstance(entries, Text) or not len(entries):
        return raw_of(array.dictionary_decode(), wants_fraction, is_exact)
    text = take_values(entries, codes.column.values)
    return Raw(Column(text if codes.missing is None else Text(text.data, text.spans * ~codes.missing)))


def _pairs(maps: pa.MapArray) -> Raw:
    """A list of [key, value] texts for each map, without the keys whose value is null or NaN."""
    edges = maps.offsets.to_numpy().astype(np.int64) if len(maps) else np.zeros(1, np.int64)
    entries = ranges(edges[:-1], np.diff(edges) * maps.is_valid().to_numpy(zero_copy_only=False))
    is_given = ~maps.items.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)[entries.values]
    positions = entries.values[is_given]
    keys, values = (as_text(raw_of(as_sent(part.take(positions)), False)) for part in (maps.keys, maps.items))
    texts = concat_values([keys[:, None], values[:, None]], axis=1).reshape([-1])
    return Raw(Column(texts, (splits_of(is_given)[entries.splits[0]], np.arange(0, len(texts) + 1, 2))))


def list_lengths(array: pa.Array) -> np.ndarray:
    import pyarrow.compute

    return _numbers(pyarrow.compute.list_value_length(array)).column.values

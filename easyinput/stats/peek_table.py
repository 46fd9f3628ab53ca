"""A peeked row as a table, with a line for each output."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from easyinput import terminal
from easyinput.config.validation import feature_keys
from easyinput.schema import Schema
from easyinput.spec import SAMPLE_WEIGHT
from easyinput.stats.peek import Rejected, Row

_HEADINGS = ("key", "raw", "parsed", "encoded")


def table_of(row: Row | Rejected, schema: Schema, width: int) -> str:
    """`width` is the most characters in a value."""
    if isinstance(row, Rejected):
        return terminal.printable(f"{row.place}: bad row: {row.error}")
    lines = terminal.table([_HEADINGS, *_lines(row, schema, width)])
    return "\n  ".join([terminal.printable(row.place), *lines])


def _lines(row: Row, schema: Schema, width: int) -> Iterator[tuple[str, ...]]:
    def cells(fields: Sequence[str]) -> str:
        return ", ".join(_spelt(row.raw[name], width // len(fields)) for name in fields)

    def line(key: str, fields: Sequence[str]) -> tuple[str, ...]:
        forms = (_spelt(form[key], width) if key in form else "" for form in (row.parsed, row.encoded))
        return key, cells(fields), *forms

    for name, value in row.labels.items():
        label = _spelt(value, width)
        yield f"{name} (label)", cells([name]), label, label
    for _, config in schema.feature_configs:
        # Weights from a second input would otherwise be shown twice.
        keys = [key for key in feature_keys(config) if key not in config.input_names[1:]]
        yield line(config.feature_name, config.input_names)
        yield from (line(key, ()) for key in keys if key != config.feature_name and key in row.parsed)
    if schema.data.sample_weight and SAMPLE_WEIGHT in row.encoded:
        yield line(SAMPLE_WEIGHT, [schema.data.sample_weight])
    if not row.labels and not row.encoded:
        yield from (line(name, [name]) for name in row.raw)


def _spelt(value: Any, width: int) -> str:
    """Text is quoted. What is too long is cut, and says how long it is."""
    if isinstance(value, str):
        if len(value) <= max(width, 16):
            return f'"{value}"'
        return f'"{value[: max(width - 14, 8)]}"... ({len(value):,} long)'
    if not isinstance(value, list):
        return "null" if value is None else str(value).lower()
    items: list[str] = []
    for item in value:
        items.append(_spelt(item, width))
        if len(", ".join(items)) > width and len(value) > 1:
            kept = items[: max(len(items) * 2 // 3 - 1, 1)]
            return f"[{', '.join(kept)}, ... {len(value):,} in all]"
    return f"[{', '.join(items)}]"

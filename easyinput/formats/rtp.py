"""RTP lines: columns of labels and ids, and one column that joins all the other fields. Nothing is quoted."""

from __future__ import annotations

import copy
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from easyinput.columns import Column, Text, byte_array
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.source import BadRow, Records
from easyinput.errors import ConfigError
from easyinput.formats.text.file import Lines
from easyinput.formats.text.lines import (
    CellSource,
    LineRecords,
    Survey,
    UnquotedLayout,
    filled_lines,
    mark_length,
)
from easyinput.formats.text.splitter import TextLayout, TextSplitter
from easyinput.kernels.spans import LENGTH_BITS
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.schema import Schema

_SAMPLED_ROWS = 100


class RtpSplitter(TextSplitter):
    """Reads the RTP files of one input."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(_with_stored_labels(schema))
        self._selected = _selected_columns(self.data)
        self._used_fields = schema.used_fields

    def find_layout(self, path: str, head: bytes) -> TextLayout:
        return _find_layout(self.data, self._used_fields, self._selected, head)


def _with_stored_labels(schema: Schema) -> DatasetConfig:
    """With the fields of the label columns as `label_fields`. A derived label has the first one behind it."""
    rules = schema.rules
    if rules.stored.keys() >= set(schema.data.label_fields):
        return schema.data
    declared = list(rules.stored)
    labels = [
        name for name in schema.data.label_fields if name not in rules.derived or rules.derived[name].names
    ]
    # A label that a table gives has no column.
    behind = [[each for each in rules.read_for([name]) if each in rules.stored] for name in labels]
    columns = list(dict.fromkeys(min(names, key=declared.index) for names in behind if names))
    if columns != declared[: len(columns)]:
        raise ConfigError(
            f"in RTP lines, the labels' own columns would hold {', '.join(columns)}, since a derived label"
            " has the first field behind it there. Declare these first in input_fields, in that order.",
            ("data_config", "label_fields"),
        )
    data = copy.deepcopy(schema.data)
    data.label_fields[:] = columns
    return data


def _selected_columns(data: DatasetConfig) -> list[int]:
    count = len(data.label_fields) + 1
    if not data.selected_cols:
        return []
    if not re.fullmatch(rf"\s*\d+\s*(,\s*\d+\s*){{{count - 1}}}", data.selected_cols):
        raise ConfigError(
            f'selected_cols "{data.selected_cols}" must list {count} column numbers, counted from 0:'
            " one for each label, then the one that holds the other fields.",
            ("data_config", "selected_cols"),
        )
    return [int(number) for number in data.selected_cols.split(",")]


@dataclass(frozen=True)
class _RtpLayout(UnquotedLayout):
    """Which columns of a file hold the labels and the joined fields."""

    data: DatasetConfig
    used_fields: Collection[str]
    selected: Sequence[int]
    width: int
    takes_rest: bool
    """Whether the joined fields run to the end of the line, and so may hold `rtp_separator`."""
    body: int

    def records(self, lines: Lines, longest: int) -> Records:
        records = filled_lines(lines.data)
        cells, faults = self.cut(records)
        positions = {name: at for at, name in enumerate([*self.data.label_fields, *self._joined_names])}
        survey = Survey.of(lines.data, self.data.separator)
        source = CellSource(cells, positions, survey.has_spaces)
        utf8_fields = self.used_fields if survey.has_high_bytes else ()
        return LineRecords(lines, records, source, faults, longest, utf8_fields)

    @property
    def _joined_names(self) -> list[str]:
        return [
            field.input_name
            for field in self.data.input_fields
            if field.input_name not in self.data.label_fields
        ]

    def cut(self, records: Text) -> tuple[Text, list[BadRow]]:
        """A row of the labels and the other fields for each well-formed line, and the faults of the rest."""
        ops = CompiledBackend()
        expected = len(self._joined_names)
        columns = ops.split(records, self.data.rtp_separator, True)
        fits = columns.lengths >= self.width if self.takes_rest else columns.lengths == self.width
        rows = np.flatnonzero(fits)
        picked = columns.values[columns.starts[rows, None] + np.array(self.selected)]
        joined = picked[:, -1]
        if self.takes_rest:
            lengths = records[rows].starts + records[rows].lengths - joined.starts
            joined = Text(records.data, joined.starts << LENGTH_BITS | lengths)
        fields = ops.split(joined, self.data.separator, True)
        counts = np.maximum(fields.lengths, 1)
        faults = [
            *_faults(np.flatnonzero(~fits), columns.lengths[~fits], "columns", self.width, "rtp_separator"),
            *_faults(
                rows[counts != expected], counts[counts != expected], "joined fields", expected, "separator"
            ),
        ]
        spans = ops.to_dense(Column(fields.values.spans, fields.splits), expected)
        return Text(records.data, np.hstack([picked.spans[:, :-1], spans])[counts == expected]), faults


def _faults(records: np.ndarray, counts: np.ndarray, what: str, expected: int, option: str) -> list[BadRow]:
    fix = f"Check {option}, selected_cols and input_fields."
    return [
        BadRow(record, "wrong number of columns", f"the row has {count} {what}, not {expected}. {fix}")
        for record, count in zip(records.tolist(), counts.tolist(), strict=True)
    ]


def _find_layout(
    data: DatasetConfig, used_fields: Collection[str], selected: Sequence[int], head: bytes
) -> _RtpLayout:
    body = mark_length(head)
    records = filled_lines(byte_array(head[body:]))[:_SAMPLED_ROWS]
    ops = CompiledBackend()
    labels = len(data.label_fields)
    # A line that was cut short would make an earlier column pass for the last.
    is_whole = ops.split(records, data.separator, True).lengths >= len(data.input_fields) - labels
    whole = records[is_whole] if is_whole.any() else records
    widths = Counter(ops.split(whole, data.rtp_separator, True).lengths.tolist())
    usual = max(widths, key=widths.__getitem__, default=0)
    selected = selected or [*range(labels), max(min(widths, default=0) - 1, labels)]
    least = max(selected) + 1
    to_line_end = _RtpLayout(data, used_fields, selected, least, selected[-1] == least - 1, body)
    with_more_columns = replace(to_line_end, width=usual, takes_rest=False)
    if usual <= least or least in widths:
        return to_line_end
    well_formed, _ = with_more_columns.cut(records)
    return with_more_columns if 2 * len(well_formed) > len(records) else to_line_end

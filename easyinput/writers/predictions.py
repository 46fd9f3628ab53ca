"""Scoring a file with an export: one row out for each row in, in order."""

from __future__ import annotations

import contextlib
import csv
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from easyinput.atomic import atomic_path
from easyinput.columns import Column, Text
from easyinput.decode.source import BadRow, Raw, Records
from easyinput.errors import ConfigError, DataError, suggestion
from easyinput.pipeline import open_input
from easyinput.protos.dataset_pb2 import BadRows, DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.decoder import Decoded, Plan
from easyinput.reading.job import Job
from easyinput.reading.parallel import in_order
from easyinput.reading.shares import Piece, interleaved
from easyinput.reading.tally import Counts, Tally
from easyinput.schema import PREDICT
from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from easyinput.serving.requests import Requests, spelt

SKIPPED_COLUMN = "skipped"
_ALL = "ALL_COLUMNS"
_BATCH_ROWS = 4096

Scores = dict[str, np.ndarray]


class Predictor:
    """`trained` is the export's own config, and `config` the same with what differs about this input."""

    def __init__(
        self,
        export: Path,
        trained: PipelineConfig,
        config: PipelineConfig,
        input_path: Sequence[str],
        reserved: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        config = without_outside_needs(config)
        schema = open_input(config, None)._schema
        self._requests = Requests(schema, trained.export_config, trained.data_config.separator)
        self._data = schema.data
        declared = list(schema.rules.fields)
        self._reserved = (
            [n for n in declared if n not in schema.targets] if [*reserved] == [_ALL] else reserved
        )
        _declare(config.data_config, [name for name in self._reserved if name not in declared], declared)
        reader = open_input(config, input_path)
        plan = Plan(self._requests.steps, schema.rules, encoded=False)
        plan.fields = tuple(dict.fromkeys([*plan.fields, *self._reserved]))
        self._job = Job(
            reader._schema, reader._files(PREDICT), reader._splitter, plan, PREDICT, keeps_records=True
        )
        self._export = LoadedExport(export)
        known = [name for name in self._export.output_names() if "/row_splits" not in name]
        self._outputs = known if not outputs or [*outputs] == [_ALL] else outputs
        for name in self._outputs:
            if name not in known:
                raise ConfigError(
                    f'--output_cols: the export has no output "{name}". {suggestion(name, known)}'
                )
        self._skips = self._data.ignore_error or self._data.bad_rows.action == BadRows.SKIP

    def write(self, path: str, separator: str = ",", progress: Callable[[int], object] = int) -> Counts:
        tally = Tally(self._data)
        tasks = (functools.partial(self._decode, piece) for piece in interleaved(self._job.runs(), 1))
        with (
            atomic_path(path) as temporary,
            # Bytes that are not UTF-8 pass through unchanged.
            temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
            contextlib.closing(in_order(tasks, threads=1, ahead=2)) as pieces,
        ):
            # With CRLF as its terminator the writer quotes both bytes; each line then ends in LF alone.
            writer = csv.writer(_LineFeeds(file), delimiter=separator, lineterminator="\r\n")
            writer.writerow([*self._reserved, *self._outputs, *[SKIPPED_COLUMN] * self._skips])
            for records, decoded in pieces:
                parts, decoded = self._score(decoded)
                tally.add(decoded)
                writer.writerows(self._rows(records, decoded.bad_rows, parts))
                progress(records.rows + len(records.malformed))
            if not tally.counts.rows:
                raise DataError(f"{self._job.files[0].path}: no rows to read. Check --input_path.")
        tally.close()
        return tally.counts

    def _decode(self, piece: Piece) -> tuple[Records, Decoded]:
        records = piece()
        return records, self._job.decoder(records)

    def _score(self, decoded: Decoded) -> tuple[list[Scores], Decoded]:
        """The export names a bad value but not its row, so a refused request is halved to find it."""
        block, parts = decoded.block, []
        refused: dict[int, BadRow] = {}
        pending = [
            (start, min(start + _BATCH_ROWS, block.rows)) for start in range(0, block.rows, _BATCH_ROWS)
        ][::-1]
        while pending and (self._skips or not refused):
            start, stop = pending.pop()
            try:
                parts.append(self._export.run(self._requests.of(block.slice(start, stop))))
            except RefusedRequestError as error:
                if stop - start == 1:
                    refused[start] = BadRow(decoded.record_of(start), "bad value", str(error))
                else:
                    pending += [((start + stop) // 2, stop), (start, (start + stop) // 2)]
        bad_rows = sorted([*decoded.bad_rows, *refused.values()], key=lambda row: row.record)
        return parts, replace(
            decoded, block=replace(block, rows=block.rows - len(refused)), bad_rows=bad_rows
        )

    def _rows(
        self, records: Records, bad_rows: Sequence[BadRow], parts: Sequence[Scores]
    ) -> Iterator[list[str]]:
        kept = [_strings(spelt(records.source.field(name))) for name in self._reserved]
        scored = [
            [text for part in parts for text in _strings(_spelt_output(part, name))] for name in self._outputs
        ]
        copies, scores = zip(*kept, strict=True), zip(*scored, strict=True)
        malformed, causes = (
            {row.record for row in records.malformed},
            {row.record: row.cause for row in bad_rows},
        )
        for record in range(records.rows + len(malformed)):
            copy = next(copies) if kept and record not in malformed else [""] * len(kept)
            score = [""] * len(scored) if record in causes else next(scores)
            yield [*copy, *score, *[causes.get(record, "")] * self._skips]


class _LineFeeds:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, line: str) -> None:
        self._file.write(line[:-2] + "\n")


def without_outside_needs(config: PipelineConfig) -> PipelineConfig:
    """A copy that names no vocabulary file or function: the export holds those, and reading needs none."""
    copy = PipelineConfig()
    copy.CopyFrom(config)
    for feature in copy.feature_configs:
        if feature.vocab_file:
            feature.vocab_list[:] = [""]
        feature.ClearField("vocab_file")
        feature.ClearField("normalizer_fn")
    for field in copy.data_config.input_fields:
        field.ClearField("user_define_fn")
    copy.data_config.ClearField("decoder")
    return copy


def _declare(data: DatasetConfig, names: Sequence[str], declared: Sequence[str]) -> None:
    """Columns that are found by name can be copied though the config does not list them."""
    by_position = (
        DatasetConfig.InputType.Name(data.input_type).startswith(("CSV", "RTP")) and not data.with_header
    )
    for name in names:
        if by_position:
            raise ConfigError(f'--reserved_cols: there is no field "{name}". {suggestion(name, declared)}')
        data.input_fields.add(input_name=name)


def _spelt_output(scores: Scores, name: str) -> Text:
    values = scores[name]
    flat = Text.of(values.ravel().tolist()) if values.dtype == object else values.ravel()
    if (
        name.endswith("/values")
        and (splits := scores.get(name.removesuffix("values") + "row_splits")) is not None
    ):
        return spelt(Raw(Column(flat, (splits * (values.size // max(len(values), 1)),))))
    rows = () if values.ndim == 1 else (np.arange(len(values) + 1) * (values.size // len(values)),)
    return spelt(Raw(Column(flat, rows)))


def _strings(text: Text) -> list[str]:
    return [cell.decode(errors="surrogateescape") for cell in text.tolist()]

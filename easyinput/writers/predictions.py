"""Scoring a file with an export: one row out for each row in, in order."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from easyinput.columns import Block, Column, take_rows
from easyinput.config.exported import without_outside_needs
from easyinput.config.subsets import split_subset
from easyinput.decode.source import BadRow
from easyinput.drift.training_figures import TrainingComparison
from easyinput.errors import ConfigError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.bad_rows import BadRowTracker, Counts, Policy
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.one_candidate import OneCandidate
from easyinput.reading.parallel import cores, in_order
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.schema import PREDICT, Schema
from easyinput.serving.checked_requests import CheckedRequests
from easyinput.serving.feature_subsets import dated_joins, fields_behind, with_features
from easyinput.serving.inputs import integer_keys, served_fields
from easyinput.serving.loaded import DEFAULT_SIGNATURE, LoadedExport, at_own_time, by_split_lists
from easyinput.serving.outputs import has_rows, rows_not_finite, without_rows
from easyinput.serving.request_example import row_of_defaults
from easyinput.serving.requests import Requests, default_requests
from easyinput.serving.split_lists import SplitListRequests
from easyinput.serving.stand_ins import StandIns
from easyinput.storage.outputs import is_parquet, output_path
from easyinput.storage.urls import shown
from easyinput.writers.score_columns import chosen_copies, chosen_outputs, copied_column, header_of
from easyinput.writers.score_files import ScoreFile, TextScores
from easyinput.writers.score_input import declare_copies, format_name, is_text, scoring_pipeline
from easyinput.writers.score_tables import ParquetScores, stored_types

# These bound the memory: each thread holds the outputs of one batch, and their text.
_MOST_THREADS = 4
_VALUES_PER_BATCH = 1 << 19
_MOST_ROWS_PER_BATCH = 4096
_TRIAL_ROWS = 16


@dataclass(frozen=True)
class _Batch:
    """Consecutive records of the input, on their way to rows of the output."""

    records: range
    block: Block
    """The rows of those that were decoded."""
    record_of_row: np.ndarray
    copies: list[pa.Array]
    """For each reserved column, a value for each record."""
    causes: Mapping[int, str]
    """By record, why it could not be decoded."""


class Predictor:
    """Scores the rows of an input with an export, and writes them as text or Parquet.

    `trained` is the export's own config, and `config` the same with what differs about this input.
    `reserved` names the input's columns to copy, and `outputs` the export's outputs to write.
    Without `reads_files`, the rows are typed columns in memory, whatever format the config names.
    `are_past` is asked, with the config and the features to compute, if those rest on a join that changes
    with time. It says whether the rows are joined as in training. Otherwise they get the latest entries.
    """

    def __init__(
        self,
        export: Path,
        trained: PipelineConfig,
        config: PipelineConfig,
        reserved: Sequence[str],
        outputs: Sequence[str],
        reads_files: bool = True,
        are_past: Callable[[PipelineConfig, Schema], bool] | None = None,
    ) -> None:
        config = without_outside_needs(config)
        if not reads_files:
            config.data_config.ClearField("input_class")
        schema = scoring_pipeline(config).schema
        self._directory = export
        self._data = schema.data
        self._reads_text = reads_files and is_text(self._data)
        self._skips = Policy.of(self._data).skips_any_cause
        self._reserved = chosen_copies(reserved, schema)
        declare_copies(config.data_config, self._reserved, list(schema.rules.fields))
        self._export = LoadedExport(export)
        self._outputs = chosen_outputs(outputs, self._export.output_names())
        self._tower = self._export.tower_with(self._outputs)
        self._features = self._export.manifest.tower_features.get(self._tower)
        needed = self._behind_outputs(schema)
        self.has_past_rows = bool(dated_joins(needed) and are_past and are_past(config, needed))
        self._pipe = scoring_pipeline(config)
        self.schema = self._pipe.schema
        if self.has_past_rows:
            self._export.load_earlier_entries()
            schema = schema.at_own_time
            self.schema = self.schema.at_own_time
        self._signature, self._requests = self._entry_point(schema, trained)
        self.plan = Plan([self._requests], self.schema.rules, encoded=False, raw_fields=self._reserved)
        self._stand_ins = None if self._tower else self._find_stand_ins()
        if self._stand_ins:
            self._features = self._stand_ins.features
            self.plan = replace(self.plan, field_steps=[self._stand_ins])
        if self._data.HasField("unnest"):
            one_candidate = OneCandidate(schema, self._requests.inputs)
            self.plan = replace(self.plan, field_steps=[*self.plan.field_steps, one_candidate])

    def reader(
        self,
        input_path: Sequence[str],
        files: InputFiles | None = None,
        segments: Sequence[Segment] | None = None,
    ) -> Reader:
        if subset := split_subset(input_path)[1]:
            raise ConfigError(f"predict scores every row. Take {subset} off --input_path.")
        return self._pipe.reader(PREDICT, plan=self.plan, path=input_path, files=files, segments=segments)

    def write(
        self, reader: Reader, path: str, separator: str = ",", progress: Callable[[int], object] = int
    ) -> Counts:
        if any(_is_same(file, path) for file in reader.files.files):
            raise ConfigError(f"{shown(path)} is the input. Choose another --output_path.")
        tracker = BadRowTracker(self._data)
        comparison = self.comparison(reader)
        form = self.parquet_scores(self.copied_types(reader)) if is_parquet(path) else TextScores(separator)
        with (
            output_path(path) as temporary,
            form.opened(temporary, self.header()) as write,
            contextlib.closing(self.scan(reader, form, tracker, comparison)) as batches,
        ):
            for count, rows in batches:
                write(rows)
                progress(count)
        tracker.close()
        comparison.warn()
        return tracker.counts

    def scan(
        self, reader: Reader, form: ScoreFile, tracker: BadRowTracker, comparison: TrainingComparison
    ) -> Generator[tuple[int, Any], None, None]:
        """`scored`, for all that the reader reads."""
        plan = replace(self.plan, steps=[*self.plan.steps, *form.checks])
        with contextlib.closing(reader.scan(plan, observe=comparison.observe)) as splits:
            for decoded in splits:
                comparison.add(decoded.observation)
                yield from self.scored(decoded, form, tracker)

    def scored(self, decoded: Decoded, form: ScoreFile, tracker: BadRowTracker) -> Iterator[tuple[int, Any]]:
        """Batch by batch, the number of records and their rows of the output."""
        refused: list[BadRow] = []
        with contextlib.closing(self._scored_batches(decoded, form)) as batches:
            for records, rows, bad_rows in batches:
                refused += bad_rows
                if not self._skips and (refused or _has_bad_row(decoded, records)):
                    break
                yield len(records), rows
        tracker.add(_with_bad_rows(decoded, refused))

    def comparison(self, reader: Reader) -> TrainingComparison:
        return TrainingComparison(self._directory, self._needed(self.schema), reader.files)

    def copied_types(self, reader: Reader) -> dict[str, pa.DataType]:
        """Of the reserved columns that Parquet files hold. It reads every file's footer."""
        is_typed = self._stored_copies and format_name(self._data).startswith("Parquet")
        return stored_types(reader.files.files, self._stored_copies) if is_typed else {}

    def parquet_scores(self, copied_types: Mapping[str, pa.DataType]) -> ParquetScores:
        return ParquetScores(self.schema, self._stored_copies, copied_types, has_lists=not self._reads_text)

    def output_types(self, form: ScoreFile) -> dict[str, pa.DataType]:
        """Of the columns that follow the copies, before any row is scored."""
        outputs = without_rows(self._export.signatures[DEFAULT_SIGNATURE].outputs)
        if not outputs.keys() >= set(self._outputs):
            # An output of unknown rank shows its shape only in an answer.
            block = Decoder(replace(self.plan, raw_fields=()))(row_of_defaults(self.schema)).block
            twice = block.take(np.arange(block.rows).repeat(2))
            outputs |= self._export.run(self._requests.of(twice), self._signature)
        columns = [form.output(outputs[name]) for name in self._outputs] + [form.causes([])] * self._skips
        names = self.header()[len(self._reserved) :]
        return {name: column.type for name, column in zip(names, columns, strict=True)}

    @property
    def _stored_copies(self) -> list[str]:
        return [name for name in self._reserved if name in self.plan.rules.stored]

    def _entry_point(self, schema: Schema, trained: PipelineConfig) -> tuple[str, CheckedRequests]:
        """A signature and its requests. Lists go as a client sends them only from text to text."""
        options = trained.export_config
        manifest = self._export.manifest
        signature = self._tower or DEFAULT_SIGNATURE
        side = self._needed(schema)
        if not schema.serves_latest:
            return by_split_lists(at_own_time(signature)), CheckedRequests(side, SplitListRequests(side))
        own = fields_behind(side)
        fields = [field for field in served_fields(schema, options) if not self._tower or field.name in own]
        takes_text = all(field.shape == (None,) for field in fields)
        if signature in manifest.split_lists and (
            integer_keys(side) or not (takes_text and self._reads_text)
        ):
            return by_split_lists(signature), CheckedRequests(side, SplitListRequests(side))
        if self._tower:
            return signature, CheckedRequests(side, Requests(schema, options, manifest, own))
        requests = default_requests(schema, options, manifest, trained.data_config.separator)
        return signature, CheckedRequests(schema, requests)

    def _needed(self, schema: Schema) -> Schema:
        """With only the features behind the outputs to write."""
        return with_features(schema, self._features) if self._features else schema

    def _output_features(self) -> list[str] | None:
        """Those behind the outputs to write, if the export says that these need only some."""
        partial = self._export.manifest.output_features
        if not all(name in partial for name in self._outputs):
            return None
        return [name for output in self._outputs for name in partial[output]]

    def _behind_outputs(self, schema: Schema) -> Schema:
        features = self._features or self._output_features()
        return schema if features is None else with_features(schema, features)

    def _find_stand_ins(self) -> StandIns | None:
        """None if the outputs need all fields, or if the export does not take the stand-ins."""
        if (features := self._output_features()) is None:
            return None
        stand_ins = StandIns(self.schema, features, self._export.manifest, self._reserved)
        if set(self.plan.fields).isdisjoint(stand_ins.outputs):
            return None
        block = Decoder(replace(self.plan, raw_fields=()))(stand_ins.row).block
        answers = self._export.answers(self._requests.of, block, self._signature)
        is_taken = any(not isinstance(answer, str) for _, answer in answers)
        return stand_ins if is_taken else None

    def header(self) -> list[str]:
        return header_of(self._reserved, self._outputs, self._skips)

    def _scored_batches(
        self, decoded: Decoded, form: ScoreFile
    ) -> Generator[tuple[range, Any, list[BadRow]], None, None]:
        tasks = (functools.partial(self._score, batch, form) for batch in self._batches(decoded, form))
        threads = min(self._data.num_parallel_calls or cores(), _MOST_THREADS)
        return in_order(tasks, threads, threads + 1)

    def _batches(self, decoded: Decoded, form: ScoreFile) -> Iterator[_Batch]:
        records = decoded.records
        every = range(records.record_count)
        is_well_formed = ~np.isin(every, [row.record for row in records.malformed])
        copies = [
            copied_column(self.schema, records.source, name, is_well_formed, form) for name in self._reserved
        ]
        causes = {row.record: row.cause for row in decoded.bad_rows}
        record_of_row = decoded.record_of_row
        size = self._batch_size(decoded.block)
        for start in every[::size]:
            first, last = np.searchsorted(record_of_row, [start, start + size]).tolist()
            yield _Batch(
                every[start : start + size],
                decoded.block.slice(first, last),
                record_of_row[first:last],
                [column[start : start + size] for column in copies],
                causes,
            )

    def _batch_size(self, block: Block) -> int:
        """The rows to score at once, by the width of the first rows' outputs."""
        for rows, answer in self._export.answers(
            self._requests.of, block.slice(0, _TRIAL_ROWS), self._signature
        ):
            if not isinstance(answer, str):
                width = sum(column.values.size for column in answer.values()) // len(rows)
                return min(_VALUES_PER_BATCH // (width + 1) + 1, _MOST_ROWS_PER_BATCH)
        return _TRIAL_ROWS

    def _score(self, batch: _Batch, form: ScoreFile) -> tuple[range, Any, list[BadRow]]:
        """The batch's records, their rows of the file, and the rows that got no finite scores."""
        refused = []
        parts: list[list[pa.Array]] = [[] for _ in self._outputs]
        for rows, answer in self._export.answers(self._requests.of, batch.block, self._signature):
            records = batch.record_of_row[rows.start : rows.stop]
            if isinstance(answer, str):
                refused.append(BadRow(int(records[0]), "bad value", answer))
            else:
                judged = self._stand_ins.unaffected if self._stand_ins else answer
                is_finite, bad_rows = _finite_rows({name: answer[name] for name in judged}, records)
                refused += bad_rows
                for name, part in zip(self._outputs, parts, strict=True):
                    part.append(form.output(_wanted_rows(name, answer[name], is_finite)))
            if refused and not self._skips:
                return batch.records, None, refused
        causes = [batch.causes.get(record, "") for record in batch.records]
        for row in refused:
            causes[row.record - batch.records.start] = row.cause
        is_scored = np.array([not cause for cause in causes])
        columns = [*batch.copies, *(form.spread(part, is_scored) for part in parts)]
        if self._skips:
            columns.append(form.causes(causes))
        return batch.records, form.rows(columns), refused


def _finite_rows(outputs: Mapping[str, Column], records: np.ndarray) -> tuple[np.ndarray, list[BadRow]]:
    """Marks the rows whose outputs are all finite, and gives the others as bad."""
    is_finite = np.ones(len(records), bool)
    bad_rows = []
    for name, output in outputs.items():
        marked = rows_not_finite(output, len(records)) & is_finite
        message = (
            f'the output "{name}" is not finite. Look for a very large value or an empty list in the row.'
        )
        bad_rows += [BadRow(record, "score not finite", message) for record in records[marked].tolist()]
        is_finite &= ~marked
    return is_finite, bad_rows


def _wanted_rows(name: str, output: Column, is_wanted: np.ndarray) -> Column:
    if not has_rows(output, len(is_wanted)):
        raise ConfigError(f'the output "{name}" has no value for each row. Leave it out with --output_cols.')
    return output if is_wanted.all() else take_rows(output, np.flatnonzero(is_wanted))


def _has_bad_row(decoded: Decoded, records: range) -> bool:
    return bool(decoded.bad_rows) and decoded.bad_rows[0].record in records


def _with_bad_rows(decoded: Decoded, refused: Sequence[BadRow]) -> Decoded:
    bad_rows = sorted([*decoded.bad_rows, *refused], key=lambda row: row.record)
    block = replace(decoded.block, rows=decoded.block.rows - len(refused))
    return replace(decoded, block=block, bad_rows=bad_rows)


def _is_same(file: DataFile, path: str) -> bool:
    if file.stored:
        return file.stored.url == path
    return os.path.exists(path) and os.path.samefile(file.path, path)

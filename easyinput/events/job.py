"""All that is done to a log's rows, apart from partitioning and sorting them, which is left to an engine."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from easyinput.config.event_log import entries, latest_folder, with_event_fields
from easyinput.events.figures import LogFigures
from easyinput.events.inputs import LogInputs, Part
from easyinput.events.layout import Forms, Layout
from easyinput.events.lists import Spool
from easyinput.events.output import PART_BYTES, Output
from easyinput.events.passes import KeyPass
from easyinput.events.raw_log import first_cells, raw_config
from easyinput.formats.prepared_rules import Record, record_of
from easyinput.pipeline import Pipeline
from easyinput.planning import row_plan
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.decoder import Decoded
from easyinput.schema import Schema
from easyinput.storage.delta import TableVersions
from easyinput.writers.parts import ParquetParts

_ROW_BITS = 40
_BATCH_VALUES = 1 << 22
_MOST_BATCH_ROWS = 1 << 17


class Engine(Protocol):
    """Partitions and sorts the rows between a job's steps."""

    def output(self, directory: str) -> contextlib.AbstractContextManager[str]:
        """The path or URL of an empty folder, which becomes `directory` if the block succeeds."""

    def run(self, job: Job, folder: str, progress: Callable[[int], object]) -> LogFigures:
        """Reads the `events` of all `parts`, runs each of the `passes`, and has the job `write` the rows.

        A pass takes whole keys, sorted by its `keys` and then by the job's `order`. Writing takes the rows
        sorted by that order alone. `progress` is told how many more rows have gone through a step.
        """


class Job:
    """The preparing of one log. It lists the files and reads their first rows, and can be pickled."""

    def __init__(self, config: PipelineConfig) -> None:
        self._log = config.event_log
        self.config = with_event_fields(config)
        """With the new fields declared, in place of `event_log`."""
        self._versions: Any = None
        self.inputs = LogInputs(config, self._pipe)
        names = Forms.fields_to_look_at(self._log, self.prepared_schema)
        cells, timestamps = first_cells(self._pipe, self.parts(1)[0], names)
        self.forms = Forms.of(self._log, self.prepared_schema, cells, timestamps)
        self._versions = self._pipe.versions and self._pipe.versions.as_state()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(Job, name)}

    @cached_property
    def prepared_schema(self) -> Schema:
        return Schema.of(self.config.data_config, self.config.feature_configs)

    @property
    def data(self) -> DatasetConfig:
        """For a `BadRowTracker`."""
        return self.config.data_config

    @property
    def schema(self) -> pa.Schema:
        """Of what `events` gives."""
        return self._layout.schema

    @property
    def order(self) -> list[str]:
        """The columns that put events in order. The first is the time, and no two rows agree in all."""
        return self._layout.order

    @property
    def passes(self) -> list[KeyPass]:
        return self._layout.passes

    @property
    def batch_rows(self) -> int:
        """A number of rows that stays small in memory, even with their lists."""
        values = len(self._layout.fields) + sum(each.last * len(each.of) for each in self._log.histories)
        return min(_BATCH_VALUES // values + 1, _MOST_BATCH_ROWS)

    def parts(self, count: int) -> list[Part]:
        return self.inputs.parts(count)

    def events(
        self, part: Part, tracker: BadRowTracker, figures: LogFigures, ahead: int = 0
    ) -> Iterator[pa.RecordBatch]:
        """`ahead` is as for `Reader.scan`."""
        steps = self._layout.steps

        def as_arrays(decoded: Decoded) -> list[Any]:
            return [*(step.array_in(decoded.block) for step in steps), self.inputs.of_rows(decoded)]

        reader = part.reader(self._pipe, row_plan(self._pipe.schema, steps, encoded=False))
        position = part.number << _ROW_BITS
        with contextlib.closing(reader.scan(observe=as_arrays, ahead=ahead)) as scan:
            for decoded in scan:
                tracker.add(decoded)
                if rows := decoded.block.rows:
                    batch = pa.record_batch([*decoded.observation, position + np.arange(rows)], self.schema)
                    position += rows
                    figures.add_events(rows, pc.max(batch[self.order[0]]).as_py())
                    yield batch

    def latest_parts(self, folder: Path, key_pass: KeyPass, stem: str = "part") -> ParquetParts:
        """Where a pass writes its keys' latest values. Each partition needs its own `stem`."""
        return ParquetParts(folder / latest_folder(key_pass.by), PART_BYTES, stem, self._rules)

    def write(
        self,
        batches: Iterable[pa.RecordBatch],
        folder: Path,
        stem: str,
        figures: LogFigures,
        spool: Path | None = None,
        threads: int = 1,
    ) -> None:
        """Writes files whose names start with `stem`. `spool` is the one that the passes had."""
        histories = self._layout.histories
        spools = [[(each, Spool(spool, each)) for each in lists] for lists in histories] if spool else []
        output = Output(folder, self.inputs.folder, self._layout.fields, spools, self._rules)
        figures.rows += output.write(batches, stem, threads)

    def line_separator(self) -> str:
        """The one that the log's files turned out to have, which served lines keep."""
        config = copy.deepcopy(self._pipe.config)
        config.train_input_path = self.parts(1)[0].path
        return Pipeline(config).line_separator()

    @property
    def _rules(self) -> Record:
        return record_of(self.data.input_fields)

    @cached_property
    def _pipe(self) -> Pipeline:
        added = [name for entry in entries(self._log) for name in entry.names]
        return Pipeline(raw_config(self.prepared_schema, added), TableVersions(self._versions))

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._log, self.prepared_schema, self.forms, self.inputs.eval_bit)

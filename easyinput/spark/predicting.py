"""`predict --engine spark`: each task scores one shard of the input into one Parquet file."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa

from easyinput.drift.figures import Figures
from easyinput.reading.bad_rows import Counts, ShardReport, ShardTracker
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.reader import Reader
from easyinput.spark import exports
from easyinput.spark.folders import part_stem, require_shared, shared_folder
from easyinput.spark.session import Cluster
from easyinput.spark.shards import judged, shards_of
from easyinput.spark.tasks import Step, Tasks
from easyinput.storage.outputs import output_path
from easyinput.storage.urls import joined
from easyinput.writers.predictions import Predictor


@dataclass(frozen=True)
class _Shards:
    """What every task needs. The driver has listed the input, so that all see the same files."""

    scoring: exports.Scoring
    export: str
    input_path: Sequence[str]
    files: InputFiles
    segments: Sequence[Sequence[Segment]]
    copied_types: Mapping[str, pa.DataType]
    output_types: Mapping[str, pa.DataType]
    folder: str

    def score(self, step: Step, shard: int) -> None:
        # Spark gives this path from the executor's own working directory, which a task leaves.
        export = exports.shipped(self.export)
        with step.task() as report:
            require_shared(self.folder)
            report.result = self._write(export, shard)

    def _write(self, export: Path, shard: int) -> tuple[ShardReport, Figures]:
        predictor = exports.executor_predictor(self.scoring, export)
        reader = predictor.reader(self.input_path, self.files, self.segments[shard])
        tracker = ShardTracker(predictor.schema.data)
        comparison = predictor.comparison(reader)
        form = predictor.parquet_scores(self.copied_types)
        names = predictor.header()
        path = joined(self.folder, f"{part_stem(shard, len(self.segments))}.parquet")
        with contextlib.closing(predictor.scan(reader, form, tracker, comparison)) as batches:
            # A shard without rows gets no file.
            if first := next(batches, None):
                with output_path(path) as temporary, form.opened(temporary, names) as write:
                    for _, columns in chain([first], batches):
                        write(exports.typed(names, columns, self.output_types))
        return tracker.report(), comparison.figures


@dataclass(frozen=True)
class SparkPredictor:
    """Has the executors do what `predictor` would. They build their own from `export` and `scoring`."""

    cluster: Cluster
    export: Path
    scoring: exports.Scoring
    predictor: Predictor

    def write(
        self, input_path: Sequence[str], reader: Reader, target: str, progress: Callable[[int], object] = int
    ) -> Counts:
        """Writes the folder `target`, whose files by name hold the rows in the input's order."""
        data = self.predictor.schema.data
        comparison = self.predictor.comparison(reader)
        copied = self.predictor.copied_types(reader)
        outputs = self.predictor.output_types(self.predictor.parquet_scores(copied))
        reports: dict[int, ShardReport] = {}

        def take(shard: int, result: tuple[ShardReport, Figures]) -> None:
            reports[shard], figures = result
            comparison.add(figures)
            progress(reports[shard].counts.rows)

        # The session ends first, so that no task outlives the folder.
        with shared_folder(target) as folder, self.cluster.session("predict") as spark:
            context = spark.sparkContext
            segments = shards_of(reader.files, data, context.defaultParallelism)
            name = exports.ship(context, self.export)
            shards = context.broadcast(
                _Shards(self.scoring, name, input_path, reader.files, segments, copied, outputs, folder)
            )
            tasks = Tasks(spark, self.cluster.setup)
            step = tasks.step(take)
            numbers = context.parallelize(range(len(segments)), len(segments))
            tasks.run(lambda: numbers.foreach(lambda shard: shards.value.score(step, shard)), progress)
            tracker = judged(data, reports, len(segments))
            if not tracker.counts.rows:
                raise reader.files.no_rows_error()
        tracker.close()
        comparison.warn()
        return tracker.counts

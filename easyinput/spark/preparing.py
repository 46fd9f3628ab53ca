"""`prepare --engine spark`: Spark partitions and sorts the rows between the steps of a job."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import operator
import os
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from easyinput.atomic import staged
from easyinput.events.figures import LogFigures
from easyinput.events.inputs import Part
from easyinput.events.job import Job
from easyinput.reading.bad_rows import ShardReport, ShardTracker
from easyinput.spark.folders import part_stem, require_shared, shared_folder
from easyinput.spark.session import Cluster
from easyinput.spark.shards import judged, shard_count
from easyinput.spark.tasks import Step, Tasks, task_cores
from easyinput.storage.outputs import files_in, output_path
from easyinput.storage.urls import joined

if TYPE_CHECKING:
    from pyspark import Broadcast
    from pyspark.sql import DataFrame, SparkSession

_BATCHES_PER_PARTITION = 16

Batches = Iterable[pa.RecordBatch]


class Spark:
    """Runs a job on Spark's executors. The driver gets only their figures."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def output(self, directory: str) -> contextlib.AbstractContextManager[str]:
        return shared_folder(directory)

    def run(self, job: Job, folder: str, progress: Callable[[int], object]) -> LogFigures:
        settings = {"spark.sql.execution.arrow.maxRecordsPerBatch": str(job.batch_rows)}
        with self._cluster.session("prepare", settings) as spark:
            return _Driver(spark, Tasks(spark, self._cluster.setup), job, folder, progress).run()


class _Driver:
    """Plans one job's DataFrames, and adds up what their tasks report."""

    def __init__(
        self, spark: SparkSession, tasks: Tasks, job: Job, folder: str, progress: Callable[[int], object]
    ) -> None:
        self._spark = spark
        self._tasks = tasks
        self._job = job
        self._progress = progress
        self._cores = spark.sparkContext.defaultParallelism
        self._parts = job.parts(shard_count(job.inputs.size, self._cores))
        self._work = spark.sparkContext.broadcast(_Work(job, self._parts, folder))
        self._reports: dict[int, ShardReport] = {}
        self._figures = LogFigures()

    def run(self) -> LogFigures:
        from pyspark import StorageLevel

        count = len(self._parts)
        numbers = self._spark.range(count, numPartitions=count)
        # The passes need the log's last time, so the events are read first and kept.
        events = self._mapped(numbers, _Work.read, self._job.schema, self._take_part)
        events.persist(StorageLevel.DISK_ONLY)
        self._tasks.run(events.count, self._progress)
        tracker = judged(self._job.data, self._reports, count)
        tracker.close()
        self._tasks.run(self._written(events).collect, self._progress)
        events.unpersist()
        return self._figures

    def _written(self, rows: DataFrame) -> DataFrame:
        from pyspark.sql import functions

        job = self._job
        batches = self._figures.events // job.batch_rows + 1
        count = max(min(2 * self._cores, batches), batches // _BATCHES_PER_PARTITION)
        for number, each in enumerate(job.passes):
            lacks_key = functools.reduce(operator.or_, map(functions.isnull, each.keys))
            # Rows without a key stand alone, and would otherwise all go to one task.
            salt = functions.when(lacks_key, functions.col(job.order[-1]))
            rows = rows.repartition(count, *each.keys, salt).sortWithinPartitions(*each.keys, *job.order)
            run_pass = functools.partial(
                _Work.run_pass, number=number, end=self._figures.end or 0, count=count
            )
            rows = self._mapped(rows, run_pass, each.schema, self._take_figures)
        rows = rows.repartitionByRange(count, *job.order).sortWithinPartitions(*job.order)
        write = functools.partial(_Work.write, count=count)
        return self._mapped(rows, write, pa.schema({"nothing": pa.int32()}), self._take_figures)

    def _mapped(
        self,
        rows: DataFrame,
        work: Callable[..., Batches],
        schema: pa.Schema,
        take: Callable[[int, Any], None],
    ) -> DataFrame:
        from pyspark.sql.pandas.types import from_arrow_schema

        task = functools.partial(_task, self._tasks.step(take), self._work, work)
        return rows.mapInArrow(task, from_arrow_schema(schema))

    def _take_part(self, partition: int, result: tuple[ShardReport, LogFigures]) -> None:
        self._reports[partition], figures = result
        self._take_figures(partition, figures)

    def _take_figures(self, _: int, figures: LogFigures) -> None:
        self._figures += figures
        self._progress(figures.events + figures.rows.total())


def _task(step: Step, shared: Broadcast[_Work], work: Callable[..., Any], batches: Batches) -> Batches:
    with step.task() as report:
        report.result = yield from work(shared.value, report.partition, batches)


@dataclass(frozen=True)
class _Work:
    """The executors' side. Each method yields a partition's batches, and returns its result."""

    job: Job
    parts: Sequence[Part]
    folder: str

    def read(
        self, partition: int, numbers: Batches
    ) -> Generator[pa.RecordBatch, None, tuple[ShardReport, LogFigures]]:
        require_shared(self.folder)
        # Spark keeps a Python worker only if it has taken all its input.
        list(numbers)
        tracker = ShardTracker(self.job.data)
        figures = LogFigures()
        yield from self.job.events(self.parts[partition], tracker, figures, ahead=task_cores() + 1)
        return tracker.report(), figures

    def run_pass(
        self, partition: int, batches: Batches, number: int, end: float, count: int
    ) -> Generator[pa.RecordBatch, None, LogFigures]:
        figures = LogFigures()
        key_pass = self.job.passes[number]
        with self._published(f"{number} {partition}") as local:
            latest = self.job.latest_parts(local, key_pass, part_stem(partition, count))
            yield from key_pass.run(self._after(number, batches), end, figures, latest)
        return figures

    def write(
        self, partition: int, batches: Batches, count: int
    ) -> Generator[pa.RecordBatch, None, LogFigures]:
        figures = LogFigures()
        rows = self._after(len(self.job.passes), batches)
        with self._published(str(partition)) as local:
            self.job.write(rows, local, part_stem(partition, count), figures, threads=task_cores())
        yield from ()
        return figures

    def _after(self, passes: int, batches: Batches) -> Batches:
        """With the types that they left with. Spark has its own name for the items of a list."""
        schema = self.job.passes[passes - 1].schema if passes else self.job.schema
        return (batch.cast(schema) for batch in batches)

    @contextlib.contextmanager
    def _published(self, task: str) -> Iterator[Path]:
        """A local folder whose files then go to the output, each whole.

        A partition's rows and their order are fixed, so a task that runs again replaces its own files.
        """
        scratch = Path(tempfile.gettempdir())
        key = hashlib.sha256(os.fsencode(f"{self.folder} {task}")).hexdigest()
        with staged(scratch, key, f"an executor's TMPDIR ({scratch})") as local:
            local.mkdir()
            yield local
            for name in files_in(local):
                with output_path(joined(self.folder, name)) as path:
                    shutil.move(local / name, path)

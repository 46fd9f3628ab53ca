"""The engine for one machine: DuckDB sorts, and spills to disk what does not fit its memory."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from easyinput.errors import DataError, needing_extra
from easyinput.events.figures import LogFigures
from easyinput.events.job import Job
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.parallel import cores
from easyinput.storage.outputs import output_path
from easyinput.writers.conversion import CONFIG_NAME

# What a thread needs to sort, and about what one holds while it writes.
_THREAD_MB = 128
# Each of DuckDB's threads merges this many rows at once, and cannot spill those.
_MERGED_ROWS = 122_880
_BATCH_BYTES = 16 << 20


class DuckDb:
    """Runs a job in this process. Its temporary files lie beside the output, and go with its failure."""

    def __init__(self, memory_mb: int) -> None:
        with needing_extra("prepare", "prepare"):
            import duckdb
        self._duckdb = duckdb
        self._memory_mb = memory_mb

    @contextlib.contextmanager
    def output(self, directory: str) -> Iterator[str]:
        with output_path(directory, last=CONFIG_NAME) as folder:
            folder.mkdir()
            yield str(folder)

    def run(self, job: Job, folder: str, progress: Callable[[int], object]) -> LogFigures:
        local = Path(folder)
        scratch = local.with_name("scratch")
        scratch.mkdir()
        figures = LogFigures()
        threads = max(min(job.data.num_parallel_calls or cores(), self._memory_mb // _THREAD_MB), 1)

        def in_order(batches: Iterable[pa.RecordBatch], keys: Sequence[str]) -> Iterator[pa.RecordBatch]:
            path = scratch / f"{'_'.join(keys)}.arrows"
            count = _save(batches, path, progress)
            return self._sorted(path, count, [*keys, *job.order], job.batch_rows, threads)

        tracker = BadRowTracker(job.data)
        rows: Iterable[pa.RecordBatch] = _events(job, tracker, figures)
        for each in job.passes:
            rows = in_order(rows, each.keys)
            rows = each.run(rows, figures.end or 0, figures, job.latest_parts(local, each), scratch)
        job.write(_counted(in_order(rows, ()), progress), local, "part", figures, scratch, threads)
        return figures

    def _sorted(
        self, path: Path, rows: int, order: Sequence[str], batch_rows: int, threads: int
    ) -> Iterator[pa.RecordBatch]:
        """The rows of a file that `_save` wrote. The file is removed."""
        if not rows:
            return
        row_bytes = path.stat().st_size / rows
        batch_rows = min(batch_rows, int(_BATCH_BYTES / row_bytes) + 1)
        thread_mb = _THREAD_MB // 2 + int(2 * min(rows, _MERGED_ROWS) * row_bytes / 2**20)
        memory_mb = max(self._memory_mb, thread_mb)
        settings = {
            "memory_limit": f"{memory_mb}MiB",
            "threads": min(threads, memory_mb // thread_mb),
            "temp_directory": str(path.with_suffix(".spilled")),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with (
            self._explained(memory_mb),
            self._duckdb.connect(config=settings) as database,
            pa.OSFile(str(path)) as file,
        ):
            # The open file stays readable.
            path.unlink()
            database.execute("SET enable_progress_bar = false")
            database.register("events", _Stream(pa.ipc.open_stream(file)))
            columns = ", ".join(f'"{name}"' for name in order)
            yield from database.sql(f"FROM events ORDER BY {columns}").to_arrow_reader(batch_rows)

    @contextlib.contextmanager
    def _explained(self, memory_mb: int) -> Iterator[None]:
        """During a result, DuckDB's errors come as Arrow's, and only their text tells them apart."""
        try:
            yield
        except (self._duckdb.Error, OSError) as error:
            if "max_temp_directory_size" in str(error) or os.strerror(errno.ENOSPC) in str(error):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            if "Out of Memory" in str(error):
                raise DataError(
                    f"DuckDB cannot sort these rows in {memory_mb:,} MB. Raise --memory_mb."
                ) from None
            raise DataError(f"DuckDB could not sort the log: {str(error).splitlines()[0]}") from None


class _Stream:
    """Arrow's stream alone. Given its reader, DuckDB would scan that with a read-ahead that has no bound."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self._reader = reader

    def __arrow_c_schema__(self) -> Any:
        return self._reader.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._reader.__arrow_c_stream__(requested_schema)


def _events(job: Job, tracker: BadRowTracker, figures: LogFigures) -> Iterator[pa.RecordBatch]:
    for part in job.parts(1):
        yield from job.events(part, tracker, figures)
    tracker.close()


def _save(batches: Iterable[pa.RecordBatch], path: Path, progress: Callable[[int], object]) -> int:
    """Returns the number of rows.

    With a file between two sorts, each has all the memory, and DuckDB's threads run none of our code.
    """
    rows = 0
    with contextlib.ExitStack() as files:
        # Through Python's file, a failed write keeps the system's own words.
        file = files.enter_context(path.open("wb"))
        writer = None
        for batch in _counted(batches, progress):
            writer = writer or files.enter_context(pa.ipc.new_stream(file, batch.schema))
            writer.write_batch(batch)
            rows += len(batch)
    return rows


def _counted(
    batches: Iterable[pa.RecordBatch], progress: Callable[[int], object]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        progress(len(batch))
        yield batch

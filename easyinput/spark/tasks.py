"""Running a Spark job whose tasks report their results, warnings and errors to the driver.

A task that raises would be tried again, and its message buried in stack traces. So a user's mistake travels
as a report, and the driver cancels the job.
"""

from __future__ import annotations

import contextlib
import logging
import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import TYPE_CHECKING, Any

from easyinput.config.notices import warn_once
from easyinput.errors import ConfigError, DataError, EasyInputError

if TYPE_CHECKING:
    from pyspark import Accumulator
    from pyspark.sql import SparkSession

_POLL_SECONDS = 0.2
_MOST_WARNINGS = 1000


@dataclass
class Report:
    """What one task tells the driver. The task sets `result`, which must be small."""

    step: int
    partition: int
    result: Any = None
    error: EasyInputError | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """The tasks that run one function. It travels to the executors."""

    number: int
    reports: Accumulator[Any]
    directory: str
    setup: Callable[[], object]

    @contextlib.contextmanager
    def task(self) -> Iterator[Report]:
        """Surrounds a task's work. Relative paths mean what they do on the driver."""
        from pyspark import TaskContext

        context = TaskContext.get()
        report = Report(self.number, context.partitionId() if context else 0)
        logger = logging.getLogger("easyinput")
        heard = BufferingHandler(_MOST_WARNINGS)
        heard.setLevel(logging.WARNING)
        logger.addHandler(heard)
        own_directory = os.getcwd()
        try:
            # An executor on another machine may lack the folder, and need none.
            with contextlib.suppress(OSError):
                os.chdir(self.directory)
            self.setup()
            yield report
        except ConfigError as error:
            report.error = ConfigError(str(error), error.at)
        except EasyInputError as error:
            # Not every subclass can be pickled.
            report.error = DataError(str(error))
        finally:
            os.chdir(own_directory)
            logger.removeHandler(heard)
        report.warnings = [record.getMessage() for record in heard.buffer]
        self.reports.add([report])


class Tasks:
    """The driver's side of some steps. A task that ran twice, as after a lost executor, counts once."""

    def __init__(self, spark: SparkSession, setup: Callable[[], object]) -> None:
        self._context = spark.sparkContext
        self._setup = setup
        self._arrived: deque[Report] = deque()
        self._reports = self._context.accumulator(self._arrived, _Appending())
        self._takers: list[Callable[[int, Any], object]] = []
        self._finished: set[tuple[int, int]] = set()
        self._errors: dict[tuple[int, int], EasyInputError] = {}

    def step(self, take: Callable[[int, Any], object]) -> Step:
        """`take` gets each partition's number and result, on the thread that calls `run`."""
        self._takers.append(take)
        return Step(len(self._takers) - 1, self._reports, os.getcwd(), self._setup)

    def run(self, action: Callable[[], object], progress: Callable[[int], object]) -> None:
        """Calls Spark's action, and raises the error of the earliest step and partition, if any has one."""
        group = f"easyinput-{uuid.uuid4().hex}"

        def in_group() -> None:
            self._context.setJobGroup(group, "easyinput", interruptOnCancel=True)
            action()

        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(in_group)
            try:
                while not wait([running], _POLL_SECONDS).done:
                    self._take_reports()
                    # Ctrl-C takes effect here.
                    progress(0)
                    if self._is_first_error_known():
                        break
            finally:
                # An action may be between two of Spark's jobs, and miss a single call.
                while not running.done():
                    self._context.cancelJobGroup(group)
                    wait([running], _POLL_SECONDS)
        self._take_reports()
        if self._errors:
            raise self._errors[min(self._errors)]
        running.result()

    def _take_reports(self) -> None:
        while self._arrived:
            report = self._arrived.popleft()
            key = report.step, report.partition
            for message in report.warnings:
                warn_once(message)
            if report.error:
                self._errors[key] = report.error
            elif key not in self._finished:
                self._finished.add(key)
                self._takers[report.step](report.partition, report.result)

    def _is_first_error_known(self) -> bool:
        if not self._errors:
            return False
        step, partition = min(self._errors)
        return all((step, earlier) in self._finished for earlier in range(partition))


class _Appending:
    """Tells Spark how to add up reports."""

    def zero(self, _: deque[Report]) -> deque[Report]:
        return deque()

    def addInPlace(self, reports: deque[Report], more: Iterable[Report]) -> deque[Report]:
        reports.extend(more)
        return reports


def task_cores() -> int:
    """The cores that Spark has given the running task."""
    from pyspark import TaskContext

    context = TaskContext.get()
    return max(int(context.cpus()), 1) if context else 1

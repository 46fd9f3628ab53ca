"""Adds the histories, counts and gaps of a config's event_log to its rows, each made of earlier events only.

It writes the rows as Parquet in the order of time, beside a pipeline.config that trains on them. The folder
latest has each key's values after the last event.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from easyinput.cli import arguments, console, spark_flags
from easyinput.errors import ConfigError
from easyinput.storage.urls import shown

if TYPE_CHECKING:
    from easyinput.events.preparing import Prepared
    from easyinput.protos.event_log_pb2 import EventLog

EXAMPLE = "easyinput prepare ratings.config --output_path data/prepared"

_MEMORY_MB = 512
_LEAST_MEMORY_MB = 64
_MOST_MEMORY_MB = 10**9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    add = parser.add_argument
    add("--output_path", metavar="DIR", required=True, help="a new or empty folder")
    add("--memory_mb", metavar="MB", type=int, help=f"what DuckDB may hold before it spills [{_MEMORY_MB}]")
    spark_flags.add_arguments(parser, default_engine="duckdb")


def run(args: argparse.Namespace) -> None:
    cluster = spark_flags.cluster(args)
    if cluster and args.memory_mb is not None:
        raise ConfigError("--memory_mb is for DuckDB. Give Spark --conf spark.executor.memory=SIZE.")
    if args.memory_mb is not None and not _LEAST_MEMORY_MB <= args.memory_mb <= _MOST_MEMORY_MB:
        raise ConfigError(
            f"--memory_mb takes {_LEAST_MEMORY_MB} to {_MOST_MEMORY_MB:,}, not {args.memory_mb}."
        )
    loaded = arguments.load_config(args, takes_event_log=True)
    from easyinput.events.duckdb_engine import DuckDb
    from easyinput.events.preparing import prepare
    from easyinput.spark.preparing import Spark

    engine = Spark(cluster) if cluster else DuckDb(args.memory_mb or _MEMORY_MB)
    with loaded.locating(), console.progress() as progress:
        prepared = prepare(loaded, args.output_path, engine, progress)
    for line in _summary(prepared, loaded.config.event_log, shown(args.output_path)):
        print(line)


def _summary(prepared: Prepared, log: EventLog, directory: str) -> Iterator[str]:
    from easyinput.config.event_log import latest_folder
    from easyinput.writers.conversion import CONFIG_NAME

    job = prepared.job
    figures = prepared.figures
    clock = job.forms.clock
    yield f"Read {figures.events:,} events" + (
        f", with times in {clock.unit}." if clock.per_second > 1 and not clock.has_dates else "."
    )
    keyed = [each for each in job.passes if each.windows]
    for each in keyed:
        if ties := figures.ties[each.by]:
            *firsts, last = [*each.by, *filter(None, (log.time, log.order_by))]
            fix = (
                ""
                if log.order_by or log.delay_seconds
                else " If a field has their order, name it in order_by."
            )
            yield (
                f"Ties: {ties:,} events ({ties / figures.events:.1%}) have the {', '.join(firsts)}"
                f" and {last} of another, and do not see it.{fix}"
            )
    if keyed and not figures.ties.total():
        yield "Ties: 0 events (0.0%)."
    for inputs, rows in sorted(figures.rows.items()):
        yield f"{os.path.join(directory, job.inputs.folder(inputs))}: {rows:,} rows"
    for each in keyed:
        folder = os.path.join(directory, latest_folder(each.by))
        yield f"{folder}: the latest {', '.join(each.names.values())}"
    yield f"Train with {os.path.join(directory, CONFIG_NAME)}"

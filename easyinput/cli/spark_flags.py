"""The flags of the commands that can run on Spark."""

from __future__ import annotations

import argparse
import functools
from typing import TYPE_CHECKING

from easyinput.cli import arguments
from easyinput.errors import ConfigError

if TYPE_CHECKING:
    from easyinput.spark.session import Cluster

_SPARK = "spark"


def add_arguments(parser: argparse.ArgumentParser, default_engine: str) -> None:
    group = parser.add_argument_group("on Spark", "docs/spark.md says what a cluster needs.")
    group.add_argument(
        "--engine",
        choices=(default_engine, _SPARK),
        default=default_engine,
        help=f"{default_engine} (the default) works in this process, and spark on Spark's executors",
    )
    group.add_argument("--master", metavar="URL", help="the cluster to join; by default Spark runs embedded")
    group.add_argument(
        "--conf",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="an option of Spark's, as in spark.executor.memory=8g",
    )


def cluster(args: argparse.Namespace) -> Cluster | None:
    """None if the command is to run without Spark."""
    if args.engine != _SPARK:
        if args.master or args.conf:
            raise ConfigError("--master and --conf are for Spark. Add --engine spark, or remove them.")
        return None
    settings = {}
    for entry in args.conf:
        key, mark, settings[key] = entry.partition("=")
        if not (mark and key.startswith("spark.")):
            raise ConfigError(f'--conf "{key}" sets no option of Spark\'s. Write --conf spark.NAME=VALUE.')
    from easyinput.spark.session import Cluster

    setup = functools.partial(arguments.import_plugins, argparse.Namespace(plugin=args.plugin))
    return Cluster(args.master, settings, setup)

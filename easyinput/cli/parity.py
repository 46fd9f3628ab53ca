"""Runs rows of the config's eval input through the training pipeline and through an export, and compares
each feature. Where one differs, it shows the row and both values, and exits with status 1. So it does for a
row that the export gives no finite score.
"""

from __future__ import annotations

import argparse
import functools

from easyinput.cli import arguments
from easyinput.cli.predict import add_export_argument
from easyinput.errors import ConfigError
from easyinput.storage.copies import with_urls

EXAMPLE = "easyinput parity shop.config --saved_model_dir out/shop --rows 5000"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    add_export_argument(parser)
    parser.add_argument("--rows", metavar="N", type=int, default=1000, help="how many rows; by default 1000")


def run(args: argparse.Namespace) -> int:
    from easyinput.config.exported import find_export

    if args.rows < 1:
        raise ConfigError("--rows must be 1 or more.")
    loaded = arguments.load_config(args)
    export = find_export(args.saved_model_dir)
    from easyinput.pipeline import Pipeline
    from easyinput.serving.parity import compare

    with loaded.locating():
        pipe = Pipeline(loaded.config)
        open_reader = functools.partial(pipe.reader, "predict")
        report = compare(pipe.schema, open_reader, export, args.rows, options=pipe.config.export_config)
    report.warn_of_losses()
    print(report)
    if report.differences:
        print(f"{with_urls(str(export))} does not serve this config. Export it again, or undo the change.")
    return 1 if report.differences else 0

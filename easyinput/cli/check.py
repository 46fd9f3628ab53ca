"""Reads the train and the eval input whole, without training, and lists what is wrong with them.

Each kind of bad row comes with its count and first places, whatever the bad-row policy. A broken file does
not stop the check of the others. Nothing is written. The exit status is 1 if there is more than warnings.
"""

from __future__ import annotations

import argparse
import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tqdm import tqdm

from easyinput.cli import arguments, console
from easyinput.errors import ConfigError, DataError

if TYPE_CHECKING:
    from easyinput.inputs import Input
    from easyinput.reading.checking import Report

EXAMPLE = "easyinput check shop.config --train_input_path 'logs/2024-06-*'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    loaded = arguments.load_config(args)
    config, data = loaded.config, loaded.config.data_config
    paths = {"train": config.train_input_path, "eval": config.eval_input_path}
    if not any(paths.values()):
        raise ConfigError(f"{loaded.path}: there is nothing to check. Set train_input_path.")
    # One strict pass that keeps no rows and writes no quarantine file.
    data.num_epochs, data.cache, data.ignore_error = 1, False, False
    data.ClearField("bad_rows")
    console.import_tensorflow()
    from easyinput.pipeline import open_input

    has_problems = False
    for mode in filter(paths.get, paths):
        with (
            loaded.locating(),
            _collected_warnings() as warnings,
            tqdm(desc=mode, unit=" rows", unit_scale=True, disable=None, leave=False) as bar,
        ):
            reader = open_input(config, paths[mode])
            report = (_read_through if reader._builds_itself else _check)(reader, mode, bar.update)
        report.warnings += warnings
        print(f"{mode}: {report}", flush=True)
        has_problems |= report.has_problems
    return DataError.exit_status if has_problems else 0


def _check(reader: Input, mode: str, progress: Callable[[int], object]) -> Report:
    from easyinput.reading.checking import Report, check_files
    from easyinput.reading.cursor import Position
    from easyinput.reading.stage import plan_for

    report, (plan, stages) = Report(), plan_for(reader._schema, mode, encoded=True)
    try:
        report = check_files(reader._data_config, reader._files(mode), reader._splitter, plan, mode, progress)
        if options := " and ".join(stage.option for stage in stages if stage.option):
            # Making the job loads the samplers' tables. Other faults show only as batches form.
            job = reader._job(mode, encoded=True)
            if report.has_problems:
                report.warnings.append(f"the batches of {options} can be checked once the rows are mended.")
            else:
                with _collected_warnings():  # They have all been seen in the first pass.
                    for _ in job.batches(Position()):
                        progress(0)
    except DataError as error:
        report.add_fault(error)
    return report


def _read_through(reader: Input, mode: str, progress: Callable[[int], object]) -> Report:
    """A user's own dataset ends at its first error, and knows no files or lines."""
    import tensorflow as tf

    from easyinput.reading.bridge import assertion_message
    from easyinput.reading.checking import Report

    report = Report()
    try:
        for features, labels in reader._dataset(mode, encoded=True):
            rows = int(tf.shape(tf.nest.flatten(labels or features)[0])[0])
            report.rows += rows
            progress(rows)
    except tf.errors.OpError as error:
        report.add_fault(assertion_message(error) or " ".join(error.message.split()))
    if not report.rows and not report.faults:
        report.add_fault(f"{type(reader).__name__} gave no rows. Check the path.")
    return report


@contextlib.contextmanager
def _collected_warnings() -> Iterator[list[str]]:
    """Takes what the readers would log, so that it is listed with its input."""
    logger = logging.getLogger("easyinput")
    warnings: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and record.getMessage() not in warnings:
            warnings.append(record.getMessage())
        return record.levelno < logging.WARNING

    # First, so that an inner use hides its warnings from an outer one.
    logger.filters.insert(0, collect)
    try:
        yield warnings
    finally:
        logger.removeFilter(collect)

"""Reads the train and the eval input whole, without training, and lists what is wrong with them.

Each kind of bad row comes with its count and first places, whatever the bad-row policy. A broken file does
not stop the check of the others. Then come the findings: what train would refuse, a day that is unlike the
rest, a feature that gives the label away, and more. The exit status is 1 for an error or a bad row, but for
rows without a label that a stated bad_rows.max_fraction allows. --fail_on makes it 1 for new findings too.
The files of --report and --json are written also if the check fails.
"""

from __future__ import annotations

import argparse
import contextlib
import copy
import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from easyinput.cli import arguments, console
from easyinput.errors import ConfigError, DataError
from easyinput.storage.outputs import output_path
from easyinput.storage.ranges import read_bytes
from easyinput.storage.urls import shown

if TYPE_CHECKING:
    from easyinput.adapters.own_dataset import OwnDataset
    from easyinput.config import LoadedConfig
    from easyinput.pipeline import Pipeline
    from easyinput.reading.batching import BatchPlan
    from easyinput.reading.checking import Report
    from easyinput.reading.reader import Reader
    from easyinput.stats.report.periods import Periods
    from easyinput.stats.report.profile import InputProfile
    from easyinput.stats.report.results import CheckedInput, Earlier, Results

_Progress = Callable[[int], object]

EXAMPLE = "easyinput check shop.config --train_input_path 'logs/2024-06-*' --report report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    add = parser.add_argument
    add("--report", metavar="F.html", help="also write a page with the findings, and charts of all features")
    add("--json", metavar="F.json", help="also write the findings and each feature's figures, for --against")
    add("--against", metavar="F.json", help="compare the rows with what an earlier check wrote with --json")
    add(
        "--fail_on",
        choices=("error", "warning"),
        default="error",
        help="with warning, also exit 1 for a warning that the file of --against does not have",
    )
    add("--build_model", action="store_true", help="also build the model as train would; imports TensorFlow")
    arguments.add_engine_argument(parser)
    arguments.add_force_argument(parser)


def run(args: argparse.Namespace) -> int:
    from easyinput.config.train_sources import input_paths

    loaded = arguments.load_config(args)
    if not input_paths(loaded.config):
        raise ConfigError(f"{loaded.path}: there is nothing to check. Set train_input_path.")
    targets = [path for path in (args.report, args.json) if path is not None]
    for path in targets:
        arguments.refuse_to_replace(path or ".", args.force)
    if _is_same(args.report, args.json) or _is_same(args.report, args.against):
        raise ConfigError("--report would replace a JSON file. Give it a name of its own.")
    from easyinput.stats.report import page, stored

    earlier = None if args.against is None else stored.read_earlier(args.against)
    with contextlib.ExitStack() as stack:
        files = {path: stack.enter_context(output_path(path)) for path in targets}
        # Create the files first, so that a folder that cannot be written to costs no pass over the data.
        for file in files.values():
            file.touch()
        results = _results(loaded, args, earlier)
        for line in results.lines():
            print(line)
        has_problems = any(each.report.has_problems for each in results.checked.values())
        new_cases = results.new_cases(args.fail_on) if args.fail_on == "warning" else 0
        if args.report:
            files[args.report].write_bytes(page.render(shown(loaded.path), results))
        # Otherwise a second run would take the broken day for the usual, and pass.
        keeps_earlier = bool(has_problems or new_cases) and _is_same(args.json, args.against)
        if args.json:
            files[args.json].write_bytes(read_bytes(args.json) if keeps_earlier else stored.json_of(results))
    if args.report:
        print(f"The report is in {shown(args.report)}.")
    if args.json:
        name = shown(args.json)
        print(f"{name} keeps the earlier figures." if keeps_earlier else f"The figures are in {name}.")
    if new_cases and not has_problems:
        new = "" if earlier is None else f" that {shown(args.against)} does not have"
        print(f"The check fails, by --fail_on warning: {new_cases:,} found{new}.")
    return DataError.exit_status if has_problems or new_cases else 0


def _is_same(one: str | None, other: str | None) -> bool:
    from easyinput.config.paths import is_same_path

    return bool(one and other and is_same_path(one, other))


def _results(loaded: LoadedConfig, args: argparse.Namespace, earlier: Earlier | None) -> Results:
    from easyinput.config.train_sources import input_paths
    from easyinput.pipeline import Pipeline
    from easyinput.schema import TRAIN
    from easyinput.stats.report.findings import Case
    from easyinput.stats.report.periods import Periods
    from easyinput.stats.report.results import Results
    from easyinput.training.refusals import train_refusals

    config = copy.deepcopy(loaded.config)
    data = config.data_config
    # One strict pass that keeps no rows and writes no quarantine file.
    data.num_epochs = 1
    data.cache = False
    data.ignore_error = False
    data.ClearField("bad_rows")
    pipe = Pipeline(config)
    periods = Periods(has_sources=bool(config.train_sources))
    checked: dict[str, CheckedInput] = {}
    for mode, paths in input_paths(config).items():
        with loaded.locating(), _collected_warnings() as warnings:
            train = checked.get(TRAIN)
            if train and train.paths == paths and not train.report.has_problems and _reads_alike(pipe):
                checked[mode] = replace(train, report=replace(train.report, warnings=[]))
            else:
                checked[mode] = _checked(pipe, mode, paths, periods)
        report = checked[mode].report
        report.warnings += warnings
        report.expect_unlabelled(loaded.config.data_config.bad_rows)
        print(f"{mode}: {report}", flush=True)
    refusals = train_refusals(loaded, pipe, args.engine, args.build_model)
    # Without its line, which an edit elsewhere in the config moves.
    cases = [Case(text, place=re.sub(r"^.*?:\d+(:\d+)?: ", "", text)) for text in refusals]
    return Results(pipe.schema, checked, periods, cases, earlier)


def _reads_alike(pipe: Pipeline) -> bool:
    """Whether eval makes of any files just what training does, so that reading them twice shows no more."""
    from easyinput.planning import batch_plan
    from easyinput.schema import EVAL, TRAIN

    schema = pipe.schema
    if schema.filters(TRAIN) != schema.filters(EVAL) or pipe.config.train_sources or pipe.own_dataset(EVAL):
        return False
    plans = [batch_plan(schema, mode, encoded=True) for mode in (TRAIN, EVAL)]
    return not any(plan.row_options or plan.downsampler for plan in plans)


def _checked(pipe: Pipeline, mode: str, paths: Sequence[str], periods: Periods) -> CheckedInput:
    from easyinput.planning import batch_plan
    from easyinput.reading.checking import Report
    from easyinput.stats.report.profile import InputProfile
    from easyinput.stats.report.results import CheckedInput

    plan = batch_plan(pipe.schema, mode, encoded=True)
    new_profile = functools.partial(InputProfile, pipe.schema, plan, functools.partial(periods.add, mode))
    with console.progress(title=mode) as progress:
        if own := pipe.own_dataset(mode, plan=plan):
            profile = new_profile()
            return CheckedInput(paths, _read_through(own, progress, profile), profile)
        try:
            reader = pipe.reader(mode, plan=plan)
        except DataError as error:
            return CheckedInput(paths, Report(faults=[str(error)]), new_profile())
        profile = new_profile(reader.files.files)
        periods.divide(mode, reader.files.files, profile.figures)
        return CheckedInput(paths, _check(reader, plan, progress, profile), profile, reader.files.subset)


def _check(reader: Reader, plan: BatchPlan, progress: _Progress, profile: InputProfile) -> Report:
    from easyinput.config import notices
    from easyinput.reading.checking import Report, check_input

    report = Report()
    try:
        report = check_input(reader, progress, profile.observe)
        if options := " and ".join(plan.row_options):
            # This loads the samplers' tables. Other faults show only as batches form.
            batches = reader.batches()
            if report.has_problems:
                report.warnings.append(f"the batches of {options} can be checked once the rows are mended.")
            else:
                with notices.silenced():  # Its warnings have all been seen in the first pass.
                    for _ in batches:
                        progress(0)
    except DataError as error:
        report.add_fault(error)
    return report


def _read_through(own: OwnDataset, progress: _Progress, profile: InputProfile) -> Report:
    """Checks a user's own dataset, which ends at its first error and knows no files or lines."""
    from easyinput.reading.checking import Report

    report = Report()
    batch_count = 0
    try:
        for rows in own.batch_sizes():
            report.rows += rows
            batch_count += 1
            progress(rows)
    except DataError as error:
        report.add_fault(error)
    if not report.rows and not report.faults:
        report.add_fault(f"{own.name} gave no rows. Check the path.")
    for _, features, labels in itertools.islice(own.scan(), batch_count):
        profile.add_batch(features, labels)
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

    logger.addFilter(collect)
    try:
        yield warnings
    finally:
        logger.removeFilter(collect)

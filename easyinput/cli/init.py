"""Reads every row of files or a table, and writes a commented config that trains as it stands.

DATA may be CSV, JSON Lines, TFRecord or Parquet, in partition folders too, or a Delta table.
It says what it took each column for. Where the files allow several readings, it asks for a flag instead.
Columns go by name or by number, from 1. Without a header they are named c1, c2, ...

With --user, --item and --time, DATA is an event log, and the config adds histories, counts and gaps.
Options for one table follow its path, as in: --join u.item encoding=latin-1 key=movie table_key=1
They are key, table_key, table_time, ids, amounts, drop, and the flags for text files without their dashes.
"""

from __future__ import annotations

import argparse
import dataclasses
import logging
import os
import shlex
from typing import TYPE_CHECKING

from easyinput.cli import arguments, console
from easyinput.cli.init_options import QUOTINGS, column_names, join_answers, separator
from easyinput.config import split_paths
from easyinput.config.secrets import masked_paths, warn_of_masks
from easyinput.config.subsets import split_version
from easyinput.errors import ConfigError
from easyinput.infer.answers import Answers
from easyinput.storage.outputs import output_path
from easyinput.storage.urls import is_url, shown

if TYPE_CHECKING:
    from easyinput.infer.outline import Outline

EXAMPLE = "easyinput init clicks.csv --label clicked -o shop.config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files, folders or globs")
    add("--label", metavar="A,B", dest="labels", action="append", default=[], help="columns to predict")
    add("-o", "--output", metavar="CONFIG", required=True, help="the config to write")
    arguments.add_force_argument(parser)
    add(
        "--eval_input_path",
        metavar="PATH",
        nargs="+",
        action=arguments.Once,
        default=[],
        help="by default, the last days of DATA are held out, or random rows",
    )
    add("--task", choices=("classification", "regression"), help="for a label such as a rating")
    add("--skip_bad_rows", action="store_true", help="train without malformed or partly labelled rows")

    add = parser.add_argument_group("an event log, and tables").add_argument
    for flag, meaning in (("user", "who"), ("item", "what"), ("time", "when")):
        add(f"--{flag}", metavar="COLUMN", action=arguments.Once, help=f"the column that says {meaning}")
    add(
        "--join",
        metavar="TABLE",
        dest="joins",
        nargs="+",
        action="append",
        default=[],
        help="tables whose columns the rows get by a key, each perhaps with options",
    )

    add = parser.add_argument_group("what columns are").add_argument
    for flag, meaning in (("ids", "read as ids"), ("amounts", "read as amounts"), ("drop", "leave out")):
        add(f"--{flag}", metavar="A,B", action="append", default=[], help=f"columns to {meaning}")
    add("--null_values", metavar="TEXT", action="append", default=[], help="a text that means no value")

    add = parser.add_argument_group("how text files are read").add_argument
    add(
        "--columns",
        metavar="A,B",
        default="",
        help="names for a file without a header, as in y,f[1-9]",
    )
    add("--separator", metavar="TEXT", type=separator, help=r"between columns, such as ';' or '\t'")
    add("--encoding", metavar="NAME", help="such as cp1252 or gbk")
    add("--quoting", type=str.upper, choices=QUOTINGS, help="what a quote means")
    for flag, yes, no in (
        ("header", "the first row names the columns", "the first row is data"),
        ("decimal_comma", "1,250 is 1.25", "1.250 is 1.25"),
    ):
        add(f"--{flag}", action="store_const", const=True, help=yes)
        add(f"--no_{flag}", dest=flag, action="store_const", const=False, help=no)


def run(args: argparse.Namespace) -> None:
    _check_goal(args)
    joins = [join for words in args.joins for join in join_answers(words)]
    _check_output(
        args.output, split_paths([*args.data, *args.eval_input_path, *(join.path for join in joins)])
    )
    arguments.refuse_to_replace(args.output, args.force)
    args.columns = column_names(args.columns)
    args.joins = [dataclasses.replace(join, path=_anchored([join.path], args.output)) for join in joins]
    answers = Answers(**{field.name: getattr(args, field.name) for field in dataclasses.fields(Answers)})
    train, evaluation = (_anchored(paths, args.output) for paths in (args.data, args.eval_input_path))
    from easyinput.infer.config_text import config_text, path_options
    from easyinput.infer.outline import outline_of

    with console.progress() as progress:
        outline = outline_of(train, evaluation, answers, progress)
    stem = os.path.splitext(args.output)[0]
    paths = path_options(outline, train, evaluation, _anchored_path(f"{stem}_model", args.output))
    tables = {f"data_config.joins[{at}].path": join.path for at, join in enumerate(outline.joins)}
    masked = {
        option: masked_paths(path) for option, path in (paths | tables).items() if masked_paths(path) != path
    }
    text = config_text(
        outline,
        {option: masked_paths(path) for option, path in paths.items()},
        [masked_paths(path) for path in tables.values()],
    )
    with output_path(args.output) as temporary:
        temporary.write_text(text, encoding="utf-8")
    _summarise(outline, args.output)
    _print_next(args.output, f"{stem}_prepared" if outline.events else None)
    warn_of_masks(masked)


def _check_goal(args: argparse.Namespace) -> None:
    lacking = [f"--{flag}" for flag in ("user", "item", "time") if not getattr(args, flag)]
    if len(lacking) == 3 and not args.labels:
        raise ConfigError(
            "what is to be predicted? Pass --label, or for an event log --user, --item and --time."
        )
    if 0 < len(lacking) < 3:
        order = (
            " A column that numbers each user's events will do as the time." if "--time" in lacking else ""
        )
        raise ConfigError(
            f"an event log needs --user, --item and --time. Pass {' and '.join(lacking)}.{order}"
        )
    if args.task and not args.labels:
        raise ConfigError("--task says what to make of a label. Pass --label, or leave out --task.")


def _check_output(output: str, inputs: list[str]) -> None:
    if output.lower().endswith(".json"):
        raise ConfigError(f"{shown(output)}: JSON has no room for the comments. End the name in .config.")
    real = os.path.realpath(output)
    for path in (os.path.expanduser(split_version(path)[0]) for path in inputs if not is_url(path)):
        if real.startswith(os.path.join(os.path.realpath(path), "")):
            raise ConfigError(f"{output} would be read as data, like all of {path}. Put it elsewhere.")
        if real == os.path.realpath(path):
            raise ConfigError(f"{output} is the data. Give the config another name.")


def _anchored(paths: list[str], config: str) -> str:
    return ",".join(_anchored_path(path, config) for path in split_paths(paths))


def _anchored_path(path: str, config: str) -> str:
    """The path for the config to hold: absolute, unless the config lies in the working directory."""
    is_here = os.path.realpath(os.path.dirname(config)) == os.path.realpath(".")
    return path if is_url(path) or is_here else os.path.abspath(os.path.expanduser(path))


def _summarise(outline: Outline, config: str) -> None:
    from easyinput.infer.quoting import example

    groups = {"": outline.drafts}
    groups |= {f"{shown(join.place)}: {join.role}": join.joined for join in outline.joins}
    if outline.events:
        groups["From earlier events:"] = outline.events.drafts
    drafts = [draft for group in groups.values() for draft in group]
    width = max(len(example(draft.name)) for draft in drafts)
    for title, group in groups.items():
        lines = [title, *(f"  {example(draft.name):<{width}}  {draft.role}" for draft in group)]
        print("\n".join(filter(None, lines)), flush=True)
    doubts = [draft.doubt for draft in drafts if draft.warning]
    for warning in [*outline.warnings, *doubts]:
        logging.getLogger("easyinput").warning("%s", warning)
    overruling = "To overrule a column, pass --ids, --amounts or --drop."
    print(f"Wrote {_word(config)} from {outline.rows:,} rows. {overruling}")


def _print_next(config: str, prepared: str | None) -> None:
    print("Next:")
    if prepared:
        print(f"  easyinput prepare {_word(config)} --output_path {_word(prepared)}")
        config = f"{prepared}/pipeline.config"
    print(f"  easyinput check {_word(config)}\n  easyinput train {_word(config)}")


def _word(path: str) -> str:
    return shlex.quote(shown(path))

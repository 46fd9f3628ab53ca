"""Scores the rows of a file with an export, and writes one row for each, in order: text or Parquet.

The input is read as the export's own config describes, with or without its labels. Dotted options change
that, as in --data_config.with_header=true or --data_config.ignore_error=true.
"""

from __future__ import annotations

import argparse
import csv
import functools
from dataclasses import replace

from easyinput.cli import arguments, console, easyrec_flags, spark_flags
from easyinput.errors import ConfigError
from easyinput.storage.outputs import is_parquet, refuse_if_in_use
from easyinput.storage.urls import shown

EXAMPLE = (
    "easyinput predict --saved_model_dir out/shop --input_path new.csv --output_path scores.csv"
    " --reserved_cols user,item --output_cols probs"
)


def add_export_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--saved_model_dir",
        metavar="DIR",
        required=True,
        help="an export, or a folder whose newest one to take",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_export_argument(parser)
    add = parser.add_argument
    add_list = functools.partial(add, action=arguments.Once)
    add_list("--input_path", metavar="PATH", nargs="+", required=True, help="files, folders or globs")
    add(
        "--output_path",
        metavar="FILE",
        required=True,
        help="a new file for the scores; Parquet if it ends in .parquet. On Spark, a folder of Parquet",
    )
    add_list(
        "--reserved_cols", metavar="A,B", default="", help="input columns to copy unchanged, or ALL_COLUMNS"
    )
    add_list("--output_cols", metavar="A,B", default="", help="the outputs to write; by default all")
    add("--input_sep", metavar="TEXT", help="the input's separator, if not the config's")
    add("--output_sep", metavar="CHAR", default=",", help="the output's separator")
    add("--input_type", metavar="NAME", help="the input's format, if not the config's")
    easyrec_flags.add_switch(
        parser, "with_header", "whether the input starts with a header, if not as in the config"
    )
    add(
        "--latest_entries",
        action="store_true",
        help="join as a request does, even if the rows have the time or the fields that training had",
    )
    add("--batch_size", metavar="N", type=int, help="has no effect: batches are sized by their outputs")
    arguments.add_force_argument(parser)
    arguments.add_plugin_argument(parser)
    spark_flags.add_arguments(parser, default_engine="local")
    parser.set_defaults(overrides={})


def run(args: argparse.Namespace) -> None:
    from easyinput.config.exported import exported_config, find_export

    if cluster := spark_flags.cluster(args):
        _check_folder(args.output_path)
    else:
        arguments.refuse_to_replace(args.output_path, args.force)
    output_separator = _unescaped(args.output_sep)
    if len(output_separator) != 1 or output_separator in '"\r\n':
        raise ConfigError("--output_sep must be one character, and no quote or line break.")
    if (cluster or is_parquet(args.output_path)) and output_separator != ",":
        raise ConfigError("--output_sep has no effect on a Parquet file. Remove it.")
    export = find_export(args.saved_model_dir)
    arguments.import_plugins(args)
    trained = exported_config(export).config
    overrides = dict(args.overrides)
    if args.input_sep:
        overrides["data_config.separator"] = _unescaped(args.input_sep)
    if args.input_type:
        overrides["data_config.input_type"] = args.input_type
    if args.with_header is not None:
        overrides["data_config.with_header"] = str(args.with_header).lower()
    loaded = exported_config(export, overrides)
    from easyinput.writers.past_rows import files_are_past
    from easyinput.writers.predictions import Predictor

    reserved = _names(args.reserved_cols)
    outputs = _names(args.output_cols)
    with loaded.locating():
        are_past = None if args.latest_entries else functools.partial(files_are_past, args.input_path)
        predictor = Predictor(export, trained, loaded.config, reserved, outputs, are_past=are_past)
        reader = predictor.reader(args.input_path)
    with console.progress() as progress:
        if cluster:
            from easyinput.spark.exports import Scoring
            from easyinput.spark.predicting import SparkPredictor

            scoring = replace(
                Scoring.of(overrides, reserved, outputs, reads_files=True),
                has_past_rows=predictor.has_past_rows,
            )
            on_spark = SparkPredictor(cluster, export, scoring, predictor)
            counts = on_spark.write(args.input_path, reader, args.output_path, progress)
        else:
            counts = predictor.write(reader, args.output_path, output_separator, progress)
    print(f"{shown(args.output_path)}: {counts.rows:,} rows")


def _check_folder(path: str) -> None:
    if path.lower().endswith((".csv", ".tsv", ".txt")):
        raise ConfigError(f"--engine spark writes a folder of Parquet, not {shown(path)}. Name a folder.")
    refuse_if_in_use(path, "predict --engine spark")


def _names(text: str) -> list[str]:
    """The names in a comma-separated list. One that holds a comma goes in double quotes."""
    names = next(csv.reader([text], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def _unescaped(separator: str) -> str:
    return "\t" if separator == "\\t" else separator

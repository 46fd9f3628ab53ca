"""Computes a checkpoint's metrics on the eval input, prints them as JSON, and writes them to model_dir."""

from __future__ import annotations

import argparse
import json

from easyinput.cli import arguments, console
from easyinput.training.model_dir import EVAL_RESULT, find_checkpoint, write_json

EXAMPLE = "easyinput eval out/shop/pipeline.config --eval_input_path 'clicks/day-8/*.csv'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config_arguments(parser)
    arguments.add_checkpoint_argument(parser)
    arguments.add_engine_argument(parser)
    parser.add_argument(
        "--eval_result_path",
        metavar="FILE",
        default=EVAL_RESULT,
        help="the file for the metrics, relative to the checkpoint's folder (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    loaded = arguments.load_config(args)
    with loaded.locating():
        checkpoint = find_checkpoint(loaded.config, args.checkpoint_path)
        console.import_tensorflow()
        from easyinput.training.jobs import evaluate

        metrics = evaluate(loaded.config, checkpoint, engine=args.engine)
    print(json.dumps(metrics))
    write_json(checkpoint.parent / args.eval_result_path, metrics)

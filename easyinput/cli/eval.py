"""Computes a checkpoint's metrics on the eval input, prints them as JSON, and writes them to model_dir."""

from __future__ import annotations

import argparse
import contextlib
import json

from easyinput.cli import arguments
from easyinput.errors import ConfigError
from easyinput.storage.outputs import output_path
from easyinput.storage.ranges import read_bytes
from easyinput.storage.urls import joined, shown
from easyinput.training import remote_dir
from easyinput.training.model_dir import EVAL_RESULT, find_checkpoint, write_json

EXAMPLE = "easyinput eval out/shop/pipeline.config --eval_input_path 'clicks/day-8/*.csv'"
_LARGEST_RESULT = 1 << 20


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
    parser.add_argument(
        "--force", action="store_true", help="replace that file even if it holds something else"
    )


def run(args: argparse.Namespace) -> None:
    loaded = arguments.load_config(args)
    with loaded.locating():
        checkpoint = find_checkpoint(loaded.config, args.checkpoint_path)
        target = joined(str(checkpoint.parent), args.eval_result_path)
        if not args.force:
            _refuse_to_replace(target)
        from easyinput.training.jobs import evaluate

        metrics = evaluate(loaded.config, checkpoint, engine=args.engine)
    print(json.dumps(metrics))
    with output_path(target) as path:
        write_json(path, metrics)
    remote_dir.publish(checkpoint)


def _refuse_to_replace(target: str) -> None:
    """Raises unless the target is absent, empty or an earlier result."""
    try:
        content = read_bytes(target, _LARGEST_RESULT)
    except FileNotFoundError:
        return
    with contextlib.suppress(ValueError):
        result = json.loads(content) if content else None
        if not content or (isinstance(result, dict) and "global_step" in result):
            return
    raise ConfigError(
        f"{shown(target)} exists and is no eval result. Choose another --eval_result_path, or pass --force."
    )

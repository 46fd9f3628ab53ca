"""The arguments that every command with a CONFIG shares."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from easyinput.cli import console
from easyinput.errors import ConfigError, nearest_name

if TYPE_CHECKING:
    from easyinput.config import LoadedConfig

_OVERRIDE = re.compile(r"--(?P<name>\w+[.\[][^=]*)(=(?P<value>.*))?", re.DOTALL)
_INPUT_PATH_FLAGS = ("train_input_path", "eval_input_path")
# A config cannot hold these, since they apply while it is read.
_LIMIT_FLAGS = {
    "max_config_bytes": "the largest config to accept [16 MB]",
    "max_config_depth": "the deepest nesting to accept in a config [64]",
}


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help="the pipeline config: .config or .json")
    group = parser.add_argument_group(
        "changing the config", "Any option can be set by its dotted name, as in --data_config.batch_size=512."
    )
    group.add_argument("--pipeline_config_path", metavar="CONFIG", help="another way to give CONFIG")
    group.add_argument("--model_dir", metavar="DIR", help="the folder of checkpoints, results and exports")
    for name in _INPUT_PATH_FLAGS:
        group.add_argument(f"--{name}", metavar="PATH", nargs="+", help="files, folders or globs")
    group.add_argument(
        "--edit_config_json", metavar="JSON", help="an object of dotted names and values, or a file with one"
    )
    group.add_argument(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="a module or .py file that defines your own inputs, features, functions or models",
    )
    for name, meaning in _LIMIT_FLAGS.items():
        group.add_argument(f"--{name}", metavar="N", type=_limit, help=meaning)
    parser.set_defaults(overrides={})


def add_engine_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        choices=("loop", "estimator"),
        default="loop",
        help="a tf.function loop (the default), or tf.estimator, which needs TensorFlow 2.15",
    )


def add_checkpoint_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint_path", metavar="PREFIX", help="such as DIR/model.ckpt-500; by default the newest"
    )


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parses a command line. Dotted options go to `overrides`, if the command takes a CONFIG."""
    overrides: dict[str, str] = {}
    takes_config = parser.get_default("overrides") is not None
    if takes_config:
        argv, overrides = _split_overrides(argv)
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        flag = unknown[0].partition("=")[0]
        nearest = nearest_name(flag, re.findall(r"--\w+", parser.format_usage()))
        fix = f"Did you mean {nearest}?" if nearest else "--help lists the options."
        raise ConfigError(f'{parser.prog} does not take "{flag}". {fix}')
    if takes_config:
        args.overrides = overrides
    return args


def load_config(args: argparse.Namespace) -> LoadedConfig:
    """Imports the plugins, then reads CONFIG. Flags win over --edit_config_json."""
    from easyinput.config import read_config

    input_paths = {name: list(getattr(args, name) or ()) for name in _INPUT_PATH_FLAGS}
    path = args.config or args.pipeline_config_path or _take_trailing_config(input_paths)
    overrides = _json_edits(args.edit_config_json) | args.overrides
    overrides |= {name: ",".join(paths) for name, paths in input_paths.items() if paths}
    if args.model_dir:
        overrides["model_dir"] = args.model_dir
    for plugin in args.plugin:
        _import_plugin(plugin)
    limits = {name: getattr(args, name) for name in _LIMIT_FLAGS if getattr(args, name)}
    try:
        return read_config(path, overrides, **limits)
    except RecursionError:
        raise ConfigError(f"{path}: the config is nested too deep for Python. Flatten it.") from None


def _limit(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from 1 to {2**31 - 1}')
    return int(text)


def _split_overrides(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    others, overrides = [], {}
    words = iter(argv)
    for word in words:
        match = _OVERRIDE.fullmatch(word)
        if not match:
            others.append(word)
            continue
        value = next(words, None) if match["value"] is None else match["value"]
        if value is None or (match["value"] is None and value.startswith("--")):
            raise ConfigError(f"{word} has no value. Write {word}=VALUE.")
        overrides[match["name"]] = value
    return others, overrides


def _take_trailing_config(input_paths: dict[str, list[str]]) -> str:
    # A flag that takes several paths also swallows a CONFIG written after them.
    for paths in input_paths.values():
        if len(paths) > 1 and paths[-1].endswith((".config", ".json")):
            return paths.pop()
    raise ConfigError("no config is given. Name one after the command, as in: easyinput train shop.config")


def _json_edits(text_or_path: str | None) -> dict[str, Any]:
    if not text_or_path:
        return {}
    fix = """Give an object such as '{"data_config.batch_size": 512}', or a file that holds one."""
    try:
        edits = json.loads(Path(text_or_path).read_bytes() if os.path.isfile(text_or_path) else text_or_path)
    except ValueError as error:
        raise ConfigError(f"--edit_config_json is not JSON: {error}. {fix}") from None
    if not isinstance(edits, dict):
        raise ConfigError(f"--edit_config_json is not a JSON object. {fix}")
    return edits


def _import_plugin(plugin: str) -> None:
    folder, name = Path.cwd(), plugin
    if plugin.endswith(".py"):
        if not Path(plugin).is_file():
            raise ConfigError(f"--plugin {plugin}: no such file.")
        folder, name = Path(plugin).resolve().parent, Path(plugin).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    console.import_tensorflow()
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f'--plugin {plugin}: no module "{error.name}". Install it, or give the path of its .py file.'
        ) from None

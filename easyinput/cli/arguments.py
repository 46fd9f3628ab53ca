"""The arguments that every command with a CONFIG shares."""

from __future__ import annotations

import argparse
import functools
import importlib
import json
import logging
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from easyinput.cli import easyrec_flags
from easyinput.errors import ConfigError, nearest_name
from easyinput.storage.ranges import read_bytes
from easyinput.storage.schemes import store_of
from easyinput.storage.urls import as_folder, folder_of, is_url, joined, shown

if TYPE_CHECKING:
    from easyinput.config import LoadedConfig

# An = inside a selector, which may itself hold an index, does not end the name.
_SELECTOR = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
_OVERRIDE = re.compile(rf"--(?P<name>\w+(?=[.\[])(?:{_SELECTOR}|[^=])*?)(=(?P<value>.*))?", re.DOTALL)
_INPUT_PATH_FLAGS = ("train_input_path", "eval_input_path")
# A config cannot hold these, since they apply while it is read.
_LIMIT_FLAGS = {
    "max_config_bytes": "the largest config to accept [16 MB]",
    "max_config_depth": "the deepest nesting to accept in a config [64]",
}

_log = logging.getLogger(__name__)


class Once(argparse.Action):
    """An action that refuses a second use of its flag, whose first values argparse would drop in silence."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        if earlier and not self._keeps(earlier, values):
            raise ConfigError(f"{option_string} is given twice. Give it once, with all its values.")
        setattr(namespace, self.dest, values)

    def _keeps(self, earlier: Any, later: Any) -> bool:
        if not self.nargs:
            return earlier == later
        # The later flag may name more files, or a part of the same ones.
        return set(earlier) <= {*later, *(path.partition("#random=")[0] for path in later)}


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", nargs="?", help="the pipeline config: .config or .json")
    group = parser.add_argument_group(
        "changing the config", "Any option can be set by its dotted name, as in --data_config.batch_size=512."
    )
    group.add_argument("--pipeline_config_path", metavar="CONFIG", help="another way to give CONFIG")
    group.add_argument("--model_dir", metavar="DIR", help="the folder of checkpoints, results and exports")
    for name in _INPUT_PATH_FLAGS:
        group.add_argument(
            f"--{name}", metavar="PATH", nargs="+", action=Once, help="files, folders or globs"
        )
    group.add_argument(
        "--edit_config_json",
        metavar="JSON",
        action=Once,
        help="an object of dotted names and values, or a file with one",
    )
    add_plugin_argument(group)
    for name, meaning in _LIMIT_FLAGS.items():
        group.add_argument(f"--{name}", metavar="N", type=_limit, help=meaning)
    parser.set_defaults(overrides={})


def add_plugin_argument(group: Any) -> None:
    group.add_argument(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="a module or .py file that defines your own inputs, features, functions or models",
    )


def add_force_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the output file if it exists")


def refuse_to_replace(path: str, force: bool) -> None:
    """Raises if the path exists. `force` allows a regular file to be replaced, and nothing else."""
    if is_url(path):
        store = store_of(path)
        is_other = as_folder(folder_of(path)) == as_folder(path) or bool(store.children(as_folder(path)))
        exists = is_other or store.look_up(path) is not None
    else:
        exists = os.path.lexists(path)
        is_other = os.path.exists(path) and not os.path.isfile(path)
    if is_other:
        raise ConfigError(f"{shown(path)} exists, and is no regular file. Choose a new file.")
    if exists and not force:
        raise ConfigError(f"{shown(path)} exists. Choose a new file, or pass --force to replace a file.")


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
    own_flags = re.findall(r"--\w+", parser.format_usage())
    argv = easyrec_flags.without_unsupported(parser.prog.split()[-1], argv, own_flags)
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        flag = unknown[0].partition("=")[0]
        nearest = nearest_name(flag, own_flags)
        fix = f"Did you mean {nearest}?" if nearest else "--help lists the options."
        raise ConfigError(f'{parser.prog} does not take "{shown(flag)}". {fix}')
    if takes_config:
        args.overrides = overrides
    return args


def load_config(args: argparse.Namespace, takes_event_log: bool = False) -> LoadedConfig:
    """Imports the plugins, then reads CONFIG. Flags win over --edit_config_json."""
    from easyinput.config import read_config
    from easyinput.config.event_log import refuse_unprepared

    input_paths = {name: list(getattr(args, name) or ()) for name in _INPUT_PATH_FLAGS}
    if args.config and args.pipeline_config_path not in (None, args.config):
        raise ConfigError("CONFIG and --pipeline_config_path name different configs. Keep one.")
    path = args.config or args.pipeline_config_path or _unnamed_config(args, input_paths)
    overrides = _json_edits(args.edit_config_json) | args.overrides
    overrides |= {name: ",".join(paths) for name, paths in input_paths.items() if paths}
    if args.model_dir:
        overrides["model_dir"] = args.model_dir
    import_plugins(args)
    limits = {name: getattr(args, name) for name in _LIMIT_FLAGS if getattr(args, name)}
    try:
        loaded = read_config(
            path, overrides, version_of_run=functools.partial(_version_of_run, args), **limits
        )
    except RecursionError:
        raise ConfigError(f"{shown(path)}: the config is nested too deep for Python. Flatten it.") from None
    if not takes_event_log:
        with loaded.locating():
            refuse_unprepared(loaded.config)
    return loaded


def _version_of_run(args: argparse.Namespace, model_dir: str) -> int:
    from easyinput.config import migration

    stored = _stored_config(args, model_dir)
    return migration.first_version(stored) if stored else migration.FORMAT_VERSION


def _stored_config(args: argparse.Namespace, model_dir: str) -> str | None:
    """The path of the config beside the weights that the command opens, if it opens any."""
    from easyinput.config.exported import CONFIG_ASSET, find_export

    if "saved_model_dir" in args:
        # The command then takes this local copy, so that an export in a store is downloaded once.
        args.saved_model_dir = str(find_export(args.saved_model_dir))
        return os.path.join(args.saved_model_dir, CONFIG_ASSET)
    if checkpoint := getattr(args, "checkpoint_path", None):
        name = os.path.basename(shown(checkpoint))
        is_prefix = ".ckpt-" in name if is_url(checkpoint) else not os.path.isdir(checkpoint)
        return joined(folder_of(checkpoint) if is_prefix else checkpoint, "pipeline.config")
    if model_dir and ("checkpoint_path" in args or getattr(args, "continue_train", False)):
        return joined(model_dir, "pipeline.config")
    return None


def import_plugins(args: argparse.Namespace) -> None:
    for plugin in args.plugin:
        _import_plugin(plugin)


def _limit(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from 1 to {2**31 - 1}')
    return int(text)


def _split_overrides(argv: list[str]) -> tuple[list[str], dict[str, str]]:
    others = []
    overrides: dict[str, str] = {}
    words = iter(argv)
    for word in words:
        match = _OVERRIDE.fullmatch(word)
        if not match:
            others.append(word)
            continue
        value = next(words, None) if match["value"] is None else match["value"]
        if value is None or (match["value"] is None and value.startswith("--")):
            raise ConfigError(f"{word} has no value. Write {word}=VALUE.")
        # A later flag overrides an earlier one as it does the file, which scripts with default flags rely on.
        if overrides.get(match["name"], value) != value:
            _log.warning("--%s is given twice. The last counts.", match["name"])
        overrides[match["name"]] = value
    return others, overrides


def _unnamed_config(args: argparse.Namespace, input_paths: dict[str, list[str]]) -> str:
    # A flag that takes several paths also swallows a CONFIG written after them.
    for paths in input_paths.values():
        if len(paths) > 1 and shown(paths[-1]).endswith((".config", ".json")):
            return paths.pop()
    if args.model_dir and "checkpoint_path" in args:
        return joined(args.model_dir, "pipeline.config")
    raise ConfigError("no config is given. Name one after the command, as in: easyinput train shop.config")


def _json_edits(text_or_path: str | None) -> dict[str, Any]:
    from easyinput.config.syntax import unique_keys

    if not text_or_path:
        return {}
    fix = """Give an object such as '{"data_config.batch_size": 512}', or a file that holds one."""
    text = read_bytes(text_or_path) if is_url(text_or_path) or os.path.isfile(text_or_path) else text_or_path
    try:
        edits = json.loads(text, object_pairs_hook=unique_keys)
    except ConfigError as error:
        raise ConfigError(f"--edit_config_json: {error}") from None
    except ValueError as error:
        raise ConfigError(f"--edit_config_json is not JSON: {error}. {fix}") from None
    if not isinstance(edits, dict):
        raise ConfigError(f"--edit_config_json is not a JSON object. {fix}")
    return edits


def _import_plugin(plugin: str) -> None:
    if is_url(plugin):
        raise ConfigError(f"--plugin {shown(plugin)}: code is never run from a URL. Download it first.")
    folder = Path.cwd()
    name = plugin
    if plugin.endswith(".py"):
        if not Path(plugin).is_file():
            raise ConfigError(f"--plugin {plugin}: no such file.")
        folder = Path(plugin).resolve().parent
        name = Path(plugin).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f'--plugin {plugin}: no module "{error.name}". Install it, or give the path of its .py file.'
        ) from None

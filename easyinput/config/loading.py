"""From a file to a checked PipelineConfig, and back to text."""

from __future__ import annotations

import codecs
import copy
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from google.protobuf import text_format

from easyinput import gc_pause
from easyinput.config import easyrec, migration, notices, set_aside, unused
from easyinput.config.builder import Builder, dotted
from easyinput.config.event_log import refuse_unprepared, with_event_fields
from easyinput.config.overrides import apply_override
from easyinput.config.paths import resolve_paths
from easyinput.config.spec_expansion import expand_feature_spec
from easyinput.config.syntax import MAX_DEPTH, parse_json, parse_text
from easyinput.config.train_sources import RIVALS, check_train_sources
from easyinput.config.validation import check_pipeline, check_training_sizes
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.ranges import read_bytes
from easyinput.storage.urls import folder_of, is_url, shown

MAX_BYTES = 16 * 2**20

PATH_SPELLINGS = {"parquet_train_input": "train_input_path", "parquet_eval_input": "eval_input_path"}
_LISTED_FEATURES = re.compile(r"feature_config\.features(?:\[([0-9]{1,9})\])?(?!\w)")


@dataclass(frozen=True)
class LoadedConfig:
    """A checked config, with its file's text and the line of each option."""

    config: PipelineConfig
    path: str
    unsupported: list[str]
    """The EasyRec model options that were set aside, each as `file:line: name`."""
    places: dict[ConfigPath, str] = field(default_factory=dict, repr=False)
    text: str = field(default="", repr=False)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Starts the message of a ConfigError raised inside with the file and line of its `at` option."""
        try:
            yield
        except ConfigError as error:
            if error.at and not str(error).startswith(f"{self.path}:"):
                error.args = (f"{self.place(error.at)}: {error}",)
            raise

    def place(self, at: ConfigPath) -> str:
        # An option that is missing from the text is best shown by the block that lacks it.
        while at and at not in self.places:
            at = at[:-1]
        return self.places.get(at, self.path)


def load_config(
    path: str | os.PathLike[str], overrides: Mapping[str, object] | None = None
) -> PipelineConfig:
    """Reads and checks a `.config` or `.json` file or URL. `overrides` maps dotted names to new values."""
    return read_config(path, overrides).config


@gc_pause.paused()
def read_config(
    path: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    *,
    max_config_bytes: int = MAX_BYTES,
    max_config_depth: int = MAX_DEPTH,
    version_of_run: Callable[[str], int] | None = None,
) -> LoadedConfig:
    """As `load_config`, keeping each option's line and the list of options that were set aside.

    `version_of_run` is for commands that open trained weights. It takes the config's model_dir, and returns
    the format version under which training began. A file that states no version is read as that one.
    """
    source = os.fspath(path)
    path = shown(path)
    text = _read_text(source, max_config_bytes)
    parse = parse_json if path.lower().endswith(".json") or text.lstrip().startswith("{") else parse_text
    config = PipelineConfig()
    builder = Builder()
    entries = parse(text, path, max_config_depth)
    version = migration.stated_version(entries, text)
    builder.fill(config, migration.without_removed_options(entries, version))
    _fold_path_spellings(config, builder)
    first_listed = _gather_features(config, builder)
    config.format_version = version or migration.FORMAT_VERSION
    later = migration.migrate(config)
    _apply_overrides(builder, config, overrides or {}, path, first_listed)
    _gather_features(config, builder)
    if version_of_run and not config.migrated_from:
        later += migration.join_run(config, version, version_of_run(config.model_dir), path)
    _set_aside(config, builder, path, later)
    resolve_paths(config, folder_of(source if is_url(source) else os.path.abspath(source)))

    loaded = LoadedConfig(config, path, list(dict.fromkeys(builder.unsupported)), builder.places, text)
    notices.start_afresh()
    with loaded.locating():
        expand_feature_spec(config)
        easyrec.refuse_source_type(config.data_config)
        check_pipeline(with_event_fields(config) if config.HasField("event_log") else config)
    return loaded


def tidied(config: PipelineConfig) -> PipelineConfig:
    """A copy of a proto that was made in Python, changed as loading would have changed it."""
    refuse_unprepared(config)
    config = copy.deepcopy(config)
    builder = Builder()
    _fold_path_spellings(config, builder)
    _gather_features(config, builder)
    migration.migrate(config)
    expand_feature_spec(config)
    check_training_sizes(config)
    check_train_sources(config)
    unused.report(unused.in_pipeline(config), config.data_config)
    return config


def config_text(config: PipelineConfig) -> str:
    """The text of a `.config` file that loads as an equal config, in this release and in later ones."""
    current = copy.deepcopy(config)
    migration.migrate(current)
    body = text_format.MessageToString(current, as_utf8=True)
    return f"format_version: {migration.FORMAT_VERSION}\n{body}"


def _read_text(source: str, max_bytes: int) -> str:
    path = shown(source)
    try:
        raw = read_bytes(source, max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config: {error.strerror}. Check the path.") from None
    if len(raw) > max_bytes:
        raise ConfigError(
            f"{path}: the config is larger than max_config_bytes, {max_bytes:,}."
            " Move long vocabularies to a vocab_file."
        )
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if is_utf16 else "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: the config is not UTF-8 text. Save it as UTF-8.") from None


def _apply_overrides(
    builder: Builder, config: PipelineConfig, overrides: Mapping[str, object], path: str, first_listed: int
) -> None:
    unused_before = {option.at for option in unused.in_pipeline(config)}
    values: dict[str, object] = {}
    for spelling, value in overrides.items():
        name = _gathered_name(spelling, first_listed)
        earlier = values.setdefault(name, value)
        if earlier is not value and earlier != value:
            raise ConfigError(f"{path}: two overrides give {name} different values. Keep one.")
        apply_override(builder, config, name, value, f"{path}: override {spelling}")
    overridden = {re.split(r"[.\[]", name)[0] for name in values}
    for name, rival in RIVALS.items():
        if name in overridden and rival not in overridden and getattr(config, name):
            config.ClearField(rival)  # type: ignore[arg-type]
    if config.HasField("format_version"):
        raise ConfigError(
            f"{path}: format_version says how to read the file. Set it there, not by an override."
        )
    # Drop the file's options that an override has made unused, such as with_header after a new input_type.
    for at, _ in list(unused.in_pipeline(config)):
        is_overridden = builder.places.get(at, "").startswith(f"{path}: override ")
        if at not in unused_before and not is_overridden:
            unused.clear(config, at)


def _set_aside(config: PipelineConfig, builder: Builder, path: str, later: list[ConfigPath]) -> None:
    """Lists the known options that training goes without. The migration has taken out those at `later`."""
    unhonoured = list(set_aside.unhonoured(config))
    unknown_then = [unused.Unused(at, "format_version 1 trains without it") for at in later]
    for at, reason in [*unknown_then, *unhonoured]:
        builder.unsupported.append(f"{builder.places.get(at, path)}: {dotted(at)}: {reason}")
    for option in unhonoured:
        unused.clear(config, option.at)
    set_aside.clear_ev_params(config)


def _fold_path_spellings(config: PipelineConfig, builder: Builder) -> None:
    """Moves `parquet_train_input` and `parquet_eval_input` to the options that they stand for."""
    for spelling, name in PATH_SPELLINGS.items():
        if value := getattr(config, spelling):
            place = builder.places.get((spelling,), "the config")
            if getattr(config, name) not in ("", value):
                raise ConfigError(f"{place}: {spelling} and {name} mean the same, but differ. Keep one.")
            setattr(config, name, value)
            builder.places[name,] = place
        config.ClearField(spelling)  # type: ignore[arg-type]


def _gather_features(config: PipelineConfig, builder: Builder) -> int:
    """Moves `feature_config.features` to `feature_configs`, and returns the new index of the first."""
    first = len(config.feature_configs) if config.feature_config.features else 0
    config.feature_configs.extend(config.feature_config.features)
    config.ClearField("feature_config")
    for at in [at for at in builder.places if at[0] == "feature_config" and len(at) > 2]:
        moved = ("feature_configs", first + int(at[2]), *at[3:])
        builder.places[moved] = builder.places.pop(at)
        builder.places.setdefault(moved[:1], builder.places[moved])
    return first


def _gathered_name(name: str, first_listed: int) -> str:
    """An override's name after `_gather_features` and `_fold_path_spellings` have moved its option."""
    if match := _LISTED_FEATURES.match(name):
        index = f"[{first_listed + int(match[1])}]" if match[1] else ""
        return f"feature_configs{index}{name[match.end() :]}"
    return PATH_SPELLINGS.get(name, name)

"""Finding the files that a config names."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from typing import Any

from easyinput.protos.pipeline_pb2 import PipelineConfig


def split_paths(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files, folders and globs in a comma-separated string, or in a list of such strings."""
    if not isinstance(paths, (str, os.PathLike)):
        return [path for item in paths for path in split_paths(item)]
    text = os.fspath(paths)
    if "," in text and _matches_something(text):
        return [text]
    return [path.strip() for path in text.split(",") if path.strip()]


def resolve_paths(config: PipelineConfig, folder: str) -> None:
    """Points each relative path that is missing from the working directory at its match in `folder`."""
    _resolve_lists(config, ("train_input_path", "eval_input_path"), folder)
    if name := config.data_config.WhichOneof("sampler"):
        sampler = getattr(config.data_config, name)
        tables = [field.name for field in sampler.DESCRIPTOR.fields if field.name.endswith("input_path")]
        _resolve_lists(sampler, tables, folder)
    for feature in config.feature_configs:
        if feature.vocab_file:
            feature.vocab_file = _resolved(feature.vocab_file, folder)
    if config.feature_spec.path:
        config.feature_spec.path = _resolved(config.feature_spec.path, folder)
    for index, path in enumerate(config.export_config.asset_files):
        config.export_config.asset_files[index] = _resolved(path, folder)


def _resolve_lists(message: Any, options: Iterable[str], folder: str) -> None:
    for option in options:
        paths = split_paths(getattr(message, option))
        resolved = [_resolved(path, folder) for path in paths]
        if resolved != paths:
            setattr(message, option, ",".join(resolved))


def _resolved(path: str, folder: str) -> str:
    if "://" in path or os.path.isabs(path) or _matches_something(path):
        return path
    if os.path.exists(beside := os.path.join(folder, path)):
        return beside
    pattern = os.path.join(glob.escape(folder), path)
    return pattern if _matches_something(pattern) else path


def _matches_something(path: str) -> bool:
    if "\0" in path or "://" in path:
        return False
    return os.path.exists(path) or any(glob.iglob(path, recursive=True))

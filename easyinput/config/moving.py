"""Keeps a config's relative paths good when it is written to another folder."""

from __future__ import annotations

import copy
import glob
import os

from easyinput.config.paths import change_paths, matches_files
from easyinput.config.spec_expansion import SOURCE_MARK
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.urls import folder_of, is_url, joined


def is_absent(path: str) -> bool:
    """Whether a local path matches no file. A URL is assumed to exist."""
    return not is_url(path) and not matches_files(path)


def moved(config: PipelineConfig, written: PipelineConfig, old_path: str, new_path: str) -> PipelineConfig:
    """A copy to be saved at `new_path`. `config` was loaded from `old_path`, whose text says `written`."""
    old, new = (folder_of(path if is_url(path) else os.path.abspath(path)) for path in (old_path, new_path))
    spellings: dict[str, str] = {}

    def note(path: str) -> str:
        if not is_url(path) and not os.path.isabs(path):
            spellings.update(dict.fromkeys([path, joined(old, path), joined(glob.escape(old), path)], path))
        return path

    def change(path: str) -> str:
        if path in spellings and old == new:
            return spellings[path]
        if is_url(path) or (os.path.isabs(path) and path not in spellings):
            return path
        if is_absent(path):
            # The source of a feature spec is never looked for beside the config.
            return os.path.abspath(path) if os.path.isfile(path.rpartition(SOURCE_MARK)[0]) else path
        return _seen_from(new, path)

    change_paths(written, note)
    config = copy.deepcopy(config)
    change_paths(config, change)
    return config


def _seen_from(folder: str, path: str) -> str:
    """`path` as a config in `folder` must spell it: relative, where that finds the same file."""
    # Past a link, the system takes ".." to mean the parent of its target.
    absolute = os.path.realpath(path) if os.pardir in path.split(os.sep) else os.path.abspath(path)
    if is_url(folder):
        return absolute
    relative = os.path.relpath(absolute, os.path.realpath(folder))
    # The working directory is searched first, and may have another file of that name.
    is_hidden = matches_files(relative) and os.path.realpath(relative) != os.path.realpath(absolute)
    return absolute if is_hidden else relative

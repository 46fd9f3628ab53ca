"""Finding the files that a config names."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from easyinput.config.subsets import split_subset, split_version
from easyinput.errors import DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage.listing import find_objects
from easyinput.storage.retries import AbsentError, DeniedError
from easyinput.storage.tree import WILDCARD, LocalTree, split_glob
from easyinput.storage.urls import is_url, is_web, joined

_COMMA_BEFORE_URL = re.compile(r",(?=\s*[A-Za-z][\w+.:-]*://)")
# A slash, a wildcard or an extension, with no further parameter of a query.
_LIKE_A_PATH = re.compile(r"[^&]*([/*][^&]*|\.\w+)")


def split_paths(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files, folders and globs in a comma-separated string, or in a list of such strings."""
    if not isinstance(paths, (str, os.PathLike)):
        return [path for item in paths for path in split_paths(item)]
    text = os.fspath(paths)
    return [path for part in _COMMA_BEFORE_URL.split(text) for path in _split_after_url(part)]


def is_same_path(one: str, other: str) -> bool:
    """Whether two paths or URLs are spellings of one."""
    return one == other if is_url(one) else os.path.realpath(one) == os.path.realpath(other)


def resolve_paths(config: PipelineConfig, folder: str) -> None:
    """Points each relative path that is missing from the working directory at its match in `folder`."""
    change_paths(config, functools.cache(lambda path: _resolved(path, folder)))


def change_paths(config: PipelineConfig, change: Callable[[str], str]) -> None:
    """Applies `change` to each single path or URL that the config reads from."""
    _change_lists(config, ("train_input_path", "eval_input_path"), change)
    for source in config.train_sources:
        _change_lists(source, ["path"], change)
    _change_lists(config.eval_config, ["catalogue_path"], change)
    for join in config.data_config.joins:
        _change_lists(join, ["path"], change)
    if name := config.data_config.WhichOneof("sampler"):
        sampler = getattr(config.data_config, name)
        tables = [field.name for field in sampler.DESCRIPTOR.fields if field.name.endswith("input_path")]
        _change_lists(sampler, tables, change)
    for feature in config.feature_configs:
        if feature.vocab_file:
            feature.vocab_file = change(feature.vocab_file)
    if config.feature_spec.path:
        config.feature_spec.path = change(config.feature_spec.path)
    for index, path in enumerate(config.export_config.asset_files):
        config.export_config.asset_files[index] = change(path)


def _split_after_url(text: str) -> list[str]:
    """Splits a list whose first path alone may be a URL. Commas stay in it if the store has it so spelt."""
    url = text.strip()
    if "," not in url or not is_url(url):
        return _split(text)
    link, _, last = url.rpartition(",")
    # A web server may ignore the end of a query, so its answer cannot show that `last` belongs to the link.
    if is_web(link) and "?" in link and _is_path_after(link, last.strip()):
        return [*_split_after_url(link), *_split(last)]
    return [url] if _matches_objects(url) else _split(text)


def _is_path_after(link: str, text: str) -> bool:
    if not text or matches_files(text):
        return True
    return _LIKE_A_PATH.fullmatch(text) is not None and _matches_objects(link)


def _split(text: str) -> list[str]:
    """Splits at commas with no request to a store, since a config is often read where its data cannot be."""
    if "," in text and matches_files(text):
        return [text]
    return [path.strip() for path in text.split(",") if path.strip()]


def _change_lists(message: Any, options: Iterable[str], change: Callable[[str], str]) -> None:
    for option in options:
        files, subset = split_subset(getattr(message, option))
        paths = _split(files)
        changed = [change(path) for path in paths]
        if changed != paths:
            setattr(message, option, ",".join(changed) + str(subset or ""))


def _resolved(path: str, folder: str) -> str:
    table, version = split_version(path)
    if version is not None:
        return _resolved(table, folder) + path[len(table) :]
    if "://" in path or "\0" in path or os.path.isabs(path) or matches_files(path):
        return path
    beside = joined(folder, path)
    pattern = beside if is_web(folder) else joined(glob.escape(folder), path)
    if is_url(folder):
        return next((url for url in dict.fromkeys([beside, pattern]) if _matches_objects(url)), path)
    if os.path.exists(beside):
        return beside
    return pattern if matches_files(pattern) else path


def matches_files(path: str) -> bool:
    if "\0" in path or "://" in path:
        return False
    if os.path.exists(path):
        return True
    with contextlib.suppress(DataError):
        return bool(WILDCARD.search(path)) and any(LocalTree(plain=True).matches(*split_glob(path)))
    return False


def _matches_objects(url: str) -> bool:
    with contextlib.suppress(AbsentError, DeniedError):
        return bool(find_objects(url, plain=True) or find_objects(url))
    return False

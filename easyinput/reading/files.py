"""Finding data files, and getting at their bytes."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO, cast

import numpy as np

from easyinput import buffers
from easyinput.errors import DataError, nearest_name
from easyinput.storage import listing
from easyinput.storage.ranges import ObjectStream
from easyinput.storage.store import StoredObject
from easyinput.storage.urls import is_hidden, is_url, shown

_WILDCARD = re.compile(r"[*?[]")
_ONLY_HIDDEN = "the folder holds no data files. Names that start with _ or . are left out."


@dataclass(frozen=True)
class DataFile:
    """One file of an input, on a disk or in object storage."""

    path: str
    """For messages: a URL here has lost its secrets."""
    size: int
    stored: StoredObject | None = None
    """Set if the file is in object storage, where each read is a request."""
    name: str = ""
    """Its path below the folder that the input path names. It stays the same if that folder moves."""

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.stored:
            yield cast(BinaryIO, ObjectStream(self.stored))
            return
        try:
            with open(self.path, "rb") as stream:
                yield stream
        except OSError as error:
            if error.errno is None:
                raise
            raise DataError(f"{self.path}: cannot be read: {error.strerror}.") from None

    def read(self, start: int, stop: int) -> np.ndarray:
        data = buffers.empty(max(min(stop, self.size) - start, 0), np.uint8)
        with self.open() as stream:
            stream.seek(start)
            if stream.readinto(data.data) < len(data):  # type: ignore[attr-defined]
                raise DataError(
                    f"{self.path}: the file shrank while it was read. Let its writer finish first."
                )
        return data


def find_files(patterns: Sequence[str]) -> list[DataFile]:
    """In the order of the patterns, and by name within each. A file that several match is read once."""
    found: dict[str, DataFile] = {}
    for pattern in patterns:
        for identity, file in _objects(pattern) if is_url(pattern) else _local_files(pattern):
            found.setdefault(identity, replace(file, name=_path_below_root(file.path, pattern)))
    return list(found.values())


def _path_below_root(path: str, pattern: str) -> str:
    """The root is the folder itself, a file's own folder, or the last folder before a glob's wildcards."""
    root = shown(pattern) if is_url(pattern) else os.path.expanduser(pattern)
    if path == root:
        return os.path.basename(path)
    if not path.startswith(os.path.join(root, "")):
        root = os.path.dirname(_WILDCARD.split(root)[0])
    return path.removeprefix(root).lstrip("/")


def _objects(pattern: str) -> list[tuple[str, DataFile]]:
    if objects := listing.find_objects(pattern):
        return [(stored.url, DataFile(shown(stored.url), stored.size, stored)) for stored in objects]
    fix = listing.why_nothing(pattern)
    raise DataError(f"{shown(pattern)}: {f'no file matches. {fix}' if fix else _ONLY_HIDDEN}")


def _local_files(pattern: str) -> Iterator[tuple[str, DataFile]]:
    paths = [path for match in _matches(os.path.expanduser(pattern)) for path in _files_under(match)]
    if not paths:
        raise DataError(f"{pattern}: {_why_nothing(pattern)}")
    for path in paths:
        if not os.path.isfile(path):
            raise DataError(f"{path}: not a regular file. Save pipes to disk first, and mend broken links.")
        yield os.path.abspath(path), DataFile(path, os.path.getsize(path))


def _matches(pattern: str) -> list[str]:
    if os.path.exists(pattern):
        return [pattern]
    paths = sorted(glob.glob(pattern, recursive=True))
    return [path for path in paths if is_hidden(pattern) or not is_hidden(path)]


def _files_under(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        raise DataError(f"{path}: cannot be listed: {error.strerror}.") from None
    for name in names:
        if not is_hidden(name):
            yield from _files_under(os.path.join(path, name))


def _why_nothing(pattern: str) -> str:
    if os.path.isdir(pattern):
        return _ONLY_HIDDEN
    folder, name = os.path.split(pattern)
    nearest = nearest_name(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else None
    fix = (
        f"Did you mean {os.path.join(folder, nearest)}?"
        if nearest
        else "Check the path and the working directory."
    )
    return f"no file matches. {fix}"

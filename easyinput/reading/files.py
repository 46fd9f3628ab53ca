"""Finding data files, and getting at their bytes."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from easyinput.errors import DataError, nearest_name


@dataclass(frozen=True)
class DataFile:
    path: str
    size: int

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as stream:
                yield stream
        except OSError as error:
            if error.errno is None:
                raise
            raise DataError(f"{self.path}: cannot be read: {error.strerror}.") from None

    def read(self, start: int, stop: int) -> np.ndarray:
        data = np.empty(max(min(stop, self.size) - start, 0), np.uint8)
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
        paths = [path for match in _matches(os.path.expanduser(pattern)) for path in _files_under(match)]
        if not paths:
            raise DataError(f"{pattern}: {_why_nothing(pattern)}")
        for path in paths:
            if not os.path.isfile(path):
                raise DataError(
                    f"{path}: not a regular file. Save pipes to disk first, and mend broken links."
                )
            found.setdefault(os.path.abspath(path), DataFile(path, os.path.getsize(path)))
    return list(found.values())


def _is_hidden(path: str) -> bool:
    return os.path.basename(path).startswith(("_", "."))


def _matches(pattern: str) -> list[str]:
    if os.path.exists(pattern):
        return [pattern]
    paths = sorted(glob.glob(pattern, recursive=True))
    return [path for path in paths if _is_hidden(pattern) or not _is_hidden(path)]


def _files_under(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        raise DataError(f"{path}: cannot be listed: {error.strerror}.") from None
    for name in names:
        if not _is_hidden(name):
            yield from _files_under(os.path.join(path, name))


def _why_nothing(pattern: str) -> str:
    if os.path.isdir(pattern):
        return "the folder holds no data files. Names that start with _ or . are left out."
    folder, name = os.path.split(pattern)
    nearest = nearest_name(name, os.listdir(folder or ".")) if os.path.isdir(folder or ".") else None
    fix = (
        f"Did you mean {os.path.join(folder, nearest)}?"
        if nearest
        else "Check the path and the working directory."
    )
    return f"no file matches. {fix}"

"""An output folder that the executors write to, and that looks whole only once the job has succeeded."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from easyinput.atomic import atomic_path
from easyinput.errors import ConfigError
from easyinput.storage.copies import objects_under
from easyinput.storage.outputs import output_path
from easyinput.storage.retries import StoreError
from easyinput.storage.schemes import store_of
from easyinput.storage.urls import is_url, joined, local_path

_SUCCESS = "_SUCCESS"
_UNFINISHED = "UNFINISHED"


@contextlib.contextmanager
def shared_folder(target: str) -> Iterator[str]:
    """The path or URL at which to make the folder `target`, which must be new or empty.

    On a disk that is a hidden folder, which is renamed. A store cannot rename, so there the folder holds a
    text file until the end, which makes any reader of Parquet fail.
    """
    target = local_path(target) or target
    if not is_url(target):
        with atomic_path(target) as folder:
            folder.mkdir()
            yield str(folder)
            (folder / _SUCCESS).touch()
        return
    store = store_of(target)
    mark = joined(target, _UNFINISHED)
    _write(mark, "The job that writes this folder is still running, or has failed.\n")
    try:
        yield target
        _write(joined(target, _SUCCESS), "")
    except BaseException:
        # What cannot be removed keeps its mark.
        with contextlib.suppress(StoreError):
            for name, stored in objects_under(target).items():
                if name != _UNFINISHED:
                    store.remove(stored.url)
            store.remove(mark)
        raise
    store.remove(mark)


def require_shared(folder: str) -> None:
    """On an executor, which would otherwise make the folder on a disk of its own."""
    if not is_url(folder) and not os.path.isdir(folder):
        raise ConfigError(
            "an executor cannot see the folder of --output_path. Name a URL, or a folder that all machines"
            " share and that the executors write to as your user."
        )


def part_stem(partition: int, count: int) -> str:
    """The names sort as the partitions do. A task that is tried again replaces its own files."""
    return f"part_{partition:0{max(len(str(count)), 5)}}"


def _write(url: str, text: str) -> None:
    with output_path(url) as path:
        path.write_text(text)

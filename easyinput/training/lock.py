"""One chief at a time in a model_dir."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from easyinput.errors import ConfigError
from easyinput.storage.urls import is_url

_LOCK_FILE = ".lock"


@contextlib.contextmanager
def sole_writer(model_dir: str) -> Iterator[None]:
    """Locks a local model_dir against other chiefs. The system frees the lock however the process ends."""
    with contextlib.ExitStack() as cleanup:
        if not is_url(model_dir):
            # A folder that cannot be written to is reported by the first write, with its name.
            # Some file systems have no locks, and training goes on there without one.
            with contextlib.suppress(OSError, NotImplementedError):
                _lock(Path(model_dir), cleanup)
        yield


def _lock(folder: Path, cleanup: contextlib.ExitStack) -> None:
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        cleanup.callback(_remove_if_empty, folder)
    try:
        cleanup.enter_context(filelock.FileLock(folder / _LOCK_FILE, timeout=0))
    except filelock.Timeout:
        raise ConfigError(
            f"another process is training in {folder}. Stop it, choose another --model_dir,"
            f" or give each a TF_CONFIG to make them one job. If none is, remove {folder / _LOCK_FILE}."
        ) from None
    cleanup.callback((folder / _LOCK_FILE).unlink, missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()

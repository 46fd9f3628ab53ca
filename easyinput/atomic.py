"""Outputs that appear whole or not at all."""

from __future__ import annotations

import contextlib
import glob
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from easyinput.errors import ConfigError, WriteError

_OUTPUT = "output"
_LOCK = "lock"
# A file's name has at most 255 bytes, and a character up to four.
_NAME_CHARACTERS = 50


@contextlib.contextmanager
def atomic_path(final_path: str | os.PathLike[str]) -> Iterator[Path]:
    """A hidden path at which to make a file or folder. It takes the final name if the block succeeds.

    What it replaces passes on its mode and owner, and a link is followed. A failed write raises a
    WriteError that names `final_path`, and leaves nothing behind.
    """
    name = os.fspath(final_path)
    if "://" in name:
        raise ConfigError("this output cannot be written to a URL. Name a local path.")
    final = Path(os.path.realpath(name))
    with contextlib.ExitStack() as cleanup:
        with _naming(name):
            if final.exists() and not (final.is_file() or final.is_dir()):
                raise ConfigError(f"{name} exists, and is no regular file. Choose a new file.")
            cleanup.enter_context(_parents_of(final))
        temporary = cleanup.enter_context(staged(final.parent, final.name, name))
        if final.is_file():
            temporary.touch(stat.S_IMODE(final.stat().st_mode) | stat.S_IWUSR)
        yield temporary
        if final.exists():
            _copy_permissions(final, temporary)
        os.replace(temporary, final)


@contextlib.contextmanager
def staged(parent: Path, key: str, name: str) -> Iterator[Path]:
    """A path in a private folder below `parent`, which is removed afterwards. Errors call it `name`.

    The folder is locked while it is in use. So one with the same `key` and a free lock was left by a killed
    process, and is removed first.
    """
    # filelock is slow to import, and most programs write nothing.
    from filelock import FileLock

    prefix = f".{key[:_NAME_CHARACTERS]}.easyinput-"
    folder = parent / f"{prefix}{secrets.token_hex(4)}.tmp"
    with _naming(name):
        for leftover in parent.glob(f"{glob.escape(prefix)}????????.tmp"):
            if not leftover.is_symlink():
                with contextlib.suppress(OSError), FileLock(leftover / _LOCK, timeout=0):
                    shutil.rmtree(leftover)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        with _naming(name):
            folder.mkdir(mode=0o700)
        # Where the file system has no locks, no other process gets one either.
        with contextlib.suppress(OSError):
            cleanup.enter_context(FileLock(folder / _LOCK))
        with _naming(name, only_within=folder):
            yield folder / _OUTPUT


@contextlib.contextmanager
def _naming(name: str, only_within: Path | None = None) -> Iterator[None]:
    """Turns an OSError into a WriteError that names the output `name`.

    The system names no file when a write fails, and the temporary one when a rename does. With `only_within`,
    errors about files outside that folder pass unchanged.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        paths = [Path(path) for path in (error.filename, error.filename2) if isinstance(path, (str, Path))]
        if only_within and paths and not any(path.is_relative_to(only_within) for path in paths):
            raise
        raise WriteError(error.errno, error.strerror or str(error), name) from None


@contextlib.contextmanager
def _parents_of(path: Path) -> Iterator[None]:
    """Makes the missing folders above a path, and takes them back if they stay empty."""
    missing = [parent for parent in path.parents if not parent.exists()]
    try:
        if missing:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the mode and the owner of `old`, as far as this user and the file system allow."""
    wanted = old.stat()
    # copystat also carries an access control list over, and the times, which are set again.
    with contextlib.suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
    with contextlib.suppress(OSError):
        os.chown(new, -1, wanted.st_gid)
        os.chown(new, wanted.st_uid, -1)
    if new.stat().st_gid != wanted.st_gid:
        # Another group must not get the old group's rights, only those of everybody else.
        mode = stat.S_IMODE(wanted.st_mode)
        with contextlib.suppress(OSError):
            new.chmod((mode & ~stat.S_IRWXG) | (mode & stat.S_IRWXO) << 3)

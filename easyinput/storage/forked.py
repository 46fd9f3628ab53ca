"""`deltalake` panics in a process that was forked after it had run, such as a data loader's worker."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from easyinput.errors import EasyInputError

T = TypeVar("T")

_tainted: set[int] = set()
"""Holds this process's id if it has inherited `deltalake`."""


def call_deltalake(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a module's function here, or where that cannot work, in a new process."""
    if os.getpid() not in _tainted:
        return function(*arguments)
    done = subprocess.run(
        [sys.executable, "-c", f"import {__name__} as forked; forked._answer()"],
        input=pickle.dumps((function, arguments)),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    result: T = pickle.loads(done.stdout)
    if isinstance(result, EasyInputError):
        raise result
    return result


def _answer() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except EasyInputError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


def _note_fork() -> None:
    if "deltalake" in sys.modules:
        _tainted.add(os.getpid())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

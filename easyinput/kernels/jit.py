"""How kernels are compiled and cached."""

from __future__ import annotations

import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from easyinput.kernels.cache import KernelCache, warn_of_no_cache

# Without reference counting, handing an array to a helper costs nothing.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_IMPORT = re.compile(r"^from easyinput\.kernels(?:\.| import )(\w+)", re.MULTILINE)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel, inlined where it is called."""
    return _compile_part(function, forceinline=True)


def view(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that returns an array. Without reference counting, Numba allows that only inline."""
    return _compile_part(function, inline="always")


def rare(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that is too large or too seldom run to inline."""
    return _compile_part(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that Python calls."""
    return _compile_cached(function, nogil=True)


def brief_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel of a microsecond. It keeps the GIL, since getting that back can take a hundred."""
    return _compile_cached(function)


def _compile_cached(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # Numba checks only the kernel's own file for changes, and would keep a stale helper from another.
    function.__qualname__ += f"_{_sources_digest(Path(inspect.getfile(function)))}"
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    try:
        # This is what `cache=True` does, with Numba's own class.
        dispatcher._cache = KernelCache(function)
    except RuntimeError:
        warn_of_no_cache()
    return dispatcher


def _compile_part(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS, **options)(function)


@functools.cache
def _sources_digest(path: Path) -> str:
    """Of a file of kernels, and of every other one that it imports."""
    source = path.read_text(encoding="utf-8")
    imported = [_sources_digest(Path(__file__).with_name(f"{name}.py")) for name in _IMPORT.findall(source)]
    return hashlib.sha256(repr((source, imported, numba.config.BOUNDSCHECK)).encode()).hexdigest()[:8]

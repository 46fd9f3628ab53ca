"""Keeping TensorFlow's ops on the thread that calls them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator

import tensorflow as tf

# tensorflow::{Get,Set}PerThreadMaxParallelism, which tf.data's max_intra_op_parallelism also calls.
_GETTER = "_ZN10tensorflow26GetPerThreadMaxParallelismEv"
_SETTER = "_ZN10tensorflow26SetPerThreadMaxParallelismEi"


@functools.cache
def _library() -> ctypes.CDLL | None:
    with contextlib.suppress(OSError):
        library = ctypes.CDLL(
            os.path.join(tf.sysconfig.get_lib(), "libtensorflow_framework.so.2"), os.RTLD_NOLOAD
        )
        if hasattr(library, _GETTER) and hasattr(library, _SETTER):
            return library
    return None


def can_keep_ops_on_a_thread() -> bool:
    return _library() is not None


@contextlib.contextmanager
def ops_on_this_thread() -> Iterator[None]:
    """The decoding threads already fill the cores, so sharing out each op would only make it wait.

    A session has no option for this.
    """
    if (library := _library()) is None:
        yield
        return
    before = library[_GETTER]()
    library[_SETTER](1)
    try:
        yield
    finally:
        library[_SETTER](before)

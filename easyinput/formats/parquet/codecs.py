"""Decompressing one Parquet page. Broken bytes raise ValueError or OSError."""

from __future__ import annotations

import functools
from collections.abc import Callable

import cramjam
import numpy as np
import pyarrow as pa

from easyinput import buffers

Codec = Callable[[np.ndarray, int], np.ndarray]
"""From the stored bytes and the size of their content, to that content."""

# Arrow's own allocator keeps what each thread has freed, which doubles the memory in use.
_MEMORY = pa.system_memory_pool()


def decompress_into(compression: str, stored: memoryview, content: memoryview) -> None:
    if compression != "SNAPPY":
        content[:] = CODECS[compression](np.asarray(stored), len(content)).data
        return
    # Most warehouses write Snappy, and Arrow takes twice as long for pages of ids.
    try:
        written = cramjam.snappy.decompress_raw_into(stored, content)
    except cramjam.DecompressionError as error:
        raise ValueError(error) from None
    if written != len(content):
        raise ValueError("the page is shorter than its header says")


def _snappy(stored: np.ndarray, size: int) -> np.ndarray:
    content = buffers.empty(size, np.uint8)
    decompress_into("SNAPPY", stored.data, content.data)
    return content


def _by_arrow(name: str, stored: np.ndarray, size: int) -> np.ndarray:
    return np.frombuffer(pa.decompress(stored.data, size, name, memory_pool=_MEMORY), np.uint8)


CODECS: dict[str, Codec] = {
    "UNCOMPRESSED": lambda stored, _: stored,
    "SNAPPY": _snappy,
    "GZIP": functools.partial(_by_arrow, "gzip"),
    "ZSTD": functools.partial(_by_arrow, "zstd"),
    "BROTLI": functools.partial(_by_arrow, "brotli"),
    "LZ4": functools.partial(_by_arrow, "lz4_raw"),
}
"""By the name that a file's footer gives."""

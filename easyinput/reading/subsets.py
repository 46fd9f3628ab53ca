"""Choosing the rows of a subset by where they lie, so that shards, threads and modes all agree."""

from __future__ import annotations

import os
import zlib

import numpy as np

from easyinput.config.subsets import Subset
from easyinput.decode.source import Records
from easyinput.errors import ConfigError

# MurmurHash3's 64-bit finalizer. Another function would move rows between the subsets of stored configs.
_MULTIPLIERS = np.array([0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53], np.uint64)
_SHIFT = np.uint64(33)


def chosen_records(subset: Subset, records: Records, path: str) -> np.ndarray:
    """Marks the records that belong to the subset.

    That depends only on the file's base name and the record's position in the file. By content, equal rows
    would all fall on one side, and skew a table of few columns.
    """
    if (addresses := records.addresses()) is None:
        raise ConfigError(
            f"{path}: {subset} works on CSV, RTP, TFRecord and Parquet files with a row in each"
            " record. Give this input separate files instead."
        )
    words = addresses.astype(np.uint64) + np.uint64(zlib.crc32(os.fsencode(os.path.basename(path))) << 32)
    for multiplier in _MULTIPLIERS:
        words = (words ^ words >> _SHIFT) * multiplier
    percentiles = (words >> np.uint64(32)) * (100 / 2**32)
    return (subset.low <= percentiles) & (percentiles < subset.high)

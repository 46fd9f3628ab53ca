"""A `#random=` hold-out goes by each row's file and place, so it is right only on unchanged files."""

from __future__ import annotations

import logging
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from easyinput.config.subsets import Subset, split_subset
from easyinput.errors import DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.files import DataFile
from easyinput.schema import EVAL, TRAIN

FilesOf = Callable[[str], Sequence[DataFile]]
"""Gives the input files of a mode."""

_SAMPLE_BYTES = 64 << 10
_FILES_AT_ONCE = 16

_log = logging.getLogger(__name__)


def describe(config: PipelineConfig, files_of: FilesOf) -> dict[str, Any] | None:
    """The `#random=` range that training reads, and fingerprints of the files that it divides."""
    trained = split_subset(config.train_input_path)[1]
    if trained is None:
        return None
    train_files = files_of(TRAIN)
    paths = {file.path for file in train_files}
    eval_files = files_of(EVAL) if is_held_out(config.eval_input_path, trained) else []
    return {
        "trained": [trained.low, trained.high],
        "train_files": _fingerprints(train_files),
        "eval_only_files": _fingerprints([file for file in eval_files if file.path not in paths]),
    }


def check(described: Mapping[str, Any] | None, config: PipelineConfig, files_of: FilesOf) -> None:
    """Refuses a hold-out that may have rows of the training that `describe` saw."""
    eval_input_path = config.eval_input_path
    subset = split_subset(eval_input_path)[1]
    if subset is None:
        return
    stated = split_subset(config.train_input_path)[1]
    claims_hold_out = stated is not None and is_held_out(eval_input_path, stated)
    if described is None:
        if claims_hold_out:
            _log.warning("training read whole files, so %s of the same files is not held out.", subset)
        return
    trained = Subset(*described["trained"])
    if not is_held_out(eval_input_path, trained):
        is_within = trained.low <= subset.low < subset.high <= trained.high
        if claims_hold_out and set(_fingerprints(files_of(EVAL))) & set(described["train_files"]):
            raise DataError(
                f"the checkpoint was trained on {trained} of these files, not on {stated}, so {subset} is not"
                " held out. Put the ranges back as they were, or train anew in another model_dir."
            )
        if not is_within:
            _log.warning("training read %s, so %s of the same files is not held out.", trained, subset)
        return
    known = {*described["train_files"], *described["eval_only_files"]}
    files = files_of(EVAL)
    for file, fingerprint in zip(files, _fingerprints(files), strict=True):
        if fingerprint not in known:
            raise refusal(f"{file.path} is new, renamed or changed since the checkpoint", eval_input_path)


def is_held_out(eval_input_path: str, trained: Subset) -> bool:
    subset = split_subset(eval_input_path)[1]
    return subset is not None and (subset.low >= trained.high or subset.high <= trained.low)


def refusal(change: str, eval_input_path: str) -> DataError:
    return DataError(
        f"{change}. {split_subset(eval_input_path)[1]} picks rows by their file's name and their place in it,"
        " so it may pick rows that were trained on. Put the files back as they were, or pass"
        " --eval_input_path with separate files that training never read, without #random=."
    )


def _fingerprints(files: Sequence[DataFile]) -> list[str]:
    # In a store, each read is a request.
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return list(pool.map(_fingerprint, files))


def _fingerprint(file: DataFile) -> str:
    """A checksum of the base name, the size, and samples from the start, the middle and the end."""
    checksum = zlib.crc32(os.fsencode(os.path.basename(file.path)))
    last_start = max(file.size - _SAMPLE_BYTES, 0)
    for start in sorted({0, last_start // 2, last_start}):
        checksum = zlib.crc32(file.read(start, start + _SAMPLE_BYTES).data, checksum)
    return f"{file.size}:{checksum:08x}"

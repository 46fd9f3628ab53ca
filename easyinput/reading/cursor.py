"""A position in the data that is small enough to save with every checkpoint."""

from __future__ import annotations

import hashlib
import json
import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.json_format import MessageToDict

from easyinput.errors import ConfigError
from easyinput.reading.shares import SPLIT_BYTES, HeldRange, Share, for_each
from easyinput.reading.tally import Counts
from easyinput.schema import Schema

VERSION = 1

# Changing these leaves the batches so far as they were.
_FREE_OPTIONS = (
    "num_epochs", "prefetch_size", "num_parallel_calls", "decoder", "cache", "ignore_error", "bad_rows",
    "max_row_bytes", "eval_batch_size", "embedding_dim", "embedding_name", "service", "ignore_unused_options",
)  # fmt: skip
_CHECKED_BYTES, _SAMPLES_PER_FILE, _LEAST_SAMPLE = 64 << 20, 8, 1024


@dataclass(frozen=True)
class Position:
    """A window of mixed rows, named by its first piece, and how far into it the batches have come."""

    epoch: int = 0
    piece: int = 0
    row: int = 0
    batches: int = 0
    counts: Counts = field(default_factory=Counts)
    """As they stood before the window."""


def identity_of(schema: Schema, shares: Sequence[Share], mode: str, shard: tuple[int, int]) -> dict[str, Any]:
    """What a position depends on."""
    return {
        "mode": mode,
        "shard": list(shard),
        "config": _config_digest(schema),
        "files": _files_digest(shares),
    }


def to_state(position: Position, identity: Mapping[str, Any]) -> dict[str, Any]:
    place = {name: getattr(position, name) for name in ("epoch", "piece", "row", "batches")}
    counts = {"rows_seen": position.counts.rows, "skipped": dict(position.counts.skipped)}
    return {"version": VERSION, **identity, **place, **counts}


def from_state(state: Any, identity: Mapping[str, Any]) -> Position:
    if not isinstance(state, Mapping) or not to_state(Position(), identity).keys() <= state.keys():
        raise ConfigError("the input state is not one that .state() gave. Pass that value unchanged.")
    if state["version"] != VERSION:
        raise ConfigError(
            f"the input state has version {state['version']}. Upgrade easyinput to resume from it."
        )
    changes = {
        "mode": f"it was saved in {state['mode']} mode",
        "shard": f"it was saved for shard {tuple(state['shard'])}",
        "config": "the input config (data_config, a feature or a vocabulary) has changed",
        "files": "the input files have changed",
    }
    for name, change in changes.items():
        if state[name] != identity[name]:
            raise ConfigError(
                f"cannot resume the input: {change}. Undo that, or start anew in another model_dir."
            )
    counts = Counts(state["rows_seen"], Counter(state["skipped"]))
    return Position(state["epoch"], state["piece"], state["row"], state["batches"], counts)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _config_digest(schema: Schema) -> str:
    messages = (schema.data, *(config for _, config in schema.feature_configs))
    options = [_binding(MessageToDict(message, preserving_proto_field_name=True)) for message in messages]
    return _digest([options, [feature.checksum() for feature in schema.features]])


def _binding(options: Mapping[str, Any]) -> dict[str, Any]:
    """Paths are left out, since the same file has another path from another working directory."""
    return {
        name: _binding(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
        if name not in _FREE_OPTIONS and not name.endswith(("_path", "_file"))
    }


def _files_digest(shares: Sequence[Share]) -> str:
    """Names, sizes and content: all of it for a small input, and samples of a large one."""
    sample = max(_CHECKED_BYTES // (_SAMPLES_PER_FILE * max(len(shares), 1)), _LEAST_SAMPLE)
    return _digest(for_each(shares, lambda share: _sampled(share, sample)))


def _sampled(share: Share, sample: int) -> list[Any]:
    file, size, checksum = share.file, share.stop - share.start, 0
    # Samples that touch are read as one, as long as that takes little memory.
    is_whole = size <= min(sample * _SAMPLES_PER_FILE, SPLIT_BYTES)
    source = HeldRange(file, share.start, share.stop) if is_whole else file
    for index in range(_SAMPLES_PER_FILE):
        start, stop = (share.start + size * (index + end) // _SAMPLES_PER_FILE for end in (0, 1))
        checksum = zlib.crc32(source.read(start, min(stop, start + sample)).data, checksum)
    return [os.path.basename(file.path), file.size, share.start, checksum]

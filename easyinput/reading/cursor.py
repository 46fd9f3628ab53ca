"""A position in the data that is small enough to save with every checkpoint."""

from __future__ import annotations

import hashlib
import json
import math
import os
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from google.protobuf.json_format import MessageToDict

from easyinput.config.feature_kinds import class_name
from easyinput.config.migration import version_1_forms
from easyinput.config.subsets import Subset
from easyinput.decode.dispatch import is_plugin
from easyinput.decode.fields import FieldRules
from easyinput.decode.join import Join
from easyinput.errors import ConfigError
from easyinput.features import Feature
from easyinput.features.id import IdFeature
from easyinput.features.ids import has_vocabulary
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.bad_rows import Counts
from easyinput.reading.order import ORDER, Order
from easyinput.reading.splits import SPLIT_BYTES, FileRange, HeldRange, for_each
from easyinput.schema import EVAL, Schema
from easyinput.storage.delta import TABLES

VERSION = 2
SOURCES = "sources"
"""The key under which a state of `train_sources` lists a state for each source."""
WHOLE = "whole"
"""The key by which a source's state says that its worker reads all of it."""
FILES_CHANGED = "the input files have changed"

State = dict[str, Any]
"""A position as JSON, with digests of all that it depends on."""

# Changing these leaves the batches so far as they were.
_FREE_OPTIONS = (
    "num_epochs", "prefetch_size", "num_parallel_calls", "decoder", "cache", "ignore_error", "bad_rows",
    "max_row_bytes", "eval_batch_size", "embedding_dim", "embedding_name", "ignore_unused_options",
    "allow_unmatched", "copy_item_fields", "max_rows", "sequence_combiner",
    "ignore_size_limits", "plain_listing", "allow_eval_in_train", "eval_filter",
)  # fmt: skip
_FREE_IN_A_JOIN = ("path", "in_export", "allow_no_match")
_CHECKED_BYTES = 64 << 20
_SAMPLES_PER_FILE = 8
_LEAST_SAMPLE_BYTES = 1024
# Version 1 mixed 8 splits of any size, each as one block. Only that order tells which rows an epoch has left.
_ORDER_OF_VERSION_1 = Order(
    1, least_split=1, block_bytes=math.inf, least_rows=0, split_scale=1, long_file=math.inf
)


@dataclass(frozen=True)
class Position:
    """A shuffle window, named by its first split, and how far into it the batches have come."""

    epoch: int = 0
    split: int = 0
    row: int = 0
    batches: int = 0
    counts: Counts = field(default_factory=Counts)
    """As they stood before the window."""
    block: int = 0
    """Which block of each of its splits the window takes, where they give several."""
    order: Order = ORDER
    """That of this epoch."""
    left: float = 1
    """About what fraction of the epoch is left at the window's first row, for dividing it fairly."""
    left_per_row: float = 0
    splits: int = 0
    """How many the window has, or 0 if that is not known."""

    @property
    def left_here(self) -> float:
        return round(max(self.left - self.row * self.left_per_row, 0.0), 6)

    def at(self, row: int, batches: int) -> Position:
        """In the same window."""
        return Position(
            self.epoch,
            self.split,
            row,
            batches,
            self.counts,
            self.block,
            self.order,
            self.left,
            self.left_per_row,
            self.splits,
        )

    def place(self, shard_index: int) -> tuple[int, ...]:
        """What the window's random draws are seeded with."""
        place = (shard_index, self.epoch, self.split)
        return (*place, self.block) if self.block else place


Start = State | Sequence[State] | Position | None
"""Where batches go on: after a saved state, after those of all old shards, at a position, or at the start."""


@dataclass(frozen=True)
class Cursor:
    """Turns one reader's positions into states and back, and refuses a state that another reader saved."""

    schema: Schema
    mode: str
    shard: tuple[int, int]
    ranges: Sequence[FileRange]
    """The shard's own bytes, and then the tables of its stages."""
    subset: Subset | None
    plugins: list[str]
    """The names of the user's stages that change rows, in their order."""
    versions: Mapping[str, int] = field(default_factory=dict)
    """Of the input's Delta tables, by their ids. A resumed run lists its files at these."""
    joins: Sequence[Join] = ()

    def state_of(self, position: Position) -> State:
        return {
            "version": VERSION,
            **self._identity,
            **({TABLES: dict(self.versions)} if self.versions else {}),
            "epoch": position.epoch,
            "order": position.order.version,
            "split": position.split,
            "splits": position.splits,
            "block": position.block,
            "row": position.row,
            "left": position.left_here,
            "batches": position.batches,
            "rows_seen": position.counts.rows,
            "skipped": dict(position.counts.skipped),
            **({"dropped": dict(position.counts.dropped)} if position.counts.dropped else {}),
        }

    def position_of(self, state: Any) -> Position:
        version = state.get("version") if isinstance(state, Mapping) else None
        if version == 1:
            state = self._migrated(state)
        elif isinstance(version, int) and version > VERSION:
            raise ConfigError(f"the input state has version {version}. Upgrade easyinput to resume from it.")
        if version == VERSION and SOURCES in state:
            raise refusal_to_resume("it was saved with train_sources")
        if version not in (1, VERSION) or not self.state_of(Position()).keys() <= {
            *state,
            TABLES,
            "left",
            "splits",
        }:
            raise foreign_state()
        changes = {
            "mode": f"it was saved in {state['mode']} mode",
            "shard": f"it was saved for shard {tuple(state['shard'])}, and is not in a list of all shards",
            "config": "the input config (data_config, a feature or a vocabulary) has changed",
            "files": FILES_CHANGED + "".join(f", or the table {join.spec.path}" for join in self.joins),
            "plugins": f"its rows were shaped by the plugins {state['plugins']}, not {self.plugins}",
        }
        for table, saved in state.get(TABLES, {}).items():
            if (now := self.versions.get(table, saved)) != saved:
                changes["files"] = f"it was saved at version {saved} of a Delta table, and not at {now}"
        for name, change in changes.items():
            if state[name] != self._identity[name]:
                raise refusal_to_resume(change)
        counts = Counts(state["rows_seen"], Counter(state["skipped"]), Counter(state.get("dropped")))
        order = order_of(state["order"])
        window = Position(state["epoch"], state["split"], counts=counts, block=state["block"], order=order)
        window = replace(window, left=state.get("left", 1), splits=state.get("splits", 0))
        return window.at(state["row"], state["batches"])

    @property
    def files(self) -> str:
        """The digest of its files."""
        return str(self._identity["files"])

    def has_files_of(self, state: State) -> bool:
        current = self._migrated(state) if state["version"] == 1 else state
        return bool(current["files"] == self.files)

    @cached_property
    def _identity(self) -> State:
        eval_filter = self.schema.data.eval_filter if self.mode == EVAL else ""
        return {
            "mode": self.mode,
            "shard": list(self.shard),
            "config": config_digest(self.schema) + (digest_of(eval_filter) if eval_filter else ""),
            "files": self._files_digest([each.file.name for each in self.ranges]),
            "plugins": self.plugins,
        }

    def _migrated(self, state: Mapping[str, Any]) -> State:
        """Version 1 knew a file by its base name, called a split a piece, and did not record plugins."""
        migrated = {("split" if name == "piece" else name): value for name, value in state.items()}
        migrated["plugins"] = self.plugins
        migrated["block"] = 0
        # An epoch that has given no row yet can take the present order.
        migrated["order"] = 1 if migrated.get("split") or migrated.get("row") else ORDER.version
        if is_version_1_digest(state.get("config"), self.schema):
            migrated["config"] = self._identity["config"]
        data = self.schema.data
        if self.plugins and (data.HasField("dense_packing") or data.HasField("pointwise_sampler")):
            # Version 1 skipped plugins under packing, and could run them after the sampler.
            # Its row may so be another one, and only starting the window again loses none.
            migrated["row"] = 0
        base_names = [os.path.basename(each.file.path) for each in self.ranges]
        if state.get("files") == self._files_digest(base_names):
            migrated["files"] = self._identity["files"]
        return migrated

    def _files_digest(self, names: Sequence[str]) -> str:
        files = zip(names, self.ranges, self._checksums, strict=True)
        entries = [[name, each.file.size, each.start, checksum] for name, each, checksum in files]
        entries += [[join.table.checksum] for join in self.joins]
        return digest_of(entries) + str(self.subset or "")

    @cached_property
    def _checksums(self) -> list[int]:
        """Of all the content for a small input, and of samples of a large one."""
        samples = _SAMPLES_PER_FILE * max(len(self.ranges), 1)
        sample_bytes = max(_CHECKED_BYTES // samples, _LEAST_SAMPLE_BYTES)
        return for_each(self.ranges, lambda each: _checksum(each, sample_bytes))


def order_of(version: int) -> Order:
    return _ORDER_OF_VERSION_1 if version == 1 else ORDER


def refusal_to_resume(change: str) -> ConfigError:
    return ConfigError(f"cannot resume the input: {change}. Undo that, or start anew in another model_dir.")


def foreign_state() -> ConfigError:
    return ConfigError("the input state is not one that .state() gave. Pass that value unchanged.")


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def config_digest(schema: Schema) -> str:
    """Of the options that decide which rows come, and with what values."""
    return _options_digest(schema.data, [config for _, config in schema.feature_configs], _checksums(schema))


def is_version_1_digest(digest: Any, schema: Schema) -> bool:
    """Whether version 1 gave that digest to the config that the schema was migrated from."""
    return digest in version_1_digests(schema)


def version_1_digests(schema: Schema) -> Iterator[str]:
    """The digest of each config of version 1 that the schema may have been migrated from."""
    forms = version_1_forms(schema.data, [config for _, config in schema.feature_configs])
    by_key = _checksums(schema)
    # It had a checksum, or a 0, for each group of features that it fused.
    groups = {_fusion_of_version_1(config, schema.rules): config for _, config in schema.feature_configs}
    checksums = [by_key.get(config.feature_name, 0) for config in groups.values()]
    return (_options_digest(data, features, checksums) for data, features in forms)


def _fusion_of_version_1(config: FeatureConfig, rules: FieldRules) -> Hashable:
    kind = Feature.create_class(class_name(config))
    field = rules.fields[config.input_names[0]]
    fusion = kind.fusion(config, rules)
    if issubclass(kind, IdFeature) and not is_plugin(kind.fusion):
        sources = bool(config.hash_bucket_size), bool(config.num_buckets)
        fusion = None if has_vocabulary(config) else (field.dtype, sources, config.precision)
    return kind, fusion or config.feature_name, field.origin


def _checksums(schema: Schema) -> dict[str, int]:
    return dict(sorted(each for feature in schema.features for each in feature.checksums().items()))


def _options_digest(data: DatasetConfig, features: Sequence[FeatureConfig], checksums: object) -> str:
    options = [_binding(MessageToDict(each, preserving_proto_field_name=True)) for each in (data, *features)]
    return digest_of([options, checksums])


def _binding(options: Mapping[str, Any]) -> dict[str, Any]:
    """Paths are left out, since the same file has another path from another working directory."""
    binding = {
        name: _binding(value) if isinstance(value, Mapping) else value
        for name, value in options.items()
        if name not in _FREE_OPTIONS and not name.endswith(("_path", "_file"))
    }
    if "joins" in binding:
        in_training = [join for join in options["joins"] if not join.get("export_only")]
        binding["joins"] = [_binding(join | dict.fromkeys(_FREE_IN_A_JOIN)) for join in in_training]
    return binding


def _checksum(file_range: FileRange, sample_bytes: int) -> int:
    size = file_range.stop - file_range.start
    # Samples that touch are read as one, as long as that takes little memory.
    is_whole = size <= min(sample_bytes * _SAMPLES_PER_FILE, SPLIT_BYTES)
    source = HeldRange(file_range.file, file_range.start, file_range.stop) if is_whole else file_range.file
    checksum = 0
    for index in range(_SAMPLES_PER_FILE):
        start = file_range.start + size * index // _SAMPLES_PER_FILE
        stop = file_range.start + size * (index + 1) // _SAMPLES_PER_FILE
        checksum = zlib.crc32(source.read(start, min(stop, start + sample_bytes)).data, checksum)
    return checksum

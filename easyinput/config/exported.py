"""Finding an export, and the config and the manifest that travel inside it."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from easyinput.config.loading import LoadedConfig, read_config
from easyinput.errors import DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.storage import copies
from easyinput.storage.listing import StoreTree
from easyinput.storage.urls import as_folder, folder_of, is_url, shown

CONFIG_ASSET = "assets/pipeline.config"
SAVED_MODEL = "saved_model.pb"
MANIFEST_FILE = "assets.extra/easyinput.json"
EARLIER_ENTRIES = "assets.extra/earlier_entries"
EXPORT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    """How an export takes requests, beyond what its config says. The defaults describe version 1."""

    format_version: int = 1
    input_keys: dict[str, str] = field(default_factory=dict)
    """The signatures' key of each field that does not go by its name."""
    drops_leading_padding: bool = False
    """Whether a padded list may start with the padding value."""
    split_lists: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    """By signature, the tensors of the "inputs" and "outputs" of serving/split_lists.py, if it has lists."""
    tower_features: dict[str, list[str]] = field(default_factory=dict)
    """The features behind each tower's signature."""
    output_features: dict[str, list[str]] = field(default_factory=dict)
    """The features behind each output that needs only some."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    """For `output_features`: a cell that may take the place of each field, with its bytes as Latin-1."""

    earlier_entries: dict[str, str] = field(default_factory=dict)
    """The op to "restore" the earlier entries of as-of joins, and the tensor that takes their "path"."""

    @classmethod
    def read(cls, export: Path) -> Manifest:
        path = export / MANIFEST_FILE
        if not path.exists():
            return cls()
        try:
            entries = json.loads(path.read_bytes())
            if entries["format_version"] > EXPORT_VERSION:
                raise DataError(
                    f"{export}: the export has format version {entries['format_version']}, and this release"
                    f" reads up to {EXPORT_VERSION}. Upgrade easyinput."
                )
            return cls(**entries)
        except (ValueError, KeyError, TypeError):
            raise DataError(f"{path}: the file is damaged. Copy the export again.") from None

    def write(self, export: Path) -> None:
        path = export / MANIFEST_FILE
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")


def find_export(directory: str) -> Path:
    """The folder itself, or the newest export below a `model_dir`, its `export` or its `export/final`.

    One in object storage is downloaded.
    """
    for pattern in ("", "[0-9]*/", "final/[0-9]*/", "export/final/[0-9]*/", "export/*/[0-9]*/", "*/[0-9]*/"):
        if found := _folders_with(directory, pattern + SAVED_MODEL):
            newest = max(found, key=_timestamp_order)
            export = copies.downloaded(newest) if is_url(directory) else Path(newest)
            if not (export / CONFIG_ASSET).is_file():
                raise DataError(
                    f"{shown(newest)}: this SavedModel has no {CONFIG_ASSET}. Export it with easyinput."
                )
            return export
    raise DataError(f"{shown(directory)}: there is no export here. Give a folder that holds {SAVED_MODEL}.")


def _timestamp_order(folder: str) -> tuple[int, str]:
    name = os.path.basename(folder)
    return len(name), name


def _folders_with(directory: str, pattern: str) -> list[str]:
    if not is_url(directory):
        return [str(path.parent) for path in Path(directory).glob(pattern)]
    return [
        folder_of(url) for url, _ in StoreTree(directory).matches(as_folder(directory), pattern.split("/"))
    ]


def exported_config(export: Path, overrides: Mapping[str, object] | None = None) -> LoadedConfig:
    return read_config(export / CONFIG_ASSET, overrides)


def without_outside_needs(config: PipelineConfig) -> PipelineConfig:
    """A copy that names no vocabulary file or function.

    The export holds those, and reading its input needs none.
    """
    copy = PipelineConfig()
    copy.CopyFrom(config)
    for feature in copy.feature_configs:
        if feature.vocab_file:
            feature.vocab_list[:] = [""]
            feature.ClearField("unknown_id")
        feature.ClearField("vocab_file")
        feature.ClearField("normalizer_fn")
    for input_field in copy.data_config.input_fields:
        input_field.ClearField("user_define_fn")
    copy.data_config.ClearField("decoder")
    return copy

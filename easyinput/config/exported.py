"""The config that travels inside an export."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from easyinput.config.loading import LoadedConfig, read_config
from easyinput.errors import DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig

CONFIG_ASSET = "assets/pipeline.config"


def find_export(directory: str) -> Path:
    """The folder itself, or the newest export below a `model_dir`, its `export` or its `export/final`."""
    root = Path(directory)
    for pattern in ("", "[0-9]*/", "final/[0-9]*/", "export/final/[0-9]*/", "export/*/[0-9]*/", "*/[0-9]*/"):
        if found := [path.parent for path in root.glob(f"{pattern}saved_model.pb")]:
            newest = max(found, key=lambda path: (len(path.name), path.name))
            if not (newest / CONFIG_ASSET).is_file():
                raise DataError(f"{newest}: this SavedModel has no {CONFIG_ASSET}. Export it with easyinput.")
            return newest
    raise DataError(f"{directory}: there is no export here. Give a folder that holds saved_model.pb.")


def exported_config(export: Path, overrides: Mapping[str, object] | None = None) -> LoadedConfig:
    return read_config(export / CONFIG_ASSET, overrides)


def without_outside_needs(config: PipelineConfig) -> PipelineConfig:
    """A copy that names no vocabulary file or function: the export holds those, and reading needs none."""
    copy = PipelineConfig()
    copy.CopyFrom(config)
    for feature in copy.feature_configs:
        if feature.vocab_file:
            feature.vocab_list[:] = [""]
        feature.ClearField("vocab_file")
        feature.ClearField("normalizer_fn")
    for field in copy.data_config.input_fields:
        field.ClearField("user_define_fn")
    copy.data_config.ClearField("decoder")
    return copy

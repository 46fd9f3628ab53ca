"""The config that travels inside an export."""

from __future__ import annotations

from pathlib import Path

from easyinput.errors import DataError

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

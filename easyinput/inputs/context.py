"""What an `Input` must know of its config beyond `data_config` and its own path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.config.train_sources import check_sources
from easyinput.protos.pipeline_pb2 import TrainSource
from easyinput.storage.delta import TableVersions


@dataclass(frozen=True)
class InputContext:
    """It is no argument of `Input`, since a subclass passes on only the arguments that it knows."""

    sources: Sequence[TrainSource] = ()
    """Train mode reads them in place of the input path."""
    eval_path: str = ""
    """Its files must not be among the training files."""
    versions: TableVersions | None = None
    """Of the Delta tables. Without them, each reader takes the latest."""
    is_mixed: bool = False
    """Whether the input is one of several sources."""

    def __post_init__(self) -> None:
        check_sources(self.sources)

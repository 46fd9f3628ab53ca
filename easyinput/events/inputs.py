"""The files of the train and the eval input as one log, in which each row knows the inputs that it is of."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from easyinput.config.subsets import Subset, split_subset
from easyinput.config.train_sources import input_paths
from easyinput.errors import ConfigError, DataError
from easyinput.formats.ordered_shards import ordered_shards
from easyinput.pipeline import Pipeline
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.decoder import Decoded
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import Segment
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.subsets import chosen_records
from easyinput.schema import EVAL, TRAIN

_MOST_SOURCES = 62


@dataclass(frozen=True)
class Part:
    """Some bytes of one input's files. The parts of a log are numbered in its order."""

    number: int
    mode: str
    path: str
    size: int
    """Of all the files of that path, when they were listed."""
    segments: Sequence[Segment]

    def reader(self, pipe: Pipeline, plan: Plan) -> Reader:
        reader = pipe.reader(self.mode, plan=plan, path=self.path, segments=self.segments)
        if reader.files.size != self.size:
            raise DataError(
                f"{reader.files.files[0].path}: its input has changed since it was listed. Start again."
            )
        return reader


class LogInputs:
    """A config's inputs, listed once. A set of them is an integer: a bit for each source, then eval."""

    def __init__(self, config: PipelineConfig, pipe: Pipeline) -> None:
        """`pipe` reads the log, and `config` names its inputs."""
        paths = input_paths(config)
        self._sources = len(paths.get(TRAIN, ()))
        if self._sources > _MOST_SOURCES:
            message = f"prepare takes up to {_MOST_SOURCES} train_sources. Join some, with commas."
            raise ConfigError(message, ("train_sources",))
        self.eval_bit = 1 << self._sources
        self._data = config.data_config
        self._wholes: list[tuple[Part, list[DataFile]]] = []
        """For each input, the files that no earlier one has, with a segment for each."""
        names: dict[Hashable, str] = {}
        self._readers: dict[str, dict[int, Subset | None]] = {}
        """By a file's path, the inputs that read it, each with its share of the rows."""
        inputs = [(mode, path) for mode, each in paths.items() for path in each]
        for index, (mode, path) in enumerate(inputs):
            path, subset = split_subset(path)
            files = pipe.reader(mode, plan=Plan([], pipe.schema.rules, encoded=False), path=path).files
            unread = {}
            for file, segment in zip(files.files, files.file_segments, strict=True):
                if file.identity not in names:
                    unread[file] = segment
                self._readers.setdefault(names.setdefault(file.identity, file.path), {})[1 << index] = subset
            if unread:
                self._wholes.append((Part(0, mode, path, files.size, [*unread.values()]), [*unread]))
        if config.event_log.HasField("hold_out"):
            self._leave_out_eval_of_trained_rows()

    @property
    def size(self) -> int:
        """The bytes of the log."""
        return sum(file.size for _, files in self._wholes for file in files)

    def parts(self, count: int) -> list[Part]:
        """The log in about `count` parts."""
        parts: list[Part] = []
        for whole, files in self._wholes:
            for segments in ordered_shards(files, whole.segments, -(-self.size // count), self._data):
                parts.append(replace(whole, number=len(parts), segments=segments))
        return parts

    def of_rows(self, decoded: Decoded) -> np.ndarray:
        """The inputs of each row of a block. A row that no `#random=` range picks has none."""
        path = cast(DataFile, decoded.file).path
        inputs = np.zeros(decoded.block.rows, np.int64)
        for bit, subset in self._readers[path].items():
            inputs += (
                bit * chosen_records(subset, decoded.records, path)[decoded.record_of_row] if subset else bit
            )
        return inputs

    def folder(self, inputs: int) -> str:
        """For the rows of just those inputs. Not just `train`, since the working directory goes first."""
        names = [f"{TRAIN}_{number}" for number in range(1, self._sources + 1)]
        names = [*([TRAIN] if self._sources == 1 else names), EVAL]
        return "_".join(["prepared", *(name for index, name in enumerate(names) if inputs >> index & 1)])

    def _leave_out_eval_of_trained_rows(self) -> None:
        """Where both inputs name the very same rows, `hold_out` is what parts them."""
        trained = [
            [subset for bit, subset in readers.items() if bit != self.eval_bit]
            for readers in self._readers.values()
        ]
        pairs = zip(self._readers.values(), trained, strict=True)
        if all(self.eval_bit in readers and readers[self.eval_bit] in subsets for readers, subsets in pairs):
            for readers in self._readers.values():
                del readers[self.eval_bit]

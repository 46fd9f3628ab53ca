"""`prepare`: a folder with the log's rows, each key's latest values, and a config that trains on it."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from easyinput.config import LoadedConfig, config_text, split_paths
from easyinput.config.event_log import OPTION
from easyinput.config.migration import FORMAT_VERSION
from easyinput.config.rewriting import MarkedFeature
from easyinput.config.source import ConfigSource
from easyinput.config.subsets import split_subset
from easyinput.config.train_sources import input_paths, train_paths
from easyinput.errors import ConfigError, DataError
from easyinput.events.figures import LogFigures
from easyinput.events.job import Engine, Job
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.schema import EVAL, TRAIN
from easyinput.storage.outputs import output_path, refuse_if_in_use
from easyinput.storage.urls import joined
from easyinput.writers.conversion import CONFIG_NAME
from easyinput.writers.converted_config import point_at_files

_log = logging.getLogger("easyinput")


@dataclass(frozen=True)
class Prepared:
    """What a job has written."""

    job: Job
    figures: LogFigures


def prepare(
    loaded: LoadedConfig,
    directory: str | os.PathLike[str],
    engine: Engine,
    progress: Callable[[int], object] = int,
) -> Prepared:
    config = loaded.config
    if not config.HasField("event_log"):
        raise ConfigError(f"{loaded.path} has no event_log, so there is nothing to prepare. Use it as it is.")
    if not input_paths(config):
        raise ConfigError("there is no log to prepare. Set train_input_path.", (OPTION,))
    refuse_if_in_use(directory, "prepare")
    job = Job(config)
    with engine.output(os.fspath(directory)) as folder:
        figures = engine.run(job, folder, progress)
        prepared = copy.deepcopy(job.config)
        paths = _paths(config, job, figures)
        point_at_files(prepared, job.prepared_schema, DatasetConfig.ParquetInput, paths)
        for join, declared in zip(prepared.data_config.joins, job.config.data_config.joins, strict=True):
            # The joins of in_export read from the new folder, and so move with it.
            if declared.export_only and declared not in config.data_config.joins:
                join.path = declared.path
        if folders := _catalogue_folders(config, paths):
            prepared.eval_config.catalogue_path = ",".join(folders)
        if not prepared.export_config.multi_placeholder:
            prepared.data_config.separator = job.line_separator()
        with output_path(joined(folder, CONFIG_NAME)) as path:
            path.write_text(_text(loaded, prepared), "utf-8", newline="")
    return Prepared(job, figures)


def _paths(config: PipelineConfig, job: Job, figures: LogFigures) -> dict[str, list[str]]:
    """The new input paths of each mode. Rows that several inputs have lie in a folder that each names."""

    def path(bit: int, subject: str) -> str:
        folders = [job.inputs.folder(inputs) for inputs in sorted(figures.rows) if inputs & bit]
        if folders:
            return ",".join(folders)
        if config.event_log.HasField("hold_out") and figures.rows[job.inputs.eval_bit]:
            raise DataError(
                f"hold_out leaves no row in {subject}, since no key has more than its last"
                f" {config.event_log.hold_out.last}. Check its by, or use train_filter and eval_filter."
            )
        raise DataError(
            f"no row is left for {subject}. Check the bad rows, the path, and the by of a hold_out."
        )

    sources = range(len(train_paths(config)))
    paths = {TRAIN: [path(1 << index, "the training input") for index in sources]} if sources else {}
    if config.eval_input_path or config.event_log.HasField("hold_out"):
        paths[EVAL] = [path(job.inputs.eval_bit, "the eval input")]
    return paths


def _catalogue_folders(config: PipelineConfig, new_paths: Mapping[str, Sequence[str]]) -> list[str]:
    """In place of a catalogue that is the log itself, whose format the new config no longer states."""

    def files(paths: Sequence[str]) -> set[str]:
        return {each for path in paths for each in split_paths(split_subset(path)[0])}

    if not config.eval_config.catalogue_path or config.eval_config.HasField("catalogue_table"):
        return []
    catalogue = files([config.eval_config.catalogue_path])
    # Without an input of its own, eval has rows of the training input.
    old = {EVAL: train_paths(config)} | input_paths(config)
    modes = [mode for mode in new_paths if files(old[mode]) <= catalogue]
    if files([path for mode in modes for path in old[mode]]) != catalogue:
        return []
    return sorted({folder for mode in modes for path in new_paths[mode] for folder in path.split(",")})


def _text(loaded: LoadedConfig, prepared: PipelineConfig) -> str:
    """The author's own text with its comments, where it can be edited."""
    source = ConfigSource(loaded)
    if source.can_be_edited:
        text = source.edited(prepared, [[MarkedFeature(feature)] for feature in prepared.feature_configs])
        has_version = source.written.HasField("format_version") or prepared.migrated_from
        return text if has_version else f"format_version: {FORMAT_VERSION}\n{text}"
    if loaded.unsupported:
        _log.warning("the new config lacks these unsupported options: %s", "; ".join(loaded.unsupported))
    return config_text(prepared)

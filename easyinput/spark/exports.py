"""An export on its way to the executors, where each Python worker loads it once."""

from __future__ import annotations

import functools
import gc
import hashlib
import importlib
import json
import os
import sys
import tarfile
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from easyinput.config import notices
from easyinput.config.exported import exported_config
from easyinput.spark.tasks import task_cores
from easyinput.storage.outputs import files_in

if TYPE_CHECKING:
    from pyspark import SparkContext

    from easyinput.writers.predictions import Predictor

# Spark serves an archive from its file for as long as executors may join.
_archives: weakref.WeakKeyDictionary[SparkContext, tempfile.TemporaryDirectory[str]]
_archives = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Scoring:
    """What `Predictor` takes beside the export, in a form that can key a cache."""

    overrides: str
    """Of the export's config, as JSON."""
    reserved: tuple[str, ...]
    outputs: tuple[str, ...]
    reads_files: bool
    has_past_rows: bool = False
    """As the driver's `Predictor` found it."""

    @classmethod
    def of(
        cls, overrides: Mapping[str, Any], reserved: Sequence[str], outputs: Sequence[str], reads_files: bool
    ) -> Scoring:
        return cls(
            json.dumps(dict(overrides), default=os.fspath), tuple(reserved), tuple(outputs), reads_files
        )

    def predictor(
        self, export: Path, threads: int = 0, are_past: Callable[..., bool] | None = None
    ) -> Predictor:
        from easyinput.writers.predictions import Predictor

        trained = exported_config(export).config
        loaded = exported_config(export, json.loads(self.overrides))
        data = loaded.config.data_config
        data.num_parallel_calls = threads or data.num_parallel_calls
        if not self.reads_files:
            # A skipped row stays in its frame, and has no file or line to be listed by.
            data.bad_rows.ClearField("quarantine_path")
        are_past = are_past or (lambda *_: self.has_past_rows)
        with loaded.locating():
            return Predictor(
                export, trained, loaded.config, self.reserved, self.outputs, self.reads_files, are_past
            )


def ship(context: SparkContext, export: Path) -> str:
    """Has Spark copy the export to every executor, unless it has already. Returns its name there."""
    names = files_in(export)
    digest = hashlib.sha256()
    for name in names:
        # The index of the variables holds a checksum of each.
        if not name.startswith("variables/variables.data-"):
            digest.update(os.fsencode(name) + hashlib.sha256((export / name).read_bytes()).digest())
    if context not in _archives:
        _archives[context] = tempfile.TemporaryDirectory(prefix="easyinput-")
    archive = Path(_archives[context].name, f"export-{digest.hexdigest()[:32]}.tar")
    if not archive.exists():
        partial = archive.with_suffix(".tmp")
        with tarfile.open(partial, "w", dereference=True) as tar:
            for name in names:
                tar.add(export / name, name)
        context.addArchive(str(partial.rename(archive)))
    return archive.name


def shipped(name: str) -> Path:
    """On an executor, its copy of an export."""
    from pyspark import SparkFiles

    return Path(SparkFiles.get(name))


@functools.lru_cache(maxsize=2)
def executor_predictor(scoring: Scoring, export: Path) -> Predictor:
    """Spark keeps a Python worker from task to task, and this keeps the model with it."""
    threads = task_cores()
    # The machine's other cores belong to other tasks.
    for pool in ("INTRAOP", "INTEROP"):
        os.environ.setdefault(f"TF_NUM_{pool}_THREADS", str(threads))
    if "tensorflow" not in sys.modules:
        importlib.import_module("tensorflow")
        # Spark collects garbage after each task, and would walk all of TensorFlow's objects every time.
        gc.freeze()
    # The driver has given the config's warnings.
    with notices.silenced():
        return scoring.predictor(export, threads)


def typed(names: Sequence[str], columns: Sequence[Any], output_types: Mapping[str, Any]) -> list[Any]:
    """A batch whose rows were all skipped has outputs of no type, and Spark wants one for all batches."""
    return [
        column.cast(output_types.get(name, column.type)) for name, column in zip(names, columns, strict=True)
    ]

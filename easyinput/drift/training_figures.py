"""The figures of the training rows that an export keeps, for `predict` to compare its rows with."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from easyinput.config import notices
from easyinput.drift.figures import Figures
from easyinput.drift.moves import moves_since
from easyinput.drift.observing import FigureTaker
from easyinput.errors import EasyInputError
from easyinput.formats.text.file import is_seekable
from easyinput.reading.decoder import Decoded
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.splits import SPLIT_BYTES
from easyinput.schema import TRAIN, Schema

FIGURES_FILE = "assets.extra/training_figures.json"
_VERSION = 1
_MOST_PLACES = 12
_LEAST_PLACES = 3
# A split of a wide table takes long to read, so its features divide this many places.
_SHARED_PLACES = 1200

_log = logging.getLogger("easyinput")


class TrainingComparison:
    """Compares the rows of a scan with an export's training rows. It does nothing if the export has none."""

    def __init__(self, export: Path, schema: Schema, files: InputFiles) -> None:
        self._trained = _read_training_figures(export)
        self._taker = FigureTaker(
            schema, schema.features_of_requests if self._trained else [], files=files.files
        )
        self.figures = self._taker.empty()

    def observe(self, decoded: Decoded) -> Figures:
        """For `Reader.scan`, on any thread."""
        return self._taker.sample(decoded.records.source, decoded.source_rows).figures

    def add(self, figures: Figures) -> None:
        self.figures.add(figures)

    def warn(self) -> None:
        """Names the features that have moved."""
        if moves := moves_since(self._trained, self.figures) if self._trained else []:
            _log.warning(
                "these features have moved from the training rows, so the scores may be wrong:%s\n"
                "Check how the input was written. If the change is real, train on newer rows.",
                "".join(f"\n  {move.key}: {move.text}" for move in moves),
            )


def take_training_figures(schema: Schema, open_reader: Callable[[], Reader]) -> Figures | None:
    """From a few splits that are spread over the input. None if no row of it can be read here."""
    with notices.silenced(), contextlib.suppress(EasyInputError):
        reader = open_reader()
        taker = FigureTaker(schema, schema.features, files=reader.files.files)
        figures = taker.empty()
        for decoded in _spread_blocks(schema, reader):
            figures.add(taker.sample(decoded.records.source, decoded.source_rows).figures)
        return figures if figures.rows else None
    return None


def write_training_figures(export: Path, figures: Figures) -> None:
    (export / FIGURES_FILE).write_text(json.dumps({"version": _VERSION, **figures.as_json()}) + "\n")


def _read_training_figures(export: Path) -> Figures | None:
    """None for an export that has none. Scoring needs none, so damaged ones are only a warning."""
    path = export / FIGURES_FILE
    if not path.exists():
        return None
    with contextlib.suppress(ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["version"] == _VERSION:
            return Figures.from_json(stored)
    _log.warning("%s is damaged or of a later release, so the rows are not compared with training's.", path)
    return None


def _spread_blocks(schema: Schema, whole: Reader) -> Iterator[Decoded]:
    """The first block at each place. Its features are not encoded, but its bad rows are left out."""
    plan = Plan(schema.features, schema.rules, encoded=False)
    for segment in _segments(whole.files, schema):
        reader = Reader(schema, whole.files, whole.format, plan, TRAIN, segments=[segment])
        with contextlib.suppress(EasyInputError), contextlib.closing(reader.scan(ahead=1)) as blocks:
            if decoded := next(blocks, None):
                yield decoded


def _segments(files: InputFiles, schema: Schema) -> list[Segment]:
    """Each runs from one of some even places to the end of its file."""
    edges = [0, *accumulate(file.size for file in files.files)]
    most = min(max(_SHARED_PLACES // max(len(schema.feature_configs), 1), _LEAST_PLACES), _MOST_PLACES)
    places = min(most, max(len(files.files), -(-files.size // SPLIT_BYTES)))
    ends = {}
    for place in range(places):
        at = int(np.searchsorted(edges, files.size * (2 * place + 1) // (2 * places), side="right")) - 1
        file = files.files[min(at, len(files.files) - 1)]
        # A file that is compressed or in another encoding would be read from its start to each place.
        is_entered = file.size > SPLIT_BYTES and is_seekable(file, schema.data)
        start = max(edges[at], files.size * place // places) if is_entered else edges[at]
        ends[start] = edges[at] + file.size
    return [Segment(start, end) for start, end in ends.items()]

"""A pass over the events in the order of one key. It adds all the fields that have that `by`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from easyinput.events.figures import LogFigures
from easyinput.events.keys import KeyedRows, as_numpy, keyed_rows
from easyinput.events.windows import Arrays, Window
from easyinput.writers.parts import ParquetParts

INPUTS = "inputs"
"""The column with the set of inputs that each row is of."""


@dataclass
class KeyPass:
    """The histories, counts and gaps of one `by`, and the hold-out if it has that `by` too."""

    by: tuple[str, ...]
    keys: Sequence[str]
    """The columns of those fields."""
    times: Sequence[str]
    """The columns in which ties agree."""
    schema: pa.Schema
    """Of what `run` gives without a spool."""
    windows: list[Callable[[Path | None], Window]] = field(default_factory=list)
    """Each takes the spool, and starts a window."""
    names: dict[str, str] = field(default_factory=dict)
    """For each column that it adds, the name of its field."""
    held_out: int = 0
    """How many of each key's last rows get `eval_bit` as their inputs."""
    eval_bit: int = 0

    def run(
        self,
        batches: Iterable[pa.RecordBatch],
        end: float,
        figures: LogFigures,
        latest: ParquetParts,
        spool: Path | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """The same rows with the new columns.

        Args:
            batches: all rows of any keys, sorted by key and then by the job's order, and cut anywhere.
            end: the last time of the whole log.
            latest: gets a row for each key, and is closed at the end.
            spool: a folder in which to keep the listed values. Rows then hold only their places.
        """
        windows = [start(spool) for start in self.windows]
        with contextlib.closing(latest):
            for rows in keyed_rows(batches, self.keys, self.times, self.held_out):
                added: Arrays = {}
                at_end: Arrays = {}
                for window in windows:
                    of_rows, of_keys = window.add(rows, end)
                    added |= of_rows
                    at_end |= of_keys
                if windows:
                    figures.ties[self.by] += rows.ties
                    latest.write_table(self._latest_table(rows, at_end))
                columns = dict(zip(rows.batch.schema.names, rows.batch.columns, strict=True))
                yield pa.record_batch(columns | added | self._inputs(rows))
            latest.flush()

    def _latest_table(self, rows: KeyedRows, columns: Mapping[str, pa.Array]) -> pa.Table:
        keys = rows.batch.select(list(self.keys)).filter(rows.ends_key).columns
        values = {name: columns[column] for column, name in self.names.items()}
        return pa.table(dict(zip(self.by, keys, strict=True)) | values)

    def _inputs(self, rows: KeyedRows) -> Arrays:
        if not self.held_out:
            return {}
        inputs = as_numpy(rows.batch[INPUTS])
        return {INPUTS: pa.array(np.where(rows.is_among_last & (inputs > 0), self.eval_bit, inputs))}

"""One way of reading one input: a mode, a form and a shard."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from easyinput.columns import Block
from easyinput.errors import ConfigError, DataError
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading import cursor
from easyinput.reading.cursor import Position
from easyinput.reading.decoder import Decoder, Plan
from easyinput.reading.files import DataFile
from easyinput.reading.shares import Run, Share, shares_of
from easyinput.reading.tally import Counts, Tally
from easyinput.reading.windows import Window, Windows
from easyinput.schema import PREDICT, TRAIN, Schema

Splitter = Callable[[Share], Iterable[Run]]
"""All that the pipeline knows of a file format."""
Format = Callable[[Sequence[str], bool], Splitter]
"""Takes the fields to read, and whether labels may be absent."""


@dataclass(frozen=True)
class Batch:
    block: Block
    position: Position
    """Where the next batch starts."""


class Job:
    def __init__(
        self,
        schema: Schema,
        files: Sequence[DataFile],
        file_format: Format,
        mode: str,
        encoded: bool,
        shard: tuple[int, int] = (0, 1),
        keep_fields: Sequence[str] = (),
    ) -> None:
        if not 0 <= shard[0] < shard[1]:
            raise ConfigError(
                f"there is no shard {shard[0]} of {shard[1]}. Give (index, count), counting from 0."
            )
        self.schema, self.mode, self.counts = schema, mode, Counts()
        self._files, self._shard, self._shares = files, shard, shares_of(files, *shard)
        data = schema.data
        self.plan = Plan(schema.steps(mode, keep_fields), schema.rules, encoded)
        self.decoder = Decoder(self.plan, use_graph=data.decoder == DatasetConfig.GRAPH)
        self._split = file_format(self.plan.fields, mode == PREDICT)
        self._windows = Windows(self.runs, self.decoder, data, mode == TRAIN, shard[0])
        self.batch_size = data.batch_size if mode == TRAIN else data.eval_batch_size or data.batch_size

    def runs(self, shares: Sequence[Share] | None = None) -> list[Run]:
        return [run for share in (self._shares if shares is None else shares) for run in self._split(share)]

    def no_rows(self) -> Block:
        return self.decoder.no_rows()

    def state_of(self, position: Position) -> dict[str, Any]:
        return cursor.to_state(position, self._identity)

    def position_of(self, state: Any) -> Position:
        return Position() if state is None else cursor.from_state(state, self._identity)

    def batches(self, start: Position) -> Generator[Batch, None, None]:
        tally = Tally(self.schema.data, start.counts.copy())
        self.counts = tally.counts
        with contextlib.closing(self._windows.read(start, tally)) as windows:
            yield from self._cut(windows, start)
        if start.epoch == 0 and tally.counts.rows == tally.counts.skipped.total():
            self._refuse_if_empty(tally.counts)

    @cached_property
    def _identity(self) -> dict[str, Any]:
        return cursor.identity_of(self.schema, self._shares, self.mode, self._shard)

    def _cut(self, windows: Iterator[Window], start: Position) -> Iterator[Batch]:
        parts: list[Block] = []
        wanted, row, position = self.batch_size, start.row, start
        for window in windows:
            while row < window.block.rows:
                parts.append(window.block.slice(row, row + wanted))
                row, wanted = row + parts[-1].rows, wanted - parts[-1].rows
                position = replace(window.start, row=row, batches=position.batches + (not wanted))
                if not wanted:
                    yield Batch(Block.concat(parts), position)
                    parts, wanted = [], self.batch_size
            row = 0
        if parts and not (self.mode == TRAIN and self.schema.data.drop_remainder):
            yield Batch(Block.concat(parts), replace(position, batches=position.batches + 1))

    def _refuse_if_empty(self, counts: Counts) -> None:
        """A shard may be empty, but not the whole input."""
        if self._shard[1] > 1:
            pieces = (
                piece for share in shares_of(self._files, 0, 1) for run in self._split(share) for piece in run
            )
            if any(piece().rows for piece in pieces):
                return
        names = ", ".join(file.path for file in self._files[:3]) + ", ..." * (len(self._files) > 3)
        reason = f"All {counts.rows:,} were bad ({counts.causes()})." if counts.rows else "Check the path."
        raise DataError(f"{names}: no rows to read. {reason}")

"""The same number of steps on every rank: those with fewer rows spread them over slightly smaller batches.

Each rank counts the rows of all shards for itself, since a loader's workers cannot talk to other ranks.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from easyinput.errors import ConfigError, DataError
from easyinput.pipeline import Pipeline
from easyinput.reading.bad_rows import Policy
from easyinput.reading.batching import Batch, Batcher
from easyinput.reading.cursor import Position
from easyinput.reading.reader import Reader
from easyinput.reading.rows import RowStream
from easyinput.schema import TRAIN

_MOST_SHARDS = 1 << 16
_COUNT_BITS = 40
_DIGEST_MASK = (1 << 63 - _COUNT_BITS) - 1


class Share(NamedTuple):
    """What one worker gives in a pass."""

    rows: int
    batches: int
    empty_batches: int = 0
    """They follow the others, if the rank has fewer rows than steps."""


class EvenBatcher(Batcher):
    """Spreads a known number of rows over a given number of batches."""

    option = "even_steps"

    def __init__(self, batch_size: int, share: Share) -> None:
        super().__init__(batch_size)
        self._share = share

    def batches(self, rows: RowStream, shard: tuple[int, int]) -> Iterator[Batch]:
        total, count, _ = self._share
        for made in range(rows.start.batches, count):
            size = total * (made + 1) // count - total * made // count
            block = rows.take(size)
            if not block or block.rows != size:
                raise _miscounted(shard)
            yield Batch(block, rows.position(made + 1))
        if rows.take(1):
            raise _miscounted(shard)


class RowCounts:
    """The rows of each shard, in memory that a rank's workers share, so that they count a shard once."""

    def __init__(self) -> None:
        # One number holds a count and a digest of what was counted, so that no lock is needed.
        self.entries = torch.zeros(_MOST_SHARDS, dtype=torch.int64)

    def of_shards(self, own: Reader, pipe: Pipeline, worker: tuple[int, int]) -> list[int]:
        """`worker` is `(index, count)` within the rank."""
        shards = own.shard[1]
        quiet = pipe.copy()
        quiet.config.data_config.bad_rows.ClearField("quarantine_path")
        files = [(file.name, file.size) for file in own.files.files]
        seed = None if _rows_are_records(own) else own.schema.data.seed
        digest = zlib.crc32(repr((files, shards, seed)).encode())
        counts = [0] * shards
        # The workers start at different shards, and so find most of them counted by the others.
        first = shards * worker[0] // worker[1]
        for index in (*range(first, shards), *range(first)):
            shard = (index, shards)
            counts[index] = self._remembered(
                index, digest, lambda shard=shard: _count(quiet.reader(own.mode, shard))
            )
        return counts

    def _remembered(self, index: int, digest: int, count: Callable[..., int]) -> int:
        key = (digest + index) & _DIGEST_MASK or 1
        saved_key, rows = divmod(int(self.entries[index % _MOST_SHARDS]), 1 << _COUNT_BITS)
        if saved_key != key:
            rows = count()
            self.entries[index % _MOST_SHARDS] = key << _COUNT_BITS | rows
        return rows


def has_an_end(reader: Reader) -> bool:
    return reader.mode != TRAIN or reader.schema.data.num_epochs > 0


def check_can_be_even(reader: Reader, pipe: Pipeline) -> None:
    option = reader.plan.batcher.option
    if reader.plan.batcher.drop_remainder:
        option = "drop_remainder"
    if reader.mode == TRAIN and pipe.config.train_sources:
        option = "train_sources"
    if option and has_an_end(reader):
        raise ConfigError(
            f"even_steps makes some batches smaller, which {option} does not allow. Remove one of them."
            " Under num_epochs: 0, all ranks can train for the same number of steps."
        )


def share_of(counts: Sequence[int], workers: int, index: int, batch_size: int) -> Share:
    """That of one shard, given the rows of all. Each rank has `workers` shards in a row."""
    least = [-(-rows // batch_size) for rows in counts]
    steps = max(sum(least[first : first + workers]) for first in range(0, len(counts), workers))
    first = index - index % workers
    rows = counts[first : first + workers]
    batches = least[first : first + workers]
    empty_batches = max(steps - sum(rows), 0)
    for _ in range(steps - empty_batches - sum(batches)):
        batches[max(range(workers), key=lambda each: rows[each] / max(batches[each], 1))] += 1
    return Share(counts[index], batches[index - first], empty_batches if index == first else 0)


def _rows_are_records(reader: Reader) -> bool:
    """Whether only filters decide which rows come, so that no feature is needed to count them."""
    data = reader.schema.data
    plan = reader.plan
    changes_rows = plan.row_options or plan.downsampler or plan.rows.field_steps or data.HasField("unnest")
    return not changes_rows and not reader.schema.joins and not Policy.of(data).skips


def _count(reader: Reader) -> int:
    if _rows_are_records(reader):
        plan = reader.plan.rows
        epochs = reader.schema.data.num_epochs if reader.mode == TRAIN else 1
        blocks = reader.scan(replace(plan, steps=[], raw_fields=plan.fields))
        return epochs * sum(decoded.block.rows for decoded in blocks)
    # Asking for batches starts the stages, and reads nothing yet.
    with contextlib.closing(reader.batches()), reader.row_stream(Position()) as rows:
        return sum(window.rows.rows for window in rows.windows)


def _miscounted(shard: tuple[int, int]) -> DataError:
    return DataError(
        f"shard {shard} no longer has the rows that even_steps counted. Its files must not change while they"
        " are read, nor num_epochs before a pass is resumed."
    )

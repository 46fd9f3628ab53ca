"""`Dataset`: each worker of each rank reads a shard of its own, and can say where it is."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from easyinput.adapters.numpy_batches import Batches
from easyinput.errors import ConfigError, DataError
from easyinput.padding import Padded
from easyinput.pipeline import Pipeline
from easyinput.reading.cursor import State
from easyinput.reading.parallel import cores
from easyinput.reading.reader import Reader
from easyinput.schema import PREDICT, TRAIN, mode_named
from easyinput.storage.delta import TABLES, TableVersions
from easyinput.torch.even_steps import EvenBatcher, RowCounts, Share, check_can_be_even, has_an_end, share_of
from easyinput.torch.id_layout import IdLayout
from easyinput.torch.tensors import Gathered, GatheringPresenter, as_tensors

_log = logging.getLogger("easyinput")

_VERSION = 1
_MOST_WORKERS = 1024


class Dataset(IterableDataset):
    """Batches of `(features, labels)` in tensors, or of features alone in predict mode.

    Give it to a `DataLoader` with `batch_size=None`. A pass over it has the config's `num_epochs` epochs,
    and in train mode each pass has a new order.

    Args:
        even_steps: give every rank the same number of batches, by making some of them smaller.
        padded: as for `Pipeline.batches`.
        shard: `(rank, ranks)`, in place of those of the process group.
    """

    def __init__(
        self,
        pipe: Pipeline,
        mode: str = TRAIN,
        even_steps: bool = False,
        padded: Padded = False,
        shard: tuple[int, int] | None = None,
    ) -> None:
        self._pipe = pipe
        self._mode = mode_named(mode)
        self._padded = padded
        self._rank = shard
        self._rank_of_parent: tuple[int, int] | None = None
        # What is wrong with the config or the paths is raised here, and not from inside a worker.
        reader = pipe.reader(mode, shard or (0, 1))
        pipe.arranging(mode, padded=padded)
        if even_steps:
            check_can_be_even(reader, pipe)
        self._layout = IdLayout.of(pipe)
        self._tables = reader.files.versions
        self._row_counts = RowCounts() if even_steps else None
        # A loader's workers get a new copy of the dataset for each pass, so they count in shared memory.
        self._next_passes = torch.zeros(_MOST_WORKERS, dtype=torch.int64)
        self._is_read_by_workers = torch.zeros((), dtype=torch.bool)
        self._share_memory()
        self._state: State | None = None
        """Where the latest pass of this copy is, but for its position."""
        self._batches: Batches | None = None
        self._loaded: State | None = None

    def __iter__(self) -> Iterator[Any]:
        start = self._start()
        self._set_own_next_pass(start["pass"] + 1)
        self._loaded = None
        self._state = start
        self._batches = None
        return self._pass(start)

    def set_epoch(self, epoch: int) -> None:
        """Gives the next pass the order of that number, counted from 0. Without it, passes count up."""
        self._next_passes.fill_(epoch)

    def state_dict(self) -> State:
        """Small JSON that says where this worker is, just after the last batch that it gave."""
        if get_worker_info() is None and self._is_read_by_workers:
            raise ConfigError(
                "the loader's workers read copies of this dataset, so it does not know where they are."
                " Use torchdata's StatefulDataLoader, and take the state_dict() of that."
            )
        if self._state is None:
            return dict(self._start())
        return self._state | ({"position": self._batches.state()} if self._batches else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass goes on from there."""
        version = state.get("version") if isinstance(state, Mapping) and "pass" in state else None
        if isinstance(version, int) and version > _VERSION:
            raise ConfigError(f"the dataset's state has version {version}. Upgrade easyinput to resume it.")
        if version != _VERSION or not self._new_pass(0).keys() <= state.keys():
            raise ConfigError("the state is not one that state_dict() gave. Pass that value unchanged.")
        self._set_own_next_pass(state["pass"])
        self._loaded = dict(state)
        self._state = None

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker is in no process group, so it takes the rank along."""
        return vars(self) | {"_rank_of_parent": self._own_rank(), "_state": None, "_batches": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._share_memory()

    def _share_memory(self) -> None:
        self._next_passes.share_memory_()
        self._is_read_by_workers.share_memory_()
        if self._row_counts:
            self._row_counts.entries.share_memory_()

    def _set_own_next_pass(self, number: int) -> None:
        """The workers divide all places among them, since a later loader may have more workers."""
        worker, workers = _worker()
        self._next_passes[worker::workers] = number
        self._is_read_by_workers.fill_(get_worker_info() is not None)

    def _own_rank(self) -> tuple[int, int]:
        if self._rank:
            return self._rank
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        if self._rank_of_parent and get_worker_info():
            return self._rank_of_parent
        if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
            return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        return 0, 1

    def _new_pass(self, number: int) -> State:
        rank, ranks = self._own_rank()
        worker, workers = _worker()
        return {
            "version": _VERSION,
            "pass": number,
            "shard": [rank * workers + worker, ranks * workers],
            "even_steps": bool(self._row_counts) and ranks > 1,
            TABLES: self._tables,
            "share": None,
            "position": None,
        }

    def _start(self) -> State:
        """Of this worker's next pass."""
        new = self._new_pass(int(self._next_passes[_worker()[0]]))
        saved = self._loaded
        if saved is None or saved["pass"] != new["pass"]:
            return new
        if list(saved["shard"]) != new["shard"]:
            raise ConfigError(
                f"the state is that of shard {tuple(saved['shard'])}, and this is {tuple(new['shard'])}."
                " Give each rank the state that it saved itself, and keep the numbers of ranks and workers."
            )
        if saved["even_steps"] != new["even_steps"]:
            raise ConfigError(f"the state was saved with even_steps={saved['even_steps']}. Keep it so.")
        return saved

    def _pass(self, state: State) -> Iterator[Any]:
        """Keeps `state` up to date."""
        index, count = state["shard"]
        if count > 1 and self._mode == TRAIN and self._pipe.config.data_config.chief_redundant:
            raise ConfigError("chief_redundant would give two workers the same rows. Remove it.")
        pipe = self._pipe.for_pass(state["pass"] if self._mode == TRAIN else 0)
        pipe.versions = pipe.versions or TableVersions(state)
        data = pipe.config.data_config
        processes = _worker()[1] * int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if processes > 1 and not data.num_parallel_calls:
            data.num_parallel_calls = max(cores() // processes, 1)
        reader = pipe.reader(self._mode, (index, count))
        if self._row_counts and state["even_steps"] and has_an_end(reader):
            if not state["share"]:
                counts = self._row_counts.of_shards(reader, pipe, _worker())
                state["share"] = list(share_of(counts, _worker()[1], index, reader.plan.batcher.batch_size))
            batcher = EvenBatcher(reader.plan.batcher.batch_size, Share(*state["share"]))
            reader.plan = replace(reader.plan, batcher=batcher)
        presenter = GatheringPresenter(
            reader.plan, pipe.arranging(self._mode, padded=self._padded), self._layout
        )
        batches = Batches(reader, Gathered.features, state["position"], presenter)
        if state is self._state:
            self._batches = batches
        try:
            yield from batches if self._mode == PREDICT else map(_with_label_tensors, batches)
        finally:
            batches.close()
        if state["share"]:
            yield from self._empty_batches(state, reader, presenter)
        elif state["even_steps"] and next(pipe.batches(self._mode, shard=self._own_rank()), None) is None:
            raise DataError(
                f"rank {self._own_rank()[0]} has no rows, so it can take no step. Use fewer ranks."
            )

    def _empty_batches(self, state: State, reader: Reader, presenter: GatheringPresenter) -> Iterator[Any]:
        share = Share(*state["share"])
        if share.empty_batches:
            _log.warning(
                f"Rank {self._own_rank()[0]} has fewer rows than the others have batches, so it ends with"
                f" {share.empty_batches:,} batches of no rows."
            )
        for left in reversed(range(share.empty_batches)):
            state["share"] = list(share._replace(empty_batches=left))
            gathered, labels = presenter(reader.empty_batch())
            features = gathered.features()
            yield features if self._mode == PREDICT else _with_label_tensors((features, labels))


def _with_label_tensors(batch: tuple[Any, Any]) -> tuple[Any, Any]:
    return batch[0], dict(as_tensors(batch[1]))


def _worker() -> tuple[int, int]:
    """This process's index among its loader's workers, and their number."""
    info = get_worker_info()
    return (info.id, info.num_workers) if info else (0, 1)

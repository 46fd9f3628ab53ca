"""Trains a PyTorch model on a config's features, with lists as an EmbeddingBag's values and offsets.

usage: python samples/frameworks/pytorch_bags.py CONFIG [--workers 2]

It suits a config with one 0/1 label, and without channels, shared negatives or lists of numbers.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import easyinput as ei

EMBEDDING_DIM = 8


class Bags(NamedTuple):
    values: torch.Tensor
    offsets: torch.Tensor
    """Where each row starts, and where the last one ends."""


def to_torch(value) -> torch.Tensor | Bags:
    if not hasattr(value, "row_splits"):
        return torch.tensor(value)
    # A list of lists becomes one bag for each row.
    offsets = value.row_splits
    for inner in value.nested_row_splits[1:]:
        offsets = inner[offsets]
    return Bags(torch.tensor(value.flat_values), torch.tensor(offsets))


class Rows(IterableDataset):
    """Each worker of each rank reads a shard of its own, so that every row comes once an epoch."""

    def __init__(self, pipe: ei.Pipeline, mode: str, rank: int = 0, ranks: int = 1) -> None:
        self.pipe = pipe
        self.mode = mode
        self.rank = rank
        self.ranks = ranks

    def __iter__(self) -> Iterator[tuple[dict, dict]]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        shard = (self.rank * workers + worker, self.ranks * workers)
        for batch in self.pipe.batches(self.mode, shard=shard):
            yield tuple({key: to_torch(value) for key, value in part.items()} for part in batch)


def loader(pipe: ei.Pipeline, mode: str, workers: int) -> DataLoader:
    # Asked here, since a spawned worker is in no process group.
    in_group = distributed.is_available() and distributed.is_initialized()
    ranks = (distributed.get_rank(), distributed.get_world_size()) if in_group else ()
    # Spawned, since neither TensorFlow nor CUDA supports being forked once it has run.
    context = "spawn" if workers else None
    return DataLoader(Rows(pipe, mode, *ranks), None, num_workers=workers, multiprocessing_context=context)


class Clicks(nn.Module):
    """Embeds ids, sums each list with its weights, and puts a small network on top."""

    def __init__(self, specs: dict) -> None:
        super().__init__()
        self.features = list(specs.values())
        self.tables = nn.ModuleList()
        width = 0
        for spec in self.features:
            dim = spec.embedding_dim or EMBEDDING_DIM
            count = math.prod(filter(None, spec.shape))
            if not spec.is_id:
                table = nn.Identity()
                dim = 1
            elif None in spec.shape:
                table = nn.EmbeddingBag(spec.size, dim, mode="sum", include_last_offset=True)
            else:
                table = nn.Embedding(spec.size, dim)
            for weights in table.parameters():
                nn.init.normal_(weights, std=0.05)
            self.tables.append(table)
            width += dim * count
        self.top = nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, batch: dict) -> torch.Tensor:
        vectors = []
        for spec, table in zip(self.features, self.tables, strict=True):
            if isinstance(value := batch[spec.key], Bags):
                weights = batch[spec.weight_key].values if spec.weight_key else None
                vectors.append(table(value.values, value.offsets, weights))
            else:
                vectors.append(table(value).float().reshape(len(value), -1))
        return self.top(torch.cat(vectors, dim=1))[:, 0]


def train(config_path: str, workers: int) -> float:
    """Returns the log loss on the eval input."""
    config = ei.load_config(config_path)
    # One pass of the loader holds all the epochs, each in a new order.
    config.data_config.num_epochs = config.data_config.num_epochs or 1
    pipe = ei.Pipeline(config)
    model = Clicks(pipe.specs)
    [label] = pipe.label_specs
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def losses(features: dict, labels: dict) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(
            model(features), labels[label].float(), features.get("SAMPLE_WEIGHT"), reduction="none"
        )

    for batch in loader(pipe, "train", workers):
        optimizer.zero_grad()
        losses(*batch).mean().backward()
        optimizer.step()
    with torch.no_grad():
        return float(torch.cat([losses(*batch) for batch in loader(pipe, "eval", workers=0)]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--workers", type=int, default=0, help="DataLoader processes [0: threads only]")
    args = parser.parse_args()
    torch.manual_seed(0)
    print(f"eval log loss {train(args.config, args.workers):.3f}")


if __name__ == "__main__":
    main()

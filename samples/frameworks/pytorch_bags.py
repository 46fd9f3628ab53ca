"""Trains a PyTorch model on a config's features, with lists as an EmbeddingBag's values and offsets.

usage: python samples/frameworks/pytorch_bags.py CONFIG [--workers 2]

It suits a config with one 0/1 label, and without channels, shared negatives, lists of numbers or of lists.
"""

from __future__ import annotations

import argparse
import math

import torch
from torch import nn
from torch.utils.data import DataLoader

import easyinput as ei

EMBEDDING_DIM = 8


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
            if isinstance(value := batch[spec.key], ei.torch.Jagged):
                weights = batch[spec.weight_key].values if spec.weight_key else None
                vectors.append(table(value.values, value.offsets, weights))
            else:
                vectors.append(table(value).float().reshape(len(value), -1))
        return self.top(torch.cat(vectors, dim=1))[:, 0]


def train(config_path: str, workers: int) -> float:
    """Returns the log loss on the eval input."""
    config = ei.load_config(config_path)
    # One pass over the loader has all the config's epochs. At 0 it would not end.
    config.data_config.num_epochs = config.data_config.num_epochs or 1
    pipe = ei.Pipeline(config)
    model = Clicks(pipe.specs)
    [label] = pipe.label_specs
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def losses(features: dict, labels: dict) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(
            model(features), labels[label].float(), features.get("SAMPLE_WEIGHT"), reduction="none"
        )

    for batch in DataLoader(ei.torch.Dataset(pipe, "train"), batch_size=None, num_workers=workers):
        optimizer.zero_grad()
        losses(*batch).mean().backward()
        optimizer.step()
    with torch.no_grad():
        return float(torch.cat([losses(*batch) for batch in ei.torch.Dataset(pipe, "eval")]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--workers", type=int, default=0, help="DataLoader processes [0: threads only]")
    args = parser.parse_args()
    torch.manual_seed(0)
    print(f"eval log loss {train(args.config, args.workers):.3f}")


if __name__ == "__main__":
    main()

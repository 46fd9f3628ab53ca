"""Trains TorchRec's DLRM on Criteo's logs, from the config of the DeepFM beside it, and serves raw rows.

usage: python samples/criteo/dlrm.py [FOLDER] [--workers 2]

FOLDER holds train.tsv and eval.tsv. Without it, rows of the same shape are made up.
"""

from __future__ import annotations

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.stats import mannwhitneyu
from torch import nn
from torch.utils.data import DataLoader
from torchrec import EmbeddingBagCollection
from torchrec.models.dlrm import DLRM

import easyinput as ei

CONFIG = Path(__file__).with_name("deepfm.config")
EPOCHS = 3
SERVED_ROWS = 5


class Clicks(nn.Module):
    """DLRM, with its tables and its dense features taken from the config."""

    def __init__(self, pipe: ei.Pipeline) -> None:
        super().__init__()
        tables = ei.torch.embedding_bag_configs(pipe)
        self.numbers = [key for key, spec in pipe.specs.items() if not spec.is_id]
        self.dlrm = DLRM(
            EmbeddingBagCollection(tables, ei.torch.is_weighted(pipe)),
            dense_in_features=len(self.numbers),
            dense_arch_layer_sizes=[64, tables[0].embedding_dim],
            over_arch_layer_sizes=[64, 32, 1],
        )

    def forward(self, features: dict) -> torch.Tensor:
        numbers = torch.stack([features[key] for key in self.numbers], dim=1)
        return self.dlrm(numbers, ei.torch.keyed_jagged(features))[:, 0]


def train(pipe: ei.Pipeline, workers: int) -> Clicks:
    model = Clicks(pipe)
    parameters = dict(model.named_parameters())
    tables = [parameters.pop(name) for name in list(parameters) if "embedding_bags" in name]
    # With an accumulator that starts at 0, rarely seen ids would be learnt by heart.
    optimizers = [
        torch.optim.Adagrad(tables, 0.05, initial_accumulator_value=0.1),
        torch.optim.Adam(parameters.values(), 0.003),
    ]
    loader = DataLoader(ei.torch.Dataset(pipe, "train"), batch_size=None, num_workers=workers)
    for _ in range(EPOCHS):
        for features, labels in loader:
            model.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(
                model(features), labels["label"].float()
            ).backward()
            for optimizer in optimizers:
                optimizer.step()
    return model.eval()


@torch.no_grad()
def evaluate(pipe: ei.Pipeline, model: Clicks) -> tuple[np.ndarray, float]:
    """The score of each eval row, and their AUC."""
    batches = list(ei.torch.Dataset(pipe, "eval"))
    scores = torch.cat([model(features) for features, _ in batches]).sigmoid().numpy()
    is_click = torch.cat([labels["label"] for _, labels in batches]).numpy() > 0
    pairs = is_click.sum() * (~is_click).sum()
    return scores, float(mannwhitneyu(scores[is_click], scores[~is_click]).statistic / pairs)


@torch.no_grad()
def serve(pipe: ei.Pipeline, model: Clicks, lines: list[str]) -> np.ndarray:
    """Scores raw values, as a request would bring them. They go through `pipe.transform`."""
    transform = ei.torch.Transform(pipe)
    names = [field.input_name for field in pipe.schema.data.input_fields]
    columns = zip(*(line.rstrip("\n").split("\t") for line in lines), strict=True)
    request = {name: list(cells) for name, cells in zip(names, columns, strict=True) if name != "label"}
    return model(transform(request)).sigmoid().numpy()


def make_up_rows(folder: Path) -> None:
    """Clicks depend on two of the counts and on one of the ids."""
    random = np.random.default_rng(0)
    for name, rows in (("train.tsv", 2000), ("eval.tsv", 1000)):
        counts = random.lognormal(2, 1.5, (rows, 13)).astype(int)
        ids = random.zipf(1.5, (rows, 26)) % 1000
        odds = np.log1p(counts[:, 0]) - np.log1p(counts[:, 1]) - (ids[:, 0] == 1)
        labels = (odds + random.logistic(size=rows) > 1).astype(int)
        table = np.column_stack([labels, counts, ids])
        np.savetxt(folder / name, table, ["%d"] * 14 + ["%08x"] * 26, delimiter="\t")


def run(folder: Path, workers: int = 0) -> float:
    torch.manual_seed(0)
    paths = {"train_input_path": str(folder / "train.tsv"), "eval_input_path": str(folder / "eval.tsv")}
    pipe = ei.Pipeline.from_file(CONFIG, paths | {"data_config.num_epochs": 1})
    model = train(pipe, workers)
    scores, auc = evaluate(pipe, model)
    with open(folder / "eval.tsv") as file:
        served = serve(pipe, model, list(itertools.islice(file, SERVED_ROWS)))
    np.testing.assert_allclose(served, scores[:SERVED_ROWS], atol=1e-5)
    print(f"eval AUC {auc:.3f}\nserved as in evaluation: {served.round(3)}")
    return auc


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="FOLDER", type=Path, nargs="?")
    parser.add_argument("--workers", type=int, default=0, help="DataLoader processes [0: threads only]")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as made_up:
        if not args.folder:
            make_up_rows(Path(made_up))
        run((args.folder or Path(made_up)).resolve(), args.workers)


if __name__ == "__main__":
    main()

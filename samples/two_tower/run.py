#!/usr/bin/env python3
"""Trains DSSM on generated clicks, retrieves with its export, and prints the metrics as JSON.

Each user likes one genre. Other flags go to `easyinput train`.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from easyinput.cli import main

USERS = 1000
ITEMS = 2000
GENRES = 40
TRAIN_CLICKS = 30_000
EVAL_CLICKS = 3000


def write_table(path, header, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]))


def generate(folder):
    """An id's remainder by GENRES is the item's genre, or the one that the user likes."""
    rng = np.random.default_rng(0)
    appeal = 1 / np.arange(1, ITEMS // GENRES + 1)

    def popular_items(genres):
        return genres % GENRES + GENRES * rng.choice(len(appeal), len(genres), p=appeal / appeal.sum())

    for name, count in (("train.csv", TRAIN_CLICKS), ("eval.csv", EVAL_CLICKS)):
        users = rng.integers(USERS, size=count)
        items = popular_items(np.where(rng.random(count) < 0.9, users, rng.integers(GENRES, size=count)))
        clicks = zip(users, items, strict=True)
        (folder / name).write_text("".join(f"1,u{user},i{item},g{item % GENRES}\n" for user, item in clicks))
    write_table(
        folder / "users.tsv", ["id:string", "weight:float"], ([f"u{user}", 1] for user in range(USERS))
    )
    write_table(
        folder / "items.tsv",
        ["id:string", "weight:float", "attributes:string"],
        (
            [f"i{item}", f"{appeal[item // GENRES] ** 0.75:.4f}", f"i{item}:g{item % GENRES}"]
            for item in range(ITEMS)
        ),
    )
    users = np.repeat(np.arange(USERS), 3)
    skipped = zip(users, popular_items(users + rng.integers(1, GENRES, size=len(users))), strict=True)
    write_table(
        folder / "skipped.tsv",
        ["user:string", "item:string", "weight:float"],
        ([f"u{user}", f"i{item}", rng.integers(1, 6)] for user, item in skipped),
    )


def share_of_liked_genre(export):
    """Embeds all users and all items apart, as an index would, and looks at each user's ten best."""
    import tensorflow as tf

    model = tf.saved_model.load(str(export))
    users = np.arange(USERS)
    items = np.arange(ITEMS)

    def texts(prefix, numbers):
        return tf.constant([f"{prefix}{number}" for number in numbers])

    user_vectors = model.signatures["user_tower"](user=texts("u", users))["user_emb"].numpy()
    item_fields = {"item": texts("i", items), "genre": texts("g", items % GENRES)}
    item_vectors = model.signatures["item_tower"](**item_fields)["item_emb"].numpy()
    best = np.argsort(-user_vectors @ item_vectors.T, axis=1)[:, :10]
    return float(np.mean(best % GENRES == users[:, None] % GENRES))


def run(folder, flags):
    generate(folder)
    config = shutil.copy(Path(__file__).with_name("dssm.config"), folder)
    if status := main(["train", config, f"--model_dir={folder / 'model'}", *flags]):
        return status
    metrics = json.loads((folder / "model/eval_result.txt").read_text())
    print(
        json.dumps(
            {**metrics, "liked_genre@10": share_of_liked_genre(max(folder.glob("model/export/final/*")))}
        )
    )
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--output", type=Path, help="a new folder in which to keep the data and the model")
    args, flags = parser.parse_known_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} exists. Choose a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.output or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        sys.exit(run(folder, flags))

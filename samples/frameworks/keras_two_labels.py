"""Fits a Keras model of one's own with two labels, goes on where it was killed, and exports it.

usage: python samples/frameworks/keras_two_labels.py DIR [--kill_at STEP]

Kill it at any moment, or let --kill_at do that, and start it again. It prints the same digest of its weights
as a run that was never stopped. DIR gets made-up data, the checkpoint and the export.
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import zlib
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

import easyinput as ei

EPOCHS = 3
LIST_LENGTH = 3
INTERESTS = ["books", "games", "garden", "music", "sport", "tools"]


class Shopping(keras.Model):
    """A shared network, with a head for each label."""

    def __init__(self, pipe: ei.Pipeline) -> None:
        super().__init__()
        specs = pipe.specs
        self.items = layers.Embedding(specs["item"].size, specs["item"].embedding_dim)
        self.interests = layers.Embedding(specs["interests"].size, specs["interests"].embedding_dim)
        self.shared = keras.Sequential([layers.Dense(32, "relu"), layers.Dropout(0.1)])
        self.heads = {label: layers.Dense(1, "sigmoid") for label in pipe.label_specs}

    def call(self, features: dict, training: bool = False) -> dict:
        mask = ops.cast(features["interests_MASK"], "float32")[..., None]
        interests = ops.sum(self.interests(features["interests"]) * mask, axis=1)
        vectors = [self.items(features["item"]), interests, features["price"][:, None]]
        shared = self.shared(ops.concatenate(vectors, axis=1), training=training)
        return {label: head(shared) for label, head in self.heads.items()}


class KillAt(keras.callbacks.Callback):
    """Stands in for a machine that is taken away."""

    def __init__(self, step: int | None) -> None:
        super().__init__()
        self.step = step

    def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
        if int(self.model.optimizer.iterations) == self.step:
            os.kill(os.getpid(), signal.SIGKILL)


def write_data(folder: Path) -> None:
    """Clicks depend on the item and on an interest in music, and purchases also on the price."""
    random = np.random.default_rng(0)
    appeal = random.normal(0, 1.2, 100)
    for name, rows in (("train.csv", 8000), ("eval.csv", 2000)):
        lines = ["clicked,bought,item,interests,price"]
        for item, price in zip(random.integers(100, size=rows), random.uniform(1, 200, rows), strict=True):
            interests = random.permutation(INTERESTS)[: random.integers(LIST_LENGTH + 1)]
            clicked = appeal[item] + 2 * ("music" in interests) + random.logistic() > 1
            bought = clicked and np.log(price) + random.logistic() < 4
            lines.append(f"{clicked:d},{bought:d},i{item},{'|'.join(interests)},{price:.2f}")
        (folder / name).write_text("\n".join(lines) + "\n")


def run(folder: Path, kill_at: int | None = None) -> dict[str, float]:
    config = folder / "two_labels.config"
    if not config.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_data(folder)
        shutil.copy(Path(__file__).with_name(config.name), config)
    pipe = ei.Pipeline.from_file(config)

    keras.utils.set_random_seed(0)
    model = Shopping(pipe)
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.ExponentialDecay(0.02, 100, 0.5)),
        loss=dict.fromkeys(pipe.label_specs, "binary_crossentropy"),
        metrics={label: [keras.metrics.AUC(name="auc")] for label in pipe.label_specs},
    )
    checkpoint = ei.keras.Checkpoint(pipe, folder / "checkpoint", save_freq=20)
    model.fit(
        checkpoint.dataset(padded=LIST_LENGTH),
        epochs=EPOCHS,
        callbacks=[checkpoint, KillAt(kill_at)],
        shuffle=False,
        verbose=2,
    )

    print(f"weights {zlib.crc32(b''.join(each.tobytes() for each in model.get_weights())):08x}")
    if not (folder / "export").exists():
        pipe.export(folder / "export", model, padded=LIST_LENGTH)
    return model.evaluate(pipe.dataset("eval", padded=LIST_LENGTH), verbose=0, return_dict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--kill_at", metavar="STEP", type=int, help="end with SIGKILL after that step")
    args = parser.parse_args()
    result = run(args.folder, args.kill_at)
    print(f"eval AUC: clicked {result['clicked_auc']:.3f}, bought {result['bought_auc']:.3f}")
    print(f"Exported to {args.folder / 'export'}")


if __name__ == "__main__":
    main()

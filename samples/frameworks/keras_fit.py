"""Trains a Keras 3 model on a config's features, compiled by XLA.

usage: python samples/frameworks/keras_fit.py CONFIG [--list_length 16]

It suits a config with one 0/1 label, and without channels or shared negatives.
"""

from __future__ import annotations

import argparse
import math

import keras
from keras import ops

import easyinput as ei

EMBEDDING_DIM = 8


class Clicks(keras.Model):
    """Embeds ids, takes the mean of each list, and puts a small network on top."""

    def __init__(self, specs: dict) -> None:
        super().__init__()
        self.features = list(specs.values())
        self.tables = [
            keras.layers.Embedding(spec.size, spec.embedding_dim or EMBEDDING_DIM) if spec.is_id else None
            for spec in self.features
        ]
        self.top = keras.Sequential([keras.layers.Dense(32, "relu"), keras.layers.Dense(1, "sigmoid")])

    def call(self, batch: dict):
        vectors = []
        for spec, table in zip(self.features, self.tables, strict=True):
            values = table(batch[spec.key]) if table else ops.cast(batch[spec.key], "float32")
            if None in spec.shape:
                # Padding is 0, which is also an id. Only the mask tells them apart.
                mask = ops.cast(batch[f"{spec.key}_MASK"], "float32")
                values = mean_of_lists(values, batch[spec.weight_key] if spec.weight_key else mask, mask)
            vectors.append(ops.reshape(values, (ops.shape(values)[0], math.prod(values.shape[1:]))))
        return self.top(ops.concatenate(vectors, axis=1))


def mean_of_lists(values, weights, mask):
    items = tuple(range(1, len(mask.shape)))
    while len(mask.shape) < len(values.shape):
        weights = weights[..., None]
        mask = mask[..., None]
    return ops.sum(values * weights, items) / ops.maximum(ops.sum(mask, items), 1)


def examples(pipe: ei.Pipeline, mode: str, list_length: int):
    [label] = pipe.label_specs

    def for_keras(features: dict, labels: dict) -> tuple:
        weights = [features["SAMPLE_WEIGHT"]] if "SAMPLE_WEIGHT" in features else []
        return features, labels[label], *weights

    return pipe.dataset(mode, padded=list_length).map(for_keras)


def train(config_path: str, list_length: int) -> dict[str, float]:
    config = ei.load_config(config_path)
    # The dataset holds all the epochs, each in a new order. Keras's own would repeat the first.
    config.data_config.num_epochs = config.data_config.num_epochs or 1
    pipe = ei.Pipeline(config)
    print(pipe.describe())
    model = Clicks(pipe.specs)
    metrics = [keras.metrics.AUC(name="auc")]
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=metrics, jit_compile=True)
    model.fit(examples(pipe, "train", list_length), shuffle=False, verbose=2)
    return model.evaluate(examples(pipe, "eval", list_length), verbose=0, return_dict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--list_length", type=int, default=16, help="what lists are padded to [16]")
    args = parser.parse_args()
    keras.utils.set_random_seed(0)
    print(f"eval AUC {train(args.config, args.list_length)['auc']:.3f}")


if __name__ == "__main__":
    main()

"""Predicts a Last.fm user's next artist from a long and a short history, read from prebatched records.

DATA_DIR holds histories.txt, a user and then items in time order on each line, the last being the test item;
and negatives.txt, a user and 99 other items. The last line printed is the metrics, as JSON.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import easyinput
import easyinput.cli

CONFIG = Path(__file__).with_name("sim.config")
LIST_SIZE = 100
NEGATIVES = 20
SEARCHED_STEPS = 10
REPORT_STEPS = 500
ABSENT = -1e4


class LongShortModel(tf.Module):
    """As in SIM, a candidate attends over all of the short history, and over its best matches in the long."""

    def __init__(self, num_items, dim, short_length):
        super().__init__()
        self.items = tf.Variable(tf.random.normal([num_items, dim], stddev=0.05))
        self.popularity = tf.Variable(tf.zeros([num_items]))
        self.recency = tf.Variable(tf.linspace(-1.0, 1.0, short_length))
        self.gains = tf.Variable([1.0, 1.0])

    def __call__(self, features, candidates, dropout=0.0):
        """`[rows, candidates]` scores."""
        queries = tf.nn.dropout(tf.gather(self.items, candidates), dropout)

        def matches(part):
            steps = tf.gather(self.items, features[f"{part}_sequence_features"]["history"])
            is_step = features[f"{part}_sequence_mask"][:, None, :] > 0
            return tf.where(is_step, tf.matmul(queries, steps, transpose_b=True), ABSENT)

        def attend(found, prior=0.0):
            return tf.reduce_sum(tf.nn.softmax(found + prior) * tf.where(found > ABSENT, found, 0.0), axis=-1)

        recent = attend(matches("short"), self.recency)
        lasting = attend(tf.math.top_k(matches("long"), SEARCHED_STEPS, sorted=False).values)
        return tf.gather(self.popularity, candidates) + self.gains[0] * recent + self.gains[1] * lasting


def read_items(path):
    rows = (list(map(int, line.split())) for line in path.read_text().splitlines() if line.strip())
    return {user: items for user, *items in rows}


def prepare(histories, negatives, folder):
    """Writes the rows as text, converts them, and returns the config that reads the prebatched records."""
    with (folder / "train.csv").open("w") as train, (folder / "test.csv").open("w") as test:
        for user, items in histories.items():
            words = [str(item) for item in items]
            for step in range(1, len(words) - 1):
                train.write(f"{user},{words[step]},{'|'.join(words[:step])},1\n")
            past = "|".join(words[:-1])
            for position, item in enumerate([items[-1], *negatives[user]]):
                test.write(f"{user},{item},{past},{int(position == 0)}\n")
    paths = [f"--train_input_path={folder}/train.csv", f"--eval_input_path={folder}/test.csv"]
    if status := easyinput.cli.main(
        ["convert", str(CONFIG), *paths, "--to=prebatched", f"--output_path={folder}/sim"]
    ):
        sys.exit(status)
    return folder / "sim" / "pipeline.config"


def evaluate(model, dataset):
    score = tf.function(lambda features: model(features, features["target_item_features"]["item"][:, None]))
    lists = np.concatenate([score(features) for features, _ in dataset]).reshape(-1, LIST_SIZE)
    # The right item is the first of its list, and a tie counts against it.
    ahead = LIST_SIZE - 1 - (lists < lists[:, :1]).sum(axis=1)
    hits = ahead[ahead < 10]
    return {
        "hr@10": round(len(hits) / len(lists), 4),
        "ndcg@10": round(float(np.sum(1 / np.log2(hits + 2))) / len(lists), 4),
    }


def train(pipe, num_items, args):
    model = LongShortModel(num_items, args.dim, pipe.config.data_config.history_split.short_length)
    optimizer = tf.compat.v1.train.AdamOptimizer(args.learning_rate)

    @tf.function
    def step(features):
        target = features["target_item_features"]["item"][:, None]
        others = tf.random.uniform([tf.shape(target)[0], NEGATIVES], 1, num_items, tf.int64)
        with tf.GradientTape() as tape:
            scores = model(features, tf.concat([target, others], axis=1), args.dropout)
            loss = -tf.reduce_mean(tf.nn.log_softmax(scores)[:, 0])
            penalised = loss + args.l2 * tf.nn.l2_loss(model.items)
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(penalised, weights), weights, strict=True))
        return loss

    losses = []
    for count, (features, _) in enumerate(pipe.dataset("train").take(args.steps), 1):
        losses.append(step(features))
        if count % REPORT_STEPS == 0:
            held_out = evaluate(model, pipe.dataset("eval")) if args.validate else ""
            print(f"step {count}: loss {np.mean(losses[-REPORT_STEPS:]):.3f} {held_out}", flush=True)
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", metavar="DATA_DIR", type=Path)
    for name, default in {
        "dim": 32,
        "steps": 1000,
        "learning_rate": 0.003,
        "dropout": 0.2,
        "l2": 1e-4,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument(
        "--validate", action="store_true", help="drop the test items, and score on those before"
    )
    args = parser.parse_args()
    tf.random.set_seed(0)

    histories, negatives = (read_items(args.data_dir / name) for name in ("histories.txt", "negatives.txt"))
    num_items = 1 + max(max(items) for table in (histories, negatives) for items in table.values())
    if args.validate:
        histories = {user: items[:-1] for user, items in histories.items()}
        random = np.random.default_rng(0)
        unheard = {user: np.setdiff1d(np.arange(1, num_items), items) for user, items in histories.items()}
        negatives = {
            user: random.choice(items, LIST_SIZE - 1, replace=False) for user, items in unheard.items()
        }
    with tempfile.TemporaryDirectory() as folder:
        pipe = easyinput.Pipeline.from_file(prepare(histories, negatives, Path(folder)))
        print(json.dumps(evaluate(train(pipe, num_items, args), pipe.dataset("eval"))))


if __name__ == "__main__":
    main()

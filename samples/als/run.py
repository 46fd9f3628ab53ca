"""Implicit alternating least squares on MovieLens 1M, trained from packed blocks.

DATA_DIR holds the split of He et al. (2017): train.txt, a user and that user's items on each line, and
test.negative, `(user,item)` and 99 other items. The last line printed is the metrics, as JSON.
"""

import argparse
import json
import logging
import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import tensorflow as tf

import easyinput

CONFIG = Path(__file__).with_name("als.config")


def numbers_by_line(path):
    lines = [[int(word) for word in re.findall(r"\d+", line)] for line in path.read_text().splitlines()]
    return {line[0]: line[1:] for line in lines if line}


def hold_out(histories, num_items, random):
    """Takes an item out of each history, and lists it before 99 that the user does not have."""
    lists = {}
    for user, items in histories.items():
        others = random.choice(np.setdiff1d(np.arange(num_items), items), 99, replace=False)
        lists[user] = [items.pop(random.integers(len(items))), *others]
    return lists


def transposed(histories):
    users_of = defaultdict(list)
    for user, items in histories.items():
        for item in items:
            users_of[item].append(user)
    return users_of


def blocks_of(histories, path):
    path.write_text("".join(f"{row},{'|'.join(map(str, columns))}\n" for row, columns in histories.items()))
    return easyinput.Pipeline.from_file(CONFIG, {"train_input_path": str(path)}).dataset("train")


@tf.function
def solve(block, fixed, gramian, unobserved_weight, l2):
    """The best vector for each history of a block. Every shape is fixed, as an accelerator wants it."""
    dense_rows = block["batch_ids"].shape[0]
    histories = block["row_ids"].shape[0]
    columns = tf.reshape(block["batched_history"], [dense_rows, -1])
    vectors = tf.gather(fixed, tf.maximum(columns, 0)) * tf.cast(columns >= 0, tf.float32)[..., None]

    def by_history(values):
        return tf.math.unsorted_segment_sum(values, block["batch_ids"], histories)

    # The penalty grows with the weight of a row's terms, so one l2 suits short and long histories.
    penalty = l2 * (tf.cast(block["item_lengths"], tf.float32) + unobserved_weight * fixed.shape[0])
    left = by_history(tf.matmul(vectors, vectors, transpose_a=True)) + unobserved_weight * gramian
    left += penalty[:, None, None] * tf.eye(fixed.shape[1])
    right = by_history(tf.reduce_sum(vectors, axis=1))
    return tf.linalg.cholesky_solve(tf.linalg.cholesky(left), right[..., None])[..., 0]


def sweep(blocks, rows, fixed, args):
    """Solves for each of `rows` that has a history. The others have no evidence, and become zero."""
    gramian = tf.constant(fixed.T @ fixed)
    fixed = tf.constant(fixed)
    rows[:] = 0
    for block, _ in blocks:
        ids = block["row_ids"].numpy()
        solved = solve(block, fixed, gramian, args.unobserved_weight, args.l2)
        rows[ids[ids >= 0]] = solved.numpy()[ids >= 0]


def metrics(users, items, lists):
    """The first item of a list is the right one. A tie counts against it."""
    scores = np.einsum("ud,ukd->uk", users[list(lists)], items[np.array(list(lists.values()))])
    ranks = 1 + (~(scores[:, 1:] < scores[:, :1])).sum(axis=1)
    gains = {"hr@10": ranks <= 10, "ndcg@10": (ranks <= 10) / np.log2(1 + ranks)}
    return {name: round(float(gain.mean()), 4) for name, gain in gains.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", metavar="DATA_DIR", type=Path)
    parser.add_argument("--dim", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--unobserved_weight", type=float, default=0.3)
    parser.add_argument("--l2", type=float, default=0.007)
    parser.add_argument("--validate", action="store_true", help="score on items held out of train.txt")
    args = parser.parse_args()
    random = np.random.default_rng(0)

    histories = numbers_by_line(args.data_dir / "train.txt")
    if args.validate:
        lists = hold_out(histories, 1 + max(map(max, histories.values())), random)
    else:
        lists = numbers_by_line(args.data_dir / "test.negative")
    num_items = 1 + max(map(max, [*histories.values(), *lists.values()]))
    users = np.zeros((1 + max(*histories, *lists), args.dim), np.float32)
    items = random.normal(0, 0.1 / args.dim**0.5, (num_items, args.dim)).astype(np.float32)

    logging.basicConfig(format="%(message)s")
    with tempfile.TemporaryDirectory() as folder:
        by_user = blocks_of(histories, Path(folder, "users.csv"))
        by_item = blocks_of(transposed(histories), Path(folder, "items.csv"))
        for epoch in range(1, args.epochs + 1):
            # The fill is reported after each pass, and once is enough.
            logging.getLogger("easyinput").setLevel(logging.INFO if epoch == 1 else logging.WARNING)
            sweep(by_user, users, items, args)
            sweep(by_item, items, users, args)
            print(f"epoch {epoch}", *[metrics(users, items, lists)] * args.validate, flush=True)
    print(json.dumps(metrics(users, items, lists)))


if __name__ == "__main__":
    main()

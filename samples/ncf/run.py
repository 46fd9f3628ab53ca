#!/usr/bin/env python3
"""Trains NeuMF on the MovieLens 1M split of He et al. (2017), and prints its metrics as JSON.

DATA_DIR holds train.txt (on each line a user, then that user's items) and test.negative (on each line
"(user,positive)", then the negatives). Other flags go to `easyinput train`, as in --data_config.num_epochs=2.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from easyinput.cli import main

VALIDATION_NEGATIVES = 99


def read_numbers(path):
    """Each line's numbers after the first, by the first."""
    rows = ([int(number) for number in re.findall(r"\d+", line)] for line in path.read_text().splitlines())
    return {row[0]: row[1:] for row in rows if row}


def hold_out(histories, num_items):
    """Takes one item from each history, and returns it with random negatives."""
    rng = np.random.default_rng(0)
    lists = {}
    for user, items in histories.items():
        others = rng.choice(np.setdiff1d(np.arange(num_items), items), VALIDATION_NEGATIVES, replace=False)
        lists[user] = [items.pop(rng.integers(len(items))), *others]
    return lists


def prepare(source, folder, validates):
    """Writes the two CSV files, and returns the flags that fit the config to them."""
    histories = read_numbers(source / "train.txt")
    num_items = 1 + max(item for items in histories.values() for item in items)
    lists = hold_out(histories, num_items) if validates else read_numbers(source / "test.negative")
    with (folder / "train.csv").open("w") as file:
        file.writelines(f"1,{user},{item}\n" for user, items in histories.items() for item in items)
    with (folder / "eval.csv").open("w") as file:
        for user, items in lists.items():
            file.writelines(f"{int(at == 0)},{user},{item}\n" for at, item in enumerate(items))
    return [
        f"--train_input_path={folder / 'train.csv'}",
        f"--eval_input_path={folder / 'eval.csv'}",
        f"--feature_configs[0].num_buckets={1 + max(*histories, *lists)}",
        f"--feature_configs[1].num_buckets={max(num_items, 1 + max(map(max, lists.values())))}",
        f"--data_config.candidate_lists.size={len(next(iter(lists.values())))}",
        # The test lists are scored once, at the end.
        *([] if validates else ["--train_config.save_checkpoints_steps=0"]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data_dir", type=Path, metavar="DATA_DIR")
    parser.add_argument("--output", type=Path, help="a new folder in which to keep the data and the model")
    parser.add_argument(
        "--validate", action="store_true", help="score one held-out training item per user, not the test set"
    )
    args, flags = parser.parse_known_args()
    for name in ("train.txt", "test.negative"):
        if not (args.data_dir / name).is_file():
            parser.error(f"{args.data_dir} has no {name}")
    if args.output and args.output.exists():
        parser.error(f"{args.output} exists. Choose a new folder")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.output or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        fitted = prepare(args.data_dir, folder, args.validate)
        config = Path(__file__).with_name("ncf.config")
        sys.exit(main(["train", str(config), f"--model_dir={folder / 'model'}", *fitted, *flags]))

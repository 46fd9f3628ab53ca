#!/usr/bin/env python3
"""Measures prebatched reading and dense packing on generated data. Of several turns, the best counts."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf

import easyinput
from easyinput.columns import Block, Column, splits_of
from easyinput.layouts.blocks import HISTORY, ROW_ID, BlockShape

BATCH = 4096
PREBATCH = 1024
RECORDS = 512
STEPS = {"user": 1, "item": 1, "category": 1, "label": 1}
STEPS |= {f"{kind}_{what}": 100 for kind in ("seen", "unseen") for what in ("items", "categories")}
IDS = {"user": 100_000, "label": 2, "category": 1000, "seen_categories": 1000, "unseen_categories": 1000}
DENSE_ROWS = 512
SEQ_LEN = 16
HISTORIES = 128
PACKING = f"""data_config {{
  input_fields {{ input_name: "user" input_type: INT64 }}
  input_fields {{ input_name: "seen" input_type: INT64 }}
  batch_size: {DENSE_ROWS} num_epochs: 1
  dense_packing {{
    row_id_field: "user" history_field: "seen" seq_len: {SEQ_LEN} num_rows_per_batch: {HISTORIES}
  }}
}}"""
# VmHWM, since ru_maxrss would start from this process's own peak.
PEAK_MEMORY = """import pathlib, sys, easyinput
overrides = {"train_input_path": sys.argv[2], "data_config.dense_packing.order": sys.argv[3]}
for _ in easyinput.Pipeline.from_file(sys.argv[1], overrides).dataset("train"): pass
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])"""


def compare(title, count, turns, rival, ours):
    """Each side is a function that gives a stream, and is timed until its last element."""
    best = np.full((2, 2), np.inf)
    for _ in range(turns):
        for side, stream in enumerate((rival, ours)):
            start = np.array([time.perf_counter(), time.process_time()])
            for _ in stream():
                stop = time.perf_counter(), time.process_time()
            best[side] = np.minimum(best[side], stop - start)
    (rival_rate, our_rate) = count / best[:, 0]
    (by_clock, by_cpu) = best[0] / best[1]
    rates = f"{our_rate:,.0f}/s against {rival_rate:,.0f}/s"
    print(f"  {title:<34}{rates}: {by_clock:.2f} times by the clock, {by_cpu:.2f} by CPU time", flush=True)


def write_prebatched(folder):
    random = np.random.default_rng(0)
    records = []
    for _ in range(8):
        lists = {
            name: random.integers(IDS.get(name, 500_000), size=PREBATCH * n) for name, n in STEPS.items()
        }
        features = {name: {"int64_list": {"value": values.tolist()}} for name, values in lists.items()}
        records.append(tf.train.Example(features={"feature": features}).SerializeToString())
    paths = [str(folder / f"part_{index}.tfrecord") for index in range(RECORDS // 64)]
    for path in paths:
        with tf.io.TFRecordWriter(path) as writer:
            for record in records * 8:
                writer.write(record)
    return paths


def parsed_by_hand(paths):
    shapes = {name: tf.io.FixedLenFeature([PREBATCH * steps], tf.int64) for name, steps in STEPS.items()}

    def parse(records):
        parsed = tf.io.parse_example(records, shapes)
        rows = {name: tf.reshape(parsed[name], [-1, n] if n > 1 else [-1]) for name, n in STEPS.items()}
        return rows, {"label": rows.pop("label")}

    records = tf.data.TFRecordDataset(paths, buffer_size=8 << 20).batch(BATCH // PREBATCH)
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def prebatched(folder, turns):
    print(f"Prebatched rows of {sum(STEPS.values())} integers, against batch and parse_example")
    paths = write_prebatched(folder)
    config = folder / "prebatched.config"
    fields = [
        f'input_fields {{ input_name: "{k}" input_type: INT64 input_dim: {n} }}' for k, n in STEPS.items()
    ]
    features = [
        f'feature_configs {{ input_names: "{k}" feature_type: PassThroughFeature }}'
        for k in STEPS
        if k != "label"
    ]
    config.write_text(
        f'train_input_path: "{",".join(paths)}" {" ".join(features)} data_config {{ {" ".join(fields)}'
        f' input_type: PrebatchedTFRecordInput label_fields: "label" batch_size: {BATCH} num_epochs: 1 }}'
    )
    by_hand = parsed_by_hand(paths)
    for title, shuffle in {"in file order": False, "shuffled, which the rival is not": True}.items():
        ours = easyinput.Pipeline.from_file(config, {"data_config.shuffle": shuffle}).dataset("train")
        if not shuffle:
            tf.nest.map_structure(np.testing.assert_array_equal, next(iter(ours)), next(iter(by_hand)))
        compare(title, RECORDS * PREBATCH, turns, by_hand.__iter__, ours.__iter__)


def random_histories(count):
    """Lengths like those of MovieLens 1M: from 20 up, with a median near 100 and a long tail."""
    random = np.random.default_rng(0)
    splits = splits_of(np.minimum(20 + random.lognormal(4.3, 1.15, count).astype(np.int64), 2300))
    items = random.integers(3706, size=splits[-1])
    return Block(count, {ROW_ID: Column(np.arange(count)), HISTORY: Column(items, (splits,))})


def as_lists(histories):
    column = histories.columns[HISTORY]
    return [
        (row, items.tolist()) for row, items in enumerate(np.split(column.values, column.splits[0][1:-1]))
    ]


def write_histories(path, histories):
    path.write_text("".join(f"{row},{'|'.join(map(str, items))}\n" for row, items in histories))
    return path


def packed_by_hand(histories):
    def closed():
        spare_rows = DENSE_ROWS - len(owners)
        spare_ids = HISTORIES - len(ids)
        return {
            "batched_history": np.array(cells + [-1] * (spare_rows * SEQ_LEN), np.int64),
            "batch_ids": np.array(owners + [len(ids) - 1] * spare_rows, np.int64),
            "row_ids": np.array(ids + [-1] * spare_ids, np.int64),
            "item_lengths": np.array(lengths + [0] * spare_ids, np.int64),
        }

    cells = []
    owners = []
    ids = []
    lengths = []
    for row, items in histories:
        dense_rows = -(-len(items) // SEQ_LEN)
        if len(owners) + dense_rows > DENSE_ROWS or len(ids) == HISTORIES:
            yield closed()
            cells = []
            owners = []
            ids = []
            lengths = []
        cells += items
        cells += [-1] * (-len(items) % SEQ_LEN)
        owners += [len(ids)] * dense_rows
        ids.append(row)
        lengths.append(len(items))
    yield closed()


def read_by_hand(path):
    with path.open() as lines:
        for line in lines:
            row, items = line.split(",")
            yield int(row), list(map(int, items.split("|")))


def packing(folder, turns):
    print("Histories packed, against a plain Python loop")
    histories = random_histories(100_000)
    shape = BlockShape(DENSE_ROWS, SEQ_LEN, HISTORIES)
    lists = as_lists(histories)
    config = folder / "packing.config"
    config.write_text(PACKING)

    def packed():
        plan = shape.assign(histories)
        return shape.fill(histories, plan.order, plan.bounds)

    first = {key: blocks[0] for key, blocks in next(packed()).items()}
    np.testing.assert_equal(first, next(packed_by_hand(lists)))
    compare("packing alone, from memory", len(lists), turns, lambda: packed_by_hand(lists), packed)
    path = write_histories(folder / "histories.csv", lists)
    pipe = easyinput.Pipeline.from_file(config, {"eval_input_path": str(path)})
    compare(
        "from a CSV file to NumPy blocks",
        len(lists),
        turns,
        lambda: packed_by_hand(read_by_hand(path)),
        lambda: pipe.batches("eval"),
    )


def memory(folder, _):
    print("Peak memory of a process that shuffles and packs one file")
    config = folder / "packing.config"
    small = folder / "small.csv"
    large = folder / "large.csv"
    config.write_text(PACKING)
    content = write_histories(small, as_lists(random_histories(100_000))).read_bytes()
    with large.open("wb") as file:
        file.writelines([content] * 10)
    for order in ("SEQUENTIAL", "BEST_FIT"):
        commands = ([sys.executable, "-c", PEAK_MEMORY, config, path, order] for path in (small, large))
        few, many = (
            int(subprocess.run(each, check=True, capture_output=True).stdout) / 1024 for each in commands
        )
        print(f"  {order:<34}{few:.0f} MB for 100,000 histories, {many:.0f} MB for 1,000,000", flush=True)


def main():
    parts = {part.__name__: part for part in (prebatched, packing, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    for name in [args.only] if args.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args.turns)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Measures the samplers on generated data. Rivals take turns, and each is judged by its best turn."""

import argparse
import itertools
import os
import tempfile
import time
import tracemalloc
from collections import defaultdict
from pathlib import Path
from unittest import mock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import pyarrow
import pyarrow.csv

import easyinput
from easyinput import buffers

BATCH = 4096
NEGATIVES = 4
SHARED_NEGATIVES = 1024
USERS = 6040
MOVIES = 3706
PAIRS = 1_000_000
ITEMS = 1_000_000
CLICKS = 1_000_000
EPOCHS = 3


def write_columns(path, columns, separator=",", header=""):
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    with path.open("wb") as file:
        file.write(header.encode())
        pyarrow.csv.write_csv(pyarrow.table(columns), file, options)


def pipeline(data, fields, features, options):
    declared = " ".join(
        f'input_fields {{ input_name: "{n}" input_type: {kind} }}' for n, kind in fields.items()
    )
    listed = " ".join(f'feature_configs {{ input_names: "{n}" {rest} }}' for n, rest in features.items())
    config = data.with_suffix(".config")
    config.write_text(
        f'train_input_path: "{data}" {listed} data_config {{ {declared} label_fields: "label"'
        f" batch_size: {BATCH} num_epochs: {EPOCHS} {options} }}"
    )
    return easyinput.Pipeline.from_file(config)


def race(rivals, turns):
    """For each maker of batches, its most rows per second and its fewest CPU seconds per row."""
    speeds = dict.fromkeys(rivals, 0.0)
    costs = dict.fromkeys(rivals, np.inf)
    for _, (name, make) in itertools.product(range(turns), rivals.items()):
        batches = make()
        start = time.perf_counter()
        cpu_start = time.process_time()
        rows = 0
        for _, labels in batches:
            rows += len(labels["label"])
            stop = time.perf_counter()
            cpu_stop = time.process_time()
        speeds[name] = max(speeds[name], rows / (stop - start))
        costs[name] = min(costs[name], (cpu_stop - cpu_start) / rows)
    for name in rivals:
        print(f"  {name:<44}{speeds[name] / 1e6:6.1f}M rows/s {costs[name] * 1e9:6.0f} ns of CPU per row")
    return speeds, costs


def numpy_loader(users, items):
    """The usual hand-written loader. It starts from arrays in memory, and reads no file."""
    rng = np.random.default_rng(0)
    for _ in range(EPOCHS):
        all_users = np.tile(users, 1 + NEGATIVES)
        all_items = np.concatenate([items, rng.integers(MOVIES, size=NEGATIVES * len(items))])
        labels = np.zeros(len(all_users), np.int32)
        labels[: len(users)] = 1
        order = rng.permutation(len(labels))
        all_users = all_users[order]
        all_items = all_items[order]
        labels = labels[order]
        for start in range(0, len(labels), BATCH):
            rows = slice(start, start + BATCH)
            yield {"user": all_users[rows], "item": all_items[rows]}, {"label": labels[rows]}


def pointwise(folder, turns):
    rng = np.random.default_rng(0)
    data = folder / "pairs.csv"
    users = np.sort(rng.integers(USERS, size=PAIRS))
    items = rng.integers(MOVIES, size=PAIRS)
    write_columns(data, {"label": np.ones(PAIRS, int), "user": users, "item": items})
    fields = {"label": "INT32", "user": "INT64", "item": "INT64"}
    features = {"user": f"num_buckets: {USERS}", "item": f"num_buckets: {MOVIES}"}
    sampler = (
        'pointwise_sampler { user_id_field: "user" item_id_field: "item"'
        f" num_items: {MOVIES} num_sample: {NEGATIVES} %s }}"
    )
    print(f"Pointwise: {PAIRS:,} pairs, {NEGATIVES} negatives, batches of {BATCH:,}, {EPOCHS} epochs")
    plain = pipeline(data, fields, features, sampler % "exclude_positives: false")
    speeds, _ = race(
        {
            "NumPy loader": lambda: numpy_loader(users, items),
            "batches()": plain.batches,
            "batches(), cache": pipeline(
                data, fields, features, "cache: true " + sampler % "exclude_positives: false"
            ).batches,
            "batches(), exclude_positives": pipeline(data, fields, features, sampler % "").batches,
            "dataset()": plain.dataset,
        },
        turns,
    )
    print(f"  batches() runs at {speeds['batches()'] / speeds['NumPy loader']:.2f} times the NumPy loader")


def shared(folder, turns):
    """An advertising log of 5 item fields, 8 user fields and a history. Item ids are scattered texts."""
    rng = np.random.default_rng(0)
    data = folder / "clicks.csv"
    table = folder / "items.tsv"
    sizes = {"category": 10_000, "campaign": 400_000, "customer": 250_000, "brand": 100_000}
    items = {"item": rng.choice(100 * ITEMS, ITEMS, replace=False)}
    items |= {name: rng.integers(size, size=ITEMS) for name, size in sizes.items()}
    weights = rng.permutation(1 / np.arange(1, ITEMS + 1) ** 0.75)
    joined = [":".join(map(str, row)) for row in np.stack(list(items.values()), 1).tolist()]
    columns = {
        "id": items["item"],
        "weight": np.ceil(weights / weights.min()).astype(int),
        "attributes": joined,
    }
    write_columns(table, columns, "\t", "id:int64\tweight:float\tattributes:string\n")
    clicked = rng.choice(ITEMS, CLICKS, p=weights / weights.sum())
    log = {name: values[clicked] for name, values in items.items()}
    log |= {f"user_{index}": rng.integers(10 ** max(6 - index, 1), size=CLICKS) for index in range(8)}
    features = dict.fromkeys(log, "hash_bucket_size: 1000000")
    histories = np.array(["|".join(map(str, rng.integers(100_000, size=length))) for length in range(1, 21)])
    log["history"] = rng.choice(histories, CLICKS)
    features["history"] = "feature_type: TagFeature hash_bucket_size: 100000"
    write_columns(data, {"label": np.ones(CLICKS, int), **log})
    fields = {"label": "INT32", **dict.fromkeys(log, "STRING")}
    attributes = " ".join(f'attr_fields: "{name}"' for name in items)
    options = f'input_path: "{table}" num_sample: {SHARED_NEGATIVES} item_id_field: "item" {attributes}'
    sampler = f"negative_sampler {{ {options} }}"
    plain = pipeline(data, fields, features, "")
    sampled = pipeline(data, fields, features, sampler)

    print(f"Shared: {SHARED_NEGATIVES:,} negatives for each batch of {BATCH:,}, from {ITEMS:,} items")
    speeds, costs = race({"without": plain.dataset, "with": sampled.dataset}, turns)
    print(
        f"  sampling takes {1 - speeds['with'] / speeds['without']:.0%} of the time"
        f" and {1 - costs['without'] / costs['with']:.0%} of the CPU time"
    )
    start = time.perf_counter()
    sampled.batches()
    seconds = time.perf_counter() - start
    size = table.stat().st_size
    tracemalloc.start()
    # tracemalloc sees neither mapped pages nor buffers that were idle when it started.
    with mock.patch.multiple(buffers, _LEAST_MAPPED_BYTES=1 << 62, _idle=defaultdict(list)):
        loaded = sampled.batches()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    loaded.close()
    print(
        f"  the table of {size / 1e6:.0f} MB loads in {seconds:.1f} s. It holds {held / size:.2f} times"
        f" its size in memory, and {peak / size:.2f} times at the peak of loading"
    )


if __name__ == "__main__":
    parts = {"pointwise": pointwise, "shared": shared}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in [parts[args.only]] if args.only else parts.values():
            part(Path(scratch), args.turns)

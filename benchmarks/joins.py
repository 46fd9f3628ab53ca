#!/usr/bin/env python3
"""Reading with a join to a table of items, against reading the same rows joined beforehand.

    python benchmarks/joins.py [--only reading|export]

Each row draws its item evenly from the whole table, so that no cache helps. The rivals take turns at shuffled
epochs, and the figures are medians. The export is loaded by a process that cannot import easyinput.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import easyinput

OF_ITEMS = {
    "category": "STRING", "brand": "STRING", "seller": "INT64", "price": "FLOAT", "rating": "FLOAT",
    "reviews": "INT64", "tags": "STRING",
}  # fmt: skip
FEATURES = """
feature_configs { input_names: "user" hash_bucket_size: 1000000 }
feature_configs { input_names: "item" hash_bucket_size: 1000000 }
feature_configs { input_names: "hour" num_buckets: 24 }
feature_configs { input_names: "category" hash_bucket_size: 10000 }
feature_configs { input_names: "brand" hash_bucket_size: 100000 }
feature_configs { input_names: "seller" hash_bucket_size: 1000000 }
feature_configs { input_names: "price" feature_type: RawFeature normalizer_fn: "tf.math.log1p" }
feature_configs { input_names: "rating" feature_type: RawFeature min_val: 1 max_val: 5 }
feature_configs { input_names: "reviews" feature_type: RawFeature boundaries: [1, 3, 10, 30, 100, 300] }
feature_configs { input_names: "tags" feature_type: TagFeature hash_bucket_size: 100000 }
"""
FORMATS = {"csv": "with_header: true", "parquet": "input_type: ParquetInput"}
LOAD_AND_ANSWER = """
import os, sys, time
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
sys.modules["easyinput"] = None
import tensorflow as tf
started = time.perf_counter()
model = tf.saved_model.load("export")
loaded = time.perf_counter()
one = tf.constant([1], tf.int64)
answer = model.signatures["serving_default"](user=one, item=tf.constant([sys.argv[1]]), hour=one)
assert answer["price"] > 0
print(f"{loaded - started:.2f} s to load, {time.perf_counter() - loaded:.2f} s for the first answer")
"""


def words(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def make_items(count: int, key_type: str) -> pa.Table:
    random = np.random.default_rng(0)
    ids = random.choice(10**10, count, replace=False)
    offsets = np.append(0, np.cumsum(random.integers(1, 8, count))).astype(np.int32)
    return pa.table(
        {
            "item": words("B", ids) if key_type == "STRING" else ids,
            "category": words("category_", random.zipf(1.3, count) % 2_000),
            "brand": words("brand_", random.zipf(1.2, count) % 50_000),
            "seller": random.integers(0, 200_000, count),
            "price": (random.lognormal(3, 1, count) + 1).round(2).astype(np.float32),
            "rating": random.uniform(1, 5, count).round(1).astype(np.float32),
            "reviews": random.zipf(1.5, count) % 10_000,
            "tags": pa.ListArray.from_arrays(offsets, words("tag_", random.zipf(1.2, offsets[-1]) % 20_000)),
        }
    )


def write(table: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    if "tags" in table.column_names:
        table = table.drop_columns("tags").append_column("tags", pc.binary_join(table["tags"], "|"))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def declared(fields: dict[str, str]) -> str:
    return "\n".join(
        f'input_fields {{ input_name: "{name}" input_type: {kind} }}' for name, kind in fields.items()
    )


def rivals(
    folder: Path, items: pa.Table, rows: int, kind: str
) -> tuple[easyinput.Pipeline, easyinput.Pipeline]:
    """The rows joined beforehand, and the rows with a join."""
    random = np.random.default_rng(1)
    wide = items.take(random.integers(0, len(items), rows))
    for name, values in (("hour", 24), ("user", 10**6), ("clicked", 2)):
        wide = wide.add_column(0, name, pa.array(random.integers(0, values, rows)))
    write(items, folder / f"items.{kind}")
    write(wide, folder / f"wide.{kind}")
    write(wide.drop_columns(list(OF_ITEMS)), folder / f"narrow.{kind}")
    key = {"item": "STRING" if items["item"].type == pa.string() else "INT64"}
    own = declared({"clicked": "INT64", "user": "INT64", "hour": "INT64", **key})
    join = (
        f'joins {{ path: "items.{kind}" key: "item" table {{ {FORMATS[kind]} {declared(key | OF_ITEMS)} }} }}'
    )

    def pipeline(name: str, more: str) -> easyinput.Pipeline:
        options = f'{FORMATS[kind]} label_fields: "clicked" batch_size: 4096 num_epochs: 1 {own} {more}'
        path = folder / f"{name}.config"
        path.write_text(f'train_input_path: "{name}.{kind}" data_config {{ {options} }} {FEATURES}')
        return easyinput.Pipeline.from_file(path)

    return pipeline("wide", declared(OF_ITEMS)), pipeline("narrow", join)


def epoch(pipe: easyinput.Pipeline) -> tuple[float, float]:
    """Wall seconds and CPU seconds."""
    wall = time.perf_counter()
    cpu = time.process_time()
    for _ in pipe.batches("train"):
        pass
    return time.perf_counter() - wall, time.process_time() - cpu


def reading(args: argparse.Namespace) -> None:
    print("| files | key | joined beforehand | with the join | time | CPU time | loading the table |")
    print("| --- " * 7 + "|")
    for key_type in ("INT64", "STRING"):
        items = make_items(args.items, key_type)
        for kind in FORMATS:
            with tempfile.TemporaryDirectory() as folder:
                pipes = rivals(Path(folder), items, args.rows, kind)
                for pipe in pipes:
                    epoch(pipe)
                turns = np.array([[epoch(pipe) for pipe in pipes] for _ in range(args.turns)])
                first, _ = epoch(easyinput.Pipeline(pipes[1].config))
            before, joined = np.median(turns[:, :, 0], axis=0)
            wall, cpu = np.median(turns[:, 1] / turns[:, 0], axis=0)
            speeds = " | ".join(f"{args.rows / seconds / 1e6:.1f}M rows/s" for seconds in (before, joined))
            print(
                f"| {kind} | {key_type} | {speeds} | {wall:.2f} | {cpu:.2f} | {first - joined:.1f} s |",
                flush=True,
            )


def export(args: argparse.Namespace) -> None:
    items = make_items(args.items, "STRING")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rivals(folder, items, 1000, "parquet")[1].export(folder / "export")
        size = sum(path.stat().st_size for path in (folder / "export").rglob("*"))
        print(f"An export with {args.items:,} items has {size / 1e6:.0f} MB:", flush=True)
        for _ in range(3):
            subprocess.run(
                [sys.executable, "-c", LOAD_AND_ANSWER, items["item"][0].as_py()], cwd=folder, check=True
            )


def main() -> None:
    parts = {"reading": reading, "export": export}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    for name, measure in parts.items():
        if args.only in (None, name):
            measure(args)


if __name__ == "__main__":
    main()

"""Runs `prepare` and `predict` with and without Spark, checks that the rows are equal, and gives the times.

    python benchmarks/on_spark.py [--events 3000000] [--passes 1] [--master URL]

Each row gets its user's last 50 items, and one user has a tenth of the events. `predict` scores the log with
a dot product of two embeddings. Passes alternate, each in a new process, so Spark's start is counted.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq
import tensorflow as tf
from prepare import CONFIG, LAST, write_log

import easyinput

BUCKETS = 100_000
FEATURES = "".join(
    f'feature_configs {{ input_names: "{name}" hash_bucket_size: {BUCKETS} }}\n' for name in ("user", "item")
)


def export(config: Path, folder: Path) -> None:
    table = tf.Variable(tf.random.stateless_normal([BUCKETS, 16], seed=[0, 0]))

    def model(features: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return {
            "score": tf.reduce_sum(tf.gather(table, features["user"]) * tf.gather(table, features["item"]), 1)
        }

    easyinput.Pipeline.from_file(config).export(folder, model)


def compare(words: list[object], rows_at: str, folder: Path, args: argparse.Namespace) -> None:
    """`rows_at` is the path of the rows below the output."""
    on_spark = ["--engine=spark", *([f"--master={args.master}"] if args.master else [])]
    seconds: dict[str, list[float]] = {"alone.parquet": [], "spark": []}
    for _ in range(args.passes):
        for name, flags in zip(seconds, ([], on_spark), strict=True):
            command = [sys.executable, "-m", "easyinput", *words, *flags, f"--output_path={folder / name}"]
            start = time.perf_counter()
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - start)
        alone, spark = (pq.read_table(folder / name / rows_at) for name in seconds)
        if alone != spark or len(spark) != args.events:
            sys.exit(f"{words[0]} has given other rows on Spark.")
        shutil.rmtree(folder)
    own, sparks = map(statistics.median, seconds.values())
    print(f"{words[0]}: {own:.0f} s, and {sparks:.0f} s on Spark; ratio {sparks / own:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--master", help="by default Spark runs embedded")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        log, config, model, outputs = (Path(name, each) for each in ("log.parquet", "config", "model", "out"))
        write_log(log, args.events, busiest=0.1, text_ids=False)
        text = CONFIG.format(path=log, ids="INT64", last=LAST)
        config.write_text(text)
        compare(["prepare", config], "prepared_train", outputs, args)
        config.write_text(text.partition("event_log")[0] + FEATURES)
        export(config, model)
        words = ["predict", f"--saved_model_dir={model}", f"--input_path={log}", "--reserved_cols=user,item"]
        compare(words, "", outputs, args)


if __name__ == "__main__":
    main()

"""Shows that memory does not grow with the files, and that input past each limit is refused quickly.

    python benchmarks/limits.py [--part memory|refusals] [--rows 400000]

Each measurement is a process of its own. Linux only. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import gzip
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
import workloads

import easyinput

MB = 1 << 20
GROWTH_CAP = 2048 * MB
MOST_SECONDS = 10
MOST_RATIO = 1.2
DISTINCT_ROWS = 20_000
SMALL_CONFIG = """train_input_path: "{path}"
data_config {{
  input_type: {kind} num_epochs: 1 input_fields {{ input_name: "x" input_type: FLOAT }} {options}
}}
feature_configs {{ input_names: "x" feature_type: ExprFeature expression: "{expression}" }}
"""


def in_own_process(function: Callable, *args: object) -> tuple:
    # Forked, so that TensorFlow is imported once. This process never starts its runtime.
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *args).result()


def memory(name: str) -> int:
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def read_whole(config: Path, overrides: dict | None = None) -> tuple[int, int]:
    """The number of batches in a shuffled epoch, and the process's peak memory."""
    batches = sum(1 for _ in easyinput.Pipeline.from_file(config, overrides).batches("train"))
    return batches, memory("VmHWM")


def write_clicks(path: Path, form: str, table: dict[str, list], copies: int) -> None:
    if form == "parquet":
        import pyarrow.parquet

        rows = pyarrow.table(table)
        with pyarrow.parquet.ParquetWriter(path, rows.schema) as writer:
            for _ in range(copies):
                writer.write_table(rows)
        return
    records = workloads._records(table, form.removesuffix(".gz"))
    if form == "tfrecord":
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record in records:
                writer.write(record)
        records = [path.read_bytes()]
    content = gzip.compress(b"".join(records), 1) if form == "csv.gz" else b"".join(records)
    with path.open("wb") as file:
        file.writelines([content] * copies)


def measure_memory(folder: Path, rows: int) -> Iterator[bool]:
    print(f"Peak memory of a shuffled epoch over one file of {rows:,} click rows, and of ten times as many")
    table = workloads.clicks(np.random.default_rng(0), DISTINCT_ROWS)
    data = folder / "clicks"
    for form in ("csv", "csv.gz", "tfrecord", "parquet"):
        config = folder / "clicks.config"
        peaks = []
        config.write_text(workloads._config(str(data), f"clicks.{form.removesuffix('.gz')}"))
        # The first, tiny run fills the kernels' cache, since compiling takes more memory than reading.
        for copies in (1, rows // DISTINCT_ROWS, 10 * rows // DISTINCT_ROWS):
            in_own_process(write_clicks, data, form, table, copies)
            batches, peak = in_own_process(read_whole, config)
            if batches != -(-copies * DISTINCT_ROWS // workloads.BATCH):
                sys.exit(f"{form}: the epoch has {batches} batches, which is not all the rows")
            peaks.append(peak / MB)
        _, usual, large = peaks
        print(f"  {form:<10}{usual:6.0f} MB{large:6.0f} MB  {large / usual:.2f} times", flush=True)
        yield large <= MOST_RATIO * usual


def refuse(config: Path, harmless: Path) -> tuple[str, float, int]:
    """The message, the seconds that it took, and how far memory rose above that of a harmless job."""
    read_whole(harmless)
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + GROWTH_CAP,) * 2)
    before = memory("VmHWM")
    start = time.perf_counter()
    message = "accepted"
    try:
        read_whole(config)
    except (easyinput.ConfigError, easyinput.DataError) as error:
        message = str(error)
    return message, time.perf_counter() - start, memory("VmHWM") - before


def header_of_long_record(path: Path) -> bytes:
    """The start of a record of 200 MB. Its length has a valid checksum, so only the limit can refuse it."""
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(bytes(200 * MB))
    with path.open("rb") as file:
        return file.read(1000)


def measure_refusals(folder: Path) -> Iterator[bool]:
    print("Input past a limit, with the address space capped at 2 GB above that of a small job")

    def job(name: str, data: bytes = b"1\n", top: str = "", **parts: str) -> Path:
        (path := folder / name).write_bytes(data)
        parts = {"kind": "CSVInput", "options": "", "expression": "x + 1", **parts}
        (config := folder / f"{name}.config").write_text(SMALL_CONFIG.format(path=path, **parts) + top)
        return config

    line = gzip.compress(b"7" * (20 * MB))
    record = in_own_process(header_of_long_record, folder / "record")
    expansion = 'auto_expand_input_fields: true input_fields { input_name: "f[1-1000000000]" }'
    cases = [
        ("a 200 MB line", "max_row_bytes", job("line", b"1\n" + b"7" * (200 * MB))),
        ("the same after 4 MB of rows", "max_row_bytes", job("late", b"1\n" * (2 * MB) + b"7" * (200 * MB))),
        ("a 4 GB line in 4 MB of gzip", "max_row_bytes", job("bomb", line * 200)),
        ("a TFRecord length of 200 MB", "max_row_bytes", job("record", record, kind="TFRecordInput")),
        ("a config of 100 MB", "max_config_bytes", job("size", top="#" * (100 * MB))),
        ("a config 1,000,000 deep", "max_config_depth", job("depth", top="model_config {" + "a {" * 10**6)),
        ("f[1-1000000000]", "max_expanded_fields", job("fields", options=expansion)),
        ("1,000,000 open brackets", "max_expression_depth", job("brackets", expression="(" * 10**6 + "x")),
    ]
    harmless = job("harmless")
    for name, option, config in cases:
        message, seconds, growth = in_own_process(refuse, config, harmless)
        verdict = option if option in message else f"NOT BY NAME: {message[:200]}"
        print(f"  {name:<30}{seconds:6.2f} s{growth / MB:6.0f} MB  {verdict}", flush=True)
        yield option in message and seconds < MOST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=("memory", "refusals"))
    parser.add_argument("--rows", type=int, default=400_000, help=f"a multiple of {DISTINCT_ROWS:,}")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        parts = {"memory": measure_memory(Path(name), args.rows), "refusals": measure_refusals(Path(name))}
        met = [each for part, results in parts.items() if args.part in (None, part) for each in results]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

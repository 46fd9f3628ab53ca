"""Shows what it costs workers to find their rows: the time to plan, and the bytes that each one reads.

    python benchmarks/planning.py [--part time|bytes] [--files 10000] [--workers 1000] [--megabytes 64]

Linux only. The exit status is 1 if planning for all workers takes a minute or more.
"""

from __future__ import annotations

import argparse
import gzip
import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import pyarrow
import pyarrow.parquet
import tensorflow as tf

import easyinput
from easyinput.formats.csv.splitter import CsvSplitter
from easyinput.reading.order import ORDER

MB = 1 << 20
MOST_SECONDS = 60
FILE_MEGABYTES = 100
SHARING_WORKERS = 4
DISTINCT_ROWS = 4096
BLOCK = 512
CONFIG = 'train_input_path: "{path}" data_config {{ num_epochs: 1 batch_size: {block} {options} }} {features}'
FIELDS = """label_fields: "y" input_fields { input_name: "y" input_type: INT64 }
input_fields { input_name: "note" input_type: STRING }"""
FEATURES = 'feature_configs { input_names: "note" hash_bucket_size: 1000 }'
PACKED = "input_type: PackedTFRecordInput dense_packing { seq_len: 16 num_rows_per_batch: 1 }"

Writer = Callable[[Path, int], object]
"""Writes a file of about that many bytes."""


def notes(count: int = DISTINCT_ROWS) -> list[str]:
    random = np.random.default_rng(0)
    return [random.bytes(length).hex() for length in random.integers(40, 120, count)]


def repeated(content: bytes, size: int) -> bytes:
    return content * round(size / len(content))


def lines(pattern: str, pack: Callable[[bytes], bytes] = bytes) -> Writer:
    text = "".join(map(pattern.format, notes())).encode()
    return lambda path, size: path.write_bytes(repeated(pack(text), size))


def records(examples: list[dict[str, list]]) -> Writer:
    def feature(values: list) -> dict:
        if isinstance(values[0], str):
            return {"bytes_list": {"value": [value.encode() for value in values]}}
        return {"int64_list": {"value": values}}

    def write(path: Path, size: int) -> None:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for example in examples:
                features = {name: feature(values) for name, values in example.items()}
                writer.write(tf.train.Example(features={"feature": features}).SerializeToString())
        path.write_bytes(repeated(path.read_bytes(), size))

    return write


def parquet(groups: int) -> Writer:
    def write(path: Path, size: int) -> None:
        rows = size // 160
        table = pyarrow.table({"y": [1] * rows, "note": notes(rows)})
        pyarrow.parquet.write_table(table, path, row_group_size=-(-rows // groups))

    return write


def formats() -> Iterator[tuple[str, Writer, str]]:
    yield "CSV", lines("1,{}\n"), FIELDS
    yield "CSV, quoted line breaks", lines('1,"a\n{}"\n'), FIELDS
    yield "CSV, multiline: true, no quotes", lines("1,{}\n"), f"multiline: true {FIELDS}"
    yield "RTP", lines("1;{}\n"), f"input_type: RTPInput {FIELDS}"
    single = records([{"y": [1], "note": [note]} for note in notes()])
    yield "TFRecord", single, f"input_type: TFRecordInput {FIELDS}"
    many = records([{"y": [1] * DISTINCT_ROWS, "note": notes()}])
    yield "prebatched", many, f"input_type: PrebatchedTFRecordInput {FIELDS}"
    block = {"batched_history": [2**60] * 16 * BLOCK, "batch_ids": [0] * BLOCK}
    yield "packed", records([block | {"row_ids": [1], "item_lengths": [16 * BLOCK]}]), PACKED
    yield "Parquet, 30 row groups", parquet(30), f"input_type: ParquetInput {FIELDS}"
    yield "Parquet, 1 row group", parquet(1), f"input_type: ParquetInput {FIELDS}"
    yield "CSV, gzip", lines("1,{}\n", gzip.compress), FIELDS


def pipeline(path: Path, options: str) -> easyinput.Pipeline:
    config = path.with_suffix(".config")
    features = "" if options == PACKED else FEATURES
    config.write_text(CONFIG.format(path=path, block=BLOCK, options=options, features=features))
    return easyinput.Pipeline.from_file(config)


def read_so_far() -> np.ndarray:
    """Bytes and calls, as the system counts them, so that no reader goes unseen."""
    counts = Path("/proc/self/io").read_text()
    return np.array([int(re.search(rf"{name}: (\d+)", counts)[1]) for name in ("rchar", "syscr")])


def show_bytes(folder: Path, size: int) -> None:
    print(f"One file, {SHARING_WORKERS} workers, one epoch. The most that any worker reads:")
    print(f"{'format':<32}{'file MB':>9}{'read MB':>9}{'of its part':>13}{'reads':>7}{'for state(), MB':>17}")
    path = folder / "big"
    for name, write, options in formats():
        write(path, size)
        pipe = pipeline(path, options)
        part = path.stat().st_size / SHARING_WORKERS
        costs = []
        # The first batches read modules and compiled kernels too.
        sum(1 for _ in pipe.batches(shard=(1, 2)))
        for index in range(SHARING_WORKERS):
            before = read_so_far()
            batches = pipe.batches(shard=(index, SHARING_WORKERS))
            sum(1 for _ in batches)
            after = read_so_far()
            batches.state()
            costs.append([*(after - before), (read_so_far() - after)[0]])
        read, calls, digested = np.max(costs, axis=0)
        print(
            f"{name:<32}{part * SHARING_WORKERS / MB:>9.1f}{read / MB:>9.1f}{read / part:>12.2f}x"
            f"{calls:>7}{digested / MB:>17.1f}"
        )


def show_time(folder: Path, files: int, workers: int) -> bool:
    # Hard links, so that a terabyte of real rows takes no room.
    lines("1,{}\n")(folder / "rows", FILE_MEGABYTES * MB)
    (folder / "parts").mkdir()
    for index in range(files):
        os.link(folder / "rows", folder / "parts" / f"part-{index:05}.csv")
    next(pipeline(folder / "rows", FIELDS).batches())
    # By default, many links to a file give it once.
    pipe = pipeline(folder / "parts", f"{FIELDS} plain_listing: true")

    started = time.perf_counter()
    batches = pipe.batches(shard=(workers - 1, workers))
    next(batches), batches.state()
    alone = time.perf_counter() - started
    batches.close()

    started = time.perf_counter()
    busy = time.process_time()
    before = read_so_far()
    whole = pipe.reader("train")
    splits = 0
    for index in range(workers):
        splitter = CsvSplitter(whole.schema, whole.plan.rows.fields, predicting=False)
        ranges = whole.files.ranges([whole.files.segment_of((index, workers))], workers)
        splits += sum(len(list(splitter(each))) for each in ORDER.arranged(ranges, shuffles=True))
    seconds = time.perf_counter() - started
    read = (read_so_far() - before)[0]
    busy = time.process_time() - busy
    print(f"{files:,} files of {FILE_MEGABYTES} MB, {workers:,} workers")
    print(f"  one listing, then each worker's plan in turn: {seconds:.1f} s ({busy:.1f} s of CPU)")
    print(f"  {splits:,} splits, found by reading {read / workers / 1024:,.0f} KB a worker")
    print(f"  one worker, from listing to its first batch and state: {alone:.1f} s")
    return seconds < MOST_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--part", choices=["time", "bytes"])
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--workers", type=int, default=1_000)
    parser.add_argument("--megabytes", type=int, default=64, help="of each worker's part, under bytes")
    args = parser.parse_args()
    logging.getLogger("easyinput").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        is_quick = args.part == "bytes" or show_time(Path(folder), args.files, args.workers)
        if args.part != "time":
            show_bytes(Path(folder), SHARING_WORKERS * args.megabytes * MB)
    return 0 if is_quick else 1


if __name__ == "__main__":
    sys.exit(main())

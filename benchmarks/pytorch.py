#!/usr/bin/env python3
"""The speed of a Dataset with `keyed_jagged`, alone and in a DataLoader, as a fraction of `batches()`.

    python benchmarks/pytorch.py [WORKLOAD ...] [--workers 0] [--rounds 7] [--dir DIR]

The three take turns, and the median of the rounds' ratios counts. Each pass reads all the rows.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import workloads
from torch.utils.data import DataLoader

import easyinput as ei

DEFAULT_WORKLOADS = ["clicks.csv", "histories.csv", "sessions.parquet", "wide.parquet", "small_batches.csv"]


def timed(count_rows: Callable[[], int]) -> tuple[int, float]:
    start = time.perf_counter()
    return count_rows(), time.perf_counter() - start


def compare(config: Path, workers: int, rounds: int) -> str:
    pipe = ei.Pipeline.from_file(config)
    dataset = ei.torch.Dataset(pipe)
    loader = DataLoader(ei.torch.Dataset(pipe), None, num_workers=workers, persistent_workers=workers > 0)
    ways = {
        "batches()": lambda: sum(len(labels["label"]) for _, labels in pipe.batches("train")),
        "Dataset": lambda: sum(ei.torch.keyed_jagged(features).stride() for features, _ in dataset),
        "DataLoader": lambda: sum(ei.torch.keyed_jagged(features).stride() for features, _ in loader),
    }
    # The first round loads the kernels and starts the workers.
    _, *results = [{name: timed(way) for name, way in ways.items()} for _ in range(1 + rounds)]
    [rows] = {rows for result in results for rows, _ in result.values()}
    rate = statistics.median(rows / result["batches()"][1] for result in results)
    ratios = [
        f"{name} {statistics.median(result['batches()'][1] / result[name][1] for result in results):.2f}"
        for name in list(ways)[1:]
    ]
    return f"batches() {rate:,.0f} rows/s, {', '.join(ratios)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=DEFAULT_WORKLOADS)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "easyinput-bench")
    args = parser.parse_args()
    for name in args.workloads:
        print(
            f"{name}: {compare(workloads.prepare(args.dir, name)[0], args.workers, args.rounds)}", flush=True
        )

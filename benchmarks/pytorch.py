#!/usr/bin/env python3
"""The speed of a DataLoader with `keyed_jagged`, as a fraction of `Pipeline.batches`.

    python benchmarks/pytorch.py [WORKLOAD ...] [--workers 0] [--rounds 7] [--dir DIR]

The two take turns, and the median of the rounds' ratios counts. Each pass reads all the rows.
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


def timed(count_rows: Callable[[], int]) -> tuple[int, float, float]:
    """The rows, the seconds, and the CPU seconds of this process."""
    wall = time.perf_counter()
    cpu = time.process_time()
    rows = count_rows()
    return rows, time.perf_counter() - wall, time.process_time() - cpu


def compare(config: Path, workers: int, rounds: int) -> str:
    pipe = ei.Pipeline.from_file(config)
    loader = DataLoader(ei.torch.Dataset(pipe), None, num_workers=workers, persistent_workers=workers > 0)

    def in_numpy() -> int:
        return sum(len(labels["label"]) for _, labels in pipe.batches("train"))

    def in_torch() -> int:
        return sum(ei.torch.keyed_jagged(features).stride() for features, _ in loader)

    # The first round loads the kernels and starts the workers.
    _, *pairs = [(timed(in_numpy), timed(in_torch)) for _ in range(1 + rounds)]
    [rows] = {rows for pair in pairs for rows, _, _ in pair}
    numpy_rate, torch_rate = (statistics.median(rows / pair[side][1] for pair in pairs) for side in (0, 1))
    ratio, cpu_ratio = (statistics.median(a[clock] / b[clock] for a, b in pairs) for clock in (1, 2))
    by_cpu = "" if workers else f" ({cpu_ratio:.2f} by CPU time)"
    return f"batches() {numpy_rate:,.0f} rows/s, PyTorch {torch_rate:,.0f}: {ratio:.2f}{by_cpu}"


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

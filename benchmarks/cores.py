#!/usr/bin/env python3
"""The speed of `batches()` on two cores, as a multiple of that on one. Linux only.

    python benchmarks/cores.py [WORKLOAD ...] [--rounds 4] [--dir DIR]

Two processes with a core each show what the machine allows. All take turns, and the median ratio counts.
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import workloads

import easyinput


def passes_a_second(config: Path) -> float:
    batches = easyinput.Pipeline.from_file(config).batches("train")
    start = time.perf_counter()
    for _ in batches:
        pass
    return 1 / (time.perf_counter() - start)


def process_on(*cores: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, cores))


def total_rate(config: Path, processes: list[ProcessPoolExecutor]) -> float:
    running = [process.submit(passes_a_second, config) for process in processes]
    return sum(each.result() for each in running)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(workloads.INPUT_TYPES))
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir(), "easyinput-bench"))
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    with process_on(cores[0]) as first, process_on(cores[1]) as second, process_on(*cores) as both:
        for name in args.workloads:
            config = workloads.prepare(args.dir, name)[0]
            ways = [first], [first, second], [both]
            # The first round loads the kernels.
            _, *rounds = [[total_rate(config, way) for way in ways] for _ in range(1 + args.rounds)]
            apart, together = (statistics.median(rates[at] / rates[0] for rates in rounds) for at in (1, 2))
            print(f"{name}: one process on two cores {together:.2f}, two processes {apart:.2f}", flush=True)


if __name__ == "__main__":
    main()

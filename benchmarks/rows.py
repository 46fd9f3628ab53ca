#!/usr/bin/env python3
"""What a filter and three derived fields add to an epoch of a workload, by default clicks.parquet.

Rivals take turns, and the median of the turns' ratios counts. Times are per row of the files, kept or not.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import workloads

import easyinput

DERIVED = """
data_config {
  derived_fields { name: "ratio" expression: "div_no_nan(I1, I2)" }
  derived_fields { name: "hour" expression: "hour(I3)" }
  derived_fields { name: "is_busy" expression: "I4 + I5 > 20" }
}
feature_configs { input_names: "ratio" feature_type: RawFeature }
feature_configs { input_names: "hour" feature_type: IdFeature num_buckets: 24 }
feature_configs { input_names: "is_busy" feature_type: IdFeature num_buckets: 2 }
"""
FILTERS = {
    "most": "I6 < 500 and not is_missing(C1)",
    "two thirds": "hash(C2) % 10 < 5",
    "few": "I7 > 100",
}
PLAIN = "no filter, no derived field"


def with_more(config: Path, text: str, condition: str, folder: Path) -> easyinput.Pipeline:
    """The workload's config, with `text` merged into it."""
    path = folder / "rows.config"
    path.write_text(config.read_text() + text)
    return easyinput.Pipeline.from_file(path, {"data_config.filter": condition} if condition else None)


def epoch(pipe: easyinput.Pipeline) -> tuple[float, float, int]:
    """Wall seconds, CPU seconds and rows."""
    start = time.perf_counter(), time.process_time()
    rows = sum(len(labels["label"]) for _, labels in pipe.batches("train"))
    return time.perf_counter() - start[0], time.process_time() - start[1], rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    clicks = [name for name in workloads.INPUT_TYPES if name.startswith("clicks")]
    parser.add_argument("workload", nargs="?", default="clicks.parquet", choices=clicks)
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir(), "easyinput-bench"))
    parser.add_argument("--turns", type=int, default=15)
    args = parser.parse_args()
    config, _ = workloads.prepare(args.dir, args.workload)
    with tempfile.TemporaryDirectory() as folder:
        rivals = {
            PLAIN: with_more(config, "", "", Path(folder)),
            "three derived fields": with_more(config, DERIVED, "", Path(folder)),
        }
        for share, condition in FILTERS.items():
            rivals[f"those, and a filter that keeps {share}"] = with_more(
                config, DERIVED, condition, Path(folder)
            )
    turns: dict[str, list[tuple[float, float, int]]] = {name: [] for name in rivals}
    for _, (name, pipe) in itertools.product(range(args.turns), rivals.items()):
        turns[name].append(epoch(pipe))
    all_rows = turns[PLAIN][0][2]
    print(f"{args.workload:<44}{'kept':>6}{'rows/s':>9}{'time':>7}{'CPU':>7}")
    for name, own in turns.items():
        pairs = list(zip(own, turns[PLAIN], strict=True))
        wall, cpu = (statistics.median(ours[at] / plain[at] for ours, plain in pairs) for at in (0, 1))
        rate = statistics.median(all_rows / turn[0] for turn in own)
        print(f"{name:<44}{own[0][2] / all_rows:6.0%}{rate / 1e6:8.1f}M{wall - 1:+7.0%}{cpu - 1:+7.0%}")


if __name__ == "__main__":
    main()

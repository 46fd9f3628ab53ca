"""Runs `easyinput fit` on generated rows, and compares its memory and its results with the targets.

    python benchmarks/fit.py [--rows 10000000] [--more_ids 0]

Linux only. The exit status is 1 if it takes 1 GB, or a quantile is off by 1% in rank or in value.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

import easyinput

BUCKETS = 100
MOST_BYTES = 10**9
MOST_ERROR = 0.01
TOP = 1000
AMOUNTS = ("heavy_tailed", "bell", "rising")
# A child's ru_maxrss starts at its parent's size, so the command reports its own peak.
MEASURED = """
import re, sys, time
from easyinput.cli import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], time.process_time())
sys.exit(status)
"""


def write_rows(path: Path, rows: int, more_ids: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    columns = {
        "heavy_tailed": random.lognormal(2, 2, rows).round(4),
        "bell": random.normal(100, 15, rows).round(4),
        "rising": np.sort(random.uniform(1, 10**6, rows)).round(2),
        "few": random.integers(50, size=rows),
        "skewed": random.zipf(1.1, rows) % 10**9,
        "unique": random.permutation(rows),
    }
    columns |= {f"id{number}": np.roll(columns["skewed"], number + 1) for number in range(more_ids)}
    pyarrow.csv.write_csv(pyarrow.table(columns), path)
    return columns


def config_text(path: Path, names: list[str]) -> str:
    lines = [f'train_input_path: "{path}"', "data_config { with_header: true"]
    lines += [f'input_fields {{ input_name: "{name}" }}' for name in names] + ["}"]
    for name in names:
        amount = f"feature_type: RawFeature num_buckets: {BUCKETS}" * (name in AMOUNTS)
        lines.append(f'feature_configs {{ input_names: "{name}" {amount} }}')
    return "\n".join(lines)


def quantile_errors(numbers: np.ndarray, boundaries: np.ndarray) -> tuple[float, float]:
    """The worst, as a share of the rows and as a share of the exact quantile."""
    ranks = np.arange(1, BUCKETS) / BUCKETS
    numbers = np.sort(numbers)
    in_rank = np.abs(np.searchsorted(numbers, boundaries) / len(numbers) - ranks)
    return in_rank.max(), np.abs(boundaries / np.quantile(numbers, ranks) - 1).max()


def commonest_found(ids: np.ndarray, vocab_file: str) -> int:
    values, counts = np.unique(ids, return_counts=True)
    words = np.array(Path(vocab_file).read_text().split(), np.int64)
    return int(np.isin(values[np.argsort(-counts)[:TOP]], words).sum())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--more_ids", type=int, default=0, help="further columns that get a vocabulary")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, config, fitted = (Path(folder, name) for name in ("rows.csv", "open.config", "fitted.config"))
        columns = write_rows(data, args.rows, args.more_ids)
        config.write_text(config_text(data, list(columns)))
        command = [sys.executable, "-c", MEASURED, "fit", config, "-o", fitted]
        *report, figures = subprocess.check_output(command, text=True).splitlines()
        kilobytes, seconds = map(float, figures.split())
        size = data.stat().st_size / 10**6
        print(
            *report,
            f"{size:,.0f} MB of CSV: peak {kilobytes * 1024 / 10**6:.0f} MB, {seconds:.0f} CPU s",
            sep="\n",
        )
        met = [kilobytes * 1024 < MOST_BYTES]
        features = {each.input_names[0]: each for each in easyinput.load_config(fitted).feature_configs}
        for name in AMOUNTS:
            errors = quantile_errors(columns[name], np.array(features[name].boundaries))
            print(f"{name:<14}worst quantile off by {errors[0]:.3%} in rank, {errors[1]:.3%} in value")
            met.append(max(errors) < MOST_ERROR)
        found = commonest_found(columns["skewed"], features["skewed"].vocab_file)
        print(f"{'skewed':<14}{found:,} of the {TOP:,} commonest ids are in the vocabulary")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

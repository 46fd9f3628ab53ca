"""Times `easyinput prepare` beside DuckDB's own sort and write of the rows that it gives.

    python benchmarks/prepare.py [--events 20000000] [--passes 3] [--busiest 0 0.1] [--text_ids]

Each row gets its user's last 50 items. DuckDB gets those finished rows as Parquet, already in the order of
time, and 2 GB. Passes alternate, each in a new process. Linux only. The exit status is 1 if prepare takes
2 GB, or more than 1.5 times DuckDB's time.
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

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from fit import MEASURED

LAST = 50
EVENTS_PER_USER = 200
ITEMS = 100_000
MOST_BYTES = 2 * 10**9
MOST_RATIO = 1.5
CONFIG = """
train_input_path: "{path}"
data_config {{
  input_type: ParquetInput
  input_fields {{ input_name: "user" input_type: {ids} }}
  input_fields {{ input_name: "item" input_type: {ids} }}
  input_fields {{ input_name: "clicked" input_type: INT32 }}
  input_fields {{ input_name: "ts" input_type: INT64 }}
  label_fields: "clicked"
}}
event_log {{ time: "ts" histories {{ name: "seen" by: "user" of: "item" last: {last} }} }}
feature_configs {{ input_names: "seen_item" feature_type: SequenceFeature hash_bucket_size: 1000 }}
"""
DUCKDB = """
import sys, duckdb
source, target = sys.argv[1:]
settings = {"memory_limit": "2GB", "temp_directory": target + ".spilled"}
with duckdb.connect(config=settings | {"autoinstall_known_extensions": False}) as database:
    database.execute("SET enable_progress_bar = false")
    database.read_parquet(source).order("ts").write_parquet(target)
"""


def write_log(path: Path, events: int, busiest: float, text_ids: bool) -> pa.Table:
    """A month of events in no order. User 0 has the share `busiest` of them, on top of its own."""
    random = np.random.default_rng(0)
    users = random.integers(events // EVENTS_PER_USER + 1, size=events) * (random.random(events) >= busiest)
    items = (ITEMS * random.random(events) ** 3).astype(np.int64)
    ids = pa.string() if text_ids else pa.int64()
    log = pa.table(
        {
            "user": pa.array(users).cast(ids),
            "item": pa.array(items).cast(ids),
            "clicked": random.integers(2, size=events, dtype=np.int32),
            "ts": 1_700_000_000 + random.integers(30 * 86_400, size=events),
        }
    )
    pq.write_table(log, path)
    return log


def check_a_row(log: pa.Table, folder: Path) -> None:
    files = [pq.ParquetFile(path) for path in sorted(folder.iterdir())]
    [row] = files[-1].read_row_group(files[-1].num_row_groups - 1).slice(0, 1).to_pylist()
    own = log.filter((pc.field("user") == row["user"]) & (pc.field("ts") < row["ts"])).sort_by("ts")
    if sum(file.metadata.num_rows for file in files) != len(log):
        sys.exit("prepare has lost rows.")
    if row["seen_item"] != own["item"].to_pylist()[-LAST:]:
        sys.exit(f"prepare has given a wrong history: {row}")


def timed(*arguments: object) -> tuple[float, str]:
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", *map(str, arguments)], text=True)
    return time.perf_counter() - start, printed


def compare(folder: Path, args: argparse.Namespace, busiest: float) -> bool:
    data, config, prepared = (folder / name for name in ("log.parquet", "log.config", "prepared"))
    log = write_log(data, args.events, busiest, args.text_ids)
    config.write_text(CONFIG.format(path=data, ids="STRING" if args.text_ids else "INT64", last=LAST))
    ours = []
    theirs = []
    peaks = []
    for _ in range(args.passes):
        seconds, printed = timed(MEASURED, "prepare", config, "--output_path", prepared)
        ours.append(seconds)
        peaks.append(int(printed.split()[-2]) * 1024)
        check_a_row(log, prepared / "prepared_train")
        theirs.append(timed(DUCKDB, prepared / "prepared_train/*.parquet", prepared / "sorted.parquet")[0])
        shutil.rmtree(prepared)
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(
        f"{args.events:,} events, {busiest:.0%} of one user: prepare {statistics.median(ours):.1f} s,"
        f" {max(peaks) / 10**6:,.0f} MB, DuckDB {statistics.median(theirs):.1f} s; ratio {ratio:.2f}",
        flush=True,
    )
    return ratio <= MOST_RATIO and max(peaks) < MOST_BYTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--busiest", type=float, nargs="+", default=[0, 0.1], help="one user's share")
    parser.add_argument("--text_ids", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(Path(folder), args, busiest) for busiest in args.busiest]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

"""An event log with ties, missing keys and a compressed file, and all that `prepare` writes for it."""

import random

import pyarrow.parquet as pq

from tests.events.logs import csv_text, write_log_config
from tests.support import write_file

FIELDS = "y:INT32 user:STRING item:INT64 price:FLOAT tags:STRING ts:INT64"
LOG = """
  time: "ts"
  histories { name: "seen" by: "user" of: ["item", "price", "user"] last: 4 where: "y > 0" }
  gaps { name: "since_last" by: "user" }
  counts { name: "views" by: "item" window_seconds: 20 }
  hold_out { by: "user" last: 1 }
"""
FEATURES = ["Id(user) hash_bucket_size: 100", "Tag(tags) hash_bucket_size: 100", "Raw(price)", "Raw(views)"]


def write_log(folder, events):
    """The config's path. It names the log by a relative path."""
    draw = random.Random(0)
    rows = [
        {
            "y": draw.randrange(2),
            "user": draw.choice(["", "é", "É", *map(str, range(events // 10))]),
            "item": draw.choice(["", *range(-3, 9)]),
            "price": draw.choice(["", number / 4]),
            "tags": draw.choice(["", "a", "a|b"]),
            "ts": 1_700_000_000 + draw.randrange(events // 5),
        }
        for number in range(events)
    ]
    cut = events // 3
    write_file(folder / "log/a.csv.gz", {"text": csv_text(rows[:cut], list(rows[0])), "gzip": True})
    write_file(folder / "log/b.csv", csv_text(rows[cut:], list(rows[0])))
    return write_log_config(folder, FIELDS, LOG, FEATURES, top='train_input_path: "log"')


def written(folder):
    """The config, the rows in their order, and the latest values in that of their keys."""
    found = {"config": (folder / "pipeline.config").read_text()}
    for rows in folder.glob("prepared_*"):
        found[rows.name] = pq.read_table(rows)
    for latest in folder.glob("latest/*"):
        found[latest.name] = pq.read_table(latest).sort_by(latest.name)
    return found

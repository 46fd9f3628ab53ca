"""Histories, counts, gaps, the hold-out and the latest values equal those of a plain loop."""

import itertools
import pickle
import random
import tracemalloc
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

import easyinput
from easyinput.config import read_config
from easyinput.events.figures import LogFigures
from easyinput.events.job import Job
from easyinput.events.preparing import prepare
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.spark.folders import shared_folder
from tests.events.logs import csv_text, in_time_order, prepared, rows_at, rows_of, seen_by, write_log_config
from tests.support import write_file

pytestmark = pytest.mark.one_release

NAMES = ["id", "user", "item", "cat", "rating", "seen", "step", "ts"]
WINDOWS = """
time: "ts"
histories { name: "all" by: "user" of: ["id", "cat", "rating", "seen"] last: 4 }
histories { name: "good" by: ["user", "item"] of: "id" last: 2 where: "rating >= 3" }
counts { name: "total" by: "user" where: "cat == 'x'" }
counts { name: "recent" by: "item" window_seconds: 6 }
gaps { name: "pause" by: "user" where: "rating >= 3" }
"""


class Case:
    """A random log in shuffled files, with many ties and gaps."""

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.delay = rng.choice([0, 0, 2, 2.5])
        self.order_by = rng.choice([None, "step"])
        self.held = rng.choice([1, 3])
        self.tick = rng.choice([1, 0.25])
        self.rows = [self.event(number, rng.randrange(-5, 40)) for number in range(rng.randrange(60, 160))]

    def event(self, number, ticks):
        choice = self.random.choice
        return {
            "id": number,
            "user": choice(["a", "a", "a", "b", "c", "é", f"once{number}", None]),
            "item": choice([0, 1, 2, None]),
            "cat": choice(["x", "yy", None]),
            "rating": choice([1.0, 3.0, 4.5, None]),
            "seen": choice([True, False, None]),
            "step": choice([1, 2, 10]),
            "ts": ticks * self.tick,
        }

    def written(self, folder, hold_out=True):
        """The arguments of `write_log_config`."""
        edges = [0, len(self.rows) // 3, len(self.rows) // 2, len(self.rows)]
        for number, (start, stop) in enumerate(itertools.pairwise(edges)):
            text = csv_text(self.rows[start:stop], NAMES)
            write_file(folder / f"log/{number}.csv", {"text": text, "gzip": number == 2})
        fields = "id:INT32 user:STRING item:INT64 cat:STRING rating:FLOAT seen:BOOL step:INT32 ts:"
        log = f"{WINDOWS} delay_seconds: {self.delay}" + ' order_by: "step"' * bool(self.order_by)
        log += f' hold_out {{ by: "user" last: {self.held} }}' * hold_out
        return folder, fields + ("INT64" if self.tick == 1 else "DOUBLE"), log

    def added(self, row):
        def seen(by, where=lambda event: True):
            return seen_by(row, self.rows, by, where, self.delay, self.order_by)

        def is_good(event):
            return (event["rating"] or 0) >= 3

        good = seen(["user"], is_good)
        return {
            **{
                f"all_{name}": [each[name] for each in seen(["user"])[-4:]]
                for name in ("id", "cat", "rating", "seen")
            },
            "good_id": [each["id"] for each in seen(["user", "item"], is_good)[-2:]],
            "total": len(seen(["user"], lambda event: event["cat"] == "x")),
            "recent": sum(each["ts"] >= row["ts"] - self.delay - 6 for each in seen(["item"])),
            "pause": row["ts"] - good[-1]["ts"] if good else None,
        }

    def check(self, config):
        ordered = in_time_order(self.rows, self.order_by)
        users = {row["user"] for row in ordered} - {None}
        held = [
            each for user in users for each in [row for row in ordered if row["user"] == user][-self.held :]
        ]
        assert rows_of(config, "train") == [row | self.added(row) for row in ordered if row not in held]
        assert rows_of(config, "eval") == [row | self.added(row) for row in ordered if row in held]
        for by, names in {
            ("user",): ["all_id", "all_cat", "all_rating", "all_seen", "total", "pause"],
            ("user", "item"): ["good_id"],
            ("item",): ["recent"],
        }.items():
            found = rows_at(config.parent / "latest" / "+".join(by))
            keys = {tuple(row[name] for name in by) for row in self.rows}
            assert sorted(tuple(row[name] for name in by) for row in found) == sorted(
                k for k in keys if None not in k
            )
            for row in found:
                wanted = self._after_the_end({"user": None, "item": None} | row)
                assert {name: row[name] for name in row.keys() - set(by)} == {
                    name: wanted[name] for name in names
                }

    def _after_the_end(self, key):
        end = max(row["ts"] for row in self.rows)
        last = Case.__new__(Case)
        vars(last).update(vars(self), delay=0, order_by="step")
        last.rows = [row | {"step": row["step"] if self.order_by else 0} for row in self.rows]
        values = last.added(key | {"ts": end, "step": 99})
        return values | {"pause": None if values["pause"] is None else values["pause"] + self.delay}


class Partitioned:
    """An engine as a cluster is one: parts, partitions, a pickled job, and lists that travel as lists."""

    def __init__(self, rng):
        self._random = rng

    def output(self, directory):
        return shared_folder(directory)

    def run(self, job, folder, progress):
        folder = Path(folder)
        job = pickle.loads(pickle.dumps(job))
        figures = LogFigures()
        batches = []
        for part in reversed(job.parts(5)):
            own = LogFigures()
            batches += job.events(part, BadRowTracker(job.data), own)
            figures += own
        table = pa.Table.from_batches(batches, job.schema)
        for each in job.passes:
            keys = table.select(list(each.keys)).to_pylist()
            partition = [zlib.crc32(repr(key).encode()) % 3 for key in keys]
            batches = []
            for index in range(4):
                rows = self._sorted(table.filter([at == index for at in partition]), [*each.keys, *job.order])
                batches += each.run(
                    rows, figures.end, figures, job.latest_parts(folder, each, f"part{index}")
                )
            table = pa.Table.from_batches(batches, each.schema)
        job.write(self._sorted(table, job.order), folder, "part", figures)
        return figures

    def _sorted(self, table, order):
        table = table.sort_by([(name, "ascending") for name in order])
        return table.to_batches(max_chunksize=self._random.choice([1, 2, 7, 1000]))


@pytest.mark.parametrize("seed", range(10))
def test_every_row_equals_the_plain_loops(tmp_path, monkeypatch, seed):
    case = Case(seed)
    monkeypatch.setattr("easyinput.events.job._MOST_BATCH_ROWS", case.random.choice([3, 16, 1000]))
    monkeypatch.setattr("easyinput.events.output._HELD_BYTES", 4000)
    case.check(prepared(*case.written(tmp_path)))


@pytest.mark.parametrize("seed", range(10, 16))
def test_an_engine_may_partition_the_keys_and_cut_batches_anywhere(tmp_path, seed):
    case = Case(seed)
    prepare(
        read_config(write_log_config(*case.written(tmp_path))), tmp_path / "out", Partitioned(case.random)
    )
    case.check(tmp_path / "out/pipeline.config")


@pytest.mark.parametrize("seed", range(20, 24))
def test_changing_later_events_changes_no_earlier_row(tmp_path, seed):
    case = Case(seed)
    cut = 20 * case.tick
    before = rows_of(prepared(*case.written(tmp_path / "before", hold_out=False)))
    case.rows = [
        row if row["ts"] <= cut else case.event(row["id"], case.random.randrange(21, 30))
        for row in [*case.rows, *(case.event(1000 + number, 39) for number in range(20))]
    ]
    after = rows_of(prepared(*case.written(tmp_path / "after", hold_out=False)))
    earlier = sum(row["ts"] <= cut for row in before)
    assert earlier > 20
    assert after[:earlier] == before[:earlier]
    assert after[earlier:] != before[earlier:]


def test_a_busy_key_leaves_only_what_later_rows_need_in_memory(tmp_path):
    write_file(tmp_path / "log", "user,ts\n" + "".join(f"a,{second}\n" for second in range(40_000)))
    log = """time: "ts" histories { name: "h" by: "user" of: "ts" last: 2 } gaps { name: "g" by: "user" }
        counts { name: "c" by: "user" } counts { name: "w" by: "user" window_seconds: 9 }"""
    job = Job(easyinput.load_config(write_log_config(tmp_path, "user:STRING ts:INT64", log)))
    [events] = [
        pa.Table.from_batches(job.events(part, BadRowTracker(job.data), LogFigures()))
        for part in job.parts(1)
    ]
    [by_user] = job.passes
    latest = job.latest_parts(tmp_path, by_user)
    tracemalloc.start()
    try:
        held = [
            tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()
            for _ in by_user.run(events.to_batches(max_chunksize=1000), 39_999, LogFigures(), latest)
        ]
    finally:
        tracemalloc.stop()
    # Keeping one number for each event would add 240,000 bytes.
    assert held[35] - held[5] < 100_000
    assert rows_at(tmp_path / "latest/user") == [
        {"user": "a", "h_ts": [39_998, 39_999], "c": 40_000, "w": 10, "g": 0}
    ]

"""A plugin for the cluster's tests. It makes shards small, and holds a task that has written a file.

The driver and every Python worker import it. They leave their notes in the working directory.
"""

import os
import re
import threading
from pathlib import Path

from easyinput.events import job
from easyinput.spark import exports, shards

shards._LEAST_BYTES = 3000
job._MOST_BATCH_ROWS = 500

_replace = os.replace
_predictor = exports.Scoring.predictor


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def executor():
    """A Python worker's parent is Spark's daemon, which the executor has started."""
    return parent_of(os.getppid())


def replace_and_stall(source, target):
    _replace(source, target)
    if re.search(r"(output|prepared_\w+)/part_00003", str(target)):
        try:
            os.symlink(str(executor()), "stalled")
        except FileExistsError:
            return
        threading.Event().wait()


def noting_loads(*args):
    with open("loads", "a") as loads:
        print(executor(), file=loads)
    return _predictor(*args)


os.replace = replace_and_stall
exports.Scoring.predictor = noting_loads

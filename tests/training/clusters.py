"""Real tasks on loopback, and a model whose weights record the rows that it was trained on."""

import contextlib
import json
import multiprocessing.forkserver
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

import easyinput.training.jobs  # noqa: F401
from easyinput.cli import main
from easyinput.models import Model
from tests.ports import reserved_port
from tests.support import write_config

LIMIT_SECONDS = 400
ROWS = 60
# Tasks are forked from a process that has imported TensorFlow, and run no op, once.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])


class RowCounter(Model):
    """Each use of a row adds 1 to its weight, times its batch's share of the step's rows."""

    def build(self):
        self.uses = tf.Variable(tf.zeros([ROWS]))

    def logits(self, features, training):
        return tf.gather(self.uses, features["row"])[:, None]

    def row_losses(self, outputs, features, labels):
        return -outputs["logits"] * tf.cast(tf.size(outputs["logits"]), tf.float32)


def write_counting_job(folder, rows=range(ROWS), options=""):
    """Early rows are long, so that the first shard has far fewer rows than the last."""
    top = f"""
        model_dir: "{folder}/model"
        model_config {{ model_class: "RowCounter" }}
        train_config {{
          optimizer_config {{ momentum_optimizer {{
            momentum_optimizer_value: 0 learning_rate {{ constant_learning_rate {{ learning_rate: 1 }} }}
          }} }}
          keep_checkpoint_max: 0
        }}
        export_config {{ exporter_type: "none" }}"""
    text = "".join(f"{int(row) % 2},{row},{'x' * 30 * (int(row) < 20)}\n" for row in rows)
    features, options = (
        [f"Id(row) num_buckets: {ROWS}"],
        f"batch_size: 4 shuffle: true num_epochs: 2 {options}",
    )
    return write_config(folder, "y:INT32 row:INT64 filler:STRING", features, text, options, top)


def command(*arguments, killed_after=None):
    """An easyinput command. It may dawdle until the file `killed_after` exists, and die three steps later."""
    if killed_after:
        from easyinput.training.worker_loop import WorkerLoop

        after_step, own_steps = WorkerLoop.after_step, []

        def dying(self, *values):
            own_steps.append(killed_after.exists())
            time.sleep(0.3)
            if sum(own_steps) == 3:
                os.kill(os.getpid(), signal.SIGKILL)
            return after_step(self, *values)

        WorkerLoop.after_step = dying
    return main(list(map(str, arguments)))


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def run_tasks(folder, **jobs):
    """Runs each role's list of calls at once, and gives their outcomes in that order."""
    with contextlib.ExitStack() as stack:
        cluster = {
            role: [f"localhost:{stack.enter_context(reserved_port())}" for _ in calls]
            for role, calls in jobs.items()
        }
        return _run_cluster(folder, cluster, jobs)


def _run_cluster(folder, cluster, jobs):
    tasks = {}
    try:
        for role, calls in jobs.items():
            for index, call in enumerate(calls):
                tf_config = json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})
                log = Path(folder) / f"{role}-{index}"
                tasks[log] = _FORKS.Process(target=_task, args=(call, tf_config, log))
                tasks[log].start()
        deadline = time.monotonic() + LIMIT_SECONDS
        for process in tasks.values():
            process.join(max(deadline - time.monotonic(), 0))
        statuses = [process.exitcode for process in tasks.values()]
    finally:
        for process in tasks.values():
            process.kill()
            process.join()
    return [
        Outcome(status, log.with_suffix(".out").read_text(), log.with_suffix(".err").read_text())
        for status, log in zip(statuses, tasks, strict=True)
    ]


def succeed(folder, **jobs):
    outcomes = run_tasks(folder, **jobs)
    assert [each.status for each in outcomes] == [0] * len(outcomes), "\n".join(e.err for e in outcomes)
    return outcomes


def stop_forking():
    multiprocessing.forkserver._forkserver._stop()


def _task(call, tf_config, log):
    os.environ["TF_CONFIG"] = tf_config
    for descriptor, suffix in enumerate((".out", ".err"), 1):
        with log.with_suffix(suffix).open("w") as file:
            os.dup2(file.fileno(), descriptor)
    sys.exit(call())

import signal
from functools import partial

from easyinput.training.worker_loop import WorkerLoop
from tests.training.clusters import command, run_tasks, write_counting_job


def terminated_at_the_third_step(*arguments):
    after_step = WorkerLoop.after_step

    def signalled(self, result, write):
        if result.step == 3:
            signal.raise_signal(signal.SIGTERM)
        return after_step(self, result, write)

    WorkerLoop.after_step = signalled
    return command(*arguments)


def test_sigterm_ends_mirrored_workers(tmp_path):
    train = partial(terminated_at_the_third_step, "train", write_counting_job(tmp_path))
    outcomes = run_tasks(tmp_path, chief=[train], worker=[train])
    assert [outcome.status for outcome in outcomes] == [143, 143], outcomes

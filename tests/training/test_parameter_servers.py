import json
import os
import signal
import threading
import time
from functools import partial

import numpy as np
import pytest

from easyinput.training.distributed.parameter_servers import _ChiefHook
from tests.training.clusters import ROWS, command, run_tasks, succeed, write_counting_job
from tests.training.shop import HAS_ESTIMATOR, newest_checkpoint

pytestmark = pytest.mark.skipif(not HAS_ESTIMATOR, reason="parameter servers need Estimator")


def training(config, *options):
    return partial(command, "train", config, "--engine=estimator", "--continue_train", *options)


def test_each_row_is_trained_on_once_an_epoch_across_a_kill(tmp_path):
    options = ["--train_config.save_checkpoints_steps=20", "--data_config.num_epochs=20"]
    train = training(write_counting_job(tmp_path), *options, "--train_config.train_distribute=PSStrategy")
    quiet = partial(train, "--eval_input_path=")
    outcomes = run_tasks(
        tmp_path,
        chief=[quiet],
        worker=[partial(quiet, killed_after=tmp_path / "model/checkpoint")],
        ps=[train],
    )
    assert [each.status for each in outcomes] == [1, -signal.SIGKILL, 1], outcomes[0].err
    assert "lost worker 0" in outcomes[0].err
    assert 0 < newest_checkpoint(tmp_path / "model")["model/uses"].sum() < 20 * ROWS

    chief, worker, *_, evaluator = succeed(
        tmp_path, chief=[train], worker=[train], ps=[train] * 2, evaluator=[train]
    )
    last = newest_checkpoint(tmp_path / "model")
    np.testing.assert_allclose(last["model/uses"], 20, 1e-5)
    assert last["global_step"] == 20 * ROWS / 4
    results = json.loads((tmp_path / "model" / "eval_result.txt").read_text())
    assert json.loads(chief.out) == json.loads(evaluator.out) == results
    assert (results["rows"], results["global_step"]) == (ROWS, last["global_step"])
    assert chief.err.count("eval at step") == 1
    assert "Saved" not in worker.err


def die_after_a_checkpoint(serve, listing):
    def wait():
        while not listing.exists():
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()
    return serve()


def test_all_tasks_end_when_a_parameter_server_is_killed(tmp_path):
    options = ["--data_config.num_epochs=0", "--train_config.save_checkpoints_steps=20", "--eval_input_path="]
    train = training(write_counting_job(tmp_path), *options)
    server = partial(die_after_a_checkpoint, train, tmp_path / "model" / "checkpoint")
    *trainers, _ = run_tasks(tmp_path, worker=[train] * 2, ps=[server])
    for outcome in trainers:
        assert outcome.status == 1
        assert "lost " in outcome.err.splitlines()[-1], outcome.err


def test_a_redundant_chief_repeats_rows_and_the_workers_have_them_all(tmp_path):
    train = training(write_counting_job(tmp_path, options="chief_redundant: true"), "--eval_input_path=")
    succeed(tmp_path, master=[train], worker=[train], ps=[train])
    np.testing.assert_allclose(newest_checkpoint(tmp_path / "model")["model/uses"], 4, 1e-5)


def in_an_endless_step(train):
    _ChiefHook.after_run = lambda *_: threading.Event().wait()
    return train()


@pytest.mark.parametrize("chief_is_busy", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_workers_bad_row_stops_all_with_its_line(tmp_path, chief_is_busy):
    train = training(write_counting_job(tmp_path))
    with (tmp_path / "data").open("a") as data:
        data.write("1,seven,\n")
    chief = partial(in_an_endless_step, train) if chief_is_busy else train
    for outcome in run_tasks(tmp_path, worker=[chief, train], ps=[train]):
        assert outcome.status == 1
        assert 'data:61: field "row": "seven"' in outcome.err.splitlines()[-1]

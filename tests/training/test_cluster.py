import json
import re
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from easyinput.cli import main
from easyinput.training.distributed.cluster import Cluster
from easyinput.training.distributed.liveness import LivenessMonitor, LostTaskError, Peer
from tests.training.clusters import LIMIT_SECONDS, command, run_tasks, succeed, write_counting_job
from tests.training.shop import write_shop

pytestmark = pytest.mark.one_release

ROOT = Path(__file__).parents[2]
# No test below gets as far as connecting to these.
A, B, C = (f"localhost:{port}" for port in (1, 2, 3))


def tf_config(role="worker", index=0, **jobs):
    return json.dumps({"cluster": jobs, "task": {"type": role, "index": index}})


@pytest.mark.parametrize(
    ("text", "shard", "task"),
    [
        (tf_config(index=1, worker=[A, B, C]), (1, 3), ("worker", 0)),
        (tf_config(worker=[A, B], ps=[C]), (0, 2), ("chief", 0)),
        (tf_config(worker=[A], chief=[B], evaluator=[C]), (1, 2), ("worker", 0)),
        (tf_config("master", worker=[A], master=[B]), (0, 2), ("chief", 0)),
        (tf_config(index=10, worker={"10": A, "0": B, "2": C}), (2, 3), ("worker", 1)),
        (tf_config(index=3, worker={"3": A}, chief={"0": B}, ps={"1": C}), (1, 2), ("worker", 0)),
    ],
)
def test_the_chief_has_the_first_shard_whatever_it_is_called(monkeypatch, text, shard, task):
    monkeypatch.setenv("TF_CONFIG", text)
    cluster = Cluster.from_environment()
    assert (cluster.shard, cluster.task(), cluster.is_chief) == (shard, task, shard[0] == 0)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{"environment": "cloud"}',
        tf_config("chief"),
        tf_config(worker=[A]),
        '{"cluster": {"chief": ["a"]}}',
    ],
)
def test_a_cluster_of_one_is_a_plain_run(monkeypatch, text):
    monkeypatch.setenv("TF_CONFIG", text)
    assert Cluster.from_environment() == Cluster()


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("[1", "", "not a cluster's description in JSON"),
        (tf_config(worker=A), "", "not a cluster's description in JSON"),
        ("[]", "", "not a cluster's description in JSON"),
        ('{"cluster": []}', "", "not a cluster's description in JSON"),
        (tf_config(workers=[A, B]), "", "Did you mean worker"),
        (tf_config(workers=[A]), "", "Did you mean worker"),
        (tf_config(worker=[A, B]).replace("cluster", "clusters"), "", "Did you mean cluster"),
        (tf_config(), "", 'a "task" but no "cluster"'),
        (tf_config("ps"), "", 'a "task" but no "cluster"'),
        (tf_config(index=1, worker=[A]), "", "one of worker 0"),
        (tf_config(chief=[A]), "", "one of chief 0"),
        (tf_config("ps", ps=[A]), "", "no task would train"),
        (tf_config(index=1, worker={"1": A}), "", "worker 1 is the only task that trains"),
        (tf_config(worker={"0": A, "b": B}), "", '"b" is not a task.s index'),
        (tf_config(index=0.5, worker=[A, B]), "", "0.5 is not a task's index"),
        (tf_config(worker=[A, B]).replace("index", "idx"), "", 'has no "index"'),
        (tf_config(worker=[A, B], ps=[C]).replace('"ps"', '"worker"'), "", '"worker" is given twice'),
        (tf_config(index=2, worker=[A, B]), "", "one of worker 0, worker 1"),
        (tf_config(worker=[A, "localhost"]), "", 'worker 1: "localhost" is not an address'),
        (tf_config(worker=[A, A]), "", "two tasks have the address"),
        (tf_config("chief", chief=[A, B]), "", "more than one chief"),
        (tf_config("ps", ps=[A, B]), "", "no task would train"),
        (tf_config(worker=[A], ps=[B]), "", "Pass --engine estimator"),
        (tf_config(worker=[A, B]), "--engine=estimator", "Leave out --engine, or add a ps"),
        (
            tf_config(worker=[A, B]),
            "--train_config.train_distribute=MirroredStrategy",
            "Set train_distribute: MultiWorkerMirroredStrategy",
        ),
        (
            "",
            "--engine=estimator --train_config.train_distribute=MirroredStrategy",
            "needs the default engine",
        ),
    ],
)
def test_a_cluster_that_cannot_work_is_refused_with_the_fix(
    tmp_path, monkeypatch, capsys, text, flag, message
):
    monkeypatch.setenv("TF_CONFIG", text)
    assert main(["train", str(write_shop(tmp_path)), *flag.split()]) == 2
    assert re.search(message, capsys.readouterr().err)


def test_a_port_that_is_in_use_is_refused(tmp_path, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as own, socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setenv(
            "TF_CONFIG", tf_config(worker=[f"127.0.0.1:{s.getsockname()[1]}" for s in (own, other)])
        )
        assert main(["train", str(write_shop(tmp_path))]) == 2
    assert "in use. Stop any task left" in capsys.readouterr().err


def test_an_evaluator_waits_for_a_run_that_is_extended(tmp_path):
    train = partial(command, "train", write_counting_job(tmp_path), "--continue_train")
    assert train("--eval_input_path=") == 0
    longer = partial(train, "--data_config.num_epochs=3")
    chief, evaluator = succeed(tmp_path, chief=[longer], evaluator=[longer])
    assert json.loads(evaluator.out) == json.loads(chief.out)
    assert json.loads(chief.out)["global_step"] == 45


@pytest.mark.one_release
def test_an_evaluator_ends_when_the_only_trainer_is_killed(tmp_path):
    options = ["--data_config.num_epochs=0", "--train_config.save_checkpoints_steps=1"]
    train = partial(command, "train", write_counting_job(tmp_path), *options)
    dying = partial(train, killed_after=tmp_path / "model" / "eval_result.txt")
    _, evaluator = run_tasks(tmp_path, chief=[dying], evaluator=[train])
    assert evaluator.status == 1
    assert "lost chief 0" in evaluator.err.splitlines()[-1]


def local_cluster(*arguments):
    words = [sys.executable, ROOT / "tools" / "local_cluster", *arguments]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            out, err = process.communicate(timeout=LIMIT_SECONDS)
        finally:
            # Unlike a kill, this lets it end its tasks.
            process.terminate()
    return process.returncode, out, err


def test_local_cluster_gives_each_task_its_place_and_reports_a_failure():
    program = "import os; print(text := os.environ['TF_CONFIG']); exit(3 * ('\"type\": \"ps\"' in text))"
    status, out, err = local_cluster("--workers=3", "--ps=1", sys.executable, "-c", program)
    chief = json.loads(out)
    assert {role: len(tasks) for role, tasks in chief["cluster"].items()} == {
        "chief": 1,
        "worker": 2,
        "ps": 1,
    }
    assert f"[worker 1] {json.dumps({**chief, 'task': {'type': 'worker', 'index': 1}})}" in err
    assert status == 3


@pytest.mark.slow
def test_two_workers_learn_the_criteo_sample(tmp_path, shared_data):
    status, out, err = local_cluster(
        "train",
        ROOT / "samples" / "criteo" / "deepfm.config",
        f"--model_dir={tmp_path}",
        *(f"--{mode}_input_path={shared_data}/criteo/{mode}.tsv" for mode in ("train", "eval")),
        "--export_config.exporter_type=none",
    )
    assert status == 0, err
    assert "on 40,000 rows" in err
    assert json.loads(out)["rows"] == 2000
    assert json.loads(out)["auc"] >= 0.70


def test_a_task_whose_port_closes_a_moment_after_its_connections_is_named(monkeypatch):
    answers = iter([False, False, True])
    monitor = LivenessMonitor(["worker 1"], LostTaskError)
    monitor.stop()
    monkeypatch.setattr(Peer, "is_gone", lambda peer: next(answers))
    assert monitor.missing_soon() == "worker 1"

import json
import os
import re
import signal
import time
from functools import partial
from itertools import zip_longest

import numpy as np
import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from easyinput.training.distributed import shared_evaluation
from easyinput.training.distributed.cluster import Cluster, Member
from easyinput.training.distributed.coordinator import Coordinator
from easyinput.training.distributed.mirrored import MirroredEngine
from easyinput.training.task import Task
from tests.training.clusters import ROWS, command, run_tasks, succeed, write_counting_job
from tests.training.shop import ENGINE, newest_checkpoint, write_shop


def expected_uses(config, workers):
    pipe, uses = easyinput.Pipeline.from_file(config), np.zeros(ROWS)
    shards = [[batch[0]["row"] for batch in pipe.batches(shard=(i, workers))] for i in range(workers)]
    assert sorted(np.concatenate([rows for shard in shards for rows in shard])) == sorted([*range(ROWS)] * 2)
    assert len(shards[0]) < len(shards[-1]) / 2
    for batches in zip_longest(*shards, fillvalue=()):
        for rows in batches:
            np.add.at(uses, list(rows), len(rows) / sum(map(len, batches)))
    return uses


@pytest.mark.slow
def test_uneven_workers_weigh_each_row_once_an_epoch_across_a_kill(tmp_path, capsys):
    config = write_counting_job(tmp_path)
    train = partial(command, "train", config, "--train_config.save_checkpoints_steps=5", "--continue_train")
    chief, killed = run_tasks(
        tmp_path, worker=[train, partial(train, killed_after=tmp_path / "model/checkpoint")]
    )
    assert (chief.status, killed.status) == (1, -signal.SIGKILL), chief.err
    assert "lost worker 1" in chief.err and "Traceback" not in chief.err

    chief, worker = succeed(tmp_path, worker=[train, train])
    assert "model.ckpt-5\n" in chief.err.partition("Continuing from")[2]
    np.testing.assert_allclose(
        newest_checkpoint(tmp_path / "model")["model/uses"], expected_uses(config, 2), 1e-5
    )
    assert (json.loads(chief.out)["rows"], worker.out) == (ROWS, "")
    assert "Saved" not in worker.err
    assert len(list((tmp_path / "model").glob("events.*"))) == 2

    # One process takes over from the two.
    before, alone = newest_checkpoint(tmp_path / "model"), ["train", str(config), "--continue_train"]
    assert main([*alone, f"--engine={ENGINE}"]) == 0
    assert "There was nothing left to train on" in capsys.readouterr().err
    assert main([*alone, f"--engine={ENGINE}", "--data_config.num_epochs=3"]) == 0
    assert "is dealt out anew" in capsys.readouterr().err
    added = newest_checkpoint(tmp_path / "model")["model/uses"] - before["model/uses"]
    np.testing.assert_allclose(added, 1, 1e-5)


def noting_rows(train, dies_evaluating=False):
    """Prints the rows of each step to standard error."""
    take = MirroredEngine._take

    def noted(self, batches):
        taken = take(self, batches)
        rows = [row for features, _ in taken for row in features["row"].numpy().tolist()]
        os.write(2, f"took {rows}\n".encode())
        return taken

    MirroredEngine._take = noted
    if dies_evaluating:
        shared_evaluation._as_json = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    return train()


@pytest.mark.one_release
@pytest.mark.slow
def test_each_row_counts_once_from_3_workers_to_5_to_2(tmp_path):
    config = write_counting_job(tmp_path)
    options = ["--data_config.num_epochs=1", "--data_config.batch_size=1", "--continue_train"]
    train = partial(command, "train", config, *options, "--train_config.save_checkpoints_steps=2")
    healthy = partial(noting_rows, train)
    dies_training = partial(noting_rows, partial(train, killed_after=tmp_path / "model/checkpoint"))
    dies_evaluating = partial(healthy, dies_evaluating=True)
    kept_rows = []
    step = 0
    for workers in ([healthy, healthy, dies_training], [*[healthy] * 4, dies_evaluating], [healthy] * 2):
        outcomes = run_tasks(tmp_path, worker=workers)
        statuses = [0, 0] if len(workers) == 2 else [*[1] * (len(workers) - 1), -signal.SIGKILL]
        assert [each.status for each in outcomes] == statuses, outcomes[0].err
        kept_steps = newest_checkpoint(tmp_path / "model")["global_step"] - step
        step += kept_steps
        for outcome in outcomes:
            steps = list(map(json.loads, re.findall(r"took (\[.*\])", outcome.err)))[:kept_steps]
            assert steps[0]
            kept_rows += [row for rows in steps for row in rows]
    assert sorted(kept_rows) == list(range(ROWS))
    assert "The 2 workers share the evaluation" in outcomes[0].err
    alone = easyinput.training.jobs.evaluate(
        easyinput.load_config(config, {"data_config.batch_size": 1}), tmp_path / f"model/model.ckpt-{step}"
    )
    assert json.loads(outcomes[0].out) == pytest.approx(alone)


@pytest.mark.one_release
def test_a_chief_with_an_empty_shard_saves_and_measures_what_one_process_would(tmp_path):
    config = write_shop(tmp_path)
    metrics = ["auc {}", 'gauc { uid_field: "user" }', "max_f1 {}", "mean_squared_error {}"]
    metrics_set = " ".join(f"metrics_set {{ {metric} }}" for metric in metrics)
    config.write_text(f"{config.read_text()}eval_config {{ {metrics_set} }}")
    # The first shard lies in a file of blank lines.
    (tmp_path / "blank.csv").write_text("\n" * (tmp_path / "rows.csv").stat().st_size)
    options = [
        f"--train_input_path={tmp_path}/blank.csv,{tmp_path}/rows.csv",
        "--data_config.allow_eval_in_train=true",
        "--data_config.shuffle=false",
        "--model_config.deepfm.dnn.dropout_ratio=0",
        "--model_config.embedding_regularization=0.01",
        "--train_config.num_steps=9",
        "--data_config.chief_redundant=true",
        "--data_config.sample_weight=spend",
    ]
    train = partial(command, "train", config, *options)
    chief, _ = succeed(tmp_path, chief=[train], worker=[train])
    assert "chief_redundant is ignored" in chief.err and "share the evaluation" in chief.err
    assert train(f"--model_dir={tmp_path}/alone") == 0
    assert_same_weights(tmp_path / "model", tmp_path / "alone")
    assert json.loads(chief.out) == pytest.approx(
        json.loads((tmp_path / "alone/eval_result.txt").read_text()), 1e-3
    )


def assert_same_weights(model_dir, other):
    found, expected = newest_checkpoint(model_dir), newest_checkpoint(other)
    for name in expected.keys() - {"input_cursor"}:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4, err_msg=name)


def test_two_devices_train_as_one_does_with_batches_twice_as_large(tmp_path):
    options = [
        "--model_config.deepfm.dnn.dropout_ratio=0",
        "--model_config.deepfm.dnn.use_bn=false",
        "--model_config.embedding_regularization=0.01",
        "--data_config.num_epochs=1",
        "--eval_input_path=",
    ]
    train = partial(command, "train", write_shop(tmp_path), *options)
    mirrored = ["--train_config.train_distribute=MirroredStrategy", "--train_config.num_gpus_per_worker=2"]
    # 100 rows leave 14 and 2 for the last step.
    (run,) = succeed(tmp_path, worker=[partial(train, *mirrored, "--data_config.batch_size=14")])
    assert "Replicas: 2 in all" in run.err and "4 steps on 100 rows" in run.err
    assert train(f"--model_dir={tmp_path}/alone", "--data_config.batch_size=28") == 0
    assert_same_weights(tmp_path / "model", tmp_path / "alone")


@pytest.mark.one_release
def test_one_workers_bad_row_stops_all_with_its_line(tmp_path):
    config = write_counting_job(tmp_path)
    with (tmp_path / "data").open("a") as data:
        data.write("1,seven,\n")
    for outcome in run_tasks(tmp_path, worker=[partial(command, "train", config)] * 2):
        assert outcome.status == 1
        assert 'data:61: field "row": "seven"' in outcome.err.splitlines()[-1]
    assert not (tmp_path / "model").exists()


@pytest.mark.one_release
def test_workers_that_see_different_files_are_refused(tmp_path):
    train = partial(command, "train", write_counting_job(tmp_path))
    (tmp_path / "other").write_text("1,1,\n")
    for outcome in run_tasks(
        tmp_path, worker=[train, partial(train, f"--train_input_path={tmp_path}/other")]
    ):
        assert outcome.status == 2
        assert "differ in their training files: 1 of 5 bytes" in outcome.err


@pytest.mark.one_release
def test_workers_that_count_different_numbers_of_workers_are_refused(tmp_path):
    config = easyinput.load_config(write_shop(tmp_path))
    chief_facts = Task(config, (0, 2)).shared_facts()

    class Gathered(Coordinator):
        """The chief's coordinator, once a worker has sent its facts."""

        def __init__(self, worker_shard):
            super().__init__(Cluster())
            self.cluster = Cluster(trainers=(Member("worker", 0), Member("worker", 1)))
            self._worker_facts = Task(config, worker_shard).shared_facts()

        def all_gather(self, topic, value=None):
            return [value, self._worker_facts]

        def _announce(self, note):
            pass

    with (agreeing := Gathered((1, 2))).together():
        agreeing.agree_on(chief_facts)
    message = "worker 1 and the chief differ in the number of workers in TF_CONFIG: 3 against 2"
    with pytest.raises(easyinput.ConfigError, match=message), (differing := Gathered((1, 3))).together():
        differing.agree_on(chief_facts)


def test_a_file_that_arrives_after_the_workers_agreed_is_refused(tmp_path):
    paths = {f"{mode}_input_path": f"{tmp_path}/*.csv" for mode in ("train", "eval")}
    task = Task(easyinput.load_config(write_shop(tmp_path), paths), (0, 2))
    task.shared_facts()
    (tmp_path / "late.csv").write_text("1,u1,1,2\n")
    with pytest.raises(easyinput.DataError, match="files changed while the workers were starting"):
        task.train_feed(None)


def test_a_loop_of_ones_own_refuses_a_redundant_chief(tmp_path):
    pipe = easyinput.Pipeline.from_file(write_counting_job(tmp_path, options="chief_redundant: true"))
    with pytest.raises(easyinput.ConfigError, match="two workers the same rows"):
        easyinput.dataset_fn(pipe)(tf.distribute.InputContext(2, 0, 2))


def own_loop(config):
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    pipe = easyinput.Pipeline.from_file(config, {"feature_configs[0].feature_type": "TagFeature"})

    @tf.function(autograph=False)
    def count(features):
        counts = strategy.run(
            lambda rows: tf.reduce_sum(tf.one_hot(rows.flat_values, ROWS), 0), (features["row"],)
        )
        return strategy.reduce("SUM", counts, axis=None)

    for mode in ("train", "eval"):
        dataset = strategy.distribute_datasets_from_function(easyinput.dataset_fn(pipe, mode))
        print(sum(count(features) for features, _ in dataset).numpy().tolist())
    # A worker that exits takes its last message with it, so each waits until the other has finished too.
    (config.parent / f"finished-{os.getpid()}").touch()
    while len(list(config.parent.glob("finished-*"))) < 2:
        time.sleep(0.05)


def test_a_loop_of_ones_own_gets_each_row_once_an_epoch(tmp_path):
    config = write_counting_job(tmp_path)
    config.write_text(config.read_text().replace("INT64", "STRING"))
    for outcome in succeed(tmp_path, worker=[partial(own_loop, config)] * 2):
        assert list(map(json.loads, outcome.out.splitlines())) == [[2] * ROWS, [1] * ROWS]

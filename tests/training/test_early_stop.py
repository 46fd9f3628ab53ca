import json
from functools import partial

import numpy as np
import pytest

from easyinput.cli import main
from tests.training.clusters import command, succeed, write_counting_job
from tests.training.shop import ENGINE, HAS_ESTIMATOR, newest_checkpoint

# The counting model's logits only grow, so its error on labels of 0 is least at the first checkpoint.
FLAGS = [
    "--data_config.num_epochs=0",
    "--train_config.num_steps=2000",
    "--train_config.save_checkpoints_steps=4",
    "--eval_config.metrics_set=mean_absolute_error {}",
    "--export_config.best_exporter_metric=mean_absolute_error",
    "--export_config.enable_early_stop=true",
    "--export_config.max_check_steps=7",
    f"--engine={ENGINE}",
    "--continue_train",
]


@pytest.fixture
def job(tmp_path):
    return ["train", str(write_counting_job(tmp_path, rows=range(0, 60, 2))), *FLAGS]


def test_a_run_stops_once_it_has_waited_long_enough_also_if_it_is_continued(job, capsys):
    def last_step(*flags):
        assert main([*job, *flags]) == 0
        return json.loads(capsys.readouterr().out)["global_step"]

    assert last_step("--train_config.num_steps=8") == 8
    assert last_step() == 12
    assert last_step() == 12
    assert last_step("--export_config.max_check_steps=12") == 16
    # Figures of other rows do not compare, so the wait starts anew.
    assert last_step("--eval_config.num_examples=10") == 24


@pytest.mark.one_release
def test_stopping_early_needs_an_eval_input(job, capsys):
    assert main([*job, "--eval_input_path="]) == 2
    assert "enable_early_stop compares" in capsys.readouterr().err


@pytest.mark.slow
def test_the_chief_stops_the_other_workers(job, tmp_path):
    train = partial(command, *job)
    tasks = {"chief": [train], "worker": [train], **({"ps": [train]} if HAS_ESTIMATOR else {})}
    succeed(tmp_path, **tasks)
    stopped = newest_checkpoint(tmp_path / "model")
    # With parameter servers, a worker goes on while the chief evaluates.
    assert stopped["global_step"] < 2000 if HAS_ESTIMATOR else stopped["global_step"] == 12
    chief, *_ = succeed(tmp_path, **tasks)
    assert "Stopping early" in chief.err
    np.testing.assert_array_equal(newest_checkpoint(tmp_path / "model")["model/uses"], stopped["model/uses"])

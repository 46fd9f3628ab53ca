"""A lost list or a damaged checkpoint costs none of the good ones."""

import json
import os
import shutil
from functools import partial

import numpy as np
import pytest

from easyinput.cli import main
from easyinput.training.model_dir import ModelDir
from tests.training.clusters import command, succeed, write_counting_job
from tests.training.shop import ENGINE, newest_checkpoint, write_shop

DATA = "model.ckpt-6.data-00000-of-00001"


def train(config, model_dir, *options):
    saving = ["--train_config.save_checkpoints_steps=2", "--train_config.num_steps=6", "--eval_input_path="]
    return main(["train", str(config), f"--model_dir={model_dir}", f"--engine={ENGINE}", *saving, *options])


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Beside it is the model_dir of a run with checkpoints at steps 2, 4 and 6."""
    path = write_shop(tmp_path_factory.mktemp("run"))
    assert train(path, path.parent / "model") == 0
    return path


@pytest.fixture
def model(config, tmp_path):
    return shutil.copytree(config.parent / "model", tmp_path / "model")


def stamps(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("model.ckpt-*")}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.one_release
def test_a_list_that_is_cut_anywhere_hides_no_checkpoint(model):
    text = (model / "checkpoint").read_text()
    for length in range(len(text)):
        (model / "checkpoint").write_text(text[:length])
        assert ModelDir(model).checkpoints() == [model / f"model.ckpt-{step}" for step in (2, 4, 6)]


def test_without_its_list_a_run_is_left_alone_or_continued(config, model, capsys):
    (model / "checkpoint").unlink()
    before = stamps(model)
    assert train(config, model) == 2
    assert train(config, model, "--continue_train", "--train_config.num_steps=7") == 0
    assert "Trained 1 steps" in capsys.readouterr().err
    assert before.items() < stamps(model).items()
    assert (model / "checkpoint").read_text().count("all_model_checkpoint_paths") == 4


@pytest.mark.parametrize("steps", [6, 7])
def test_an_old_list_does_not_have_later_checkpoints_written_over(config, model, steps, capsys):
    old = 'model_checkpoint_path: "model.ckpt-2"\nall_model_checkpoint_paths: "model.ckpt-2"\n'
    (model / "checkpoint").write_text(old)
    before = stamps(model)
    assert train(config, model, "--continue_train", f"--train_config.num_steps={steps}") == 0
    assert f"Continuing from {model}/model.ckpt-6" in capsys.readouterr().err
    assert before.items() <= stamps(model).items()
    assert ModelDir(model).checkpoints() == [
        model / f"model.ckpt-{step}" for step in sorted({2, 4, 6, steps})
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: os.truncate(model / "model.ckpt-6.index", 0),
        lambda model: (model / "model.ckpt-6.index").unlink(),
        lambda model: (model / DATA).unlink(),
        lambda model: flip_a_bit(model / DATA),
    ],
    ids=["empty index", "no index", "no data", "one wrong bit"],
)
def test_training_goes_on_from_the_newest_good_checkpoint_to_the_same_weights(config, model, damage, capsys):
    damage(model)
    assert train(config, model, "--continue_train") == 0
    assert f"Continuing from {model}/model.ckpt-4" in capsys.readouterr().err
    np.testing.assert_equal(newest_checkpoint(model), newest_checkpoint(config.parent / "model"))


@pytest.mark.one_release
def test_a_damaged_checkpoint_does_not_count_among_those_kept(config, model):
    os.truncate(model / DATA, 100)
    options = ["num_steps=7", "save_checkpoints_steps=7", "keep_checkpoint_max=2"]
    assert train(config, model, "--continue_train", *(f"--train_config.{each}" for each in options)) == 0
    assert ModelDir(model).checkpoints() == [model / "model.ckpt-4", model / "model.ckpt-7"]


def test_with_no_good_checkpoint_nothing_is_written(config, model, capsys):
    for file in model.glob("*.data-*"):
        os.truncate(file, 100)
    before = stamps(model)
    assert train(config, model, "--continue_train") == 1
    assert "has no good checkpoint to continue from" in capsys.readouterr().err
    assert main(["eval", str(config), f"--model_dir={model}", f"--engine={ENGINE}"]) == 1
    assert "Name an earlier checkpoint with --checkpoint_path" in capsys.readouterr().err
    assert stamps(model) == before


@pytest.mark.slow
def test_workers_and_their_evaluator_all_pass_over_a_damaged_checkpoint(tmp_path):
    train = partial(command, "train", write_counting_job(tmp_path), "--continue_train", f"--engine={ENGINE}")
    roles = ["chief", "worker", "ps"] if ENGINE == "estimator" else ["chief", "worker"]
    # Two runs, since under parameter servers a worker may take all the steps between two of the chief's.
    for steps in (5, 10):
        task = partial(train, f"--train_config.num_steps={steps}")
        jobs = {role: [task] for role in roles}
        succeed(tmp_path, **jobs)
    *_, good, newest = ModelDir(tmp_path / "model").checkpoints()
    os.truncate(f"{newest}.index", 0)
    chief, *_, evaluator = succeed(tmp_path, **jobs, evaluator=[task])
    assert f"Continuing from {good}\n" in chief.err
    assert json.loads(evaluator.out) == json.loads(chief.out)
    assert json.loads(chief.out)["global_step"] >= 10

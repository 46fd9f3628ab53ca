from pathlib import Path

import pytest

from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.training.lock import sole_writer
from easyinput.training.model_dir import ModelDir, find_checkpoint
from tests.training.shop import write_shop


def write_index(prefix):
    Path(f"{prefix}.index").write_text("whole")


def test_only_the_newest_checkpoints_are_kept(tmp_path):
    model_dir = ModelDir(tmp_path)
    for step in (1, 10, 100):
        model_dir.add_checkpoint(step, write_index, keep=2)
    assert model_dir.checkpoints() == [tmp_path / "model.ckpt-10", tmp_path / "model.ckpt-100"]
    assert {file.name for file in tmp_path.iterdir()} == {
        "checkpoint",
        "model.ckpt-10.index",
        "model.ckpt-100.index",
    }


def test_an_interrupted_save_keeps_the_only_checkpoint(tmp_path):
    def write_and_stop(prefix):
        write_index(prefix)
        raise KeyboardInterrupt

    model_dir = ModelDir(tmp_path)
    model_dir.add_checkpoint(1, write_index, keep=1)
    with pytest.raises(KeyboardInterrupt):
        model_dir.add_checkpoint(2, write_and_stop, keep=1)
    assert model_dir.starting_point(continue_train=True) == tmp_path / "model.ckpt-1"
    assert {file.name for file in tmp_path.iterdir()} == {"checkpoint", "model.ckpt-1.index"}


def test_a_run_is_left_alone_unless_it_is_continued(tmp_path):
    model_dir = ModelDir(tmp_path)
    assert model_dir.starting_point(continue_train=False) is None
    model_dir.add_checkpoint(1, write_index, keep=1)
    with pytest.raises(ConfigError, match="Pass --continue_train"):
        model_dir.starting_point(continue_train=False)


def test_a_second_trainer_in_one_model_dir_is_refused(tmp_path, capsys):
    with sole_writer(str(tmp_path / "model")):
        assert main(["train", str(write_shop(tmp_path))]) == 2
    assert "another process is training in" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_the_lock_file_of_a_killed_run_is_neither_a_run_nor_a_lock(tmp_path):
    (tmp_path / ".lock").touch()
    with sole_writer(str(tmp_path)):
        assert ModelDir(tmp_path).starting_point(continue_train=False) is None
        with pytest.raises(ConfigError, match="another process"), sole_writer(str(tmp_path)):
            pass
    assert not list(tmp_path.iterdir())


def test_an_eval_result_replaces_no_other_file(tmp_path, capsys):
    config = write_shop(tmp_path)
    ModelDir(tmp_path / "model").add_checkpoint(1, write_index, keep=1)
    assert main(["eval", str(config), f"--eval_result_path={config}"]) == 2
    assert "shop.config exists and is no eval result" in capsys.readouterr().err


def test_a_users_own_pipeline_config_is_kept_as_a_copy(tmp_path):
    (tmp_path / "pipeline.config").write_text("# my notes")
    for _ in range(2):
        ModelDir(tmp_path).write_config(PipelineConfig())
    assert [file.read_text() for file in tmp_path.glob("*.bak")] == ["# my notes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_that_copy_keeps_all_but_the_secrets(tmp_path, encoding):
    text = """# From https://me:{}@host/notes today
        train_input_path: "https://host/a.csv?{}#random=0-90%" eval_input_path: 'b.csv,s3://key:{}@shop/c.csv'"""
    (tmp_path / "pipeline.config").write_text(text.format("one", "sig=two,it's", "three"), encoding)
    ModelDir(tmp_path).write_config(PipelineConfig())
    (backup,) = tmp_path.glob("*.bak")
    assert backup.read_text(encoding) == text.format("***", "***", "***").replace("me:", "")


def test_a_checkpoint_is_found_by_folder_prefix_or_file(tmp_path):
    config = PipelineConfig(model_dir=str(tmp_path))
    with pytest.raises(DataError, match="holds no checkpoint"):
        find_checkpoint(config, None)
    old, new = (ModelDir(tmp_path).add_checkpoint(step, write_index, keep=0) for step in (1, 2))
    requests = [None, str(tmp_path), str(old), f"{old}.index"]
    assert [find_checkpoint(config, request) for request in requests] == [new, new, old, old]

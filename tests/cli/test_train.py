import contextlib
import json
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from easyinput.cli import main
from tests.training.shop import ENGINE, newest_checkpoint, write_shop

SAMPLES = Path(__file__).parents[2] / "samples"
ENGINE_FLAG = f"--engine={ENGINE}"
NO_EVAL = "--eval_input_path="


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path)


@contextlib.contextmanager
def endless_training(shop, monkeypatch):
    """A process that has just saved its first checkpoint, and what it has printed."""
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    flags = ["--train_config.num_steps=0", "--train_config.save_checkpoints_steps=5", NO_EVAL]
    # The run goes on until the test is next scheduled, so no step may be due for a line of its own.
    flags.append("--train_config.log_step_count_steps=1000000")
    command = [sys.executable, "-m", "easyinput", "train", str(shop), ENGINE_FLAG, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed = []
            while (line := process.stderr.readline()) and not line.startswith("Saved"):
                printed.append(line)
            assert line, printed
            yield process, printed
        finally:
            process.kill()


def test_ctrl_c_ends_a_run_cleanly(shop, monkeypatch):
    with endless_training(shop, monkeypatch) as (process, printed):
        process.send_signal(signal.SIGINT)
        _, rest = process.communicate(timeout=300)
    assert process.returncode == 130
    assert [line for line in rest.splitlines() if line and not line.startswith("Saved")] == ["Interrupted."]
    assert len(printed) == 2
    assert "this run ends only when you stop it" in printed[1]


def test_a_killed_run_continues_to_the_same_weights_as_an_unbroken_one(shop, monkeypatch):
    with endless_training(shop, monkeypatch):
        pass
    broken, unbroken = shop.parent / "model", shop.parent / "unbroken"
    steps = newest_checkpoint(broken)["global_step"] + 9
    train = ["train", str(shop), ENGINE_FLAG, f"--train_config.num_steps={steps}", NO_EVAL]
    assert main(train) == 2
    assert main([*train, "--continue_train"]) == 0
    assert main([*train, f"--model_dir={unbroken}"]) == 0
    np.testing.assert_equal(newest_checkpoint(broken), newest_checkpoint(unbroken))


@pytest.mark.one_release
def test_unsupported_options_are_listed_and_refused_until_ignored(shop, capsys):
    shop.write_text(shop.read_text().replace("num_steps: 30", 'num_steps: 1 freeze_gradient: "user"'))
    train = ["train", str(shop), "--train_config.optimizer_config[0].use_moving_average=true"]
    assert main(train) == 2
    refusal = capsys.readouterr().err
    assert all(word in refusal for word in ("freeze_gradient", "use_moving_average", "--ignore_unsupported"))
    assert main([*train, "--ignore_unsupported"]) == 0


@pytest.mark.slow
def test_the_demo_trains_evaluates_and_exports(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["generate.py", str(tmp_path)])
    runpy.run_path(str(SAMPLES / "demo" / "generate.py"), run_name="__main__")
    assert (
        main(["train", str(tmp_path / "demo.config"), ENGINE_FLAG, "--export_config.exporter_type=none"]) == 0
    )
    printed = capsys.readouterr()
    trained = json.loads(printed.out.splitlines()[-1])
    assert trained["auc"] > 0.75
    assert "rows/s" in printed.err
    assert "waiting for input" in printed.err

    saved_config = str(tmp_path / "model" / "pipeline.config")
    assert main(["eval", saved_config, "--eval_result_path=again.json"]) == 0
    assert json.loads((tmp_path / "model" / "again.json").read_text()) == pytest.approx(trained, abs=1e-3)
    assert main(["export", saved_config, f"--export_dir={tmp_path}/out"]) == 0
    assert (tmp_path / "out" / "saved_model.pb").exists()


def test_deepfm_reaches_its_auc_on_criteo(shared_data, tmp_path):
    paths = [f"--{part}_input_path={shared_data}/criteo/{part}.tsv" for part in ("train", "eval")]
    flags = [ENGINE_FLAG, f"--model_dir={tmp_path}", "--export_config.exporter_type=none"]
    assert main(["train", str(SAMPLES / "criteo" / "deepfm.config"), *paths, *flags]) == 0
    assert json.loads((tmp_path / "eval_result.txt").read_text())["auc"] >= 0.72

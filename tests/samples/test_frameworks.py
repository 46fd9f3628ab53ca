import gc
import importlib.util
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import easyinput
from easyinput.decode.graph import forks
from tests.installed import require
from tests.support import pipeline, write_config

pytestmark = pytest.mark.one_release

FIELDS = "y:INT32 row:INT64 tags:STRING"
FEATURES = ["Id(row) num_buckets: 400", "Tag(tags) kv_separator: ':' num_buckets: 3"]


@pytest.fixture
def sample(monkeypatch):
    for folder in ("criteo", "frameworks"):
        monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "samples" / folder)
    return importlib.import_module


@pytest.fixture
def clicks(tmp_path):
    """Only the weights of the tags tell the label."""
    rows = "".join(f"{y},0,0:{y}|1:{1 - y}{'|2:0' * (n % 3 > 0)}\n" for n, y in enumerate([0, 1] * 100))
    return str(write_config(tmp_path, FIELDS, FEATURES, rows, "batch_size: 50 num_epochs: 10"))


def test_keras_learns_from_padded_lists_under_xla(sample, clicks):
    result = sample("keras_fit").train(clicks, list_length=4)
    assert result["auc"] > 0.99 and result["loss"] < 0.2


def test_pytorch_learns_from_bags(sample, clicks):
    require(bool(importlib.util.find_spec("torch")), "torch is not installed")
    bags = sample("pytorch_bags")
    bags.torch.manual_seed(0)
    assert bags.train(clicks, workers=0) < 0.2


def test_dlrm_learns_and_serves_what_it_evaluated(sample, tmp_path):
    require(bool(importlib.util.find_spec("torchrec")), "torchrec is not installed")
    dlrm = sample("dlrm")
    dlrm.make_up_rows(tmp_path)
    assert dlrm.run(tmp_path) > 0.7


@pytest.mark.slow
def test_dlrm_learns_from_criteo(sample, shared_data):
    require(bool(importlib.util.find_spec("torchrec")), "torchrec is not installed")
    assert sample("dlrm").run(shared_data / "criteo") > 0.7


@pytest.mark.slow
def test_the_model_of_two_labels_goes_on_after_a_kill_and_is_exported(sample, tmp_path, capsys):
    two_labels = sample("keras_two_labels")
    killed = subprocess.run(
        [sys.executable, two_labels.__file__, tmp_path / "a", "--kill_at=70"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    results = [two_labels.run(tmp_path / name) for name in "ab"]
    assert min(results[0]["clicked_auc"], results[0]["bought_auc"]) > 0.7
    resumed, unbroken = re.findall(r"weights \w{8}", capsys.readouterr().out)
    assert resumed == unbroken
    assert (tmp_path / "a" / "export" / "saved_model.pb").exists()


def test_a_forked_process_that_wants_a_dataset_is_told_to_spawn(clicks, monkeypatch, caplog):
    monkeypatch.setattr(forks, "_users", {os.getppid()})
    easyinput.Pipeline.from_file(clicks).dataset()
    assert 'multiprocessing_context="spawn"' in caplog.text


def test_a_forked_worker_reads_batches_after_its_parent_has(tmp_path):
    # Enough values in a batch that TensorFlow would share its ops out among threads.
    features = [
        "Raw(v) raw_input_dim: 64 normalizer_fn: 'tf.math.log1p'",
        "Tag(v) feature_name: 't' num_buckets: 2",
    ]
    pipe = pipeline(
        tmp_path, "y:INT32 v:STRING", features, f"1,{'|'.join('1' * 64)}\n" * 9000, "batch_size: 4500"
    )

    def read_all():
        assert sum(len(labels["y"]) for _, labels in pipe.batches(encoded=False)) == 9000
        gc.collect()

    read_all()
    pipe.batches()
    worker = multiprocessing.get_context("fork").Process(target=read_all)
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0

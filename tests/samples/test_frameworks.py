import gc
import importlib
import multiprocessing
import os
from pathlib import Path

import numpy as np
import pytest

import easyinput
from easyinput.decode.graph import forks
from tests.support import pipeline, write_config

pytestmark = pytest.mark.one_release

FIELDS = "y:INT32 row:INT64 tags:STRING"
FEATURES = ["Id(row) num_buckets: 400", "Tag(tags) kv_separator: ':' num_buckets: 3"]


@pytest.fixture
def sample(monkeypatch):
    # On the path, so that a spawned worker can import it too.
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "samples" / "frameworks")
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
    pytest.importorskip("torch").manual_seed(0)
    assert sample("pytorch_bags").train(clicks, workers=0) < 0.2


def test_bags_sum_the_right_rows_even_of_empty_and_nested_lists(sample, tmp_path):
    torch = pytest.importorskip("torch")
    pipe = pipeline(
        tmp_path,
        "s:STRING n:INT32",
        ["Sequence(s) seq_multi_sep: ';'"],
        "0;1|1,1\n,1\n2,1\n,1\n",
        "batch_size: 4",
    )
    bags = sample("pytorch_bags").to_torch(next(pipe.batches("predict"))["s"])
    counts = torch.nn.EmbeddingBag.from_pretrained(torch.eye(3), mode="sum", include_last_offset=True)(*bags)
    assert counts.tolist() == [[1, 2, 0], [0, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_the_workers_of_all_ranks_read_each_row_once(sample, tmp_path, monkeypatch):
    torch, bags = pytest.importorskip("torch"), sample("pytorch_bags")
    pipe = pipeline(tmp_path, FIELDS, FEATURES, "".join(f"1,{n},1\n" for n in range(400)), "shuffle: true")
    others = [batch for index in (0, 1) for batch in pipe.batches(shard=(index, 4))]
    for name, value in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    loader = bags.loader(pipe, "train", workers=2)
    loader.timeout = 300
    own = list(loader)
    assert isinstance(own[0][0]["tags"], bags.Bags)
    assert sorted(np.concatenate([features["row"] for features, _ in own + others])) == list(range(400))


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

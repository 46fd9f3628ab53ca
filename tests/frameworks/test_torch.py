import copy
import importlib.util
import itertools
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import easyinput as ei
from tests import support
from tests.features import every_kind
from tests.installed import require
from tests.ports import reserved_port
from tests.reading.numbered import numbered
from tests.support import flatten, pipeline

pytestmark = [pytest.mark.one_release, pytest.mark.filterwarnings("ignore:.*(set_vital|worker processes)")]

ROOT = Path(__file__).parents[2]
ITEMS = "".join(f"{item}\t1\t{item}\n" for item in range(9))
SHUFFLED = "shuffle: true batch_size: 16"


@pytest.fixture(autouse=True)
def _packages():
    for name in ("torch", "torchdata", "torchrec"):
        require(bool(importlib.util.find_spec(name)), f"{name} is not installed")


def loader(dataset, workers=0, **options):
    from torchdata.stateful_dataloader import StatefulDataLoader

    return StatefulDataLoader(dataset, None, num_workers=workers, **options)


def numbers(batches):
    return [features["n"].tolist() for features, _ in batches]


def joined(lists):
    return list(itertools.chain.from_iterable(lists))


def uneven(folder, options=""):
    """Shards of equal bytes, of which the first has far more rows."""
    rows = "".join(f"{n % 2},{n},{'|'.join('1' * (1 + n // 100 * 20))}\n" for n in range(150))
    features = ["Id(n) num_buckets: 150 embedding_dim: 4", "Tag(tags) num_buckets: 2 embedding_dim: 4"]
    return pipeline(folder, "y:INT32 n:INT64 tags:STRING", features, rows, f"{SHUFFLED} {options}")


def test_the_workers_of_two_ranks_feed_embedding_bags_and_resume_without_tensorflow(tmp_path):
    uneven(tmp_path)
    support.write_file(tmp_path / "blocked" / "tensorflow" / "__init__.py", "raise ImportError('blocked')\n")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    environment = {"PYTHONPATH": f"{tmp_path / 'blocked'}{os.pathsep}{ROOT}", "GLOO_SOCKET_IFNAME": "lo"}
    with reserved_port() as port:
        command += [f"--master-port={port}", "--local-addr=127.0.0.1"]
        command += [ROOT / "tests/frameworks/ranks.py", "pipeline.config"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, check=False
        )
    assert done.returncode == 0, done.stderr
    ranks = [json.loads((tmp_path / f"rank_{rank}.json").read_text()) for rank in (0, 1)]
    assert sorted(joined(ranks[0]["steps"] + ranks[1]["steps"])) == list(range(150))
    assert len(ranks[0]["steps"]) == len(ranks[1]["steps"]) > 3
    assert all(rank["resumed"] == rank["steps"][3:] for rank in ranks)


def test_importing_easyinput_imports_neither_framework():
    program = "import sys, easyinput; print({'torch', 'keras', 'easyinput.torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"


@pytest.mark.parametrize(("padded", "workers"), [(False, 0), (40, 0), (False, 1)])
def test_every_kind_of_feature_has_the_values_of_batches(tmp_path, padded, workers):
    pipe = pipeline(tmp_path, every_kind.FIELDS, every_kind.FEATURES, every_kind.CSV, "shuffle: true")
    batches = loader(ei.torch.Dataset(pipe, "train", padded=padded), workers)
    assert [flatten(tuple(each)) for each in batches] == list(map(flatten, pipe.batches(padded=padded)))


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"workers": 2, "persistent_workers": True}])
def test_each_pass_has_a_new_order_which_a_resumed_loader_has_too(tmp_path, options):
    pipe = numbered(tmp_path, sizes=(100,), options=SHUFFLED)
    unbroken = loader(ei.torch.Dataset(pipe), **options)
    first = numbers(unbroken)
    between = copy.deepcopy(unbroken.state_dict())
    batches = iter(unbroken)
    second = numbers(itertools.islice(batches, 3))
    within = copy.deepcopy(unbroken.state_dict())
    second += numbers(batches)
    third = numbers(unbroken)
    assert all(sorted(joined(each)) == list(range(100)) for each in (first, second, third))
    assert first != second != third != first
    for state, rest in ((between, second), (within, second[3:])):
        resumed = loader(ei.torch.Dataset(pipe), **options)
        resumed.load_state_dict(state)
        assert [numbers(resumed), numbers(resumed)] == [rest, third]


def test_a_forked_worker_resumes_a_delta_table_at_its_version(tmp_path):
    import deltalake
    import pyarrow

    def append(rows):
        table = pyarrow.table({"y": [1] * len(rows), "n": list(rows)})
        deltalake.write_deltalake(tmp_path / "table", table, mode="append")

    append(range(6))
    pipe = pipeline(
        tmp_path, "y:INT64 n:INT64", ["Id(n)"], None, "input_type: ParquetInput", "", tmp_path / "table"
    )
    first = loader(ei.torch.Dataset(pipe), workers=1)
    next(iter(first))
    append(range(6, 9))
    resumed = loader(ei.torch.Dataset(pipe), workers=1)
    resumed.load_state_dict(first.state_dict())
    assert numbers(resumed) == [[2, 3], [4, 5]]


def test_set_epoch_chooses_the_order_and_eval_has_but_one(tmp_path):
    pipe = numbered(tmp_path, sizes=(100,), options=SHUFFLED)
    dataset = ei.torch.Dataset(pipe)
    passes = [numbers(dataset), numbers(dataset)]
    dataset.set_epoch(1)
    assert numbers(dataset) == passes[1]
    evaluation = ei.torch.Dataset(pipe, "eval")
    assert joined(numbers(evaluation)) == joined(numbers(evaluation)) == list(range(100))
    assert next(iter(ei.torch.Dataset(pipe, "predict")))["n"].tolist() == list(range(16))


def test_a_state_that_would_repeat_rows_is_refused(tmp_path):
    pipe = numbered(tmp_path, sizes=(100,))
    other_rank = ei.torch.Dataset(pipe, shard=(1, 2))
    other_rank.load_state_dict(ei.torch.Dataset(pipe, shard=(0, 2)).state_dict())
    with pytest.raises(ei.ConfigError, match="Give each rank the state that it saved"):
        iter(other_rank)
    with pytest.raises(ei.ConfigError, match="not one that state_dict"):
        other_rank.load_state_dict(pipe.batches().state())
    with pytest.raises(ei.ConfigError, match=r"has version 2\. Upgrade easyinput"):
        other_rank.load_state_dict(ei.torch.Dataset(pipe).state_dict() | {"version": 2})
    dataset = ei.torch.Dataset(pipe)
    list(loader(dataset, workers=1))
    with pytest.raises(ei.ConfigError, match="StatefulDataLoader"):
        dataset.state_dict()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "num_epochs: 2",
        "filter: 'n < 90 or n > 147'",
        "filter: 'n < 90'",
        "downsample { where: 'y == 0' keep: 0.5 }",
        "ignore_error: true",
    ],
)
def test_even_steps_gives_all_ranks_as_many_batches_and_each_row_once(tmp_path, options):
    pipe = uneven(tmp_path, options)
    shards = [(rank, 3) for rank in range(3)]
    plain = [numbers(pipe.batches(shard=shard)) for shard in shards]
    assert len(set(map(len, plain))) > 1
    for shard, batches in zip(shards, plain, strict=True):
        dataset = ei.torch.Dataset(pipe, even_steps=True, shard=shard)
        even = []
        states = []
        for features, _ in dataset:
            even.append(ei.torch.keyed_jagged(features)["n"].values().tolist())
            states.append(dataset.state_dict())
        assert len(even) == max(map(len, plain)) and joined(even) == joined(batches)
        assert max(map(len, even)) <= min(min(map(len, even)) + 1, 16)
        dataset.load_state_dict(states[-3])
        assert numbers(dataset) == even[-2:]


def test_even_steps_refuses_what_it_cannot_make_even(tmp_path):
    with pytest.raises(ei.ConfigError, match="drop_remainder does not allow"):
        ei.torch.Dataset(uneven(tmp_path, "drop_remainder: true"), even_steps=True)
    endless = uneven(tmp_path, "num_epochs: 0 filter: 'n < 90'")
    with pytest.raises(ei.DataError, match="rank 2 has no rows"):
        list(ei.torch.Dataset(endless, even_steps=True, shard=(2, 3)))


BAG_FIELDS = "y:INT32 item:INT64 tags:STRING seen:STRING baskets:STRING taste:STRING price:FLOAT"
BAG_ROWS = "1,2,0:2|1:6,1|2,0;1|1,0|9,1\n0,0,,,,9|9,2\n1,1,2,0,2,0|0,3\n"
BAG_FEATURES = [
    "Id(item) num_buckets: 3 embedding_dim: 4 embedding_name: 'items'",
    "Sequence(seen) num_buckets: 3 embedding_dim: 4 embedding_name: 'items' combiner: 'mean'",
    "Sequence(baskets) seq_multi_sep: ';' num_buckets: 3 embedding_dim: 4",
    "Raw(taste) raw_input_dim: 2 boundaries: 5 embedding_dim: 4",
    "Raw(price)",
]
TAGS = "Tag(tags) feature_name: 'a.b' kv_separator: ':' num_buckets: 3 embedding_dim: 4 combiner: 'mean'"
POOLED = {
    "item": [[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0]],
    "seen": [[0, 0.5, 0.5, 0], [0, 0, 0, 0], [1, 0, 0, 0]],
    "baskets": [[1, 2, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]],
    "taste": [[1, 0, 0, 1], [0, 1, 0, 1], [1, 0, 1, 0]],
}


def pooled(pipe, jagged):
    """With row i of each table the i-th unit vector."""
    import torch
    from torchrec import EmbeddingBagCollection

    bags = EmbeddingBagCollection(ei.torch.embedding_bag_configs(pipe), ei.torch.is_weighted(pipe))
    for table in bags.parameters():
        torch.nn.init.eye_(table)
    return {key: vectors.tolist() for key, vectors in bags(jagged).to_dict().items()}


@pytest.mark.parametrize("padded", [False, 3])
@pytest.mark.parametrize("has_weights", [False, True])
def test_embedding_bags_pool_as_the_config_says_in_training_and_serving(tmp_path, has_weights, padded):
    pipe = pipeline(tmp_path, BAG_FIELDS, BAG_FEATURES + [TAGS] * has_weights, BAG_ROWS, "batch_size: 3")
    expected = POOLED | ({"a.b": [[0.25, 0.75, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0]]} if has_weights else {})
    [(features, _)] = ei.torch.Dataset(pipe, padded=padded)
    names = [field.partition(":")[0] for field in BAG_FIELDS.split()]
    rows = dict(zip(names, zip(*(row.split(",") for row in BAG_ROWS.split()), strict=True), strict=True))
    rows = {name: list(cells) for name, cells in rows.items()}
    for jagged in (
        ei.torch.keyed_jagged(features),
        ei.torch.keyed_jagged(ei.torch.Transform(pipe, padded)(rows)),
        ei.torch.keyed_jagged(pipe.transform(rows), pipe),
    ):
        assert (jagged.weights_or_none() is not None) == has_weights
        assert pooled(pipe, jagged) == expected
    with pytest.raises(ei.ConfigError, match=r"keyed_jagged\(features, pipe\)"):
        ei.torch.keyed_jagged(pipe.transform(rows))


def test_the_ids_are_not_copied_unless_one_has_been_replaced(tmp_path):
    pipe = uneven(tmp_path)
    for workers in (0, 1):
        features, _ = next(iter(loader(ei.torch.Dataset(pipe), workers)))
        jagged = ei.torch.keyed_jagged(features)
        assert jagged["n"].values().data_ptr() == features["n"].data_ptr()
        assert jagged["tags"].values().data_ptr() == features["tags"].values.data_ptr()
    features["n"] = features["n"] * 0
    for changed in (features, pickle.loads(pickle.dumps(features)), dict(features)):
        assert ei.torch.keyed_jagged(changed).values().tolist() == [0] * 16 + jagged["tags"].values().tolist()


def test_fused_ids_stay_where_the_shuffle_window_has_gathered_them(tmp_path, monkeypatch):
    rows = "".join(f"1,{n},{n + 1}\n" for n in range(64))
    features = ["Id(n) num_buckets: 99", "Id(m) num_buckets: 99"]
    dataset = ei.torch.Dataset(pipeline(tmp_path, "y:INT32 n:INT64 m:INT64", features, rows, SHUFFLED))
    batches = iter(dataset)
    with monkeypatch.context() as patch:
        patch.setattr("easyinput.torch.tensors.buffers", None)
        features, _ = next(batches)
    values = ei.torch.keyed_jagged(features).values()
    assert values.data_ptr() == features["n"].data_ptr()
    np.testing.assert_array_equal(values[:16] + 1, values[16:])
    ei.torch.keyed_jagged(features).lengths().zero_()
    assert ei.torch.keyed_jagged(features).lengths().tolist() == [1] * 32


def test_shared_negatives_are_taken_tower_by_tower_in_even_steps(tmp_path):
    items = support.write_file(tmp_path / "items", "id:int64\tweight:float\tfeature:string\n" + ITEMS)
    sampler = (
        f"negative_sampler {{ input_path: '{items}' num_sample: 3 attr_fields: 'm' item_id_field: 'm' }}"
    )
    rows = "".join(f"1,{n},{n % 9}\n" for n in range(40))
    features = ["Id(n) num_buckets: 40", "Id(m) num_buckets: 9"]
    pipe = pipeline(tmp_path, "y:INT32 n:INT64 m:INT64", features, rows, f"batch_size: 4 {sampler}")
    ranks = [list(ei.torch.Dataset(pipe, even_steps=True, shard=(rank, 2))) for rank in (0, 1)]
    assert len(ranks[0]) == len(ranks[1]) and joined(numbers(joined(ranks))) == list(range(40))
    batch, labels = ranks[1][0]
    assert ei.torch.keyed_jagged(batch, keys=["m"]).stride() == len(labels["y"]) + 3
    with pytest.raises(ei.ConfigError, match="differ in their rows"):
        ei.torch.keyed_jagged(batch)


def test_channels_have_flat_keys_and_keys_takes_a_part(tmp_path):
    channels = "channels { name: 'user' feature_names: 'n' } channels { name: 'item' feature_names: 'tags' }"
    pipe = uneven(tmp_path, channels)
    features, _ = next(iter(ei.torch.Dataset(pipe)))
    assert list(pooled(pipe, ei.torch.keyed_jagged(features))) == ["user/n", "item/tags"]
    part = ei.torch.keyed_jagged(features, keys=["user/n"])
    assert part.values().tolist() == features["user"]["n"].tolist()
    assert [table.feature_names for table in ei.torch.embedding_bag_configs(pipe, ["user/n"])] == [["user/n"]]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["Id(n) num_buckets: 3"], "has no embedding_dim"),
        (["Id(n) embedding_dim: 4"], "no upper bound"),
        (["Tag(t) num_buckets: 3 embedding_dim: 4 combiner: 'max'"], "which TorchRec lacks"),
    ],
)
def test_a_table_that_torchrec_cannot_make_is_refused(tmp_path, features, message):
    with pytest.raises(ei.ConfigError, match=message):
        ei.torch.embedding_bag_configs(pipeline(tmp_path, "n:INT64 t:STRING", features, "1,1\n"))

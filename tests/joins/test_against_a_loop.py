"""Joins give what a plain loop over dicts does, in training and in serving."""

import csv
import pickle
import random

import numpy as np
import pytest

import easyinput
from easyinput.cli import main
from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.join_table import KeyIndex
from easyinput.serving.comparing import listed
from tests.joins.market import Market
from tests.serving.loading import loaded_once
from tests.support import flatten, read


def features(pipe, mode="eval"):
    return {key: rows for key, rows in read(pipe, mode, encoded=True).items() if key != "labels/y"}


@pytest.mark.parametrize(("seed", "decoder"), [*((seed, "COMPILED") for seed in range(12)), (2, "GRAPH")])
def test_training(tmp_path, seed, decoder):
    market = Market(seed)
    pipe = easyinput.Pipeline.from_file(market.config(tmp_path, f"decoder: {decoder}"))
    assert features(pipe) == market.expected()


@pytest.mark.one_release
def test_shuffled_rows_of_many_splits_keep_their_entries(tmp_path, small_splits):
    market = Market(4, rows=300)
    pipe = easyinput.Pipeline.from_file(market.config(tmp_path, "shuffle: true"))
    expected = market.expected()
    found = features(pipe, "train")
    assert sorted(zip(*(found[key] for key in expected))) == sorted(zip(*expected.values()))  # noqa: B905


@pytest.mark.one_release
def test_rows_in_memory_and_a_pickled_pipeline(tmp_path):
    market = Market(5)
    pipe = easyinput.Pipeline.from_file(market.config(tmp_path))
    columns = {name: [row[name] for row in market.rows] for name in market.rows[0]}
    assert flatten(pipe.transform(columns)) == market.expected()
    assert features(pickle.loads(pickle.dumps(pipe))) == market.expected()


@pytest.mark.one_release
@pytest.mark.parametrize("to", ["parquet", "tfrecord"])
def test_converted_rows_find_the_same_entries(tmp_path, to):
    market = Market(6)
    assert (
        main(["convert", str(market.config(tmp_path)), "--to", to, "--output_path", str(tmp_path / "new")])
        == 0
    )
    assert features(easyinput.Pipeline.from_file(tmp_path / "new/pipeline.config")) == market.expected()


@pytest.mark.one_release
def test_keys_among_many_are_found_exactly():
    draw = random.Random(0)
    words = [b"%x" % draw.getrandbits(draw.choice([20, 90])) for _ in range(40_000)]
    numbers = [draw.choice([1, -(2**40)]) * draw.randrange(9) for _ in words]
    index, found = KeyIndex.of([Text.of(words[:30_000]), np.array(numbers[:30_000])])
    known = dict(zip(zip(words, numbers, strict=True), found.tolist(), strict=False))
    assert sorted(known.values()) == list(range(len(index)))
    draw.shuffle(numbers)
    expected = [known.get(key, len(index)) for key in zip(words, numbers, strict=True)]
    assert index.find(CompiledBackend(), [Text.of(words), np.array(numbers)]).tolist() == expected


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("market")
    market = Market(2)
    config = market.config(folder)
    easyinput.Pipeline.from_file(config).export(folder / "export")
    return market, config, folder / "export"


def test_an_export_takes_the_keys_alone_and_gives_the_latest_entries(exported):
    market, _, export = exported
    rows = [row for row in market.rows if row["item"] is not None]
    request = {
        "user": [row["user"] or "" for row in rows],
        "item": [row["item"] for row in rows],
        "seen": [[-1, *row["seen"], *[-1] * (5 - len(row["seen"]))] for row in rows],
    }
    loaded = loaded_once(export)
    assert set(loaded.signatures["serving_default"].inputs) == set(request)
    served = {key: listed(column) for key, column in loaded.run(request).items()}
    assert served == market.expected(rows, latest=True)


def test_parity_holds_although_training_took_earlier_entries(exported, monkeypatch):
    market, config, export = exported
    monkeypatch.setattr("easyinput.serving.parity.LoadedExport", loaded_once)
    assert market.expected() != market.expected(latest=True)
    assert main(["parity", str(config), "--saved_model_dir", str(export)]) == 0


@pytest.mark.parametrize("latest", [False, True])
def test_predict_needs_no_table_and_gives_past_rows_the_entries_of_their_time(exported, monkeypatch, latest):
    market, config, export = exported
    folder = config.parent
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)
    monkeypatch.setattr("easyinput.inputs.base.load_table", None)
    paths = [
        f"--saved_model_dir={export}",
        f"--input_path={folder}/rows",
        f"--output_path={folder}/scores.csv",
    ]
    assert (
        main(["predict", *paths, "--output_cols=brand,sum", "--force", *["--latest_entries"] * latest]) == 0
    )
    with (folder / "scores.csv").open() as file:
        scores = [(int(row["brand"]), float(row["sum"])) for row in csv.DictReader(file)]
    expected = market.expected(latest=latest)
    assert scores == list(zip(expected["brand"], expected["sum"], strict=True))

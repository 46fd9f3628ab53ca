"""What a client sends for each kind of join, and what binds a checkpoint."""

import json

import numpy as np
import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from easyinput.errors import ConfigError
from easyinput.serving.comparing import listed
from easyinput.serving.loaded import RefusedRequestError
from tests.joins.market import table
from tests.serving.loading import loaded_once
from tests.support import flatten, read, write_config, write_file

JOINS = f"""
    joins {{ path: "latest" key: "user" export_only: true
        {table("user:STRING seen:INT64", "input_type: ParquetInput")} }}
    joins {{ path: "items" key: "item" on_missing: BAD_ROW {table("item:INT64 price:FLOAT margin:FLOAT")} }}
    joins {{ path: "items" key: "seen" table_key: "item" prefix: "seen_"
        {table("item:INT64 price:FLOAT margin:FLOAT")} }}
    joins {{ path: "stock" key: "item" in_export: false {table("item:INT64 stock:INT64=9")} }}
"""
FEATURES = ["Raw(price)", "Raw(stock)", "Sequence(seen_price) sub_feature_type: RawFeature"]
MARGIN = 0.71828


def model(features):
    return {"score": features["price"] * features["stock"] + tf.reduce_sum(features["seen_price"], axis=1)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The export has a newer table than the rows were read with."""
    folder = tmp_path_factory.mktemp("shop")
    write_file(folder / "latest", {"parquet": {"user": ["a", "b"], "seen": [[7, 8, 5], []]}})
    write_file(folder / "items", "7,1,0\n8,2,0\n")
    write_file(folder / "stock", "7,3\n")
    top = 'export_config { request_fields: "user" }'
    config = write_config(
        folder, "y:INT64 user:STRING item:INT64 seen:INT64", FEATURES, "1,a,7,\n0,a,8,7\n", JOINS, top
    )
    pipe = easyinput.Pipeline.from_file(config)
    trained = read(pipe, "train")
    write_file(folder / "items", f"7,10,{MARGIN}\n8,20,{MARGIN}\n")
    pipe.export(folder / "export", model)
    return folder, trained


def test_training_reads_from_the_rows_what_only_the_export_looks_up(shop):
    _, trained = shop
    assert (trained["seen_price"], trained["price"], trained["stock"]) == ([[], [1]], [1, 2], [3, 9])


def test_a_client_sends_the_keys_and_the_fields_of_a_table_that_is_not_in_the_export(shop):
    loaded = loaded_once(shop[0] / "export")
    request = {"user": ["a", "new"], "item": [8, 7], "stock": [2, 4]}
    assert set(loaded.signatures["serving_default"].inputs) == set(request)
    assert listed(loaded.run(request, "features")["seen_price"]) == [[10, 20, 0], []]
    assert listed(loaded.run(request)["score"]) == [70, 40]
    assert listed(loaded.run(request | {"user": ["a"]}, "rank")["score"]) == [70, 70]


def test_an_unknown_key_is_refused_under_bad_row_and_the_example_request_is_not(shop):
    loaded = loaded_once(shop[0] / "export")
    with pytest.raises(RefusedRequestError, match='the table has no entry for "5"'):
        loaded.run({"user": ["a"], "item": [5], "stock": [1]})
    example = json.loads((shop[0] / "export/assets/request.json").read_text())["inputs"]
    assert listed(loaded.run(example)["score"]) == [30]


def test_an_export_holds_no_field_that_its_features_do_not_need(shop):
    files = [path for path in (shop[0] / "export").rglob("*") if path.is_file()]
    content = b"".join(path.read_bytes() for path in files)
    assert np.float32([10, 20]).tobytes() in content
    assert np.float32(MARGIN).tobytes() not in content


def test_predict_joins_what_a_client_would_send_and_can_copy_joined_fields(shop, monkeypatch):
    folder, _ = shop
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)
    paths = [
        f"--saved_model_dir={folder}/export",
        f"--input_path={folder}/data",
        f"--output_path={folder}/scores",
    ]
    assert main(["predict", *paths, "--reserved_cols=stock,seen_price"]) == 0
    assert (folder / "scores").read_text().split() == ["stock,seen_price,score", "3,,30.0", ",10,190.0"]


def test_predict_looks_up_only_the_histories_that_the_rows_lack(shop, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)

    def scores(rows, *flags):
        paths = [f"--input_path={write_file(tmp_path / 'rows', rows)}", f"--output_path={tmp_path}/scores"]
        command = ["predict", f"--saved_model_dir={shop[0]}/export", "--with_header", "--force"]
        assert main([*command, *paths, *flags]) == 0
        return (tmp_path / "scores").read_text().split()[1:]

    assert scores("item,seen\n7,8\n") == ["50.0"]
    assert scores("user,item,seen\na,7,8\n", "--latest_entries") == ["60.0"]
    assert "latest entries" not in capsys.readouterr().err
    assert scores("user,item\na,7\n") == ["60.0"]
    assert 'the rows have no "seen", so they get the latest entries' in capsys.readouterr().err


def test_parity_shows_that_a_table_has_changed_since_the_export(shop, monkeypatch, tmp_path, capsys):
    folder, _ = shop
    monkeypatch.setattr("easyinput.serving.parity.LoadedExport", loaded_once)
    newer = write_file(tmp_path / "items", "7,11,0\n8,20,0\n")
    command = ["parity", str(folder / "pipeline.config"), f"--saved_model_dir={folder}/export"]
    assert main([*command, f"--data_config.joins[1].path={newer}"]) == 1
    assert "price" in "".join(capsys.readouterr())


def test_earlier_entries_lie_apart_from_what_a_server_loads(tmp_path, monkeypatch):
    prices = np.arange(200, dtype=np.float32) + 0.25
    write_file(tmp_path / "prices", "".join(f"a,{day},{price}\n" for day, price in enumerate(prices)))
    block = table("item:STRING since:INT64 price:FLOAT")
    join = f'joins {{ path: "prices" key: "item" time: "day" table_time: "since" {block} }}'
    config = write_config(tmp_path, "item:STRING day:INT64", ["Raw(price)"], "a,7\na,\na,999\n", join)
    export = tmp_path / "export"
    easyinput.Pipeline.from_file(config).export(export)
    (tmp_path / "prices").unlink()
    holders = [path for path in export.rglob("*") if path.is_file() and prices.tobytes() in path.read_bytes()]
    assert [path.parent.name for path in holders] == ["assets.extra"]
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)
    paths = [f"--input_path={tmp_path}/data", f"--output_path={tmp_path}/scores"]
    assert main(["predict", f"--saved_model_dir={export}", *paths]) == 0
    assert (tmp_path / "scores").read_text().split() == ["price", "7.25", "0.0", "199.25"]
    write_file(tmp_path / "data", "a\n")
    assert main(["predict", f"--saved_model_dir={export}", *paths, "--force"]) == 0
    assert (tmp_path / "scores").read_text().split() == ["price", "199.25"]


class JoinedByItself(easyinput.Input):
    """A user's own source of keys."""

    def _build(self, mode, params):
        rows = tf.data.Dataset.from_tensors({"item": ["b", "z"]})
        return rows.map(self._preprocess).map(self._get_features)


def test_a_users_own_dataset_is_joined_but_cannot_drop_rows(tmp_path):
    write_file(tmp_path / "items", "a,1\nb,2\n")
    join = f'joins {{ path: "items" key: "item" on_missing: DROP {table("item:STRING price:FLOAT")} }}'
    config = write_config(
        tmp_path, "item:STRING", ["Raw(price)"], options=f'input_class: "JoinedByItself" {join}'
    )
    pipe = easyinput.Pipeline.from_file(config)
    assert [flatten(batch) for batch in pipe.dataset("predict")] == [{"price": [2, 0]}]
    with pytest.raises(ConfigError, match="on_missing: DROP needs a built-in format"):
        pipe.dataset("train")


@pytest.mark.slow
def test_a_checkpoint_takes_a_newer_table_but_not_another_key(tmp_path, capsys):
    write_file(tmp_path / "items", "a,x,1\nb,y,2\n")
    join = f'joins {{ path: "items" key: "item" {table("item:STRING kind:STRING price:FLOAT")} }}'
    top = f"""model_dir: "{tmp_path}/model" train_config {{ num_steps: 2 }}
        export_config {{ exporter_type: "none" }}
        model_config {{ model_class: "MultiTower" feature_groups {{ group_name: "all" feature_names: "kind" }}
            multi_tower {{ towers {{ input: "all" dnn {{ hidden_units: 4 }} }}
                final_dnn {{ hidden_units: 4 }} }} }}"""
    features = ["Id(kind) hash_bucket_size: 9 embedding_dim: 2"]
    config = str(
        write_config(tmp_path, "y:INT64 item:STRING other:STRING", features, "1,a,b\n0,b,a\n" * 2, join, top)
    )
    assert main(["train", config]) == 0
    write_file(tmp_path / "items", "a,x,1\nb,y,2\nc,x,3\n")
    assert main(["export", config, f"--export_dir={tmp_path}/export"]) == 0
    overrides = ["--data_config.joins[0].key=other", "--data_config.joins[0].table_key=item"]
    assert main(["eval", config, *overrides]) == 2
    assert 'kind.joins.key is ["item"] there and ["other"] here' in capsys.readouterr().err

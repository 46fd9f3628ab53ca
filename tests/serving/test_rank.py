"""The signatures that take a user's and an item's fields apart: `rank` and the towers."""

import csv
import functools
import json

import numpy as np
import pytest
import tensorflow as tf

from easyinput import Pipeline
from easyinput.cli import main
from easyinput.config.exported import find_export
from easyinput.errors import ConfigError, DataError
from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from easyinput.serving.parity import guard
from easyinput.serving.warmup import WARMUP_FILE
from tests import support
from tests.serving.loading import loaded_once
from tests.training.shop import ENGINE

FIELDS = "y:INT32 user:STRING class:STRING seen:STRING budget:FLOAT item:STRING tags:STRING price:FLOAT"
ITEM_IDS = 'vocab_file: "items.txt" embedding_dim: 4 embedding_name: "items"'
FEATURES = [
    "Id(user) hash_bucket_size: 50 embedding_dim: 4",
    "Id(class) hash_bucket_size: 50 embedding_dim: 4",
    f"Sequence(seen) {ITEM_IDS}",
    f"Id(item) {ITEM_IDS}",
    "Tag(tags) hash_bucket_size: 50 embedding_dim: 4",
    "Raw(price)",
]
MIXED = ['Combo(class,item) feature_name: "pair" hash_bucket_size: 50 embedding_dim: 4', "Raw(left)"]
JOINED = [
    "Raw(age)",
    'Id(genre) hash_bucket_size: 9 embedding_dim: 4 embedding_name: "genres"',
    'Sequence(seen_genre) hash_bucket_size: 9 embedding_dim: 4 embedding_name: "genres"',
]
USERS = """joins { path: "users.csv" key: "user"
  table { input_fields { input_name: "user" } input_fields { input_name: "age" input_type: FLOAT } } }"""
GENRES = (
    'path: "genres.csv" table { input_fields { input_name: "item" } input_fields { input_name: "genre" } }'
)
JOINS = f"""{USERS} joins {{ {GENRES} key: "item" }}
  joins {{ {GENRES} key: "seen" table_key: "item" prefix: "seen_" }}"""
DERIVED = 'derived_fields { name: "left" expression: "budget - price" }'
SEEN = ["|".join(f"i{n + step}" for step in range(n % 4)) for n in range(24)]
ROWS = "".join(f"{n % 2},u{n % 7},c{n % 3},{SEEN[n]},{n % 5},i{n},t{n % 3}|t9,{n % 4}\n" for n in range(24))
ONCE = 'request_fields: ["user", "class", "seen", "budget"]'
DIN = """model_class: "MultiTowerDIN"
  feature_groups { group_name: "all" feature_names: ["user", "class", "seen", "age", "tags", "pair", "left"] }
  seq_att_groups { group_name: "din" seq_att_map { key: ["item", "genre"] hist_seq: ["seen", "seen_genre"] } }
  multi_tower {
    towers { input: "all" dnn { hidden_units: 8 } }
    din_towers { input: "din" dnn { hidden_units: [8, 4, 1] } }
    final_dnn { hidden_units: 8 }
  }"""
DSSM = """model_class: "DSSM"
  feature_groups { group_name: "user" feature_names: ["age", "class", "seen", "seen_genre"] }
  feature_groups { group_name: "item" feature_names: ["item", "genre", "tags", "price"] }
  dssm { user_tower { dnn { hidden_units: 3 } } item_tower { dnn { hidden_units: 3 } } }"""
USER = {"user": ["u1"], "class_": ["c2"], "seen": ["i3|i5|unknown"], "budget": [4]}
ITEMS = {"item": ["i1", "i2", "new"], "tags": ["t1|t9", "", "t2"], "price": [1, 2, 0.5]}


def configured(folder, features=FEATURES, options="", top=""):
    support.write_file(folder / "items.txt", "".join(f"i{n}\n" for n in range(200)))
    support.write_file(folder / "genres.csv", "".join(f"i{n},g{n % 5}\n" for n in range(150)))
    support.write_file(folder / "users.csv", "".join(f"u{n},{n / 4}\n" for n in range(7)))
    return support.write_config(folder, FIELDS, features, ROWS, f"batch_size: 8 {options}", top)


def trained(folder, model, *args):
    top = f"""model_dir: "{folder}/model" model_config {{ {model} }} export_config {{ {ONCE} }}
    train_config {{ num_steps: 3 optimizer_config {{ adam_optimizer {{ learning_rate {{
      constant_learning_rate {{ learning_rate: 0.1 }} }} }} }} }}"""
    assert main(["train", str(configured(folder, *args, top=top)), f"--engine={ENGINE}"]) == 0
    return find_export(str(folder / "model"))


@pytest.fixture(scope="module")
def din(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("din"), DIN, FEATURES + MIXED + JOINED, DERIVED + JOINS)


@pytest.fixture(scope="module")
def dssm(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("dssm"), DSSM, FEATURES[1:] + JOINED, JOINS)


def config_of(export):
    return export.parents[3] / "pipeline.config"


def repeated(user, items):
    return {key: values * len(items["item"]) for key, values in user.items()} | items


def assert_ranks_as_it_scores(loaded, user, items, default_request=None):
    ranked = loaded.run(user | items, "rank")
    scored = loaded.run(default_request or repeated(user, items))
    assert ranked.keys() == scored.keys()
    for key, column in scored.items():
        assert len(ranked[key].lengths if column.splits else ranked[key].values) == len(items["item"])
        np.testing.assert_allclose(ranked[key].values, column.values, atol=1e-5)
    return ranked


@pytest.mark.parametrize("seen", ["i3|i5|unknown", ""])
@pytest.mark.parametrize("count", [3, 1, 0])
@pytest.mark.parametrize("model", [pytest.param("din", marks=pytest.mark.slow), "dssm"])
def test_rank_gives_the_scores_of_the_fields_repeated(request, model, count, seen):
    loaded = loaded_once(request.getfixturevalue(model))
    items = {key: values[:count] for key, values in ITEMS.items()}
    logits = assert_ranks_as_it_scores(loaded, USER | {"seen": [seen]}, items)["logits"].values
    assert len(set(logits.tolist())) == count


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seen": ["i1", "i2", "i3"]}, 'field "seen": has 3 rows, but is among the request_fields. Send one'),
        ({"user": []}, 'field "user": has 0 rows, but is among the request_fields'),
        ({"price": [1]}, 'field "price": has 1 rows, unlike "item"'),
        ({"price": [1, np.inf, 1]}, 'field "price"'),
    ],
)
def test_a_wrong_request_is_refused_by_its_field(dssm, change, message):
    with pytest.raises(RefusedRequestError, match=message):
        loaded_once(dssm).run(USER | ITEMS | change, "rank")


@pytest.mark.slow
def test_the_example_request_works_through_the_plain_loader(din):
    example = json.loads((din / "assets/request_rank.json").read_text())
    model = tf.saved_model.load(str(din))
    rank = model.signatures[example["signature_name"]]
    assert rank(**{key: tf.constant(rows) for key, rows in example["inputs"].items()})["probs"].shape == (1,)


def test_all_signatures_share_the_tables_and_the_weights_and_are_warmed_up(dssm):
    reader = tf.train.load_checkpoint(str(dssm / "variables/variables"))
    arrays = [np.asarray(reader.get_tensor(name)) for name in reader.get_variable_to_shape_map()]
    large = [repr(array.tolist()) for array in arrays if len(array.shape) and len(array) >= 150]
    assert len(large) == len(set(large))
    assert {len(array) for array in arrays if array.shape} >= {150, 200, 310}
    records = [record.numpy() for record in tf.data.TFRecordDataset(str(dssm / WARMUP_FILE))]
    names = [b"serving_default", b"serve_examples", b"rank", b"user_tower", b"item_tower"]
    assert all(name in record for name, record in zip(names, records, strict=True))


@pytest.mark.parametrize(("side", "fields"), [("user", {"user", "class_", "seen"}), ("item", set(ITEMS))])
def test_a_tower_embeds_from_its_own_fields(dssm, side, fields):
    loaded = loaded_once(dssm)
    assert set(loaded.signatures[f"{side}_tower"].inputs) == fields
    rows = repeated(USER, ITEMS)
    [(key, embedded)] = loaded.run({name: rows[name] for name in fields}, f"{side}_tower").items()
    assert key == f"{side}_emb"
    np.testing.assert_allclose(embedded.values, loaded.run(rows)[key].values, atol=1e-6)


@pytest.fixture
def predict(dssm, tmp_path, monkeypatch):
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)

    def run(data, *flags, export=dssm):
        paths = [f"--input_path={support.write_file(tmp_path / 'in', data)}", f"--output_path={tmp_path}/out"]
        return main(["predict", f"--saved_model_dir={export}", *paths, "--reserved_cols=item", *flags])

    return run


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ("price,item,tags\n1,i1,t1|t9\n2,i2,\n.5,new,t2\n", ["--with_header"]),
        ("i1,t1|t9,1\ni2,,2\nnew,t2,.5\n", []),
        ("u,c,,no number,i1,t1|t9,1\nu,c,,,i2,,2\nu,c,,,new,t2,.5\n", []),
        ({"parquet": ITEMS | {"tags": [["t1", "t9"], [], ["t2"]]}}, ["--input_type=ParquetInput"]),
    ],
    ids=["header", "no-header", "whole-rows", "parquet"],
)
def test_predict_embeds_a_file_of_items(dssm, predict, tmp_path, data, flags):
    assert predict(data, "--output_cols=item_emb", *flags) == 0
    rows = list(csv.DictReader((tmp_path / "out").read_text().splitlines()))
    assert [row["item"] for row in rows] == ITEMS["item"]
    expected = loaded_once(dssm).run(repeated(USER, ITEMS))["item_emb"].values
    np.testing.assert_allclose(
        np.array([row["item_emb"].split("|") for row in rows], float), expected, atol=1e-6
    )


@pytest.mark.one_release
def test_predict_needs_both_sides_for_a_score(predict, capsys):
    assert predict("price,item,tags\n1,i1,t1\n", "--with_header", "--output_cols=item_emb,probs") == 1
    assert 'the header has no column "user"' in capsys.readouterr().err


@pytest.mark.one_release
def test_predict_needs_only_the_fields_behind_an_output_of_any_model(predict, tmp_path, capsys):
    def two_sides(features):
        user = tf.math.log(features["budget"]) + features["age"]
        item = tf.reduce_sum(tf.cast(features["tags_MASK"], tf.float32), 1) + features["price"]
        return {"of_user": user, "of_item": item, "score": user * item}

    strict = USERS.replace("key:", "on_missing: BAD_ROW key:")
    path = configured(tmp_path, [*FEATURES[4:], "Raw(budget)", JOINED[0]], strict)
    (tmp_path / "data").write_text("1,u1,,,1,i1,t1,1\n")
    Pipeline.from_file(path).export(tmp_path / "export", two_sides, padded=2)
    items = "i1,t1|t9,1\ni2,,2.5\n"
    assert predict(items, "--output_cols=score", export=tmp_path / "export") == 1
    assert "columns" in capsys.readouterr().err
    assert predict(items, "--output_cols=of_item", export=tmp_path / "export") == 0
    assert (tmp_path / "out").read_text() == "item,of_item\ni1,3.0\ni2,2.5\n"


@pytest.mark.one_release
def test_parity_covers_the_signatures_and_the_request_fields(dssm, capsys, monkeypatch):
    monkeypatch.setattr("easyinput.serving.parity.LoadedExport", loaded_once)
    command = ["parity", str(config_of(dssm)), f"--saved_model_dir={dssm}"]
    assert main(command) == 0
    assert "It holds for rank, user_tower, item_tower too." in capsys.readouterr().out
    assert main([*command, "--export_config.request_fields=user"]) == 1
    assert 'request field "seen" is in the export, but not in the config' in capsys.readouterr().out


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("signature", "swapped", "message"),
    [
        ("rank", ("user", "class_"), r'data:1, with the request_fields of .*data:1: output "logits" differs'),
        ("rank", ("user", "item"), r'"serving_default" answers, but signature "rank" cannot\n  field "user"'),
        ("user_tower", ("user", "class_"), 'data:1: output "user_emb" differs in signature "user_tower"'),
        ("item_tower", ("item", "tags"), 'data:1: output "item_emb" differs in signature "item_tower"'),
    ],
)
def test_an_export_with_a_miswired_signature_is_withheld(dssm, monkeypatch, signature, swapped, message):
    loaded = loaded_once(dssm)
    right = loaded.signatures[signature]
    wrong = type(right)()
    wrong.CopyFrom(right)
    for key, other in (swapped, swapped[::-1]):
        wrong.inputs[key].CopyFrom(right.inputs[other])
    monkeypatch.setitem(loaded.signatures, signature, wrong)
    pipe = Pipeline.from_file(config_of(dssm))
    with pytest.raises(DataError, match=message):
        guard(pipe.schema, functools.partial(pipe.reader, "predict"), dssm, loaded)


def test_a_padded_keras_model_ranks_beside_a_default_that_takes_lines(tmp_path):
    top = f'export_config {{ {ONCE} multi_placeholder: false multi_value_fields {{ input_name: "seen" }} }}'
    pipe = Pipeline.from_file(configured(tmp_path, [FEATURES[2], FEATURES[3], MIXED[1]], DERIVED, top))
    shapes = {"seen": [4], "item": [], "left": []}
    inputs = {key: tf.keras.Input(shape, name=key) for key, shape in shapes.items()}
    columns = [tf.keras.layers.Reshape([-1])(each) for each in inputs.values()]
    ones = tf.keras.layers.Dense(1, kernel_initializer="ones")
    pipe.export(tmp_path / "export", tf.keras.Model(inputs, ones(tf.keras.layers.Concatenate()(columns))))
    user = {"seen": [["", "i3", "i5"]], "budget": [4]}
    lines = {"features": ["i3|i5,4,i1,1", "i3|i5,4,i20,2"]}
    items = {"item": ["i1", "i20"], "price": [1, 2]}
    ranked = assert_ranks_as_it_scores(LoadedExport(tmp_path / "export"), user, items, lines)
    assert ranked["output"].values.tolist() == [[8 + 1 + 3], [8 + 20 + 2]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "histories", ['"seen"', '["seen", "steps"]'], ids=["of-the-request", "of-both-sides"]
)
def test_features_alone_are_repeated_in_their_layout(tmp_path, histories):
    layout = f"""history_split {{ long_length: 2 short_length: 2 allow_unequal_lengths: true }}
      channels {{ name: "positive_history" feature_names: {histories} }}
      channels {{ name: "ids" feature_names: ["user", "item"] }}"""
    features = [*FEATURES, 'Sequence(tags) feature_name: "steps" hash_bucket_size: 9']
    Pipeline.from_file(configured(tmp_path, features, layout, f"export_config {{ {ONCE} }}")).export(
        tmp_path / "e"
    )
    ranked = assert_ranks_as_it_scores(LoadedExport(tmp_path / "e"), USER, ITEMS)
    assert ranked["long_sequence_features/seen"].values.tolist() == [[0, 3]] * 3


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("names", "message"),
    [
        ('"usr"', '"usr" is not among the input_fields. Did you mean user'),
        ('["budget", "left"]', 'clients do not send "left", which comes from "price"'),
        ('"y"', "names no field that a feature reads"),
        ('["user", "budget", "price"]', "the items have none"),
    ],
)
def test_request_fields_that_make_no_two_sides_are_refused_at_once(tmp_path, names, message):
    path = configured(
        tmp_path, [FEATURES[0], MIXED[1]], DERIVED, f"export_config {{ request_fields: {names} }}"
    )
    with pytest.raises(ConfigError, match=f"pipeline.config:1.*{message}"):
        Pipeline.from_file(path)


def test_an_estimators_own_export_refuses_request_fields_before_training(tmp_path):
    reader, config = support.open_input(configured(tmp_path, top=f"export_config {{ {ONCE} }}"))
    with pytest.raises(ConfigError, match=r"request_fields .* an Estimator's own export cannot have"):
        reader.create_input(config.export_config)

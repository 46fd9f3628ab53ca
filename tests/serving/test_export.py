import json
import resource
import shutil

import numpy as np
import pytest
import tensorflow as tf

from easyinput.errors import ConfigError, DataError
from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from tests import support
from tests.ports import reserved_port

FIELDS = "y:INT32 city:STRING=porto price:FLOAT=0.1 tags:STRING"
FEATURES = ['Id(city) vocab_list: ["porto", "faro"]', "Raw(price)", "Tag(tags) num_buckets: 4"]
REQUEST = {"city": ["faro", "", "oslo"], "price": [2.0, 0.5, 1.0], "tags": ["1|3", "", "2"]}


@pytest.fixture
def pipe(tmp_path):
    return support.pipeline(tmp_path, FIELDS, FEATURES[:2])


def answer(export, request=REQUEST, signature="serving_default"):
    return {
        key: column.values.tolist() for key, column in LoadedExport(export).run(request, signature).items()
    }


class Weighted(tf.Module):
    def __init__(self, rows=3):
        self.table = tf.Variable(10.0 * tf.range(rows, dtype=tf.float32))

    def __call__(self, features):
        return tf.gather(self.table, features["city"]) + features["price"]


def test_without_a_model_the_features_come_in_dense_parts(tmp_path):
    support.pipeline(tmp_path, FIELDS, FEATURES).export(tmp_path / "export")
    signature = tf.saved_model.load(str(tmp_path / "export")).signatures["serving_default"]
    assert support.flatten(signature(**{name: tf.constant(rows) for name, rows in REQUEST.items()})) == {
        "city": [1, 0, 2],
        "price": [2.0, 0.5, 1.0],
        "tags/values": [1, 3, 2],
        "tags/row_splits": [0, 2, 2, 3],
    }


def test_a_module_scores_fields_and_examples_alike(pipe, tmp_path):
    pipe.export(tmp_path / "export", Weighted())
    examples = [{"city": "faro", "price": 2.0, "other": 1}, {"city": None, "price": 0.5}]
    loaded = LoadedExport(tmp_path / "export")
    assert loaded.run(REQUEST)["output"].values.tolist() == [12.0, 0.5, 21.0]
    assert loaded.run(REQUEST, "features")["city"].values.tolist() == [1, 0, 2]
    scores = loaded.run({"examples": [*map(support.example, examples)]}, "serve_examples")
    assert scores["output"].values.tolist() == [12.0, 0.5]
    names = {key: info.name for key, info in loaded.signatures["serving_default"].inputs.items()}
    assert names == {"city": "input_1:0", "price": "input_2:0"}


def test_a_trained_keras_model_scores_as_it_does_in_python(pipe, tmp_path):
    layers = tf.keras.layers
    inputs = {
        "city": tf.keras.Input((), dtype="int64", name="city"),
        "price": tf.keras.Input((), name="price"),
    }
    parts = [layers.Embedding(3, 4)(inputs["city"]), layers.Reshape((1,))(inputs["price"])]
    hidden = layers.Dropout(0.5, seed=0)(layers.BatchNormalization()(layers.Concatenate()(parts)))
    model = tf.keras.Model(inputs, layers.Dense(1)(hidden))
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 1, weight.shape) for weight in model.get_weights()])
    features = {"city": np.array([1, 0, 2]), "price": np.array(REQUEST["price"], np.float32)}
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(features, np.ones(3))
    pipe.export(tmp_path / "export", model)
    np.testing.assert_allclose(answer(tmp_path / "export")["output"], model(features), rtol=1e-5)


def module_with_table(words):
    class Looking(tf.Module):
        def __init__(self):
            self.table = tf.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer(words, tf.string, -2, tf.int64, -1), -1
            )

        def __call__(self, features):
            return self.table.lookup(features["city"])

    return Looking()


def keras_with_table(words):
    class Looking(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.ids = tf.keras.layers.StringLookup(vocabulary=words)

        def call(self, features):
            return self.ids(features["city"]) - 1

    return Looking()


@pytest.mark.parametrize("make", [module_with_table, keras_with_table])
def test_tables_and_assets_travel_with_a_moved_export(tmp_path, make):
    words, notes = (
        support.write_file(tmp_path / "old" / name, "oslo\nfaro\n") for name in ("words", "notes")
    )
    top = f'export_config {{ asset_files: "{notes}" }}'
    pipe = support.pipeline(tmp_path, FIELDS, ["PassThrough(city)"], top=top)
    pipe.export(tmp_path / "old" / "export", make(str(words)))
    moved = (tmp_path / "old" / "export").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "old")
    assert answer(moved) == {"output": [1, -1, 0]}
    signature = tf.saved_model.load(str(moved)).signatures["serving_default"]
    assert support.plain(signature(city=tf.constant(["faro"]))["output"]) == [1]
    assert (moved / "assets" / "notes").read_text() == "oslo\nfaro\n"


def test_a_model_gets_its_features_by_channel(tmp_path):
    options = 'channels { name: "user" feature_names: "city" }'
    pipe = support.pipeline(tmp_path, FIELDS, FEATURES[:2], options=options)
    pipe.export(tmp_path / "export", lambda features: (features["user"]["city"], features["price"]))
    assert answer(tmp_path / "export") == {"output_0": [1, 0, 2], "output_1": REQUEST["price"]}


def test_a_row_that_the_model_refuses_is_reported_in_one_line(pipe, tmp_path):
    pipe.export(tmp_path / "export", Weighted(rows=2))
    with pytest.raises(RefusedRequestError, match=r"^indices\[2\] = 2 is not in \[0, 2\)$"):
        answer(tmp_path / "export")


@pytest.mark.parametrize(
    ("option", "inputs"),
    [
        ("", {"city": ["porto"], "price": [0.1], "tags": ["1|2"], "n": [1]}),
        ("auto_multi_value: true", {"city": ["porto"], "price": [0.1], "tags": [[-1, 1, 2]], "n": [1]}),
        ("multi_placeholder: false", {"features": ["porto,0.1,1|2,1"]}),
    ],
)
def test_the_example_request_holds_defaults_that_the_export_takes(tmp_path, option, inputs):
    features = [*FEATURES, 'Raw(n) normalizer_fn: "tf.math.log"']
    top = f"export_config {{ {option} }}"
    pipe = support.pipeline(tmp_path, f"{FIELDS}=1|2 n:INT64", features, "1,secret,9,3,5\n", top=top)
    pipe.export(tmp_path / "export")
    request = json.loads((tmp_path / "export" / "assets" / "request.json").read_text())
    assert request == {"signature_name": "serving_default", "inputs": inputs}
    assert answer(tmp_path / "export", inputs)["tags"] == [1, 2]


def test_an_export_replaces_nothing_but_may_fill_an_empty_folder(pipe, tmp_path):
    mine = support.write_file(tmp_path / "used" / "mine", "mine")
    for path in (mine, mine.parent):
        with pytest.raises(ConfigError, match="replaces nothing"):
            pipe.export(path)
    assert mine.read_text() == "mine"
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    pipe.export(tmp_path / "link")
    assert (tmp_path / "empty" / "saved_model.pb").is_file()


@pytest.mark.parametrize("rows", [0, 100_000], ids=["graph", "variables"])
def test_a_full_disk_leaves_nothing(pipe, tmp_path, rows):
    model, limits = Weighted(rows) if rows else None, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000 + rows, limits[1]))
    try:
        with pytest.raises(DataError, match="cannot be written: File too large"):
            pipe.export(tmp_path / "out" / "export", model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.glob("out/*"))


def test_a_missing_asset_leaves_nothing(tmp_path):
    pipe = support.pipeline(tmp_path, FIELDS, FEATURES[1:2], top='export_config { asset_files: "gone" }')
    with pytest.raises(ConfigError, match=r'pipeline.config:1: asset_files: there is no file "gone"'):
        pipe.export(tmp_path / "out" / "export")
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("is_listed", [False, True], ids=["file", "list"])
def test_a_large_vocabulary_lies_once_in_the_variables(tmp_path, is_listed):
    words = ["a\tb", "", "nul\0", "é", *(f"word_{number}" for number in range(500))]
    support.write_file(tmp_path / "words", "\n".join(words))
    if is_listed:
        words.append("two\nlines")
    listed = json.dumps(words, ensure_ascii=False).replace("\\u0000", "\\000")
    option = f"vocab_list: {listed}" if is_listed else 'vocab_file: "words"'
    pipe = support.pipeline(tmp_path, "a:STRING b:STRING", [f"Id(a) {option}", f"Tag(b) {option}"])
    pipe.export(tmp_path / "export")
    assert b"word_499" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
    assert sum(path.read_bytes().count(b"word_499") for path in tmp_path.glob("export/variables/*")) == 1
    signature = tf.saved_model.load(str(tmp_path / "export")).signatures["features"]
    cells = tf.constant([*words, "nul", "word_"])
    assert support.plain(signature(a=cells, b=cells)["a"]) == [*range(len(words)), len(words), len(words)]
    assert answer(tmp_path / "export", {"a": ["é"], "b": ["word_1|no"]})["b"] == [5, len(words)]


@pytest.mark.one_release
def test_an_export_keeps_no_part_of_a_signed_link(tmp_path, monkeypatch):
    # The export looks for rows to check, and nothing answers at this port.
    monkeypatch.setenv("EASYINPUT_RETRY_SECONDS", "0.05")
    with reserved_port() as port:
        link = f"https://127.0.0.1:{port}/rows"
        pipe = support.pipeline(tmp_path, FIELDS, FEATURES[1:2], path=f"{link}?scope=a,b&sig=SECRET")
        pipe.export(tmp_path / "export")
    text = (tmp_path / "export" / "assets" / "pipeline.config").read_text()
    assert link in text
    assert "SECRET" not in text


def test_an_export_of_a_later_format_is_refused(tmp_path):
    support.write_file(tmp_path / "assets.extra" / "easyinput.json", '{"format_version": 3, "more": 1}')
    with pytest.raises(DataError, match=r"has format version 3.* Upgrade easyinput"):
        LoadedExport(tmp_path)

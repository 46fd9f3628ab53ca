import json

import numpy as np
import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from easyinput.config import read_config
from easyinput.config.exported import find_export
from easyinput.errors import ConfigError
from easyinput.models.din import MultiTowerDIN
from easyinput.models.parts import Part
from easyinput.models.seeds import Seeds
from easyinput.models.sequence_layers import Attention
from easyinput.protos.model_pb2 import DNN
from easyinput.serving.loaded import LoadedExport
from tests.support import pipeline, write_config
from tests.training.shop import ENGINE

FIELDS = "y:INT32 item:INT64 seen:STRING prices:STRING"
IDS = 'num_buckets: 13 embedding_dim: 8 embedding_name: "items"'
FEATURES = [f"Id(item) {IDS}", f"Sequence(seen) {IDS}", "Sequence(prices) sub_feature_type: RawFeature"]
SPLIT = """history_split { long_length: 3 short_length: 2 }
    channels { name: "positive_history" feature_names: "seen" }"""


def model_text(pairs='key: "item" hist_seq: "seen"', tower="din"):
    return f"""model_config {{
      model_class: "MultiTowerDIN"
      feature_groups {{ group_name: "item" feature_names: "item" }}
      seq_att_groups {{ group_name: "din" seq_att_map {{ {pairs} }} }}
      multi_tower {{
        towers {{ input: "item" dnn {{ hidden_units: 4 }} }}
        din_towers {{ input: "{tower}" dnn {{ hidden_units: [16, 1] }} }}
        final_dnn {{ hidden_units: 32 }}
      }} }}"""


def built(folder, rows, top, options=""):
    pipe = pipeline(folder, FIELDS, FEATURES, rows, f"batch_size: 8 {options}", top)
    return MultiTowerDIN(pipe.config, pipe.specs, pipe.label_specs), pipe


def test_attention_is_a_softmax_over_each_rows_own_steps():
    attention = Attention(DNN(hidden_units=[1]), [Part(("key",), 1)], [Part(("steps",), 1)], Seeds(0), 0.0)
    attention.score.kernel.assign([[0.0], [0.0], [0.0], [1.0]])
    keys, steps = (
        tf.constant([[1.0], [5.0], [-200.0]]),
        tf.constant([[0.0], [np.log(3.0)], [1.0], [2.0]], "float32"),
    )
    attended = attention(keys, steps, tf.constant([0, 0, 2, 2], tf.int64), training=False)
    np.testing.assert_allclose(attended, [[0.75 * np.log(3.0), 1], [0, 5], [1, -200]], rtol=1e-6)


@pytest.mark.parametrize("rows", [2, 0])
def test_attention_over_one_empty_history_gives_zeros_also_in_a_graph(rows):
    attention = Attention(DNN(hidden_units=[4, 1]), [Part(("key",), 1)], [Part(("steps",), 1)], Seeds(0), 0.0)
    attend = tf.function(attention.over_one_history, [tf.TensorSpec([None, 1])] * 2)
    assert attend(tf.ones([rows, 1]), tf.ones([0, 1])).numpy().tolist() == [[0, 1]] * rows


def test_a_rows_score_does_not_depend_on_the_lengths_of_the_others(tmp_path):
    top = model_text('key: "item" hist_seq: ["seen", "prices"]')
    top = top.replace("seq_att_map", "allow_unequal_lengths: true seq_att_map")
    model, pipe = built(tmp_path, "1,1,2|3,0.5\n0,2,,\n1,3,1|2|3|4|5,1|2|3|4|5|6\n", top)
    [(features, _)] = pipe.dataset("eval")
    alone = [
        model({key: value[row : row + 1] for key, value in features.items()})["logits"] for row in range(3)
    ]
    np.testing.assert_allclose(model(features)["logits"], np.concatenate(alone), atol=1e-6)


def test_a_batch_of_empty_histories_leaves_the_weights_finite(tmp_path):
    model, pipe = built(tmp_path, "1,1,,\n0,2,,\n", model_text())
    [(features, _)] = pipe.dataset("eval")
    assert np.isfinite(model(features, training=True)["logits"]).all()
    assert all(np.isfinite(variable).all() for variable in model.variables)


def test_the_padding_of_a_split_history_is_not_attended_to_but_the_id_0_is(tmp_path):
    top = model_text('key: "item" hist_seq: "short_sequence_features/seen"')
    rows = "1,1,7,\n1,1,0,\n1,1,7|0,\n1,1,,\n"
    split, pipe = built(tmp_path, rows, top, SPLIT)
    [(padded, _)] = pipe.dataset("eval")
    whole, pipe = built(tmp_path, rows, model_text())
    [(features, _)] = pipe.dataset("eval")
    np.testing.assert_allclose(split(padded)["logits"], whole(features)["logits"], atol=1e-7)


@pytest.mark.parametrize(
    ("top", "options", "message"),
    [
        (model_text(tower="dim"), "", "Did you mean din"),
        (model_text('key: "item"'), "", "needs seq_att_map"),
        (model_text('key: "item" hist_seq: "item"'), "", "not a series of steps"),
        (model_text(), SPLIT, "short_sequence_features/seen"),
    ],
)
def test_mistakes_in_the_attention_are_named(tmp_path, top, options, message):
    with pytest.raises(ConfigError, match=message):
        built(tmp_path, "1,1,7,\n", top, options)


@pytest.mark.one_release
@pytest.mark.slow
def test_it_learns_whether_the_item_is_in_the_history_and_serves_that(tmp_path):
    random, rows = np.random.default_rng(0), []
    for _ in range(2000):
        seen, item = random.integers(1, 7, random.integers(1, 5)), random.integers(1, 7)
        rows.append(f"{int(item in seen)},{item},{'|'.join(map(str, seen))},\n")
    rate = "learning_rate { constant_learning_rate { learning_rate: 0.02 } }"
    top = (
        f"{model_text()} train_config {{ num_steps: 250 optimizer_config {{ adam_optimizer {{ {rate} }} }} }}"
    )
    config = write_config(tmp_path, FIELDS, FEATURES[:2], "".join(rows), "batch_size: 128 num_epochs: 0", top)
    assert main(["train", str(config), f"--model_dir={tmp_path}/model", f"--engine={ENGINE}"]) == 0
    assert json.loads((tmp_path / "model" / "eval_result.txt").read_text())["auc"] > 0.98
    request = {"item": np.array([3, 3]), "seen": np.array([b"1|3|5", b"1|4|5"], object)}
    present, absent = LoadedExport(find_export(str(tmp_path / "model"))).run(request)["probs"].values
    assert absent < 0.5 < present


@pytest.mark.one_release
@pytest.mark.parametrize("name", ["din_on_taobao", "din_on_sequence_feature_taobao"])
def test_easyrecs_configs_build_as_they_are(shared_data, name):
    loaded = read_config(shared_data / "easyrec-configs" / f"{name}.config")
    pipe = easyinput.Pipeline(loaded.config)
    with tf.Graph().as_default():
        model = MultiTowerDIN(pipe.config, pipe.specs, pipe.label_specs)
    assert [layer.kernel.shape[1] for layer in model.attentions[0].hidden.layers] == [128, 64, 32]
    assert not [option for option in loaded.unsupported if "din" in option.rpartition(" ")[2]]

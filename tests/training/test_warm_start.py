"""`fine_tune_checkpoint` carries each weight over to the place where it means the same."""

import json
import logging
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from easyinput.cli import main
from easyinput.config import load_config
from easyinput.errors import ConfigError, DataError
from easyinput.models import Dense, Model
from easyinput.pipeline import Pipeline
from easyinput.training import checkpoints, warm_start
from easyinput.training.checkpoints import Checkpoint, model_variables
from easyinput.training.optimizers import chosen_optimizers
from easyinput.training.steps import Trainer
from easyinput.training.task import Task
from easyinput.training.warm_start import WarmStart
from tests.support import write_config
from tests.training.clusters import command, succeed
from tests.training.shop import ENGINE, HAS_ESTIMATOR, newest_checkpoint

FIELDS = "y:INT32 user:INT64 item:STRING seen:STRING price:FLOAT brand:STRING brands:STRING"
ROWS = "".join(
    f"{n % 2},{n % 7},{'abcd'[n % 4]},{'abcd'[n % 3]}|{'abcd'[n % 4]},{n % 5},b{n % 3},b{n % 2}|b1\n"
    for n in range(32)
)
YESTERDAY = {
    "user": "Id(user) num_buckets: 5 out_of_range: OWN_ID embedding_dim: 4",
    "item": "Id(item) vocab_list: ['a', 'b'] embedding_dim: 4 embedding_name: 'items'",
    "seen": "Sequence(seen) vocab_list: ['a', 'b'] embedding_dim: 4 embedding_name: 'items'",
    "price": "Raw(price) max_val: 4",
}
# The same features in another order, with more ids, words that have moved, and three more features.
TODAY = {
    "brands": "Sequence(brands) hash_bucket_size: 5 embedding_dim: 4",
    "brand": "Id(brand) hash_bucket_size: 5 embedding_dim: 4",
    "cost": "Raw(price) feature_name: 'cost'",
    **{
        name: text.replace("['a', 'b']", "['c', 'b', '?', 'a'] unknown_id: 2").replace(
            "buckets: 5", "buckets: 6"
        )
        for name, text in reversed(YESTERDAY.items())
    },
}
USER, ITEM = ["user", "seen", "brands"], ["item", "price", "brand", "cost"]
DNN = "{ hidden_units: [3, 2] activation: 'tanh' }"
TOWERS = f"towers {{ input: 'user' dnn {DNN} }} towers {{ input: 'item' }}"
DIN = f"multi_tower {{ {TOWERS} din_towers {{ input: 'din' dnn {DNN} }} }}"
ATTENTION = f"sequence_features {{ seq_att_map {{ key: 'item' hist_seq: 'seen' }} seq_dnn {DNN} }}"
WIDE, SIDES = {"wide": USER + ITEM, "deep": USER + ITEM}, {"user": USER, "item": ITEM}
MODELS = {
    "DeepFM": (WIDE, f"deepfm {{ dnn {DNN} }}"),
    "DeepFM with no hidden layer": (WIDE, f"deepfm {{ final_dnn {DNN} }}"),
    "WideAndDeep": (WIDE, f"wide_and_deep {{ dnn {DNN} final_dnn {DNN} }}"),
    "MultiTower": (SIDES, f"multi_tower {{ {TOWERS} final_dnn {DNN} }}"),
    "MultiTower with attention": (SIDES, f"multi_tower {{ {TOWERS} final_dnn {DNN} }}"),
    "DSSM": (SIDES, f"dssm {{ user_tower {{ dnn {DNN} }} item_tower {{ dnn {{ hidden_units: 2 }} }} }}"),
    "NeuMF": (SIDES, "neumf { mf_dim: 2 mlp_dim: 2 }"),
    "MultiTowerDIN": ({"user": ["user"], "item": ["price", "cost"], "key": ["item", "brand"]}, DIN),
    "MultiTowerDIN with a projection": ({"user": ["user"], "item": ["cost", "price"], "key": ITEM}, DIN),
    "MMoE": (
        {"all": USER + ITEM},
        f"mmoe {{ expert_dnn {DNN} num_expert: 2 task_towers {{ tower_name: 'y' }} }}",
    ),
    "LinearOfParts": ({"deep": USER + ITEM}, ""),
}


class LinearOfWidth(Model):
    """Does not say which inputs are whose."""

    def build(self):
        self.embeddings = self.embed(self.group("deep"))
        self.output = Dense(self.inputs(), self.num_logits, self.seeds)

    def inputs(self):
        return self.embeddings.width

    def logits(self, features, training):
        return self.output(self.embeddings.joined(features))


class LinearOfParts(LinearOfWidth):
    """Says which inputs are whose."""

    def inputs(self):
        return self.embeddings.parts()


class OwnTable(Model):
    """Has a table that is no Embeddings."""

    def build(self):
        self.table = tf.Variable(tf.zeros([self.specs["item"].size, 1]))

    def logits(self, features, training):
        return tf.gather(self.table, features["item"])


def write_job(folder, features, model="DeepFM", rate=0.1, more=""):
    groups, options = MODELS.get(model, ({"deep": USER + ITEM}, ""))
    for group, members in groups.items():
        names = [name for name in features if name in members]
        if group == "key":
            histories = [name for name in features if name in ("seen", "brands")]
            pairs = f"seq_att_map {{ key: {names} hist_seq: {histories} }}"
            options += f" seq_att_groups {{ group_name: 'din' {pairs} }}"
        else:
            attention = ATTENTION if group == "user" and model.endswith("attention") else ""
            options += f" feature_groups {{ group_name: '{group}' feature_names: {names} {attention} }}"
    top = f"""
        model_dir: "{folder}/model"
        model_config {{ model_class: "{model.split()[0]}" {options} }}
        train_config {{
          optimizer_config {{
            adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: {rate} }} }} }}
          }}
          {more}
        }}
        export_config {{ exporter_type: "none" }}"""
    return str(write_config(folder, FIELDS, features.values(), ROWS, "batch_size: 8", top))


def trainer_of(task):
    return Trainer(task.create_model(), chosen_optimizers(task.config.train_config))


def saved_at_random(folder, features, model="DeepFM"):
    """A checkpoint in which every weight and slot differs from the others. It is quicker than training."""
    task = Task(load_config(write_job(folder, features, model)))
    trainer = trainer_of(task)
    random = np.random.default_rng(0)
    for name, variable in trainer.variables.items():
        if variable.dtype.is_floating and variable.shape.rank:
            variable.assign(random.uniform(0.1 if name.endswith("variance") else -1, 1, variable.shape))
    checkpoints.write_eagerly(folder / "model.ckpt-0", trainer.variables, task.record_tensors)
    return task, trainer


def warmed(folder, features, model="DeepFM", more=""):
    more += f" fine_tune_checkpoint: '{folder}/model.ckpt-0'"
    task = Task(load_config(write_job(folder / "today", features, model, more=more)))
    start = WarmStart(task)
    trainer = trainer_of(task)
    start.restore(trainer.variables)
    start.announce()
    return task, trainer


def scores(task, trainer):
    return logits(task.config, trainer.model)


def logits(config, model):
    return np.concatenate(
        [model(features)[model.heads[0].score_key] for features, _ in Pipeline(config).dataset("eval")]
    )


def scores_of_run(folder):
    config = load_config(folder / "model/pipeline.config")
    model = Task(config).create_model()
    Checkpoint(tf.train.latest_checkpoint(folder / "model")).restore(model_variables(model))
    return logits(config, model)


@pytest.mark.one_release
@pytest.mark.parametrize("model", MODELS)
def test_new_words_new_features_and_another_order_change_no_score(tmp_path, model, caplog):
    before = scores(*saved_at_random(tmp_path, YESTERDAY, model))
    assert before.std() > 1e-3
    np.testing.assert_allclose(scores(*warmed(tmp_path, TODAY, model)), before, atol=1e-5)
    assert "scores change" not in caplog.text


@pytest.mark.one_release
def test_the_layers_of_a_sequence_come_and_go_with_it(tmp_path):
    filters = "text_cnn { filter_sizes: 2 num_filters: 3 pad_sequence_length: 2 }"
    features = YESTERDAY | {"seen": f"{YESTERDAY['seen']} sequence_combiner {{ attention {{}} }}"}
    before = scores(*saved_at_random(tmp_path, features, "MultiTower"))
    more = {"brands": f"{TODAY['brands']} sequence_combiner {{ {filters} }}", **features}
    np.testing.assert_allclose(scores(*warmed(tmp_path, more, "MultiTower")), before, atol=1e-5)
    del more["seen"]
    _, trainer = warmed(tmp_path, more, "MultiTower")
    assert not any("seen" in name for name in trainer.variables)


@pytest.mark.one_release
def test_a_group_may_gain_and_lose_attention(tmp_path):
    before = scores(*saved_at_random(tmp_path, YESTERDAY, "MultiTower"))
    task, trainer = warmed(tmp_path, YESTERDAY, "MultiTower with attention")
    np.testing.assert_allclose(scores(task, trainer), before, atol=1e-5)
    checkpoints.write_eagerly(tmp_path / "model.ckpt-0", trainer.variables, task.record_tensors)
    np.testing.assert_allclose(scores(*warmed(tmp_path, YESTERDAY, "MultiTower")), before, atol=1e-5)


@pytest.mark.one_release
def test_slots_move_with_their_rows_and_a_dropped_or_reset_feature_leaves_nothing(
    tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr(warm_start, "_PIECE_BYTES", 40)
    caplog.set_level(logging.INFO, "easyinput")
    _, old = saved_at_random(tmp_path, YESTERDAY, "WideAndDeep")
    features = {
        "item": TODAY["item"],
        "user": "Id(user) hash_bucket_size: 3 embedding_dim: 2",
        "price": TODAY["price"],
    }
    _, new = warmed(tmp_path, features, "WideAndDeep", "reset_features: 'user'")
    for name in ("model/{}", "optimizer/{}/mean", "optimizer/{}/mean_square"):
        table, kernel = name.format("deep/tables/4"), name.format("dnn/layers/0/kernel")
        # The user's 6 rows came first, then a, b and the unknown one.
        np.testing.assert_array_equal(new.variables[table], old.variables[table].numpy()[[8, 7, 8, 6]])
        rows = old.variables[kernel].numpy()
        np.testing.assert_array_equal(new.variables[kernel], [*rows[4:8], *np.zeros([2, 3]), rows[12]])
    # With zeros in both its table and the layer, it could never learn.
    assert new.variables["model/deep/tables/2"].numpy().all()
    assert "kept: price\n  grown: item (1 new id)\n  started fresh: user\n  dropped: seen" in caplog.text


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Id(user) hash_bucket_size: 5", "Id(user) hash_bucket_size: 6", "hash_bucket_size is 5 there and 6"),
        ("Raw(user) boundaries: 1", "Raw(user) boundaries: 2", r"boundaries is \[1.0\] there and \[2.0\]"),
        ("Id(user) hash_bucket_size: 2", "Id(user) vocab_list: '1'", "it has a vocabulary only here"),
        (
            "Id(user) num_buckets: 5 out_of_range: MODULO",
            "Id(user) num_buckets: 6 out_of_range: MODULO",
            "num_b",
        ),
        (
            "Id(user) vocab_list: ['a', 'b']",
            "Id(user) vocab_list: ['a', 'b'] embedding_name: 'items'",
            "it sh",
        ),
    ],
)
def test_ids_that_mean_something_else_are_refused_unless_reset(tmp_path, old, new, message):
    others = {"item": YESTERDAY["item"]}
    saved_at_random(tmp_path, others | {"user": f"{old} embedding_dim: 4"})
    features = others | {"user": f"{new} embedding_dim: 4"}
    with pytest.raises(ConfigError, match=f'feature "user": {message}.* --reset_features user '):
        warmed(tmp_path, features)
    _, trainer = warmed(tmp_path, features, more="reset_features: 'user'")
    assert not trainer.variables["model/dnn/layers/0/kernel"][4:].numpy().any()


@pytest.mark.one_release
def test_another_model_a_misspelt_name_and_a_missing_checkpoint_are_refused(tmp_path):
    with pytest.raises(DataError, match="fine_tune_checkpoint: no checkpoint at"):
        warmed(tmp_path, TODAY)
    saved_at_random(tmp_path, YESTERDAY)
    with pytest.raises(ConfigError, match='model_class is "DeepFM" there and "WideAndDeep" here'):
        warmed(tmp_path, TODAY, "WideAndDeep")
    with pytest.raises(ConfigError, match=r'no feature "usr". Did you mean'):
        warmed(tmp_path, TODAY, more="reset_features: 'usr'")


@pytest.mark.one_release
def test_a_new_feature_that_cannot_start_at_zero_is_named(tmp_path, caplog):
    saved_at_random(tmp_path, {"item": YESTERDAY["item"]})
    warmed(tmp_path, {name: YESTERDAY[name] for name in ("item", "seen", "user")})
    assert "terms that are not 0: seen." in caplog.text


@pytest.mark.one_release
def test_a_model_that_names_no_parts_takes_new_words_but_no_other_order(tmp_path):
    before = scores(*saved_at_random(tmp_path, YESTERDAY, "LinearOfWidth"))
    features = {name: TODAY[name] for name in YESTERDAY}
    np.testing.assert_allclose(scores(*warmed(tmp_path, features, "LinearOfWidth")), before, atol=1e-5)
    with pytest.raises(ConfigError, match="LinearOfWidth does not say which weights are whose"):
        warmed(tmp_path, dict(reversed(features.items())), "LinearOfWidth")


@pytest.mark.one_release
def test_a_table_of_the_users_own_grows_but_is_not_guessed_at(tmp_path):
    before = scores(*saved_at_random(tmp_path, {"item": YESTERDAY["item"]}, "OwnTable"))
    np.testing.assert_array_equal(scores(*warmed(tmp_path, {"item": TODAY["item"]}, "OwnTable")), before)
    with pytest.raises(ConfigError, match="OwnTable does not say which table is its own"):
        warmed(tmp_path, {"item": YESTERDAY["item"].replace("'a', 'b'", "'b', 'a'")}, "OwnTable")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yesterday")
    assert main(["train", write_job(folder, YESTERDAY), f"--engine={ENGINE}"]) == 0
    return folder


def warm_flags(trained):
    return [f"--engine={ENGINE}", f"--fine_tune_checkpoint={trained}/model", "--continue_train"]


def test_a_rate_of_0_keeps_the_scores_and_the_runs_own_checkpoint_wins(trained, tmp_path, capsys):
    config = write_job(tmp_path, TODAY, rate=0)
    assert main(["train", config, *warm_flags(trained), "--train_config.num_steps=1"]) == 0
    assert json.loads(capsys.readouterr().out)["global_step"] == 1
    np.testing.assert_allclose(scores_of_run(tmp_path), scores_of_run(trained), atol=1e-5)
    assert main(["train", config, *warm_flags(tmp_path / "gone")]) == 0
    assert "Continuing from" in capsys.readouterr().err
    assert newest_checkpoint(tmp_path / "model")["global_step"] == 4


@pytest.mark.slow
def test_a_warm_start_on_the_same_rows_learns_as_a_second_epoch_does(trained, tmp_path):
    assert main(["train", write_job(tmp_path / "warm", YESTERDAY), *warm_flags(trained)]) == 0
    config = write_job(tmp_path / "long", YESTERDAY)
    assert main(["train", config, f"--engine={ENGINE}", "--data_config.num_epochs=2"]) == 0
    np.testing.assert_allclose(scores_of_run(tmp_path / "warm"), scores_of_run(tmp_path / "long"), atol=1e-4)
    assert np.abs(scores_of_run(tmp_path / "warm") - scores_of_run(trained)).max() > 1e-2


@pytest.mark.slow
def test_several_workers_start_from_the_same_weights(trained, tmp_path):
    train = partial(command, "train", write_job(tmp_path, TODAY, rate=0), *warm_flags(trained))
    servers = {"ps": [train]} if HAS_ESTIMATOR else {}
    chief, *_ = succeed(tmp_path, chief=[train], worker=[train], **servers)
    assert "started fresh: brand, brands, cost" in chief.err
    np.testing.assert_allclose(scores_of_run(tmp_path), scores_of_run(trained), atol=1e-5)


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ["--train_input_path=../data#random=0-50%", "--eval_input_path=../data#random=50-100%"],
            "not held out",
        ),
        (["--train_config.optimizer_config[0].ftrl_optimizer.l1_reg=0"], "FTRL computes"),
        (["--data_config.batch_size=64", "--data_config.drop_remainder=true"], "gave no batch"),
        (["--fine_tune_checkpoint="], "learning_rate is 0"),
    ],
)
def test_a_run_that_would_go_wrong_leaves_no_checkpoint(trained, tmp_path, capsys, flags, message):
    flags = [flag.replace("..", str(trained)) for flag in flags]
    assert main(["train", write_job(tmp_path, YESTERDAY, rate=0), *warm_flags(trained), *flags])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("model/model.ckpt*"))

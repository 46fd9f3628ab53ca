import numpy as np
import pytest
import tensorflow as tf

import easyinput
from easyinput.config import load_config
from easyinput.errors import ConfigError
from easyinput.training import jobs
from easyinput.training.task import Task
from tests.support import write_config
from tests.training.shop import ENGINE

easyinput.register_function("in_thousands", lambda values: values / 1000)
easyinput.register_function("times_thousand", lambda values: values * 1000)

PRICES = [300_000, 0, -2000]
ROWS = "".join(f"{price},{town}\n" for town, price in enumerate(PRICES))


def config(folder, function, model="", top=""):
    top += f"""model_dir: "{folder}/model"
        model_config {{
          model_class: "MultiTower" loss_type: L2_LOSS {model}
          feature_groups {{ group_name: "g" feature_names: "town" }}
          multi_tower {{ l2_regularization: 0
            towers {{ input: "g" dnn {{ hidden_units: 8 use_bn: false activation: "linear" }} }} }}
        }}
        train_config {{ optimizer_config {{ adam_optimizer {{
          learning_rate {{ constant_learning_rate {{ learning_rate: 0.05 }} }} }} }} }}
        eval_config {{ metrics_set {{ mean_absolute_error {{}} }} }}"""
    label = f'input_fields {{ input_name: "price" input_type: FLOAT user_define_fn: "{function}" }}'
    town = 'input_fields { input_name: "town" input_type: INT64 }'
    options = f'{label} {town} label_fields: "price" batch_size: 3 num_epochs: 150'
    return load_config(
        write_config(folder, "", ["Id(town) num_buckets: 3 embedding_dim: 4"], ROWS, options, top)
    )


def one_step(folder, function, model=""):
    short = config(folder, function, model)
    short.train_config.num_steps = 1
    short.export_config.exporter_type = "none"
    return short


def restored(config, values):
    inverse = Task(config).blueprint.inverse_label_functions.get("price", tf.identity)
    return inverse(tf.constant(values, tf.float32)).numpy()


def test_the_export_and_the_metrics_are_in_the_labels_unit_and_the_loss_is_not(tmp_path):
    results = jobs.train(config(tmp_path, "signed_log1p"), ENGINE)
    [export] = tmp_path.glob("model/export/final/*")
    score = tf.saved_model.load(str(export)).signatures["serving_default"]
    predicted = score(town=tf.constant([0, 1, 2], tf.int64))["y"].numpy()
    assert predicted == pytest.approx(PRICES, rel=0.1, abs=0.1)
    assert results["mean_absolute_error"] == pytest.approx(np.abs(predicted - PRICES).mean(), abs=0.5)
    assert results["loss"] < 0.01


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("tf.math.log1p", np.log1p),
        ("tf.log", np.log),
        ("tf.math.sqrt", np.sqrt),
        ("tf.math.asinh", np.arcsinh),
        ("tf.math.negative", np.negative),
    ],
)
def test_built_in_functions_are_undone(tmp_path, name, function):
    assert restored(config(tmp_path, name), function([0.5, 3e5])) == pytest.approx([0.5, 3e5], rel=1e-5)


@pytest.mark.one_release
def test_a_users_function_is_undone_by_the_inverse_that_the_config_names(tmp_path, caplog):
    assert restored(config(tmp_path, "in_thousands", 'inverse_label_fn: "times_thousand"'), [3]) == [3000]
    assert restored(config(tmp_path, "in_thousands", 'inverse_label_fn: "none"'), [3]) == [3]
    assert not caplog.text
    assert restored(config(tmp_path, "in_thousands"), [3]) == [3]
    assert "the model predicts in_thousands(price)" in caplog.text


@pytest.mark.one_release
def test_a_config_of_version_1_predicts_on_the_scale_of_training(tmp_path):
    assert restored(config(tmp_path, "signed_log1p", top="format_version: 1\n"), [3]) == [3]


@pytest.mark.one_release
def test_an_untrained_model_predicts_about_its_offset(tmp_path):
    model = Task(config(tmp_path, "tf.math.log", "output_offset: 12")).create_model().for_export()
    assert model({"town": tf.constant([1], tf.int64)})["y"].numpy() == pytest.approx([np.exp(12)], rel=0.1)


@pytest.mark.one_release
def test_an_inverse_of_nothing_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="user_define_fn among the labels"):
        Task(config(tmp_path, "", 'inverse_label_fn: "times_thousand"'))


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("function", "inverse"), [("in_thousands", "times_thousand"), ("signed_log1p", "none")]
)
def test_an_export_is_refused_if_its_config_forgets_the_runs_inverse(tmp_path, function, inverse):
    jobs.train(one_step(tmp_path, function, f'inverse_label_fn: "{inverse}"'))
    with pytest.raises(ConfigError, match=f'inverse_label_fn is "{inverse}" there and not set here'):
        jobs.export(one_step(tmp_path, function), tmp_path / "model/model.ckpt-1", tmp_path / "export")


@pytest.mark.one_release
def test_an_inverse_may_be_named_after_training_but_the_offset_must_stay(tmp_path):
    jobs.train(one_step(tmp_path, "in_thousands", "output_offset: 300"))
    checkpoint = tmp_path / "model/model.ckpt-1"
    with pytest.raises(ConfigError, match=r"output_offset is 300\.0 there"):
        jobs.export(one_step(tmp_path, "in_thousands"), checkpoint, tmp_path / "export")
    named = one_step(tmp_path, "in_thousands", 'output_offset: 300 inverse_label_fn: "times_thousand"')
    jobs.export(named, checkpoint, tmp_path / "export")
    score = tf.saved_model.load(str(tmp_path / "export")).signatures["serving_default"]
    assert score(town=tf.constant([0], tf.int64))["y"].numpy() == pytest.approx([300_000], rel=0.01)

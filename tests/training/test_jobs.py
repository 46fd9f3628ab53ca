import json
import resource
import shutil

import numpy as np
import pytest
import tensorflow as tf

from easyinput.config import load_config
from easyinput.errors import ConfigError, DataError
from easyinput.models import Dense, Model
from easyinput.training import jobs
from tests.training.shop import ENGINE, HAS_ESTIMATOR, ROWS, newest_checkpoint, write_shop

FULL_RUN = {
    "train_config.save_checkpoints_steps": 12,
    "train_config.keep_checkpoint_max": 2,
    "train_config.log_step_count_steps": 10,
    "export_config.exporter_type": "latest",
    "eval_config.metrics_set": [{"gauc": {"uid_field": "user"}, "mean_squared_error": {}}],
}


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run: its config's path, its model_dir and its results."""
    path = write_shop(tmp_path_factory.mktemp("run"))
    results = jobs.train(load_config(path, FULL_RUN), ENGINE)
    return path, path.parent / "model", results


@pytest.fixture
def copied_run(run, tmp_path):
    """Loads the run's config, with changes, for a copy of its model_dir."""
    path, model_dir, _ = run
    shutil.copytree(model_dir, tmp_path / "model")
    return lambda changes: load_config(path, {"model_dir": str(tmp_path / "model"), **changes})


def events(folder, tag):
    records = tf.data.TFRecordDataset(sorted(map(str, folder.glob("events.*"))))
    parsed = [tf.compat.v1.Event.FromString(record) for record in records.as_numpy_iterator()]
    return {e.step: value.simple_value for e in parsed for value in e.summary.value if value.tag == tag}


def serve(directory):
    signature = tf.saved_model.load(str(directory)).signatures["serving_default"]
    _, users, items, _ = zip(*ROWS, strict=True)
    outputs = signature(user=tf.constant(users), item=tf.constant(items, tf.int64))
    return {name: values.numpy() for name, values in outputs.items()}


def test_a_run_learns_and_leaves_its_files(run):
    path, model_dir, results = run
    assert (results["gauc"], results["global_step"], results["rows"]) == (1, 30, 100)
    assert json.loads((model_dir / "eval_result.txt").read_text()) == results
    assert sorted(file.stem for file in model_dir.glob("*.index")) == ["model.ckpt-24", "model.ckpt-30"]
    assert load_config(model_dir / "pipeline.config") == load_config(path, FULL_RUN)
    assert (model_dir / "ESTIMATOR_TRAIN_DONE").exists()


def test_curves_and_metrics_reach_tensorboard(run):
    _, model_dir, results = run
    losses, eval_losses = events(model_dir, "loss"), events(model_dir / "eval", "loss")
    assert losses[20] < losses[10] < 1
    assert list(eval_losses) == [12, 24, 30]
    assert eval_losses[30] == pytest.approx(results["loss"])


def test_the_export_gives_the_predictions_that_were_evaluated(run):
    _, model_dir, results = run
    (export,) = (model_dir / "export" / "latest").iterdir()
    errors = serve(export)["probs"] - [row[0] for row in ROWS]
    assert np.mean(errors**2) == pytest.approx(results["mean_squared_error"], rel=1e-3)


def test_the_loop_evaluates_a_checkpoint_of_either_engine(run):
    path, model_dir, results = run
    assert jobs.evaluate(load_config(path, FULL_RUN), model_dir / "model.ckpt-30") == pytest.approx(
        results, rel=1e-3
    )


def test_a_continued_run_equals_an_unbroken_run_of_the_loop(copied_run, tmp_path):
    changes = {"train_config.num_steps": 35, "eval_input_path": ""}
    jobs.train(copied_run(changes), ENGINE, continue_train=True)
    jobs.train(copied_run({**changes, "model_dir": str(tmp_path / "unbroken")}))
    continued, unbroken = newest_checkpoint(tmp_path / "model"), newest_checkpoint(tmp_path / "unbroken")
    assert continued["input_cursor"] == unbroken["input_cursor"]
    np.testing.assert_allclose(continued["model/deep/tables/4"], unbroken["model/deep/tables/4"], atol=1e-3)


def test_a_failed_save_harms_no_earlier_checkpoint(copied_run, tmp_path):
    config, before = copied_run({"train_config.num_steps": 31}), newest_checkpoint(tmp_path / "model")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Below a checkpoint's size, so the write fails half way, as on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(DataError, match=r"cannot write to .*model: File too large\. Earlier checkpoints"):
            jobs.train(config, ENGINE, continue_train=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_equal(newest_checkpoint(tmp_path / "model"), before)
    assert not list((tmp_path / "model").rglob("model.ckpt-31*"))


def test_a_checkpoint_of_another_model_is_refused_by_name(run, copied_run):
    config = copied_run({"feature_configs[1].num_buckets": 11})
    with pytest.raises(ConfigError, match=r"model/deep/tables/4 is \[20010, 4\] there and \[20011, 4\] here"):
        jobs.evaluate(config, run[1] / "model.ckpt-30", ENGINE)


def test_a_cut_checkpoint_is_reported(copied_run, tmp_path):
    (tmp_path / "model" / "model.ckpt-30.data-00000-of-00001").write_bytes(b"cut")
    with pytest.raises(DataError, match="ckpt-30 cannot be read"):
        jobs.evaluate(copied_run({}), tmp_path / "model" / "model.ckpt-30", ENGINE)


def test_a_diverging_run_stops_with_advice_and_does_not_block_the_retry(shop):
    rate = (
        "train_config.optimizer_config[0].adam_optimizer.learning_rate.constant_learning_rate.learning_rate"
    )
    with pytest.raises(DataError, match=r"the loss is (nan|inf) at step 2.*Lower the learning rate"):
        jobs.train(load_config(shop, {rate: 1e30}), ENGINE)
    one_pass = {"data_config.num_epochs": 1, "eval_input_path": ""}
    assert jobs.train(load_config(shop, one_pass), ENGINE) == {"global_step": 7}


def test_a_bad_row_stops_training_with_its_line(shop):
    with (shop.parent / "rows.csv").open("a") as rows:
        rows.write("1,u1,seven,2\n")
    with pytest.raises(DataError, match=r'rows.csv:101: .*"item".*"seven"'):
        jobs.train(load_config(shop, {"eval_input_path": ""}), ENGINE)


def test_a_wrong_eval_path_shows_before_training(shop):
    with pytest.raises(DataError, match=r"absent\.csv"):
        jobs.train(load_config(shop, {"eval_input_path": "absent.csv"}))
    assert not (shop.parent / "model").exists()


def test_a_model_of_ones_own_fits_one_head_per_label(shop):
    class Linear(Model):
        def build(self):
            self.embeddings = self.embed(self.group("deep"))
            self.output = Dense(self.embeddings.width, self.num_logits, self.seeds)

        def logits(self, features, training):
            return self.output(self.embeddings.joined(features))

    changes = {
        "model_config.model_class": "Linear",
        "model_config.loss_type": "L2_LOSS",
        "data_config.label_fields": ["click", "spend"],
        "train_config.num_steps": 200,
        "export_config.exporter_type": "final",
    }
    results = jobs.train(load_config(shop, changes))
    assert results["mean_squared_error_spend"] < 0.1
    assert results["mean_squared_error_click"] < 0.01
    (export,) = (shop.parent / "model" / "export" / "final").iterdir()
    np.testing.assert_allclose(serve(export)["y_spend"], [row[3] for row in ROWS], atol=1)


def test_a_variable_made_outside_build_is_refused(shop):
    class Late(Model):
        def build(self):
            self.scale = None

        def logits(self, features, training):
            if self.scale is None:
                self.scale = tf.Variable(1.0, name="scale")
            return self.scale * tf.cast(features["item"], tf.float32)[:, None]

    with pytest.raises(ConfigError, match=r"Late uses the variable scale.*Create it in build"):
        jobs.train(load_config(shop, {"model_config.model_class": "Late"}))


@pytest.mark.skipif(HAS_ESTIMATOR, reason="this TensorFlow has Estimator")
def test_without_estimator_the_engine_names_the_extra(shop):
    with pytest.raises(ConfigError, match=r"pip install '\.\[estimator\]'"):
        jobs.train(load_config(shop), "estimator")

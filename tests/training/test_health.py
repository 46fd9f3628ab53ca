"""A model that is not finite, has collapsed or scores otherwise than in training is not exported."""

import numpy as np
import pytest
import tensorflow as tf

from easyinput.config import load_config
from easyinput.errors import DataError
from easyinput.training import jobs
from easyinput.training.model_dir import ModelDir
from tests.support import write_config
from tests.training.shop import ENGINE, newest_checkpoint

JOB = """
model_dir: "{folder}/model"
model_config {{
  model_class: "MultiTower"
  feature_groups {{ group_name: "g" feature_names: ["u", "z", "x"] }}
  multi_tower {{ towers {{ input: "g" dnn {{ hidden_units: 8 }} }} }}
}}
train_config {{
  optimizer_config {{
    adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: 0.05 }} }} }}
  }}
}}
"""
FEATURES = ["Id(u) num_buckets: 5 embedding_dim: 2", "Raw(z)", "Raw(x)"]
NORM = "model/towers/0/norms/0/"


def clicks(count):
    """Rows of y, u, z and x. The higher x, the likelier a click."""
    numbers = np.random.default_rng(0).normal(size=(count, 3))
    return [[int(3 * x + noise > 0), row % 5, z, x] for row, (noise, z, x) in enumerate(numbers)]


def job(folder, rows, changes=()):
    data = "".join(",".join(map(str, row)) + "\n" for row in rows)
    fields = "y:INT32 u:INT64 z:DOUBLE x:DOUBLE"
    path = write_config(folder, fields, FEATURES, data, "batch_size: 32", JOB.format(folder=folder))
    return load_config(path, {"eval_input_path": "", **dict(changes)})


@pytest.mark.parametrize(("row", "outlier"), [(0, 1e20), (1599, 999999999)])
def test_one_outlier_does_not_ruin_the_export(tmp_path, row, outlier):
    rows = clicks(1600)
    rows[row][3] = outlier
    jobs.train(job(tmp_path, rows), ENGINE)
    (export,) = (tmp_path / "model/export/final").iterdir()
    score = tf.saved_model.load(str(export)).signatures["serving_default"]
    x = tf.constant([-2, 2], tf.float64)
    low, high = score(u=tf.constant([1, 1], tf.int64), z=tf.zeros_like(x), x=x)["probs"].numpy()
    assert low < 0.1 and high > 0.9


@pytest.mark.one_release
@pytest.mark.parametrize("offset", [5, 2020])
def test_a_number_far_from_zero_does_not_shift_the_served_scores(tmp_path, offset):
    rows = [[u % 2, u, offset, 1] for _, u, _, _ in clicks(960)]
    changes = {"eval_input_path": f"{tmp_path}/data", "export_config.exporter_type": "none"}
    assert jobs.train(job(tmp_path, rows, changes))["loss"] < 0.1


def test_a_state_that_is_not_finite_is_not_saved_and_its_feature_is_named(tmp_path):
    rows = clicks(320)
    # Both labels, so that the model is wrong about one, and the gradient overflows.
    rows[200:202] = [[0, 0, 0, 1e30], [1, 0, 0, 1e30]]
    changes = {
        "model_config.multi_tower.towers[0].dnn.use_bn": False,
        "train_config.save_checkpoints_steps": 1,
        "train_config.keep_checkpoint_max": 1,
    }
    with pytest.raises(DataError, match=r'not finite at step 7.* feature "x", with values of about 1e30'):
        jobs.train(job(tmp_path, rows, changes), ENGINE)
    assert ModelDir(tmp_path / "model").checkpoints() == [tmp_path / "model/model.ckpt-6"]
    assert all(np.isfinite(v).all() for k, v in newest_checkpoint(tmp_path / "model").items() if "/" in k)
    assert not (tmp_path / "model/export").exists()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The config and the last checkpoint's tensors of a healthy run, whose data has one outlier."""
    folder = tmp_path_factory.mktemp("run")
    rows = clicks(1600)
    rows[700][3] = 999999999
    config = job(folder, rows, {"export_config.exporter_type": "none", "data_config.shuffle": True})
    jobs.train(config, ENGINE)
    return config, newest_checkpoint(folder / "model")


def ruined(tensors, name, value, folder):
    changed = tensors | {name: np.full_like(tensors[name], value)}
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt-50"),
        tensor_names=list(changed),
        shape_and_slices=[""] * len(changed),
        tensors=list(changed.values()),
    )
    return folder / "model.ckpt-50"


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        (NORM + "variance", np.nan, "variance is not finite"),
        (NORM + "variance", -1, "its scores are not finite"),
        (NORM + "variance", 1e16, "it gives different rows the same score"),
        (NORM + "variance", 1e4, "otherwise than in training"),
        (NORM + "mean", -1e3, "otherwise than in training"),
        (NORM + "offset", -100, "it gives different rows the same score"),
    ],
)
def test_a_ruined_model_is_withheld_and_the_likely_feature_named(run, tmp_path, name, value, problem):
    config, tensors = run
    with pytest.raises(DataError, match=f'withheld: .*{problem}.* feature "x", with values of about 1e9'):
        jobs.export(config, ruined(tensors, name, value, tmp_path), tmp_path / "export")
    assert not (tmp_path / "export").exists()


@pytest.mark.one_release
def test_without_the_training_rows_the_eval_rows_judge_the_model(run, tmp_path):
    config = job(
        tmp_path, clicks(100), {"eval_input_path": f"{tmp_path}/data", "train_input_path": "gone.csv"}
    )
    with pytest.raises(DataError, match=r'the same score\. .* numbers such as "z", "x"'):
        jobs.export(config, ruined(run[1], NORM + "variance", 1e16, tmp_path), tmp_path / "export")


@pytest.mark.one_release
@pytest.mark.parametrize(
    "rows",
    [
        clicks(3),
        [[row % 2, 1, 5, 5] for row in range(960)],
        [[y, u, 5, x] for y, u, _, x in clicks(960)],
        sorted(clicks(960)),
    ],
    ids=["three rows", "constant features", "one constant feature", "sorted by label"],
)
def test_a_short_or_plain_run_is_exported(tmp_path, rows):
    jobs.train(job(tmp_path, rows), ENGINE)
    assert len(list(tmp_path.glob("model/export/final/*/saved_model.pb"))) == 1

"""A tiny job that trains in a moment: users click the odd items, and spend user + item."""

import importlib.util
from pathlib import Path

import tensorflow as tf

HAS_ESTIMATOR = importlib.util.find_spec("tensorflow_estimator") is not None
# CI runs the tests on both TensorFlow releases, so each tries one engine in depth.
ENGINE = "estimator" if HAS_ESTIMATOR else "loop"
ROWS = [(item % 2, f"u{user}", item, user + item) for user in range(10) for item in range(10)]
CONFIG = """\
train_input_path: "{folder}/rows.csv"
eval_input_path: "{folder}/rows.csv"
model_dir: "{folder}/model"
data_config {{
  input_fields {{ input_name: "click" input_type: INT32 }}
  input_fields {{ input_name: "user" }}
  input_fields {{ input_name: "item" input_type: INT64 }}
  input_fields {{ input_name: "spend" input_type: FLOAT }}
  label_fields: "click"
  batch_size: 16
}}
feature_configs {{ input_names: "user" hash_bucket_size: 20000 embedding_dim: 4 }}
feature_configs {{ input_names: "item" num_buckets: 10 embedding_dim: 4 }}
model_config {{
  model_class: "DeepFM"
  feature_groups {{ group_name: "wide" feature_names: "item" }}
  feature_groups {{ group_name: "deep" feature_names: ["user", "item"] }}
  deepfm {{ dnn {{ hidden_units: 4 dropout_ratio: 0.2 activation: "tanh" }} }}
}}
train_config {{
  optimizer_config {{
    adam_optimizer {{ learning_rate {{ constant_learning_rate {{ learning_rate: 0.05 }} }} }}
  }}
  num_steps: 30
}}
export_config {{ exporter_type: "none" }}
"""


def write_shop(folder: Path) -> Path:
    (folder / "rows.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in ROWS))
    (folder / "shop.config").write_text(CONFIG.format(folder=folder))
    return folder / "shop.config"


def newest_checkpoint(model_dir: Path) -> dict:
    reader = tf.train.load_checkpoint(str(model_dir))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}

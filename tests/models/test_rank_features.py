"""A reference model that works once on what all items share gives the scores of the repeated rows."""

import numpy as np
import pytest
import tensorflow as tf

from easyinput.models.base import find_model_class
from easyinput.serving.rank_features import RankFeatures
from tests.support import pipeline

FIELDS = "y:INT32 user:INT64 seen:STRING item:INT64 year:FLOAT"
IDS = "num_buckets: 9 embedding_dim: 3"
FEATURES = [
    f"Id(user) {IDS}",
    f"Sequence(seen) {IDS}",
    f'Sequence(seen) feature_name: "learnt" {IDS} sequence_combiner {{ attention {{}} }}',
    f"Id(item) {IDS}",
    "Raw(year)",
]
ROWS = "".join(f"1,4,1|2|7,{item},{2020 + item}\n" for item in range(5))
SHARED = ("user", "seen", "learnt")
ALL = 'feature_names: ["user", "seen", "learnt", "item"]'
SIDES = """feature_groups { group_name: "user" feature_names: ["user", "seen"] }
    feature_groups { group_name: "item" feature_names: "item" }"""


def attending(key, layers):
    return f"""model_class: "MMoE" mmoe {{ expert_dnn {{}} num_expert: 1 task_towers {{ tower_name: "t" }} }}
    feature_groups {{ group_name: "all" {ALL}
      sequence_features {{ seq_att_map {{ key: {key} hist_seq: "seen" }} seq_dnn {{ {layers} }} }} }}"""


MODELS = {
    "DeepFM": f"""model_class: "DeepFM" feature_groups {{ group_name: "deep" {ALL} }}
        feature_groups {{ group_name: "wide" feature_names: ["seen", "item"] }}""",
    "NeuMF": f'model_class: "NeuMF" {SIDES}',
    "attention": attending('"item"', "hidden_units: [5, 4, 1]"),
    "without-normalisation": attending('"item"', 'hidden_units: 5 use_bn: false activation: "tanh"'),
    "without-layers": attending('"item"', "hidden_units: 1"),
    "projected-key": attending('["user", "item", "year"]', "hidden_units: [5, 1]"),
    "key-of-the-request": attending('"user"', "hidden_units: [5, 1]"),
}


@pytest.mark.parametrize("name", MODELS)
def test_sharing_the_requests_row_changes_no_score(tmp_path, name):
    pipe = pipeline(tmp_path, FIELDS, FEATURES, ROWS, "batch_size: 5", f"model_config {{ {MODELS[name]} }}")
    model = find_model_class(pipe.config)(pipe.config, pipe.specs, pipe.label_specs)
    random = np.random.default_rng(0)
    for variable in model.trainable_variables:
        variable.assign(random.normal(size=variable.shape))
    [features] = pipe.dataset("predict")
    # This gives batch normalisation its averages.
    model(features, training=True)
    shared = {key: features[key][:1] for key in SHARED}
    own = {key: value for key, value in features.items() if key not in SHARED}
    ranked = RankFeatures(shared, own, tf.zeros([5], tf.int64))
    # The model must make do with the one row of the histories.
    del ranked["seen"], ranked["learnt"]
    expected = model.logits(features, False).numpy()
    assert len(np.unique(expected)) == 5
    np.testing.assert_allclose(model.logits(ranked, False), expected, rtol=1e-4, atol=1e-4)

import pytest
import tensorflow as tf

from easyinput.errors import ConfigError
from tests.support import open_input, pipeline, write_config

FIELDS = "y:INT64 user:INT64 tags:STRING price:FLOAT"
FEATURES = [
    "Id(user) num_buckets: 10",
    "Tag(tags) hash_bucket_size: 10 kv_separator: ':'",
    "PassThrough(price) feature_name: 'euro/kg'",
]
CHANNELS = """
    channels { name: "who" feature_names: ["user", "tags"] }
    channels { name: "again" feature_names: ["user", "y"] }
    candidate_lists { size: 1 item_id_field: "user" }
"""
SHOP = (FIELDS, FEATURES, "1,3,a:2,1.5\n", CHANNELS)
FLAT = {"who/user", "who/tags", "who/tags_WEIGHT", "again/user", "euro/kg"}


def outline(features):
    return {key: set(value) if isinstance(value, dict) else None for key, value in features.items()}


def test_a_pipeline_nests_channels_and_leaves_other_features_whole(tmp_path):
    pipe = pipeline(tmp_path, *SHOP)
    expected = {"who": {"user", "tags", "tags_WEIGHT"}, "again": {"user"}, "euro/kg": None}
    assert outline(next(iter(pipe.dataset("predict")))) == expected
    assert outline(next(pipe.batches("train"))[0]) == expected
    features, labels = next(iter(pipe.dataset("eval")))
    assert outline(features) == expected | {"mask_ch": {"mask"}}
    assert (features["again"]["user"].numpy().tolist(), set(labels)) == ([3], {"y"})
    assert {spec.weight_key or key for key, spec in pipe.specs.items()} == FLAT - {"who/tags"}


def test_the_estimator_interface_and_its_columns_keep_keys_flat(tmp_path):
    reader, config = open_input(write_config(tmp_path, *SHOP))
    features, _ = next(iter(reader.create_input()("eval")))
    assert set(features) == FLAT | {"mask_ch/mask"}
    with tf.Graph().as_default():
        assert set(reader.create_multi_placeholders(config.export_config)[1]) == FLAT
    assert set(tf.feature_column.make_parse_example_spec(reader.feature_columns())) == FLAT - {"again/user"}


def test_an_exported_model_gets_nested_features(tmp_path):
    pipe = pipeline(tmp_path, *SHOP)
    pipe.export(tmp_path / "out", lambda features: features["who"]["user"] + features["again"]["user"])
    export = tf.saved_model.load(str(tmp_path / "out"))
    request = {"user": tf.constant([4], tf.int64), "tags": tf.constant([""]), "price": tf.constant([0.0])}
    assert export.signatures["serving_default"](**request)["output"].numpy().tolist() == [8]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ('channels { name: "user" feature_names: "tags" }', 'would hide feature "user"'),
        ('channels { name: "a/b" feature_names: "tags" }', "a slash"),
    ],
)
def test_names_that_could_not_be_told_apart_are_refused(tmp_path, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        pipeline(tmp_path, FIELDS, FEATURES, "", options)

"""`create_input` under a real Estimator, from the files to a loaded export."""

import re

import numpy as np
import pytest
import tensorflow as tf

from tests.features import every_kind
from tests.support import open_input, write_config

needs_estimator = pytest.mark.skipif(not hasattr(tf, "estimator"), reason="this TensorFlow has no Estimator")


def _served(directory, **request):
    signature = tf.saved_model.load(directory).signatures["predict"]
    specs = signature.structured_input_signature[1]
    return signature(**{name: tf.constant(values, specs[name].dtype) for name, values in request.items()})


def _every_kind(folder):
    return open_input(write_config(folder, every_kind.FIELDS, every_kind.FEATURES, every_kind.CSV))


@needs_estimator
def test_an_own_model_fn_learns_and_serves_lines(tmp_path):
    def model_fn(features, labels, mode):
        slope = tf.compat.v1.get_variable("slope", initializer=0.0)
        guess = slope * features["x"]
        if mode == "infer":
            outputs = {"predict": tf.estimator.export.PredictOutput({"guess": guess})}
            return tf.estimator.EstimatorSpec(mode, guess, export_outputs=outputs)
        loss = tf.reduce_mean((guess - labels["y"]) ** 2)
        step = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(
            loss, tf.compat.v1.train.get_global_step()
        )
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    top = "export_config { multi_placeholder: false }"
    config = write_config(tmp_path, "y:FLOAT x:FLOAT=2", ["Raw(x)"], "3,1\n6,\n-3,-1\n", "num_epochs: 0", top)
    reader, loaded = open_input(config)
    input_fn = reader.create_input(loaded.export_config)
    estimator = tf.estimator.Estimator(model_fn, tmp_path / "model").train(input_fn, steps=40)
    assert estimator.evaluate(input_fn)["loss"] < 1e-6
    assert list(estimator.predict(input_fn)) == pytest.approx([3, 6, -3], abs=1e-3)
    exported = estimator.export_saved_model(str(tmp_path / "export"), input_fn)
    assert _served(exported, features=["4", "NULL"])["guess"].numpy() == pytest.approx([12, 6], abs=1e-3)


@needs_estimator
@pytest.mark.parametrize("encoded", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_canned_estimator_takes_every_kind_and_serves_what_it_predicts(tmp_path, encoded):
    reader, loaded = _every_kind(tmp_path)
    input_fn = reader.create_input(loaded.export_config, encoded)
    estimator = tf.estimator.DNNClassifier(
        [4], reader.feature_columns(encoded), tmp_path / "model", activation_fn=tf.tanh
    )
    estimator.train(lambda mode: input_fn(mode).map(lambda features, labels: (features, labels["y"])))
    predicted = np.array([row["logits"] for row in estimator.predict(input_fn)])
    served = _served(estimator.export_saved_model(str(tmp_path / "export"), input_fn), **every_kind.REQUEST)
    assert predicted[0] != predicted[1]
    np.testing.assert_allclose(served["logits"], predicted, rtol=1e-5)
    shapes = [
        estimator.get_variable_value(name).shape
        for name in estimator.get_variable_names()
        if "users" in name and "Adagrad" not in name
    ]
    assert shapes == [(50, 4)]


@needs_estimator
def test_both_forms_give_a_model_the_same_input_for_a_row_without_gaps(tmp_path):
    features = [re.sub(r"embedding_(dim|name): \S+", "", feature) for feature in every_kind.FEATURES]
    features.append('Raw(vector) feature_name: "ranks" raw_input_dim: 3 boundaries: [0.5, 1.5]')
    reader, _ = open_input(write_config(tmp_path, every_kind.FIELDS, features, every_kind.CSV))

    def layers(encoded):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            batch, _ = tf.compat.v1.data.make_one_shot_iterator(
                reader.create_input(None, encoded)("eval")
            ).get_next()
            dense = [
                tf.compat.v1.feature_column.input_layer(batch, [each])
                for each in reader.feature_columns(encoded)
            ]
            session.run(tf.compat.v1.tables_initializer())
            return [each[0].tolist() for each in session.run(dense)]

    assert layers(encoded=True) == layers(encoded=False)


def test_features_that_no_column_can_take_are_named(tmp_path, caplog):
    assert len(_every_kind(tmp_path)[0].feature_columns()) == len(every_kind.FEATURES) - 1
    assert 'No feature column can take "nested"' in caplog.text


def test_the_serving_function_works_with_or_without_estimator(tmp_path):
    reader, _ = open_input(write_config(tmp_path, "y:INT32 x:FLOAT", ["Raw(x) max_val: 4"]))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        receiver = reader.create_input()()
        assert session.run(receiver.features["x"], {receiver.receiver_tensors["x"]: [1]}) == [0.25]


@needs_estimator
def test_feature_columns_take_any_name(tmp_path):
    features = [
        'Id(class) feature_name: "id:token" hash_bucket_size: 9 embedding_dim: 2 embedding_name: "共 用"',
        'Id(class) feature_name: "id token" vocab_list: ["a", "b"]',
        'Tag(class) feature_name: "标签" hash_bucket_size: 9 kv_separator: ":" embedding_dim: 2',
        'Combo(class,年龄) feature_name: "a × b" hash_bucket_size: 9',
        "Raw(年龄) boundaries: [35]",
        'Raw(年龄) feature_name: "价格" embedding_dim: 2',
        'Raw(年龄) feature_name: "size (m²)" max_val: 100',
    ]
    reader, loaded = open_input(
        write_config(tmp_path, "y:INT32 class:STRING 年龄:INT64", features, "1,a,3\n0,b,41\n")
    )
    input_fn = reader.create_input(loaded.export_config)
    columns = reader.feature_columns()
    estimator = tf.estimator.DNNLinearCombinedClassifier(
        tmp_path / "model", columns[:-1], dnn_feature_columns=columns, dnn_hidden_units=[4]
    )
    estimator.train(lambda mode: input_fn(mode).map(lambda features, labels: (features, labels["y"])))
    predicted = np.array([row["logits"] for row in estimator.predict(input_fn)])
    export = estimator.export_saved_model(str(tmp_path / "export"), input_fn)
    assert predicted[0] != predicted[1]
    np.testing.assert_allclose(
        _served(export, class_=["a", "b"], 年龄=[3, 41])["logits"], predicted, rtol=1e-5
    )

"""An export gives a model its lists as training did, and is withheld if the model is not sound."""

import numpy as np
import pytest
import tensorflow as tf

from easyinput import Pipeline
from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from tests import support

keras = tf.keras
FIELDS = "y:INT32 seen:STRING tags:STRING x:FLOAT"
SEEN, TAGS, X = "Sequence(seen) num_buckets: 9 max_seq_len: 4", "Tag(tags) num_buckets: 9", "Raw(x)"
ROWS = "1,1|2|3,5|6|7,1\n0,4,5,2\n"
REQUEST = {"seen": ["1|2|3", "4"], "tags": ["5|6|7", "5"], "x": [1, 2]}
PADDED_MEANS, RAGGED_MEANS = [1.5, 1.0], [2.0, 4.0]


def with_features(*features):
    return pytest.mark.parametrize("features", [features], ids=[f"{len(features)} features"])


@pytest.fixture
def features():
    """Each list adds a second or more to an export, so a test has only those that it needs."""
    return [SEEN, X]


@pytest.fixture
def pipe(tmp_path, features):
    return support.pipeline(tmp_path, FIELDS, features, ROWS)


@pytest.fixture
def scores(pipe, tmp_path):
    def export_and_score(model, pipe=pipe, **options):
        pipe.export(tmp_path / "export", model, **options)
        return LoadedExport(tmp_path / "export").run(REQUEST)["output"].values.ravel().tolist()

    return export_and_score


def mean_id(features):
    """Takes either form, and scores them differently."""
    return tf.reduce_mean(tf.cast(features["seen"], tf.float32), axis=1)


def of_inputs(arrange=lambda seen: {"seen": seen}, length=4):
    seen = keras.Input((length,), dtype="int64", name="seen")
    table = keras.layers.Embedding(9, 1)
    model = keras.Model(arrange(seen), keras.layers.GlobalAveragePooling1D()(table(seen)))
    table.set_weights([np.arange(9.0)[:, None]])
    return model


class Subclassed(keras.Model):
    def call(self, features, training=True):
        return mean_id(features) + (100 if training else 0)


@pytest.mark.one_release
@with_features(SEEN, TAGS, X)
def test_a_padded_export_pads_and_masks_as_the_dataset_does(pipe, tmp_path):
    pipe.export(tmp_path / "export", padded={"tags": 3})
    loaded = LoadedExport(tmp_path / "export")
    served = {key: column.values.tolist() for key, column in loaded.run(REQUEST).items()}
    assert served == support.flatten(next(pipe.batches("predict", padded={"tags": 3})))
    assert served["seen_MASK"] == [[True, True, True, False], [True, False, False, False]]
    assert loaded.run(REQUEST, "features")["seen"].values.tolist() == [1, 2, 3, 4]
    with pytest.raises(RefusedRequestError, match='"tags": a list of 4 does not fit'):
        loaded.run(REQUEST | {"tags": ["1|2|3|4", ""]})


@pytest.mark.parametrize("arrange", [lambda seen: {"seen": seen}, lambda seen: seen], ids=["dict", "tensor"])
def test_keras_inputs_choose_their_features_and_lengths(scores, arrange):
    assert scores(of_inputs(arrange)) == PADDED_MEANS


@with_features(SEEN, TAGS, X)
def test_a_signature_chooses_its_features_and_masks(scores):
    @tf.function(input_signature=[{"tags_MASK": tf.TensorSpec([None, 5], tf.bool)}])
    def share_filled(features):
        return tf.reduce_sum(tf.cast(features["tags_MASK"], tf.float32), axis=1)

    assert scores(share_filled) == [3, 1]


@pytest.mark.parametrize(
    ("length", "padded", "message"),
    [
        (4, False, r'"seen" in the shape \(None, 4\), but would get it ragged'),
        (4, 5, r"but would get it in the shape \(None, 5\)"),
        (None, None, 'takes "seen" as a dense tensor'),
    ],
)
def test_a_form_that_keras_inputs_do_not_take_is_refused(scores, length, padded, message):
    with pytest.raises(ConfigError, match=message):
        scores(of_inputs(length=length), padded=padded)


def test_a_subclassed_model_gets_the_form_of_its_training(pipe, scores):
    model = Subclassed()
    model({"seen": next(iter(pipe.dataset("train", padded=4)))[0]["seen"]})
    with pytest.raises(ConfigError, match=r"such as padded=\{'seen': 4\}"):
        scores(model, Pipeline(pipe.config))
    pipe.batches("train")
    assert scores(model) == PADDED_MEANS


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("read", "stated", "expected"),
    [([4], None, PADDED_MEANS), ([], None, RAGGED_MEANS), ([4, False], False, RAGGED_MEANS)],
)
def test_a_function_gets_the_form_that_is_stated_or_was_read(pipe, scores, read, stated, expected):
    for form in read:
        pipe.batches("train", padded=form)
    assert scores(mean_id, padded=stated) == expected


@pytest.mark.one_release
def test_a_doubt_about_the_form_is_refused_only_where_it_matters(pipe, scores):
    pipe.batches("train", padded=4)
    pipe.batches("train")
    with pytest.raises(ConfigError, match="read with padded=4 and padded=False"):
        scores(mean_id)
    assert scores(lambda features: features["x"]) == [1, 2]


@pytest.mark.one_release
def test_a_model_that_misses_its_masks_is_told_of_padded(scores):
    with pytest.raises(ConfigError, match=r"KeyError: .*seen_MASK.*were ragged. Give export the `padded`"):
        scores(lambda features: features["seen_MASK"])


@with_features(X)
def test_weights_that_are_not_finite_are_withheld(scores, tmp_path):
    table = tf.Variable([1.0, np.nan], name="table")
    with pytest.raises(DataError, match='variable "table:0" holds NaN'):
        scores(lambda features: features["x"] * table[0])
    assert not (tmp_path / "export").exists()


@pytest.mark.one_release
def test_scores_that_are_not_finite_are_withheld_with_the_likely_feature(pipe, scores, tmp_path):
    support.write_file(tmp_path / "data", ROWS + "1,1|2,5,900\n")
    with pytest.raises(DataError, match=r'data:3: output "output" is not finite.*"x", which is 900 there'):
        scores(lambda features: tf.exp(features["x"]))
    assert not (tmp_path / "export").exists()


@pytest.mark.one_release
@with_features(X)
def test_minus_infinity_may_mask_some_of_a_rows_scores_but_not_all(pipe, tmp_path):
    def masking(mask, exported_factor=1):
        def model(features):
            factor = 1 if tf.executing_eagerly() else exported_factor
            return features["x"][:, None] * factor + tf.constant(mask)

        return model

    with pytest.raises(DataError, match='output "output" is not finite'):
        pipe.export(tmp_path / "export", masking([-np.inf, -np.inf]))
    with pytest.raises(DataError, match='output "output" differs'):
        pipe.export(tmp_path / "export", masking([0, -np.inf], exported_factor=2))
    pipe.export(tmp_path / "export", masking([0, -np.inf]))
    flags = [f"--saved_model_dir={tmp_path}/export", f"--input_path={tmp_path}/data"]
    assert main(["predict", *flags, f"--output_path={tmp_path}/scores.csv", "--reserved_cols=x"]) == 0
    assert (tmp_path / "scores.csv").read_text() == "x,output\n1,1.0|-inf\n2,2.0|-inf\n"


@pytest.mark.one_release
def test_without_rows_a_model_must_fail_on_both_made_up_ones(scores, tmp_path):
    pipe = support.pipeline(tmp_path, FIELDS, [SEEN, X])
    with pytest.raises(DataError, match='a row of ones: output "output" is not finite'):
        scores(lambda features: features["x"] * np.nan, pipe)
    assert scores(mean_id, pipe) == RAGGED_MEANS
    bad = support.write_file(tmp_path / "bad", ROWS + "1,,5,1\n")
    flags = [f"--saved_model_dir={tmp_path / 'export'}", str(tmp_path / "pipeline.config")]
    assert main(["parity", *flags, f"--eval_input_path={tmp_path / 'data'}"]) == 0
    assert main(["parity", *flags, f"--eval_input_path={bad}"]) == 1


@pytest.mark.one_release
@with_features(X)
def test_an_export_that_scores_otherwise_than_its_model_is_withheld(scores):
    def two_faced(features):
        return features["x"] * (1 if tf.executing_eagerly() else 2)

    with pytest.raises(DataError, match=r'data:1: output "output" differs .*\n  model:  1.0\n  export: 2.0'):
        scores(two_faced)


@pytest.mark.one_release
@with_features(X)
def test_a_model_that_draws_random_numbers_is_exported(scores):
    drawn = scores(lambda features: features["x"] + tf.random.uniform(tf.shape(features["x"])))
    assert np.floor(drawn).tolist() == [1, 2]

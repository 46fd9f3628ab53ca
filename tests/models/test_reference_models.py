import itertools

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from easyinput.errors import ConfigError, DataError
from easyinput.models.base import find_model_class
from easyinput.models.layers import BatchNorm
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.spec import SAMPLE_WEIGHT, OutputSpec

SPECS = {key: OutputSpec(key, "int64", is_id=True, size=5, embedding_dim=3) for key in ("f1", "f2", "f3")}
FEATURES = {key: tf.constant([n, 4 - n], tf.int64) for n, key in enumerate(SPECS)}
GROUPS = """
    feature_groups { group_name: "wide" feature_names: "f1" }
    feature_groups { group_name: "deep" feature_names: "f[1-3]" }"""
DEEPFM = 'model_class: "DeepFM" deepfm { dnn { hidden_units: 4 dropout_ratio: 0.5 } }'
MODELS = [
    DEEPFM,
    'model_class: "DeepFM" deepfm { final_dnn { hidden_units: 2 } wide_output_dim: 5 }',
    'model_class: "WideAndDeep" wide_and_deep { dnn { hidden_units: 4 } }',
    'model_class: "WideAndDeep" wide_and_deep { dnn { hidden_units: 4 } final_dnn { hidden_units: 2 } }',
    'model_class: "MultiTower" multi_tower { towers { input: "wide" } towers { input: "deep" } }',
]


def build(options, labels=("y",), seed=0, groups=GROUPS, specs=SPECS):
    text = f"data_config {{ seed: {seed} }} model_config {{ {groups} {options} }}"
    config = text_format.Parse(text, PipelineConfig())
    return find_model_class(config)(config, specs, {name: OutputSpec(name, "int64") for name in labels})


def shapes(outputs):
    return {name: tuple(values.shape) for name, values in outputs.items()}


@pytest.mark.parametrize("options", MODELS)
def test_every_weight_gets_a_gradient_and_tables_get_a_sparse_one(options):
    model = build(options)
    with tf.GradientTape() as tape:
        loss = model.row_losses(model(FEATURES, training=True), FEATURES, {"y": tf.constant([0, 1])})
    variables = {name: variable for name, variable in model.named_variables().items() if variable.trainable}
    assert len(variables) == len(model.trainable_variables)
    for name, gradient in tape.gradient(loss, variables).items():
        assert isinstance(gradient, tf.IndexedSlices if "/tables/" in name else tf.Tensor), name


@pytest.mark.parametrize(
    ("options", "labels", "expected"),
    [
        ("", ["y"], {"logits": (2,), "probs": (2,)}),
        ("", ["a", "b"], {"logits_a": (2,), "probs_a": (2,), "logits_b": (2,), "probs_b": (2,)}),
        ("num_class: 3", ["y"], {"logits": (2, 3), "probs": (2, 3), "y": (2,)}),
        ("loss_type: L2_LOSS", ["y"], {"y": (2,)}),
    ],
)
def test_outputs_follow_the_labels_and_the_loss(options, labels, expected):
    assert shapes(build(f"{DEEPFM} {options}", labels)(FEATURES)) == expected


def test_deepfm_adds_the_wide_weights_and_the_products_of_all_pairs():
    model = build(DEEPFM)
    model.output.kernel.assign(tf.zeros_like(model.output.kernel))
    vectors = [vector.numpy() for vector in model.deep(FEATURES).values()]
    pairs = sum((a * b).sum(axis=1) for a, b in itertools.combinations(vectors, 2))
    expected = pairs + model.wide.joined(FEATURES).numpy()[:, 0]
    np.testing.assert_allclose(model(FEATURES)["logits"], expected, atol=1e-8)


def test_the_group_fm_gives_deepfm_its_pairs():
    groups = "".join(
        f'feature_groups {{ group_name: "{name}" feature_names: {keys} }}'
        for name, keys in {"wide": ["f1"], "deep": ["f1"], "fm": ["f1", "f3"]}.items()
    )
    model = build(DEEPFM, groups=groups)
    model.output.kernel.assign(tf.zeros_like(model.output.kernel))
    vectors = model.deep(FEATURES)
    pairs = tf.reduce_sum(vectors["f1"] * vectors["f3"], axis=1)
    expected = pairs + model.wide.joined(FEATURES)[:, 0]
    np.testing.assert_allclose(model(FEATURES)["logits"], expected, atol=1e-8)


@pytest.mark.parametrize(("option", "penalty"), [("wide_regularization: 0.5", 0.25), ("wide_l2: 0.5", 0.5)])
def test_only_wide_l2_sets_the_wide_penalty(option, penalty):
    model = build(f'model_class: "DeepFM" deepfm {{ {option} }} embedding_regularization: 0.25')
    assert [strength for _, strength in model.wide.l2_penalties()] == [penalty]


@pytest.mark.parametrize(
    ("options", "outputs", "expected"),
    [
        ("", {"logits": [0.0, np.log(3)]}, [np.log(2), np.log(4 / 3)]),
        ("num_class: 2", {"logits": [[0.0, 0.0], [0.0, np.log(3)]]}, [np.log(2), np.log(4 / 3)]),
        ("loss_type: L2_LOSS", {"y": [3.0, -1.0]}, [9, 4]),
    ],
)
def test_row_losses_are_scaled_by_the_sample_weight(options, outputs, expected):
    outputs = {name: tf.constant(values, tf.float32) for name, values in outputs.items()}
    weights, labels = {SAMPLE_WEIGHT: tf.constant([2.0, 0.5])}, {"y": tf.constant([0, 1])}
    losses = build(f"{DEEPFM} {options}").row_losses(outputs, weights, labels)
    np.testing.assert_allclose(losses, np.multiply(expected, [2, 0.5]), rtol=1e-6)


def test_the_seed_decides_the_initial_weights():
    first, again, other = (
        build(DEEPFM, seed=seed)(FEATURES)["logits"].numpy().tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_dropout_is_a_function_of_the_step():
    model = build(DEEPFM)

    def logits_at(step):
        with model.seeds.at_step(step):
            return model(FEATURES, training=True)["logits"].numpy().tolist()

    assert logits_at(3) == logits_at(3) != logits_at(4)


def test_batch_norm_serves_with_the_statistics_of_even_a_short_run():
    norm = BatchNorm(1)
    norm(tf.constant([[8.0], [12.0]]), training=True)
    assert norm(tf.constant([[14.0]]), training=False).numpy()[0, 0] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("outlier", [999999999.0, 1e20])
@pytest.mark.parametrize("position", [0, 1, 15, 29])
def test_one_outlier_leaves_the_averages_of_batch_norm_as_they_were(outlier, position):
    norm = BatchNorm(1)
    for step in range(30):
        norm(tf.constant([[8.0], [outlier if step == position else 12.0]]), training=True)
    assert (norm.mean.numpy()[0], norm.variance.numpy()[0]) == (10, 4)


def test_a_large_variance_rules_the_averages_of_batch_norm_only_if_it_keeps_coming():
    once, often = BatchNorm(1), BatchNorm(1)
    for step in range(1, 121):
        once(tf.constant([[-1.0], [1.0]]) * (20 if step == 120 else 1), training=True)
        often(tf.constant([[-1.0], [1.0]]) * (20 if step % 4 == 0 else 1), training=True)
    assert once.variance.numpy()[0] == pytest.approx(1.5, abs=0.01)
    assert often.variance.numpy()[0] == pytest.approx((400 + 3) / 4, rel=0.1)


def test_the_averages_of_batch_norm_follow_a_lasting_change_of_scale():
    norm = BatchNorm(1)
    for value in [1.0] * 100 + [1000.0] * 21:
        norm(tf.constant([[-value], [value]]), training=True)
    assert norm.variance.numpy()[0] == 1e6


def test_batch_norm_keeps_a_valid_variance_when_another_worker_writes_first(monkeypatch):
    norm = BatchNorm(1)
    assign = norm.variance.assign

    def overtaken(write):
        return lambda value: (assign([0.0]), write(value))

    for name in ("assign", "assign_add"):
        monkeypatch.setattr(norm.variance, name, overtaken(getattr(norm.variance, name)))
    norm(tf.constant([[1.0], [2.0]]), training=True)
    assert norm.variance.numpy() == [0.25]


@pytest.mark.parametrize(("options", "label"), [("", 4), ("num_class: 3", 3), ("num_class: 3", 0.5)])
def test_labels_outside_the_classes_are_refused(options, label):
    (head,) = build(f"{DEEPFM} {options}").heads
    with pytest.raises(DataError, match=f'label "y" has the value {label}'):
        head.check_labels(np.array([1, label]))


@pytest.mark.parametrize(
    ("options", "changes", "message", "at"),
    [
        ('model_class: "DeepFm"', {}, "Did you mean DeepFM", ("model_class",)),
        ("", {}, "names no model", ("model_class",)),
        (DEEPFM, {"groups": ""}, 'group_name: "wide"', ("feature_groups",)),
        (
            DEEPFM,
            {"groups": GROUPS.replace("f[1-3]", "ff2")},
            'no feature "ff2". Did you mean f2',
            ("feature_groups", 1, "feature_names", 0),
        ),
        (
            DEEPFM,
            {"specs": {**SPECS, "f3": OutputSpec("f3", "float32", embedding_dim=8)}},
            '"f2" has 3, "f3" has 8',
            ("feature_groups",),
        ),
        (DEEPFM + " num_class: 3 loss_type: L2_LOSS", {}, "does not go with", ("num_class",)),
        (DEEPFM.replace("0.5", "[0.5, 0.5]"), {}, "one rate for each layer", ()),
        (DEEPFM.replace("0.5", '0.5 activation: "dice"'), {}, 'no activation "dice"', ()),
        ('model_class: "MultiTower"', {}, "no towers", ("multi_tower",)),
    ],
)
def test_a_mistake_in_the_model_config_says_where_and_what(options, changes, message, at):
    with pytest.raises(ConfigError, match=message) as caught:
        build(options, **changes)
    assert caught.value.at == ("model_config", *at)

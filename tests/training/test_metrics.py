import numpy as np
import pytest
from google.protobuf import text_format
from sklearn import metrics as sklearn

from easyinput.errors import ConfigError, DataError
from easyinput.models.heads import BinaryHead, MultiClassHead, RegressionHead
from easyinput.protos.eval_pb2 import EvalConfig
from easyinput.spec import OutputSpec
from easyinput.training.evaluation import Evaluation
from easyinput.training.roc import ScoreCounts

pytestmark = pytest.mark.one_release

LABEL = OutputSpec("label", "int64")
BINARY, REGRESSION = BinaryHead(LABEL, "", 1), RegressionHead(LABEL, "", 1)
OF_ORDER = 'metrics_set { auc {} max_f1 {} gauc { uid_field: "user" } }'


def evaluate(options, head, predictions, labels, users=None, **more):
    whole = {
        "losses": np.arange(len(labels), dtype=np.float32),
        "prediction/label": np.asarray(predictions),
        "score/label": np.asarray(more.pop("logits", predictions)),
        "label/label": np.asarray(labels),
        "column/user": np.zeros(len(labels)) if users is None else users,
        **more,
    }
    batches = (
        {key: values[at : at + 64] for key, values in whole.items()} for at in range(0, len(labels), 64)
    )
    return Evaluation(text_format.Parse(options, EvalConfig()), [head]).run(batches)


def share_of_pairs_in_order(labels, scores):
    return np.mean(np.sign(scores[labels == 1, None] - scores[labels == 0]) + 1) / 2


def f1(labels, chosen):
    precision, recall = labels[chosen].mean(), chosen[labels == 1].mean()
    return 2 * precision * recall / (precision + recall)


@pytest.fixture
def clicks():
    random = np.random.default_rng(0)
    tied_scores = random.random(500).round(1)
    return tied_scores, (random.random(500) < tied_scores).astype(np.int64)


def test_binary_metrics_equal_their_definitions(clicks):
    scores, labels = clicks
    results = evaluate("metrics_set { auc {} accuracy {} } metrics_set { max_f1 {} }", BINARY, scores, labels)
    assert results == pytest.approx(
        {
            "auc": share_of_pairs_in_order(labels, scores),
            "accuracy": np.mean(labels == (scores > 0.5)),
            "max_f1": max(f1(labels, scores >= cut) for cut in np.unique(scores)),
            "loss": 249.5,
            "rows": 500,
        }
    )


@pytest.mark.parametrize(
    ("reduction", "weigh"), [("mean", np.max), ("mean_by_sample_num", len), ("mean_by_positive_num", np.sum)]
)
def test_gauc_averages_over_the_users_with_both_labels(clicks, reduction, weigh):
    scores, labels = clicks
    users = np.array([b"u%d" % n for n in np.random.default_rng(1).integers(120, size=500)], object)
    rows = [users == user for user in set(users) if 0 < labels[users == user].mean() < 1]
    aucs = [share_of_pairs_in_order(labels[own], scores[own]) for own in rows]
    options = f'metrics_set {{ gauc {{ uid_field: "user" reduction: "{reduction}" }} }}'
    assert len(rows) < len(set(users))
    assert evaluate(options, BINARY, scores, labels, users)["gauc"] == pytest.approx(
        np.average(aucs, weights=[weigh(labels[own]) for own in rows])
    )


def test_auc_stays_close_when_more_scores_arrive_than_are_kept():
    random = np.random.default_rng(2)
    narrow_scores = 0.02 + 1e-5 * random.random(100_000)
    positive = random.random(100_000) < (narrow_scores - 0.02) * 1e4
    counts, exact = ScoreCounts(capacity=2048), ScoreCounts()
    exact.add(narrow_scores, positive, np.ones(100_000))
    for rows in np.split(np.arange(100_000), 100):
        counts.add(narrow_scores[rows], positive[rows], np.ones(1000))
    assert counts.auc() == pytest.approx(exact.auc(), abs=1e-4)


def test_error_metrics_measure_the_distance_to_the_label():
    options = "metrics_set { mean_absolute_error {} mean_squared_error {} root_mean_squared_error {} }"
    results = evaluate(options, REGRESSION, [1.0, 9.0], [2, 2])
    assert [results[f"{name}_error"] for name in ("mean_absolute", "mean_squared", "root_mean_squared")] == [
        4,
        25,
        5,
    ]


def test_the_default_for_many_classes_is_the_accuracy_of_the_likeliest():
    probabilities = [[0.4, 0.3, 0.3], [0.1, 0.2, 0.7]]
    assert evaluate("", MultiClassHead(LABEL, "", 3), probabilities, [0, 1])["accuracy"] == 0.5


def test_auc_of_two_softmax_classes_ranks_by_the_difference_of_their_logits():
    head = MultiClassHead(LABEL, "_label", 2)
    results = evaluate("metrics_set { auc {} }", head, [[0, 1], [0, 1]], [0, 1], logits=[[60, 90], [0, 40]])
    assert results["auc_label"] == 1


def test_saturated_probabilities_do_not_tie():
    results = evaluate(OF_ORDER, BINARY, [1.0] * 4, [0, 0, 1, 1], logits=[20, 30, 40, 50])
    assert [results[name] for name in ("auc", "max_f1", "gauc")] == [1, 1, 1]


@pytest.mark.parametrize(("labels", "weights"), [([1, 1], [1, 1]), ([0, 1], [0, 1])])
def test_the_order_of_one_class_is_null_with_its_cause(caplog, labels, weights):
    results = evaluate(OF_ORDER, BINARY, [0.1, 0.7], labels, weights=np.array(weights))
    assert [results[name] for name in ("auc", "max_f1", "gauc")] == [None] * 3
    assert 'max_f1 is null: no eval row is a negative of "label"' in caplog.text
    assert 'gauc is null: no "user" has both a positive and a negative' in caplog.text


def test_weighted_metrics_equal_those_of_scikit_learn(clicks):
    scores, labels = clicks
    weights = np.random.default_rng(3).choice([0, 0.25, 1, 9], len(labels))
    options = "metrics_set { auc {} max_f1 {} accuracy {} mean_absolute_error {} root_mean_squared_error {} }"
    weighted = {"sample_weight": weights}
    assert evaluate(options, BINARY, scores, labels, weights=weights) == pytest.approx(
        {
            "auc": sklearn.roc_auc_score(labels, scores, **weighted),
            "max_f1": max(sklearn.f1_score(labels, scores >= cut, **weighted) for cut in np.unique(scores)),
            "accuracy": sklearn.accuracy_score(labels, scores > 0.5, **weighted),
            "mean_absolute_error": sklearn.mean_absolute_error(labels, scores, **weighted),
            "root_mean_squared_error": sklearn.mean_squared_error(labels, scores, **weighted) ** 0.5,
            "loss": np.average(np.arange(500), weights=weights),
            "rows": 500,
        }
    )


@pytest.mark.parametrize("reduction", ["mean", "mean_by_sample_num", "mean_by_positive_num"])
def test_in_gauc_a_row_of_weight_9_counts_as_9_such_rows(clicks, reduction):
    scores, labels = clicks
    random = np.random.default_rng(4)
    users = random.integers(80, size=500)
    weights = random.choice([0, 1, 9], 500)
    options = f'metrics_set {{ gauc {{ uid_field: "user" reduction: "{reduction}" }} }}'
    repeated = evaluate(options, BINARY, *(np.repeat(values, weights) for values in (scores, labels, users)))
    weighted = evaluate(options, BINARY, scores, labels, users, weights=weights)
    assert weighted["gauc"] == pytest.approx(repeated["gauc"])


def test_a_rows_weight_covers_each_value_of_its_label():
    head = RegressionHead(LABEL, "", 2)
    results = evaluate("", head, [[1, 3], [0, 0]], [[0, 0], [0, 0]], weights=np.array([1, 4]))
    assert results["mean_squared_error"] == 1


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ({"weights": np.array([1, -2])}, "sample_weight -2"),
        ({"weights": np.array([0, 0])}, "every eval row has weight 0"),
        ({"logits": [0, np.nan]}, "score of an eval row is not finite"),
    ],
)
def test_rows_that_give_no_figure_are_an_error(more, complaint):
    with pytest.raises(DataError, match=complaint):
        evaluate("", BINARY, [0.1, 0.7], [0, 1], **more)


def test_one_metric_with_two_reductions_is_refused():
    other = 'metrics_set { gauc { uid_field: "user" reduction: "mean_by_sample_num" } }'
    with pytest.raises(ConfigError, match="gauc is listed twice"):
        evaluate(f"{OF_ORDER} {other}", BINARY, [], [])


def test_num_examples_cuts_inside_a_batch(clicks):
    scores, labels = clicks
    results = evaluate("num_examples: 100", BINARY, scores, labels)
    assert (results["rows"], results["auc"]) == (
        100,
        pytest.approx(share_of_pairs_in_order(labels[:100], scores[:100])),
    )


def test_a_metric_that_does_not_suit_the_head_is_refused():
    with pytest.raises(ConfigError, match="auc needs a label with two classes") as caught:
        evaluate("metrics_set { auc {} }", REGRESSION, [], [])
    assert caught.value.at == ("eval_config", "metrics_set", 0, "auc")

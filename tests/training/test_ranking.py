import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format
from sklearn.metrics import ndcg_score

from easyinput.config import load_config
from easyinput.errors import ConfigError
from easyinput.models.heads import RegressionHead
from easyinput.protos.eval_pb2 import EvalConfig
from easyinput.spec import OutputSpec
from easyinput.training import jobs
from easyinput.training.evaluation import Evaluation, ListLayout
from tests.support import write_config, write_file
from tests.training.shop import ENGINE

SAMPLES = Path(__file__).parents[2] / "samples"
METRICS = "metrics_set { hit_rate_at_topk { topk: 2 } ndcg_at_topk { topk: 2 } recall_at_topk { topk: 2 } }"


def evaluation(lists, options=METRICS):
    head = RegressionHead(OutputSpec("y", "int64"), "", 1)
    return Evaluation(text_format.Parse(options, EvalConfig()), [head], lists)


def batch_of(scores, labels, **more):
    whole = {"losses": np.ones(np.size(labels)), "prediction/y": scores, "score/y": scores, "label/y": labels}
    return {key: np.ravel(values) for key, values in (whole | more).items()}


def ranked(scores, labels, repeats=None, options=METRICS, **more):
    """The metrics of candidate lists, in the order of their names."""
    repeats = np.array(repeats or np.zeros(np.shape(scores)), bool)
    batch = batch_of(scores, labels, repeats=repeats, items=np.cumsum(~repeats), **more)
    results = evaluation(ListLayout(len(scores[0])), options).run([batch])
    assert results.pop("sampled_recall@2", None) == results.get("recall@2")
    return [results[name] for name in sorted(results) if "@" in name]


def ranked_in_batches(items, size=64, drawn=(), options=""):
    """The results of a model that ranks at random."""
    random = np.random.default_rng(0)
    batches = []
    for own in np.split(items, range(size, len(items), size)):
        ids = np.array([*own, *drawn])
        ranks = random.integers(len(set(ids)), size=len(own))
        batches.append(batch_of(np.zeros(len(own)), np.ones(len(own)), ranks=ranks, items=ids))
    return evaluation(ListLayout(size + len(drawn), in_batch=True), options).run(batches)


def test_metrics_agree_with_their_definitions_for_any_grades_and_weights():
    random = np.random.default_rng(0)
    scores = random.random((200, 6))
    labels = random.integers([1, 0, 0, 0, 0, 0], [6, 3, 2, 2, 1, 1], (200, 6))
    weights = random.choice([0, 1, 9], 200)
    hits = np.take_along_axis(labels > 0, np.argsort(-scores)[:, :2], 1).sum(1)
    assert ranked(scores, labels, weights=np.repeat(weights, 6)) == pytest.approx(
        [
            np.average(hits > 0, weights=weights),
            ndcg_score(labels, scores, k=2, sample_weight=weights),
            np.average(hits / (labels > 0).sum(1), weights=weights),
        ]
    )


def test_a_list_weighs_as_much_as_its_positives_and_a_row_of_weight_0_is_not_in_it():
    weights = [[9, 1, 1, 0], [1, 5, 5, 5]]
    assert ranked([[3, 2, 1, 4], [1, 2, 3, 4]], [[1, 0, 0, 0]] * 2, weights=weights) == [0.9] * 3


def test_ratings_have_an_ndcg_but_no_hits(caplog):
    scores, ratings = [[3, 2, 1]], [[1, 5, 3]]
    assert ranked(scores, ratings) == [None, pytest.approx(ndcg_score(ratings, scores, k=2)), None]
    assert "hr@2 is null: 100.0% of the lists have no negative" in caplog.text


def test_a_tie_counts_against_the_better_label():
    assert ranked([[1, 1, 1]], [[1, 0, 0]]) == [0, 0, 0]
    assert ranked([[1, 1, 0]], [[1, 0, 0]]) == pytest.approx([1, 1 / np.log2(3), 1])
    assert ranked([[1, 1, 1]], [[5, 3, 1]])[1] == pytest.approx(ndcg_score([[5, 3, 1]], [[1, 2, 3]], k=2))


def test_a_repeated_item_counts_once_with_its_best_label():
    results = ranked([[9, 9, 5, 5, 1, 0]], [[0, 0, 1, 4, 2, 0]], [[0, 1, 0, 1, 0, 0]])
    assert results == pytest.approx([1, ndcg_score([[0, 4, 2, 0]], [[9, 5, 1, 0]], k=2), 0.5])


@pytest.mark.parametrize(
    ("labels", "repeats", "expected", "cause"),
    [
        ([1, 0, 0], [0, 0, 1], [None] * 3, "2 distinct items or fewer"),
        ([1, 1, 1], [0, 0, 0], [None] * 3, "the same label for every item"),
        ([1, 1, 0], [0, 0, 0], [None, 1, 1], "fewer than 2 negatives"),
    ],
)
def test_lists_in_which_any_order_wins_give_null(caplog, labels, repeats, expected, cause):
    assert ranked([[3, 2, 1]], [labels], [repeats]) == expected
    assert f"null: 100.0% of the lists have {cause}" in caplog.text


def test_a_few_such_lists_are_left_out_with_a_warning_and_many_give_null(caplog):
    short, whole = [0, 0, 1], [0, 0, 0]
    assert ranked([[1, 2, 3]] * 5, [[1, 0, 0]] * 5, [short, *[whole] * 4]) == [0, 0, 0]
    assert "hr@2 leaves out some lists: 20.0% of the lists have 2 distinct items" in caplog.text
    assert ranked([[1, 2, 3]] * 3, [[1, 0, 0]] * 3, [short, whole, whole]) == [None] * 3


def test_by_default_small_lists_are_judged_by_their_first_half():
    assert ranked([[1, 2, 3, 4]], [[0, 0, 0, 1]], options="") == [None, 1, None, 1]


def test_num_examples_takes_whole_lists():
    scores = [[3, 2, 1], [1, 2, 3], [1, 2, 3]]
    assert ranked(scores, [[1, 0, 0]] * 3, options=f"{METRICS} num_examples: 4") == [0.5] * 3


def test_ranking_needs_lists():
    with pytest.raises(ConfigError, match="candidate_lists"):
        evaluation(None)


@pytest.mark.parametrize("rows_per_item", [5, 64])
def test_rows_sorted_by_item_give_null_unless_draws_fill_the_lists(caplog, rows_per_item):
    items = np.repeat(np.arange(100), rows_per_item)
    results = ranked_in_batches(items)
    assert (results["hr@10"], results["loss"]) == (None, None)
    assert "sorted by item" in caplog.text
    assert ranked_in_batches(items, drawn=range(100))["hr@10"] == pytest.approx(0.1, abs=0.04)


def test_rows_in_random_order_are_all_ranked_however_popular_some_items_are(caplog):
    items = np.random.default_rng(0).zipf(1.2, 6400) % 1000
    assert 0.15 < ranked_in_batches(items)["hr@10"] < 0.3
    assert not caplog.text


def test_a_short_last_batch_does_not_raise_the_figure(caplog):
    caplog.set_level("INFO")
    assert ranked_in_batches(np.arange(76))["hr@10"] == ranked_in_batches(np.arange(64))["hr@10"] < 0.3
    assert "leave out the 12 rows of a short last batch" in caplog.text


def test_batches_of_k_items_give_null(caplog):
    results = ranked_in_batches(np.arange(800), size=8)
    assert (results["hr@10"], results["hr@4"]) == (None, pytest.approx(0.5, abs=0.05))
    assert "larger eval_batch_size" in caplog.text


def test_neumf_learns_from_a_feature_spec_and_exports(tmp_path):
    """Each user has the items of the same parity, but for one that the test list holds."""
    pairs = [(user, item) for user in range(12) for item in range(user % 2, 12, 2) if item != user]
    lists = [(user, (user + step) % 12, int(not step)) for user in range(12) for step in (0, 1, 3, 5)]
    write_file(tmp_path / "train.csv", "".join(f"{user},{item},1\n" for user, item in pairs))
    write_file(tmp_path / "test.csv", "".join(",".join(map(str, row)) + "\n" for row in lists))
    features = {name: {"dtype": "int64", "cardinality": "auto"} for name in ("user", "item")}
    spec = {
        "feature_spec": features | {"label": {"dtype": "float32"}},
        "metadata": {"test_samples_per_series": 4},
        "channel_spec": {"user_ch": ["user"], "item_ch": ["item"], "label_ch": ["label"]},
        "source_spec": {
            name: [{"type": "csv", "features": ["user", "item", "label"], "files": [f"{name}.csv"]}]
            for name in ("train", "test")
        },
    }
    write_file(tmp_path / "spec.yaml", {"yaml": spec})
    top = f"""
        feature_spec {{ path: "spec.yaml" }} model_dir: "{tmp_path}/model"
        model_config {{
          model_class: "NeuMF" neumf {{ mf_dim: 1 mlp_dim: 1 dnn {{ hidden_units: 1 use_bn: false }} }}
          feature_groups {{ group_name: "user" feature_names: "user" }}
          feature_groups {{ group_name: "item" feature_names: "item_ch/item" }}
        }}
        train_config {{ optimizer_config {{ adam_optimizer {{
          learning_rate {{ constant_learning_rate {{ learning_rate: 0.05 }} }} }} }} }}
        eval_config {{ metrics_set {{ hit_rate_at_topk {{ topk: 1 }} }} }}"""
    options = 'batch_size: 300 num_epochs: 40 pointwise_sampler { item_id_field: "item" num_sample: 4 }'
    assert jobs.train(load_config(write_config(tmp_path, "", options=options, top=top)), ENGINE)["hr@1"] == 1
    assert list(tmp_path.glob("model/export/final/*/saved_model.pb"))
    saved = load_config(tmp_path / "model/pipeline.config")
    assert [field.cardinality for field in saved.data_config.input_fields] == [12, 12, 0]


@pytest.mark.one_release
@pytest.mark.slow
def test_the_two_tower_sample_retrieves_what_users_like(tmp_path, capsys):
    flags = [f"--engine={ENGINE}", "--data_config.num_epochs=2"]
    assert runpy.run_path(str(SAMPLES / "two_tower/run.py"))["run"](tmp_path, flags) == 0
    metrics = json.loads(capsys.readouterr().out.splitlines()[-1])
    # Chance gives 0.08 and 0.025.
    assert metrics["recall@50"] > 0.6
    assert metrics["liked_genre@10"] > 0.6


@pytest.mark.one_release
def test_the_ncf_sample_keeps_the_lists_out_of_the_training_file(tmp_path):
    write_file(tmp_path / "train.txt", "0 1 2 3\n1 4 150\n")
    write_file(tmp_path / "test.negative", "(0,7)\t8\t9\n(1,5)\t6\t7\n")
    prepare = runpy.run_path(str(SAMPLES / "ncf/run.py"))["prepare"]
    for validates, rows in ((False, (5, 6)), (True, (3, 200))):
        prepare(tmp_path, tmp_path, validates)
        train, lists = ((tmp_path / name).read_text().split() for name in ("train.csv", "eval.csv"))
        assert (len(train), len(lists)) == rows
        assert not {row[2:] for row in train} & {row[2:] for row in lists}

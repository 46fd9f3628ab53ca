"""Metrics over real eval feeds, with every sampler and layout."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from easyinput.config import load_config
from easyinput.errors import ConfigError
from easyinput.training.loop import to_numpy
from easyinput.training.task import Task
from tests.support import write_config, write_file

FIELDS = "y:INT32 u:INT64 i:INT64 genre:INT64 place:INT64 w:FLOAT"
# Each of 6 users has a list of 8 items.
ROWS = [
    (int(place == 0), user, item, item % 3, place, 1 + user % 2)
    for user in range(6)
    for place, item in enumerate(np.random.default_rng(user).permutation(20)[:8])
]
LISTS = 'candidate_lists { size: 8 item_id_field: "i" }'
CHANNELS = 'channels { name: "user_ch" feature_names: "u" } channels { name: "item_ch" feature_names: "i" }'
_TABLES = 'user_id_field: "u" user_input_path: "users.tsv" item_input_path: "items.tsv"'
_HARD = 'hard_neg_edge_input_path: "edges.tsv" num_hard_sample: 1'
SAMPLERS = {
    "negative_sampler": 'input_path: "items.tsv"',
    "negative_sampler_v2": f'{_TABLES} pos_edge_input_path: "edges.tsv"',
    "hard_negative_sampler": f"{_TABLES} {_HARD}",
    "hard_negative_sampler_v2": f'{_TABLES} {_HARD} pos_edge_input_path: "edges.tsv"',
    "pointwise_sampler": 'input_path: "items.tsv" num_items: 40',
}
DSSM = """model_class: "DSSM" loss_type: SOFTMAX_CROSS_ENTROPY
    feature_groups { group_name: "user" feature_names: "u" }
    feature_groups { group_name: "item" feature_names: ["i", "kind"] }
    dssm { user_tower { dnn { hidden_units: 4 } } item_tower { dnn { hidden_units: 4 } } }"""
HITS = "metrics_set { hit_rate_at_topk { topk: 2 } }"


def tower(*names):
    return f"""model_class: "MultiTower" feature_groups {{ group_name: "g" feature_names: {list(names)} }}
        multi_tower {{ towers {{ input: "g" dnn {{ hidden_units: 4 }} }} }}"""


def create_task(
    folder, model, options, metrics, rows=ROWS, inputs=("u", "i", "genre"), ids="num_buckets: 40"
):
    names = {"genre": "kind"}
    features = [
        f'Id({name}) feature_name: "{names.get(name, name)}" {ids} embedding_dim: 2' for name in inputs
    ]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    top = f'model_config {{ {model} }} eval_config {{ {metrics} }} export_config {{ exporter_type: "best" }}'
    return Task(load_config(write_config(folder, FIELDS, features, text, f"batch_size: 16 {options}", top)))


def evaluated(task):
    """The results of an untrained model, the batches behind them, and their checksum."""
    model = task.create_model()
    batches = [to_numpy(task.eval_plan.step(model, *batch)) for batch in task.eval_feed().dataset]
    evaluation = task.eval_plan.create_evaluation()
    return evaluation.run(batches), batches, evaluation.rows_checksum


@pytest.mark.parametrize("layout", ["", f"{LISTS} {CHANNELS}"], ids=["rows", "lists and channels"])
@pytest.mark.parametrize("sampler", ["", *SAMPLERS])
def test_every_metric_works_with_every_sampler(tmp_path, monkeypatch, sampler, layout):
    monkeypatch.chdir(tmp_path)
    items = "".join(f"{item}\t1\t{item}:{item % 3}\n" for item in range(40))
    write_file(tmp_path / "items.tsv", f"id:int64\tweight:float\tattributes:string\n{items}")
    write_file(tmp_path / "users.tsv", "id:int64\tweight:float\n0\t1\n")
    write_file(tmp_path / "edges.tsv", "user:int64\titem:int64\tweight:float\n0\t30\t1\n")
    drawn = 'item_id_field: "i" attr_fields: ["i", "genre"] num_sample: 5'
    options = f"{sampler} {{ {SAMPLERS[sampler]} {drawn} }}" if sampler else ""
    metrics = """num_examples: 40 metrics_set {
        auc {} max_f1 {} accuracy {} mean_absolute_error {} mean_squared_error {} root_mean_squared_error {}
        gauc { uid_field: "u" } session_auc { session_id_field: "kind" }
        hit_rate_at_topk { topk: 2 } ndcg_at_topk { topk: 2 } recall_at_topk { topk: 2 } }"""
    results, batches, _ = evaluated(
        create_task(tmp_path, DSSM, f'{options} {layout} sample_weight: "w"', metrics)
    )
    labels, scores, users = (
        np.concatenate([batch[key] for batch in batches])[:40] for key in ("label/y", "score/y", "column/u")
    )
    by_user = [roc_auc_score(labels[users == user], scores[users == user]) for user in range(5)]
    assert None not in results.values()
    assert (len(results), results["rows"]) == (14, 40)
    assert results["auc"] == pytest.approx(roc_auc_score(labels, scores, sample_weight=1 + users % 2))
    assert results["gauc"] == pytest.approx(np.mean(by_user))


def test_items_that_the_model_cannot_tell_apart_are_no_hits(tmp_path):
    """Items outside the vocabulary all get one embedding."""
    rows = [(1, user, 100 + user, 0, 0, 1) for user in range(32)]
    task = create_task(tmp_path, DSSM, "", HITS, rows, ids='vocab_list: ["0", "1"]')
    assert evaluated(task)[0]["hr@2"] == 0


def test_the_loss_is_the_weighted_mean(tmp_path):
    results, batches, _ = evaluated(create_task(tmp_path, tower("u", "i"), 'sample_weight: "w"', ""))
    probabilities = np.concatenate([batch["prediction/y"] for batch in batches])
    labels, *_, weights = zip(*ROWS, strict=True)
    assert results["loss"] == pytest.approx(log_loss(labels, probabilities, sample_weight=weights), rel=1e-5)


def test_the_checksum_follows_the_rows_and_not_their_order(tmp_path):
    swapped = [(0, *ROWS[0][1:]), (1, *ROWS[1][1:]), *ROWS[2:]]
    other_user = [(1, 9, *ROWS[0][2:]), *ROWS[1:]]
    checksums = [
        evaluated(create_task(tmp_path, tower("u", "i"), "", "", rows))[2]
        for rows in (ROWS, ROWS[::-1], swapped, other_user)
    ]
    assert checksums[0] == checksums[1]
    assert len(set(checksums)) == 3


@pytest.mark.parametrize(
    ("model", "inputs", "metrics"),
    [
        (DSSM, ("u", "i", "genre"), ""),
        (tower("u", "i"), ("u", "i"), ""),
        (tower("i"), ("i",), 'user_id_field: "u"'),
        (tower("i"), ("i",), 'metrics_set { gauc { uid_field: "u" } }'),
    ],
    ids=["group", "inferred", "named", "gauc"],
)
def test_lists_that_mix_users_give_null(tmp_path, caplog, model, inputs, metrics):
    task = create_task(tmp_path, model, LISTS.replace("8", "12"), f"{HITS} {metrics}", inputs=inputs)
    assert evaluated(task)[0]["hr@2"] is None
    assert 'hr@2 is null: the lists mix users: "u" changes within a list of 12 rows' in caplog.text


@pytest.mark.parametrize(
    ("inputs", "metrics"),
    [
        (("u", "i", "place"), ""),
        (("i", "genre"), ""),
        (("i", "place"), 'user_id_field: "u"'),
        (("i", "place"), 'user_id_field: ""'),
    ],
)
def test_ids_that_change_within_one_users_list_are_no_users(tmp_path, caplog, inputs, metrics):
    task = create_task(tmp_path, tower("i"), LISTS, f"{HITS} {metrics}", inputs=inputs)
    assert 0 <= evaluated(task)[0]["hr@2"] <= 1
    assert not caplog.text


@pytest.mark.parametrize(
    ("options", "user", "complaint"), [(LISTS, "usr", "no field or single"), ("", "u", "no candidate_lists")]
)
def test_a_user_field_that_cannot_take_effect_is_refused_with_the_feed(tmp_path, options, user, complaint):
    with pytest.raises(ConfigError, match=complaint):
        create_task(tmp_path, tower("i"), options, f'user_id_field: "{user}"').eval_feed()

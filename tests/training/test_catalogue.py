"""`full_recall@k`, against a plain loop over every pair of an eval positive and an item."""

import json
import math
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from easyinput import Pipeline
from easyinput.config import load_config
from easyinput.errors import ConfigError, DataError
from easyinput.training import checkpoints, full_ranking, jobs
from easyinput.training.catalogue import Catalogue
from easyinput.training.full_ranking import FullRanking
from easyinput.training.task import Task
from tests.support import config_text, write_file
from tests.training.clusters import command, succeed
from tests.training.shop import ENGINE, HAS_ESTIMATOR

ITEMS = range(100, 130)
FIELDS = "y:INT32 user:STRING item:INT64 brand:STRING hour:INT64 w:FLOAT"
FEATURES = {
    "user": "Id(user) hash_bucket_size: 1000",
    "item": "Id(item) num_buckets: 200",
    "brand": "Id(brand) hash_bucket_size: 1000",
    "hour": "Id(hour) num_buckets: 24",
    "cross": 'Combo(user,brand) feature_name: "cross" hash_bucket_size: 1000',
}
RANKER = """model_class: "MultiTower"
    multi_tower { towers { input: "g" dnn { hidden_units: 8 activation: "tanh" } } }
    feature_groups { group_name: "g" feature_names: ["user", "item", "brand", "hour", "cross"] }"""
TOWERS = """model_class: "DSSM" loss_type: SOFTMAX_CROSS_ENTROPY
    feature_groups { group_name: "user" feature_names: ["user", "hour"] }
    feature_groups { group_name: "item" feature_names: ["item", "brand"] }
    dssm { user_tower { dnn { hidden_units: 4 } } item_tower { dnn { hidden_units: 4 } } }"""
TOP_5 = "metrics_set { ndcg_at_topk { topk: 5 } }"
JOIN = """joins { path: "items.csv" key: "item" table_key: "id" table { with_header: true
    input_fields { input_name: "id" } input_fields { input_name: "brand" } } }"""


def brand_of(item):
    return f"b{item % 7}"


def made_up_rows(count, seed):
    random = np.random.default_rng(seed)
    columns = [
        random.integers(*bounds, count).tolist() for bounds in [(0, 2), (0, 40), (100, 130), (0, 24), (0, 3)]
    ]
    return [
        {"y": y, "user": f"u{user}", "item": item, "brand": brand_of(item), "hour": hour, "w": weight}
        for y, user, item, hour, weight in zip(*columns, strict=True)
    ]


TRAIN = made_up_rows(300, 0)
EVAL = made_up_rows(90, 1)
TABLE = "item,title,brand\n" + "".join(f"{item},x,{brand_of(item)}\n" for item in ITEMS)
KEYS = "".join(f"{item}\n" for item in ITEMS)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def csv_of(rows, names):
    return "".join(",".join(str(row[name]) for name in names) + "\n" for row in rows)


def config_of(folder, catalogue=TABLE, model=RANKER, options="", more="", fields=FIELDS, rows=EVAL, top=""):
    names = [field.partition(":")[0] for field in fields.split()]
    write_file(folder / "train.csv", csv_of(TRAIN, names))
    write_file(folder / "eval.csv", csv_of(rows, names))
    write_file(folder / "items.csv", TABLE.replace("item,title,", "id,title,"))
    if catalogue is not None:
        more += f' catalogue_path: "{write_file(folder / "catalogue", catalogue)}"'
    top += f"""train_input_path: "train.csv" eval_input_path: "eval.csv" model_dir: "model"
        model_config {{ {model} }} eval_config {{ {more} }}"""
    features = [f"{text} embedding_dim: 4" for name, text in FEATURES.items() if f'"{name}"' in model]
    text = config_text(fields, features, f"batch_size: 32 {options}", top)
    return load_config(write_file(folder / "pipeline.config", text))


def random_model(task):
    model = task.create_model()
    random = np.random.default_rng(0)
    for variable in model.trainable_variables:
        variable.assign(random.normal(0, 0.5, variable.shape))
    return model


def full_metrics(task, model, row_limit=10**6):
    ranking = FullRanking(task.catalogue, model)
    return task.eval_plan.create_evaluation().run_on_catalogue(lambda _: ranking.lists(row_limit))


def by_a_loop(config, model, k, rows=EVAL, items=ITEMS, train=TRAIN, is_weighted=False):
    pairs = [{**row, "item": item, "brand": brand_of(item)} for row in rows for item in items]
    features = Pipeline(config).transform({name: [pair[name] for pair in pairs] for name in pairs[0]})
    scores = model(tf.nest.map_structure(tf.constant, features))["logits"].numpy().reshape(len(rows), -1)
    hits = gains = total = 0
    for row, row_scores in zip(rows, scores, strict=True):
        weight = row["y"] * (row["w"] if is_weighted else 1)
        total += weight
        if row["item"] not in items:
            continue
        score_of = dict(zip(items, row_scores, strict=True))
        left_out = {row["item"], *(each["item"] for each in train if each["user"] == row["user"])}
        ahead = sum(score_of[item] >= score_of[row["item"]] for item in items if item not in left_out)
        hits += weight * (ahead < k)
        gains += weight * (ahead < k) / math.log2(ahead + 2)
    assert 0 < hits < total
    return pytest.approx({f"full_recall@{k}": hits / total, f"full_ndcg@{k}": gains / total})


def catalogue_of(config):
    return Catalogue(Pipeline(config), FEATURES)


def features_with_every_item(catalogue):
    """Of the first positive, by feature."""
    first = next(catalogue.positives(100, 1))
    items = np.arange(catalogue.count)
    features, _ = catalogue.plan.present(catalogue.pairs(first, np.zeros_like(items), items).columns)
    return sorted(zip(*(features[name].tolist() for name in FEATURES), strict=True))


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("model", "by_row_from"),
    [(RANKER, 100), (RANKER, 1), (TOWERS, 100)],
    ids=["ranker", "row by row", "towers"],
)
def test_the_figures_are_those_of_a_plain_loop(tmp_path, monkeypatch, model, by_row_from):
    monkeypatch.setattr(full_ranking, "_LEAST_ITEMS_BY_ROW", by_row_from)
    monkeypatch.setattr(full_ranking, "_SCORES_AT_ONCE", 500)
    monkeypatch.setattr(full_ranking, "_LEAST_BATCH_ROWS", 1)
    config = config_of(tmp_path, model=model, options='sample_weight: "w"', more=TOP_5)
    task = Task(config)
    scorer = random_model(task)
    assert full_metrics(task, scorer) == by_a_loop(config, scorer, 5, is_weighted=True)
    assert full_metrics(task, scorer, 50) == by_a_loop(config, scorer, 5, EVAL[:50], is_weighted=True)


@pytest.mark.one_release
def test_towers_embed_each_item_once(tmp_path, monkeypatch):
    task = Task(config_of(tmp_path, model=TOWERS))
    pairs = task.catalogue.pairs
    made = []
    monkeypatch.setattr(task.catalogue, "pairs", lambda *args: made.append(len(args[1])) or pairs(*args))
    full_metrics(task, random_model(task))
    assert sum(made) == len(ITEMS) + sum(row["y"] for row in EVAL)


@pytest.mark.one_release
@pytest.mark.parametrize("model", [RANKER, TOWERS], ids=["ranker", "towers"])
def test_a_constant_model_has_no_hit(tmp_path, model):
    task = Task(config_of(tmp_path, model=model))
    scorer = random_model(task)
    for table in scorer.tables_by_optimizer(2)[0]:
        table.assign(tf.ones_like(table) / 3)
    assert full_metrics(task, scorer) == {"full_recall@10": 0}


@pytest.mark.one_release
def test_a_positive_outside_the_catalogue_is_a_miss(tmp_path, caplog):
    fewer = "".join(TABLE.splitlines(keepends=True)[:-5])
    config = config_of(tmp_path, fewer, more=f'{TOP_5} user_id_field: ""')
    task = Task(config)
    scorer = random_model(task)
    assert full_metrics(task, scorer) == by_a_loop(config, scorer, 5, items=ITEMS[:-5], train=[])
    missed = sum(row["y"] for row in EVAL if row["item"] in ITEMS[-5:])
    assert f"full_recall@5 counts {missed} of" in caplog.text


@pytest.mark.one_release
def test_a_catalogue_of_k_items_or_fewer_gives_null(tmp_path):
    task = Task(config_of(tmp_path, more="metrics_set { recall_at_topk { topk: 30 } }"))
    assert full_metrics(task, task.create_model()) == {"full_recall@30": None}


def test_train_and_eval_report_it_beside_the_sampled_recall(tmp_path, caplog):
    top = """train_config { num_steps: 6 save_checkpoints_steps: 3 }
        export_config { exporter_type: "none" enable_early_stop: true best_exporter_metric: "recall@5" }"""
    more = f"{TOP_5} metrics_set {{ recall_at_topk {{ topk: 5 }} }}"
    config = config_of(tmp_path, model=TOWERS, more=more, top=top)
    with caplog.at_level("INFO"):
        results = jobs.train(config, ENGINE)
    assert results["recall@5"] == results["sampled_recall@5"] > 0
    assert " sampled_recall@5 " in caplog.text
    assert " recall@5 0" not in caplog.text
    assert results == json.loads((tmp_path / "model" / "eval_result.txt").read_text())
    prefix = tmp_path / "model" / "model.ckpt-6"
    assert jobs.evaluate(config, prefix, ENGINE) == pytest.approx(results)
    model = Task(config).create_model()
    checkpoints.Checkpoint(prefix).restore(checkpoints.model_variables(model))
    assert {name: value for name, value in results.items() if "full" in name} == by_a_loop(config, model, 5)


@pytest.mark.slow
def test_several_workers_report_what_one_does(tmp_path):
    top = 'train_config { num_steps: 6 save_checkpoints_steps: 3 } export_config { exporter_type: "none" }'
    config = config_of(tmp_path, more=TOP_5, top=top)
    paths = [f"--{mode}_input_path={tmp_path}/{mode}.csv" for mode in ("train", "eval")]
    flags = [*paths, f"--model_dir={tmp_path}/model", f"--engine={ENGINE}"]
    train = partial(command, "train", tmp_path / "pipeline.config", *flags)
    jobs_by_role = {"chief": [train], "worker": [train]} | ({"ps": [train]} if HAS_ESTIMATOR else {})
    results = json.loads(succeed(tmp_path, **jobs_by_role)[0].out)
    alone = jobs.evaluate(config, tmp_path / "model" / f"model.ckpt-{results['global_step']}")
    assert results["full_ndcg@5"] == pytest.approx(alone["full_ndcg@5"])
    assert results["full_ndcg@5"] > 0


_COLUMNS = {"brand": [brand_of(item) for item in ITEMS], "item": list(ITEMS)}
_LINES = "".join(json.dumps({"item": item, "brand": brand_of(item)}) + "\n" for item in ITEMS)
_ATTRIBUTES = "".join(f"{item}\t0\t{brand_of(item)}\n" for item in ITEMS)
_SAMPLER = (
    'pointwise_sampler { user_id_field: "user" item_id_field: "item" num_sample: 1 input_path: "catalogue"'
)
_BLOCK = 'separator: "|" input_fields { input_name: "brand" } input_fields { input_name: "id" }'
_BARS = "".join(f"{brand_of(item)}|{item}\n" for item in ITEMS)
_JOINED = {"fields": FIELDS.replace(" brand:STRING", ""), "options": JOIN}
FORMS = {
    "tabs and gzip": {"catalogue": {"text": TABLE.replace(",", "\t"), "gzip": True}},
    "Parquet": {"catalogue": {"parquet": _COLUMNS}},
    "JSON Lines": {"catalogue": _LINES},
    "another name": {"catalogue": TABLE.replace("item,", "sku,"), "more": 'catalogue_key: "sku"'},
    "a column named id": {"catalogue": TABLE.replace("item,", "id,")},
    "described": {"catalogue": _BARS, "more": f'catalogue_key: "id" catalogue_table {{ {_BLOCK} }}'},
    "a sampler's": {
        "catalogue": f"id:int64\tweight:float\tattributes:string\n{_ATTRIBUTES}",
        "options": f'{_SAMPLER} attr_fields: "brand" ignore_weights: true }}',
    },
    "a sampler's table block": {
        "catalogue": _BARS,
        "options": f'{_SAMPLER} table_key: "id" table {{ {_BLOCK} }} }}',
    },
    "the input": {"catalogue": None, "more": 'catalogue_path: "train.csv,eval.csv"'},
    "a log": {"catalogue": "user,item,brand,hour\n" + csv_of(TRAIN, ["user", "item", "brand", "hour"])},
    "keys and a join": {"catalogue": KEYS + KEYS, **_JOINED},
    "a header and a join": {"catalogue": f"id\n{KEYS}", **_JOINED},
    "a join's": {"catalogue": None, "more": 'catalogue_path: "./items.csv"', **_JOINED},
}


@pytest.mark.one_release
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_catalogue_gives_the_same_items(tmp_path, form):
    expected = features_with_every_item(catalogue_of(config_of(tmp_path)))
    assert len(expected) == len(ITEMS)
    assert features_with_every_item(catalogue_of(config_of(tmp_path, **FORMS[form]))) == expected


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("form", "error", "complaint"),
    [
        ({"catalogue": KEYS}, ConfigError, 'reads the item\'s "brand", which .*catalogue lacks'),
        ({"catalogue": TABLE + "100,x,b0\n"}, DataError, "catalogue:32: an earlier line has this id too"),
        ({"catalogue": TABLE + "200,x,b0\n"}, DataError, "catalogue:32: .*200"),
        ({"catalogue": "item,brand\n7,b0\n"}, DataError, "has the item of no eval row, though eval.csv:1"),
        ({"catalogue": "item,brand\n"}, DataError, "has no items"),
        ({"catalogue": _BARS}, ConfigError, 'no column "item".*catalogue_table'),
        ({"more": 'item_id_field: "iten"'}, ConfigError, "Did you mean item"),
        ({"more": 'user_id_field: "item"'}, ConfigError, '"item" cannot be both'),
        ({"catalogue": None, "more": 'catalogue_key: "id"'}, ConfigError, "no effect without catalogue_path"),
    ],
)
def test_a_catalogue_that_would_give_a_wrong_figure_is_refused(tmp_path, form, error, complaint):
    with pytest.raises(error, match=complaint):
        catalogue_of(config_of(tmp_path, **form))


@pytest.mark.one_release
@pytest.mark.parametrize(("key", "catalogue"), [("item", TABLE), ("brand", TABLE), ("brand", KEYS)])
def test_the_events_of_the_positives_item_are_not_given_to_the_others(tmp_path, key, catalogue):
    config = config_of(tmp_path, catalogue)
    next(field for field in config.data_config.input_fields if field.input_name == "hour").events_by.append(
        key
    )
    with pytest.raises(
        ConfigError, match=f'"hour", which is made of the earlier events of the row\'s "{key}"'
    ):
        Catalogue(Pipeline(config), ["user", "item", "hour"])


@pytest.mark.one_release
def test_each_item_has_its_entry_at_the_rows_time(tmp_path):
    entries = [f"{item},{since},{brand_of(item + since)}\n" for item in ITEMS for since in range(24)]
    write_file(tmp_path / "brands.csv", "id,since,brand\n" + "".join(entries))
    since = 'input_fields { input_name: "since" input_type: INT64 } input_fields'
    join = JOIN.replace('"items.csv"', '"brands.csv" time: "hour" table_time: "since"').replace(
        "input_fields", since, 1
    )
    config = config_of(
        tmp_path, None, options=join, more='catalogue_path: "brands.csv"', fields=_JOINED["fields"]
    )
    first = next(row for row in EVAL if row["y"])
    rows = {name: [first[name]] * len(ITEMS) for name in first}
    rows |= {"item": list(ITEMS), "brand": [brand_of(item + first["hour"]) for item in ITEMS]}
    expected = Pipeline(config_of(tmp_path / "plain")).transform(rows)
    assert features_with_every_item(catalogue_of(config)) == sorted(
        zip(*map(expected.get, FEATURES), strict=True)
    )


@pytest.mark.one_release
def test_an_items_field_is_copied_only_if_that_is_asked_for(tmp_path):
    features = features_with_every_item(
        catalogue_of(config_of(tmp_path, KEYS, more="copy_item_fields: true"))
    )
    assert [len(set(values)) for values in zip(*features, strict=True)] == [1, len(ITEMS), 1, 1, 1]

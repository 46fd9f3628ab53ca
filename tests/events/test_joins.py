"""Joins before and after `prepare`, and a model that trains on its rows and serves from `latest`."""

import random

import numpy as np
import pytest

import easyinput
from easyinput.cli import main
from easyinput.config.exported import find_export
from easyinput.errors import ConfigError
from easyinput.serving.loaded import LoadedExport
from tests.events.logs import column, prepared, rows_at, write_log_config
from tests.support import pipeline, read, write_file

pytestmark = pytest.mark.one_release

FIELDS = "user:STRING item:INT64 ts:INT64"
HASHED = "hash_bucket_size: 50 embedding_dim: 4"


def join(key="item", more=""):
    return f"""joins {{ path: "items.csv" key: "{key}" table_key: "id" {more} table {{
        with_header: true null_values: "?"
        input_fields {{ input_name: "id" }} input_fields {{ input_name: "cat" }}
        input_fields {{ input_name: "price" input_type: FLOAT default_val: "9" }} }} }}"""


@pytest.fixture
def shop(tmp_path):
    write_file(tmp_path / "items.csv", "id,cat,price\n1,?,1\n2,x,2\n3,x,\n")
    write_file(tmp_path / "log", "user,item,ts\na,1,1\na,2,2\na,7,3\nb,3,4\na,3,5\n")
    return tmp_path


def test_by_of_and_where_read_joined_fields_and_a_dropped_row_is_still_an_event(shop):
    log = """time: "ts" histories { name: "h" by: "user" of: ["cat", "price"] }
        counts { name: "n" by: "cat" where: "price < 5" }"""
    options = "with_header: true " + join(more="on_missing: DROP")
    config = prepared(shop, FIELDS, log, ["Raw(n)", "Raw(price)"], options)
    assert column(config, "h_cat")[-1] == [None, "x", None]
    assert column(config, "h_price")[-1] == [1, 2, 9]
    assert read(easyinput.Pipeline.from_file(config), "train", True) == {
        "n": [0, 0, 1, 1],
        "price": [1, 2, 9, 9],
    }


def test_a_history_may_be_the_key_of_a_join_which_the_log_cannot_read(shop):
    log = 'time: "ts" histories { name: "h" by: "user" of: "item" last: 2 }'
    arguments = (
        [f"Sequence(h_cat) {HASHED}"],
        "with_header: true " + join("h_item", 'prefix: "h_"'),
    )
    rows = read(easyinput.Pipeline.from_file(prepared(shop, FIELDS, log, *arguments)), "train")
    assert rows == {"h_cat": [[], [""], ["", "x"], [], ["x", ""]]}
    with pytest.raises(ConfigError, match='by reads "h_cat", which only prepare makes'):
        easyinput.load_config(
            write_log_config(shop, FIELDS, log + ' gaps { name: "g" by: "h_cat" }', *arguments)
        )


@pytest.mark.parametrize("of_the_row", [[], [f"Tag(cat) {HASHED}"]])
def test_a_tag_takes_all_the_items_of_a_history_of_lists(shop, of_the_row):
    write_file(shop / "items.csv", "id,cat,price\n1,x|y,1\n2,z,2\n")
    log = 'time: "ts" histories { name: "h" by: "user" of: "cat" }'
    config = prepared(shop, FIELDS, log, [f"Tag(h_cat) {HASHED}", *of_the_row], "with_header: true " + join())
    rows = read(easyinput.Pipeline.from_file(config), "train")
    assert rows["h_cat"] == [[], ["x", "y"], ["x", "y", "z"], [], ["x", "y", "z"]]


def test_an_empty_history_misses_no_entry(shop):
    log = 'time: "ts" histories { name: "h" by: "user" of: "item" }'
    options = "with_header: true " + join("h_item", "on_missing: DROP")
    config = prepared(shop, FIELDS, log, [f"Tag(cat) {HASHED}"], options)
    assert read(easyinput.Pipeline.from_file(config), "train") == {"cat": [[], [], ["x"], []]}


def test_a_sampler_is_refused_a_count_by_a_field_that_is_joined_to_the_item(shop):
    options = join() + ' pointwise_sampler { user_id_field: "user" item_id_field: "item" num_sample: 1 }'
    config = write_log_config(shop, FIELDS, 'time: "ts" counts { name: "n" by: "cat" }', ["Raw(n)"], options)
    with pytest.raises(ConfigError, match='earlier events of the row\'s "cat"'):
        easyinput.load_config(config)


def test_latest_is_a_table_for_a_join(shop):
    prepared(
        shop,
        FIELDS,
        'time: "ts" histories { name: "h" by: "user" of: "item" last: 2 } counts { name: "n" by: "user" }',
    )
    latest = f"""joins {{ path: "{shop}/out/latest/user" key: "user" table {{ input_type: ParquetInput
        input_fields {{ input_name: "user" }} input_fields {{ input_name: "h_item" input_type: INT64 }}
        input_fields {{ input_name: "n" input_type: INT64 }} }} }}"""
    pipe = pipeline(shop, "user:STRING", ["Sequence(h_item) num_buckets: 9", "Raw(n)"], "b\nc\na\n", latest)
    assert read(pipe, encoded=True) == {"h_item": [[3], [], [7, 3]], "n": [1, 0, 4]}


MODEL = """
model_config {
  model_class: "MultiTowerDIN"
  feature_groups { group_name: "rest" feature_names: ["item", "cat", "n", "gap"] }
  seq_att_groups { group_name: "din" seq_att_map { key: ["item", "cat"] hist_seq: ["h_item", "h_cat"] } }
  multi_tower {
    towers { input: "rest" dnn { hidden_units: 4 } }
    din_towers { input: "din" dnn { hidden_units: [4, 1] } }
    final_dnn { hidden_units: 4 }
  }
}
train_config { num_steps: 2 }
"""


@pytest.mark.slow
def test_the_new_config_trains_and_its_export_looks_the_latest_values_up(shop):
    rng = random.Random(0)
    rows = [f"{number % 2},u{number % 9},{rng.randint(1, 3)},{number}\n" for number in range(60)]
    write_file(shop / "log", "y,user,item,ts\n" + "".join(rows))
    log = """time: "ts" in_export: true hold_out { by: "user" } gaps { name: "gap" by: "user" }
        histories { name: "h" by: "user" of: ["item", "cat"] last: 3 } counts { name: "n" by: "item" }"""
    features = [f"{each} {HASHED}" for each in ("Id(cat)", "Sequence(h_cat)")]
    features += [f"{each} num_buckets: 9 embedding_dim: 4" for each in ("Id(item)", "Sequence(h_item)")]
    top = f'train_input_path: "{shop}/log" model_dir: "{shop}/model" {MODEL}'
    options = f"with_header: true batch_size: 32 {join()}"
    config = prepared(shop, f"y:INT32 {FIELDS}", log, [*features, "Raw(n)", "Raw(gap)"], options, top)
    assert [None] in column(config, "h_cat")
    (shop / "out").rename(shop / "moved")
    assert main(["train", str(shop / "moved/pipeline.config")]) == 0

    served = LoadedExport(find_export(shop / "model"))
    request = {
        "user": np.array([b"u4", b"new"], object),
        "item": np.array([2, 8]),
        "gap": np.array([5.0, 0.0]),
    }
    features = served.run(request, "features")
    [latest] = [row for row in rows_at(shop / "moved/latest/user") if row["user"] == "u4"]
    assert features["h_item"].lengths.tolist() == features["h_cat"].lengths.tolist() == [3, 0]
    assert features["h_item"].values.tolist() == latest["h_item"]
    assert features["n"].values.tolist() == [sum(row.split(",")[2] == "2" for row in rows), 0]

"""A checkpoint is bound to the options by which its histories, counts and gaps were made."""

import pyarrow.parquet as pq
import pytest

import easyinput
from easyinput.cli import main
from tests.events.logs import prepared
from tests.joins.market import table
from tests.support import read, write_file

pytestmark = pytest.mark.one_release

FIELDS = "y:INT32 user:STRING item:INT64 ts:INT64"
FEATURES = ["Tag(kind) hash_bucket_size: 9 embedding_dim: 2", "Raw(n)"]
LOG = """time: "ts" hold_out { by: "user" } counts { name: "n" by: "user" window_seconds: 60 }
    histories { name: "h" by: "user" of: "item" last: 3 where: "is_good" }"""
MODEL = """model_config { model_class: "MultiTower"
    feature_groups { group_name: "all" feature_names: ["kind", "n"] }
    multi_tower { towers { input: "all" dnn { hidden_units: 2 } } final_dnn { hidden_units: 2 } } }
    train_config { num_steps: 1 } export_config { exporter_type: "none" }"""


def prepare(shop, folder, old="", new=""):
    """The model reads the history only as the key of a join."""
    options = f"""derived_fields {{ name: "is_good" expression: "y > 0" }} batch_size: 8
        joins {{ path: "{shop}/items" key: "h_item" table_key: "id" {table("id:INT64 kind:STRING")} }}"""
    top = f'train_input_path: "{shop}/log" model_dir: "{shop}/model" {MODEL}'
    return str(prepared(folder, FIELDS, LOG.replace(old, new), FEATURES, options.replace(old, new), top))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_file(folder / "items", "0,p\n1,q\n2,q\n")
    write_file(folder / "log", "".join(f"{step % 2},u{step % 3},{step % 4},{step}\n" for step in range(24)))
    assert main(["train", prepare(folder, folder)]) == 0
    return folder


@pytest.mark.parametrize(
    ("old", "new", "there", "here"),
    [
        ("last: 3", "last: 4", "last: 3", "last: 4"),
        ('where: "is_good"', 'where: "item > 1"', "where: is_good", "where: item > 1"),
        ("y > 0", "y < 1", "is_good = y > 0", "is_good = y < 1"),
        ("window_seconds: 60", "window_seconds: 5", "window_seconds: 60", "window_seconds: 5"),
        ('time: "ts"', 'time: "ts" delay_seconds: 2', "where: is_good", "delay_seconds: 2"),
    ],
)
def test_other_options_are_refused(shop, tmp_path, capsys, old, new, there, here):
    assert main(["export", prepare(shop, tmp_path, old, new), f"--export_dir={tmp_path}/export"]) == 2
    message = capsys.readouterr().err
    assert "event_rules" in message and there in message and here in message


def test_the_same_options_fit_however_they_are_spelt(shop, tmp_path):
    config = prepare(shop, tmp_path, "y > 0", "(y>0)")
    rules = [list(field.event_rules) for field in easyinput.load_config(config).data_config.input_fields]
    assert rules[-1] == ["count", "time: ts", "window_seconds: 60.0"]
    assert main(["eval", config]) == 0


def test_a_warm_start_takes_another_history_but_not_another_count(shop, tmp_path, capsys):
    def train(name, old, new):
        config = prepare(shop, tmp_path / name, old, new)
        return main(
            ["train", config, f"--model_dir={tmp_path}/{name}/model", f"--fine_tune_checkpoint={shop}/model"]
        )

    assert train("history", "last: 3", "last: 4") == 0
    assert train("count", "window_seconds: 60", "window_seconds: 5") == 2
    assert 'feature "n": n.event_rules' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "field", "there", "here"),
    [
        ("last: 3", "last: 4", "h_item", "last: 4", "last: 3"),
        ('"n" by: "user"', '"n" by: "item"', "n", "by: item", "by: user"),
    ],
)
def test_an_old_config_refuses_files_of_other_rules(shop, tmp_path, capsys, old, new, field, there, here):
    prepare(shop, tmp_path, old, new)
    # The first file fits, and the next has the same columns.
    paths = f"--train_input_path={shop}/out/prepared_train,{tmp_path}/out/prepared_train"
    assert main(["train", f"{shop}/out/pipeline.config", paths, f"--model_dir={tmp_path}/model"]) != 0
    message = capsys.readouterr().err
    assert f"{tmp_path}/out/prepared_train/" in message
    assert f'"{field}" was prepared with [{there}], and the config has [{here}]' in message


def test_an_old_config_reads_files_of_its_rules_and_copies_without_any(shop, tmp_path):
    def counts(path):
        config = easyinput.load_config(shop / "out/pipeline.config")
        config.eval_input_path = str(path)
        return read(easyinput.Pipeline(config))["n"]

    prepare(shop, tmp_path / "same", "y > 0", "(y>0)")
    assert counts(tmp_path / "same/out/prepared_eval") == [7, 7, 7]
    prepare(shop, tmp_path, "window_seconds: 60", "window_seconds: 5")
    rows = pq.read_table(tmp_path / "out/prepared_eval")
    pq.write_table(rows.replace_schema_metadata(), tmp_path / "copy")
    assert counts(tmp_path / "copy") == [1, 1, 1]


def test_an_export_refuses_latest_values_of_other_rules(shop, tmp_path, capsys):
    def with_latest(name, last):
        log = f'time: "ts" in_export: true histories {{ name: "h" by: "user" of: "item" last: {last} }}'
        top = f'train_input_path: "{shop}/log"'
        return prepared(tmp_path / name, FIELDS, log, ["Tag(h_item) num_buckets: 9"], "", top)

    config = easyinput.load_config(with_latest("old", 3))
    config.data_config.joins[0].path = str(with_latest("new", 4).parent / "latest/user")
    with pytest.raises(easyinput.DataError, match=r'latest/user/.*"h_item" was prepared with \[last: 4\]'):
        easyinput.Pipeline(config).export(tmp_path / "export")

"""The rules for `event_log`, and the config that `prepare` writes."""

import sys

import pytest

import easyinput
from easyinput.cli import COMMANDS, main
from easyinput.errors import ConfigError
from tests.events.logs import prepared, refusal, write_log_config
from tests.support import read, write_file

pytestmark = pytest.mark.one_release

FIELDS = "y:INT32 user:STRING item:INT64 ts:INT64"
LOG = "y,user,item,ts\n1,a,1,1\n0,a,2,2\n1,b,1,3\n"
COUNT = 'time: "ts" counts { name: "n" by: "user" %s }'
DERIVED = """derived_fields { name: "twice" expression: "n * 2" }
derived_fields { name: "odd" expression: "item % 2" }"""


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("", "event_log has no time"),
        ('time: "tss"', '"tss" is not among the input_fields. Did you mean ts?'),
        ('time: "ts" counts { name: "n" }', "event_log.counts has no by"),
        (COUNT % "window_seconds: 0", "window_seconds must be above 0"),
        (COUNT % "" + " delay_seconds: -1", "delay_seconds is a span of time, which -1 is not"),
        (COUNT % 'where: "user"', 'the where of "n": .*gives text'),
        (COUNT % 'where: "twice > 1"', 'where reads "twice", which only prepare makes'),
        (COUNT % "" + ' gaps { name: "item" by: "user" }', 'adds the field "item", and there is one already'),
        (COUNT % "" + ' histories { name: "h" by: "user" }', "event_log.histories has no of"),
        (COUNT % "" + ' histories { name: "h" by: "user" of: "n" }', 'of reads "n"'),
        (COUNT % "" + ' histories { name: "h" by: "user" of: "y" last: 9999999 }', "over its limit"),
        (COUNT % "" + ' hold_out { by: "user" last: 0 }', "last must be above 0"),
    ],
)
def test_a_mistake_in_the_block_is_named_with_its_line(tmp_path, log, message):
    with pytest.raises(ConfigError, match=rf"log.config:2: .*{message}"):
        easyinput.load_config(write_log_config(tmp_path, FIELDS, log, options=DERIVED * ("counts" in log)))


def test_all_else_asks_for_prepare_first(tmp_path, capsys):
    config = write_log_config(tmp_path, FIELDS, COUNT % "", ["Raw(n)"])
    flags = {
        "fit": f"-o {tmp_path}/new",
        "convert": f"--to parquet --output_path {tmp_path}/new",
        "export": f"--export_dir {tmp_path}/new",
    }
    for command in COMMANDS.keys() - {"init", "prepare", "predict", "parity"}:
        assert main([command, str(config), *flags.get(command, "").split()]) == 2
        assert "log.config:2: a config with an event_log needs prepare first" in capsys.readouterr().err, (
            command
        )
    with pytest.raises(ConfigError, match="needs prepare first"):
        easyinput.Pipeline.from_file(config)


def test_the_new_config_keeps_the_comments_and_states_its_version(tmp_path, capsys):
    write_file(tmp_path / "log", LOG)
    config = write_log_config(tmp_path, FIELDS, COUNT % "", ["Raw(n)"])
    config.write_text(
        "# Ours\n" + config.read_text().replace('"ts" input_type: INT64 }', '"ts" input_type: INT64 } # when')
    )
    assert main(["prepare", str(config), "--output_path", str(tmp_path / "out"), "--data_config.seed=5"]) == 0
    text = (tmp_path / "out/pipeline.config").read_text()
    assert text.startswith("format_version: 2\n# Ours\n")
    assert '} # when\ninput_fields {\n  input_name: "n"\n  input_type: INT64\n  events_by: "user"\n' in text
    assert "seed: 5" in text
    assert (
        main(["prepare", str(tmp_path / "out/pipeline.config"), "--output_path", str(tmp_path / "again")])
        == 2
    )
    assert "has no event_log" in capsys.readouterr().err


def test_a_catalogue_that_is_the_log_becomes_the_prepared_rows(tmp_path):
    log = write_file(tmp_path / "log", LOG)
    top = f'train_input_path: "{log}" eval_config {{ catalogue_path: "{log}" }}'
    config = easyinput.load_config(prepared(tmp_path, FIELDS, 'time: "ts" hold_out { by: "user" }', top=top))
    folders = config.eval_config.catalogue_path.split(",")
    assert [folder.rpartition("/")[2] for folder in folders] == ["prepared_eval", "prepared_train"]


SAMPLERS = [
    'pointwise_sampler { user_id_field: "user" item_id_field: "item" num_sample: 1 copy_item_fields: true }',
    'negative_sampler { input_path: "items" item_id_field: "item" num_sample: 1 }',
]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("by", ['"item"', '["user", "item"]', '"odd"'])
def test_a_drawn_item_never_carries_the_positives_events(tmp_path, capsys, sampler, by):
    write_file(tmp_path / "log", LOG)
    log = f'time: "ts" counts {{ name: "n" by: {by} }} gaps {{ name: "g" by: "user" }}'
    options = f"with_header: true {DERIVED}"
    message = f'feature "twice" rests on "n", .* of {sampler.split()[0]} '
    with pytest.raises(ConfigError, match=message):
        easyinput.load_config(write_log_config(tmp_path, FIELDS, log, ["Raw(twice)"], f"{options} {sampler}"))
    config = prepared(tmp_path, FIELDS, log, ["Raw(g)"], f"{options} {sampler}")
    config.write_text(
        config.read_text() + 'feature_configs { input_names: "twice" feature_type: RawFeature }'
    )
    with pytest.raises(ConfigError, match=message):
        easyinput.load_config(config)


def test_without_duckdb_the_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "pip install '.[prepare]'" in refusal(tmp_path, capsys, FIELDS, COUNT % "")


def test_a_store_takes_the_output(tmp_path):
    pytest.importorskip("fsspec")
    write_file(tmp_path / "log", LOG)
    config = write_log_config(tmp_path, FIELDS, COUNT % "", ["Raw(n)"])
    target = f"memory://{tmp_path.name}/out"
    assert main(["prepare", str(config), "--output_path", target]) == 0
    assert read(easyinput.Pipeline.from_file(f"{target}/pipeline.config"), "train")["n"] == [0, 1, 0]

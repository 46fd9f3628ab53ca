import pytest

from easyinput import ConfigError, load_config
from easyinput.cli import arguments, main
from easyinput.config import config_text, read_config
from easyinput.config.migration import first_version
from easyinput.protos import dataset_pb2, sampler_pb2
from tests import support
from tests.config.conftest import SHOP

pytestmark = pytest.mark.one_release

VERSION_1 = "# Written by easyinput train.\n# easyinput config, format version 1\n"


def as_version_2(path):
    """A config that states the old defaults, as a user might write it."""
    config = load_config(path)
    config.ClearField("migrated_from")
    return config_text(config)


@pytest.mark.parametrize(
    ("start", "migrated_from"),
    [
        ("", 0),
        ("format_version: 2\n", 0),
        ("format_version: 1\n", 1),
        (VERSION_1, 1),
        (VERSION_1 + "format_version: 2\n", 0),
    ],
)
def test_only_a_config_of_version_1_is_migrated(write, start, migrated_from):
    assert load_config(write(start=start + SHOP)).migrated_from == migrated_from


def test_a_migrated_config_is_written_as_version_2_and_remembers_its_start(write):
    config = load_config(write(start=VERSION_1 + SHOP))
    again = write(name="again.config", start=config_text(config))
    assert config_text(config).startswith("format_version: 2\n")
    assert load_config(again) == config
    assert first_version(again) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.config", "of_the_future: 1 format_version: 3"),
        ("a.json", '{"ofTheFuture": 1, "formatVersion": 3}'),
    ],
)
def test_a_later_version_is_refused_before_its_options_are(write, name, text):
    with pytest.raises(ConfigError, match=r":1: the config has format_version 3.*Upgrade easyinput"):
        load_config(write(name=name, start=text))


@pytest.mark.parametrize("value", ["0", "-1", "two", "{}"])
def test_a_version_is_a_number_from_1(write, value):
    with pytest.raises(ConfigError, match="format_version must be from 1 to 2"):
        load_config(write(f"format_version: {value}"))


def test_no_override_changes_the_version(write):
    with pytest.raises(ConfigError, match="not by an override"):
        load_config(write(), {"format_version": 1})


@pytest.mark.parametrize(
    ("command", "migrated_from"),
    [
        ("train shop.config", 0),
        ("check shop.config", 0),
        ("train shop.config --continue_train", 1),
        ("train shop.config --continue_train --model_dir new", 0),
        ("eval shop.config", 1),
        ("eval shop.config --model_dir new --checkpoint_path old/model.ckpt-5", 1),
        ("export shop.config --export_dir x --model_dir new --checkpoint_path old", 1),
        ("eval stated.config", 1),
    ],
)
def test_your_own_config_is_read_as_the_run_that_a_command_opens(write, monkeypatch, command, migrated_from):
    write('model_dir: "old"')
    stored = write(name="old/pipeline.config", start=VERSION_1 + SHOP)
    write('model_dir: "old"', name="stated.config", start=as_version_2(stored))
    seen = []
    monkeypatch.setattr(
        f"easyinput.cli.{command.split()[0]}.run",
        lambda args: seen.append(arguments.load_config(args).config),
    )
    assert main(command.split()) == 0
    assert seen[0].migrated_from == migrated_from


def test_a_config_of_version_2_is_refused_if_it_would_change_an_older_run(write, capsys):
    migrated = as_version_2(write(name="old/pipeline.config", start=VERSION_1 + SHOP))
    model = 'model_config { model_class: "DeepFM" deepfm { wide_regularization: 0.5 } }'
    assert main(["eval", write(f'model_dir: "old" {model}', start=migrated)]) == 2
    assert "means something else (see wide_regularization: 0.5)" in capsys.readouterr().err


def test_the_overrides_of_an_older_run_keep_their_meaning_too(write):
    overrides = {"model_config.deepfm.wide_regularization": 0.5}
    config = read_config(write(), overrides, version_of_run=lambda model_dir: 1).config
    assert config.model_config.deepfm.wide_l2 == 0.5


def test_a_service_block_is_dropped_from_version_1_and_refused_otherwise(tmp_path):
    block = 'service { address: "localhost:5050" }'
    stored = support.write_config(tmp_path, "y:INT32", options=block, top="format_version: 1")
    assert load_config(stored).data_config.label_fields == ["y"]
    with pytest.raises(ConfigError, match=r"pipeline.config:\d+: there is no tf.data service. Remove"):
        load_config(support.write_config(tmp_path, "y:INT32", options=block))


def test_a_program_of_the_first_release_finds_the_samplers_messages_in_their_own_module():
    data = dataset_pb2.DatasetConfig(negative_sampler=sampler_pb2.NegativeSampler(num_sample=4))
    assert data.negative_sampler.num_sample == 4

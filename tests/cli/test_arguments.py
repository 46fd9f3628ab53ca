import argparse
import importlib.metadata
import io
import os
import shlex
import subprocess
import sys

import pytest

from easyinput.cli import COMMANDS, arguments, main
from tests.training.shop import write_shop


@pytest.fixture
def shop(tmp_path):
    return str(write_shop(tmp_path))


def load(*argv):
    parser = argparse.ArgumentParser()
    arguments.add_config_arguments(parser)
    return arguments.load_config(arguments.parse(parser, list(argv))).config


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example_that_it_accepts(command, capsys, monkeypatch):
    monkeypatch.setattr(f"easyinput.cli.{command}.run", lambda args: 7)
    assert main([command, "--help"]) == 0
    examples = capsys.readouterr().out.partition("\nexample:\n")[2].replace("\\\n", "").splitlines()
    assert examples
    for example in examples:
        program, *words = shlex.split(example, comments=True)
        assert (program, words[0], main(words)) == ("easyinput", command, 7)


def test_help_takes_a_command_and_the_version_is_told(capsys):
    assert main(["help", "train"]) == main(["--version"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("usage: easyinput train ")
    assert printed.endswith(f"\neasyinput {importlib.metadata.version('easyinput')}\n")


def test_a_reader_that_stops_early_gets_no_message():
    read, write = os.pipe()
    os.close(read)
    with open(write, "wb") as closed:
        command = [sys.executable, "-m", "easyinput", "--help"]
        finished = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, timeout=120, check=False)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_text_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    monkeypatch.setattr("easyinput.cli.check.run", lambda args: print("café \udcff"))
    assert main(["check"]) == 0
    assert sys.stdout.buffer.getvalue() == b"caf\\xe9 \\udcff\n"


def test_help_and_config_mistakes_need_no_tensorflow(shop):
    script = f"""
import sys
from easyinput.cli import COMMANDS, main
for command in COMMANDS:
    main([command, "--help"])
sys.exit(main(["train", {shop!r}, "--data_config.batch_siz=4"]) + 10 * ("tensorflow" in sys.modules))
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert finished.returncode == 2
    assert "Did you mean batch_size?" in finished.stderr


@pytest.mark.one_release
@pytest.mark.parametrize("module", ["train_eval", "eval", "export", "predict"])
def test_easyrecs_module_names_run_the_commands(module):
    text = subprocess.check_output([sys.executable, "-m", f"easyinput.{module}", "--help"], text=True)
    assert text.startswith(f"usage: easyinput {module.removesuffix('_eval')} ")


def test_flags_win_over_json_edits(shop):
    edits = '{"data_config.batch_size": 7, "data_config.seed": 3, "model_dir": "/a"}'
    config = load("--data_config.batch_size", "9", shop, "--edit_config_json", edits, "--model_dir=/b")
    assert (config.data_config.batch_size, config.data_config.seed, config.model_dir) == (9, 3, "/b")


def test_a_dotted_flag_may_select_by_a_condition(shop):
    flags = (
        "--feature_configs[input_names[0]=item].embedding_dim=8",
        "--feature_configs[num_buckets<=0].combiner",
    )
    features = load(shop, *flags, "mean").feature_configs
    assert [(each.embedding_dim, each.combiner) for each in features] == [(4, "mean"), (8, "sum")]


def test_json_edits_may_come_from_a_file(shop, tmp_path):
    (tmp_path / "edits.json").write_text('{"train_config.num_steps": 5}')
    config = load("--pipeline_config_path", shop, f"--edit_config_json={tmp_path}/edits.json")
    assert config.train_config.num_steps == 5


def test_a_path_flag_takes_what_the_shell_expanded(shop):
    assert load("--train_input_path", "/a.csv", "/b.csv", shop).train_input_path == "/a.csv,/b.csv"


def test_a_plugin_file_is_imported(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop_plugin.py").write_text("IMPORTED = True")
    load(shop, "--plugin", str(tmp_path / "shop_plugin.py"))
    assert sys.modules.pop("shop_plugin").IMPORTED


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("trian", 2, "Did you mean train?"),
        ("train", 2, "no config is given"),
        ("train SHOP --continue", 2, "Did you mean --continue_train?"),
        ("train SHOP --data_config.batch_size", 2, "has no value"),
        ("train SHOP --edit_config_json {oops", 2, "is not JSON"),
        ("train SHOP --plugin no_such_plugin", 2, 'no module "no_such_plugin"'),
        ("train SHOP --model_config.model_class=DeepFm", 2, "Did you mean DeepFM?"),
        ("train SHOP --eval_config.metrics_set[0].gauc.uid_field=usr", 2, "Did you mean user?"),
        ("train SHOP --train_input_path absent.csv", 1, "absent.csv"),
        ("eval SHOP", 1, "holds no checkpoint"),
    ],
)
def test_a_mistake_gets_a_short_message_and_its_status(shop, capsys, line, status, message):
    assert main([shop if word == "SHOP" else word for word in line.split()]) == status
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed


@pytest.mark.parametrize(
    "line",
    [
        "predict --input_path",
        "predict --reserved_cols",
        "predict --output_cols",
        "export --asset_files",
        "init --eval_input_path",
    ],
)
def test_a_second_list_does_not_replace_the_first_in_silence(line, capsys):
    command, flag = line.split()
    assert main([command, flag, "a", flag, "b"]) == 2
    assert f"{flag} is given twice" in capsys.readouterr().err

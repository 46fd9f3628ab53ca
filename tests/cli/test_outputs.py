"""What holds for every command that writes."""

import gc
import signal

import pytest

from easyinput.cli import COMMANDS, main
from easyinput.training.model_dir import ModelDir
from easyinput.writers.parts import Parts
from tests.limits import file_size_limit
from tests.support import write_config
from tests.training.shop import write_shop

pytestmark = pytest.mark.one_release

WRITE_NOTHING = {"bench", "parity", "peek"}
WRITE_A_FILE = {
    "init": "rows.csv --label 1 -o",
    "check": "shop.config --report",
    "fit": "shop.config -o",
    "eval": "shop.config --eval_result_path",
    "predict": "--saved_model_dir model --input_path rows.csv --output_path",
}
WRITE_A_FOLDER = {
    "train": "shop.config --model_dir",
    "export": "shop.config --export_dir",
    "convert": "shop.config --to tfrecord --output_path",
    "prepare": "shop.config --event_log.time=item --output_path",
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    flags = ["--train_config.num_steps=1", "--export_config.exporter_type=final", "--eval_input_path="]
    assert main(["train", str(write_shop(folder)), *flags]) == 0
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_command_is_covered():
    assert {*WRITE_NOTHING, *WRITE_A_FILE, *WRITE_A_FOLDER} == set(COMMANDS)


@pytest.mark.parametrize("command", WRITE_A_FILE)
def test_a_file_is_replaced_only_with_force(trained, monkeypatch, capsys, command):
    monkeypatch.chdir(trained)
    (own := trained / f"own_{command}").write_text("mine")
    line, before = [command, *WRITE_A_FILE[command].split(), str(own)], contents(trained)
    assert main(line) == 2
    assert "--force" in capsys.readouterr().err
    assert contents(trained) == before
    assert main([*line, "--force"]) == 0
    assert own.read_text() != "mine"


@pytest.mark.parametrize("command", WRITE_A_FOLDER)
@pytest.mark.parametrize("target", ["model", "rows.csv"])
def test_a_folder_never_takes_the_place_of_anything(trained, monkeypatch, command, target):
    monkeypatch.chdir(trained)
    before = contents(trained)
    assert main([command, *WRITE_A_FOLDER[command].split(), target]) == 2
    assert contents(trained) == before


@pytest.mark.parametrize(
    "line",
    [
        *(f"{command} {flags}" for command, flags in WRITE_A_FILE.items()),
        "convert shop.config --to tfrecord --output_path",
        "convert shop.config --to parquet --output_path",
        "prepare shop.config --event_log.time=item --output_path",
    ],
)
def test_a_failed_write_names_its_file_and_leaves_nothing(trained, tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(trained)
    # A first run writes what is not the output's fault, such as compiled kernels.
    assert main([*line.split(), str(tmp_path / "first")]) == 0
    before = set(tmp_path.rglob("*"))
    with file_size_limit(10):
        status = main([*line.split(), str(tmp_path / "new/out")])
    assert status == 1
    assert f"error: {tmp_path}/new/out: cannot be written: File too large." in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def terminating(method):
    def after_the_signal(*arguments, **options):
        signal.raise_signal(signal.SIGTERM)
        return method(*arguments, **options)

    return after_the_signal


def test_sigterm_leaves_nothing_of_a_conversion(trained, tmp_path, monkeypatch, patient_ctrl_c):
    monkeypatch.setattr(Parts, "_start", terminating(Parts._start))
    assert (
        main(["convert", str(trained / "shop.config"), "--to=tfrecord", f"--output_path={tmp_path}/out"])
        == 143
    )
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_sigterm_stops_training_and_its_checkpoint_is_whole(tmp_path, monkeypatch, patient_ctrl_c):
    flags = ["--eval_input_path=", "--export_config.exporter_type=none"]
    train = ["train", str(write_shop(tmp_path)), *flags, "--train_config.save_checkpoints_steps=1"]
    with monkeypatch.context() as patch:
        patch.setattr(ModelDir, "add_checkpoint", terminating(ModelDir.add_checkpoint))
        assert main(train) == 143
    assert [path.name for path in (tmp_path / "model").glob("*.index")] == ["model.ckpt-1.index"]
    assert main([*train, "--continue_train", "--train_config.num_steps=2"]) == 0


def test_a_failed_write_to_standard_output_is_named(tmp_path, monkeypatch, capsys):
    with (tmp_path / "out").open("w") as file, monkeypatch.context() as patch, file_size_limit(10):
        patch.setattr("sys.stdout", file)
        status = main(["--help"])
    assert status == 1
    assert "standard output: cannot be written: File too large" in capsys.readouterr().err


def test_a_fit_that_fails_at_its_second_vocabulary_leaves_none(tmp_path, capsys):
    rows = "".join(f"1,a{row % 300},b{row:040}\n" for row in range(2000))
    features = ['Id(a) vocab_file: "a.txt"', "Id(b)"]
    config = write_config(tmp_path, "y:INT64 a:STRING b:STRING", features, rows)
    fit = ["fit", str(config), "--vocabulary=a,b", "--min_count=1", "-o"]
    assert main([*fit, str(tmp_path / "first/fitted.config")]) == 0
    with file_size_limit(20_000):
        assert main([*fit, str(tmp_path / "second/fitted.config")]) == 1
    assert "second/fitted.vocab/b-" in capsys.readouterr().err
    assert not (tmp_path / "second").exists()
    # The error's traceback holds the sketches, whose library would report them as leaks at exit.
    gc.collect()

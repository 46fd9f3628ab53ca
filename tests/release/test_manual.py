"""The programs of the first release's manual and samples still work, as they were written."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from tests.support import write_config
from tests.test_manual import blocks, commands, run
from tests.training.shop import HAS_ESTIMATOR


@pytest.fixture(autouse=True)
def manual(enter, monkeypatch):
    enter("manual")
    monkeypatch.setattr(sys, "argv", ["python"])


def write_clicks():
    rows = "".join(f"{row % 2},{row % 2}|2\n" for row in range(200))
    fields = "clicked:INT32 tags:STRING"
    options = 'label_fields: "clicked" batch_size: 20 num_epochs: 10'
    config = write_config(".", fields, ["Tag(tags) num_buckets: 3 embedding_dim: 4"], rows, options)
    return str(config.rename("shop.config"))


@pytest.mark.one_release
def test_the_readme_and_the_tutorial():
    # The tutorial repeats the README's first commands.
    for words in dict.fromkeys([*commands(Path("README.md")), *commands(Path("docs/tutorial.md"))]):
        if words[0] in ("easyinput", "python"):
            run(*words, root=Path())
    for model in ("shop_model", "fitted_model"):
        assert json.loads(Path("out", model, "eval_result.txt").read_text())["auc"] > 0.7
    header, *scores = Path("out/scores.csv").read_text().splitlines()
    assert (header, len(scores)) == ("user,item,probs", 3000)


@pytest.mark.one_release
def test_the_plugins_of_extending():
    page = Path("docs/extending.md")
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path(name).write_text(content)
    clicks = [{"clicked": int(hour % 24 >= 18), "time": 3600 * hour} for hour in range(480)]
    Path("clicks.jsonl").write_text("".join(f"{json.dumps(click)}\n" for click in clicks))
    Path("clicks.txt").write_text("".join("{clicked}|{time}\n".format(**click) for click in clicks))
    [(_, line)] = blocks(page, "sh")
    own_dataset = "eval shop.config --data_config.input_class=PipeInput --plugin pipe_input.py"
    own_dataset += " --eval_input_path clicks.txt"
    # In a process of their own, since a plugin's sampler would apply to every later test.
    program = (
        "import sys; from easyinput.cli import main; sys.exit(any(main(a.split()) for a in sys.argv[1:]))"
    )
    train = line.removeprefix("easyinput")
    done = subprocess.run(
        [sys.executable, "-c", program, train, own_dataset], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert [json.loads(metrics)["auc"] > 0.9 for metrics in done.stdout.splitlines()] == [True, True]


def test_the_python_api():
    write_clicks()
    [(_, loading), (_, estimating)] = blocks(Path("docs/api.md"), "python")
    names = {"tf": tf}
    exec(loading, names)  # noqa: S102
    features, labels = next(names["pipe"].batches("eval"))
    assert features["tags"].values[:4].tolist() == [0, 2, 1, 2]
    assert labels["clicked"][:2].tolist() == [0, 1]
    if HAS_ESTIMATOR:
        exec(estimating, names)  # noqa: S102
        assert list(Path("served").glob("*/saved_model.pb"))


@pytest.mark.one_release
def test_the_demo_trains_and_exports():
    run("python", "samples/demo/generate.py", "data", root=Path())
    assert main(["train", "data/demo.config", "--model_dir=model", "--train_config.num_steps=20"]) == 0
    assert list(Path("model/export/final").glob("*/saved_model.pb"))


@pytest.mark.one_release
def test_the_keras_sample_learns():
    train = runpy.run_path("samples/frameworks/keras_fit.py")["train"]
    assert train(write_clicks(), list_length=2)["auc"] > 0.99


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("config", "key"),
    [
        ("als/als", "batched_history"),
        ("criteo/deepfm", "C26"),
        ("ncf/ncf", "item"),
        ("sim/sim", "long_sequence_mask"),
        ("two_tower/dssm", "sampling_probability"),
    ],
)
def test_the_configs_of_samples_that_need_a_data_set_load(config, key):
    assert key in str(easyinput.Pipeline.from_file(f"samples/{config}.config").describe())

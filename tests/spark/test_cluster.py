"""The commands on a real cluster with two executor processes, on loopback."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from easyinput.cli import main
from easyinput.storage.copies import downloaded
from easyinput.storage.schemes import store_of
from tests.spark.logs import write_log, written
from tests.spark.model import lines
from tests.storage.conftest import s3, s3_server  # noqa: F401
from tests.support import write_file

pytestmark = [pytest.mark.one_release, pytest.mark.slow]

TWO_EXECUTORS = [
    "--master=local-cluster[2,1,1024]",
    "--conf=spark.cores.max=2",
    "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
    f"--plugin={Path(__file__).with_name('stalling.py')}",
]


@pytest.fixture
def start(has_spark, tmp_path, monkeypatch):
    """Starts a command on Spark, in a process of its own."""
    monkeypatch.chdir(tmp_path)
    # Such a cluster keeps its executors' files in Spark's own folder.
    home = tmp_path / "home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(importlib.util.find_spec("pyspark").origin).with_name(name))
    (tmp_path / "tmp").mkdir()
    variables = {"SPARK_HOME": str(home), "TMPDIR": str(tmp_path / "tmp")}
    started = []

    def run(name, *words, **more):
        command = [
            sys.executable,
            "-m",
            "easyinput",
            name,
            "--engine=spark",
            "--output_path=out/spark",
            *words,
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen(command, env=os.environ | variables | more, text=True, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


def stalled_executor(process):
    """The id of the executor whose task has written a file and now waits."""
    while not os.path.islink("stalled"):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.1)
    executor = ancestor = int(os.readlink("stalled"))
    while ancestor != process.pid:
        assert ancestor > 1, "this test has not started that process"
        ancestor = int(Path(f"/proc/{ancestor}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
    assert not os.path.exists("out/spark")
    return executor


def predict_words(export):
    write_file(Path("rows.csv"), lines(range(2000)))
    return ["predict", f"--saved_model_dir={export}", "--input_path=rows.csv", "--reserved_cols=n"]


def test_predict_gives_the_scores_of_one_process_though_an_executor_is_killed(start, export):
    words = predict_words(export)
    process = start(*words, *TWO_EXECUTORS)
    os.kill(stalled_executor(process), signal.SIGKILL)
    assert process.communicate()[0] == "out/spark: 2,000 rows\n"
    assert main([*words, "--output_path=one.parquet"]) == 0
    assert pq.read_table("out/spark") == pq.read_table("one.parquet")
    loads = Path("loads").read_text().split()
    assert 2 <= len(loads) == len(set(loads)) < len(os.listdir("out/spark")) - 1
    assert not list(Path("tmp").glob("easyinput-*"))


def test_prepare_gives_the_rows_of_duckdb_though_an_executor_is_killed(start, tmp_path, capsys):
    config = str(write_log(tmp_path, events=3000))
    process = start("prepare", config, *TWO_EXECUTORS)
    os.kill(stalled_executor(process), signal.SIGKILL)
    printed = process.communicate()[0]
    assert main(["prepare", config, "--output_path=out/duckdb"]) == 0
    assert printed == capsys.readouterr().out.replace("duckdb", "spark")
    assert written(tmp_path / "out/spark") == written(tmp_path / "out/duckdb")


def test_executors_read_and_write_a_store_for_themselves(start, s3, tmp_path):  # noqa: F811
    config = str(write_log(tmp_path, events=300))
    for path in tmp_path.glob("log/*"):
        store_of("s3://shop").put(path, f"s3://shop/log/{path.name}")
    process = start("prepare", config, "--train_input_path=s3://shop/log", "--output_path=s3://shop/out")
    assert "Train with s3://shop/out/pipeline.config" in process.communicate()[0]
    assert main(["prepare", config, "--output_path=duckdb"]) == 0
    folder = downloaded("s3://shop/out")
    assert written(folder) == written(tmp_path / "duckdb")
    assert (folder / "_SUCCESS").exists() and not (folder / "UNFINISHED").exists()


def test_a_terminated_job_leaves_nothing(start, export):
    process = start(*predict_words(export), *TWO_EXECUTORS)
    stalled_executor(process)
    process.terminate()
    assert (process.communicate()[0], process.returncode) == ("\nTerminated.\n", 143)
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--master=yarm"], {}, "error: Spark did not start: Master must either be yarn or start with"),
        ([], {"PYSPARK_PYTHON": "/no/python"}, "name their Python in PYSPARK_PYTHON"),
    ],
)
def test_sparks_own_failure_is_one_line(start, tmp_path, flags, variables, message):
    process = start(
        "prepare", str(write_log(tmp_path, events=30)), *flags, SPARK_LOCAL_IP="127.0.0.1", **variables
    )
    [line] = process.communicate()[0].splitlines()
    assert process.returncode == 1 and message in line
    assert "Exception" in Path(line.rpartition("Its log is ")[2].removesuffix(".")).read_text()
    assert not os.path.exists("out")

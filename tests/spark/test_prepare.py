import importlib.util

import pytest

from easyinput.cli import main
from tests.installed import require
from tests.spark.logs import write_log, written

pytestmark = [pytest.mark.one_release, pytest.mark.usefixtures("spark")]


@pytest.fixture
def prepare(tmp_path, monkeypatch, capsys):
    """Gives the exit status, and what was printed without the output's name."""
    require(importlib.util.find_spec("duckdb"), "duckdb is not installed")
    monkeypatch.chdir(tmp_path)
    # Several shards, and two partitions.
    monkeypatch.setattr("easyinput.spark.shards._LEAST_BYTES", 3000)
    monkeypatch.setattr("easyinput.events.job._MOST_BATCH_ROWS", 100)
    config = write_log(tmp_path, events=600)

    def run(engine, *flags):
        status = main(["prepare", str(config), f"--engine={engine}", f"--output_path={engine}", *flags])
        return status, "".join(capsys.readouterr()).replace(f"{engine}/", "")

    return run


def test_spark_writes_the_rows_of_duckdb(prepare, tmp_path):
    with (tmp_path / "log/b.csv").open("a") as log:
        log.write("1,al,x,,,1700000000\n")
    skip = "--data_config.bad_rows.action=SKIP"
    status, printed = prepare("spark", skip)
    assert (status, printed) == prepare("duckdb", skip)
    assert status == 0 and "Skipped 1 of 601 rows" in printed
    rows = written(tmp_path / "spark")
    assert rows == written(tmp_path / "duckdb")
    assert rows.keys() == {"config", "prepared_train", "prepared_eval", "user", "item"}
    assert {tag for tags in rows["prepared_train"]["tags"].to_pylist() for tag in tags} == {"a", "b"}
    assert len(list(tmp_path.glob("spark/prepared_train/*"))) > 1


def test_a_bad_row_is_named_and_leaves_no_output(prepare, tmp_path):
    with (tmp_path / "log/b.csv").open("a") as log:
        log.write("1,al,1,,,soon\n")
    status, printed = prepare("spark")
    assert (status, printed) == prepare("duckdb")
    assert status == 1 and 'log/b.csv:402: field "ts"' in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log", "log.config"]

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from easyinput.cli import main
from tests.joins.market import table
from tests.spark.model import lines
from tests.support import pipeline, write_file

pytestmark = [pytest.mark.one_release, pytest.mark.usefixtures("small_shards")]

SKIP = "--data_config.bad_rows.action=SKIP"


@pytest.fixture
def predict(export, tmp_path, monkeypatch):
    """Scores the relative path `rows`. Gives the table, or the exit status if it is not 0."""
    monkeypatch.chdir(tmp_path)

    def run(*flags, output="out/scores", engine="spark"):
        paths = [f"--saved_model_dir={export}", "--input_path=rows", f"--output_path={output}"]
        if status := main(["predict", f"--engine={engine}", *paths, *flags]):
            assert not (tmp_path / "out").exists()
            return status
        return pq.read_table(output)

    return run


def test_the_parts_hold_the_rows_of_one_process_in_order(spark, predict, tmp_path, capsys):
    write_file(tmp_path / "rows/a.csv", lines(range(300)))
    write_file(tmp_path / "rows/b.csv", "")
    write_file(tmp_path / "rows/c.csv", "\n" * 2000 + "0,bo,,3|4,5,1\n")
    table = predict("--reserved_cols=user,n")
    assert table["score"].to_pylist() == [*range(300), 11_019]
    assert table == predict("--reserved_cols=user,n", output="one.parquet", engine="local")
    names = sorted(path.name for path in (tmp_path / "out/scores").iterdir())
    assert names[:2] == ["_SUCCESS", "part_00000.parquet"] and len(names) > 2
    assert capsys.readouterr().out.startswith("out/scores: 301 rows\n")
    assert spark.read.parquet(str(tmp_path / "out/scores")).count() == 301


def test_a_copied_column_has_one_type_in_all_parts(spark, predict, tmp_path):
    for name, kind in (("a", pa.int8()), ("b", pa.int64())):
        columns = {"user": ["al"], "n": pa.array([1], kind), "tags": [[2]], "at": [0], "shop.stars": [0]}
        write_file(tmp_path / "rows" / f"{name}.parquet", {"parquet": columns})
    table = predict("--data_config.input_type=ParquetInput", "--reserved_cols=n", "--output_cols=score")
    assert table.to_pydict() == {"n": [1, 1], "score": [3, 3]}
    schemas = [pq.read_schema(path) for path in (tmp_path / "out/scores").glob("part_*")]
    assert schemas == [pa.schema({"n": pa.int64(), "score": pa.float32()})] * 2


def test_the_limit_on_bad_rows_is_that_of_the_whole_job(spark, predict, tmp_path, capsys):
    # Every shard has too few rows to be judged alone, and the first has only bad ones.
    write_file(tmp_path / "rows", lines(["x"] * 400 + [*range(800)]))
    assert predict(SKIP) == 1
    assert "400 of 1,200 rows are bad" in capsys.readouterr().err

    quarantine = "--data_config.bad_rows.quarantine_path=skipped.jsonl"
    table = predict(SKIP, quarantine, "--data_config.bad_rows.max_fraction=0.4")
    assert table["score"].to_pylist() == [None] * 400 + [*range(800)]
    assert table["skipped"].null_count == 800
    assert len({pq.read_schema(path) for path in (tmp_path / "out/scores").glob("part_*")}) == 1
    warnings = capsys.readouterr().err
    assert warnings.count("Skipping rows:") == 5 and "Skipped 400 of 1,200 rows" in warnings
    places = [json.loads(line)["place"] for line in (tmp_path / "skipped.jsonl").read_text().splitlines()]
    assert places == [f"rows:{line}" for line in range(1, 401)]


def test_an_input_without_rows_is_refused(spark, predict, tmp_path, capsys):
    write_file(tmp_path / "rows", "\n" * 100)
    assert predict() == 1
    assert "rows: no rows to read" in capsys.readouterr().err


@pytest.mark.slow
def test_past_rows_get_the_entries_of_their_time(spark, tmp_path, monkeypatch):
    from easyinput.spark import score

    def times(*milliseconds):
        return pa.array([1_700_000_000_000 + each for each in milliseconds], pa.timestamp("ms", "UTC"))

    entries = {"item": [7, 7], "since": times(0, 500), "price": [1.0, 2.0]}
    write_file(tmp_path / "prices", {"parquet": entries})
    block = table("item:INT64 since:INT64 price:FLOAT", "input_type: ParquetInput")
    join = f'joins {{ path: "prices" key: "item" time: "ts" table_time: "since" {block} }}'
    rows = {"parquet": {"item": [7, 7, 7, None], "ts": times(-1, 499, 500, 500)}}
    pipeline(tmp_path, "item:INT64 ts:INT64", ["Raw(price)"], rows, join).export(tmp_path / "export")
    (tmp_path / "prices").unlink()
    monkeypatch.chdir(tmp_path)

    def prices(output, *flags):
        paths = ["--saved_model_dir=export", "--input_path=data", f"--output_path={output}"]
        assert main(["predict", "--engine=spark", *paths, *flags]) == 0
        return pq.read_table(output)["price"].to_pylist()

    assert prices("past") == [0, 1, 2, 0]
    assert prices("latest", "--latest_entries") == [2, 2, 2, 0]
    frame = spark.read.parquet(str(tmp_path / "data"))
    assert [row.price for row in score(frame, "export").collect()] == [0, 1, 2, 0]
    assert [row.price for row in score(frame.drop("ts"), "export").collect()] == [2, 2, 2, 0]


# Last of those that run tasks, since a cancelled task takes its Python worker with it.
def test_the_first_bad_row_is_named_as_one_process_names_it(spark, predict, tmp_path, capsys):
    write_file(tmp_path / "rows", lines([*range(40), "x", *range(200), "z"]))
    assert predict(output="one.parquet", engine="local") == 1
    alone = capsys.readouterr().err
    assert predict() == 1
    assert capsys.readouterr().err == alone
    assert alone.startswith('error: rows:41: field "n"')


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--engine=local", "--master=local[2]"], "Add --engine spark"),
        (["--conf", "memory"], "Write --conf spark.NAME=VALUE"),
        (["--output_path=scores.csv"], "writes a folder of Parquet"),
        (["--output_path=.", "--force"], "is in use"),
        (["--output_sep=;"], "--output_sep has no effect"),
    ],
)
def test_a_mistake_is_explained_before_spark_starts(predict, tmp_path, capsys, flags, message):
    write_file(tmp_path / "rows", lines([1]))
    assert predict(*flags) == 2
    assert message in capsys.readouterr().err


def test_a_missing_java_or_pyspark_is_named(predict, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert predict() == 2
    assert "needs Java 17 or later, and JAVA_HOME" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert predict() == 2
    assert "pip install '.[spark]'" in capsys.readouterr().err

import datetime

import pytest

from easyinput import ConfigError, DataError
from easyinput.spark import score

pytestmark = [pytest.mark.one_release, pytest.mark.filterwarnings("ignore:PySpark does not yet fully")]

COLUMNS = "user string, n string, tags array<int>, at timestamp, shop struct<stars: int, town: string>"


def at(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)


def numbered(spark, count, n="string(id)"):
    """Each row scores its `n`. One partition has all rows, and the other none."""
    columns = f"'al' user, {n} n, null tags, 0 at, named_struct('stars', 0) shop"
    return spark.sql(f"select {columns} from range(0, {2 * count}, 1, 2) where id < {count}")


def test_nulls_lists_members_and_times_are_read_as_in_parquet(spark, export):
    rows = [
        ("bo", "2", [10, 20], at(300), (4, "Oslo")),
        ("al", None, None, None, None),
        (None, "", [], at(1), (None, None)),
    ]
    frame = spark.createDataFrame(rows, COLUMNS)
    scored = score(frame, export)
    assert scored.dtypes[5:] == [
        ("half", "float"),
        ("items", "array<bigint>"),
        ("pair", "array<float>"),
        ("score", "float"),
    ]
    got = scored.collect()
    assert [row[:5] for row in got] == [tuple(row) for row in frame.collect()]
    assert [row.score for row in got] == [41_332, 7, 2008]
    assert got[0][5:8] == (20_666, [10, 20], [41_332, -41_332])


def test_other_columns_come_through_whatever_their_names_and_types(spark, export):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import functions

    frame = numbered(spark, 10_100).selectExpr(
        "*", "'old' Score", "1 input_score", "2 `a.b`", "3 twice", "4 twice", "map('k', 1.50) prices"
    )
    frame = frame.withColumn("vector", array_to_vector(functions.array(functions.lit(1.0))))
    scored = score(frame, export, outputs=["score"])
    assert scored.columns[5:] == [
        "input_input_Score", "input_score", "a.b", "twice", "twice", "prices", "vector", "score"
    ]  # fmt: skip
    got = scored.collect()
    assert [row[:-1] for row in got] == [tuple(row) for row in frame.collect()]
    assert [row.score for row in got] == [int(row.n) for row in got]


def test_a_bad_row_stops_the_job_or_keeps_its_place(spark, export):
    from pyspark.errors import PythonException

    frame = numbered(spark, 5001, "if(id < 5000, 'x', '5')")
    skipping = score(frame, export, ["score"], {"data_config.ignore_error": True})
    assert [(row.score, row.skipped) for row in skipping.collect()] == [(None, "bad number")] * 5000 + [
        (5, None)
    ]
    with pytest.raises(PythonException, match=r'score: field "n".*"x"'):
        score(frame, export, ["score"]).collect()


def test_a_missing_column_or_output_is_refused_before_any_job(spark, export):
    frame = numbered(spark, 1)
    with pytest.raises(DataError, match=r'score: there is no column "user"\. Did you mean usr'):
        score(frame.withColumnRenamed("user", "usr"), export)
    with pytest.raises(ConfigError, match='no output "scor"'):
        score(frame, export, ["scor"])
    with pytest.raises(ConfigError, match="takes a Spark DataFrame"):
        score({"user": ["al"]}, export)

"""Scores the demo's eval rows as a Spark DataFrame, and compares the scores with the clicks by category.

usage: python samples/spark/score_frame.py EXPORT CSV
"""

from __future__ import annotations

import argparse
import os
import sys

from pyspark.sql import SparkSession, functions

import easyinput.spark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", help="an export of the demo's model, or its model_dir")
    parser.add_argument("csv", help="the demo's eval.csv")
    args = parser.parse_args()

    # Spark stays on this machine, and its tasks use this Python.
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()

    frame = spark.read.csv(args.csv, header=True, inferSchema=True)
    scored = easyinput.spark.score(frame, args.export, outputs=["probs"])
    means = [functions.round(functions.avg(name), 2).alias(name) for name in ("probs", "clicked")]
    scored.groupBy("category").agg(*means).orderBy("category").show()


if __name__ == "__main__":
    main()

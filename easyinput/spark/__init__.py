"""Scoring and preparing on Spark, whose tasks run the same code as one machine does.

pyspark is imported by the functions that need it, so that its absence can be explained.
"""

from easyinput.spark.frames import score

__all__ = ["score"]

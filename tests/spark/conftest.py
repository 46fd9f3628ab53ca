import importlib.util
import os
import shutil
import sys

import pytest

from tests.installed import require
from tests.spark.model import export_in


@pytest.fixture(scope="session")
def has_spark():
    require(importlib.util.find_spec("pyspark"), "pyspark is not installed")
    require(os.environ.get("JAVA_HOME") or shutil.which("java"), "Java is not installed")


@pytest.fixture(scope="package")
def spark(has_spark):
    """An embedded session, which the commands take too. One Python worker loads TensorFlow only once."""
    from easyinput.spark.session import Cluster

    settings = {
        "spark.sql.session.timeZone": "Asia/Tokyo",
        # The quicker compiler suits a short run.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with Cluster("local[1]", settings).session("tests") as session:
            yield session


@pytest.fixture(scope="session")
def export(has_spark, tmp_path_factory):
    return export_in(tmp_path_factory.mktemp("spark"))


@pytest.fixture
def small_shards(monkeypatch):
    """So that a small input gets about four."""
    monkeypatch.setattr("easyinput.spark.shards._LEAST_SHARDS", 4)
    monkeypatch.setattr("easyinput.spark.shards._LEAST_BYTES", 64)


@pytest.fixture(autouse=True)
def _loaded_once(monkeypatch):
    from tests.serving.loading import loaded_once

    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)

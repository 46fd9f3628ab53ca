import gc
import importlib.util
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import op_traces, read_ahead

# These tests read TensorFlow's error messages, which must hold the stacks that a user's do.
WITH_OP_TRACES = {
    *("cases", "cli", "inputs", "reading", "release"),
    *("test_export.py", "test_failures.py", "test_signatures.py"),
}

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# A shell starts background jobs with Ctrl-C ignored, and the processes that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Seeded, so that a failure repeats. No deadline, since a first call may compile a kernel or trace a graph.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_configure():
    read_ahead.watch()
    # Imports and graphs make millions of objects that last, and by default every 700th starts a collection.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    # No later collection then walks the objects of TensorFlow's modules.
    gc.freeze()


def pytest_runtest_setup(item):
    op_traces.record(bool(WITH_OP_TRACES & {item.path.parent.name, item.path.name}))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A task that outlived its test would miss that test's patches, and add to the next one's counts."""
    read_ahead.wait()
    try:
        return (yield)
    finally:
        read_ahead.wait()


def pytest_collection_modifyitems(config, items):
    # Left out rather than skipped, so that the list of skipped tests shows only what is missing.
    if importlib.util.find_spec("tensorflow_estimator"):
        config.hook.pytest_deselected(
            items=[item for item in items if item.get_closest_marker("one_release")]
        )
        items[:] = [item for item in items if not item.get_closest_marker("one_release")]


def pytest_sessionfinish():
    # Collecting the many graphs that the tests leave behind would hold up the exit.
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Public data sets and configs that may not be copied into this repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture
def patient_ctrl_c(monkeypatch):
    """However slow the machine, a command takes a signal only between batches."""
    from easyinput.training.interrupts import orderly_ctrl_c

    monkeypatch.setattr("easyinput.cli.orderly_ctrl_c", lambda: orderly_ctrl_c(patience_seconds=600))


@pytest.fixture
def small_splits(monkeypatch):
    """Splits of a few hundred bytes, so that small files show what happens at their edges."""
    # A module that is first imported under the patch would keep the small size for every later test.
    for module in ("formats.parquet.file", "infer.encodings"):
        importlib.import_module(f"easyinput.{module}")
    for module in ("reading.splits", "formats.text.file", "formats.tfrecord.file"):
        monkeypatch.setattr(f"easyinput.{module}.SPLIT_BYTES", 256)
    monkeypatch.setattr("easyinput.formats.text.file.HEAD_BYTES", 512)
    monkeypatch.setattr("easyinput.formats.tfrecord.file._SLACK_BYTES", 32)
    monkeypatch.setattr("easyinput.formats.parquet.file._VALUES_PER_SPLIT", 40)

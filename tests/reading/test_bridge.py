import gc
import subprocess
import sys
import threading
import time
import weakref
from types import SimpleNamespace

import pytest
import tensorflow as tf

from easyinput import DataError
from easyinput.adapters import bridge
from easyinput.adapters.bridge import user_errors
from easyinput.reading.reader import Reader
from tests.reading.numbered import flat, numbered, numbers

ABANDONS_ITERATORS = """
import sys
import easyinput

pipe = easyinput.Pipeline.from_file(sys.argv[1])
iterators = [iter(pipe.dataset("train").prefetch(100_000)) for _ in range(3)] + [pipe.batches("train")]
print(sum(len(next(iterator)[1]["y"]) for iterator in iterators))
"""


def test_a_process_that_abandons_prefetching_iterators_exits_cleanly(tmp_path):
    numbered(tmp_path, options="num_epochs: 0 shuffle: true")
    command = [sys.executable, "-c", ABANDONS_ITERATORS, tmp_path / "pipeline.config"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (result.returncode, result.stdout) == (0, "64\n")
    assert "Traceback" not in result.stderr


def test_a_stall_at_exit_is_not_taken_for_the_end_of_prefetching(monkeypatch):
    streams = bridge._Streams()
    pauses = []

    def stall_a_minute(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            with pytest.raises(StopIteration):
                streams.next(int(token[0]), [])

    clock = SimpleNamespace(sleep=stall_a_minute, monotonic=lambda: 60 * len(pauses))
    monkeypatch.setattr(bridge, "time", clock)
    token = streams.open(bridge._Stream(lambda _: iter(())))
    streams.close()
    assert len(pauses) == 3 + bridge._QUIET_PAUSES


def free_what_was_dropped():
    gc.collect()
    # TensorFlow lets go of a NumPy array only at its next call into Python.
    tf.numpy_function(lambda: 0, [], tf.int64)


def comes_true(condition):
    """Threads let go of what they hold in their own time."""
    for _ in range(300):
        free_what_was_dropped()
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_dropped_iterators_leave_no_more_threads_than_one_needs(tmp_path):
    def readers():
        return {thread for thread in threading.enumerate() if thread.name.startswith("easyinput")}

    # The iterators of earlier tests would otherwise hand their threads to these.
    free_what_was_dropped()
    dataset, before = numbered(tmp_path, options="num_epochs: 0 num_parallel_calls: 1").dataset(), readers()
    iterators = [iter(dataset) for _ in range(4)]
    assert all(next(iterator) for iterator in iterators) and len(readers() - before) >= 3
    del iterators
    assert comes_true(lambda: len(readers() - before) <= 1)


def test_a_bad_row_comes_through_tensorflow_as_a_short_message_and_back_as_itself(tmp_path):
    dataset = numbered(tmp_path, bad={40}).dataset("eval")
    with pytest.raises(tf.errors.InvalidArgumentError, match="part-00:41") as raised:
        list(dataset)
    assert len(str(raised.value).splitlines()) < 10
    with pytest.raises(DataError, match=r'part-00:41: field "y".*DOUBLE\.$'), user_errors():
        list(dataset)


def test_text_crosses_into_tensorflow_byte_for_byte(tmp_path):
    pipe = numbered(tmp_path, options='encoding: "bytes"')
    (tmp_path / "part-00").write_bytes(b"1,1,\0a\xff\n1,2,z\0")
    [(features, _)] = pipe.dataset("eval")
    assert features["note"].numpy().tolist() == [b"\0a\xff", b"z\0"]


def test_a_dropped_dataset_frees_its_cache(tmp_path):
    def readers():
        gc.collect()
        return weakref.WeakSet(each for each in gc.get_objects() if type(each) is Reader)

    before, dataset = readers(), numbered(tmp_path, options="cache: true").dataset("train")
    assert flat(dataset.as_numpy_iterator()) == list(range(300))
    # Those of earlier tests may be freed at any time, so they are not counted.
    own = readers() - before
    assert len(own) == 1
    del dataset
    gc.collect()
    assert not own


@pytest.mark.usefixtures("small_splits")
@pytest.mark.parametrize("options", ["", "shuffle: true num_epochs: 3", "shuffle: true drop_remainder: true"])
def test_dense_batches_that_cross_together_come_out_as_they_were(tmp_path, options):
    pipe = numbered(tmp_path, sizes=(211, 97), options=f"batch_size: 7 {options}")
    reader = pipe.reader("train")
    assert len(list(reader.finished_batches(id, joined=100))) < len(list(reader.batches()))
    assert numbers(pipe.dataset("train").as_numpy_iterator()) == numbers(pipe.batches("train"))


@pytest.mark.usefixtures("small_splits")
def test_the_dataset_gives_as_many_batches_before_a_bad_row_as_numpy_does(tmp_path):
    def before_the_error(batches):
        given = []
        with pytest.raises(DataError, match="part-00:251"), user_errors():
            given.extend(features["n"].tolist() for features, _ in batches)
        return given

    pipe = numbered(tmp_path, options="batch_size: 3", bad=(250,))
    in_numpy = before_the_error(pipe.batches("eval"))
    assert len(in_numpy) > 70
    assert before_the_error(pipe.dataset("eval").as_numpy_iterator()) == in_numpy

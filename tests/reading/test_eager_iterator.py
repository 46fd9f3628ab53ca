"""The quicker iterator against TensorFlow's own."""

import gc
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

from easyinput.adapters import eager_iterator
from easyinput.adapters.bridge import user_errors
from easyinput.errors import DataError
from tests.reading.numbered import flat, numbered, numbers
from tests.support import pipeline

LISTS = tf.ragged.constant([[[1], []], [[2, 3]], []])
ELEMENTS = {
    "nested": ({"z": tf.constant([1.5]), "a": LISTS, "m": {"y": tf.constant("x"), "b": LISTS.values}}, {}),
    "sparse": {"s": LISTS.to_sparse(), "empty": LISTS[2:].to_sparse()},
    "int32 splits": LISTS.with_row_splits_dtype(tf.int32),
    "vectors in lists": tf.ragged.constant([[[1, 2]], []], ragged_rank=1),
    "uniform rows": tf.RaggedTensor.from_uniform_row_length(LISTS, 3),
    "a part left to TensorFlow": {"a": (None, LISTS)},
}


def _described(element):
    if isinstance(element, dict):
        return [(key, _described(value)) for key, value in element.items()]
    if isinstance(element, tuple):
        return tuple(map(_described, element))
    return repr(element), element is None or (element.shape.as_list(), tf.type_spec_from_value(element))


@pytest.mark.parametrize("name", ELEMENTS)
def test_elements_are_those_of_tensorflows_iterator(name):
    plain = tf.data.Dataset.from_tensors(ELEMENTS[name]).repeat(2)
    quick = eager_iterator.quickened(plain)
    assert quick.element_spec == plain.element_spec
    assert [*map(_described, quick)] == [*map(_described, plain)]


def test_a_pipeline_gets_the_quicker_iterator_and_it_works_in_a_graph_too(tmp_path):
    dataset = numbered(tmp_path).dataset("eval")
    iterator, step = iter(dataset), tf.function(lambda batches: next(batches)[0]["n"][0])
    assert isinstance(iterator, eager_iterator._Iterator) and isinstance(iterator, tf.data.Iterator)
    firsts = [next(iterator)[0]["n"][0], step(iterator), iterator.get_next()[0]["n"][0], step(iterator)]
    assert [*map(int, firsts)] == [0, 16, 32, 48]

    @tf.function
    def total(batches):
        return batches.reduce(tf.constant(0, tf.int64), lambda n, batch: n + tf.reduce_sum(batch[0]["n"]))

    assert int(total(dataset)) == sum(range(300))


def test_options_and_further_steps_apply(tmp_path):
    options = tf.data.Options()
    options.threading.private_threadpool_size = 1
    dataset = numbered(tmp_path).dataset("eval").with_options(options).skip(1)
    assert flat(dataset.as_numpy_iterator()) == list(range(16, 300))


def test_iterators_that_are_open_together_each_give_every_row(tmp_path):
    dataset = numbered(tmp_path).dataset("eval")
    iterators = [
        dataset.as_numpy_iterator(),
        dataset.take(99).as_numpy_iterator(),
        dataset.as_numpy_iterator(),
    ]
    assert [flat(iterator) for iterator in reversed(iterators)] == [list(range(300))] * 3


def test_an_iterator_that_is_never_read_leaves_no_threads(tmp_path):
    def readers():
        return {thread for thread in threading.enumerate() if thread.name.startswith("easyinput")}

    dataset, before = numbered(tmp_path, options="num_epochs: 0 num_parallel_calls: 1").dataset(), readers()
    for _ in range(5):
        iter(dataset)
    deadline = time.monotonic() + 30
    while len(readers() - before) > 2 and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.05)
    # One rests in the pool that decodes, and one in the pool that forms batches.
    assert len(readers() - before) <= 2


def _dense(folder, options="", bad=()):
    """Without text, so that eager iteration leaves out tf.data."""
    rows = "".join(f"{'x' if n in bad else n % 2},{n},{n % 7}|{n}\n" for n in range(300))
    features = ["Id(n)", "Tag(tags) num_buckets: 300"] if "lists" in options else ["Id(n)", "Raw(y)"]
    options = f"batch_size: 16 num_epochs: 1 {options.replace('lists', '')}"
    return pipeline(folder, "y:INT64 n:INT64 tags:STRING", features, rows, options)


@pytest.mark.parametrize("options", ["", "lists", "drop_remainder: true"])
@pytest.mark.parametrize("mode", ["train", "eval", "predict"])
def test_the_shortcut_gives_the_elements_of_tf_data(tmp_path, mode, options):
    dataset = _dense(tmp_path, options).dataset(mode)
    assert isinstance(iter(dataset), eager_iterator._ShortcutIterator)
    assert [*map(_described, dataset)] == [*map(_described, dataset.skip(0))]


@pytest.mark.parametrize("options", ["", "lists"])
@pytest.mark.parametrize("taken", [0, 1, 5, 18, 19])
def test_a_graph_goes_on_where_the_shortcut_stopped(tmp_path, options, taken):
    pipe = _dense(tmp_path, options)
    iterator = iter(pipe.dataset())
    first = [next(iterator)[0]["n"].numpy().tolist() for _ in range(taken)]
    step = tf.function(lambda: next(iterator)[0]["n"])
    in_graph = [step().numpy().tolist()] if taken < 19 else []
    assert first + in_graph + [features["n"].numpy().tolist() for features, _ in iterator] == numbers(
        pipe.batches()
    )


def test_a_ragged_tensor_has_the_members_that_tensorflow_gives_one():
    made = eager_iterator.ragged_of(LISTS.values, LISTS.row_splits)
    expected = tf.RaggedTensor.from_row_splits(LISTS.values, LISTS.row_splits, validate=False)
    assert eager_iterator._partition_members()
    assert vars(made).keys() == vars(expected).keys()
    assert vars(made._row_partition).keys() == vars(expected._row_partition).keys()
    assert made.row_lengths().numpy().tolist() == [2, 1, 0]
    assert made.to_tensor().shape == (3, 2, 2)


@pytest.mark.parametrize("options", ["shuffle: true", "shuffle: false"])
def test_batches_that_are_formed_together_each_have_their_own_rows_and_state(tmp_path, options):
    pipe = _dense(tmp_path, options)
    batches = pipe.batches()
    taken = [(features["n"], batches.state()) for features, _ in batches]
    expected = [rows.tolist() for rows, _ in taken]
    assert np.shares_memory(taken[0][0].base, taken[1][0])
    for at, (rows, state) in enumerate(taken):
        assert rows.tolist() == expected[at]
        rows[:] = -1
        assert numbers(pipe.batches(state=state)) == expected[at + 1 :]


def test_batches_with_text_are_formed_one_by_one(tmp_path):
    pipe = pipeline(tmp_path, "s:STRING", ["PassThrough(s)"], "a\nb\nc\nd\n")
    first, second = (features["s"] for features, _ in pipe.batches())
    assert [first.tolist(), second.tolist()] == [[b"a", b"b"], [b"c", b"d"]]
    assert first.base is None or first.base.size == 2


def test_a_bad_row_on_the_shortcut_raises_what_tf_data_does(tmp_path):
    dataset = _dense(tmp_path, bad=[40]).dataset("eval")
    with pytest.raises(tf.errors.InvalidArgumentError, match=":41: "):
        list(dataset)
    with pytest.raises(DataError, match=":41: "), user_errors():
        list(dataset)

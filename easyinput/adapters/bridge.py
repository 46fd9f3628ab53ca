"""Batches from Python into tf.data, with clear errors and a clean exit."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import itertools
import re
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput import buffers
from easyinput.decode.graph import wire
from easyinput.errors import DataError

_PAUSE_SECONDS = 0.01
_QUIET_PAUSES = 10
_MOST_PAUSES = 1000
_NO_MESSAGE = np.array(b"", object)


Batches = Callable[[Any], Iterator[tuple[list[np.ndarray], Any]]]
"""From a position, or None for the start, to each batch's `wire.to_arrays` and the position after it."""


class _Stream:
    """The batches of one tf.data iterator."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._position = None
        self._iterator: Iterator[tuple[list[np.ndarray], Any]] | None = None

    def next(self) -> list[np.ndarray] | None:
        iterator = self._iterator = self._iterator or self._batches(self._position)
        columns, self._position = next(iterator, (None, None))
        return columns

    def release(self) -> None:
        """Free the threads and buffers. Should a batch be asked for after all, reading resumes."""
        self._iterator = None


class _Streams:
    """The open iterators. TensorFlow's threads call in, and hang the process if they do so as it exits."""

    def __init__(self) -> None:
        self.errors: deque[tuple[str, Exception]] = deque(maxlen=8)
        self._open: dict[int, _Stream] = {}
        self._numbers = itertools.count()
        self._running: set[int] = set()
        self._last_call = 0.0
        self._closing = False

    def open(self, stream: _Stream) -> np.ndarray:
        """A stream's number, in an array that TensorFlow adopts and drops together with its iterator.

        `Dataset.from_generator` would report that too, but it lowers malloc's mmap threshold for the whole
        process, after which page faults take a third of the time.
        """
        self._last_call = time.monotonic()
        number = next(self._numbers)
        self._open[number] = stream
        token = buffers.empty((1,), np.dtype(np.int64))
        token[0] = number
        weakref.finalize(token.base, self._open[number].release).atexit = False
        return token

    def next(self, number: int, blank: list[np.ndarray]) -> list[Any]:
        """Whether all is well, an error's message, and the batch. StopIteration marks the end."""
        self._running.add(threading.get_ident())
        try:
            stream = None if self._closing else self._open.get(number)
            if stream and (columns := stream.next()) is not None:
                return [np.True_, _NO_MESSAGE, *columns]
            self._open.pop(number, None)
        except Exception as error:
            # An exception would lose its type on the way through TensorFlow, and gain a long trace.
            self._open.pop(number, None)
            return [np.False_, np.array(self.tagged(error).encode(), object), *blank]
        finally:
            self._last_call = time.monotonic()
            self._running.discard(threading.get_ident())
        raise StopIteration

    def tagged(self, error: Exception) -> str:
        """Its message, with a tag by which `user_errors` finds it again."""
        tag = f"(easyinput error {next(self._numbers)})"
        self.errors.append((tag, error))
        return f"{error} {tag}".encode(errors="backslashreplace").decode()

    def close(self) -> None:
        """End every stream, and wait until the prefetching threads have stopped calling."""
        self._closing = True
        has_just_called = time.monotonic() < self._last_call + _QUIET_PAUSES * _PAUSE_SECONDS
        if not (self._open or self._running or has_just_called):
            return
        # Pauses are counted, since the clock also runs while a stalled machine gives the threads no turn.
        quiet_pauses = 0
        for _ in range(_MOST_PAUSES):
            last_call = self._last_call
            time.sleep(_PAUSE_SECONDS)
            is_quiet = not self._running and self._last_call == last_call
            quiet_pauses = quiet_pauses + 1 if is_quiet else 0
            if quiet_pauses == _QUIET_PAUSES:
                return


_streams = _Streams()
atexit.register(_streams.close)


def dataset_of(
    batches: Batches,
    like: wire.ColumnMap,
    present: Callable[[Any], Any],
    prefetch: int,
    cut_into: int | None = None,
    runs_plugin: bool = False,
) -> tf.data.Dataset:
    """Each iterator calls `batches` anew.

    Args:
        like: columns with the types of every batch.
        present: turns a batch's columns, as tensors, into an element.
        cut_into: the batch size, if `batches` gives several batches joined.
        runs_plugin: whether `present` holds a user's own ops.
    """
    types = wire.types_of(like)
    blank = wire.to_arrays(like)
    specs = [tf.TensorSpec([], tf.bool), tf.TensorSpec([], tf.string), *wire.tensor_specs(types)]
    plain = tf.autograph.experimental.do_not_convert

    # Under eager execution TensorFlow 2.15 keeps a callback for ever, so there the dataset owns `batches`.
    held = weakref.proxy(batches) if tf.executing_eagerly() else batches

    def stream(_: tf.Tensor) -> tf.data.Dataset:
        token = tf.numpy_function(lambda: _streams.open(_Stream(held)), [], tf.int64)
        token.set_shape([1])
        return tf.data.Dataset.from_tensors(token).repeat()

    def fetch(then: Callable[..., Any], token: tf.Tensor) -> Any:
        dtypes = [spec.dtype for spec in specs]
        tensors = tf.numpy_function(lambda number: _streams.next(int(number[0]), blank), [token], dtypes)
        for tensor, spec in zip(tensors, specs, strict=True):
            tensor.set_shape(spec.shape)
        is_well, message, *columns = tensors
        tf.raw_ops.Assert(condition=is_well, data=[message])
        return then(*columns)

    def finish(*columns: tf.Tensor) -> Any:
        return present(wire.from_tensors(types, columns))

    tokens = tf.data.Dataset.range(1).flat_map(plain(stream))
    # Making strings repays other threads, and an OutOfRangeError of a plugin must not pass for the end.
    if runs_plugin or any(column.dtype == "string" for column in types):
        dataset = _map_until_end(tokens, plain(lambda token: fetch(lambda *columns: columns, token)))
        dataset = dataset.map(plain(finish))
    else:
        # Opening an iterator takes time for each tensor of each function.
        dataset = _map_until_end(tokens, plain(lambda token: fetch(finish, token)))
    dataset._easyinput_batches = batches
    if cut_into:
        dataset = dataset.rebatch(cut_into)
    return dataset.prefetch(prefetch) if prefetch else dataset


def _map_until_end(dataset: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """A map that ends where its function raises StopIteration, as that of TensorFlow 1 does.

    The public one hands each call to a pool, at more cost than these calls, and has no switch for that.
    """
    try:
        from tensorflow.python.data.ops.map_op import _MapDataset
    except ImportError:
        return tf.compat.v1.data.Dataset.map(dataset, function)
    options = {"use_inter_op_parallelism": False, "preserve_cardinality": False, "force_synchronous": True}
    known = inspect.signature(_MapDataset).parameters
    return _MapDataset(dataset, function, **{name: on for name, on in options.items() if name in known})


def assertion_message(error: tf.errors.OpError) -> str | None:
    """The text of a failed check in a graph, without TensorFlow's wrapping and escapes."""
    found = re.search(r"assertion failed: \[(.*)\]", error.message)
    if found is None:
        return None
    return found[1].encode().decode("unicode_escape").encode("latin-1").decode(errors="backslashreplace")


@contextlib.contextmanager
def as_op_errors() -> Iterator[None]:
    """Raises an error as it would come out of tf.data."""
    try:
        yield
    except Exception as error:
        raise tf.errors.InvalidArgumentError(None, None, _streams.tagged(error)) from None


@contextlib.contextmanager
def user_errors() -> Iterator[None]:
    """Raises again, as itself, an error that reached the caller as one of TensorFlow's."""
    try:
        yield
    except tf.errors.OpError as wrapped:
        for tag, error in _streams.errors:
            if tag in wrapped.message:
                raise error from None
        message = assertion_message(wrapped)
        if message and message.startswith(('field "', 'feature "')):
            raise DataError(message) from None
        raise

"""Batches from Python into tf.data, with clear errors and a clean exit."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.decode.graph import wire
from easyinput.errors import DataError

_MORE, _DONE, _FAILED = range(3)
_QUIET_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 10.0
_NO_MESSAGE = np.array(b"", object)


class _Streams:
    """The open iterators. TensorFlow's threads call in, and hang the process if they do so as it exits."""

    def __init__(self) -> None:
        self.errors: deque[tuple[str, Exception]] = deque(maxlen=8)
        self._open: dict[int, Generator[wire.Columns, None, None]] = {}
        self._numbers = itertools.count()
        self._running: set[int] = set()
        self._last_call = 0.0
        self._closing = False

    def lifetime(self, blocks: Callable[[], Generator[wire.Columns, None, None]]) -> Iterator[int]:
        """Yields a stream's number. tf.data drops this generator with its iterator, which closes it."""
        self._last_call = time.monotonic()
        if self._closing:
            return
        number = next(self._numbers)
        self._open[number] = blocks()
        try:
            yield number
        finally:
            del self._open[number]

    def next(self, number: int, blank: list[np.ndarray]) -> list[Any]:
        self._running.add(threading.get_ident())
        try:
            block = None if self._closing else next(self._open[number], None)
            if block is None:
                return [np.int32(_DONE), _NO_MESSAGE, *blank]
            return [np.int32(_MORE), _NO_MESSAGE, *wire.to_arrays(block)]
        except Exception as error:
            # An exception would lose its type on the way through TensorFlow, and gain a long trace.
            tag = f"(easyinput error {next(self._numbers)})"
            self.errors.append((tag, error))
            return [
                np.int32(_FAILED),
                np.array(f"{error} {tag}".encode(errors="backslashreplace"), object),
                *blank,
            ]
        finally:
            self._last_call = time.monotonic()
            self._running.discard(threading.get_ident())

    def close(self) -> None:
        """End every stream, and wait until the prefetching threads have stopped calling."""
        self._closing, self._last_call = True, time.monotonic()
        deadline = self._last_call + _LONGEST_WAIT_SECONDS
        while self._open and time.monotonic() < deadline:
            if not self._running and time.monotonic() - self._last_call > _QUIET_SECONDS:
                break
            time.sleep(_QUIET_SECONDS / 10)


_streams = _Streams()
atexit.register(_streams.close)


def dataset_of(
    blocks: Callable[[], Generator[wire.Columns, None, None]],
    like: wire.Columns,
    present: Callable[[Any], Any],
    prefetch: int,
) -> tf.data.Dataset:
    """Each iterator calls `blocks` anew. `present` turns a block's columns, as tensors, into an element."""
    types, blank = wire.types_of(like), wire.to_arrays(like)
    specs = [tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.string), *wire.tensor_specs(types)]

    def fetch(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        dtypes = [spec.dtype for spec in specs]
        tensors = tf.numpy_function(lambda stream: _streams.next(int(stream), blank), [number], dtypes)
        for tensor, spec in zip(tensors, specs, strict=True):
            tensor.set_shape(spec.shape)
        status, message, *columns = tensors
        with tf.control_dependencies([tf.raw_ops.Assert(condition=status < _FAILED, data=[message])]):
            return status < _DONE, present(wire.from_tensors(types, columns))

    def stream(number: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(number).repeat()

    plain = tf.autograph.experimental.do_not_convert
    numbers = tf.data.Dataset.from_generator(
        lambda: _streams.lifetime(blocks), output_signature=tf.TensorSpec([], tf.int64)
    )
    dataset = numbers.flat_map(plain(stream)).map(plain(fetch)).take_while(plain(lambda more, _: more))
    dataset = dataset.map(plain(lambda _, element: element))
    return dataset.prefetch(prefetch) if prefetch else dataset


def assertion_message(error: tf.errors.OpError) -> str | None:
    """The text of a failed check in a graph, without TensorFlow's wrapping and escapes."""
    found = re.search(r"assertion failed: \[(.*)\]", error.message)
    if found is None:
        return None
    return found[1].encode().decode("unicode_escape").encode("latin-1").decode(errors="backslashreplace")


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

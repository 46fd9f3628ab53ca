"""A quicker `for batch in dataset` under eager execution.

TensorFlow's iterator checks every tensor again in Python, which for small batches or sparse tensors takes
longer than reading them. The classes here are TensorFlow's own in all else, and graphs see no difference.
"""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

try:
    from tensorflow.python.data.ops.iterator_ops import OwnedIterator
    from tensorflow.python.framework.ops import EagerTensor
except ImportError:
    OwnedIterator = object

_Builder = Callable[[Iterator[tf.Tensor]], Any]
"""Takes as many of an element's flat tensors as it needs."""

_SET_ON_OPENING = ("_iterator_resource", "_flat_output_types", "_flat_output_shapes", "_get_next_call_count")


@dataclass(frozen=True)
class Shortcut:
    """A way to a dataset's elements that leaves out tf.data, which would copy them."""

    elements: Callable[[], Iterator[tuple[Any, Any]]]
    """Each comes with the place after it."""
    dataset_from: Callable[[Any], tf.data.Dataset]
    """The elements that follow such a place."""


def quickened(dataset: tf.data.Dataset, shortcut: Shortcut | None = None) -> tf.data.Dataset:
    """The same dataset, with a quicker iterator where that is possible."""
    is_possible = OwnedIterator is not object and hasattr(dataset, "_variant_tensor")
    return _Dataset(dataset, shortcut) if is_possible and tf.executing_eagerly() else dataset


def as_tensor(array: np.ndarray) -> tf.Tensor:
    """It shares an aligned array's memory. `tf.constant` would copy it, and take ten times as long."""
    # With no device named it stays on the host, which saves copying its handle there.
    return EagerTensor(array, None)


def as_tensors(arrays: Iterable[np.ndarray]) -> Iterator[tf.Tensor]:
    """`as_tensor` of each, with no step of Python between them."""
    return map(EagerTensor, arrays, itertools.repeat(None))


def ragged_of(items: Any, splits: tf.Tensor) -> tf.RaggedTensor:
    """Without the constructors, whose checks take longer than gathering a small batch."""
    if (members := _partition_members()) is None:
        return tf.RaggedTensor.from_row_splits(items, splits, validate=False)
    partition = object.__new__(tf.experimental.RowPartition)
    vars(partition).update(members, _row_splits=splits)
    ragged = object.__new__(tf.RaggedTensor)
    vars(ragged).update(_values=items, _row_partition=partition)
    return ragged


@functools.cache
def _partition_members() -> dict[str, Any] | None:
    """Those of a new partition. None for a release whose ragged tensors hold other things."""
    ragged = vars(tf.RaggedTensor.from_row_splits([0], [0, 1], validate=False))
    if ragged.keys() != {"_values", "_row_partition"}:
        return None
    members = vars(ragged["_row_partition"])
    filled = [name for name, value in members.items() if value is not None]
    return dict.fromkeys(members) if filled == ["_row_splits"] else None


class _Dataset(tf.data.Dataset):
    """The source, with an iterator of our own."""

    def __init__(self, source: tf.data.Dataset, shortcut: Shortcut | None) -> None:
        self._source = source
        self._shortcut = shortcut
        super().__init__(source._variant_tensor)

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._source]

    @property
    def element_spec(self) -> Any:
        return self._source.element_spec

    def __iter__(self) -> Any:
        build = _builder(self.element_spec) if tf.executing_eagerly() else None
        if build is None:
            return super().__iter__()
        if self._shortcut:
            return _ShortcutIterator(self, build, self._shortcut)
        with tf.device(self._variant_tensor.device):
            return _Iterator(self, build)


class _Iterator(OwnedIterator):
    """Builds each element without the checks, which the dataset has made already."""

    def __init__(self, dataset: tf.data.Dataset, build: _Builder) -> None:
        super().__init__(dataset)
        self._build = build

    def __next__(self) -> Any:
        resource = getattr(self, "_iterator_resource", None)
        dtypes = getattr(self, "_flat_output_types", None)
        is_plain = tf.executing_eagerly() and tf.config.experimental.get_synchronous_execution()
        if resource is None or dtypes is None or not is_plain:
            return super().__next__()
        try:
            tensors = tf.raw_ops.IteratorGetNext(
                iterator=resource, output_types=dtypes, output_shapes=[None] * len(dtypes)
            )
        except tf.errors.OutOfRangeError:
            raise StopIteration from None
        return self._build(iter(tensors))


class _ShortcutIterator(_Iterator):
    """Takes the shortcut until something needs TensorFlow's iterator, as a graph does. That then goes on."""

    def __init__(self, dataset: tf.data.Dataset, build: _Builder, shortcut: Shortcut) -> None:
        self._dataset = dataset
        self._element_spec = dataset.element_spec
        self._build = build
        self._shortcut = shortcut
        self._elements: Iterator[tuple[Any, Any]] | None = shortcut.elements()
        self._place = None
        self._lock = threading.RLock()

    def __next__(self) -> Any:
        with self._lock:
            if self._elements and tf.executing_eagerly():
                element, self._place = next(self._elements)
                return element
        return super().__next__()

    def __getattr__(self, name: str) -> Any:
        """Only what TensorFlow's constructor sets is missing, so a use of that calls it."""
        if name in _SET_ON_OPENING:
            self._open()
        return super().__getattribute__(name)

    def _open(self) -> None:
        with self._lock, tf.init_scope(), tf.device(self._dataset._variant_tensor.device):
            if self._elements:
                self._elements = None
                rest = self._dataset if self._place is None else self._shortcut.dataset_from(self._place)
                super().__init__(rest, self._build)


def _builder(spec: Any) -> _Builder | None:
    """None for a structure that is left to TensorFlow."""
    if type(spec) is dict:
        # Tensors come in the order of the sorted keys.
        keys = sorted(spec)
        parts = _builder(tuple(spec[key] for key in keys))
        blank = dict.fromkeys(spec)
        return parts and (lambda tensors: blank | dict(zip(keys, parts(tensors), strict=True)))
    if type(spec) is tuple:
        builders = [*filter(None, map(_builder, spec))]
        return None if len(builders) < len(spec) else lambda tensors: tuple([b(tensors) for b in builders])
    if type(spec) is tf.TensorSpec:
        return next
    if type(spec) is tf.SparseTensorSpec:
        return lambda tensors: _sparse(next(tensors), spec)
    if type(spec) is tf.RaggedTensorSpec and None not in [spec.shape.rank, spec.ragged_rank]:
        is_uniform = any(spec.shape.as_list()[1 : spec.ragged_rank + 1])
        return None if is_uniform else lambda tensors: _ragged(next(tensors), spec)
    return None


def _sparse(packed: tf.Tensor, spec: tf.SparseTensorSpec) -> tf.SparseTensor:
    return tf.SparseTensor(*tf.raw_ops.DeserializeSparse(serialized_sparse=packed, dtype=spec.dtype))


def _ragged(packed: tf.Tensor, spec: tf.RaggedTensorSpec) -> tf.RaggedTensor:
    levels, lists = tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=packed,
        input_ragged_rank=spec.ragged_rank,
        output_ragged_rank=spec.ragged_rank,
        Tvalues=spec.dtype,
        Tsplits=spec.row_splits_dtype,
    )
    for splits in reversed(levels):
        lists = ragged_of(lists, splits)
    return lists

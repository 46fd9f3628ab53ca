"""A batch's arrays as tensors over the same memory, with all ids in one buffer as TorchRec has them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from easyinput import buffers
from easyinput.adapters.numpy_batches import Arrange, Presenter
from easyinput.columns import Block
from easyinput.decode.values import RaggedTensorValue
from easyinput.features.base import Tensors
from easyinput.padding import Padded
from easyinput.pipeline import Pipeline
from easyinput.reading.batching import BatchPlan
from easyinput.schema import PREDICT
from easyinput.torch.id_layout import IdLayout, place_of

_ID_BYTES = 8


class Jagged(NamedTuple):
    """A list for each row: row i has `values[offsets[i]:offsets[i + 1]]`. Items may be lists too."""

    values: Any
    offsets: torch.Tensor

    def to(self, device: Any, non_blocking: bool = False) -> Jagged:
        return Jagged(*(part.to(device, non_blocking=non_blocking) for part in self))

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if isinstance(self.values, Jagged) else self.values.tolist()
        return [items[start:stop] for start, stop in itertools.pairwise(self.offsets.tolist())]


class IdBuffer(NamedTuple):
    """All ids of a batch, key after key, and the tensors that were handed out as views of them."""

    ids: torch.Tensor
    parts: list[torch.Tensor]
    sizes: list[int]


class Features(dict[str, Any]):
    """The features of a batch: a dict that also knows which of them are ids."""

    layout: IdLayout | None = None
    """None once a library has made the dict anew, as some do to move it to a device."""
    buffer: IdBuffer | None = None

    def __copy__(self) -> Features:
        twin = Features(self)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker would open a file of shared memory for each tensor. This way only the ids take one."""
        ids, parts, sizes = self.buffer or (None, [], [])
        starts = dict(zip(map(id, parts), itertools.accumulate(sizes, initial=0), strict=False))

        def for_sending(value: Any) -> Any:
            if id(value) in starts:
                return _PartOfIds(starts[id(value)], value.numel(), tuple(value.shape))
            is_plain = isinstance(value, torch.Tensor) and value.is_cpu and not value.requires_grad
            return value.numpy() if is_plain else value

        # Sending moves a tensor's memory, so the batch's own is left alone.
        sent_ids = None if ids is None else torch.from_numpy(ids.numpy())
        return _received, (_mapped(for_sending, self), self.layout, sent_ids)


class _PartOfIds(NamedTuple):
    """Stands for a tensor of ids on its way from a worker."""

    start: int
    size: int
    shape: tuple[int, ...]


class Transform:
    """`pipe.transform`, with the features as a `Dataset` of the same `padded` gives them."""

    def __init__(self, pipe: Pipeline, padded: Padded = False) -> None:
        self._pipe = pipe
        self._layout = IdLayout.of(pipe)
        self._arrange = pipe.arranging(PREDICT, padded=padded)

    def __call__(self, rows: Any) -> Features:
        return Gathered.of(self._arrange(self._pipe.transform(rows)), self._layout).features()


class Gathered(NamedTuple):
    """A batch's features in NumPy, with their ids in one buffer."""

    arrays: Tensors
    layout: IdLayout
    ids: np.ndarray | None

    @classmethod
    def of(cls, arrays: Tensors, layout: IdLayout) -> Gathered:
        """Takes over `arrays`. Its ids are copied into one buffer, unless they fill one already."""
        try:
            values = layout.values_in(arrays)
        except KeyError:
            # Dense packing has keys of its own.
            values = []
        if not values:
            return cls(arrays, layout, None)
        # A shuffle window gathers fused features in this very layout.
        whole = None if layout.bags else values[0].base
        if getattr(whole, "shape", None) == (len(values) * len(values[0]),) and values[-1].base is whole:
            return cls(arrays, layout, whole)
        parts = _innermost(values, layout)
        ids = buffers.empty(sum(part.size for part in parts), np.int64)
        np.concatenate(parts, axis=None, out=ids)
        start = 0
        for key, value, part in zip(layout.keys, values, parts, strict=True):
            holder, name = place_of(arrays, key)
            holder[name] = _with_flat_values(value, ids[start : start + part.size].reshape(part.shape))
            start += part.size
        return cls(arrays, layout, ids)

    def features(self) -> Features:
        return _with_layout(as_tensors(self.arrays), self.layout, _tensor(self.ids))


class GatheringPresenter(Presenter):
    """Gives the features as `Gathered`.

    The tensors are left to the caller's thread. Dropping one lets go of the GIL, and a thread that was making
    the next ones would take it each time.
    """

    def __init__(self, plan: BatchPlan, arrange: Arrange, layout: IdLayout) -> None:
        super().__init__(plan)
        self._arrange = arrange
        self._layout = layout

    def __call__(self, block: Block, is_view: bool = True) -> tuple[Any, Tensors]:
        features, labels = super().__call__(block, is_view)
        return Gathered.of(self._arrange(features), self._layout), labels


def as_tensors(arrays: Mapping[str, Any]) -> Features:
    """Text stays in NumPy, since no tensor can hold it."""
    try:
        return Features(zip(arrays, map(torch.from_numpy, arrays.values()), strict=True))
    except TypeError:
        # Not all are arrays of numbers.
        return Features(_mapped(_tensor, dict(arrays)))


def flat_values(value: Any) -> Any:
    while isinstance(value, (Jagged, RaggedTensorValue)):
        value = value.values
    return value


def _with_flat_values(value: Any, values: np.ndarray) -> Any:
    if isinstance(value, RaggedTensorValue):
        return RaggedTensorValue(_with_flat_values(value.values, values), value.row_splits)
    return values


def _innermost(values: Sequence[Any], layout: IdLayout) -> list[Any]:
    parts = list(values)
    for index, _ in layout.bags:
        parts[index] = flat_values(parts[index])
    return parts


def _with_layout(features: Features, layout: IdLayout | None, ids: torch.Tensor | None) -> Features:
    """It gets the buffer `ids` if its own tensors, end to end, are that very memory."""
    features.layout = layout
    if layout is None or ids is None or ids.dtype != torch.int64:
        return features
    parts = _innermost(layout.values_in(features), layout)
    sizes = list(map(torch.Tensor.numel, parts))
    first = ids.data_ptr()
    starts = itertools.accumulate(sizes, initial=0)
    # A tensor of no values has the address 0.
    addresses = [size and first + start * _ID_BYTES for size, start in zip(sizes, starts, strict=False)]
    if addresses == list(map(torch.Tensor.data_ptr, parts)):
        features.buffer = IdBuffer(ids, parts, sizes)
    return features


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """With `function` applied to each array or tensor, in channels and in lists too."""
    if isinstance(value, RaggedTensorValue):
        return Jagged(_mapped(function, value.values), function(value.row_splits))
    if isinstance(value, Jagged):
        return Jagged(_mapped(function, value.values), function(value.offsets))
    if isinstance(value, dict):
        return {key: _mapped(function, each) for key, each in value.items()}
    return function(value)


def _tensor(value: Any) -> Any:
    return torch.from_numpy(value) if type(value) is np.ndarray and not value.dtype.hasobject else value


def _received(sent: Tensors, layout: IdLayout | None, ids: torch.Tensor | None) -> Features:
    array: Any = None if ids is None else ids.numpy()

    def tensor(value: Any) -> Any:
        if isinstance(value, _PartOfIds):
            value = array[value.start : value.start + value.size].reshape(value.shape)
        return _tensor(value)

    features = Features(_mapped(tensor, sent))
    try:
        return _with_layout(features, layout, ids)
    except (KeyError, TypeError):
        # A collate_fn has taken some of the ids out, or put something else in their place.
        return features

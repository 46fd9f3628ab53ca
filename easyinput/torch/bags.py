"""A batch's ids as TorchRec's `KeyedJaggedTensor`: a bag of ids for each key and row."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from easyinput import buffers
from easyinput.errors import ConfigError, needing_extra
from easyinput.layouts.history_split import mask_of
from easyinput.padding import mask_key
from easyinput.pipeline import Pipeline
from easyinput.spec import HARD_NEG_INDICES, OutputSpec
from easyinput.torch.id_layout import IdLayout, place_of, vector_width
from easyinput.torch.tensors import Features, Jagged, as_tensors, flat_values

if TYPE_CHECKING:
    from torchrec import KeyedJaggedTensor


class _Bags(NamedTuple):
    """The ids of a key that has several in a row."""

    ids: torch.Tensor
    lengths: np.ndarray
    weights: np.ndarray | None


def keyed_jagged(
    features: Mapping[str, Any], pipe: Pipeline | None = None, keys: Sequence[str] | None = None
) -> KeyedJaggedTensor:
    """The ids of a batch, for the tables of `embedding_bag_configs`. It has weights if any feature has.

    Args:
        features: as a `Dataset` or a `Transform` gives them. Their ids are then not copied.
        pipe: says which features are ids, for a plain dict such as `pipe.transform` gives.
        keys: the features to take, by default all that give ids.
    """
    tensors = features if isinstance(features, Features) else as_tensors(features)
    layout = (tensors.layout or (IdLayout.of(pipe) if pipe else IdLayout(_evident_specs(tensors)))).only(keys)
    try:
        parts = layout.values_in(tensors)
    except KeyError as error:
        raise ConfigError(f"the features lack {error}. Name those that are there in `keys`.") from None
    bags = {index: _bags_of(tensors, parts[index], spec) for index, spec in layout.bags}
    for index, each in bags.items():
        parts[index] = each.ids
    sizes = list(map(torch.Tensor.numel, parts))
    rows = _common_rows(layout, sizes, bags)
    buffer = tensors.buffer
    is_intact = buffer and buffer.sizes == sizes and all(map(operator.is_, parts, buffer.parts))
    jagged = _keyed_jagged_class()(
        keys=list(layout.keys),
        values=buffer.ids if buffer and is_intact else torch.cat([part.reshape(-1).long() for part in parts]),
        weights=torch.from_numpy(_weights(layout, sizes, bags)) if layout.has_weights else None,
        lengths=_lengths(len(parts), rows, bags) if bags else _ones(len(parts) * rows),
        stride=rows,
        length_per_key=sizes,
    )
    return jagged if parts[0].is_cpu else jagged.to(parts[0].device)


@functools.cache
def _keyed_jagged_class() -> Any:
    with needing_extra("torchrec", "keyed_jagged"):
        from torchrec import KeyedJaggedTensor

    return KeyedJaggedTensor


def _evident_specs(features: Mapping[str, Any], channel: str = "") -> Iterator[OutputSpec]:
    """Takes all integers for ids. Weights and vectors of ids depend on the config, so those need it."""
    for name, value in features.items():
        values = flat_values(value)
        if isinstance(value, Mapping):
            yield from _evident_specs(value, f"{channel}{name}/")
        elif getattr(values, "dtype", None) in (torch.int32, torch.int64) and name != HARD_NEG_INDICES:
            if values.ndim > 1 or f"{name}_WEIGHT" in features:
                raise ConfigError(
                    f'a plain dict does not say how "{channel}{name}" is to be pooled.'
                    " Pass its pipeline too, as in keyed_jagged(features, pipe)."
                )
            yield OutputSpec(channel + name, "int64", (None,) * isinstance(value, Jagged), is_id=True)


def _bags_of(features: Features, value: Any, spec: OutputSpec) -> _Bags:
    ids = flat_values(value)
    if (width := vector_width(spec)) > 1:
        ids = ids + torch.arange(width, device=ids.device) * (spec.size or 0)
    weights = flat_values(_find(features, spec.weight_key)) if spec.weight_key else None
    if isinstance(value, Jagged):
        lengths = np.diff(_outer_offsets(value)) * width
    elif (mask := _find(features, mask_of(spec.key) or mask_key(spec.key))) is not None:
        mask = mask.bool()
        ids = ids[mask]
        weights = None if weights is None else weights[mask]
        lengths = mask.flatten(1).sum(1).numpy(force=True) * width
    else:
        lengths = np.full(len(ids), ids.shape[1:].numel())
    return _Bags(ids, lengths, None if weights is None else weights.numpy(force=True))


def _outer_offsets(lists: Jagged) -> np.ndarray:
    """Where each row starts among the innermost items: a list of lists is one bag."""
    offsets: np.ndarray = lists.offsets.numpy(force=True)
    return _outer_offsets(lists.values)[offsets] if isinstance(lists.values, Jagged) else offsets


def _find(features: Features, key: str) -> Any:
    holder, name = place_of(features, key)
    return holder.get(name)


def _common_rows(layout: IdLayout, sizes: Sequence[int], bags: Mapping[int, _Bags]) -> int:
    rows = list(sizes)
    for index, each in bags.items():
        rows[index] = len(each.lengths)
    if not rows:
        raise ConfigError("no feature gives ids, so there is nothing to look up. Add an IdFeature.")
    if len(set(rows)) > 1:
        counts = " and ".join(
            f'"{layout.keys[rows.index(count)]}" has {count}' for count in sorted(set(rows))
        )
        raise ConfigError(
            f"the features differ in their rows, as under shared negatives: {counts}."
            " Call keyed_jagged once for the users' `keys`, and once for the items'."
        )
    return rows[0]


def _lengths(keys: int, rows: int, bags: Mapping[int, _Bags]) -> torch.Tensor:
    lengths = buffers.empty((keys, rows), np.int32)
    lengths.fill(1)
    for index, each in bags.items():
        lengths[index] = each.lengths
    return torch.from_numpy(lengths.reshape(-1))


def _ones(count: int) -> torch.Tensor:
    """The lengths of single ids. Batches share them, unless one has been changed in place."""
    if _shared_ones(count)._version:
        _shared_ones.cache_clear()
    return _shared_ones(count)


@functools.lru_cache(maxsize=4)
def _shared_ones(count: int) -> torch.Tensor:
    # A tensor that is made in inference mode has no version, and cannot be used in training.
    with torch.inference_mode(False):
        return torch.from_numpy(np.ones(count, np.int32))


def _weights(layout: IdLayout, sizes: Sequence[int], bags: Mapping[int, _Bags]) -> np.ndarray:
    """With them, a sum gives what each feature's combiner would."""
    starts = list(itertools.accumulate(sizes, initial=0))
    all_weights = buffers.empty(starts[-1], np.float32)
    all_weights.fill(1)
    for index, each in bags.items():
        weights = all_weights[starts[index] : starts[index + 1]]
        if each.weights is not None:
            weights[:] = each.weights
        combiner = layout.specs[index].combiner
        if combiner in ("mean", "sqrtn"):
            row_ids = np.repeat(np.arange(len(each.lengths)), each.lengths)
            totals = np.bincount(row_ids, weights if combiner == "mean" else weights**2)
            divisors = totals if combiner == "mean" else np.sqrt(totals)
            weights /= np.where(divisors == 0, np.inf, divisors)[row_ids]
    return all_weights

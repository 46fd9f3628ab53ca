"""Finds a model that must not be exported, and the feature that is likely to have ruined it."""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.adapters.bridge import user_errors
from easyinput.config import notices
from easyinput.errors import DataError, EasyInputError
from easyinput.models import Model
from easyinput.models.layers import BatchNorm, batch_statistics
from easyinput.pipeline import Pipeline
from easyinput.schema import EVAL, TRAIN
from easyinput.spec import SAMPLE_WEIGHT, OutputSpec
from easyinput.training.checkpoints import MODEL_PREFIX, Checkpoint, NotFiniteError
from easyinput.training.feed import open_feed

Batch = tuple[Mapping[str, Any], Mapping[str, Any]]

_SAMPLE_ROWS = 256
_LEAST_BATCHES = 5
_MOST_BATCHES = 16
# Fewer rows show nothing about how scores spread.
_LEAST_ROWS = 8
# A row with an outlier of its own may score unlike the rest, so a verdict holds for this share of rows.
_MOST_ROWS = 0.9
_SAME_SCORE = 1e-6
_NO_SPREAD = 1e-3
# Batch normalisation's averages trail the weights, which makes healthy scores differ by far less than this.
_FAR = 10
_SETTLED_STEPS = 20
_WORSE_LOSS = 1.05
_FAR_WORSE_LOSS = 3
_LARGE_NUMBER = 1000
_MOST_SEARCHED_BATCHES = 5000

_log = logging.getLogger(__name__)


class HealthCheck:
    """Judges a run's checkpoints on batches of its input. `specs` are the features that the model reads."""

    def __init__(self, pipeline: Pipeline, specs: Sequence[OutputSpec], shard: tuple[int, int]) -> None:
        self._pipeline = pipeline
        self._specs = specs
        self._shard = shard

    def require_finite(self, checkpoint: Checkpoint, heading: str = "") -> None:
        """Raises if a weight is NaN or infinite. The message starts with `heading`."""
        try:
            checkpoint.verify(MODEL_PREFIX)
        except NotFiniteError as error:
            raise DataError(f"{heading}{error} {self.likely_cause(checkpoint.step)}") from None

    def require_sound_scores(self, model: Model, checkpoint: Checkpoint) -> None:
        """Raises if the model, restored from `checkpoint`, has collapsed or scores unlike in training."""
        keys = [spec.key for spec in self._specs]
        is_shuffled = self._pipeline.config.data_config.shuffle
        if problem := _scoring_problem(model, self._sample, keys, checkpoint.step, is_shuffled):
            cause = self.likely_cause(checkpoint.step)
            raise DataError(f"the export of {checkpoint.prefix} is withheld: {problem}. {cause}")

    def likely_cause(self, steps: int, state: Any = None) -> str:
        """Advice for a model that went wrong within this many training steps from the input's `state`."""
        batches = self._readable_batches(TRAIN, state, self._shard)
        with notices.silenced(), contextlib.closing(batches):
            searched = itertools.islice(batches, min(steps, _MOST_SEARCHED_BATCHES))
            return _likely_cause(searched, self._specs)

    @cached_property
    def _sample(self) -> list[Batch]:
        for mode in (TRAIN, EVAL):
            with notices.silenced(), contextlib.closing(self._readable_batches(mode)) as batches:
                if sample := _first_batches(batches):
                    return sample
        _log.warning("the model's scores are not checked, since neither input can be read.")
        return []

    def _readable_batches(
        self, mode: str, state: Any = None, shard: tuple[int, int] = (0, 1)
    ) -> Generator[Batch, None, None]:
        """The mode's batches up to the first error, since a model is often exported where its data is not."""
        with contextlib.suppress(EasyInputError), user_errors():
            yield from open_feed(self._pipeline, mode, state, shard).dataset


def _first_batches(batches: Iterable[Batch]) -> list[Batch]:
    """The first few batches: enough to judge a model by."""
    taken = []
    rows = 0
    for features, labels in batches:
        taken.append((features, labels))
        rows += len(next(iter(labels.values())))
        if len(taken) >= _MOST_BATCHES or (len(taken) >= _LEAST_BATCHES and rows >= _SAMPLE_ROWS):
            break
    return taken


def _scoring_problem(
    model: Model, batches: Sequence[Batch], keys: Collection[str], step: int, is_shuffled: bool
) -> str:
    """What is wrong with the model's scores, or "" if nothing is. `keys` are the features that it reads."""
    if not batches:
        return ""
    served = [_Scores(model, batch) for batch in batches]
    scores = np.concatenate([each.values for each in served])
    if np.isfinite(scores).all(axis=1).mean() < _MOST_ROWS:
        return "its scores are not finite"
    if _has_collapsed(scores, batches, keys):
        return "it gives different rows the same score"
    if not any(isinstance(module, BatchNorm) for module in model.submodules):
        return ""
    with batch_statistics(model):
        trained = [_Scores(model, batch) for batch in batches]
    pairs = [pair for pair in zip(served, trained, strict=True) if len(pair[0].values) >= _LEAST_ROWS]
    # In file order, the first batches may rightly be unlike the last, which the averages describe.
    is_settled = is_shuffled and step >= _SETTLED_STEPS
    wrong = sum(_is_flat(*pair) or (is_settled and _is_shifted(*pair)) for pair in pairs)
    if wrong > len(pairs) / 2:
        return (
            "it scores rows otherwise than in training, since its batch normalisation's averages fit no batch"
        )
    return ""


def _likely_cause(batches: Iterable[Batch], specs: Sequence[OutputSpec]) -> str:
    """Advice that names the largest numbers in these batches. `specs` are those that the model reads."""
    numeric = [spec.key for spec in specs if not spec.is_id and spec.dtype != "string"]
    titles = {key: f'feature "{key}"' for key in numeric}
    titles |= {spec.weight_key: f'the weights of feature "{spec.key}"' for spec in specs if spec.weight_key}
    titles[SAMPLE_WEIGHT] = "the sample_weight"
    largest: dict[str, float] = {}
    for features, labels in batches:
        tensors = {title: features[key] for key, title in titles.items() if key in features}
        tensors |= {f'label "{name}"': values for name, values in labels.items()}
        for title, tensor in tensors.items():
            values = tensor.flat_values if isinstance(tensor, tf.RaggedTensor) else tensor
            largest[title] = np.abs(values.numpy(), dtype=float).max(initial=largest.get(title, 0))
    title = max(largest, key=largest.__getitem__, default="")
    scaling = 'with boundaries or normalizer_fn: "signed_log1p"'
    if title and _LARGE_NUMBER <= largest[title] < math.inf:
        # The order of magnitude alone, since a cell's value does not belong in a message.
        power = round(math.log10(largest[title]))
        return (
            f"The likely cause is {title}, with values of about 1e{power}. Mend those rows, or scale the"
            f" values down: a feature's {scaling}. `easyinput check --report` shows their range."
        )
    if not numeric:
        return "Lower the learning rate."
    examples = ", ".join(f'"{key}"' for key in numeric[:3])
    return f"Lower the learning rate, or scale numbers such as {examples} {scaling}."


class _Scores:
    """What a model makes of one batch: each row's logits or predicted numbers, and the mean loss."""

    def __init__(self, model: Model, batch: Batch) -> None:
        features, labels = batch
        outputs = model(features, training=False)
        losses = model.row_losses(outputs, features, labels).numpy()
        scores = [outputs[head.score_key].numpy() for head in model.heads if head.score_key in outputs]
        # A model of the user's own may name its outputs otherwise. Its losses still show much.
        self.values = np.column_stack(scores or [losses])
        self.loss = losses.mean(dtype=float)

    @property
    def spread(self) -> float:
        """The typical distance from the median, which one outlier does not move."""
        return float(np.median(np.abs(self.values - np.median(self.values, axis=0)).max(axis=1)))


def _is_flat(served: _Scores, trained: _Scores) -> bool:
    if trained.spread < _NO_SPREAD:
        return False
    return _FAR * served.spread < trained.spread and served.loss > _WORSE_LOSS * trained.loss


def _is_shifted(served: _Scores, trained: _Scores) -> bool:
    if trained.spread < _NO_SPREAD:
        return False
    distance = np.median(np.abs(served.values - trained.values).max(axis=1))
    return bool(distance > _FAR * trained.spread and served.loss > _FAR_WORSE_LOSS * trained.loss)


def _has_collapsed(scores: np.ndarray, batches: Sequence[Batch], keys: Collection[str]) -> bool:
    """Whether rows of either label get one score, although their features differ."""
    labels = np.concatenate([next(iter(labels.values())).numpy() for _, labels in batches])
    if len(scores) < _LEAST_ROWS or len(labels) != len(scores):
        return False
    middle = np.median(scores, axis=0)
    is_same = (np.abs(scores - middle) <= _SAME_SCORE * np.maximum(np.abs(middle), 1)).all(axis=1)
    _, classes, counts = np.unique(labels, axis=0, return_inverse=True, return_counts=True)
    is_commonest = classes.ravel() == counts.argmax()
    if is_commonest.all() or min(is_same[is_commonest].mean(), is_same[~is_commonest].mean()) < _MOST_ROWS:
        return False
    for key in keys:
        cells = [cell for batch in batches for cell in _cells(batch, key)]
        if len({repr(cell) for cell, same in zip(cells, is_same, strict=True) if same}) > 1:
            return True
    return False


def _cells(batch: Batch, key: str) -> list[Any]:
    """A feature's value in each row, without the items that a shared sampler has added."""
    features, labels = batch
    values = features[key][: len(next(iter(labels.values())))]
    return values.to_list() if isinstance(values, tf.RaggedTensor) else values.numpy().tolist()

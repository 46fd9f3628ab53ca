"""Whether an export's scoring signatures answer, with finite scores that equal the model's own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode.source import Records
from easyinput.reading.decoder import Decoder
from easyinput.serving.loaded import FEATURES_BEHIND, LoadedExport
from easyinput.serving.models import Scorer
from easyinput.serving.outputs import has_rows, reassembled, rows_not_finite
from easyinput.serving.parity_report import ParityReport
from easyinput.serving.requests import Requests

# As a share of an output's largest value. A server fuses ops, and so rounds otherwise than eager execution.
_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 5e-2

Outputs = Mapping[str, Column]


class Fault(NamedTuple):
    """The first row of a request whose scores are wrong, and how."""

    row: int
    text: str


class ScoreCheck:
    """Checks one scoring signature. Without a `scorer`, there are no scores to compare with."""

    def __init__(
        self,
        loaded: LoadedExport,
        signature: str,
        requests: Requests,
        scorer: Scorer | None,
        report: ParityReport,
    ) -> None:
        self._loaded = loaded
        self._signature = signature
        self._requests = requests
        self._scorer = scorer
        self._report = report

    def run(self, records: Records, chosen: Sequence[int]) -> None:
        """On the `chosen` records, which the signature of the features takes."""
        decoded = Decoder(self._requests.plan)(records)
        chosen_rows = np.flatnonzero(np.isin(decoded.record_of_row, chosen))
        block = decoded.block.take(chosen_rows)
        refusals = []
        for rows, answer in self._loaded.answers(self._requests.of, block, self._signature):
            request = self._requests.of(block.slice(rows.start, rows.stop))
            features = self._loaded.run(request, FEATURES_BEHIND[self._signature])
            if isinstance(answer, str):
                place = decoded.place(chosen_rows[rows.start])
                text = f'{place}: training takes the row, but signature "{self._signature}" cannot'
                refusals.append((f"{text}\n  {answer}", self._is_refused_by_model(features)))
                continue
            fault = _not_finite(answer, features, len(rows)) or self._unlike_model(
                answer, features, len(rows)
            )
            if fault:
                place = decoded.place(chosen_rows[rows[fault.row]])
                self._report.add_score_fault(self._signature, f"{place}: {fault.text}")
        for text, is_by_model in refusals:
            if is_by_model and len(refusals) < block.rows:
                self._report.refusal = self._report.refusal or text
            else:
                self._report.add_score_fault(self._signature, text)

    def _is_refused_by_model(self, features: Outputs) -> bool:
        if self._scorer is None:
            return False
        try:
            _own_outputs(self._scorer, features)
        except tf.errors.InvalidArgumentError:
            return True
        return False

    def _unlike_model(self, served: Outputs, features: Outputs, rows: int) -> Fault | None:
        if self._scorer is None:
            return None
        tolerance = _HALF_PRECISION_TOLERANCE if self._scorer.has_half_precision else _TOLERANCE
        own = functools.partial(_own_outputs, self._scorer, features)
        return first_unlike(served, self._signature, own(), own, "model", rows, tolerance)


def first_unlike(
    served: Outputs,
    signature: str,
    expected: Outputs,
    again: Callable[[], Outputs],
    source: str,
    rows: int,
    tolerance: float = _TOLERANCE,
) -> Fault | None:
    """Compares a signature's outputs with those of `source`, which `again` computes anew."""
    for key, column in served.items():
        heading = f'output "{key}" differs in signature "{signature}"'
        if key not in expected or not _have_one_shape(expected[key], column):
            return Fault(0, f"{heading}: {source} gives no output of that name and shape.")
        values = expected[key].values
        differing = np.argwhere(_apart(values, column.values, tolerance))
        # A model that draws random numbers does not even agree with itself.
        if len(differing) and not _apart(values, again()[key].values, 0).any():
            at = tuple(differing[0])
            row = at[0] if has_rows(column, rows) and not column.splits else 0
            label = f"{source}:"
            return Fault(row, f"{heading}\n  {label:7} {values[at]!s}\n  export: {column.values[at]!s}")
    return None


def _have_one_shape(left: Column, right: Column) -> bool:
    return left.values.shape == right.values.shape and all(map(np.array_equal, left.splits, right.splits))


def _own_outputs(scorer: Scorer, features: Outputs) -> dict[str, Column]:
    tensors = {
        key: tf.RaggedTensor.from_nested_row_splits(tf.constant(column.values), column.splits)
        for key, column in features.items()
    }
    return reassembled({key: np.asarray(tensor) for key, tensor in scorer(tensors).items()})


def _apart(own: np.ndarray, served: np.ndarray, tolerance: float) -> np.ndarray:
    if not tf.as_dtype(served.dtype).is_floating:
        return np.asarray(own != served)
    own = own.astype(np.float64)
    served = served.astype(np.float64)
    largest = np.abs(served).max(initial=0, where=np.isfinite(served))
    return ~np.isclose(own, served, rtol=0, atol=tolerance * max(largest, 0.01), equal_nan=True)


def _not_finite(outputs: Outputs, features: Outputs, rows: int) -> Fault | None:
    for key, column in outputs.items():
        marked = rows_not_finite(column, rows)
        if marked.any():
            count = f" in {marked.sum():,} of {rows:,} rows" if marked.sum() > 1 else ""
            cause = _likely_cause(features, marked)
            return Fault(int(marked.argmax()), f'output "{key}" is not finite{count}.{cause}')
    return None


def _likely_cause(features: Outputs, marked: np.ndarray) -> str:
    """The feature whose length or value in the first marked row lies farthest outside those of the others."""
    row = marked.argmax()
    suspects = []
    for key, column in features.items():
        if column.splits:
            numbers = column.lengths[:, None].astype(np.float64)
        elif column.values.dtype.kind == "f":
            numbers = column.values.reshape(len(marked), -1).astype(np.float64)
        else:
            continue
        usual = np.zeros_like(numbers) if marked.all() else numbers[~marked]
        outside = np.maximum(usual.min(axis=0) - numbers[row], numbers[row] - usual.max(axis=0))
        distances = outside / (np.ptp(usual, axis=0) + 1)
        value = numbers[row, distances.argmax()]
        suspects.append((distances.max(), key, f"has {value:g} items" if column.splits else f"is {value:g}"))
    distance, key, state = max(suspects, default=(0, "", ""))
    return f' The likely cause is feature "{key}", which {state} there.' if distance > 0 else ""

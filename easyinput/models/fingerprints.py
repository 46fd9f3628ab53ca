"""One number for each row of a batch, by which equal rows can be found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import tensorflow as tf

from easyinput.models.embeddings import Features
from easyinput.spec import OutputSpec


def fingerprint_features(features: Features, specs: Iterable[OutputSpec]) -> tf.Tensor:
    """int64 `[B]`: equal for the rows that agree in all these features and in their weights."""
    keys = [key for spec in specs for key in (spec.key, spec.weight_key) if key]
    return combine([fingerprint_rows(features[key]) for key in keys])


def fingerprint_rows(values: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    """int64 `[B]` from a dense or ragged tensor of any type."""
    if not isinstance(values, tf.RaggedTensor):
        return tf.bitcast(tf.fingerprint(values), tf.int64)
    rows = tf.cast(values.value_rowids(), tf.int64)
    positions = tf.range(tf.size(rows, tf.int64)) - tf.gather(tf.cast(values.row_splits, tf.int64), rows)
    items = combine([fingerprint_rows(values.values), positions])
    return tf.math.unsorted_segment_sum(items, rows, values.nrows())


def combine(fingerprints: Sequence[tf.Tensor]) -> tf.Tensor:
    return fingerprint_rows(tf.stack(fingerprints, axis=1))

"""Reduces each row's list to one vector."""

from __future__ import annotations

import tensorflow as tf

COMBINERS = ("sum", "mean", "sqrtn", "min", "max")


def flatten_lists(values: tf.Tensor | tf.RaggedTensor, width: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The items of all rows as `[N, width]`, the row of each item, and the number of rows."""
    if not isinstance(values, tf.RaggedTensor):
        num_rows = tf.shape(values, tf.int64)[0]
        return tf.reshape(values, [-1, width]), tf.range(num_rows), num_rows
    row_ids, *inner_levels = values.nested_value_rowids()
    for level in inner_levels:
        row_ids = tf.gather(row_ids, level)
    # A fixed last dimension may be held as one more row partition, with a row id for each of its values.
    if values.flat_values.shape.rank == 1:
        row_ids = row_ids[::width]
    return tf.reshape(values.flat_values, [-1, width]), row_ids, values.nrows()


def pool(
    items: tf.Tensor, row_ids: tf.Tensor, num_rows: tf.Tensor, combiner: str, weights: tf.Tensor | None = None
) -> tf.Tensor:
    """Combines `[N, width]` items, with `[N, 1]` weights, into `[num_rows, width]`. An empty row gives 0."""

    def row_sums(values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, row_ids, num_rows)

    if weights is not None:
        items *= weights
    if combiner == "sum":
        return row_sums(items)
    ones = tf.ones([tf.size(row_ids), 1])
    if combiner in ("min", "max"):
        extreme = tf.math.unsorted_segment_min if combiner == "min" else tf.math.unsorted_segment_max
        return tf.where(row_sums(ones) > 0, extreme(items, row_ids, num_rows), 0.0)
    weights = ones if weights is None else weights
    totals = row_sums(weights) if combiner == "mean" else tf.sqrt(row_sums(tf.square(weights)))
    return tf.math.divide_no_nan(row_sums(items), totals)

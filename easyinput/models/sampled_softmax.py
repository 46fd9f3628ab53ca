"""A softmax over all items, estimated from those of one batch."""

from __future__ import annotations

import tensorflow as tf

from easyinput.models.embeddings import Features
from easyinput.spec import HARD_NEG_INDICES, SAMPLING_PROBABILITY

_LEFT_OUT = -1e30
_LEAST_PROBABILITY = 1e-30


class Contest:
    """Each user's own item against the batch's other items, the sampled ones, and the user's hard ones.

    `items` and `ids` have the B + N + H rows of a sampler. Without one, the batch's B items compete alone.
    """

    def __init__(self, users: tf.Tensor, items: tf.Tensor, ids: tf.Tensor, features: Features) -> None:
        self._rows = rows = tf.shape(users)[0]
        hard = features.get(HARD_NEG_INDICES)
        shared = tf.shape(items)[0] - (0 if hard is None else tf.shape(hard)[0])
        self._own = tf.reduce_sum(users * items[:rows], axis=1, keepdims=True)
        self._shared = tf.matmul(users, items[:shared], transpose_b=True)
        self._probabilities = (
            features[SAMPLING_PROBABILITY][:shared] if SAMPLING_PROBABILITY in features else None
        )

        distinct, groups = tf.unique(ids[:shared])
        columns = tf.range(shared)
        firsts = tf.gather(tf.math.unsorted_segment_min(columns, groups, tf.size(distinct)), groups)
        self._is_first, self._is_in_batch = tf.equal(firsts, columns), firsts < rows
        self._is_own = tf.equal(firsts[:rows, None], firsts[None, :])

        self._hard = tf.zeros([rows, 0])
        if hard is not None:
            scores = tf.reduce_sum(tf.gather(users, hard[:, 0]) * items[shared:], axis=1)
            scores = tf.where(tf.equal(tf.gather(ids, hard[:, 0]), ids[shared:]), _LEFT_OUT, scores)
            width = tf.cast(tf.reduce_max(tf.concat([[-1], hard[:, 1]], 0)) + 1, tf.int32)
            self._hard = tf.tensor_scatter_nd_update(tf.fill([rows, width], _LEFT_OUT), hard, scores)

    def losses(self) -> tf.Tensor:
        """The batch's items count once each. The draws stand for all others, by how likely each draw was."""
        offsets = tf.where(self._is_first & self._is_in_batch, 0.0, _LEFT_OUT)
        if self._probabilities is not None:
            elsewhere = 1 - tf.reduce_sum(
                tf.where(self._is_first & self._is_in_batch, self._probabilities, 0.0)
            )
            draws = tf.cast(tf.size(offsets) - self._rows, tf.float32)
            # Rounding may leave nothing of `elsewhere`, but it is never less than a drawn item's share.
            expected = draws * self._probabilities / tf.maximum(elsewhere, self._probabilities)
            offsets = tf.where(
                self._is_in_batch, offsets, -tf.math.log(tf.maximum(expected, _LEAST_PROBABILITY))
            )
        others = tf.where(self._is_own, _LEFT_OUT, self._shared + offsets)
        return (
            tf.reduce_logsumexp(tf.concat([self._own, others, self._hard], axis=1), axis=1) - self._own[:, 0]
        )

    def ranks(self) -> tf.Tensor:
        """How many of the batch's and the sampled items score at least as high as the own one."""
        own = tf.linalg.diag_part(self._shared[:, : self._rows])[:, None]
        return tf.math.count_nonzero((self._shared >= own) & self._is_first & ~self._is_own, axis=1)

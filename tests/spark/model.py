"""An export whose scores can be worked out by hand, and rows for it."""

import tensorflow as tf

from tests import support

FIELDS = "y:INT32 user:STRING n:INT64=7 tags:STRING at:INT64 shop.stars:INT64"
FEATURES = [
    'Id(user) vocab_list: ["al", "bo"]',
    "Raw(n)",
    "Tag(tags) num_buckets: 100",
    "Raw(at)",
    'Raw(shop.stars) feature_name: "stars"',
]


def total(features):
    ids = 1000 * features["user"] + tf.reduce_sum(features["tags"], axis=1)
    score = tf.cast(ids, tf.float32) + features["n"] + features["at"] + 10_000 * features["stars"]
    return {
        "score": score,
        "pair": tf.stack([score, -score], axis=1),
        "items": tf.cast(features["tags"], tf.uint8),
        # Its rank is unknown until it runs.
        "half": tf.raw_ops.PlaceholderWithDefault(input=score / 2, shape=None),
    }


def export_in(folder):
    support.pipeline(folder, FIELDS, FEATURES).export(folder / "export", total)
    return folder / "export"


def lines(numbers):
    """Each row scores its number."""
    return "".join(f"1,al,{number},,0,0\n" for number in numbers)

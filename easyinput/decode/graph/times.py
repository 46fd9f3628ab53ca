"""ISO 8601 dates and times as seconds since 1970, with stock ops."""

from __future__ import annotations

import tensorflow as tf

from easyinput.config.iso_times import ISO_TIME
from easyinput.decode.backend import Parsed
from easyinput.kernels.times import calendar_seconds

# A leading 0 makes a number of a part that is absent, and a 1 after group 7 one of the zone's sign.
# TensorFlow 2.15 reads no plus.
_PARTS = r"\1 \2 \3 0\4 0\5 0\6 \71 0\8 0\9"
# \C is any byte, since a cell need not be UTF-8.
_FRACTION = r"^[^.,]*[.,](\d+)(?:[^\deE]\C*)?$"


def parse(text: tf.Tensor) -> Parsed:
    text = tf.strings.strip(text)
    matches = tf.strings.regex_full_match(text, ISO_TIME)
    missing = tf.strings.length(text) < 1
    parts = tf.strings.regex_replace(
        tf.reshape(tf.where(matches, text, "1970-01-01"), [-1]), ISO_TIME, _PARTS
    )
    numbers = tf.strings.to_number(tf.raw_ops.StringSplitV2(input=parts, sep=" ").values, tf.int64)
    *local, sign, hours, minutes = tf.unstack(tf.reshape(numbers, [-1, 9]), axis=1)
    exists, seconds = calendar_seconds(*local)
    good = matches & tf.reshape(exists & (hours < 24) & (minutes < 60), tf.shape(text))
    in_utc = seconds - sign * (hours * 60 + minutes) * 60
    seconds = tf.reshape(in_utc, tf.shape(text)) * tf.cast(good, tf.int64)
    return Parsed(tf.ensure_shape(seconds, text.shape), missing, ~(good | missing))


def nanoseconds(text: tf.Tensor) -> tf.Tensor:
    fractions = tf.where(tf.strings.regex_full_match(text, _FRACTION), text, ".0")
    padded = tf.strings.regex_replace(fractions, _FRACTION, r"\1" + "0" * 9)
    return tf.ensure_shape(tf.strings.to_number(tf.strings.substr(padded, 0, 9), tf.int64), text.shape)

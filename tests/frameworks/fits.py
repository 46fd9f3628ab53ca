"""A Keras fit that notes the rows of each step. As a program, it runs several, each in a forked process."""

import json
import os
import signal
import sys
import traceback
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import easyinput as ei

ROWS = 50
BATCH_SIZE = 8


class Counting(keras.Model):
    """It is built by its first step, and counts in a weight how often it has trained on each row."""

    def __init__(self):
        super().__init__()
        self.table = keras.layers.Embedding(ROWS, 4)
        self.dropout = keras.layers.Dropout(0.5)
        self.top = keras.layers.Dense(1)
        self.seen = self.add_weight(shape=[ROWS], initializer="zeros", trainable=False)

    def call(self, features, training=False):
        if training:
            self.seen.assign_add(tf.reduce_sum(tf.one_hot(features["n"], ROWS), 0))
        return self.top(self.dropout(self.table(features["n"]), training=training))


def compiled(**options):
    keras.utils.set_random_seed(0)
    model = Counting()
    model.compile(keras.optimizers.Adam(0.05), "mse", metrics=["mae"], jit_compile=False, **options)
    return model


def examples(dataset):
    return dataset.map(lambda features, labels: (features, labels["y"])).prefetch(5)


def fit(pipe, directory, model, before=(), after=(), save_freq=2, **options):
    checkpoint = ei.keras.Checkpoint(pipe, directory, save_freq)
    dataset = examples(checkpoint.dataset())
    # A peek must not move the position.
    next(iter(dataset))
    callbacks = [*before, checkpoint, *after]
    return model.fit(dataset, callbacks=callbacks, shuffle=False, verbose=0, **options).history


def at_call(number, action):
    """A function that does that at its call of that number."""
    calls = iter(range(1, 1 << 30))
    return lambda *_, **__: action() if next(calls) == number else None


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _run(config, directory, step=0, save=0):
    """Dies after that step, or half way through that save."""
    die_in_save = at_call(save, _die)
    write_array = np.lib.format.write_array

    def write(file, array, **options):
        write_array(file, array, **options)
        if array.shape == (ROWS,):
            die_in_save()

    np.lib.format.write_array = write
    model = compiled()
    killer = keras.callbacks.LambdaCallback(on_train_batch_end=at_call(step, _die))
    fit(ei.Pipeline.from_file(config), directory, model, after=[killer], epochs=2)
    np.savez(Path(directory, "weights.npz"), *model.get_weights())


if __name__ == "__main__":
    # Forked, so that TensorFlow is imported once. Its runtime starts only in the children.
    for run in json.loads(sys.argv[1]):
        if not (child := os.fork()):
            try:
                _run(**run)
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

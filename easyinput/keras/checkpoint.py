"""`Checkpoint`: saves a `fit` together with its place in the data, and goes on from there."""

from __future__ import annotations

import logging
import os
from numbers import Integral
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from easyinput import padding
from easyinput.adapters import tf_data
from easyinput.errors import ConfigError
from easyinput.pipeline import Pipeline
from easyinput.schema import TRAIN, mode_named

if int(keras.__version__.partition(".")[0]) < 3 or keras.backend.backend() != "tensorflow":
    raise ConfigError(
        "easyinput.keras needs Keras 3 on the backend tensorflow. Keras 2, which TensorFlow 2.15 has, cannot"
        " save the state of its dropout. Use TensorFlow 2.16 or later, and leave KERAS_BACKEND unset."
    )

from easyinput.keras.feed import Feed
from easyinput.keras.fit_call import FitCall
from easyinput.keras.stored import StoredFit, has_stopped_early

_log = logging.getLogger("easyinput")

_FILE_NAME = "checkpoint.npz"
_END_OF_EPOCH = object()
"""As `stop_training`, it ends an epoch. It is taken back unless another callback has set True."""


class Checkpoint(keras.callbacks.Callback):
    """Saves the model, its optimizer and its seeds with the position of the last batch that was trained on.

    Give `fit` this callback and its `dataset()`. If `directory` holds a checkpoint, `fit` goes on from it.

    Args:
        save_freq: the steps between two saves, or "epoch". Every epoch's end is saved in any case.
    """

    def __init__(
        self, pipe: Pipeline, directory: str | os.PathLike[str], save_freq: int | str = 1000
    ) -> None:
        super().__init__()
        if save_freq != "epoch" and not (isinstance(save_freq, Integral) and int(save_freq) > 0):
            raise ConfigError(
                f'save_freq must be a number of steps from 1 up, or "epoch", not {save_freq!r}.'
            )
        if "://" in os.fspath(directory) or os.path.isfile(directory):
            raise ConfigError("a Checkpoint's directory cannot be a URL or a file. Name a local folder.")
        self._pipe = pipe
        self._stored = StoredFit(Path(directory, _FILE_NAME).absolute())
        self._save_freq = 0 if save_freq == "epoch" else int(save_freq)
        self._dataset: tf.data.Dataset | None = None
        self._feed = Feed(pipe, encoded=True, shard=(0, 1))
        self._epoch = 0
        self._steps_of_epoch: int | None = None
        """How many the epoch has taken. None until its first has begun."""
        self._has_all_steps = False
        """Whether only the epoch's validation and its callbacks are still to come."""
        self._is_saved = True
        self._unrestored: dict[str, Any] | None = None
        """The saved state, until the parts that Keras resets at the start have been put back."""
        self._train_function: Any = None
        """The model's own, while a stand-in has its place."""

    def dataset(
        self,
        mode: str = TRAIN,
        encoded: bool = True,
        shard: tuple[int, int] = (0, 1),
        padded: padding.Padded = False,
    ) -> tf.data.Dataset:
        """As `Pipeline.dataset`. In train mode, it starts after the last batch that was trained on."""
        if mode_named(mode) != TRAIN:
            return self._pipe.dataset(mode, encoded, shard, padded)
        self._feed = feed = Feed(self._pipe, encoded, shard)
        saved = self._stored.read()
        feed.start_at(saved and saved["data"])
        reader = feed.reader(feed.trained)
        rows = padding.fixed_rows(reader.schema, TRAIN) if padding.pads(padded) else None
        arrange = self._pipe.arranging(TRAIN, encoded, padded)
        self._dataset = tf_data.arranged(
            tf_data.dataset_of_source(feed.batches, reader), arrange, TRAIN, rows
        )
        return self._dataset

    def on_train_begin(self, logs: Any = None) -> None:
        if isinstance(self.model.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
            raise ConfigError(
                "a Checkpoint cannot follow MultiWorkerMirroredStrategy. Use `easyinput train`."
            )
        self._fit = FitCall.of(self.model)
        self._fit.check_reads(self._dataset)
        saved = self._unrestored = self._stored.read()
        self._feed.start_at(saved and saved["data"])
        self._feed.repeats = bool(self.params["steps"])
        self._epoch = saved["epoch"] if saved else 0
        self._steps_of_epoch = None
        self._is_saved = True
        if saved:
            self._resume(saved)
        self._feed.is_fitting = True

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.model._initial_epoch = None
        self._epoch = epoch
        self._steps_of_epoch = None
        self._has_all_steps = False

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._steps_of_epoch is not None:
            return
        # By now all other callbacks have ended the last epoch and begun this one, whatever their order.
        self._steps_of_epoch = 0
        if saved := self._restore_callbacks():
            self._rejoin_epoch(saved)
        elif not self._is_saved:
            self._save()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._train_function:
            self.model.train_function = self._train_function
            self._train_function = None
        else:
            self._count_steps()
        # Keras would go on to a full epoch after a resumed one, or take that one's length for all others.
        if self._has_all_steps and not self.model.stop_training:
            self.model.stop_training = _END_OF_EPOCH

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.model.stop_training is _END_OF_EPOCH:
            self.model.stop_training = False
        if self._has_all_steps:
            self._epoch = epoch + 1
            self._steps_of_epoch = None
            self._has_all_steps = False
        self._is_saved = False

    def on_train_end(self, logs: Any = None) -> None:
        self.model._initial_epoch = None
        self._feed.is_fitting = self._feed.repeats = False
        self._restore_callbacks()
        if not self._is_saved:
            self._save()

    def _resume(self, saved: dict[str, Any]) -> None:
        if not self._stored.fits(saved, self.model):
            self._fit.build(self.model)
        self._stored.restore_model(saved, self.model)
        epochs = self.params["epochs"]
        is_finished = saved["epoch"] >= epochs or has_stopped_early(saved, self._fit.callbacks)
        # As Keras's own BackupAndRestore does it.
        self.model._initial_epoch = epochs if is_finished else saved["epoch"]
        if is_finished:
            _log.warning(
                f"{self._stored.path} holds a finished run. Its model is loaded, and not trained on."
            )
        else:
            _log.info(f"Going on from step {saved['data']['steps']:,} of {self._stored.path}.")

    def _restore_callbacks(self) -> dict[str, Any] | None:
        """Once, after they have reset themselves for this `fit`. It gives the saved state that one time."""
        saved = self._unrestored
        self._unrestored = None
        if saved:
            self._stored.restore_callbacks(saved, self._fit.callbacks)
        return saved

    def _rejoin_epoch(self, saved: dict[str, Any]) -> None:
        if saved["steps_of_epoch"] is None or saved["epoch"] != self._epoch:
            return
        # The epoch has begun a second time, which reset the metrics and may have lowered the learning rate.
        self._stored.restore_model(saved, self.model, only_counters=True)
        self._steps_of_epoch = saved["steps_of_epoch"]
        self._has_all_steps = saved["has_all_steps"]
        if self._has_all_steps:
            # Only its validation is left, but Keras has no epoch without a step. So this one does nothing.
            self._train_function = self.model.train_function
            self.model.train_function = lambda _: self.model.get_metrics_result()

    def _count_steps(self) -> None:
        before = self._feed.trained.steps
        has_ended = self._feed.advance(self.model.steps_per_execution)
        after = self._feed.trained.steps
        self._steps_of_epoch = (self._steps_of_epoch or 0) + after - before
        self._has_all_steps = (
            self._steps_of_epoch >= self.params["steps"] if self._feed.repeats else has_ended
        )
        self._is_saved = False
        if self._save_freq and after // self._save_freq > before // self._save_freq:
            self._save()

    def _save(self) -> None:
        state = {
            "epoch": self._epoch,
            "steps_of_epoch": self._steps_of_epoch,
            "has_all_steps": self._has_all_steps,
            "data": self._feed.trained.as_json(),
        }
        self._stored.write(state, self.model, self._fit.callbacks)
        self._is_saved = True

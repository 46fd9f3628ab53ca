"""TensorBoard events. Written as plain records, which needs neither TensorBoard nor eager mode."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf


class EventWriter:
    """A file of TensorBoard events. The first event creates it, so a run that never starts leaves none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._records: tf.io.TFRecordWriter | None = None

    def write(self, step: int, scalars: Mapping[str, float | None]) -> None:
        event = tf.compat.v1.Event(wall_time=time.time(), step=step)
        for tag, value in scalars.items():
            if value is not None:
                event.summary.value.add(tag=tag, simple_value=value)
        if self._records is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._records = tf.io.TFRecordWriter(str(self._folder / f"events.out.tfevents.{time.time():.6f}"))
            header = tf.compat.v1.Event(wall_time=event.wall_time, file_version="brain.Event:2")
            self._records.write(header.SerializeToString())
        self._records.write(event.SerializeToString())
        self._records.flush()

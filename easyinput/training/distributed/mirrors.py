"""The devices and workers that each hold a copy of the model, as one `tf.distribute` strategy."""

from __future__ import annotations

import contextlib
import json
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.errors import ConfigError
from easyinput.protos.train_pb2 import TrainConfig
from easyinput.training.distributed.cluster import Cluster
from easyinput.training.distributed.coordinator import Coordinator, Note, raise_failure
from easyinput.training.distributed.liveness import require_free_port
from easyinput.training.interrupts import keeping_sigterm

_AT = ("train_config", "num_gpus_per_worker")
_CALL = "call"

_log = logging.getLogger(__name__)


class Mirrors(Coordinator):
    """The coordinator of mirrored workers, which exchange notes through their strategy's collective ops."""

    def __init__(self, cluster: Cluster, options: TrainConfig) -> None:
        gpus = _gpu_count(options)
        super().__init__(cluster)
        try:
            self.strategy = _on_workers(cluster, gpus) if cluster.is_spread else _on_devices(gpus, options)
        except BaseException:
            self._liveness.stop()
            raise
        devices = self.strategy.extended.worker_devices
        _log.info("Replicas: %d in all, %d here.", self.strategy.num_replicas_in_sync, len(devices))
        self.answer_call: Callable[[], None] = lambda: None
        """What a worker does when the chief calls."""
        self._gather = tf.function(self._gathered, [tf.TensorSpec([None], tf.int64)], autograph=False)

    def all_gather(self, topic: str, value: Any = None) -> list[Any]:
        notes = self._exchange({topic: value})
        raise_failure(self.cluster, notes)
        while _CALL in notes[0]:
            self.answer_call()
            notes = self._exchange({topic: value})
            raise_failure(self.cluster, notes)
        return [note[topic] for note in notes]

    def call_workers(self) -> None:
        """For the chief: the others run `answer_call` in whichever `all_gather` they reach next."""
        raise_failure(self.cluster, self._exchange({_CALL: True}))

    def _leave(self) -> None:
        # A worker that exits takes its last note with it, so the one that may get lost must not matter.
        with contextlib.suppress(tf.errors.OpError):
            self._exchange({})

    def _announce(self, note: Note) -> None:
        self._exchange(note)

    def _exchange(self, note: Note) -> list[Note]:
        if not self.cluster.is_spread:
            return [note]
        text = json.dumps(note)
        # Collective ops take no bytes, so the line is padded to whole words.
        line = f"{text}{' ' * (-(len(text) + 1) % 8)}\n".encode()
        lines = self._gather(np.frombuffer(line, np.int64)).numpy().tobytes().splitlines()
        # Each of a worker's replicas sent the same line.
        return [json.loads(each) for each in lines[:: len(self.strategy.extended.worker_devices)]]

    def _gathered(self, line: tf.Tensor) -> tf.Tensor:
        def gather() -> tf.Tensor:
            return tf.distribute.get_replica_context().all_gather(tf.identity(line), axis=0)

        return self.strategy.experimental_local_results(self.strategy.run(gather))[0]


def _gpu_count(options: TrainConfig) -> int:
    present = len(tf.config.get_visible_devices("GPU"))
    if 0 < present < options.num_gpus_per_worker:
        raise ConfigError(
            f"num_gpus_per_worker is {options.num_gpus_per_worker}, but TensorFlow sees {present}. Lower it.",
            _AT,
        )
    if options.num_gpus_per_worker and not present:
        _log.warning("num_gpus_per_worker is set, but TensorFlow sees no GPU. Training runs on the CPU.")
    return min(options.num_gpus_per_worker or present, present)


def _on_devices(gpus: int, options: TrainConfig) -> tf.distribute.Strategy:
    if gpus:
        return tf.distribute.MirroredStrategy([f"GPU:{index}" for index in range(gpus)])
    # Replicas on the CPU are no faster, but show what that many GPUs would compute.
    if (count := options.num_gpus_per_worker) > 1:
        with contextlib.suppress(RuntimeError):  # Once TensorFlow has run an op, its devices are fixed.
            tf.config.set_logical_device_configuration(
                tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * count
            )
    return tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU")[: count or None])


def _on_workers(cluster: Cluster, gpus: int) -> tf.distribute.Strategy:
    require_free_port(cluster.me)
    role, index = cluster.task()
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(cluster.jobs()), task_type=role, task_id=index, num_accelerators={"GPU": gpus}
    )
    try:
        with keeping_sigterm():
            return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except RuntimeError as error:
        if "program startup" not in str(error):
            raise
        raise ConfigError(
            "workers must connect before TensorFlow runs its first op, and one has run."
            " Create no tensors or variables while a plugin is imported."
        ) from None

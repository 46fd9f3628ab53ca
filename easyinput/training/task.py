"""A config's input and model, as the engines need them."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.errors import ConfigError, DataError
from easyinput.models import Model
from easyinput.models.base import find_model_class
from easyinput.pipeline import Feed, Pipeline, training_feed
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.cursor import Position, identity_of
from easyinput.schema import TRAIN
from easyinput.training.checkpoints import Checkpoint, model_variables
from easyinput.training.eval_plan import EvalPlan


class Task:
    def __init__(self, config: PipelineConfig, shard: tuple[int, int] = (0, 1)) -> None:
        self.shard, self._shared_files = shard, ""
        self._model_class = find_model_class(config)
        if config.data_config.HasField("dense_packing"):
            raise ConfigError(
                "the reference models take rows. Train on blocks with Pipeline.dataset, as samples/als does.",
                ("data_config", "dense_packing"),
            )
        # The saved config then holds every table's size, so that a later export needs no data.
        self._pipeline = Pipeline(config)._measured
        self.config, self._specs = self._pipeline.config, self._pipeline.specs
        if not self._pipeline.label_specs:
            raise ConfigError("a model needs a label. Name one in label_fields.", ("data_config",))
        # Built in a graph that never runs: this finds the model's mistakes without filling its tables.
        with tf.Graph().as_default():
            self.blueprint = self.create_model()
        self.eval_plan = EvalPlan(self.config, self.blueprint, self._pipeline._schema.rules.fields)

    def create_model(self) -> Model:
        return self._model_class(self.config, self._specs, self._pipeline.label_specs)

    def train_feed(self, state: Any) -> Feed:
        feed = training_feed(self._pipeline, TRAIN, state, self.shard)
        if self._shared_files and self._shared_files != self._train_files():
            raise DataError(
                "the training files changed while the workers were starting, so their shards might overlap."
                " Start the job again once the files are complete."
            )
        return feed

    def shared_facts(self) -> dict[str, object]:
        """What must be the same on all workers. Most of it decides which rows each of them takes."""
        self._shared_files, variables = self._train_files(), self.blueprint.named_variables().values()
        return {
            "their training files": self._shared_files,
            "the checksum of their input options": identity_of(self._pipeline._schema, [], TRAIN, self.shard)[
                "config"
            ],
            "num_steps": self.config.train_config.num_steps,
            "num_epochs": self.config.data_config.num_epochs,
            "the number of weights": sum(variable.shape.num_elements() for variable in variables),
        }

    def state_at_epoch(self, epoch: int, batches: int) -> dict[str, Any]:
        job = self._pipeline._input(TRAIN, self.shard)._job(TRAIN, encoded=True)
        return job.state_of(Position(epoch, batches=batches))

    def check_labels(self, labels: Mapping[str, np.ndarray]) -> None:
        for head in self.blueprint.heads:
            if head.label in labels:
                head.check_labels(labels[head.label])

    def eval_feed(self) -> Feed:
        return training_feed(self._pipeline, "eval", keep_fields=self.eval_plan.kept_fields())

    def export(self, checkpoint: Checkpoint, directory: str | Path) -> None:
        model = self.create_model()
        checkpoint.restore(model_variables(model))
        self._pipeline._export(directory, model.for_export(), nests=False, checks_parity=True)

    def _train_files(self) -> str:
        reader = self._pipeline._input(TRAIN)
        files = [] if reader._builds_itself else reader._files(TRAIN)
        checksum = zlib.crc32(repr([(os.path.basename(file.path), file.size) for file in files]).encode())
        size = sum(file.size for file in files)
        return f"{len(files):,} of {size:,} bytes (list {checksum:08x}){reader._subset or ''}"

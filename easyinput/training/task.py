"""A config's input and model, as the engines need them."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.config.request_fields import check_request_fields
from easyinput.decode.dispatch import is_plugin
from easyinput.errors import DataError
from easyinput.features.ids import _IdsFeature
from easyinput.models import Model
from easyinput.models.base import find_model_class
from easyinput.pipeline import Pipeline
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.cursor import config_digest, is_version_1_digest
from easyinput.reading.files import DataFile
from easyinput.reading.reader import Reader
from easyinput.schema import EVAL, TRAIN
from easyinput.spec import OutputSpec
from easyinput.storage.delta import TableVersions
from easyinput.training import hold_out, memory
from easyinput.training.catalogue import Catalogue
from easyinput.training.checkpoints import Checkpoint, model_variables, record_tensors
from easyinput.training.config_checks import refuse_label_inputs, require_rows_and_labels
from easyinput.training.eval_plan import EvalPlan
from easyinput.training.feed import Feed, open_feed
from easyinput.training.health import HealthCheck
from easyinput.training.record import PackedVocabulary, feature_name, record_of
from easyinput.training.shared_tables import check_shared_tables


class Task:
    """One checked config: its input, a blueprint of its model, and the record that its checkpoints get."""

    def __init__(self, config: PipelineConfig, shard: tuple[int, int] = (0, 1), state: Any = None) -> None:
        """`state` is that of the checkpoint to go on from. Delta tables keep the versions that it names."""
        self.shard = shard
        self.versions = TableVersions(state)
        self._shared_files = ""
        self._model_class = find_model_class(config)
        pipeline = Pipeline(config, self.versions)
        require_rows_and_labels(pipeline.schema)
        # The saved config then holds every table's size, so that a later export needs no data.
        self._pipeline = pipeline.with_cardinalities
        self.config = self._pipeline.config
        self._specs = self._pipeline.specs
        memory.check_tables(self.config)
        # Built in a graph that never runs: this finds the model's mistakes without filling its tables.
        with tf.Graph().as_default():
            self.blueprint = self.create_model()
        memory.check_weights(self.config, self.blueprint.named_variables())
        schema = self._pipeline.schema
        check_request_fields(self.config.export_config, schema.data, schema.feature_configs)
        self.feature_configs = [feature for _, feature in schema.feature_configs]
        self.vocabularies = self._pack_vocabularies()
        self.record = record_of(schema.data, self.feature_configs, self.vocabularies, self.blueprint)
        check_shared_tables(self.record)
        refuse_label_inputs(self.config.model_config, schema, self.record.features)
        self.eval_plan = EvalPlan(self.config, self.blueprint, schema.rules.fields)
        self.health = HealthCheck(self._pipeline, self._used_specs(), shard)

    @cached_property
    def record_tensors(self) -> dict[str, np.ndarray]:
        """What each checkpoint holds beside its variables. It describes the files at first use."""
        record = dataclasses.replace(self.record, hold_out=hold_out.describe(self.config, self.files))
        used = [vocabulary for name, vocabulary in self.vocabularies.items() if name in record.features]
        return record_tensors(record, used)

    @cached_property
    def catalogue(self) -> Catalogue:
        """That of `eval_config.catalogue_path`, which is read at first use."""
        return Catalogue(self._pipeline, self.record.features)

    def check_eval_input(self) -> None:
        """Raises now what would otherwise show only at the first checkpoint, such as a wrong path."""
        self.eval_feed()
        if self.config.eval_config.catalogue_path:
            _ = self.catalogue

    def create_model(self) -> Model:
        return self._model_class(self.config, self._specs, self._pipeline.label_specs)

    def train_feed(self, state: Any) -> Feed:
        feed = open_feed(self._pipeline, TRAIN, state, self.shard)
        if self._shared_files and self._shared_files != self._train_files():
            raise DataError(
                "the training files changed while the workers were starting, so their shards might overlap."
                " Start the job again once the files are complete."
            )
        return feed

    def shared_facts(self) -> dict[str, object]:
        """What must be the same on all workers. Most of it decides which rows each of them takes."""
        self._shared_files = self._train_files()
        variables = self.blueprint.named_variables().values()
        return {
            "the number of workers in TF_CONFIG": self.shard[1],
            "their training files": self._shared_files,
            "the weights of train_sources": str([source.weight for source in self.config.train_sources]),
            "the checksum of their input options": config_digest(self._pipeline.schema),
            "num_steps": self.config.train_config.num_steps,
            "num_epochs": self.config.data_config.num_epochs,
            "the number of weights": sum(variable.shape.num_elements() for variable in variables),
        }

    def files(self, mode: str) -> Sequence[DataFile]:
        return () if self._pipeline.own_dataset(mode) else self._pipeline.reader(mode).files.files

    def check_hold_out(self) -> None:
        self._pipeline.check_hold_out()

    def had_options_of(self, state: Any) -> bool:
        """Whether a state of version 1 was saved under these input options and vocabularies."""
        return is_version_1_digest(state["config"], self._pipeline.schema)

    def was_reading(self, state: Any, path: str, shard: tuple[int, int]) -> bool:
        """Whether a saved state is that of training on this shard of the files at `path`, as they are now."""
        return self._pipeline.reader(TRAIN, shard, path=path).has_files_of(state)

    def reader(self, mode: str, shard: tuple[int, int]) -> Reader:
        return self._pipeline.reader(mode, shard)

    def check_labels(self, labels: Mapping[str, np.ndarray]) -> None:
        for head in self.blueprint.heads:
            if head.label in labels:
                head.check_labels(labels[head.label])

    def eval_feed(self, shard: tuple[int, int] = (0, 1)) -> Feed:
        return open_feed(self._pipeline, EVAL, shard=shard, keep_fields=self.eval_plan.kept_fields())

    def export(self, checkpoint: Checkpoint, directory: str | Path) -> None:
        """Withholds a model that is not finite, has collapsed, or scores otherwise than in training."""
        self.health.require_finite(checkpoint, "the export is withheld: ")
        model = self.create_model()
        checkpoint.restore(model_variables(model))
        self.health.require_sound_scores(model, checkpoint)
        # A user's own model may pass its features to code that takes only a plain dict.
        is_built_in = not is_plugin(type(model))
        self._pipeline.export_flat(directory, model.for_export(), model.separate_towers(), is_built_in)

    def _used_specs(self) -> list[OutputSpec]:
        used = self.record.features
        return [spec for key, spec in self._specs.items() if feature_name(key, used) in used]

    def _pack_vocabularies(self) -> dict[str, PackedVocabulary]:
        """Each feature's vocabulary, from the words that reading uses. Equal ones are held once."""
        by_feature = {}
        by_digest: dict[str, PackedVocabulary] = {}
        for feature in self._pipeline.schema.features:
            vocabularies = feature.vocabulary_by_key if isinstance(feature, _IdsFeature) else {}
            for key, vocabulary in vocabularies.items():
                words = vocabulary.words.packed()
                packed = PackedVocabulary.of(words.lengths, words.data.tobytes())
                by_feature[key] = by_digest.setdefault(packed.digest, packed)
        return by_feature

    def _train_files(self) -> str:
        if self._pipeline.own_dataset(TRAIN):
            return "none"
        files = self._pipeline.reader(TRAIN).files
        checksum = zlib.crc32(repr([(file.name, file.size) for file in files.files]).encode())
        return f"{len(files.files):,} of {files.size:,} bytes (list {checksum:08x}){files.subset or ''}"

"""`Pipeline`: a whole config behind a few calls, as a thin front on the `Input` that Estimators use."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from easyinput.config import read_config
from easyinput.config.loading import tidied
from easyinput.errors import ConfigError
from easyinput.features.base import Tensors
from easyinput.inputs import Input
from easyinput.layouts import channels, description, padding
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading import forks, outputs
from easyinput.reading.cardinality import measured_cardinalities
from easyinput.reading.outputs import CURSOR, Arrange, Batches
from easyinput.reading.stage import plan_for
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema, mode_named
from easyinput.serving import export, models, parity
from easyinput.spec import OutputSpec


class Pipeline:
    """Modes are "train", "eval" and "predict"; the last two read `eval_input_path`."""

    def __init__(self, config: PipelineConfig) -> None:
        self.config = tidied(config)
        self._locating: Callable[[], AbstractContextManager[Any]] = contextlib.nullcontext
        # By mode, each `padded` that the encoded form was read with. An export gives its model the same.
        self._forms_read: dict[str, dict[str, padding.Padded]] = {}

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Pipeline:
        loaded = read_config(path, overrides)
        pipeline = cls(loaded.config)
        pipeline._locating = loaded.locating
        return pipeline

    @property
    def specs(self) -> dict[str, OutputSpec]:
        """What each key of the encoded features holds. In a channel, a key is `channel/name`."""
        with self._locating():
            specs = dict(self._measured._schema.specs)
            for stage in plan_for(self._schema, PREDICT, encoded=True, serving=True)[1]:
                specs = stage.specs(specs)
        return specs

    @property
    def label_specs(self) -> dict[str, OutputSpec]:
        return dict(self._schema.label_specs)

    def describe(self, mode: str = TRAIN) -> description.Description:
        """A table of each encoded output's key, type, shape and size."""
        with self._locating():
            return description.describe(self._measured._schema, mode_named(mode))

    def dataset(
        self,
        mode: str = TRAIN,
        encoded: bool = True,
        shard: tuple[int, int] = (0, 1),
        padded: padding.Padded = False,
    ) -> tf.data.Dataset:
        """Batches of `(features, labels)`, or of features alone in predict mode.

        With `padded`, lists are dense and have masks. It gives their lengths: one for all, or some by key.
        True takes them from the config.
        """
        forks.note_reading(needs_pools=True)
        with self._locating():
            reader, mode = self._input(mode, shard), mode_named(mode)
            arrange, dataset = self._arranging(reader, mode, encoded, padded), reader._dataset(mode, encoded)
        if not padding.pads(padded) and not self.config.data_config.channels:
            return dataset
        rows = (
            None
            if not padding.pads(padded) or reader._builds_itself
            else padding.fixed_rows(reader._schema, mode)
        )

        def arranged(features: Any, labels: Any = None) -> Any:
            batch = arrange(features) if mode == PREDICT else (arrange(features), labels)
            return padding.with_rows(rows, batch) if rows else batch

        return dataset.map(tf.autograph.experimental.do_not_convert(arranged))

    def batches(
        self,
        mode: str = TRAIN,
        state: Any = None,
        encoded: bool = True,
        shard: tuple[int, int] = (0, 1),
        padded: padding.Padded = False,
    ) -> Batches:
        """The same batches in NumPy. `state` is what an earlier iterator's `.state()` gave."""
        forks.note_reading(needs_pools=False)
        with self._locating():
            reader, mode = self._input(mode, shard), mode_named(mode)
            if reader._builds_itself:
                raise ConfigError(
                    f"{type(reader).__name__} builds its own dataset, which has no position to save."
                    " Use dataset(...).as_numpy_iterator()."
                )
            kind = padding.PaddedBatches if padding.pads(padded) else Batches
            return kind(reader._job(mode, encoded), self._arranging(reader, mode, encoded, padded), state)

    def export(
        self, directory: str | os.PathLike[str], model: Any = None, padded: padding.Padded | None = None
    ) -> None:
        """Write a SavedModel from raw fields to `model(features)`, or to the encoded features alone.

        `padded` is as for `dataset`. Without it, a model gets the form that its inputs declare, or else the
        one that this pipeline was read in. A model's export is withheld unless it passes the parity check.
        """
        self._export(directory, model, nests=True, checks_parity=model is not None, padded=padded)

    def _export(
        self,
        directory: str | os.PathLike[str],
        model: Any,
        nests: bool,
        checks_parity: bool = False,
        padded: padding.Padded | None = None,
    ) -> None:
        """Without `nests`, the model takes the flat, ragged features, as the reference models do."""
        with self._locating():
            reader = self._input(TRAIN)
            schema = reader._schema
            config = PipelineConfig()
            config.CopyFrom(self.config)
            if not config.export_config.multi_placeholder:
                config.data_config.separator = reader._separator()

            def scorer_for(features: Tensors) -> models.Scorer:
                if not nests:
                    return models.Scorer(model, dict, features)
                return models.scorer_for(model, schema, features, padded, self._training_forms())

            verify = None
            if checks_parity:
                rows = self._input(EVAL) if config.eval_input_path else reader
                verify = functools.partial(parity.guard, rows)
            pad: Arrange = dict
            if padded is not None and padding.pads(padded):
                pad = padding.Padding(schema, PREDICT, True, padded)
            export.export(directory, config, schema, None if model is None else scorer_for, pad, verify)

    def _training_forms(self) -> list[padding.Padded]:
        """The forms read in train mode, or failing that in the others."""
        read = self._forms_read
        return list((read.get(TRAIN) or read.get(EVAL, {}) | read.get(PREDICT, {})).values())

    def _arranging(self, reader: Input, mode: str, encoded: bool, padded: padding.Padded) -> Arrange:
        nest = functools.partial(channels.nested, reader._schema)
        pad = padding.Padding(reader._schema, mode, encoded, padded) if padding.pads(padded) else None
        if encoded:
            # Keyed by the lengths, since True and a number may mean the same.
            self._forms_read.setdefault(mode, {})[repr(pad and pad.lengths)] = padded if pad else False
        return nest if pad is None else lambda features: pad(nest(features))

    @functools.cached_property
    def _schema(self) -> Schema:
        with self._locating():
            return self._input(TRAIN)._schema

    @functools.cached_property
    def _measured(self) -> Pipeline:
        """With each cardinality of 0 filled in from both inputs, since eval may meet more ids."""
        fields = self._schema.data.input_fields
        names = [
            field.input_name for field in fields if field.HasField("cardinality") and not field.cardinality
        ]
        if not names:
            return self
        paths = {TRAIN: self.config.train_input_path, EVAL: self.config.eval_input_path}
        found = [
            measured_cardinalities(self._input(mode)._plain_job(mode), names) for mode in paths if paths[mode]
        ]
        measured = Pipeline(self.config)
        measured._locating, data = self._locating, measured.config.data_config
        data.ClearField("input_fields")
        data.input_fields.extend(fields)
        for field in data.input_fields:
            if field.input_name in names:
                field.cardinality = max((counts[field.input_name] for counts in found), default=0)
        return measured

    def _input(self, mode: str, shard: tuple[int, int] = (0, 1)) -> Input:
        config = self.config
        path = config.train_input_path if mode_named(mode) == TRAIN else config.eval_input_path
        return open_input(config, path, shard)


def open_input(
    config: PipelineConfig, path: str | Sequence[str] | None, shard: tuple[int, int] = (0, 1)
) -> Input:
    data = config.data_config
    try:
        kind = Input.create_class(data.input_class or DatasetConfig.InputType.Name(data.input_type))
    except ConfigError as error:
        raise ConfigError(
            str(error), ("data_config", "input_class" if data.input_class else "input_type")
        ) from None
    # Older subclasses take fewer arguments.
    parameters = inspect.signature(kind.__init__).parameters
    takes_config = "pipeline_config" in parameters or any(
        p.kind == p.VAR_KEYWORD for p in parameters.values()
    )
    more = {"pipeline_config": config} if takes_config else {}
    return kind(data, config.feature_configs, path, task_index=shard[0], task_num=shard[1], **more)


@dataclass(frozen=True)
class Feed:
    dataset: tf.data.Dataset
    skipped_rows: Callable[[], dict[str, int]]


def training_feed(
    pipe: Pipeline,
    mode: str,
    state: Any = None,
    shard: tuple[int, int] = (0, 1),
    keep_fields: Sequence[str] = (),
) -> Feed:
    """Flat, encoded batches whose features also hold CURSOR, and `_field/<name>` for each kept field."""
    reader, mode = pipe._input(mode, shard), mode_named(mode)
    if not reader._builds_itself:
        job = reader._job(mode, True, keep_fields)
        return Feed(outputs.dataset(job, state=state, with_cursor=True), lambda: dict(job.counts.skipped))

    def marked(features: Mapping[str, Any], labels: Any = None) -> Any:
        features = {**features, CURSOR: tf.constant("")}
        return features if mode == PREDICT else (features, labels)

    return Feed(reader._dataset(mode, True, keep_fields=keep_fields).map(marked), dict)

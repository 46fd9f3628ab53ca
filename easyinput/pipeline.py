"""`Pipeline`: a whole config behind a few calls.

TensorFlow is imported by the methods that need it, so that files can be read without it.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from easyinput import description, padding
from easyinput.adapters.numpy_batches import Arrange, Batches
from easyinput.config import read_config
from easyinput.config.loading import tidied
from easyinput.config.train_sources import input_paths, train_paths
from easyinput.features.base import Tensors
from easyinput.inputs import Input
from easyinput.inputs.base import input_class
from easyinput.inputs.context import InputContext
from easyinput.layouts import channels
from easyinput.planning import batch_plan, serving_plan
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.batching import BatchPlan
from easyinput.reading.cardinality import fill_cardinalities, uncounted_fields
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema, SharedFeatureConfigs, mode_named
from easyinput.spec import OutputSpec
from easyinput.storage.delta import TableVersions

if TYPE_CHECKING:
    import tensorflow as tf

    from easyinput.adapters.own_dataset import OwnDataset
    from easyinput.adapters.transform import Transform
    from easyinput.serving.models import Scorer
    from easyinput.serving.towers import SeparateTower

_SEEDS = 1 << 63


class Pipeline:
    """The input of one config, in the modes "train", "eval" and "predict". Predict reads the eval input."""

    def __init__(self, config: PipelineConfig, versions: TableVersions | None = None) -> None:
        """`versions` keeps each Delta table at one version for all readers. Otherwise each takes its own."""
        self.config = tidied(config)
        self.versions = versions
        self._locating: Callable[[], AbstractContextManager[Any]] = contextlib.nullcontext
        self._schemas: dict[Hashable, Schema] = {}
        self._transforms: dict[bool, tuple[bytes, Transform]] = {}
        # By mode, each `padded` that the encoded form was read with. An export gives its model the same.
        self._forms_read: dict[str, dict[str, padding.Padded]] = {}

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Pipeline:
        loaded = read_config(path, overrides)
        pipeline = cls(loaded.config)
        pipeline._locating = loaded.locating
        return pipeline

    def __getstate__(self) -> dict[str, Any]:
        """A data loader's worker builds its own schema, which may hold what cannot be pickled."""
        state: dict[str, Any] = self.__dict__ | {"_schemas": {}, "_transforms": {}}
        state.pop("with_cardinalities", None)
        return state

    @property
    def schema(self) -> Schema:
        """The config's fields, features and labels, checked and with their vocabularies read."""
        with self._locating():
            return self._input(TRAIN).checked_schema()

    @property
    def specs(self) -> dict[str, OutputSpec]:
        """What each key of the encoded features holds. In a channel, a key is `channel/name`."""
        with self._locating():
            specs = dict(self.with_cardinalities.schema.specs)
            for stage in serving_plan(self.schema, encoded=True).stages:
                specs = stage.specs(specs)
        return specs

    @property
    def label_specs(self) -> dict[str, OutputSpec]:
        return dict(self.schema.label_specs)

    def describe(self, mode: str = TRAIN) -> description.Description:
        """A table of each encoded output's key, type, shape and size."""
        with self._locating():
            return description.describe(self.with_cardinalities.schema, mode_named(mode))

    def reader(
        self,
        mode: str = TRAIN,
        shard: tuple[int, int] = (0, 1),
        *,
        plan: BatchPlan | Plan | None = None,
        path: str | Sequence[str] | None = None,
        files: InputFiles | None = None,
        segments: Sequence[Segment] | None = None,
        state: Any = None,
    ) -> Reader:
        """A reader of the mode's files, which are listed now.

        Args:
            shard: `(index, count)`.
            plan: what to make of the rows, by default the mode's encoded batches.
            path: files to read in place of the mode's.
            files: an earlier reader's listing of the same path, so that several processes see one input.
            segments: the parts of the files to read, in place of the shard's equal part.
            state: the state that it will resume from, so that Delta tables are listed as they were then.
        """
        mode = mode_named(mode)
        self._forget_changed_tables()
        with self._locating():
            source = self._input(mode, shard, path, state)
            plan = plan or batch_plan(source.checked_schema(), mode, encoded=True)
            return source.create_reader(plan, mode, segments, files)

    def own_dataset(
        self, mode: str = TRAIN, shard: tuple[int, int] = (0, 1), *, plan: BatchPlan | None = None
    ) -> OwnDataset | None:
        """If the config's `Input` implements `_build`, what stands in for a reader. Otherwise None."""
        mode = mode_named(mode)
        with self._locating():
            source = self._input(mode, shard)
            plan = plan or batch_plan(source.checked_schema(), mode, encoded=True)
            return source.create_own_dataset(plan, mode)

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
        from easyinput.adapters import tf_data

        mode = mode_named(mode)
        self._forget_changed_tables()
        with self._locating():
            source = self._input(mode, shard)
            schema = source.checked_schema()
            plan = batch_plan(schema, mode, encoded)
            arrange = self._arranging(schema, mode, encoded, padded)
            dataset = source.create_dataset(plan, mode)
        if not padding.pads(padded):
            return tf_data.arranged(dataset, arrange, mode) if schema.data.channels else dataset
        rows = None if source.create_own_dataset(plan, mode) else padding.fixed_rows(schema, mode)
        return tf_data.arranged(dataset, arrange, mode, rows)

    def batches(
        self,
        mode: str = TRAIN,
        state: Any = None,
        encoded: bool = True,
        shard: tuple[int, int] = (0, 1),
        padded: padding.Padded = False,
    ) -> Batches:
        """The same batches in NumPy. `state` is what an earlier iterator's `.state()` gave.

        With a list of all old shards' states, the number of shards may change.
        """
        mode = mode_named(mode)
        self._forget_changed_tables()
        with self._locating():
            source = self._input(mode, shard, state=state)
            schema = source.checked_schema()
            reader = source.create_reader(batch_plan(schema, mode, encoded), mode)
            return Batches(reader, self._arranging(schema, mode, encoded, padded), state)

    def transform(self, rows: Any, encoded: bool = True) -> dict[str, Any]:
        """Predict mode's features in NumPy, for a dict of lists or arrays, a pandas frame or an Arrow table.

        It reads no input file, and is safe to call from several threads.
        """
        # A program may change its config between two calls.
        config = self.config.SerializeToString()
        built_for, transform = self._transforms.get(encoded, (b"", None))
        if transform is None or built_for != config:
            # Imported here, so that text files are read without Arrow.
            from easyinput.adapters.transform import Transform

            with self._locating():
                transform = Transform(self.schema, encoded)
            self._transforms[encoded] = config, transform
        return transform(rows)

    def export(
        self, directory: str | os.PathLike[str], model: Any = None, padded: padding.Padded | None = None
    ) -> None:
        """Write a SavedModel from raw fields to `model(features)`, or to the encoded features alone.

        `padded` is as for `dataset`. Without it, a model gets the form that its inputs declare, or else the
        one that this pipeline was read in. A model's export is withheld unless it passes the parity check.
        """
        from easyinput.serving import models

        def scorer_for(features: Tensors) -> Scorer:
            return models.scorer_for(model, self.schema, features, padded, self._training_forms())

        self._export(directory, None if model is None else scorer_for, False if padded is None else padded)

    def export_flat(
        self,
        directory: str | os.PathLike[str],
        model: Any,
        towers: Mapping[str, SeparateTower],
        takes_rank_features: bool,
    ) -> None:
        """As `export`, for a model that takes ragged features under flat keys, as the reference models do."""
        from easyinput.serving import models

        self._export(
            directory, lambda features: models.Scorer(model, dict, features, towers, takes_rank_features)
        )

    def copy(self) -> Pipeline:
        """With a config of its own, which may be changed."""
        twin = Pipeline(self.config, self.versions)
        twin._locating = self._locating
        twin._schemas = dict(self._schemas)
        return twin

    def for_pass(self, number: int) -> Pipeline:
        """A copy whose seed is higher by `number`, so that each of a framework's epochs has a new order."""
        twin = self.copy()
        if number:
            twin.config.data_config.seed = (self.config.data_config.seed + number) % _SEEDS
        return twin

    def arranging(self, mode: str, encoded: bool = True, padded: padding.Padded = False) -> Arrange:
        """For an adapter: what gives a batch's flat features the shape that `batches` gives them."""
        with self._locating():
            return self._arranging(self.schema, mode_named(mode), encoded, padded)

    def check_hold_out(self) -> None:
        """Raises if eval files lie within the training path. Reading in train mode does so by itself."""
        with self._locating():
            self._input(TRAIN).check_hold_out()

    def line_separator(self) -> str:
        """Between the cells of a served line: the config's, or else the one that the files have."""
        with self._locating():
            return self._input(EVAL, path=next(iter(train_paths(self.config)), None)).line_separator()

    @functools.cached_property
    def with_cardinalities(self) -> Pipeline:
        """With each cardinality of 0 filled in: from a table, or both inputs, as eval may meet more ids."""
        schema = self.schema
        blocks = [schema.data, *(join.table for join in schema.data.joins)]
        if not any(map(uncounted_fields, blocks)):
            return self
        measured = self.copy()
        data = measured.config.data_config
        fill_cardinalities(data, schema.data, map(self.reader, input_paths(self.config)))
        for join, checked in zip(data.joins, schema.data.joins, strict=True):
            if uncounted_fields(checked.table):
                fill_cardinalities(
                    join.table, checked.table, [schema.tables.reader(join.path, checked.table)]
                )
        return measured

    def _export(
        self,
        directory: str | os.PathLike[str],
        scorer_for: Callable[[Tensors], Scorer] | None,
        padded: padding.Padded = False,
    ) -> None:
        from easyinput.drift.training_figures import take_training_figures
        from easyinput.serving import export, parity

        self._forget_changed_tables()
        with self._locating():
            schema = self.schema
            config = copy.deepcopy(self.config)
            if not config.export_config.multi_placeholder:
                config.data_config.separator = self.line_separator()
            verify = None
            if scorer_for:
                path = config.eval_input_path or next(iter(train_paths(config)), "")
                rows = functools.partial(self.reader, PREDICT, path=path) if path else None
                verify = functools.partial(parity.guard, schema, rows)
            pad = padding.Padding(schema, PREDICT, True, padded) if padding.pads(padded) else dict
            figures = take_training_figures(schema, self.reader) if train_paths(config) else None
            export.export(directory, config, schema, scorer_for, pad, verify, figures)

    def _forget_changed_tables(self) -> None:
        """New readers and exports get a table as it is now. Those that are under way keep theirs."""
        if any(join.is_outdated() for schema in list(self._schemas.values()) for join in schema.joins):
            self._schemas.clear()
            self._transforms.clear()

    def _training_forms(self) -> list[padding.Padded]:
        """The forms read in train mode, or failing that in the others."""
        read = self._forms_read
        return list((read.get(TRAIN) or read.get(EVAL, {}) | read.get(PREDICT, {})).values())

    def _arranging(self, schema: Schema, mode: str, encoded: bool, padded: padding.Padded) -> Arrange:
        nest = functools.partial(channels.nested, schema)
        pad = padding.Padding(schema, mode, encoded, padded) if padding.pads(padded) else None
        if encoded:
            # Keyed by the lengths, since True and a number may mean the same.
            self._forms_read.setdefault(mode, {})[repr(pad and pad.lengths)] = padded if pad else False
        return nest if pad is None else lambda features: pad(nest(features))

    def _input(
        self,
        mode: str,
        shard: tuple[int, int] = (0, 1),
        path: str | Sequence[str] | None = None,
        state: Any = None,
    ) -> Input:
        config = self.config
        sources = config.train_sources if path is None and mode == TRAIN else []
        if path is None:
            path = config.train_input_path if mode == TRAIN else config.eval_input_path
        kind = input_class(config.data_config)
        features = SharedFeatureConfigs(config, self._schemas)
        more: dict[str, Any] = {"pipeline_config": config} if _takes_pipeline_config(kind) else {}
        source = kind(config.data_config, features, path, task_index=shard[0], task_num=shard[1], **more)
        versions = self.versions or (TableVersions(state) if state else None)
        source.input_context = InputContext(list(sources), config.eval_input_path, versions)
        return source


def _takes_pipeline_config(kind: type[Input]) -> bool:
    """Subclasses that were written for older releases of EasyRec do not."""
    parameters = inspect.signature(kind.__init__).parameters
    return "pipeline_config" in parameters or any(
        each.kind == each.VAR_KEYWORD for each in parameters.values()
    )

"""`Input`: the registry of formats, and the Estimator interface over a `Reader`.

TensorFlow is imported by the methods that need it, so that files can be read without it.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import six

from easyinput.config import default_value, split_paths
from easyinput.config.join_checks import standing_alone
from easyinput.config.join_specs import JoinSpec
from easyinput.config.subsets import split_subset
from easyinput.decode.field_rules import DTYPES
from easyinput.decode.join_table import JoinTable
from easyinput.errors import ConfigError
from easyinput.features.base import Tensors
from easyinput.inputs.context import InputContext
from easyinput.layouts import channels
from easyinput.planning import batch_plan
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig, TrainSource
from easyinput.reading.batching import BatchPlan
from easyinput.reading.checking import require_readable
from easyinput.reading.files import DataFile, find_files
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.join_loading import load_table
from easyinput.reading.leaks import filters_part, reachable_files, refuse_eval_in_train
from easyinput.reading.mixed_reader import MixedReader
from easyinput.reading.plan import Plan
from easyinput.reading.pruning import pruned
from easyinput.reading.reader import Reader
from easyinput.reading.splits import Splitter
from easyinput.registry import RegistryMeta
from easyinput.schema import EVAL, TRAIN, Schema, Tables, mode_named, prepared_schema

if TYPE_CHECKING:
    import tensorflow as tf

    from easyinput.adapters.own_dataset import OwnDataset
    from easyinput.serving.placeholders import Served


class Input(six.with_metaclass(RegistryMeta, object)):
    """One shard of `input_path`, in the format of the subclass that the config names.

    A format implements `_splitter`. A source that is no file implements `_build`, which returns a dataset
    made with `_preprocess`, `_get_features` and `_get_labels`.

    To train on `train_sources`, give those as the `input_path`, or give no path and the `pipeline_config`.
    """

    _aliases: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        data_config: DatasetConfig,
        feature_configs: Iterable[FeatureConfig],
        input_path: str | Sequence[str] | Sequence[TrainSource] | None,
        task_index: int = 0,
        task_num: int = 1,
        check_mode: bool = False,
        pipeline_config: PipelineConfig | None = None,
    ) -> None:
        self._schema = prepared_schema(data_config, feature_configs, _Tables())
        if sources := _sources_in(input_path):
            input_path = None
        elif pipeline_config and not input_path:
            sources = list(pipeline_config.train_sources)
        self.input_context = InputContext(sources, pipeline_config.eval_input_path if pipeline_config else "")
        self._input_path, self._subset = split_subset(input_path)
        self._task_index = task_index
        self._task_num = task_num
        self._check_mode = check_mode
        if self._subset:
            self._require_files(str(self._subset))
        # The rest is what a subclass that was written for EasyRec expects to find.
        self._data_config = self._schema.data
        self._pipeline_config = pipeline_config
        self._feature_configs = [config for _, config in self._schema.feature_configs]
        fields = self._data_config.input_fields
        self._input_fields = [field.input_name for field in fields]
        self._input_field_types = [field.input_type for field in fields]
        self._input_field_defaults = [field.default_val for field in fields]
        self._label_fields = list(self._data_config.label_fields)
        self._batch_size = self._data_config.batch_size
        self._prefetch_size = self._data_config.prefetch_size

    def create_input(
        self, export_config: ExportConfig | None = None, encoded: bool = False
    ) -> Callable[..., Any]:
        """An Estimator's `input_fn`. Without a mode, it is the serving function.

        It gives the parsed form, or with `encoded` ids and buckets, which is several times faster.
        """
        from easyinput.adapters import estimator_columns, tf_data
        from easyinput.serving import placeholders

        if export_config and export_config.request_fields:
            raise ConfigError(
                'request_fields asks for the signature "rank", which an Estimator\'s own export cannot have.'
                " Remove it, or export with Pipeline.export or `easyinput export`.",
                ("export_config", "request_fields"),
            )

        def arrange(features: Any) -> Any:
            if not encoded:
                return features
            specs = [spec for each in channels.under_flat_keys(self._schema) for spec in each.specs()]
            return estimator_columns.for_columns(specs, features)

        def input_fn(mode: str | None = None, params: Any = None, config: Any = None) -> Any:
            if mode is not None:
                mode = mode_named(mode)
                dataset = self.create_dataset(batch_plan(self._schema, mode, encoded), mode, params)
                specs = self._schema.specs.values()
                is_ready = not encoded or estimator_columns.need_no_change(specs)
                return dataset if is_ready else tf_data.arranged(dataset, arrange, mode)
            options = export_config or ExportConfig()
            separator = self.line_separator()
            inputs, features = placeholders.default_placeholders(self._schema, options, encoded, separator)
            return placeholders.serving_input_receiver((inputs, arrange(features)))

        return input_fn

    def create_multi_placeholders(self, export_config: ExportConfig | None = None) -> Served:
        """A placeholder for each field in the current graph, and the parsed features."""
        from easyinput.serving import placeholders

        return placeholders.field_placeholders(self._schema, export_config or ExportConfig(), encoded=False)

    def create_placeholders(self, export_config: ExportConfig | None = None) -> Served:
        """One placeholder for lines of text in the current graph, and the parsed features."""
        from easyinput.serving import placeholders

        options = export_config or ExportConfig()
        return placeholders.line_placeholder(self._schema, options, False, self.line_separator())

    def feature_columns(self, encoded: bool = False) -> list[Any]:
        """Dense `tf.feature_column`s for what `create_input` gives with the same `encoded`."""
        from easyinput.adapters import estimator_columns

        return estimator_columns.feature_columns(channels.under_flat_keys(self._schema), encoded)

    def create_reader(
        self,
        plan: BatchPlan | Plan,
        mode: str,
        segments: Sequence[Segment] | None = None,
        files: InputFiles | None = None,
    ) -> Reader:
        """A reader of this shard's part of `files`. By default those are the input path's, listed now."""
        self._require_files("reading raw rows, or batches with a position,")
        return self._open_reader(plan, mode, segments, files)

    def create_own_dataset(self, plan: BatchPlan, mode: str, params: Any = None) -> OwnDataset | None:
        """The dataset of a subclass that implements `_build`. None for a format."""
        if not self._builds_itself:
            return None
        if self.input_context.sources and mode == TRAIN:
            self._require_files("train_sources")
        from easyinput.adapters.own_dataset import OwnDataset

        # Such a source's path may be no file's, and only its own code knows how to reach a URL.
        if mode == TRAIN and isinstance(self._input_path, str) and "://" not in self._input_path:
            self.check_hold_out()
        return OwnDataset(self, plan, mode, params)

    def create_dataset(self, plan: BatchPlan, mode: str, params: Any = None) -> tf.data.Dataset:
        """Batches under flat keys, from the files or from the subclass's own `_build`."""
        from easyinput.adapters import own_dataset

        if (own := self.create_own_dataset(plan, mode, params)) and self._check_mode:
            for _ in own.batch_sizes():
                pass
        return own_dataset.build(self, plan, mode, params)

    def narrow_to(self, source: TrainSource) -> None:
        """Makes this the input of one of its sources, whose reader will be mixed with the others'."""
        context = self.input_context
        self.input_context = replace(context, sources=(), is_mixed=len(context.sources) > 1)
        self._input_path, self._subset = split_subset(source.path)
        self._check_mode = False

    def keep_fractions(self, times: Sequence[str]) -> None:
        """Makes this the input of a table whose times a join compares to the nanosecond."""
        self._schema = replace(self._schema, rules=self._schema.rules.keeping_fractions(times))

    def check_hold_out(self) -> None:
        """Raises if this training input holds eval files. Files that cannot be listed are passed over."""
        for source in self._inputs_of_sources():
            source.check_hold_out()
        if not self._input_path or not self._may_hold_eval_files:
            return
        files = reachable_files(self._input_path, self._files_at, self.input_context.eval_path)
        self._refuse_eval_in(InputFiles(files, self._subset))

    def checked_schema(self) -> Schema:
        return self._schema

    def line_separator(self) -> str:
        """Between the cells of a served line."""
        return self._schema.data.separator

    @property
    def num_epochs(self) -> int | None:
        """As `Dataset.repeat` takes it: None is for ever."""
        return self._data_config.num_epochs or None

    @staticmethod
    def get_tf_type(field_type: DatasetConfig.FieldType) -> tf.DType:
        import tensorflow as tf

        return tf.as_dtype(DTYPES[field_type])

    @staticmethod
    def get_type_defaults(field_type: DatasetConfig.FieldType, default_val: str = "") -> Any:
        """A field's default, typed so that `tf.io.decode_csv` gives the field's type."""
        if field_type == DatasetConfig.STRING:
            return default_val
        value = default_value(DatasetConfig.Field(input_type=field_type, default_val=str(default_val)))
        return np.dtype(DTYPES[field_type]).type(value or 0)

    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter:
        """How to find the records in a range of a file. `predicting` says that labels may be absent."""
        raise ConfigError(f"{type(self).__name__} reads no format. Implement _build(mode, params) in it.")

    def _pre_build(self, mode: str, params: Any) -> None:
        """Called before each `_build`."""

    def _build(self, mode: str, params: Any) -> tf.data.Dataset:
        from easyinput.adapters import own_dataset, tf_data

        mode = mode_named(mode)
        return tf_data.dataset(self._open_reader(own_dataset.current_plan(self._schema, mode), mode))

    def _preprocess(self, field_dict: Mapping[str, Any]) -> Tensors:
        """Features and labels from a tensor for each field, shaped `[]`, `[B]` or `[B, 1]`."""
        from easyinput.adapters import own_dataset

        return own_dataset.preprocess(self._schema, field_dict)

    def _get_features(self, fields: Tensors) -> Tensors:
        return dict(fields["feature"])

    def _get_labels(self, fields: Tensors) -> Tensors:
        return dict(fields["label"])

    def _open_reader(
        self,
        plan: BatchPlan | Plan,
        mode: str,
        segments: Sequence[Segment] | None = None,
        files: InputFiles | None = None,
    ) -> Reader:
        sources = self.input_context.sources
        if sources and mode == TRAIN and files is None:
            self._require_files("train_sources")
            readers = [source.create_reader(plan, mode, segments) for source in self._inputs_of_sources()]
            return self._checked(MixedReader(readers, [source.weight for source in sources]))
        shard = (self._task_index, self._task_num)
        if mode == TRAIN and self._schema.data.chief_redundant and self._task_num > 1:
            shard = (max(self._task_index - 1, 0), self._task_num - 1)
        if files is None:
            files = InputFiles(self._find_files(mode), self._subset)
            if mode == TRAIN and self._may_hold_eval_files:
                self._refuse_eval_in(files)
            rows = plan.rows if isinstance(plan, BatchPlan) else plan
            filters = rows.filters or self._schema.filters(mode)
            files = pruned(files, filters, self._schema.rules, self._splitter)
        return self._checked(Reader(self._schema, files, self._splitter, plan, mode, shard, segments))

    def _checked(self, reader: Reader) -> Reader:
        if self._check_mode:
            require_readable(reader)
        return reader

    def _inputs_of_sources(self) -> Iterator[Input]:
        """A copy for each source, since a format may depend on its path."""
        for source in self.input_context.sources:
            twin = copy.copy(self)
            for name in vars(self):
                if isinstance(getattr(type(self), name, None), cached_property):
                    delattr(twin, name)
            twin.narrow_to(source)
            yield twin

    def _refuse_eval_in(self, files: InputFiles) -> None:
        are_parted = functools.partial(filters_part, self._schema, self._splitter)
        context = self.input_context
        refuse_eval_in_train(files, context.eval_path, self._files_at, are_parted, context.is_mixed)

    def _find_files(self, mode: str) -> list[DataFile]:
        if not (patterns := split_paths(self._input_path or [])):
            option = "train_input_path" if mode == TRAIN else "eval_input_path"
            raise ConfigError(f"there is no input path to {mode} on. Set {option}.")
        return self._listed(patterns)

    def _files_at(self, path: str) -> list[DataFile]:
        """The files of one path of another input."""
        return self._listed([path])

    def _listed(self, patterns: Sequence[str]) -> list[DataFile]:
        data = self._schema.data
        return find_files(
            patterns, data.plain_listing, self.input_context.versions, not data.ignore_partitions
        )

    @property
    def _may_hold_eval_files(self) -> bool:
        context = self.input_context
        is_same_path = split_subset(context.eval_path) == (self._input_path, self._subset)
        is_allowed = self._schema.data.allow_eval_in_train or (is_same_path and not context.is_mixed)
        return bool(context.eval_path) and not is_allowed

    @property
    def _builds_itself(self) -> bool:
        return type(self)._build is not Input._build

    def _require_files(self, what: str) -> None:
        if self._builds_itself:
            from easyinput.adapters import own_dataset

            raise own_dataset.refusal(self, what)


class _Tables(Tables):
    """Reads each table as the `Input` that its `table` block names."""

    def reader(
        self,
        path: str,
        table: DatasetConfig,
        features: Sequence[FeatureConfig] = (),
        times: Sequence[str] = (),
    ) -> Reader:
        source = input_class(table)(standing_alone(table), features, path)
        source.keep_fractions(times)
        return source.create_reader(Plan([], source.checked_schema().rules, encoded=False), EVAL)

    def load(self, spec: JoinSpec) -> JoinTable:
        return load_table(spec, self)


def input_class(data: DatasetConfig) -> type[Input]:
    try:
        return Input.create_class(data.input_class or DatasetConfig.InputType.Name(data.input_type))
    except ConfigError as error:
        option = "input_class" if data.input_class else "input_type"
        raise ConfigError(str(error), ("data_config", option)) from None


def _sources_in(input_path: Any) -> list[TrainSource]:
    """The input path's entries, if it is a config's `train_sources`."""
    entries = input_path if isinstance(input_path, Sequence) and not isinstance(input_path, str) else ()
    return [entry for entry in entries if isinstance(entry, TrainSource)]

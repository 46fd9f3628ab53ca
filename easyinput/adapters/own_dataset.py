"""The dataset that a user's own `Input._build` makes, as code written for EasyRec does."""

from __future__ import annotations

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import tensorflow as tf

from easyinput.adapters.bridge import assertion_message
from easyinput.columns import Column
from easyinput.config.row_checks import DOWNSAMPLE, UNNEST
from easyinput.decode.graph import forks
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.source import NamedSource, Raw, Source
from easyinput.decode.values import as_values
from easyinput.errors import ConfigError, DataError, suggestion
from easyinput.features.base import Tensors
from easyinput.planning import batch_plan
from easyinput.protos.dataset_pb2 import DatasetConfig, Join
from easyinput.reading.batching import BatchPlan
from easyinput.schema import EVAL, PREDICT, Schema, filter_options

_log = logging.getLogger("easyinput")

# `_preprocess` has no argument for the mode or the form, so it finds them here while `_build` runs.
_plan_being_built: contextvars.ContextVar[BatchPlan | None] = contextvars.ContextVar("plan", default=None)


class BuildHooks(Protocol):
    """The members of an `Input` that building a dataset uses."""

    _data_config: DatasetConfig

    def _pre_build(self, mode: str, params: Any) -> None: ...

    def _build(self, mode: str, params: Any) -> tf.data.Dataset: ...


def build(hooks: BuildHooks, plan: BatchPlan, mode: str, params: Any = None) -> tf.data.Dataset:
    forks.note_tensorflow_use(needs_pools=True)
    # Subclasses compare the mode with Estimator's names.
    estimator_mode = "infer" if mode == PREDICT else mode
    token = _plan_being_built.set(plan)
    try:
        hooks._pre_build(estimator_mode, params)
        return hooks._build(estimator_mode, params)
    finally:
        _plan_being_built.reset(token)


def current_plan(schema: Schema, mode: str = EVAL) -> BatchPlan:
    """That of the dataset which this schema's input is building. Otherwise the parsed form."""
    plan = _plan_being_built.get()
    return plan if plan and plan.rows.rules is schema.rules else batch_plan(schema, mode, encoded=False)


@tf.autograph.experimental.do_not_convert
def preprocess(schema: Schema, tensors: Mapping[str, Any]) -> Tensors:
    plan = current_plan(schema)
    features, labels = plan.apply(GraphBackend(), _source_of(tensors, plan.rows.fields))
    return {"feature": features, "label": labels}


def refusal(hooks: BuildHooks, what: str) -> ConfigError:
    """For all that takes files, raw rows or a position, none of which such a dataset shows."""
    return ConfigError(
        f"{what} needs a built-in format, but {type(hooks).__name__} builds its own dataset."
        " Use Pipeline.dataset(), or give the class a _splitter in place of _build."
    )


class OwnDataset:
    """A user's dataset in one mode and form. It knows no lines, and ends at its first error."""

    def __init__(self, hooks: BuildHooks, plan: BatchPlan, mode: str, params: Any = None) -> None:
        filters = [option for option in filter_options(mode) if getattr(hooks._data_config, option)]
        if mode != PREDICT and any(join.on_missing == Join.DROP for join in hooks._data_config.joins):
            raise refusal(hooks, "on_missing: DROP")
        if plan.downsampler:
            filters.append(DOWNSAMPLE)
        if mode != PREDICT and hooks._data_config.HasField("unnest"):
            filters.append(UNNEST)
        if options := [*plan.row_options, *filters]:
            error = refusal(hooks, options[0])
            error.at = ("data_config", options[0])
            raise error
        self.name = type(hooks).__name__
        self._hooks = hooks
        self._plan = plan
        self._mode = mode
        self._params = params

    def dataset(self) -> tf.data.Dataset:
        return build(self._hooks, self._plan, self._mode, self._params)

    def scan(self) -> Iterator[tuple[int, dict[str, Column], dict[str, Column]]]:
        """The number of rows, the features and the labels of each batch of one epoch, in NumPy."""
        with _as_data_errors():
            dataset = self._one_epoch()
            if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
                raise ConfigError(
                    f"{self.name} repeats for ever, so this cannot end. Use repeat(self.num_epochs)."
                )
            for batch in dataset:
                features, labels = batch if isinstance(batch, tuple) else (batch, {})
                yield int(_batch_size(features, labels)), _columns(features), _columns(labels)

    def batch_sizes(self) -> Iterator[int]:
        """Of one epoch. Unlike `scan`, this also runs while an Estimator builds its graph."""

        def sizes() -> tf.data.Dataset:
            return self._one_epoch().map(tf.autograph.experimental.do_not_convert(_batch_size))

        with _as_data_errors():
            yield from (
                _eagerly(sizes(), self.name) if tf.executing_eagerly() else _in_a_graph(sizes, self.name)
            )

    def _one_epoch(self) -> tf.data.Dataset:
        data = self._hooks._data_config
        epochs = data.num_epochs if data.HasField("num_epochs") else None
        data.num_epochs = 1
        try:
            return self.dataset()
        finally:
            data.ClearField("num_epochs")
            data.MergeFrom(DatasetConfig(num_epochs=epochs))


@contextlib.contextmanager
def _as_data_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise DataError(assertion_message(error) or " ".join(error.message.split())) from None


def _columns(tensors: Any) -> dict[str, Column]:
    """A dataset may give its one label as a bare tensor, which has no key to go by."""
    columns = {}
    for key, tensor in tensors.items() if isinstance(tensors, Mapping) else ():
        column = GraphBackend().to_column(tensor)
        columns[key] = Column(as_values(column.values.numpy()), tuple(each.numpy() for each in column.splits))
    return columns


def _batch_size(features: Any, labels: Any = None) -> tf.Tensor:
    tensors = [each for each in tf.nest.flatten((labels, features)) if each is not None]
    return tf.shape(tensors[0])[0]


def _eagerly(sizes: tf.data.Dataset, name: str) -> Iterator[int]:
    if _ends(sizes.cardinality(), name):
        yield from map(int, sizes)


def _in_a_graph(build: Callable[[], tf.data.Dataset], name: str) -> Iterator[int]:
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        sizes = build()
        iterator = v1.data.make_initializable_iterator(sizes)
        tables = v1.tables_initializer()
        length = sizes.cardinality()
        size = iterator.get_next()
    with (
        contextlib.closing(v1.Session(graph=graph)) as session,
        contextlib.suppress(tf.errors.OutOfRangeError),
    ):
        session.run(tables)
        if _ends(session.run(length), name):
            session.run(iterator.initializer)
            while True:
                yield int(session.run(size))


def _ends(cardinality: Any, name: str) -> bool:
    if is_endless := cardinality == tf.data.INFINITE_CARDINALITY:
        _log.warning("%s repeats for ever, so its rows are not checked. Use repeat(self.num_epochs).", name)
    return not is_endless


def _source_of(tensors: Mapping[str, Any], fields: Sequence[str]) -> Source:
    for name in fields:
        if name not in tensors:
            raise ConfigError(f'_preprocess was given no field "{name}". {suggestion(name, tensors)}')
    given = {name: _as_tensor(tensors[name]) for name in fields}
    batched = next((each for each in given.values() if isinstance(each, tf.Tensor) and each.shape.rank), None)
    for name, tensor in given.items():
        if batched is not None and tensor.shape.rank == 0:
            given[name] = tf.fill(tf.shape(batched)[:1], tensor)
    return NamedSource({name: _raw(tensor) for name, tensor in given.items()})


def _as_tensor(value: Any) -> Any:
    return value if isinstance(value, (tf.SparseTensor, tf.RaggedTensor)) else tf.convert_to_tensor(value)


def _raw(tensor: Any) -> Raw:
    if isinstance(tensor, tf.SparseTensor):
        if tensor.shape.rank == 1:
            tensor = tf.sparse.expand_dims(tensor, 0)
        tensor = tf.RaggedTensor.from_sparse(tensor)
    if not isinstance(tensor, tf.RaggedTensor):
        if (tensor.shape.rank or 0) < 2 or tensor.shape[1:] == [1]:
            return Raw(Column(_widened(tf.reshape(tensor, [-1]))))
        tensor = tf.RaggedTensor.from_tensor(tensor, ragged_rank=tensor.shape.rank - 1)
    splits = tuple(tf.cast(level, tf.int64) for level in tensor.nested_row_splits)
    return Raw(Column(_widened(tensor.flat_values), splits), joined=True)


def _widened(values: tf.Tensor) -> tf.Tensor:
    if values.dtype.is_integer:
        return tf.cast(values, tf.int64)
    return tf.cast(values, tf.float32) if values.dtype.is_floating and values.dtype.size < 4 else values

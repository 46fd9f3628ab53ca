"""What every feature does: read its fields, compute on numbers, and present tensors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import six

from easyinput.columns import Array, Column
from easyinput.decode.backend import Backend
from easyinput.decode.dispatch import backend_of, is_plugin
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.vocabulary import Vocabulary
from easyinput.errors import ConfigError
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.registry import RegistryMeta
from easyinput.spec import OutputSpec

Key = str | tuple[str, ...]
"""An output's key, or the keys of a matrix's columns."""
Columns = dict[Key, Column]
Tensors = dict[str, Any]


class FeatureError(ConfigError):
    """What `Feature.prepare` found wrong with one of several fused features."""

    def __init__(self, key: str, cause: ConfigError) -> None:
        super().__init__(str(cause), cause.at)
        self.key = key


@dataclass(frozen=True)
class ListInput:
    """How a feature takes a field that holds a list, for clients that send the list already split."""

    dtype: str
    separators: tuple[str, ...]
    """What joins the list in one text, the outermost first."""
    read: Callable[[FieldReader], Column]
    """The field as one flat list of `dtype` for each row."""
    is_automatic: bool = True
    """Whether `auto_multi_value` covers the field."""
    vector_width: int = 0
    """Where the list is one of vectors, how many numbers of a flat list make one."""


class Step(ABC):
    """Turns fields into outputs: a feature, a label or the sample weight."""

    inputs: tuple[str, ...]
    computes: bool = False
    """Whether `compute` must run."""

    @abstractmethod
    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        """The work on text, in the operations of either decoder."""

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        """The work on numbers. A plugin's is given tensors, and may use any TensorFlow op."""
        return columns

    @property
    def computes_in_tensorflow(self) -> bool:
        """Whether `compute` holds a user's TensorFlow ops, and so needs a graph under either decoder."""
        return self.computes and is_plugin(self.compute)

    def present(self, columns: Columns, encoded: bool) -> Tensors:
        """The tensors of a finished batch. A matrix may come taken apart, as a list of its columns."""
        tensors: Tensors = {}
        for key, column in columns.items():
            values = column.values
            if isinstance(key, tuple):
                parts = values if isinstance(values, list) else backend_of(values).unstack(values, len(key))
                tensors.update(zip(key, parts, strict=True))
            else:
                tensors[key] = backend_of(values).to_tensor(column, sparse=not encoded)
        return tensors

    def specs(self) -> list[OutputSpec]:
        """What each key of the encoded form holds."""
        return []

    def list_inputs(self) -> dict[str, ListInput]:
        """By field, how a client sends the lists that this step reads."""
        return {}

    def growth(self, reader: FieldReader) -> Array | int:
        """For each row, the bytes of a cross or of padded steps, which its text gives no idea of.

        It runs under the compiled backend alone, and should cost little beside `read`.
        """
        return 0

    def gap_inputs(self) -> tuple[str, ...]:
        """The fields that it gives to `is_missing`."""
        return ()

    def own_ids(self) -> dict[str, int]:
        """The fields in which this step tells a missing id from 0, each with an id that does as well."""
        return {}


class Feature(six.with_metaclass(RegistryMeta, Step)):
    """The step that one or more of a config's `feature_configs` describe.

    A built-in subclass is named after its `feature_type`; a config names any other in `feature_class`.
    Features with an equal `fusion` share one instance and travel as one matrix, so that a thousand columns
    cost a few kernel calls and a few ops.
    """

    _aliases: ClassVar[tuple[str, ...]] = ()

    def __init__(self, configs: Sequence[FeatureConfig], rules: FieldRules) -> None:
        self.configs = configs
        self.config = configs[0]
        self.rules = rules
        self.keys = tuple(config.feature_name for config in configs)
        self.key = self.keys[0]
        self.inputs = tuple(name for config in configs for name in config.input_names)

    @classmethod
    def fusion(cls, config: FeatureConfig, rules: FieldRules) -> Hashable | None:
        """A key that is equal for the features that one instance can read together. None fuses nothing."""
        return None

    def subset(self, keys: Collection[str]) -> Feature:
        """Those of the fused features that have one of these keys."""
        configs = [config for config in self.configs if config.feature_name in keys]
        return self if len(configs) == len(self.configs) else type(self)(configs, self.rules)

    def prepare(self) -> None:
        """Find what the config only names, such as a vocabulary file or a function."""

    def checksums(self) -> dict[str, int]:
        """By key, a checksum of what `prepare` read, so that a resumed run notices a change."""
        return {}

    def vocabularies(self) -> dict[str, Vocabulary]:
        """By key, the vocabularies that some training row must match."""
        return {}

    def feature_columns(self) -> list[Any]:
        """For each key a `tf.feature_column` over the parsed form, or None where none can take it."""
        return [None] * len(self.keys)


def tf_feature_column() -> Any:
    """The module `tf.feature_column`, imported only when an Estimator's columns are asked for."""
    import tensorflow as tf

    return tf.feature_column


def output_spec(
    config: FeatureConfig, dtype: str, shape: tuple[int | None, ...] = (), **more: Any
) -> OutputSpec:
    """A spec with the feature's name and embedding options. `shape` leaves out the batch dimension."""
    embedding = {name: getattr(config, name) for name in ("embedding_dim", "embedding_name", "combiner")}
    return OutputSpec(config.feature_name, dtype, shape, **embedding, **more)


def widely_known(dtype: str) -> str:
    """The nearest of the three types that every client, and a `tf.train.Example`, can hold."""
    return {"string": "string", "float32": "float32", "float64": "float32"}.get(dtype, "int64")

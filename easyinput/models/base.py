"""The base class of all models."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import six
import tensorflow as tf

from easyinput.config import checked
from easyinput.config.feature_groups import group_specs, spec_named
from easyinput.config.sampler_checks import POINTWISE, SINGLE_IDS, DrawnFields
from easyinput.errors import ConfigError, ConfigPath
from easyinput.layouts.history_split import mask_of
from easyinput.models.embeddings import Embeddings, Features, UnusableFeatureError
from easyinput.models.group_embeddings import Attended, GroupEmbeddings, GroupInput
from easyinput.models.heads import Head, create_heads
from easyinput.models.label_units import InLabelUnits, find_inverses
from easyinput.models.layers import Regularised
from easyinput.models.sampled_softmax import SampledSoftmax
from easyinput.models.seeds import Seeds
from easyinput.protos.feature_pb2 import SequenceCombiner
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.registry import RegistryMeta
from easyinput.serving.rank_features import RankFeatures
from easyinput.serving.towers import SeparateTower
from easyinput.spec import SAMPLE_WEIGHT, OutputSpec


class Model(six.with_metaclass(RegistryMeta, tf.Module)):  # type: ignore[misc]
    """Maps encoded features to named outputs. `model_config.model_class` names a subclass.

    A subclass creates all its variables in `build` and implements `logits`. One that is not a set of heads
    over logits also overrides `__call__` and `row_losses`.
    In training and in its export, a feature in a channel comes under the flat key `channel/name`.
    """

    compares_items = False
    """Whether the model takes a shared sampler's longer item features, and a softmax loss."""
    item_keys: tuple[str, ...] = ()
    """The features by which `sampled_softmax` tells items apart."""

    def __init__(
        self, config: PipelineConfig, specs: Mapping[str, OutputSpec], label_specs: Mapping[str, OutputSpec]
    ) -> None:
        super().__init__()
        self.config = config.model_config
        self.data_config = config.data_config
        self.specs = dict(specs)
        self.read_groups: tuple[str, ...] = ()
        """The names that `group` has been asked for."""
        self.seeds = Seeds(config.data_config.seed)
        self.heads = self.create_heads(label_specs)
        self.inverse_label_functions = find_inverses(config, self.heads)
        self._sequence_combiners = _sequence_combiners(config, self.specs)
        self.num_logits = sum(head.width for head in self.heads)
        self.has_softmax = self.config.loss_type == self.config.SOFTMAX_CROSS_ENTROPY
        self.sampled_keys, self.item_id_keys = _sampled_keys(config)
        if (self.has_softmax or self.sampled_keys) and not self.compares_items:
            raise ConfigError(
                f"{type(self).__name__} scores each row alone, so it takes neither shared negatives nor"
                " SOFTMAX_CROSS_ENTROPY. Use DSSM, or pointwise_sampler with the default loss.",
                ("model_config", "model_class"),
            )
        try:
            self.build()
        except UnusableFeatureError as error:
            raise ConfigError(str(error), _feature_place(config, error.key)) from None

    def create_heads(self, label_specs: Mapping[str, OutputSpec]) -> list[Head]:
        return create_heads(self.config, label_specs)

    @abstractmethod
    def build(self) -> None:
        """Creates the layers."""

    @abstractmethod
    def logits(self, features: Features, training: bool) -> tf.Tensor:
        """`[B, num_logits]`: the logits of all heads, side by side."""

    def __call__(self, features: Features, training: bool = False) -> dict[str, tf.Tensor]:
        logits = tf.split(
            self.logits(flattened(features), training), [head.width for head in self.heads], axis=1
        )
        outputs = {}
        for head, head_logits in zip(self.heads, logits, strict=True):
            outputs.update(head.outputs(head_logits))
        return outputs

    def for_export(self) -> tf.Module:
        """The module that an export calls: this model, with a regression's `y` in its label's unit."""
        inverses = self.inverse_label_functions
        return InLabelUnits(self, self.heads, inverses) if inverses else self

    def separate_towers(self) -> dict[str, SeparateTower]:
        """By the name of its signature in an export, each part that embeds one side of a row alone."""
        return {}

    def row_losses(self, outputs: Mapping[str, tf.Tensor], features: Features, labels: Features) -> tf.Tensor:
        """Each row's loss, summed over the heads and times its sample weight."""
        losses = tf.add_n([head.row_losses(outputs, labels[head.label]) for head in self.heads])
        return self.weighted(losses, features)

    @staticmethod
    def weighted(losses: tf.Tensor, features: Features) -> tf.Tensor:
        if SAMPLE_WEIGHT in features:
            losses *= tf.reshape(tf.cast(features[SAMPLE_WEIGHT], tf.float32), [-1])
        return losses

    def sampled_softmax(self, outputs: Mapping[str, tf.Tensor], features: Features) -> SampledSoftmax:
        """Under a softmax loss: each row's item against the others. Ranking metrics then need no lists."""
        raise NotImplementedError

    def spec_of(self, name: str, at: ConfigPath = ()) -> OutputSpec:
        """The spec of a feature, which in a channel also goes by its bare name. `at` is for the error."""
        return spec_named(self.specs, name, at)

    def group(self, name: str) -> list[OutputSpec]:
        """The specs of the features in one of `feature_groups`."""
        names = [group.group_name for group in self.config.feature_groups]
        if names.count(name) != 1:
            raise ConfigError(
                f'{type(self).__name__} needs one feature group with group_name: "{name}",'
                f" but the groups are {names}. Add or rename one.",
                ("model_config", "feature_groups"),
            )
        self.read_groups = tuple(sorted({*self.read_groups, name}))
        return group_specs(self.specs, self.config, names.index(name))

    def embed(self, specs: Iterable[OutputSpec], dim: int = 0) -> Embeddings:
        """New embedding tables for these features, under `embedding_regularization`."""
        return Embeddings(specs, self.seeds, self.config.embedding_regularization, dim)

    def group_inputs(self, name: str) -> list[GroupInput]:
        """A group's features, and then its `sequence_features`, for `embed_groups`."""
        specs = self.group(name)
        index = [group.group_name for group in self.config.feature_groups].index(name)
        at = ("model_config", "feature_groups", index, "sequence_features")
        attended = [
            Attended.of(f"{name}.sequence_features[{place}]", options, self.specs, (*at, place))
            for place, options in enumerate(self.config.feature_groups[index].sequence_features)
        ]
        return [*specs, *attended]

    def embed_groups(
        self, inputs: Sequence[GroupInput], l2: float, histories: Sequence[OutputSpec] = ()
    ) -> GroupEmbeddings:
        """As `embed`, with the layers that sequences ask for. `l2` is the penalty on those."""
        masks = {key: mask_of(key) for key in self.specs if mask_of(key) in self.specs}
        if self.data_config.history_split.mask_zero:
            masks = {}
        embedding_l2 = self.config.embedding_regularization
        return GroupEmbeddings(
            inputs, histories, self._sequence_combiners, masks, self.seeds, embedding_l2, l2
        )

    def tables_by_optimizer(self, count: int) -> list[list[tf.Variable]]:
        """Under `count` optimizers, the variables that each but the last trains."""
        embeddings = [module for module in self.submodules if isinstance(module, Embeddings)]
        return [[table for module in embeddings for table in module.tables.values()]]

    def l2_penalties(self) -> list[tuple[tf.Variable, float]]:
        layers = [module for module in self.submodules if isinstance(module, Regularised)]
        return [penalty for layer in layers for penalty in layer.l2_penalties()]

    def named_variables(self) -> dict[str, tf.Variable]:
        """Variables by attribute path, which unlike their own names is the same in graphs and eagerly."""
        found: dict[object, tuple[str, tf.Variable]] = {}
        for path, variable in self._flatten(predicate=lambda v: isinstance(v, tf.Variable), with_path=True):
            found.setdefault(variable.ref(), ("/".join(map(str, path)), variable))
        return dict(found.values())


def flattened(features: Features) -> Features:
    """Nested channels as `channel/name` keys."""
    if isinstance(features, RankFeatures):
        return features
    flat: dict[str, object] = {}
    for key, value in features.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}/{name}": part for name, part in value.items()}
        else:
            flat[key] = value
    return flat


def _sequence_combiners(config: PipelineConfig, keys: Iterable[str]) -> dict[str, SequenceCombiner]:
    if not any(feature.HasField("sequence_combiner") for feature in config.feature_configs):
        return {}
    by_name = {
        feature.feature_name: feature.sequence_combiner
        for _, feature in checked(config.data_config, config.feature_configs)[1]
        if feature.sequence_combiner.WhichOneof("combiner")
    }
    names = {key: key if key in by_name else key.partition("/")[2] for key in keys}
    return {key: by_name[name] for key, name in names.items() if name in by_name}


def _sampled_keys(config: PipelineConfig) -> tuple[list[str], list[str]]:
    """The keys that a shared sampler lengthens, and those among them that hold the item's id."""
    data = config.data_config
    if data.WhichOneof("sampler") in (None, POINTWISE):
        return [], []
    data, features = checked(data, config.feature_configs)
    drawn = DrawnFields(data)
    keys = []
    id_keys = []
    for _, feature in features:
        name = feature.feature_name
        in_channels = [f"{channel.name}/{name}" for channel in data.channels if name in channel.feature_names]
        own_keys = in_channels or [name]
        if drawn.are_the_items(feature.input_names):
            keys += own_keys
        if feature.input_names[0] == drawn.sampled[0] and feature.feature_type in SINGLE_IDS:
            id_keys += own_keys
    return keys, id_keys


def find_model_class(config: PipelineConfig) -> type[Model]:
    at = ("model_config", "model_class")
    if not config.model_config.model_class:
        raise ConfigError('the config names no model. Set model_config.model_class, as in "DeepFM".', at)
    try:
        return Model.create_class(config.model_config.model_class)
    except ConfigError as error:
        raise ConfigError(str(error), at) from None


def _feature_place(config: PipelineConfig, key: str) -> ConfigPath:
    for index, feature in enumerate(config.feature_configs):
        names = [feature.feature_name] if feature.feature_name else feature.input_names[:1]
        if key in names:
            return ("feature_configs", index)
    return ("model_config",)

"""Embeddings for the reference models' feature groups, in which sequences may have layers of their own."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import tensorflow as tf

from easyinput.config.feature_groups import spec_named
from easyinput.errors import ConfigError, ConfigPath
from easyinput.models.embeddings import Embeddings, Features, UnusableFeatureError
from easyinput.models.parts import Part, total_width
from easyinput.models.seeds import Seeds
from easyinput.models.sequence_layers import Attention, AttentionPooling, TextCNN
from easyinput.protos import model_pb2
from easyinput.protos.feature_pb2 import SequenceCombiner
from easyinput.serving.rank_features import RankFeatures
from easyinput.spec import OutputSpec

_DEFAULT_SEQ_DNN = model_pb2.DNN(hidden_units=[128, 64, 32, 1])


@dataclass(frozen=True)
class Attended:
    """Features that attend, and the histories that they attend over. The result goes by `key`."""

    key: str
    keys: Sequence[OutputSpec]
    histories: Sequence[OutputSpec]
    options: model_pb2.SeqAttGroupConfig

    @classmethod
    def of(
        cls, key: str, options: model_pb2.SeqAttGroupConfig, specs: Mapping[str, OutputSpec], at: ConfigPath
    ) -> Attended:
        keys = [spec_named(specs, name, at) for pair in options.seq_att_map for name in pair.key]
        histories = [_history(specs, name, at) for pair in options.seq_att_map for name in pair.hist_seq]
        if not keys or not histories:
            raise ConfigError(
                f'"{key}" needs seq_att_map {{ key: "ITEM" hist_seq: "HISTORY" }}. Add one.', at
            )
        return cls(key, keys, histories, options)


GroupInput = OutputSpec | Attended


class GroupEmbeddings(Embeddings):
    """Embeddings, with a layer for each `sequence_combiner` and for each of a group's `sequence_features`."""

    def __init__(
        self,
        inputs: Sequence[GroupInput],
        histories: Sequence[OutputSpec],
        combiners: Mapping[str, SequenceCombiner],
        masks: Mapping[str, str],
        seeds: Seeds,
        embedding_l2: float,
        dense_l2: float,
    ) -> None:
        """`histories` are further features for `attend`. `masks` has the key of a padded history's mask."""
        attended = [each for each in inputs if isinstance(each, Attended)]
        plain = [each for each in inputs if isinstance(each, OutputSpec)]
        plain += [spec for each in attended for spec in each.keys]
        combined = {spec.key: spec for spec in plain if spec.key in combiners}
        stepped = [*histories, *(spec for each in attended for spec in each.histories), *combined.values()]
        super().__init__([*plain, *map(_ragged, stepped)], seeds, embedding_l2)
        self._keys = list(dict.fromkeys(each.key for each in inputs))
        self._is_padded = {spec.key: spec.shape[0] is not None for spec in stepped}
        self._masks = dict(masks)
        self._attended = {each.key: each for each in attended}
        self.combiners = {key: self._combiner(key, combiners[key], seeds, dense_l2) for key in combined}
        widths = self.widths | {key: layer.width for key, layer in self.combiners.items()}
        self._parts = {key: [Part((key,), width)] for key, width in widths.items()}
        self.attentions = {}
        for key, each in self._attended.items():
            layers = each.options.seq_dnn if each.options.HasField("seq_dnn") else _DEFAULT_SEQ_DNN
            layer = self.attentions[key] = self.attention(each, layers, seeds, dense_l2)
            kept = layer.outputs if each.options.need_key_feature else layer.outputs[: len(each.histories)]
            self._parts[key] = [replace(part, role=f"{key}/{part.role}") for part in kept]
        self.width = self.width_of(self._keys)

    def __call__(
        self, features: Features, keys: Sequence[str] = (), training: bool = False
    ) -> dict[str, tf.Tensor]:
        """A `[B, width_of([key])]` tensor for each of `keys`: by default all the inputs, in their order."""
        keys = keys or self._keys
        if vectors := self._by_side(self.__call__, features, keys):
            return vectors
        lists = self._as_lists(features)
        attended = [self._attended[key] for key in keys if key in self._attended]
        # A key that is also an input is looked up once, since embedding_regularization counts each lookup.
        plain = [key for key in keys if key not in self._attended]
        pooled = [key for key in plain if key not in self.combiners]
        vectors = super().__call__(lists, pooled) if pooled else {}
        for key in (spec.key for group in attended for spec in group.keys):
            if key in self.combiners:
                plain.append(key)
            elif key not in vectors:
                # On its own, since a shared sampler makes an item's features longer than the others.
                vectors |= super().__call__(lists, [key])
        for key in filter(self.combiners.__contains__, dict.fromkeys(plain)):
            layer = self.combiners[key]
            # A convolution needs each step in its place, zeros included.
            steps = self._steps(lists, [key], with_padding=isinstance(layer, TextCNN))
            vectors[key] = layer(*steps, lists[key].nrows())
        for group in attended:
            vector = self.attend(self.attentions[group.key], group, vectors, features, training)
            vectors[group.key] = vector[:, : self.width_of([group.key])]
        return {key: vectors[key] for key in keys}

    def joined(self, features: Features, keys: Sequence[str] = (), training: bool = False) -> tf.Tensor:
        return tf.concat(list(self(features, keys, training).values()), axis=1)

    def width_of(self, keys: Sequence[str]) -> int:
        return total_width(self.parts(keys))

    def parts(self, keys: Sequence[str] = ()) -> list[Part]:
        return [part for key in keys or self._keys for part in self._parts[key]]

    def features_behind(self, keys: Sequence[str]) -> list[str]:
        groups = [self._attended[key] for key in keys if key in self._attended]
        attended = [spec.key for group in groups for spec in (*group.keys, *group.histories)]
        return [*(key for key in keys if key not in self._attended), *attended]

    def keys_from_zero(self) -> set[str]:
        # Behind a table of zeros, a ReLU would pass no gradient back.
        return {key for key in super().keys_from_zero() if not isinstance(self.combiners.get(key), TextCNN)}

    def own_layers(self) -> dict[str, tuple[tf.Module, list[str]]]:
        layers = {key: (layer, [key]) for key, layer in self.combiners.items()}
        for key, group in self._attended.items():
            layers[key] = self.attentions[key], [spec.key for spec in group.histories]
        return layers

    def attention(self, group: Attended, layers: model_pb2.DNN, seeds: Seeds, l2: float) -> Attention:
        steps = super().parts([spec.key for spec in group.histories])
        return Attention(layers, self.parts([spec.key for spec in group.keys]), steps, seeds, l2)

    def attend(
        self, layer: Attention, group: Attended, vectors: Features, features: Features, training: bool
    ) -> tf.Tensor:
        """`vectors` has those of the group's keys."""
        histories = [spec.key for spec in group.histories]
        keys = [vectors[spec.key] for spec in group.keys]
        if isinstance(features, RankFeatures) and features.shares(histories):
            steps, _ = self._steps(self._as_lists(features.shared), histories)
            return layer.over_one_history(tf.concat(keys, axis=1), steps)
        lists = self._as_lists(features)
        # Under a shared sampler, the drawn items follow the rows' own.
        num_rows = lists[histories[0]].nrows()
        own_keys = tf.concat([key[:num_rows] for key in keys], axis=1)
        return layer(own_keys, *self._steps(lists, histories), training)

    def _steps(
        self, lists: Features, keys: Sequence[str], with_padding: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The vector and the row of every step that any history has. One that lacks it gives zeros."""
        longest = tf.reduce_max([tf.reduce_max(tf.pad(lists[key].row_lengths(), [[0, 1]])) for key in keys])
        shape = tf.stack([lists[keys[0]].nrows(), longest])
        masks = [self._is_step(key, lists, with_padding).to_tensor(False, shape=shape) for key in keys]
        rows, positions = tf.unstack(tf.where(functools.reduce(tf.logical_or, masks)), 2, axis=1)
        parts = []
        for key in keys:
            history = lists[key]
            # As a row of its own, a step is embedded like any list, whatever it holds.
            count = history.row_splits[-1]
            alone = tf.RaggedTensor.from_row_splits(history.values, tf.range(count + 1), validate=False)
            vectors = tf.pad(super().__call__({key: alone}, [key])[key], [[0, 1], [0, 0]])
            index = tf.gather(history.row_splits, rows) + positions
            has_step = index < tf.gather(history.row_splits, rows + 1)
            parts.append(tf.gather(vectors, tf.where(has_step, index, count)))
        return tf.concat(parts, axis=1), rows

    def _as_lists(self, features: Features) -> Features:
        dense = [key for key in self._is_padded if isinstance(features.get(key), tf.Tensor)]
        return {**features, **{key: tf.RaggedTensor.from_tensor(features[key]) for key in dense}}

    def _is_step(self, key: str, lists: Features, with_padding: bool) -> tf.RaggedTensor:
        """A history of fixed length is padded with zeros. Only a mask tells a step of 0 from those."""
        history = lists[key]
        if with_padding or not self._is_padded[key]:
            return history.with_values(tf.ones(history.row_splits[-1:], tf.bool))
        filled = tf.not_equal(history.values, 0)
        is_step = tf.reduce_any(filled, axis=list(range(1, filled.shape.rank)))
        if key in self._masks:
            is_step |= tf.reshape(lists[self._masks[key]], [-1]) > 0
        return history.with_values(is_step)

    def _combiner(
        self, key: str, options: SequenceCombiner, seeds: Seeds, l2: float
    ) -> AttentionPooling | TextCNN:
        if options.HasField("attention"):
            return AttentionPooling(self.widths[key], seeds, l2)
        try:
            return TextCNN(options.text_cnn, self.widths[key], seeds)
        except ConfigError as error:
            raise UnusableFeatureError(key, f"cannot use its text_cnn: {error}") from None


def _history(specs: Mapping[str, OutputSpec], name: str, at: ConfigPath) -> OutputSpec:
    spec = spec_named(specs, name, at)
    if not spec.shape or spec.weight_key:
        raise ConfigError(f'hist_seq "{name}" is not a series of steps. Make it a SequenceFeature.', at)
    if spec.key != name and spec.key.startswith("long_sequence_features/"):
        raise ConfigError(
            f'history_split cuts "{name}" in two. Name "{spec.key}" or "short_sequence_features/{name}".', at
        )
    return spec


def _ragged(spec: OutputSpec) -> OutputSpec:
    """All steps share one table, and so do the long and the short part of a history."""
    table = spec.embedding_name or f"steps of {spec.key.rpartition('_sequence_features/')[2]}"
    return replace(spec, shape=(None, *spec.shape[1:]), embedding_name=table)

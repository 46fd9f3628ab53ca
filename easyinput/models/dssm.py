"""DSSM (Huang et al., 2013): a tower for users and one for items, whose embeddings are compared."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import tensorflow as tf

from easyinput.decode.dispatch import is_plugin
from easyinput.errors import ConfigError
from easyinput.models.base import Model, flattened
from easyinput.models.embeddings import Features
from easyinput.models.fingerprints import fingerprint_features
from easyinput.models.layers import DNN, Dense
from easyinput.models.parts import Inputs
from easyinput.models.sampled_softmax import SampledSoftmax
from easyinput.models.seeds import Seeds
from easyinput.protos import model_pb2
from easyinput.serving.rank_features import RankFeatures
from easyinput.serving.towers import SeparateTower

_AT = ("model_config", "dssm")
_USER = "user_emb"
_ITEM = "item_emb"
_OUTPUTS = (_USER, _ITEM)


class Tower(tf.Module):
    """A DNN whose last layer is linear, and gives the embedding."""

    def __init__(self, options: model_pb2.DNN, inputs: Inputs, seeds: Seeds, l2: float) -> None:
        super().__init__()
        hidden = model_pb2.DNN()
        hidden.CopyFrom(options)
        del hidden.hidden_units[-1]
        if len(options.dropout_ratio) == len(options.hidden_units):
            del hidden.dropout_ratio[-1]
        self.dnn = DNN(hidden, inputs, seeds, l2)
        self.last = Dense(self.dnn.outputs, options.hidden_units[-1], seeds, l2)

    def __call__(self, inputs: tf.Tensor, training: bool) -> tf.Tensor:
        return self.last(self.dnn(inputs, training))


class DSSM(Model):
    """The two-tower model. It gives `user_emb` and `item_emb`, each from its own group, and the score."""

    compares_items = True

    def build(self) -> None:
        options = self.config.dssm
        self._check(options)
        groups = [self.group_inputs("user"), self.group_inputs("item")]
        self.embeddings = self.embed_groups([*groups[0], *groups[1]], options.l2_regularization)
        self._keys = [[spec.key for spec in group] for group in groups]
        self._check_sides(*self._keys)
        self.towers = [
            Tower(tower.dnn, self.embeddings.parts(keys), self.seeds, options.l2_regularization)
            for tower, keys in zip((options.user_tower, options.item_tower), self._keys, strict=True)
        ]
        self.scale = 1.0
        self.offset = 0.0
        if options.scale_simi:
            self.scale = tf.Variable(1.0, name="scale")
            self.offset = tf.Variable(0.0, name="offset")
        if self.has_softmax:
            id_key = self._item_id_key(options.item_tower.id)
            self.item_keys = (id_key,) if id_key else tuple(key for key in self._keys[1] if key in self.specs)
            self._user_id_key = self._find_user_id(options.user_tower.id) if options.exclude_positives else ""

    def __call__(self, features: Features, training: bool = False) -> dict[str, tf.Tensor]:
        users, items = self._embed(flattened(features), training)
        return {**self.heads[0].outputs(self._pair_logits(users, items)), _USER: users, _ITEM: items}

    def logits(self, features: Features, training: bool) -> tf.Tensor:
        return self._pair_logits(*self._embed(features, training))

    def separate_towers(self) -> dict[str, SeparateTower]:
        if is_plugin(self.__call__):
            # A subclass may make its embeddings in another way.
            return {}
        return {
            name: SeparateTower(
                self.embeddings.features_behind(self._keys[side]), functools.partial(self._tower, side)
            )
            for side, name in enumerate(("user_tower", "item_tower"))
        }

    def row_losses(self, outputs: Mapping[str, tf.Tensor], features: Features, labels: Features) -> tf.Tensor:
        if not self.has_softmax:
            return super().row_losses(outputs, features, labels)
        is_positive = tf.cast(tf.reshape(labels[self.heads[0].label], [-1]), tf.float32) > 0
        softmax = self.sampled_softmax(outputs, features)
        excluded = None
        if self._user_id_key:
            user_ids = fingerprint_features(flattened(features), [self.specs[self._user_id_key]])
            excluded = softmax.items_of_users(user_ids, is_positive)
        return self.weighted(tf.where(is_positive, softmax.losses(excluded), 0.0), features)

    def sampled_softmax(self, outputs: Mapping[str, tf.Tensor], features: Features) -> SampledSoftmax:
        features = flattened(features)
        ids = fingerprint_features(features, [self.specs[key] for key in self.item_keys])
        return SampledSoftmax(self._scaled(outputs[_USER]), outputs[_ITEM], ids, features)

    def _embed(self, features: Features, training: bool) -> list[tf.Tensor]:
        return [self._tower(side, features, training)[key] for side, key in enumerate(_OUTPUTS)]

    def _tower(self, side: int, features: Features, training: bool = False) -> dict[str, tf.Tensor]:
        keys = self._keys[side]
        if isinstance(features, RankFeatures) and features.shares(self.embeddings.features_behind(keys)):
            return features.repeated(self._tower(side, features.shared))
        top = self.towers[side](self.embeddings.joined(features, keys, training), training)
        is_cosine = self.config.dssm.simi_func == model_pb2.DSSM.COSINE
        return {_OUTPUTS[side]: tf.math.l2_normalize(top, axis=1) if is_cosine else top}

    def _scaled(self, users: tf.Tensor) -> tf.Tensor:
        return users * (tf.abs(self.scale) / self.config.dssm.temperature)

    def _pair_logits(self, users: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        return (
            tf.reduce_sum(self._scaled(users) * items[: tf.shape(users)[0]], 1, keepdims=True) + self.offset
        )

    def _item_id_key(self, name: str) -> str:
        """By default the feature on the sampler's item_id_field. With none, all features tell items apart."""
        if not name:
            return next((key for key in self._keys[1] if key in self.item_id_keys), "")
        spec = self.spec_of(name, (*_AT, "item_tower", "id"))
        if spec.shape or spec.key not in self._keys[1]:
            raise ConfigError(
                f'item_tower.id "{name}" must be a single-valued feature of the group "item". Name one.',
                (*_AT, "item_tower", "id"),
            )
        return spec.key

    def _find_user_id(self, name: str) -> str:
        """By default the feature that is named after the sampler's user_id_field. With none, ""."""
        if name:
            return self.spec_of(name, (*_AT, "user_tower", "id")).key
        option = self.data_config.WhichOneof("sampler")
        field = getattr(getattr(self.data_config, option), "user_id_field", "") if option else ""
        return next((key for key in self._keys[0] if field in (key, key.rpartition("/")[2])), "")

    def _check(self, options: model_pb2.DSSM) -> None:
        user = list(options.user_tower.dnn.hidden_units[-1:])
        item = list(options.item_tower.dnn.hidden_units[-1:])
        if user != item or not any(user):
            raise ConfigError(
                "DSSM compares the last layers of user_tower.dnn and item_tower.dnn."
                " End both hidden_units with the same width.",
                _AT,
            )
        if not options.temperature > 0:
            raise ConfigError(
                f"temperature is {options.temperature:g}. Set it above 0.", (*_AT, "temperature")
            )
        if self.num_logits != 1:
            raise ConfigError("DSSM gives one score. Keep one label of one value, and num_class: 1.", _AT)
        if self.sampled_keys and not self.has_softmax:
            raise ConfigError(
                "this loss would leave the sampled negatives unused. Set loss_type: SOFTMAX_CROSS_ENTROPY.",
                ("model_config", "loss_type"),
            )

    def _check_sides(self, user_keys: list[str], item_keys: list[str]) -> None:
        misplaced = [key for key in user_keys if key in self.sampled_keys]
        misplaced += [key for key in item_keys if self.sampled_keys and key not in self.sampled_keys]
        if misplaced:
            raise ConfigError(
                f'the sampler must draw all features of the group "item" and none of "user", which does not'
                f' hold for "{misplaced[0]}". Move the feature, or change attr_fields.',
                ("model_config", "feature_groups"),
            )

"""Lists as dense tensors of fixed shape with masks, for JAX and XLA."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import tensorflow as tf

from easyinput.config.sampler_checks import POINTWISE
from easyinput.errors import ConfigError, suggestion
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.bridge import user_errors
from easyinput.reading.outputs import Batches
from easyinput.reading.stage import plan_for
from easyinput.schema import TRAIN, Schema
from easyinput.spec import OutputSpec

Length = int | Sequence[int]
"""A list of lists may have one for each level."""
Padded = bool | int | Mapping[str, Length]


def pads(padded: Padded | None) -> bool:
    return padded is not False and padded is not None


def list_specs(schema: Schema, mode: str) -> dict[str, OutputSpec]:
    """The encoded features that are ragged, by flat key."""
    return {key: spec for key, spec in _specs(schema, mode).items() if None in spec.shape}


def mask_key(key: str) -> str:
    return f"{key}_MASK"


class Padding:
    """Pads the ragged features of a batch, flat or nested, and puts `<key>_MASK` beside each."""

    def __init__(self, schema: Schema, mode: str, encoded: bool, padded: Padded) -> None:
        if not encoded:
            raise ConfigError("padded applies to the encoded form. Leave out encoded=False.")
        specs = _specs(schema, mode)
        lists = list_specs(schema, mode)
        # In a channel a list goes by `channel/name`, or by its name alone.
        names = {key: key if key in schema.specs else key.partition("/")[2] for key in lists}
        given = _given_lengths(padded, names)
        limits = {config.feature_name: _limit(config) for _, config in schema.feature_configs}
        self._masked = set(lists)
        self.lengths: dict[str, tuple[int, ...]] = {}
        for key, spec in lists.items():
            if mask_key(key) in specs:
                raise ConfigError(f'the mask of "{key}" would hide "{mask_key(key)}". Rename that feature.')
            lengths = _lengths(key, spec.shape.count(None), given.get(key), limits[names[key]])
            self.lengths |= dict.fromkeys(filter(None, (key, spec.weight_key)), lengths)
        if open_keys := [key for key in lists if not self.lengths[key]]:
            lengths_asked = {key: (8, 4) if lists[key].shape.count(None) > 1 else 8 for key in open_keys}
            raise ConfigError(
                f"padded needs a length for {', '.join(open_keys)}, which the config does not bound."
                f" Pass lengths, as in padded={lengths_asked}, or one number for all lists."
            )

    def __call__(self, features: Mapping[str, Any], channel: str = "") -> dict[str, Any]:
        padded: dict[str, Any] = {}
        for name, value in features.items():
            key = channel + name
            if isinstance(value, Mapping):
                padded[name] = self(value, f"{key}/")
            elif key in self._masked:
                padded[name], padded[mask_key(name)] = _with_mask(key, value, self.lengths[key])
            else:
                padded[name] = _dense(value, self.lengths[key]) if key in self.lengths else value
        return padded


class PaddedBatches(Batches):
    def __next__(self) -> Any:
        with user_errors():
            return super().__next__()


def fixed_rows(schema: Schema, mode: str) -> int | None:
    """The number of rows in every tensor of every batch, where there is one."""
    data = schema.data
    has_short_batch = mode != TRAIN or (data.num_epochs and not data.drop_remainder)
    has_more_items = data.WhichOneof("sampler") not in (None, POINTWISE)
    is_packed = any(stage.reads_alone for stage in plan_for(schema, mode, encoded=True)[1])
    return None if has_short_batch or has_more_items or is_packed else data.batch_size


def with_rows(rows: int, batch: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.ensure_shape(tensor, [rows, *tensor.shape[1:]]), batch)


def _specs(schema: Schema, mode: str) -> dict[str, OutputSpec]:
    stages = plan_for(schema, mode, encoded=True)[1]
    specs = {} if any(stage.reads_alone for stage in stages) else schema.specs
    for stage in stages:
        specs = stage.specs(specs) if specs else specs
    return specs


def _limit(config: FeatureConfig) -> int:
    is_lookup = config.feature_type == FeatureConfig.LookupFeature
    return config.lookup_max_sel_elem_num if is_lookup else config.max_seq_len


def _given_lengths(padded: Padded, names: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(padded, Mapping):
        return {} if padded is True else dict.fromkeys(names, padded)
    known = {*names, *names.values()}
    for name in padded:
        if name not in known:
            raise ConfigError(f'padded names "{name}", which is not a list. {suggestion(str(name), known)}')
    return {key: padded.get(key, padded.get(name)) for key, name in names.items()}


def _lengths(key: str, levels: int, given: Any, limit: int) -> tuple[int, ...]:
    """Empty if they are not known."""
    if given is None:
        return (limit,) if limit and levels == 1 else ()
    lengths = tuple(given) if isinstance(given, (list, tuple)) else (given,) * levels
    if len(lengths) != levels or not all(isinstance(each, Integral) and int(each) > 0 for each in lengths):
        wanted = "a whole number from 1 up" + ", or a pair of them" * (levels > 1)
        raise ConfigError(f'padded: the length of "{key}" must be {wanted}, not {given!r}.')
    return tuple(map(int, lengths))


def _dense(lists: tf.RaggedTensor, lengths: tuple[int, ...]) -> tf.Tensor:
    shape = [None, *lengths, *lists.flat_values.shape[1:]]
    return tf.ensure_shape(lists.to_tensor(shape=shape), shape)


def _with_mask(key: str, lists: tf.RaggedTensor, lengths: tuple[int, ...]) -> tuple[tf.Tensor, tf.Tensor]:
    checks = []
    for found, length in zip(lists.nested_row_lengths(), lengths, strict=True):
        longest = tf.reduce_max(found)
        message = tf.strings.join(
            [
                f'feature "{key}": a list of ',
                tf.strings.as_string(longest),
                f" does not fit the padded length of {length}. Raise it, or cut sequences with max_seq_len.",
            ]
        )
        checks.append(tf.raw_ops.Assert(condition=longest <= length, data=[message]))
    with tf.control_dependencies(checks):
        present = lists.with_flat_values(tf.ones(tf.shape(lists.flat_values)[:1], tf.bool))
        return _dense(lists, lengths), _dense(present, lengths)

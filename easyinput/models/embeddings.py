"""From encoded features to one vector per feature and row."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from easyinput.errors import ConfigError
from easyinput.models.layers import Regularised
from easyinput.models.parts import Part
from easyinput.models.pooling import COMBINERS, flatten_lists, pool
from easyinput.models.seeds import Seeds
from easyinput.serving.rank_features import RankFeatures
from easyinput.spec import OutputSpec

Features = Mapping[str, Any]
_INITIAL_STDDEV = 0.01


class UnusableFeatureError(ConfigError):
    """A feature that cannot become a vector. The model, which has the config, finds its line by `key`."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f'feature "{key}" {problem}')
        self.key = key


class Embeddings(Regularised):
    """Looks up ids, projects numbers that have an embedding_dim, passes on other numbers, and pools lists.

    With `dim`, every feature is embedded at that width, as the wide part of a model needs.

    All tables of one width are ranges of rows in one variable. A step then has one lookup for all single ids
    and one update, which keeps both tracing and training quick with many features.
    """

    def __init__(self, specs: Iterable[OutputSpec], seeds: Seeds, l2: float = 0.0, dim: int = 0) -> None:
        super().__init__()
        self._specs = {spec.key: spec for spec in specs}
        self._dims = {key: dim or spec.embedding_dim for key, spec in self._specs.items()}
        self._l2 = l2
        for key, spec in self._specs.items():
            _check_usable(spec, self._dims[key])
        self.widths = {key: self._dims[key] or _item_width(spec) for key, spec in self._specs.items()}
        self.width = sum(self.widths.values())
        self.sums: tuple[tuple[str, ...], ...] = ()
        self._first_rows, rows_by_dim = self._place_tables()
        self.tables = {
            str(width): tf.Variable(
                tf.random.stateless_truncated_normal([rows, width], seeds.for_weights(), 0, _INITIAL_STDDEV),
                name="embeddings",
            )
            for width, rows in rows_by_dim.items()
        }

    def __call__(self, features: Features, keys: Sequence[str] = ()) -> dict[str, tf.Tensor]:
        """A `[B, widths[key]]` tensor for each of `keys`: by default all, in the order of the specs."""
        specs = {key: self._specs[key] for key in keys or self._specs}
        if vectors := self._by_side(functools.partial(Embeddings.__call__, self), features, list(specs)):
            return vectors
        single_ids = self._look_up_single_ids(specs, features)
        return {
            key: single_ids[key] if key in single_ids else self._vector(spec, features)
            for key, spec in specs.items()
        }

    def joined(self, features: Features, keys: Sequence[str] = ()) -> tf.Tensor:
        """Those vectors side by side: for all keys, `[B, width]`."""
        return tf.concat(list(self(features, keys).values()), axis=1)

    def parts(self, keys: Sequence[str] = ()) -> list[Part]:
        """What `joined` is made of. A layer takes this in place of its input's width."""
        return [Part((key,), self.widths[key]) for key in keys or self._specs]

    def features_behind(self, keys: Sequence[str]) -> list[str]:
        """The features that it takes to make those vectors."""
        return list(keys)

    def mark_sum(self, keys: Sequence[str] = ()) -> None:
        """Says that the model adds up these vectors, or their products. In a warm start, a new one is 0."""
        self.sums = (*self.sums, tuple(keys or self._specs))

    def keys_from_zero(self) -> set[str]:
        """The keys whose tables must start at zero, if they are to have no effect."""
        return {key for keys in self.sums for key in keys}

    def own_layers(self) -> dict[str, tuple[tf.Module, list[str]]]:
        """By key, a layer that comes and goes with that key, and the features whose steps it reads."""
        return {}

    def look_up(self, key: str, ids: tf.Tensor) -> tf.Tensor:
        """The rows of one feature's table for `ids` of any shape, with no pooling."""
        rows = _inside(ids, _table_rows(self._specs[key])) + self._first_rows[key]
        return tf.gather(self.tables[str(self._dims[key])], rows)

    def table_rows(self) -> dict[str, tuple[tf.Variable, range]]:
        """For each feature that has a table, the variable and the rows of it that make up that table."""
        return {
            key: (self.tables[str(self._dims[key])], range(first, first + _table_rows(self._specs[key])))
            for key, first in self._first_rows.items()
        }

    def l2_penalties(self) -> list[tuple[tf.Variable, float]]:
        return [(table, self._l2) for table in self.tables.values()]

    def _by_side(
        self, embed: Callable[..., dict[str, tf.Tensor]], features: Features, keys: Sequence[str]
    ) -> dict[str, tf.Tensor]:
        """The vectors, with those that all items of a request share made once. Empty if they share none."""
        if not isinstance(features, RankFeatures):
            return {}
        shared = [key for key in keys if features.shares(self.features_behind([key]))]
        if not shared:
            return {}
        vectors = features.repeated(embed(features.shared, shared))
        if rest := [key for key in keys if key not in vectors]:
            vectors |= embed(features, rest)
        return {key: vectors[key] for key in keys}

    def _place_tables(self) -> tuple[dict[str, int], Counter[int]]:
        first_rows: dict[str, int] = {}
        rows_by_dim: Counter[int] = Counter()
        owners: dict[str, OutputSpec] = {}
        for key, spec in self._specs.items():
            dim = self._dims[key]
            if not dim:
                continue
            owner = owners.setdefault(spec.embedding_name, spec) if spec.embedding_name else spec
            if owner.key == key:
                first_rows[key] = rows_by_dim[dim]
                rows_by_dim[dim] += _table_rows(spec)
            elif (_table_rows(owner), self._dims[owner.key]) == (_table_rows(spec), dim):
                first_rows[key] = first_rows[owner.key]
            else:
                raise UnusableFeatureError(
                    key,
                    f'shares embedding_name "{spec.embedding_name}" with "{owner.key}", but needs a table of'
                    f" {_table_rows(spec)} x {dim}, not {_table_rows(owner)} x {self._dims[owner.key]}."
                    " Give both the same number of ids and embedding_dim.",
                )
        return first_rows, rows_by_dim

    def _look_up_single_ids(
        self, specs: Mapping[str, OutputSpec], features: Features
    ) -> dict[str, tf.Tensor]:
        keys_by_dim = defaultdict(list)
        for key, spec in specs.items():
            if spec.is_id and not spec.shape and not spec.weight_key:
                keys_by_dim[self._dims[key]].append(key)
        vectors: dict[str, tf.Tensor] = {}
        for dim, keys in keys_by_dim.items():
            sizes = np.array([[specs[key].size] for key in keys], np.int64)
            ids = _inside(tf.stack([tf.cast(features[key], tf.int64) for key in keys]), sizes)
            rows = ids + np.array([[self._first_rows[key]] for key in keys], np.int64)
            vectors.update(zip(keys, tf.unstack(tf.gather(self.tables[str(dim)], rows)), strict=True))
        return vectors

    def _vector(self, spec: OutputSpec, features: Features) -> tf.Tensor:
        width = _item_width(spec)
        positions = np.arange(width, dtype=np.int64)
        items, row_ids, num_rows = flatten_lists(features[spec.key], width)
        if not spec.is_id:
            numbers = tf.cast(items, tf.float32)
            if None in spec.shape:
                numbers = pool(numbers, row_ids, num_rows, spec.combiner)
            return tf.matmul(numbers, self.look_up(spec.key, positions)) if self._dims[spec.key] else numbers
        # In a vector of bucket ids, each position has its own range of rows.
        rows = _inside(tf.cast(items, tf.int64), spec.size) + positions * (spec.size or 0)
        vectors = self.look_up(spec.key, tf.reshape(rows, [-1]))
        weights = None
        if spec.weight_key:
            weights = tf.reshape(flatten_lists(features[spec.weight_key], width)[0], [-1, 1])
        if width > 1:
            row_ids = tf.repeat(row_ids, width)
        return pool(vectors, row_ids, num_rows, spec.combiner, weights)


def _inside(ids: tf.Tensor, sizes: Any) -> tf.Tensor:
    """A passed-through id may lie outside its cardinality. It takes row 0, not one of the next table."""
    return tf.where((ids >= 0) & (ids < sizes), ids, tf.zeros_like(ids))


def _item_width(spec: OutputSpec) -> int:
    return math.prod(size for size in spec.shape if size is not None)


def _table_rows(spec: OutputSpec) -> int:
    return _item_width(spec) * (spec.size or 1)


def _check_usable(spec: OutputSpec, dim: int) -> None:
    if spec.dtype == "string":
        problem = "is text, which a model cannot take. Make it an IdFeature with a hash_bucket_size."
    elif spec.is_id and spec.size is None:
        problem = (
            "has ids with no upper bound, so its embedding table has no size."
            " Set num_buckets, hash_bucket_size or a vocabulary."
        )
    elif spec.is_id and not dim:
        problem = "gives ids, which need an embedding. Set its embedding_dim, for example to 16."
    elif spec.combiner not in COMBINERS:
        problem = f'has the combiner "{spec.combiner}". Choose from {", ".join(COMBINERS)}.'
    else:
        return
    raise UnusableFeatureError(spec.key, problem)

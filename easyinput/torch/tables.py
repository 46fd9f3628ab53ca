"""TorchRec's embedding tables for a pipeline's ids."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from torch import nn

from easyinput.errors import ConfigError, needing_extra
from easyinput.pipeline import Pipeline
from easyinput.spec import OutputSpec
from easyinput.torch.id_layout import IdLayout, vector_width

if TYPE_CHECKING:
    from torchrec import EmbeddingBagConfig

_LEAVE_OUT = "or leave it out of `keys`."


def embedding_bag_configs(pipe: Pipeline, keys: Sequence[str] | None = None) -> list[EmbeddingBagConfig]:
    """A table for each feature that gives ids, or for those of `keys`. An `embedding_name` shares one."""
    with needing_extra("torchrec", "embedding_bag_configs"):
        from torchrec import EmbeddingBagConfig, PoolingType

    layout = IdLayout.of(pipe).only(keys)
    sharing: dict[tuple[str, str], list[OutputSpec]] = {}
    for spec in layout.specs:
        sharing.setdefault((spec.embedding_name, "" if spec.embedding_name else spec.key), []).append(spec)
    tables: dict[str, EmbeddingBagConfig] = {}
    for users in sharing.values():
        rows, dim = _shape(users)
        name = _table_name(users[0].embedding_name or users[0].key, tables)
        tables[name] = EmbeddingBagConfig(
            name=name,
            num_embeddings=rows,
            embedding_dim=dim,
            feature_names=[spec.key for spec in users],
            pooling=PoolingType[_pooling(users, layout.has_weights).upper()],
        )
    return list(tables.values())


def is_weighted(pipe: Pipeline) -> bool:
    """Whether `keyed_jagged` gives weights. An `EmbeddingBagCollection` ignores them unless it is told."""
    return IdLayout.of(pipe).has_weights


def _shape(users: Sequence[OutputSpec]) -> tuple[int, int]:
    shapes = []
    for spec in users:
        if not spec.size:
            raise ConfigError(
                f'feature "{spec.key}" has ids with no upper bound, so its table has no size.'
                f" Set num_buckets, hash_bucket_size or a vocabulary, {_LEAVE_OUT}"
            )
        if not spec.embedding_dim:
            raise ConfigError(f'feature "{spec.key}" has no embedding_dim. Set it, say to 16, {_LEAVE_OUT}')
        shapes.append((spec.size * vector_width(spec), spec.embedding_dim))
        if shapes[-1] != shapes[0]:
            raise ConfigError(
                f'features "{users[0].key}" and "{spec.key}" share embedding_name "{spec.embedding_name}",'
                f" but need tables of {shapes[0]} and {shapes[-1]}. Give both the same ids and embedding_dim."
            )
    return shapes[0]


def _pooling(users: Sequence[OutputSpec], has_weights: bool) -> str:
    """PyTorch takes weights only for a sum, so `keyed_jagged` then puts the combiner into the weights."""
    lists = [spec for spec in users if spec.shape]
    possible = ("sum", "mean", "sqrtn") if has_weights else ("sum", "mean")
    for spec in lists:
        if spec.combiner not in possible:
            raise ConfigError(
                f'feature "{spec.key}" has the combiner "{spec.combiner}", which TorchRec lacks.'
                f' Use "sum" or "mean", {_LEAVE_OUT}'
            )
        if spec.combiner != lists[0].combiner and not has_weights:
            raise ConfigError(
                f'features "{lists[0].key}" and "{spec.key}" share a table, which has one way of pooling in'
                " TorchRec. Give both the same combiner."
            )
    return lists[0].combiner if lists and not has_weights else "sum"


def _table_name(wanted: str, taken: Collection[str]) -> str:
    """A table is a member of a ModuleDict, so its name can have no dot, and cannot be "items" or "type"."""
    name = wanted.replace(".", "_")
    while name in taken or hasattr(nn.ModuleDict(), name):
        name += "_table"
    return name

"""Refuses a model that this machine cannot hold, before any of it is allocated. No TensorFlow here."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from easyinput.config import checked, limits, notices
from easyinput.config.feature_groups import attended_names, names_in
from easyinput.config.joined_fields import declared_fields
from easyinput.config.model_options import is_reference_model
from easyinput.errors import ConfigPath
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig

if TYPE_CHECKING:
    import tensorflow as tf

_WEIGHT_BYTES = 4
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class _Table(NamedTuple):
    """A feature's embedding table, at the least width that it can have."""

    feature: str
    rows: int
    width: int
    at: ConfigPath
    """The option that gives its rows."""


def usable_bytes() -> int:
    """The least of the machine's memory, its container's limit and this process's address space."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    bounds = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    # Without a limit, such a file holds "max".
    texts = [path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK)]
    bounds += [int(text) for text in texts if text.isdecimal()]
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        bounds.append(address_space)
    return min(bounds)


def check_tables(config: PipelineConfig) -> None:
    """Refuses a reference model with a table that is too large alone, as far as the config tells."""
    if not is_reference_model(config.model_config):
        return
    if table := max(_tables(config), key=lambda each: each.rows * each.width, default=None):
        what = f'feature "{table.feature}": an embedding table of {table.rows:,} x {table.width:,} weights'
        size = table.rows * table.width * _WEIGHT_BYTES
        _require_room(config, what, size, f"Lower {table.at[-1]}", table.at)


def check_weights(config: PipelineConfig, variables: Mapping[str, tf.Variable], slots: int = 0) -> None:
    """Refuses variables that are too large together, with the optimizer's `slots` for each trained weight."""
    sizes = {
        name: variable.shape.num_elements() * variable.dtype.size * (1 + slots if variable.trainable else 1)
        for name, variable in variables.items()
    }
    if not sizes:
        return
    largest = max(sizes, key=sizes.__getitem__)
    shape = " x ".join(f"{length:,}" for length in variables[largest].shape)
    what = f"the model, whose largest variable is {largest} of {shape} weights,"
    if slots:
        what += " and its optimizer's state"
    fix = "Lower the hash_bucket_size, num_buckets, embedding_dim or hidden_units behind that variable"
    _require_room(config, what, sum(sizes.values()), fix, ("model_config",))


def _require_room(config: PipelineConfig, what: str, size: int, fix: str, at: ConfigPath) -> None:
    usable = usable_bytes()
    if size > usable and not config.data_config.ignore_size_limits:
        problem = f"{what} would take {_gigabytes(size)}, and this process can have {_gigabytes(usable)}"
        raise limits.refusal(problem, fix, at)


def _gigabytes(size: int) -> str:
    return f"{size / 2**30:,.1f} GB"


def _tables(config: PipelineConfig) -> Iterator[_Table]:
    """The tables whose rows the config states."""
    with notices.silenced():
        data, features = checked(config.data_config, config.feature_configs)
    groups = config.model_config.feature_groups
    attended = attended_names(config.model_config)
    used = names_in(groups) | attended
    # The wide part and NeuMF have widths of their own.
    at_full_width = attended | names_in(group for group in groups if group.group_name != "wide")
    if config.model_config.model_class == "NeuMF":
        at_full_width = set()
    cardinalities = {name: field.cardinality for name, field in declared_fields(data).items()}
    for index, feature in features:
        name = feature.feature_name
        if name not in used:
            continue
        width = max(feature.embedding_dim, 1) if name in at_full_width else 1
        for option in ("hash_bucket_size", "num_buckets"):
            yield _Table(name, getattr(feature, option), width, ("feature_configs", index, option))
        if feature.feature_type == FeatureConfig.PassThroughFeature:
            at = ("data_config", "input_fields", "cardinality")
            yield _Table(name, cardinalities.get(feature.input_names[0], 0), width, at)

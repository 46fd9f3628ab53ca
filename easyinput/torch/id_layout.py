"""Which of a batch's features are ids. Worked out once, since a batch leaves little time for each key."""

from __future__ import annotations

import functools
import math
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from easyinput.errors import ConfigError, suggestion
from easyinput.pipeline import Pipeline
from easyinput.spec import OutputSpec


class IdLayout:
    """The features that give ids, in the order in which a batch's buffer has them."""

    def __init__(self, specs: Iterable[OutputSpec]) -> None:
        self.specs = list(specs)
        self.keys = [spec.key for spec in self.specs]
        self.bags = [(index, spec) for index, spec in enumerate(self.specs) if spec.shape]
        """Those that have several ids in a row, each with its index."""
        self.has_weights = any(spec.weight_key for spec in self.specs)
        self._may_be_nested = any("/" in key for key in self.keys)

    @classmethod
    def of(cls, pipe: Pipeline) -> IdLayout:
        return cls(spec for spec in pipe.specs.values() if spec.is_id)

    def only(self, keys: Sequence[str] | None) -> IdLayout:
        """With those keys alone, unless they are None. A part has weights if the whole has."""
        if keys is None:
            return self
        specs = dict(zip(self.keys, self.specs, strict=True))
        keys = [keys] if isinstance(keys, str) else keys
        for key in keys:
            if key not in specs:
                raise ConfigError(f'keys names "{key}", which gives no ids. {suggestion(str(key), specs)}')
        part = IdLayout(specs[key] for key in dict.fromkeys(keys))
        part.has_weights = self.has_weights
        return part

    def values_in(self, features: Mapping[str, Any]) -> list[Any]:
        """That of each key. Raises KeyError if one is absent."""
        if self._may_be_nested:
            return [holder[name] for holder, name in (place_of(features, key) for key in self.keys)]
        return list(map(features.__getitem__, self.keys))

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes from a worker with every batch, and is built only for the first."""
        return _unpickled, (self._pickled,)

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self.specs)


def place_of(features: Any, key: str) -> tuple[Any, str]:
    """The dict in which a flat key's value belongs, which may be a channel's, and its name in there."""
    channel, _, name = key.partition("/")
    holder = None if key in features else features.get(channel)
    return (holder, name) if isinstance(holder, Mapping) else (features, key)


def vector_width(spec: OutputSpec) -> int:
    """In a vector of ids, each position has its own range of the table's rows. A sequence's steps share."""
    return math.prod(size or 1 for size in spec.shape[spec.is_sequence :])


@functools.lru_cache(maxsize=8)
def _unpickled(specs: bytes) -> IdLayout:
    return IdLayout(pickle.loads(specs))

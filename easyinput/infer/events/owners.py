"""Which columns of a log describe the user or the item, and not the single event."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from easyinput.decode.fingerprints import fingerprints
from easyinput.infer.ids import never_repeats
from easyinput.infer.survey import Survey

_SAMPLED_KEYS = 2000


def owners_of(survey: Survey, names: Sequence[str], keys: Sequence[str]) -> dict[str, str]:
    """For each column that has one value for each value of a key, the first such key."""
    samples = [_KeySample(key, survey, names) for key in keys if not never_repeats(survey.profiles[key])]
    for records in survey.again([*keys, *names]) if names else ():
        live = {name for sample in samples for name in sample.pairs}
        if not live:
            break
        cells = {name: fingerprints(records.source.field(name)) for name in {*keys, *live}}
        for sample in samples:
            sample.add(cells)
    return {name: sample.key for sample in reversed(samples) for name in sample.pairs}


class _KeySample:
    """Some values of a key, each with its value of the columns in which none has yet had two."""

    def __init__(self, key: str, survey: Survey, names: Sequence[str]) -> None:
        self.key = key
        self._limit = _SAMPLED_KEYS / survey.profiles[key].distinct.count * 2.0**64
        self.pairs = {name: np.empty((0, 2), np.uint64) for name in names}

    def add(self, cells: dict[str, np.ndarray]) -> None:
        keys = cells[self.key]
        rows = np.flatnonzero((keys > 0) & (keys < self._limit))
        for name, known in list(self.pairs.items()):
            pairs = np.concatenate([known, np.column_stack([keys[rows], cells[name][rows]])])
            _, firsts, groups = np.unique(pairs[:, 0], return_index=True, return_inverse=True)
            self.pairs[name] = pairs[firsts]
            if (pairs[firsts, 1][groups] != pairs[:, 1]).any():
                del self.pairs[name]

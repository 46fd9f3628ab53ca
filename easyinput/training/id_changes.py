"""What has become of each feature's ids between a checkpoint and a config."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from easyinput.config.event_rules import HISTORY
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.vocabulary import Vocabulary
from easyinput.training.record import (
    VOCABULARY,
    CheckpointRecord,
    Options,
    PackedVocabulary,
    changed_options,
    feature_name,
)
from easyinput.training.shared_tables import OWN_VALUES, id_source
from easyinput.training.task import Task

FRESH = -1
"""In place of an old position: the weight starts as it would in a new model."""

# These decide which values a row has, or how they are pooled, and not what an id or a number stands for.
_HARMLESS = (
    "max_seq_len",
    "truncate",
    "separator",
    "kv_separator",
    "seq_multi_sep",
    "lookup_max_sel_elem_num",
    "combiner",
)
_UNKNOWN_ID = "unknown_id"


class IdChanges:
    """The features of a checkpoint and of a task, matched by name, and their ids by what they stand for."""

    def __init__(
        self, saved: CheckpointRecord, saved_vocabulary: Callable[[str], PackedVocabulary], task: Task
    ) -> None:
        self._saved = saved
        self._saved_vocabulary = saved_vocabulary
        self._task = task
        self._own = task.record
        self._by_words: dict[tuple[object, ...], np.ndarray] = {}
        self.reset = set(task.config.train_config.reset_features)
        self.shared = [
            name for name in self._own.features if name in saved.features and name not in self.reset
        ]
        """The features that both have, without those to reset."""

    def name_of(self, key: str) -> str:
        """The feature behind a key. One that a stage adds, such as a mask, is its own name."""
        return feature_name(key, self._own.features) or key

    def misfits(self) -> dict[str, str]:
        """Each feature whose ids or numbers now mean something else, and why."""
        reasons = {}
        for name in self.shared:
            there = self._saved.features[name]
            here = self._own.features[name]
            if (VOCABULARY in there) != (VOCABULARY in here):
                reasons[name] = f"it has a vocabulary only {'here' if VOCABULARY in here else 'there'}"
                continue
            free = {*_HARMLESS, VOCABULARY, _UNKNOWN_ID}
            free |= _rules_of_histories(there) & _rules_of_histories(here)
            if _are_plain_ids(there) and _are_plain_ids(here):
                free |= {"num_buckets", "out_of_range"}
            if change := next(changed_options(_without(there, free), _without(here, free)), ""):
                reasons[name] = change
        for key, size in self._own.layout.sizes.items():
            old_size = self._saved.layout.sizes.get(key, size)
            name = self.name_of(key)
            if old_size != size and name in self.shared and self.old_ids(key) is None:
                reasons.setdefault(name, f"it has {old_size:,} ids there and {size:,} here")
        return reasons

    def old_ids(self, key: str) -> np.ndarray | None:
        """For each of a key's ids, the checkpoint's id for the same value, or None if none can move."""
        name = self.name_of(key)
        if (
            name not in self.shared
            or key not in self._saved.layout.sizes
            or key not in self._own.layout.sizes
        ):
            return None
        there = self._saved.features[name]
        here = self._own.features[name]
        if VOCABULARY in there and VOCABULARY in here:
            return self._matched_words(name, there, here)
        if _are_plain_ids(there) and _are_plain_ids(here):
            return _matched_numbers(there, self._saved.layout.sizes[key], here, self._own.layout.sizes[key])
        return None

    def growth(self, key: str) -> str:
        """Such as "3 new ids", or "" if the key has the same ids as before, in any order."""
        if (old_ids := self.old_ids(key)) is None:
            return ""
        is_kept = np.zeros(self._saved.layout.sizes[key], bool)
        is_kept[old_ids[old_ids >= 0]] = True
        kept = int(is_kept.sum())
        counts = {"new": len(old_ids) - kept, "dropped": len(is_kept) - kept}
        return " and ".join(
            f"{count:,} {what} id{'s' * (count > 1)}" for what, count in counts.items() if count
        )

    def _matched_words(self, name: str, there: Options, here: Options) -> np.ndarray | None:
        old_position, position = (each.get(_UNKNOWN_ID, -1) for each in (there, here))
        if (there[VOCABULARY], old_position) == (here[VOCABULARY], position):
            return None
        pair = there[VOCABULARY], old_position, here[VOCABULARY], position
        if pair not in self._by_words:
            old = Vocabulary(self._saved_vocabulary(there[VOCABULARY]).words(), old_position)
            new = Vocabulary(self._task.vocabularies[name].words(), position)
            old_ids = np.empty(new.id_count, np.int64)
            old_ids[: len(new)] = CompiledBackend().look_up(new.words, old)
            old_ids[new.unknown_id] = old.unknown_id
            self._by_words[pair] = old_ids
        return self._by_words[pair]


def _matched_numbers(there: Options, old_size: int, here: Options, size: int) -> np.ndarray | None:
    """Under OWN_ID the last id is that of all unknown values, and a new id starts as that one was."""
    had_unknown, has_unknown = (each.get("out_of_range") == "OWN_ID" for each in (there, here))
    if (old_size, had_unknown) == (size, has_unknown):
        return None
    old_ids = np.full(size, old_size - 1 if had_unknown else FRESH)
    kept = min(old_size - had_unknown, size - has_unknown)
    old_ids[:kept] = np.arange(kept)
    return old_ids


def _are_plain_ids(feature: Options) -> bool:
    """Whether each id stands for the same integer, however many there are."""
    is_plain = "feature_class" not in feature and feature.get("out_of_range") != "MODULO"
    return is_plain and id_source(feature)[0] == OWN_VALUES


def _rules_of_histories(options: Options) -> set[str]:
    """Which events a history lists changes the meaning of no id. Another window does that of a count."""
    return {name for name, rules in options.items() if name.endswith(".event_rules") and rules[0] == HISTORY}


def _without(options: Options, names: set[str]) -> Options:
    return {
        name: value
        for name, value in options.items()
        if name not in names and not name.endswith(".default_val")
    }

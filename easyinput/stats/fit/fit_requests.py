"""Which features to fit, and how: by flags if there are any, else by marks and by what is left open."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from easyinput.config import checked
from easyinput.config.feature_kinds import holds_numbers
from easyinput.config.fit_marks import LEAST_SETTINGS, QUANTILES, RANGE, VOCABULARY, Mark
from easyinput.config.formulas import all_fields
from easyinput.config.moving import is_absent
from easyinput.errors import ConfigError, suggestion
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig

DEFAULTS = {"top_k": 50_000, "min_count": 1, "buckets": 16}

_WITH_IDS = (
    FeatureConfig.IdFeature,
    FeatureConfig.TagFeature,
    FeatureConfig.SequenceFeature,
    FeatureConfig.LookupFeature,
)


@dataclass(frozen=True)
class Flags:
    """What the command line asks `fit` for."""

    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each kind, the names or patterns of features."""
    settings: Mapping[str, int] = field(default_factory=dict)
    extend: bool = False
    """Whether vocabularies grow at their end, and all other values that a feature has stay."""


@dataclass(frozen=True)
class FitRequest:
    """One set of values to find. Features that share an embedding table need the same."""

    mark: Mark
    features: Sequence[FeatureConfig]
    extends: bool = False
    """Whether the words found are added to those that the features have."""

    def setting(self, name: str) -> int:
        return self.mark.settings.get(name, DEFAULTS[name])


def has_words(feature: FeatureConfig) -> bool:
    """Whether the feature has a vocabulary, and not only the name of a file to write."""
    return bool(feature.vocab_list or (feature.vocab_file and not is_absent(feature.vocab_file)))


class FitRequests:
    """An iterable of the requests for a config. `marks` has the marks of each entry of `feature_configs`."""

    def __init__(self, config: PipelineConfig, marks: Sequence[Mapping[str, Mark]], flags: Flags) -> None:
        self._data, self.features = checked(config.data_config, config.feature_configs)
        self._fields = all_fields(self._data)
        self._flags = flags
        self._has_model = config.HasField("model_config")
        self._marks = {each.feature_name: marks[entry] for entry, each in self.features if entry < len(marks)}

    def __iter__(self) -> Iterator[FitRequest]:
        for kind in (VOCABULARY, RANGE, QUANTILES):
            asked = self._named(kind) if any(self._flags.names.values()) else self._marked(kind)
            for group in self._groups(kind):
                is_asked = any(each.feature_name in asked for each in group)
                if self._flags.extend and kind == VOCABULARY and any(map(has_words, group)):
                    if is_asked or not any(self._flags.names.values()):
                        yield FitRequest(self._mark(kind, group), group, extends=True)
                elif is_asked or self._are_open(kind, group):
                    yield FitRequest(self._mark(kind, group), group)

    def kept(self) -> list[str]:
        """The features that flags name, and that stay as they are under `extend`."""
        return [
            feature.feature_name
            for kind in self._flags.names
            for named in [self._named(kind)]
            for _, feature in self.features
            if feature.feature_name in named and self._must_stay(kind, feature)
        ]

    def _must_stay(self, kind: str, feature: FeatureConfig) -> bool:
        """Whether, under `extend`, values of this kind would change the meaning of those that it has."""
        if not self._flags.extend:
            return False
        if kind == VOCABULARY:
            return not has_words(feature) and not self._lacks_ids(feature)
        has_buckets = feature.num_buckets > 1 and self._lack(feature) != QUANTILES
        return bool(
            feature.boundaries or has_buckets or (kind == RANGE and feature.max_val > feature.min_val)
        )

    def _named(self, kind: str) -> set[str]:
        keys = [each.feature_name for _, each in self.features]
        able = [each.feature_name for _, each in self.features if not self._obstacle(kind, each)]
        found: set[str] = set()
        # A comma separates names, unless it is in one.
        given = self._flags.names.get(kind, ())
        for name in (name for text in given for name in ([text] if text in keys else text.split(","))):
            if name in keys:
                self._require_able(kind, *self.features[keys.index(name)])
                found.add(name)
            elif matches := [key for key in able if fnmatch.fnmatchcase(key, name)]:
                found.update(matches)
            else:
                raise ConfigError(
                    f'--{kind}: "{name}" names no feature that takes it. {suggestion(name, able)}'
                )
        return found

    def _marked(self, kind: str) -> set[str]:
        marked = [pair for pair in self.features if kind in self._marks.get(pair[1].feature_name, ())]
        for entry, feature in marked:
            self._require_able(kind, entry, feature)
        return {feature.feature_name for _, feature in marked}

    def _groups(self, kind: str) -> list[list[FeatureConfig]]:
        """The features that can take this kind of values, grouped where they must get the same ones."""
        groups: dict[tuple[str, str], list[FeatureConfig]] = {}
        # Those who share a file must still do so once it has grown, and so must all of their table.
        grown = [
            each for _, each in self.features if self._flags.extend and each.vocab_file and has_words(each)
        ]
        files = {each.embedding_name: each.vocab_file for each in grown if each.embedding_name}
        for _, feature in self.features:
            if self._obstacle(kind, feature) or self._must_stay(kind, feature):
                continue
            if feature.embedding_name in files:
                key = "file", files[feature.embedding_name]
            elif feature.vocab_file and (self._flags.extend or is_absent(feature.vocab_file)):
                key = "file", feature.vocab_file
            elif feature.embedding_name:
                key = "table", feature.embedding_name
            else:
                key = "own", feature.feature_name
            groups.setdefault(key, []).append(feature)
        return list(groups.values())

    def _are_open(self, kind: str, group: Sequence[FeatureConfig]) -> bool:
        if any(self._flags.names.values()):
            return False
        if self._flags.extend and any(map(self._is_usable, group)):
            return False
        return all(not self._marks.get(each.feature_name) and self._lack(each) == kind for each in group)

    def _is_usable(self, feature: FeatureConfig) -> bool:
        """Whether a model may have been trained on a feature that is open: plain numbers or integer ids."""
        if holds_numbers(feature):
            return feature.num_buckets <= 1 or feature.HasField("easyrec_numbers")
        is_text = self._fields[feature.input_names[0]].input_type == DatasetConfig.STRING
        return not (is_text or feature.vocab_file or self._has_model)

    def _lack(self, feature: FeatureConfig) -> str | None:
        """The kind of values that the feature plainly goes without."""
        if not holds_numbers(feature):
            return VOCABULARY if self._lacks_ids(feature) else None
        # A vector is most often an embedding, which is best left as it is.
        if feature.boundaries or feature.raw_input_dim > 1:
            return None
        is_scaled = feature.max_val > feature.min_val or feature.normalizer_fn
        if feature.num_buckets > 1:
            return None if is_scaled else QUANTILES
        if feature.embedding_dim and not feature.sequence_length:
            return QUANTILES
        return None if is_scaled else RANGE

    def _lacks_ids(self, feature: FeatureConfig) -> bool:
        if feature.hash_bucket_size or feature.num_buckets or feature.vocab_list:
            return False
        if feature.vocab_file:
            return is_absent(feature.vocab_file)
        data = self._data
        source = self._fields[feature.input_names[0]]
        if source.input_type == DatasetConfig.STRING:
            return not data.HasField("dense_packing")
        has_layout = data.HasField("dense_packing") or data.HasField("history_split")
        is_drawn = source.input_name == data.pointwise_sampler.item_id_field
        # Layouts, the sampler and a cardinality take integers as ids just as they are.
        return not (has_layout or is_drawn or source.HasField("cardinality"))

    def _obstacle(self, kind: str, feature: FeatureConfig) -> str:
        """Why the feature cannot take this kind of values, or "" if it can."""
        if feature.feature_class:
            return "is of a class of your own"
        if (
            kind == RANGE
            and feature.easyrec_numbers
            and feature.feature_type == FeatureConfig.SequenceFeature
        ):
            return "has easyrec_numbers, under which a sequence is not scaled"
        if kind != VOCABULARY:
            return "" if holds_numbers(feature) else "is not a RawFeature, or a sequence of them"
        if holds_numbers(feature) or not (feature.feature_type in _WITH_IDS or feature.combo_join_sep):
            return "has no ids to look up"
        is_float = self._fields[feature.input_names[0]].input_type in (
            DatasetConfig.FLOAT,
            DatasetConfig.DOUBLE,
        )
        return "reads floats, and has no precision" if is_float and feature.precision < 0 else ""

    def _require_able(self, kind: str, entry: int, feature: FeatureConfig) -> None:
        if obstacle := self._obstacle(kind, feature):
            raise ConfigError(
                f'feature "{feature.feature_name}" {obstacle}, so it takes no {kind}. Leave it out.',
                ("feature_configs", entry),
            )

    def _mark(self, kind: str, group: Sequence[FeatureConfig]) -> Mark:
        settings = {}
        if kind == QUANTILES:
            first = group[0]
            own = len(first.boundaries) + 1 if first.boundaries else first.num_buckets
            # The mark keeps this, since repeated values may leave fewer boundaries than were asked for.
            settings["buckets"] = own if own > 1 else DEFAULTS["buckets"]
        for feature in group:
            if mark := self._marks.get(feature.feature_name, {}).get(kind):
                settings |= mark.settings
        given = {name: value for name, value in self._flags.settings.items() if name in LEAST_SETTINGS[kind]}
        return Mark(kind, settings | given)

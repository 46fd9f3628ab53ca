"""What a checkpoint's variables mean: the options and vocabularies behind its ids, numbers and labels."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message

from easyinput.columns import Text, byte_array
from easyinput.config import default_value, expand_names
from easyinput.config.expression import spelling
from easyinput.config.formulas import (
    Formula,
    Formulas,
    all_fields,
    derived_behind,
    expression_type,
    stored_behind,
)
from easyinput.config.joined_fields import table_fields
from easyinput.config.scalars import is_repeated
from easyinput.kernels.spans import LENGTH_BITS
from easyinput.models import Embeddings, Model
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.training.model_layout import ModelLayout

Options = dict[str, Any]
"""Values by dotted name. Defaults are left out, so that an option of a later release changes no record."""

VOCABULARY = "vocabulary"

# Every option that is not listed here binds a checkpoint, those of later releases too.
_FREE_FEATURE_OPTIONS = (
    "feature_name",
    "vocab_file",
    "allow_no_match",
    "embedding_name",
    "easyrec_numbers",
    "max_combinations",
    "skip_unpaired",
)
_FREE_FIELD_OPTIONS = (
    "input_name",
    "input_type",
    "default_val",
    "input_dim",
    "input_shape",
    "cardinality",
    "allow_absent",
)
# A table's entries may be newer than training's, and its files may move or change their format.
_FREE_JOIN_OPTIONS = ("path", "table", "on_missing", "in_export", "allow_no_match")
_FREE_MODEL_OPTIONS = (
    "model_name",
    "feature_groups",
    "embedding_regularization",
    "l2_regularization",
    "dense_regularization",
    "wide_regularization",
    "wide_l2",
    "inverse_label_fn",
    "allow_label_inputs",
    "dropout_ratio",
    "id",
    "allow_unequal_lengths",
    "exclude_positives",
    "allow_key_search",
    "tf_summary",
    "expert_name",
    "metrics_set",
    "weight",
    "use_sample_weight",
    "task_space_indicator_label",
    "in_task_space_weight",
    "out_task_space_weight",
)
_LENGTH = np.dtype("<u4")
_LONGEST_SHOWN = 60


class PackedVocabulary:
    """A vocabulary as one string: the number of words, their lengths, and then the words end to end."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.digest = hashlib.sha256(content).hexdigest()[:16]

    @classmethod
    def of(cls, lengths: np.ndarray, joined_words: bytes) -> PackedVocabulary:
        return cls(np.append(len(lengths), lengths).astype(_LENGTH).tobytes() + joined_words)

    def __len__(self) -> int:
        return int(np.frombuffer(self.content, _LENGTH, 1)[0])

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.words().tolist())

    def words(self) -> Text:
        """The words, in the order of their ids."""
        lengths = np.frombuffer(self.content, _LENGTH, len(self), _LENGTH.itemsize).astype(np.int64)
        starts = np.cumsum(lengths) - lengths + _LENGTH.itemsize * (1 + len(self))
        return Text(byte_array(self.content), starts << LENGTH_BITS | lengths)


@dataclass(frozen=True)
class CheckpointRecord:
    """All that must stay the same for a checkpoint to score as it did. It holds no path."""

    features: dict[str, Options]
    """By name, those that the model reads. The option VOCABULARY is a PackedVocabulary's digest."""
    labels: Options
    model: Options
    groups: dict[str, list[str]]
    """The features of each group, in the order in which they enter the model."""
    tables: dict[str, dict[str, list[int]]]
    """For each embedding variable, each feature's first row and number of rows."""
    layout: ModelLayout
    hold_out: dict[str, Any] | None = None
    """The rows that training read, as `hold_out.describe` gives them."""
    inverse_label_fn: str = ""
    """As the run stated it. It changes no weight, so a config may state another, but may not drop it."""

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: bytes) -> CheckpointRecord:
        values = json.loads(text)
        return cls(**{**values, "layout": ModelLayout.from_json(values["layout"])})


def record_of(
    data: DatasetConfig,
    features: Sequence[FeatureConfig],
    vocabularies: Mapping[str, PackedVocabulary],
    model: Model,
) -> CheckpointRecord:
    """The record of a model. `data` and `features` are checked copies; `vocabularies` are by feature."""
    fields = all_fields(data)
    derived = Formulas(data).derived
    names = {feature.feature_name for feature in features}
    embeddings = [module for module in model.submodules if isinstance(module, Embeddings)]
    used = names
    # A model of the user's own may also read features without an Embeddings.
    if type(model).__module__.startswith("easyinput."):
        used = {feature_name(key, names) for module in embeddings for key in module.widths}
    return CheckpointRecord(
        features={
            feature.feature_name: _feature_options(feature, fields, vocabularies.get(feature.feature_name))
            | _origins(feature.input_names, data, fields, derived)
            for feature in features
            if feature.feature_name in used
        },
        labels=_label_options(data, fields) | _origins(data.label_fields, data, fields, derived),
        model=_model_options(data, model),
        groups=_groups(model, used),
        tables=_tables(model, embeddings),
        layout=ModelLayout.of(model),
        inverse_label_fn=model.config.inverse_label_fn,
    )


def feature_name(key: str, names: Collection[str]) -> str:
    """The feature behind a key, which may start with a channel."""
    return key if key in names else key.partition("/")[2]


def changed_options(there: Options, here: Options) -> Iterator[str]:
    """Describes each option that differs between a checkpoint (`there`) and a config (`here`)."""
    for name in dict.fromkeys([*here, *there]):
        if there.get(name) != here.get(name):
            yield f"{name} {_change(there.get(name), here.get(name))}"


def first_other_id(there: PackedVocabulary, here: PackedVocabulary) -> int:
    """The first id that stands for different words in two vocabularies that differ."""
    pairs = enumerate(itertools.zip_longest(there, here))
    return next(index for index, (old, new) in pairs if old != new)


def _change(there: Any, here: Any) -> str:
    texts = ["the default" if value is None else json.dumps(value) for value in (there, here)]
    if isinstance(there, list) and isinstance(here, list) and max(map(len, texts)) > _LONGEST_SHOWN:
        pairs = enumerate(itertools.zip_longest(there, here))
        index, pair = next((index, pair) for index, pair in pairs if pair[0] != pair[1])
        texts = ["nothing" if value is None else json.dumps(value) for value in pair]
        return f"has {texts[0]} there and {texts[1]} here, at position {index}"
    texts = [text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..." for text in texts]
    return f"is {texts[0]} there and {texts[1]} here"


def _options(message: Message, free: Collection[str] = (), path: str = "") -> Options:
    options: Options = {}
    for field, value in message.ListFields():
        if field.name in free:
            continue
        name = path + field.name
        if field.message_type and is_repeated(field):
            for index, part in enumerate(value):
                options |= _options(part, free, f"{name}[{index}].")
        elif field.message_type:
            options |= _options(value, free, f"{name}.")
        elif is_repeated(field):
            options[name] = list(value)
        elif field.name == "activation":
            if (activation := value.removeprefix("tf.nn.")) != field.default_value:
                options[name] = activation
        elif value != field.default_value:
            options[name] = field.enum_type.values_by_number[value].name if field.enum_type else value
    return options


def _feature_options(
    feature: FeatureConfig, fields: Mapping[str, DatasetConfig.Field], vocabulary: PackedVocabulary | None
) -> Options:
    options = _options(feature, _FREE_FEATURE_OPTIONS)
    if vocabulary:
        options.pop("vocab_list", None)
        options[VOCABULARY] = vocabulary.digest
    for name in feature.input_names:
        options |= _field_options(fields[name])
        options[f"{name}.input_type"] = _input_type(fields[name], feature)
    return options


def _origins(
    names: Sequence[str],
    data: DatasetConfig,
    fields: Mapping[str, DatasetConfig.Field],
    derived: Mapping[str, Formula],
) -> Options:
    """How those of the fields that are derived or joined come about."""
    options = _derivation(names, fields, derived)
    read = stored_behind(names, derived)
    for join in (join for join in data.joins if not join.export_only):
        for name in table_fields(join).keys() & set(read):
            options |= _options(join, _FREE_JOIN_OPTIONS, f"{name}.joins.")
            options[f"{name}.joins.table_key"] = list(join.table_key or join.key)
            options |= {f"{key}.input_type as a key": expression_type(fields[key]) for key in join.key}
            inputs = [*join.key, *filter(None, [join.time])]
            for made in (fields[each] for each in inputs if fields[each].events_by):
                options |= _field_options(made)
            options |= _origins(inputs, data, fields, derived)
    return options


def _derivation(
    names: Sequence[str], fields: Mapping[str, DatasetConfig.Field], derived: Mapping[str, Formula]
) -> Options:
    """The expressions behind those of the fields that are derived, and how their own fields are read."""
    options: Options = {}
    for name in derived_behind(names, derived):
        options[f"{name}.expression"] = spelling(derived[name].tree)
        for each in derived[name].names:
            options |= _field_options(fields[each])
            options[f"{each}.input_type in expressions"] = expression_type(fields[each])
    return options


def _input_type(field: DatasetConfig.Field, feature: FeatureConfig) -> str:
    """A number's width is a matter of the file format, unless its decimals become an id."""
    if field.input_type in (DatasetConfig.INT32, DatasetConfig.INT64):
        return "integer"
    if field.input_type in (DatasetConfig.FLOAT, DatasetConfig.DOUBLE) and feature.precision < 0:
        return "float"
    return DatasetConfig.FieldType.Name(field.input_type)


def _field_options(field: DatasetConfig.Field) -> Options:
    options = _options(field, _FREE_FIELD_OPTIONS, f"{field.input_name}.")
    default = default_value(field)
    if default not in (None, b""):
        options[f"{field.input_name}.default_val"] = (
            field.default_val if isinstance(default, bytes) else default
        )
    return options


def _label_options(data: DatasetConfig, fields: Mapping[str, DatasetConfig.Field]) -> Options:
    options: Options = {"label_fields": list(data.label_fields), "label_dim": list(data.label_dim)}
    for name in data.label_fields:
        options |= _options(fields[name], _FREE_FIELD_OPTIONS, f"{name}.")
    return options


def _model_options(data: DatasetConfig, model: Model) -> Options:
    options = _options(model.config, _FREE_MODEL_OPTIONS)
    # An optional group, such as DeepFM's "fm", changes the scores by being there.
    options["the list of the groups that the model reads"] = list(model.read_groups)
    for group in model.config.feature_groups:
        for index, each in enumerate(
            group.sequence_features if group.group_name in model.read_groups else ()
        ):
            options |= _options(each, _FREE_MODEL_OPTIONS, f"{group.group_name}.sequence_features[{index}].")
    return options | _options(data.history_split, _FREE_MODEL_OPTIONS, "history_split.")


def _groups(model: Model, used: Collection[str]) -> dict[str, list[str]]:
    groups = {}
    for group in model.config.feature_groups:
        keys = [
            key for name in group.feature_names for key in ([name] if name in used else expand_names(name))
        ]
        names = dict.fromkeys(feature_name(key, used) for key in keys)
        groups[group.group_name] = [name for name in names if name in used]
    return groups


def _tables(model: Model, embeddings: Sequence[Embeddings]) -> dict[str, dict[str, list[int]]]:
    variable_names = {variable.ref(): name for name, variable in model.named_variables().items()}
    tables: dict[str, dict[str, list[int]]] = {}
    for module in embeddings:
        for key, (table, rows) in module.table_rows().items():
            tables.setdefault(variable_names[table.ref()], {})[key] = [rows.start, len(rows)]
    return tables

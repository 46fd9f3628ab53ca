"""Rejects the rows whose parallel histories do not line up step for step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from easyinput.columns import Array
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.joined_source import key_lists
from easyinput.decode.lists import read_lists, read_nested
from easyinput.decode.problems import Problem
from easyinput.decode.source import Raw
from easyinput.layouts.history_split import mask_of, split_histories
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.schema import Schema


@dataclass(frozen=True)
class _Steps:
    """How many steps each row's history has in the file, and which of them its feature keeps."""

    total: Array
    kept: Array
    start: Array


class SameSteps(FieldStep):
    """Compares each history of a group with the first. It adds no field.

    Args:
        owner: the block of the config that pairs them.
        from_the_end: whether their last steps are paired, and not their first.
    """

    outputs = ()

    def __init__(self, histories: Sequence[FeatureConfig], owner: str, from_the_end: bool) -> None:
        self.inputs = tuple(config.input_names[0] for config in histories)
        self._histories = histories
        self._owner = owner
        self._from_the_end = from_the_end

    def apply(self, reader: FieldReader) -> Mapping[str, Raw]:
        first = _steps(reader, self._histories[0])
        for config in self._histories[1:]:
            self._compare(reader, config, _steps(reader, config), first)
        return {}

    def _compare(self, reader: FieldReader, config: FeatureConfig, steps: _Steps, first: _Steps) -> None:
        ops = reader.ops
        subject = (f'history "{config.feature_name}"',)
        first_name = self._histories[0].feature_name
        way_out = f"or set allow_unequal_lengths: true in {self._owner}."

        def unequal(counts: str) -> str:
            return f'has {counts} of "{first_name}". Give both the same steps, {way_out}'

        def cut_apart(count: str) -> str:
            return (
                f'keeps other steps of its {count} than "{first_name}" does.'
                f" Give both the same max_seq_len and truncate, {way_out}"
            )

        def counts() -> Array:
            return ops.join([ops.format(steps.total), " steps, against the ", ops.format(first.total)])

        are_as_long = ops.equal(steps.total, first.total)
        differ = ~are_as_long & ~ops.equal(steps.kept, first.kept)
        ops.reject(differ, Problem("unequal histories", subject, unequal), counts)
        are_shifted = are_as_long & ~ops.equal(self._paired_end(steps), self._paired_end(first))
        ops.reject(are_shifted, Problem("histories cut apart", subject, cut_apart), lambda: steps.total)

    def _paired_end(self, steps: _Steps) -> Array:
        return steps.start + steps.kept if self._from_the_end else steps.start


def history_checks(schema: Schema) -> list[FieldStep]:
    """A check for each channel of `history_split`, and each attention group, that has several histories."""
    data = schema.data
    checks: dict[tuple[str, ...], FieldStep] = {}

    def add(names: Sequence[str], owner: str, from_the_end: bool) -> None:
        histories = _of_varying_length(schema, names)
        if len(histories) > 1:
            key = tuple(config.feature_name for config in histories)
            checks.setdefault(key, SameSteps(histories, owner, from_the_end))

    if data.HasField("history_split") and not data.history_split.allow_unequal_lengths:
        for names in split_histories(data).values():
            add(names, "history_split", from_the_end=True)
    for group in schema.attended_histories:
        add(group.names, group.owner, from_the_end=any(map(mask_of, group.names)))
    return list(checks.values())


def _of_varying_length(schema: Schema, names: Sequence[str]) -> list[FeatureConfig]:
    """The lists among those features. A padded vector tells nothing of its number of steps."""
    configs = {config.feature_name: config for _, config in schema.feature_configs}
    bare_names = dict.fromkeys(name if name in configs else name.partition("/")[2] for name in names)
    return [
        config
        for config in (configs[name] for name in bare_names if name in configs)
        if config.feature_type in (FeatureConfig.SequenceFeature, FeatureConfig.TagFeature)
        and not config.feature_class
        and schema.rules.fields[config.input_names[0]].width == 1
    ]


def _steps(reader: FieldReader, config: FeatureConfig) -> _Steps:
    ops = reader.ops
    name = config.input_names[0]
    is_sequence = config.feature_type == FeatureConfig.SequenceFeature
    join = reader.rules.joined.get(name)
    if join and is_sequence and join.table.is_by_list:
        # It has a step for each key, so nothing need be looked up.
        total = key_lists(reader, join).lengths
    elif config.seq_multi_sep or config.raw_input_dim > 1:
        separators = (config.separator, config.seq_multi_sep)
        total = read_nested(reader, name, separators, (True, True), config.raw_input_dim).lengths
    else:
        total = read_lists(reader, name, config.separator, keep_empty=is_sequence).lengths
    zeros = ops.zeros(total, "int64")
    limit = min(filter(None, (config.max_seq_len, config.sequence_length)), default=0)
    kept = ops.where(total > limit, zeros + limit, total) if limit else total
    return _Steps(total, kept, total - kept if config.truncate == FeatureConfig.KEEP_LAST else zeros)

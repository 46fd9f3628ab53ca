"""Loading a join's table into memory, through the same reader as any other input."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import Block, Column, Text
from easyinput.config import limits
from easyinput.config.expression_types import TEXT
from easyinput.config.fields import FieldConfig
from easyinput.config.formulas import expression_type
from easyinput.config.join_checks import in_table, join_at
from easyinput.config.join_specs import JoinSpec
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.faults import with_reject
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.field_rules import DTYPES
from easyinput.decode.fields import Field
from easyinput.decode.fractions import IN_A_MICROSECOND, as_floats
from easyinput.decode.join_table import JoinTable, KeyIndex, Timeline, taken
from easyinput.decode.joined_source import read_key
from easyinput.decode.problems import Problem, field_subjects, shown
from easyinput.decode.raws import bytes_of, concatenated, with_a_blank
from easyinput.decode.source import Raw
from easyinput.decode.spelling import spelt
from easyinput.decode.times import Times, holds_timestamps, read_times
from easyinput.errors import ConfigError, DataError, EasyInputError
from easyinput.features.base import Columns, Step
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.decoder import Decoded
from easyinput.reading.plan import Plan, by_step
from easyinput.reading.reader import Reader
from easyinput.schema import Tables

_VALUES = "values"
_MISSING = "missing"
_JOINED = "joined"
_MOST_EXACT_FLOAT32 = 1 << 24


class _Matched(Step):
    """A field of the table's key, or its time, in the type of the rows' field that it is compared with."""

    def __init__(self, spec: JoinSpec, own: Field, name_in_rows: str, is_key: bool) -> None:
        self.inputs = (own.name,)
        self._is_key = is_key
        self._field = _comparable_with(own, spec.row_fields[name_in_rows])
        if not is_key:
            self._field = replace(self._field, keeps_fraction=self._field.dtype.startswith("int"))
        self._advice = f'It is read as {self._field.dtype}, to match the rows\' "{name_in_rows}".'

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        [name] = self.inputs
        rules = replace(reader.rules, fields={name: self._field})
        ops = with_reject(
            reader.ops, lambda mask, problem, *more: reader.ops.reject(mask, self._explained(problem), *more)
        )
        matching = FieldReader(ops, reader.source, rules)
        if self._is_key:
            values, is_missing = read_key(matching, name, is_id=True)
            return {_VALUES: Column(values), _MISSING: Column(is_missing)}
        times = self._times(matching, name)
        problem = Problem(
            "missing time", field_subjects([name]), lambda _: "the time is missing. Fill it in."
        )
        reader.ops.reject(times.missing, problem, lambda: times.seconds)
        return {
            _VALUES: Column(ops.stack([times.seconds, ops.cast(times.nanoseconds, ops.dtype(times.seconds))]))
        }

    def _times(self, reader: FieldReader, name: str) -> Times:
        if self._field.expression_type == "int64" or holds_timestamps(reader.source, name):
            return read_times(reader, name)
        floats, is_missing = read_key(reader, name, is_id=False)
        return Times(floats, reader.ops.zeros(floats, "int64"), is_missing)

    def _explained(self, problem: Problem) -> Problem:
        if problem.cause != "bad number":
            return problem
        fix = "Correct it, or give both fields one type."
        if not self._is_key:
            fix = "Correct it, or set iso_time on the table's field if it holds dates."
        return replace(problem, explain=lambda value: f'"{value}" does not fit. {self._advice} {fix}')


class _Kept(Step):
    """A field that the rows get. It keeps its gaps, so that its rules apply later as to any other field.

    Args:
        is_id: None if it is not known to hold one value, and so stays as the file has it.
    """

    def __init__(self, name: str, is_id: bool | None) -> None:
        self.inputs = (name,)
        self._is_id = is_id

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        [name] = self.inputs
        raw = reader.source.field(name) if self._is_id is None else self._value(reader, name)
        columns: Columns = {_JOINED if raw.joined else _VALUES: raw.column}
        return columns if raw.missing is None else columns | {_MISSING: raw.column.with_values(raw.missing)}

    def _value(self, reader: FieldReader, name: str) -> Raw:
        field = replace(reader.rules.fields[name], default=None)
        reader = FieldReader(reader.ops, reader.source, replace(reader.rules, fields={name: field}))
        values, gaps = (reader.for_ids() if self._is_id else reader).scalars_and_gaps([name])
        return Raw(Column(values.reshape([-1])), None if gaps is None else gaps.reshape([-1]))


def load_table(spec: JoinSpec, tables: Tables) -> JoinTable:
    times = [spec.options.table_time, *(spec.fields[name].input_name for name in spec.later_times)]
    opened = functools.partial(
        tables.reader, spec.options.path, spec.options.table, times=[name for name in times if name]
    )
    with in_table(join_at(spec.index, "table")):
        return _Loader(spec, opened).table()


class _Loader:
    """Reads one table. Entries whose key is missing are left out, since they match nothing."""

    def __init__(self, spec: JoinSpec, opened: Callable[..., Reader]) -> None:
        self._spec = spec
        self._opened = opened
        self._reader = opened(_stand_ins(spec))
        options = spec.options
        rules = self._reader.schema.rules
        pairs = zip(options.table_key or options.key, options.key, strict=True)
        self._keys = [_Matched(spec, rules.fields[own], name, is_key=True) for own, name in pairs]
        own_time = rules.fields.get(options.table_time)
        self._times = [_Matched(spec, own_time, options.time, is_key=False)] if own_time else []
        singles = {name: is_id for name, is_id in spec.singles.items() if name not in spec.later_times}
        self._kept = {name: _Kept(each.input_name, singles.get(name)) for name, each in spec.fields.items()}
        self._plan = Plan([*self._keys, *self._times, *self._kept.values()], rules, encoded=False)

    def table(self) -> JoinTable:
        spec = self._spec
        parts = self._parts()
        keys = [concatenated(parts.pop(step)).column.values for step in self._keys]
        if not len(keys[0]):
            raise DataError(f"{spec.path}: the table has no entry with a key. Check table_key.")
        index, numbers = KeyIndex.of(keys)
        times = [part for step in self._times for part in self._comparable(parts.pop(step))]
        order = (
            np.lexsort([*times[::-1], numbers]) if times or len(index) < len(numbers) else _inverse(numbers)
        )
        self._refuse_repeats(keys, order, [each[order] for each in (numbers, *times)])
        timeline = None
        if times:
            firsts = np.searchsorted(numbers[order], np.arange(len(index) + 2))
            starts, *nanoseconds = (np.append(each[order], each[:1]) for each in times)
            timeline = Timeline(starts, firsts, *nanoseconds)
        order = np.append(order, len(order))
        fields = {
            name: taken(concatenated(with_a_blank(parts.pop(step))), order)
            for name, step in self._kept.items()
        }
        may_be_lists = {spec.list_key, *spec.unread_keys}
        plain_keys = [
            name
            for name, values in zip(spec.options.key, keys, strict=True)
            if name in may_be_lists and not _holds_lists(values, spec.separator)
        ]
        is_single = spec.may_be_single and (not plain_keys or _has_whole_sequences(spec, fields))
        is_by_list = bool(spec.list_key) and not is_single
        is_current = functools.partial(_is_current, self._opened, _versions(self._reader))
        return JoinTable(index, timeline, fields, _cells(keys, 0), is_by_list, plain_keys, is_current)

    def _parts(self) -> dict[Step, list[Raw]]:
        """Each step's values, block by block."""
        self._check_size(self._reader.files.size)
        tracker = BadRowTracker(self._reader.schema.data)
        parts: dict[Step, list[Raw]] = {step: [] for step in self._plan.steps}
        size = 0
        with contextlib.closing(self._reader.scan(self._plan, observe=self._raws)) as blocks:
            for decoded in blocks:
                tracker.add(decoded)
                for step, raw in decoded.observation.items():
                    parts[step].append(raw)
                    size += bytes_of(raw)
                self._check_size(size)
        tracker.close()
        return parts

    def _raws(self, decoded: Decoded) -> dict[Step, Raw]:
        rows = self._keyed_rows(decoded.block)
        raws = {}
        for step, columns in by_step(decoded.block.columns).items():
            missing = columns[_MISSING].values if _MISSING in columns and isinstance(step, _Kept) else None
            raws[step] = taken(
                Raw(columns.get(_JOINED) or columns[_VALUES], missing, _JOINED in columns), rows
            )
        return raws

    def _keyed_rows(self, block: Block) -> np.ndarray:
        return np.flatnonzero(
            ~np.logical_or.reduce([block.columns[step, _MISSING].values for step in self._keys])
        )

    def _comparable(self, parts: Sequence[Raw]) -> list[np.ndarray]:
        """The times: as floats if a side is declared so, or else as integers and any nanoseconds."""
        times, nanoseconds = np.concatenate([raw.column.values for raw in parts]).T
        nanoseconds = nanoseconds.astype(np.int64)
        options = self._spec.options
        dtypes = {
            options.table_time: self._reader.schema.rules.fields[options.table_time].dtype,
            f"{options.time} of the rows": DTYPES[self._spec.row_fields[options.time].input_type],
        }
        for name, dtype in dtypes.items():
            if dtype == "float32" and times.max() > _MOST_EXACT_FLOAT32:
                raise ConfigError(
                    f"{self._spec.title}: the time {name} is a FLOAT, which rounds times such as"
                    f" {times.max():.0f}, so a row could get an entry from its future. Declare it DOUBLE."
                )
            if dtype.startswith("float") and (nanoseconds % IN_A_MICROSECOND).any():
                raise ConfigError(
                    f"{self._spec.title}: the time {name} is a float, which cannot hold the table's"
                    " nanoseconds, so a row could get an entry from its future. Declare it INT64."
                )
        if any(each.startswith("float") for each in dtypes.values()):
            return [as_floats(CompiledBackend(), times, nanoseconds)]
        return [times, nanoseconds] if nanoseconds.any() else [times]

    def _check_size(self, size: int) -> None:
        total = limits.TABLE_BYTES._replace(what=f"the bytes of the table {self._spec.path}")
        fix = "Give it fewer rows or fields, join it to the rows beforehand"
        limits.check_total(total, size, ("data_config",), self._reader.schema.data, fix)

    def _refuse_repeats(
        self, keys: Sequence[np.ndarray], order: np.ndarray, ordered: Sequence[np.ndarray]
    ) -> None:
        repeats = np.flatnonzero(np.logical_and.reduce([each[1:] == each[:-1] for each in ordered]))
        if not len(repeats):
            return
        first = repeats[np.argmin(order[repeats + 1])]
        earlier, later = self._places(order[first : first + 2].tolist())
        key = shown(b", ".join(_cells(keys, order[first])))
        if self._times:
            raise DataError(f'{later}: the key "{key}" has an entry of that time at {earlier} too. Keep one.')
        raise DataError(
            f'{later}: the key "{key}" is at {earlier} too. Keep one, add a field to the key, or set time and'
            " table_time if the entries follow each other in time."
        )

    def _places(self, entries: list[int]) -> Iterator[str]:
        """Only a message needs them, so the table is read again."""
        start = 0
        for decoded in self._reader.scan(self._plan):
            rows = self._keyed_rows(decoded.block)
            yield from (decoded.place(rows[at - start]) for at in entries if start <= at < start + len(rows))
            start += len(rows)


def _comparable_with(own: Field, of_rows: FieldConfig) -> Field:
    """The table's field with the type of the rows'. Dates match seconds, and a float keeps its fractions."""
    if expression_type(of_rows) != TEXT and own.expression_type != TEXT:
        return own
    dtype = DTYPES[of_rows.input_type]
    default = own.default_text or None if dtype == "string" else None
    return replace(own, dtype=dtype, default=default, is_time=of_rows.iso_time)


def _stand_ins(spec: JoinSpec) -> list[FeatureConfig]:
    """Features for the table's own reader, since formats go by how a field is read."""
    own_names = {name: field.input_name for name, field in spec.fields.items()}
    stand_ins = []
    for feature in spec.features:
        if own_names.keys() >= set(feature.input_names):
            stand_ins.append(FeatureConfig())
            stand_ins[-1].CopyFrom(feature)
            stand_ins[-1].input_names[:] = [own_names[name] for name in feature.input_names]
    stand_ins = [each for each in stand_ins if each.feature_type != FeatureConfig.ExprFeature]
    singles = [*(spec.options.table_key or spec.options.key), *(own_names[name] for name in spec.singles)]
    stand_ins += [
        FeatureConfig(input_names=[name], feature_type=FeatureConfig.PassThroughFeature) for name in singles
    ]
    for number, feature in enumerate(stand_ins):
        feature.feature_name = f"{feature.input_names[0]} ({number})"
    return stand_ins


def _versions(reader: Reader) -> list[Hashable]:
    return [(file.identity, file.stored) for file in reader.files.files]


def _is_current(opened: Callable[[], Reader], versions: list[Hashable]) -> bool:
    try:
        return _versions(opened()) == versions
    except (EasyInputError, OSError):
        # Files that cannot be listed now are no reason to give up the entries in memory.
        return True


def _cells(keys: Sequence[np.ndarray], row: int) -> list[bytes]:
    return [spelt(Raw(Column(values[row : row + 1]))).tolist()[0] for values in keys]


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _has_whole_sequences(spec: JoinSpec, fields: Mapping[str, Raw]) -> bool:
    """Whether an entry holds a list of steps, or of a later join's keys."""
    lists = [(feature.input_names[0], feature.separator) for feature in spec.sequences]
    lists += [(later.list_key, later.separator) for later in spec.next_joins]
    for name, separator in lists:
        raw = fields.get(name)
        if raw and raw.column.splits and (not raw.joined or (raw.column.lengths > 1).any()):
            return True
        if raw and (spec.fields[name].bracketed or _holds_lists(raw.column.values, separator)):
            return True
    return False


def _holds_lists(values: np.ndarray | Text, separator: str) -> bool:
    return isinstance(values, Text) and bool(
        (CompiledBackend().split(values, separator, True).lengths > 1).any()
    )

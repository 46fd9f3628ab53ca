"""The rows' fields together with those of their entries in the joins' tables, on either backend."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from easyinput.columns import Array, Column, splits_of
from easyinput.decode import ragged
from easyinput.decode.backend import Backend
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.faults import is_known_clear, with_reject
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.formulas import Evaluator
from easyinput.decode.fractions import as_floats
from easyinput.decode.join import Join
from easyinput.decode.join_table import Timeline
from easyinput.decode.lists import read_lists
from easyinput.decode.problems import Problem, field_subjects
from easyinput.decode.source import ExtendedSource, Raw, Source
from easyinput.decode.times import Times, read_times
from easyinput.protos.dataset_pb2 import Join as JoinConfig

_LIST_FOR_ONE_VALUE = "list for one value"


@dataclass(frozen=True)
class Lookup:
    """What the keys of some rows have found in a table."""

    entries: Column
    """The number of each row's entry, or a list of them for a list of keys."""
    keys: Sequence[Array]
    """Each field of the key. These and the next two have a value for each of `entries`."""
    times: Array | None
    is_missing: Array
    """Marks where the row gives no key, or no time."""
    is_faulty: Array | None
    """Marks the rows that were rejected."""
    is_empty: Array | None = None
    """Marks the rows whose empty list of keys was looked up as one missing key, for the table's defaults."""

    def counted(self, ops: Backend) -> Array:
        """Marks those of `entries` that stand for a key of the row."""
        if self.is_empty is None:
            return ~ops.zeros(self.entries.values, "bool")
        return ~ops.take(self.is_empty, ops.row_ids(self.entries.splits[0]))

    def unmatched(self, ops: Backend, join: Join) -> Array:
        """Marks those of `entries` whose key has found none."""
        lacks_entry = self.entries.values >= len(join.table)
        return lacks_entry if self.is_empty is None else lacks_entry & self.counted(ops)

    def spelt_keys(self, ops: Backend) -> Array:
        texts = [key if ops.dtype(key) == "string" else ops.format(key) for key in self.keys]
        texts = [ops.zeroed(text, self.is_missing) for text in texts[:1]] + texts[1:]
        return ops.join([part for text in texts for part in (", ", text)][1:])


class JoinedSource(ExtendedSource):
    """A source with the joined fields too. A key is looked up once, when the first of them is asked for."""

    def __init__(self, ops: Backend, base: Source, rules: FieldRules) -> None:
        super().__init__(base, rules.joined)  # type: ignore[arg-type]
        self._ops = ops
        self._rules = rules
        self._lookups: dict[Join, Lookup] = {}
        self._raws: dict[str, Raw] = {}

    def field(self, name: str) -> Raw:
        if name not in self._rules.joined:
            return self._base.field(name)
        if name not in self._raws:
            self._raws[name] = self._joined_field(self._rules.joined[name], name)
        return self._raws[name]

    def faulty_rows(self, name: str) -> Array | None:
        join = self._rules.joined.get(name)
        return self.lookup(join).is_faulty if join else None

    def lookup(self, join: Join) -> Lookup:
        """It rejects the rows with a key that cannot be read, and under BAD_ROW those without an entry."""
        if join not in self._lookups:
            self._lookups[join] = self._look_up(join)
        return self._lookups[join]

    def _joined_field(self, join: Join, name: str) -> Raw:
        ops = self._ops
        entries = self.lookup(join).entries
        if name == join.has_entry:
            return Raw(Column(ops.cast(~_lacks_entry(ops, join, self.lookup(join)), "int64")))
        raw = join.table.take(ops, name, entries.values)
        return as_cells(raw, entries.splits[0]) if entries.splits else raw

    def _look_up(self, join: Join) -> Lookup:
        faults: list[Array] = []

        def reject(
            mask: Array, problem: Problem, shown: Callable[[], Array], splits: Sequence[Array] = ()
        ) -> None:
            if problem.cause == _LIST_FOR_ONE_VALUE:
                problem = replace(problem, explain=functools.partial(_undeclared_list, join))
            self._ops.reject(mask, problem, shown, splits)
            if not splits and not is_known_clear(mask):
                faults.append(self._ops.reshape(mask, [-1]))

        ops = with_reject(self._ops, reject)
        lookup = find_entries(FieldReader(ops, self, self._rules), join)
        if not join.table.is_by_list:
            _reject_lists(ops, join, lookup)
        if join.spec.options.on_missing == JoinConfig.BAD_ROW:
            problem = Problem("no entry", (join.spec.title,), functools.partial(_no_entry, join))
            is_unmatched = lookup.unmatched(ops, join)
            ops.reject(is_unmatched, problem, lambda: lookup.spelt_keys(ops), lookup.entries.splits)
        inherited = (self.faulty_rows(name) for name in join.inputs)
        faults += [mask for mask in inherited if mask is not None]
        return replace(lookup, is_faulty=functools.reduce(operator.or_, faults) if faults else None)


def with_joins(reader: FieldReader) -> FieldReader:
    """A reader that also has the joined fields."""
    if not reader.rules.joined:
        return reader
    return FieldReader(reader.ops, joined_source(reader), reader.rules)


def joined_source(reader: FieldReader) -> JoinedSource:
    """The reader's own source if that is one, so that no key is looked up twice."""
    if isinstance(reader.source, JoinedSource):
        return reader.source
    return JoinedSource(reader.ops, reader.source, reader.rules)


def joined_cells(source: Source, rules: FieldRules, names: Iterable[str]) -> dict[str, Raw]:
    """Those of the fields that are joined, for showing or copying. No row is rejected."""
    joined = JoinedSource(CompiledBackend(), source, rules)
    return {name: joined.field(name) for name in names if name in rules.joined}


def looked_up(source: Source, rules: FieldRules, join: Join) -> Lookup:
    """For all the rows of a source. A key that cannot be read is some other key here, and no error."""
    with np.errstate(all="ignore"):
        return find_entries(with_joins(FieldReader(CompiledBackend(), source, rules)), join)


def joined_bytes(source: Source, rules: FieldRules, join: Join) -> np.ndarray | int:
    """For each row, about what the lists of its entries decode to, if a table has long ones."""
    if (sizes := join.table.long_entries) is None:
        return 0
    entries = looked_up(source, rules, join).entries
    taken = sizes[entries.values]
    return np.diff(splits_of(taken)[entries.splits[0]]) if entries.splits else taken


def as_cells(raw: Raw, splits: Array) -> Raw:
    """The rows of a field, grouped into lists."""
    return replace(raw, column=raw.column.grouped(splits), has_cells=True)


def key_lists(reader: FieldReader, join: Join) -> Column:
    """The items of a key that is a list, in the file's own type."""
    spec = join.spec
    lists = read_lists(reader.for_ids(), spec.list_key, spec.separator, keep_empty=True)
    ops = reader.ops
    mark = reader.rules.fields[spec.list_key].pair_separator
    if mark and ops.dtype(lists.values) == "string":
        # The items of a weighted Tag are keys without their weights.
        keys, _ = ops.cut_at_last(lists.values, mark)
        lists = lists.with_values(reader.for_field(spec.list_key).trimmed(keys))
    if spec.gives_steps:
        return lists
    is_text = ops.dtype(lists.values) == "string"
    if is_text and reader.source.field(spec.list_key).has_cells and spec.list_key in join.table.plain_keys:
        # An earlier join has given a cell for each of its keys, and a cell may hold several.
        items = _or_a_blank(ops, ops.split(lists.values, spec.separator, True))
        keys = reader.for_field(spec.list_key).trimmed(items.values)
        lists = Column(keys, (ops.take(items.splits[0], lists.splits[0]),))
    return lists


def _keys_to_look_up(reader: FieldReader, join: Join) -> tuple[Column, Array | None]:
    """The lists of keys, and `Lookup.is_empty`."""
    spec = join.spec
    lists = key_lists(reader, join)
    earlier = reader.rules.joined.get(spec.list_key)
    is_empty = joined_source(reader).lookup(earlier).is_empty if earlier else None
    if not spec.may_be_single or spec.gives_steps:
        return lists, is_empty
    is_empty = lists.lengths < 1 if is_empty is None else is_empty | (lists.lengths < 1)
    is_text = reader.ops.dtype(lists.values) == "string"
    # The key may be one value, and a missing one must then give the defaults.
    return _or_a_blank(
        reader.ops, lists if is_text else reader.items(lists, spec.list_key, "string")
    ), is_empty


def find_entries(reader: FieldReader, join: Join) -> Lookup:
    """Whatever `on_missing` says. The reader must have the joined fields that the key needs."""
    ops = reader.ops
    table = join.table
    list_key = join.spec.list_key if table.is_by_list else ""
    read = {name: _values(reader, name, is_id=True) for name in join.keys if name != list_key}
    times = _times(reader, join.time, table.timeline) if table.timeline else None
    splits: tuple[Array, ...] = ()
    is_empty = None
    if list_key:
        lists, is_empty = _keys_to_look_up(reader, join)
        items, gaps = reader.for_ids().items_and_gaps(lists, list_key)
        splits = items.splits
        rows = ops.row_ids(splits[0]) if read or times else None
        times = times and Times(*(ops.take(each, rows) for each in times))
        read = {name: (ops.take(values, rows), ops.take(mask, rows)) for name, (values, mask) in read.items()}
        read[list_key] = _comparable(ops, items.values, gaps)
    keys = [read[name][0] for name in join.keys]
    entries = table.index.find(ops, keys)
    is_missing = functools.reduce(operator.or_, (mask for _, mask in read.values()))
    if table.timeline and times:
        entries = table.timeline.find(ops, entries, times.seconds, times.nanoseconds)
        is_missing = is_missing | times.missing
    entries = ops.where(is_missing, ops.constant([len(table)], "int64"), entries)
    return Lookup(Column(entries, splits), keys, times and times.seconds, is_missing, None, is_empty)


def read_key(reader: FieldReader, name: str, is_id: bool) -> tuple[Array, Array]:
    """A stored field of a key or a time, as it is compared, and which rows lack it."""
    ops = reader.ops
    dtype = "int64" if reader.rules.fields[name].is_time else None
    values, gaps = (reader.for_ids() if is_id else reader).scalars_and_gaps([name], dtype)
    return _comparable(ops, ops.reshape(values, [-1]), None if gaps is None else ops.reshape(gaps, [-1]))


def _values(reader: FieldReader, name: str, is_id: bool) -> tuple[Array, Array]:
    if name not in reader.rules.derived:
        return read_key(reader, name, is_id)
    return _comparable(reader.ops, Evaluator(reader).derived([name])[name], None)


def _times(reader: FieldReader, name: str, timeline: Timeline) -> Times:
    """In the type of the table's times."""
    ops = reader.ops
    field = reader.rules.fields[name]
    dtype = timeline.times.dtype.name
    if not (field.is_time or field.keeps_fraction):
        values, gaps = _values(reader, name, is_id=False)
        return Times(ops.cast(values, dtype), ops.zeros(values, "int64"), gaps)
    times = read_times(reader, name)
    return (
        times
        if dtype == "int64"
        else times._replace(seconds=as_floats(ops, times.seconds, times.nanoseconds))
    )


def _comparable(ops: Backend, values: Array, gaps: Array | None) -> tuple[Array, Array]:
    dtype = ops.dtype(values)
    if dtype == "string":
        return values, ops.is_empty(values)
    values = ops.cast(values, "float64" if dtype.startswith("float") else "int64")
    return values, ops.zeros(values, "bool") if gaps is None else gaps


def _or_a_blank(ops: Backend, texts: Column) -> Column:
    """An empty list becomes one of a missing key."""
    blanks = ops.take(ops.zero("string"), ops.zeros(texts.lengths, "int64"))
    return ragged.choose_rows(ops, texts.lengths < 1, ragged.singletons(ops, blanks), texts)


def _reject_lists(ops: Backend, join: Join, lookup: Lookup) -> None:
    """A list of keys that is taken for one key would miss in silence."""
    for name, key in zip(join.keys, lookup.keys, strict=True):
        if name in join.table.plain_keys and ops.dtype(key) == "string":
            counts = ops.split(key, join.spec.separator, True).lengths
            problem = Problem(_LIST_FOR_ONE_VALUE, field_subjects([name]), str)
            ops.reject(counts > 1, problem, functools.partial(ops.format, counts))


def _lacks_entry(ops: Backend, join: Join, lookup: Lookup) -> Array:
    """Marks the rows that have a key without an entry."""
    entries = lookup.entries
    is_unmatched = lookup.unmatched(ops, join)
    return ragged.select(ops, entries, is_unmatched).lengths > 0 if entries.splits else is_unmatched


def _no_entry(join: Join, key: str) -> str:
    when = " at the row's time" if join.time else ""
    return f'the table has no entry for "{key}"{when}. Add one, or set on_missing to DEFAULTS or DROP.'


def _undeclared_list(join: Join, count: str) -> str:
    return (
        f'has {count} values, but {join.spec.title} takes one. If the key is a list, set its separator: "|".'
    )

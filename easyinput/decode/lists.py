"""A field as lists, whether the file joins their items in one text or stores them natively.

Items keep the file's type here; `FieldReader.items` converts them.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

from easyinput.columns import Array, Column
from easyinput.decode import brackets, maps, problems, ragged
from easyinput.decode.backend import FLOAT_LIMITS
from easyinput.decode.convert import Site, to_text
from easyinput.decode.faults import is_known_clear, with_reject
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import null_texts
from easyinput.decode.source import NamedSource, Raw
from easyinput.kernels.brackets import NULLS
from easyinput.kernels.numbers import NULL_WORDS


def read_lists(reader: FieldReader, name: str, separator: str, keep_empty: bool) -> Column:
    ops = reader.ops
    reader = reader.for_field(name)
    raw = reader.source.field(name)
    if raw.has_cells:
        return _items_of_cells(reader, name, raw, separator, keep_empty)
    if maps.is_map(reader, name, raw):
        raw = Raw(maps.joined_pairs(reader, name, raw.column, reader.rules.fields[name].pair_separator))
    while len(raw.column.splits) > 1:
        raw = reader.only_items(raw.column, name)
    is_text = ops.dtype(raw.column.values) == "string"
    if is_text and not raw.column.splits:
        return _split_cells(reader, name, raw.column.values, separator, keep_empty)
    lists = _native_items(reader, raw, keep_empty)
    field = reader.rules.fields[name]
    has_no_cells = field.keeps_lone_gap and not raw.joined
    if has_no_cells and is_text and not keep_empty:
        # A step of a history may itself be a list, as genres are. A Tag takes its items.
        items = _split(reader, lists.values, separator, keep_empty=False)
        lists = Column(items.values, (ops.take(items.splits[0], lists.splits[0]),))
    if field.default is None and (has_no_cells or not (is_text or reader.rules.nulls_of(name))):
        return lists
    if ops.dtype(lists.values) in FLOAT_LIMITS:
        lists = _without_null_cells(reader, name, lists)
        return _filled(reader, name, lists, _defaults_of_empty(reader, name, lists, separator, keep_empty))
    if not is_text:
        lists = lists.with_values(to_text(ops, lists.values, None, Site((name,), lists.splits)))
    alone = ops.equal(lists.lengths, 1)
    cells = ragged.first_items(ops, lists.values, lists.splits[0], alone)
    is_cell = lists.lengths < 2
    if not raw.joined or (field.bracketed and not is_text):
        is_cell = is_cell & ops.is_empty(reader.clean(cells, name))
    if is_known_clear(is_cell if field.default_text else is_cell & alone):
        return lists
    cells = ops.zeroed(cells, ~is_cell)
    return ragged.choose_rows(ops, is_cell, _split_cells(reader, name, cells, separator, keep_empty), lists)


def read_nested(
    reader: FieldReader, name: str, separators: tuple[str, str], keep_empty: tuple[bool, bool], width: int = 1
) -> Column:
    """Lists of lists. Where nothing marks the inner ones, each takes `width` items of a flat list."""
    ops = reader.ops
    reader = reader.for_field(name)
    raw = reader.source.field(name)
    if raw.has_cells:
        steps = read_lists(
            _cell_reader(reader, name, raw), name, separators[1] or separators[0], keep_empty[1]
        )
        steps = steps.grouped(raw.column.splits[0])
        return steps if keep_empty[0] else ragged.without_empty_lists(ops, steps)
    has_inner_text = bool(separators[1]) and ops.dtype(raw.column.values) == "string"

    def nested(flat: Column, is_joined: bool) -> Column:
        if is_joined:
            return _split(reader, flat.values, separators[1], keep_empty[1]).grouped(flat.splits[0])
        complaint = f"does not divide into vectors of {width}. Check raw_input_dim and seq_multi_sep."
        reject_count(reader, name, flat.lengths % width > 0, complaint)
        return ragged.chunks(ops, flat, width)

    if len(raw.column.splits) > 1:
        lists = _native_items(reader, raw, keep_empty[1])
        if has_inner_text and raw.joined:
            items = _split(reader, lists.values, separators[1], keep_empty[1])
            lists = Column(items.values, (lists.splits[0], ops.take(items.splits[0], lists.splits[1])))
        lists = lists if keep_empty[0] else ragged.without_empty_lists(ops, lists)
    elif ops.dtype(raw.column.values) == "string":
        return nested(
            read_lists(reader, name, separators[0], keep_empty[0] or not has_inner_text), has_inner_text
        )
    else:
        # The default is text with both separators, so it goes in once the numbers are nested.
        bare = replace(reader.rules, fields={name: replace(reader.rules.fields[name], default=None)})
        lists = nested(read_lists(FieldReader(ops, reader.source, bare), name, separators[0], True), False)
    if not reader.rules.fields[name].default_text:
        return lists
    defaults = _defaults_of_empty(reader, name, lists, separators[0], keep_empty[0])
    return _filled(reader, name, lists, nested(defaults, bool(separators[1])))


def read_exactly(
    reader: FieldReader, name: str, separator: str, width: int, dtype: str | None, is_label: bool = False
) -> Array:
    """`[rows, width]`, from lists that are just so long. Unless it is a label, an empty one gives zeros."""
    ops = reader.ops
    lists = read_lists(reader, name, separator, keep_empty=True)
    misfit = ~ops.equal(lists.lengths, width)
    empty = lists.lengths < 1
    if is_label:
        ops.reject(empty, problems.missing_label([name]), lambda: lists.lengths)
    option = "label_dim and label_sep" if is_label else "input_dim"
    reject_count(reader, name, misfit & ~empty, f"does not have {width} values. Check {option}.")
    if is_label:
        items, gaps = reader.item_numbers(lists, name, dtype or reader.rules.fields[name].dtype)
        ops.reject(gaps, problems.gap_in_label(name), lambda: items, lists.splits)
    else:
        items = reader.items(lists, name, dtype).values
    if ops.dtype(items) != "string":
        return ops.to_dense(lists.with_values(items), width)
    positions = ragged.singletons(ops, items).splits[0][1:]
    return ops.take(ragged.after_a_zero(ops, items), ops.to_dense(lists.with_values(positions), width))


def reject_count(
    reader: FieldReader, name: str, mask: Array, complaint: str, splits: tuple[Array, ...] = ()
) -> None:
    """Reject the rows of lists of a wrong length, showing the field's cell."""
    ops = reader.ops

    def cells() -> Array:
        column = reader.source.field(name).column
        shown = ops.join(["a list of ", ops.format(column.lengths)]) if column.splits else column.values
        return ops.take(shown, ops.row_ids(splits[0])) if splits else shown

    ops.reject(mask, problems.wrong_count(name, complaint), cells, splits)


def _cell_reader(reader: FieldReader, name: str, raw: Raw) -> FieldReader:
    """For a field of lists of cells: a reader with a row for each cell. A bad one spoils its whole list."""

    def reject(
        mask: Array, problem: problems.Problem, shown: Callable[[], Array], splits: Sequence[Array] = ()
    ) -> None:
        reader.ops.reject(mask, problem, shown, (raw.column.splits[0], *splits))

    cells = copy.copy(reader)
    cells.ops = with_reject(reader.ops, reject)
    cells.source = NamedSource({name: Raw(raw.column.inner, raw.missing, raw.joined)})
    return cells


def _items_of_cells(reader: FieldReader, name: str, raw: Raw, separator: str, are_steps: bool) -> Column:
    """A step for each cell, so that the list stays beside its keys. Or else all the items of all cells."""
    ops = reader.ops
    cells = _cell_reader(reader, name, raw)
    rows = raw.column.splits[0]
    if not are_steps:
        items = read_lists(cells, name, separator, keep_empty=False)
        return Column(items.values, (ops.take(items.splits[0], rows),))
    values, gaps = cells.scalars_and_gaps([name])
    if gaps is not None and ops.dtype(values) not in FLOAT_LIMITS:
        # Only as text does an item of a list tell a missing integer from 0.
        values = ops.zeroed(ops.format(values), gaps)
    return Column(ops.reshape(values, [-1]), (rows,))


def _split(reader: FieldReader, text: Array, separator: str, keep_empty: bool) -> Column:
    lists = reader.ops.split(text, separator, keep_empty)
    items = reader.trimmed(lists.values)
    if items is lists.values:
        return lists
    lists = lists.with_values(items)
    return lists if keep_empty else ragged.select(reader.ops, lists, ~reader.ops.is_empty(items))


def _split_cells(reader: FieldReader, name: str, cells: Array, separator: str, keep_empty: bool) -> Column:
    ops = reader.ops
    field = reader.rules.fields[name]
    if field.bracketed:
        lists = _unbracketed(reader, name, _printed_cells(reader, name, cells), keep_empty)
        if not field.default_text:
            return lists
        return _filled(reader, name, lists, _defaults_of_empty(reader, name, lists, separator, keep_empty))
    cleaned = reader.clean(cells, name)
    if field.bracketed is None:
        ops.reject(ops.is_plainly_a_list(cleaned), brackets.undeclared_list(name), lambda: cleaned)
    # Trimming a cell would cut into a separator such as a tab or ", " at its end, and move or spoil an item.
    is_cut_by_trimming = separator != separator.strip() and separator != " "
    cells = ops.zeroed(cells, ops.is_empty(cleaned)) if is_cut_by_trimming else cleaned
    if field.dtype != "string":
        cells = ops.zeroed(cells, ops.parse(cells, "int64", NULL_WORDS).missing)
    if field.default_text:
        cells = ops.where(ops.is_empty(cells), ops.constant([field.default_text], "string"), cells)
    return _split(reader, cells, separator, keep_empty)


def _printed_cells(reader: FieldReader, name: str, cells: Array) -> Array:
    """The cells of a bracketed field, empty where they spell a null."""
    ops = reader.ops
    cells = reader.clean(cells, name)
    if reader.rules.fields[name].dtype != "string":
        cells = ops.zeroed(cells, ops.parse(cells, "int64", NULL_WORDS).missing)
    return ops.zeroed(cells, ops.look_up(cells, null_texts(NULLS)) < len(NULLS))


def _unbracketed(reader: FieldReader, name: str, cells: Array, keep_empty: bool) -> Column:
    lists, is_bad = reader.ops.unbracket(cells)
    reader.ops.reject(is_bad, brackets.bad_list(name), lambda: cells)
    return _native_items(reader, Raw(lists), keep_empty)


def _native_items(reader: FieldReader, raw: Raw, keep_empty: bool) -> Column:
    """A lone number is a list of one, or of none if it is missing."""
    ops = reader.ops
    lists = raw.column
    blank = raw.missing
    if not lists.splits:
        lists = ragged.singletons(ops, lists.values)
        keep_empty = False
    if ops.dtype(lists.values) == "string":
        lists = lists.with_values(reader.trimmed(lists.values))
        blank = ops.is_empty(lists.values)
    elif ops.dtype(lists.values) in FLOAT_LIMITS:
        blank = ops.is_nan(lists.values) if blank is None else blank | ops.is_nan(lists.values)
    return lists if keep_empty or blank is None else ragged.select(ops, lists, ~blank)


def _without_null_cells(reader: FieldReader, name: str, lists: Column) -> Column:
    """A null spelling stands for a whole cell, so only a list's one number can be one."""
    ops = reader.ops
    _, is_null = reader.without_nulls(lists.values, ops.zeros(lists.values, "bool"), name)
    return ragged.select(ops, lists, ~is_null | ops.take(lists.lengths > 1, ops.row_ids(lists.splits[0])))


def _defaults_of_empty(
    reader: FieldReader, name: str, lists: Column, separator: str, keep_empty: bool
) -> Column:
    """The items of the field's default for each empty row, and none for the others."""
    ops = reader.ops
    field = reader.rules.fields[name]
    default = ops.constant([field.default_text], "string")
    cells = ops.zeroed(ops.take(default, ops.zeros(lists.lengths, "int64")), lists.lengths > 0)
    if field.bracketed and field.default_text.startswith(b"["):
        return _unbracketed(reader, name, cells, keep_empty)
    return _split(reader, cells, separator, keep_empty)


def _filled(reader: FieldReader, name: str, lists: Column, defaults: Column) -> Column:
    """With the text `defaults` in the empty rows, in a type that holds both."""
    ops = reader.ops
    if ops.dtype(lists.values) in FLOAT_LIMITS:
        reader.reject_rounded(lists, name)
        lists = lists.with_values(ops.cast(lists.values, "float64"))
        defaults = defaults.with_values(reader.item_numbers(defaults, name, "float64")[0])
    elif ops.dtype(lists.values) != "string":
        lists = lists.with_values(ops.format(lists.values))
    return ragged.choose_rows(ops, lists.lengths < 1, defaults, lists)

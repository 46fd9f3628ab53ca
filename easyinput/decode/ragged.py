"""Reshaping lists, for either backend."""

from __future__ import annotations

import math

from easyinput.columns import Array, Column
from easyinput.decode.backend import Backend
from easyinput.decode.faults import is_known_clear


def take_ranges(ops: Backend, items: Column, starts: Array, lengths: Array) -> Column:
    """A list for each start, of that many consecutive items."""
    index = ops.ranges(starts, lengths)
    if items.splits:
        taken = take_ranges(
            ops, items.inner, ops.take(items.starts, index.values), ops.take(items.lengths, index.values)
        )
    else:
        taken = Column(ops.take(items.values, index.values))
    return taken.grouped(index.splits[0])


def truncate(ops: Backend, lists: Column, limit: int, keep_last: bool = False) -> Column:
    lengths = lists.lengths
    is_too_long = lengths > limit
    if is_known_clear(is_too_long):
        return lists
    kept = ops.where(is_too_long, ops.constant([limit], "int64"), lengths)
    return take_ranges(ops, lists.inner, lists.starts + (lengths - kept) if keep_last else lists.starts, kept)


def select(ops: Backend, lists: Column, keep: Array) -> Column:
    """The innermost items that `keep` marks."""
    splits = ops.take(ops.splits_of(ops.cast(keep, "int64")), lists.splits[-1])
    return Column(ops.take(lists.values, ops.nonzero(keep)), (*lists.splits[:-1], splits))


def without_empty_lists(ops: Backend, nested: Column) -> Column:
    lengths = nested.inner.lengths
    kept = select(ops, Column(lengths, nested.splits[:1]), lengths > 0)
    return Column(nested.values, (kept.splits[0], ops.splits_of(kept.values)))


def singletons(ops: Backend, values: Array) -> Column:
    return Column(values, (ops.splits_of(ops.zeros(values, "int64") + 1),))


def choose_rows(ops: Backend, mask: Array, chosen: Column, other: Column) -> Column:
    """Each row's list from `chosen` where `mask` is set, else from `other`."""
    levels = zip(other.splits[1:], chosen.splits[1:], strict=True)
    splits = tuple(ops.concat([first, second[1:] + first[-1]]) for first, second in levels)
    items = Column(ops.concat([other.values, chosen.values]), splits)
    starts = ops.where(mask, chosen.starts + other.splits[0][-1], other.starts)
    return take_ranges(ops, items, starts, ops.where(mask, chosen.lengths, other.lengths))


def first_items(ops: Backend, values: Array, splits: Array, wanted: Array) -> Array:
    """The first item of each wanted list, which must have one; 0 or "" for the others."""
    return ops.take(after_a_zero(ops, values), ops.zeroed(splits[:-1] + 1, ~wanted))


def after_a_zero(ops: Backend, values: Array) -> Array:
    """With a 0 or "" in front, for positions that have no value to take."""
    return ops.concat([ops.zero(ops.dtype(values)), values])


def chunks(ops: Backend, lists: Column, width: int) -> Column:
    """Each list as lists of `width` items. What is left over is dropped."""
    steps = ops.ranges(ops.zeros(lists.starts, "int64"), lists.lengths // width)
    starts = ops.take(lists.starts, ops.row_ids(steps.splits[0])) + steps.values * width
    return take_ranges(ops, lists.inner, starts, ops.zeros(starts, "int64") + width).grouped(steps.splits[0])


def flattened(ops: Backend, numbers: Column) -> Column:
    """A vector, or a list of numbers or vectors, for each row, as one flat list."""
    lists = numbers if numbers.splits else singletons(ops, numbers.values[:, 0])
    splits = lists.splits[0]
    return Column(ops.reshape(numbers.values, [-1]), (splits * math.prod(numbers.values.shape[1:]),))

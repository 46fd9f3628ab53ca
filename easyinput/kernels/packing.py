"""Sharing histories out among blocks of fixed shape, and filling those blocks."""

from __future__ import annotations

from typing import Any

from easyinput.kernels.jit import helper, kernel

PADDING = -1


@helper
def _best_fit(needs: Any, truth_needs: Any, taken: Any, first: int, stop: int, free: Any) -> int:
    """The longest waiting history that fits into `free`, or -1."""
    best = -1
    best_need = 0
    for at in range(first, stop):
        if best_need < needs[at] <= free[0] and truth_needs[at] <= free[1] and not taken[at]:
            best = at
            best_need = needs[at]
        if best_need == free[0]:
            break
    return best


@kernel
def assign(
    needs: Any, truth_needs: Any, limits: Any, lookahead: int, taken: Any, order: Any, bounds: Any
) -> int:
    """List the histories block by block in `order`, with each block's start in `bounds`; count the blocks.

    `needs` are in dense rows, and `limits` is a block's (dense rows, dense rows of ground truth, histories).
    Where the next history does not fit, one of the `lookahead` after it may fill the gap.
    """
    blocks = placed = waiting = bounds[0] = 0
    while placed < len(needs):
        free = (limits[0], limits[1])
        while placed < min(bounds[blocks] + limits[2], len(needs)):
            while taken[waiting]:
                waiting += 1
            chosen = waiting
            if placed > bounds[blocks] and (needs[chosen] > free[0] or truth_needs[chosen] > free[1]):
                stop = min(waiting + lookahead, len(needs))
                chosen = _best_fit(needs, truth_needs, taken, waiting, stop, free)
                if chosen < 0:
                    break
            taken[chosen] = True
            order[placed] = chosen
            placed = placed + 1
            free = (free[0] - needs[chosen], free[1] - truth_needs[chosen])
        blocks += 1
        bounds[blocks] = placed
    return blocks


@helper
def _repeat(out: Any, value: int) -> None:
    for at in range(len(out)):
        out[at] = value


@helper
def _copy(values: Any, out: Any) -> None:
    for at in range(len(values)):
        out[at] = values[at]


@kernel
def fill_items(values: Any, splits: Any, order: Any, bounds: Any, items: Any, owners: Any) -> None:
    """A row of `items` and of `owners` for each block. An owner is a history's position in its block."""
    seq_len = items.shape[1] // owners.shape[1]
    for block in range(len(items)):
        out = items[block]
        used = 0
        count = bounds[block + 1] - bounds[block]
        for position in range(count):
            history = order[bounds[block] + position]
            length = splits[history + 1] - splits[history]
            start = used
            stop = used + (length + seq_len - 1) // seq_len
            _copy(values[splits[history] : splits[history + 1]], out[start * seq_len :])
            _repeat(out[start * seq_len + length : stop * seq_len], PADDING)
            _repeat(owners[block, start:stop], position)
            used = stop
        _repeat(out[used * seq_len :], PADDING)
        _repeat(owners[block, used:], count - 1)


@kernel
def fill_heads(ids: Any, splits: Any, order: Any, bounds: Any, row_ids: Any, lengths: Any) -> None:
    for block in range(len(row_ids)):
        count = bounds[block + 1] - bounds[block]
        for position in range(count):
            history = order[bounds[block] + position]
            row_ids[block, position] = ids[history]
            lengths[block, position] = splits[history + 1] - splits[history]
        _repeat(row_ids[block, count:], PADDING)
        _repeat(lengths[block, count:], 0)

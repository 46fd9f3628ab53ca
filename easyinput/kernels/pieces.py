"""Cuts a split into cells a piece at a time, and runs a program on each piece while it is in the cache."""

from __future__ import annotations

from typing import Any

from numba import boolean, int64, types, uint8, uint32, void

from easyinput.kernels.calls import Callee
from easyinput.kernels.example import BYTES, parse_examples
from easyinput.kernels.jit import helper, kernel
from easyinput.kernels.machine import VECTOR, lowest_bit, matches
from easyinput.kernels.plain_csv import NOT_PLAIN, tokenize_plain, without_outer_breaks
from easyinput.kernels.programs import DATA, INTS, REGISTER_ITEMS, RUN_PROGRAM

# A piece and its spans fit the second cache of a core.
PIECE_BYTES = 48 << 10

TOKENIZE = Callee(
    tokenize_plain, types.Tuple((int64, boolean))(DATA, int64, int64, int64, uint32[::1], INTS, INTS)
)
PARSE_EXAMPLES = Callee(
    parse_examples, void(DATA, INTS, DATA, int64[:, ::1], int64[:, ::1], uint8[:, ::1], boolean[::1])
)

_tokenize = TOKENIZE.call
_parse_examples = PARSE_EXAMPLES.call
_run_program = RUN_PROGRAM.call
_LF = ord("\n")


@helper
def _piece_end(data: Any, start: int) -> int:
    for base in range(start + PIECE_BYTES, len(data), VECTOR):
        line_ends = matches(data, base, len(data), _LF)
        if line_ends:
            return base + lowest_bit(line_ends) + 1
    return len(data)


@kernel
def run_on_plain_csv(
    tokenizer: int, runner: int, program: Any, room: Any, data: Any, separator: int, width: int, records: Any
) -> tuple[int, bool]:
    """As `tokenize_plain`, with the program's outputs in place of the cells.

    `tokenizer` and `runner` are the addresses of TOKENIZE and RUN_PROGRAM.
    """
    registers, _, _, places, _ = room
    rows = 0
    has_odd_bytes = False
    start, end = without_outer_breaks(data)
    while start < end:
        stop = _piece_end(data[:end], start)
        cells = registers[0][: (len(records) - rows) * width]
        arguments = data[:stop], start, separator, width, places, cells, records[rows:]
        count, is_odd = _tokenize(tokenizer, arguments)
        if count == NOT_PLAIN or not _run_program(runner, (program, room, data, count, width)):
            return NOT_PLAIN, True
        rows += count
        has_odd_bytes |= is_odd
        start = stop
    return rows, has_odd_bytes


@helper
def _put_texts(cells: Any, kinds: Any, out: Any) -> None:
    """Only a cell of BYTES is a span. The others count as empty."""
    width = cells.shape[1]
    for row in range(len(cells)):
        texts = out[row * width :]
        for column in range(width):
            texts[column] = cells[row, column] * (kinds[row, column] == BYTES)


@kernel
def run_on_examples(
    parser: int, runner: int, program: Any, room: Any, data: Any, payloads: Any, keys: Any, out: Any
) -> bool:
    """As `parse_examples`, whose address `parser` is. Returns whether the program ran on all the records."""
    names, slots = keys
    all_cells, all_kinds, good = out
    width = all_cells.shape[1]
    step = max(PIECE_BYTES * len(payloads) // len(data), 1)
    has_run = step * width <= REGISTER_ITEMS
    for first in range(0, len(payloads), step):
        rows = slice(first, first + step)
        cells = all_cells[rows]
        _parse_examples(parser, (data, payloads[rows], names, slots, cells, all_kinds[rows], good[rows]))
        if has_run:
            _put_texts(cells, all_kinds[rows], room[0][0])
            has_run = _run_program(runner, (program, room, data, len(cells), width))
    return has_run

"""Runs many kernels on a piece of a split while it is in the cache, with no return to Python.

A program is a table of instructions. Each takes the texts of a register, and fills other registers or appends
to its outputs. Register 0 holds the cells of the piece.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, float64, from_dtype, int64, types, uint8, uint32, uint64, void

from easyinput.kernels.brackets import mark_opening
from easyinput.kernels.calls import Callee
from easyinput.kernels.hash_buckets import fill_buckets
from easyinput.kernels.jit import helper, kernel, view
from easyinput.kernels.machine import array_at
from easyinput.kernels.numbers import parse_floats, parse_integers
from easyinput.kernels.spans import take_columns
from easyinput.kernels.text import cut_at_last, split_at_byte
from easyinput.kernels.tiles import copy_spans

ADJACENT_COLUMNS, COLUMNS, SPLIT, CUT, SPANS, OPENING, NARROW_HASH, HASH, INTEGERS, FLOATS = range(10)

INSTRUCTION = np.dtype(
    [
        ("code", np.int64),
        # The address of its code's entry in KERNELS.
        ("kernel", np.int64),
        ("source", np.int64),
        ("target", np.int64),
        ("outputs", np.int64, 2),
        # The items that each output has room for, and those that it holds.
        ("capacity", np.int64),
        ("done", np.int64),
        # An array of arguments: its address, and its shape as a matrix.
        ("constants", np.int64, 3),
    ]
)
GRID = np.dtype([(name, np.int64) for name in ("address", "count", "width", "step")])

# Padded, since a processor confuses addresses that are 4 KB apart.
REGISTER_ITEMS = (256 << 10) + 72

DATA = uint8[::1]
INTS = int64[::1]
_GRID = types.Tuple((INTS, int64, int64))
_TILE = uint64[:, ::1]
_IDS = types.Tuple((uint32[::1], INTS))
_HASH = Callee(fill_buckets, void(DATA, _GRID, int64, uint64[:, ::1], _TILE, _IDS))
KERNELS = {
    COLUMNS: Callee(take_columns, void(int64[:, ::1], uint64[::1], int64[:, ::1])),
    SPLIT: Callee(split_at_byte, boolean(DATA, INTS, int64, boolean, uint32[::1], INTS, INTS)),
    CUT: Callee(cut_at_last, void(DATA, _GRID, DATA, _TILE, INTS, INTS)),
    OPENING: Callee(mark_opening, void(DATA, INTS, boolean[::1])),
    NARROW_HASH: _HASH,
    HASH: _HASH,
    INTEGERS: Callee(parse_integers, void(DATA, _GRID, int64, int64, int64, _TILE, DATA, INTS, DATA)),
    FLOATS: Callee(parse_floats, void(DATA, _GRID, int64, float64, _TILE, DATA, float64[::1], DATA)),
}

_call_take_columns = KERNELS[COLUMNS].call
_call_split = KERNELS[SPLIT].call
_call_cut = KERNELS[CUT].call
_call_mark_opening = KERNELS[OPENING].call
_call_hash = KERNELS[HASH].call
_call_parse_integers = KERNELS[INTEGERS].call
_call_parse_floats = KERNELS[FLOATS].call


class Machine(NamedTuple):
    """What a program works in."""

    registers: np.ndarray
    grids: np.ndarray
    """For each register, where its spans lie. Those of adjacent columns are left among the cells."""
    tile: np.ndarray
    places: np.ndarray
    digits: np.ndarray


@helper
def _hold(machine: Machine, register: int, count: int) -> None:
    """Notes that a register has that many spans of its own."""
    grid = machine.grids[register]
    grid.address = int64(machine.registers[register].ctypes.data)
    grid.count = count
    grid.width = grid.step = max(count, 1)


@helper
def _grid(machine: Machine, register: int) -> tuple[Any, int, int]:
    """As `Text.grid`."""
    grid = machine.grids[register]
    extent = grid.count // grid.width * grid.step - (grid.step - grid.width)
    return array_at(grid.address, extent, np.int64), grid.width, grid.step


@view
def _flat(machine: Machine, register: int) -> Any:
    grid = machine.grids[register]
    spans = machine.registers[register, : grid.count]
    if grid.address != int64(spans.ctypes.data):
        copy_spans(_grid(machine, register), 0, spans)
        _hold(machine, register, len(spans))
    return spans


@view
def _constants(instruction: Any, dtype: Any) -> Any:
    return array_at(instruction.constants[0], instruction.constants[2], dtype)


@view
def _output(instruction: Any, index: int, count: int, dtype: Any) -> Any:
    """The next `count` items."""
    return array_at(instruction.outputs[index], instruction.done + count, dtype)[instruction.done :]


@helper
def _take_columns(instruction: Any, machine: Machine, rows: int, width: int) -> None:
    columns = _constants(instruction, np.uint64)
    _hold(machine, instruction.target, rows * len(columns))
    grid = machine.grids[instruction.target]
    cells = machine.grids[0].address
    if instruction.code == ADJACENT_COLUMNS:
        grid.address = cells + 8 * int64(columns[0])
        grid.width = len(columns)
        grid.step = width
    else:
        out = array_at(grid.address, (rows, len(columns)), np.int64)
        _call_take_columns(instruction.kernel, (array_at(cells, (rows, width), np.int64), columns, out))


@helper
def _split(data: Any, instruction: Any, machine: Machine) -> bool:
    separator, keep_empty = _constants(instruction, np.int64)
    spans = _flat(machine, instruction.source)
    splits = _output(instruction, 0, len(spans) + 1, np.int64)
    before = splits[0] if instruction.done else 0
    items = machine.registers[instruction.target]
    arguments = data, spans, separator, keep_empty != 0, machine.places, items, splits
    if not _call_split(instruction.kernel, arguments):
        return False
    _hold(machine, instruction.target, splits[-1])
    for at in range(len(splits)):
        splits[at] += before
    return True


@helper
def _cut(data: Any, instruction: Any, machine: Machine, count: int) -> None:
    before = machine.registers[instruction.target, :count]
    after = machine.registers[instruction.target + 1, :count]
    grid = _grid(machine, instruction.source)
    separator = _constants(instruction, np.uint8)
    _call_cut(instruction.kernel, (data, grid, separator, machine.tile, before, after))
    _hold(machine, instruction.target, count)
    _hold(machine, instruction.target + 1, count)


@helper
def _hash(data: Any, instruction: Any, machine: Machine, count: int) -> None:
    address, rows, columns = instruction.constants
    divisors = array_at(address, (rows, columns), np.uint64)
    narrow = _output(instruction, 0, count if instruction.code == NARROW_HASH else 0, np.uint32)
    wide = _output(instruction, 0, count - len(narrow), np.int64)
    grid = _grid(machine, instruction.source)
    _call_hash(instruction.kernel, (data, grid, count, divisors, machine.tile, (narrow, wide)))


@helper
def _parse(data: Any, instruction: Any, machine: Machine, count: int) -> None:
    grid = _grid(machine, instruction.source)
    tile = machine.tile
    digits = machine.digits
    address = instruction.kernel
    states = _output(instruction, 1, count, np.uint8)
    if instruction.code == INTEGERS:
        flags, low, high = _constants(instruction, np.int64)
        integers = _output(instruction, 0, count, np.int64)
        _call_parse_integers(address, (data, grid, flags, low, high, tile, digits, integers, states))
    else:
        options, limit = _constants(instruction, np.float64)
        floats = _output(instruction, 0, count, np.float64)
        _call_parse_floats(address, (data, grid, int64(options), limit, tile, digits, floats, states))


@kernel
def _run(program: Any, room: Any, data: Any, rows: int, width: int) -> bool:
    """On the cells in register 0. False if a register or an output is too short."""
    machine = Machine(*room)
    _hold(machine, 0, rows * width)
    for instruction in program:
        code = instruction.code
        count = machine.grids[instruction.source].count
        if code <= COLUMNS:
            if rows * instruction.constants[2] > REGISTER_ITEMS:
                return False
            _take_columns(instruction, machine, rows, width)
        elif instruction.done + count >= instruction.capacity:
            return False
        elif code == SPLIT:
            if not _split(data, instruction, machine):
                return False
        elif code == CUT:
            _cut(data, instruction, machine, count)
        elif code == SPANS:
            copy_spans(_grid(machine, instruction.source), 0, _output(instruction, 0, count, np.int64))
        elif code == OPENING:
            marks = _output(instruction, 0, count, np.bool_)
            _call_mark_opening(instruction.kernel, (data, _flat(machine, instruction.source), marks))
        elif code <= HASH:
            _hash(data, instruction, machine, count)
        else:
            _parse(data, instruction, machine, count)
        instruction.done += count
    return True


_ROOM = types.Tuple((int64[:, ::1], from_dtype(GRID)[::1], _TILE, uint32[::1], DATA))
RUN_PROGRAM = Callee(_run, boolean(from_dtype(INSTRUCTION)[::1], _ROOM, DATA, int64, int64))
